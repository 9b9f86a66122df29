"""The steps that a LAMMPS input asks for in all, since its log shows only the commands that have begun."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path

from perfcast.readers.input_file import read_past
from perfcast.runs.expressions import Expression
from perfcast.support.errors import PerfcastError

LARGEST_INPUT = 4 << 20  # bytes, of each file
MOST_LINES, MOST_FILES = 200_000, 100
LONGEST_LINE, MOST_LOOK_UPS = 2000, 100  # characters that are read of a line; variables that one number may rest on

_UNKNOWN = "?"
_SUBSTITUTED = re.compile(r"\$(?:\{(\w+)\}|\(((?:[^()]|\([^()]*\))*)\)|(\w))")
_OWN_COURSE = re.compile(r"\b(?:run|minimize|jump|include|quit|neb|prd|tad|hyper|temper|rerun)\b")
_DEFAULT_STEPS = {"lj": 0.005, "real": 1.0, "metal": 0.001}


def input_of(arguments: Sequence[str]) -> str | None:
    return next((name for flag, name in pairwise(arguments) if flag in ("-in", "-i")), None)


def steps_asked(path: Path, folder: Path, arguments: Sequence[str], first_step: float | None) -> float:
    """Of the run commands. `folder` is the working one, and `first_step` the log's, which a restart file sets."""
    triples = zip(arguments, arguments[1:], arguments[2:], strict=False)
    given = {name: value for flag, name, value in triples if flag in ("-var", "-v")}
    reading = _Reading(folder, first_step, given, set(given))
    reading.read(path)
    return reading.steps


@dataclass
class _Reading:
    folder: Path
    first_step: float | None
    variables: dict[str, str]
    fixed: set[str]  # variables that a later definition leaves as they are
    steps: float = 0.0
    step: float | None = 0.0  # the present one's number
    dt: str = str(_DEFAULT_STEPS["lj"])
    lines: Iterator[int] = field(default_factory=count)
    files: Iterator[int] = field(default_factory=count)

    def read(self, path: Path) -> None:
        for number, line in enumerate(self._text(path).split("\n"), start=1):
            if next(self.lines) > MOST_LINES:
                raise PerfcastError(f"{path.name} has over {MOST_LINES:,} lines, with the files that it includes")
            if not self._follow(line.partition("#")[0]):
                raise PerfcastError(f"{path.name}, line {number}, leaves them open")

    def _text(self, path: Path) -> str:
        """A continued line is joined, and empty lines keep the others' numbers."""
        try:
            if next(self.files) >= MOST_FILES or not path.is_file():
                raise PerfcastError(f"{path.name} is missing, or is included too often")
            with path.open("rb") as file:
                content = read_past(LARGEST_INPUT, file)
        except OSError as error:
            raise PerfcastError(f"{path.name} cannot be read") from error
        if len(content) > LARGEST_INPUT:
            raise PerfcastError(f"{path.name} is larger than {LARGEST_INPUT >> 20} MiB")
        joined = re.sub(r"&[ \t\r]*\n", "\0", content.decode(errors="replace").replace("\0", " "))
        return "\n".join(line.replace("\0", " ") + "\n" * line.count("\0") for line in joined.split("\n"))

    def _follow(self, line: str) -> bool:
        """False where the steps depend on more than the text says."""
        match _SUBSTITUTED.sub(self._substitute, line[:LONGEST_LINE]).split():
            case ["run", amount, *keywords]:
                return self._run(self._number(amount), "upto" in keywords)
            case ["minimize", _, _, most, *_]:
                self.step = None
                self.steps += self._number(most) if self.steps else 0  # a log's steps count from the first run
                return math.isfinite(self.steps)
            case ["include", name]:
                self.read(self.folder / name.strip("\"'"))
            case ["variable", name, "delete"]:
                self.fixed.discard(name)
            case ["variable", name, style, *values] if name not in self.fixed:
                value = "".join(values) if style == "equal" else values[0] if len(values) == 1 else _UNKNOWN
                self.variables[name] = value.strip("\"'") if style in ("equal", "index", "string") else _UNKNOWN
                self.fixed |= {name} if style == "index" else set()
            case ["if", *_]:
                self.variables |= dict.fromkeys(re.findall(r"\bvariable\s+(\w+)", line), _UNKNOWN)
                self.step = None if "read_restart" in line or "reset_timestep" in line else self.step
                self.dt = _UNKNOWN if re.search(r"\btimestep\b", line) else self.dt
                return not _OWN_COURSE.search(line)
            case ["units", style]:
                self.dt = str(_DEFAULT_STEPS.get(style, _UNKNOWN))
            case ["timestep", dt]:
                self.dt = dt
            case ["reset_timestep", step, *_]:
                self.step = self._number(step)
            case ["read_restart" | "read_dump", *_]:
                self.step = None
            case [command, *_]:
                return not _OWN_COURSE.match(command)
        return True

    def _run(self, amount: float, is_last_step: bool) -> bool:
        step = self.first_step if self.step is None and not self.steps else self.step
        steps = amount - (math.nan if step is None else step) if is_last_step else amount
        self.steps, self.step = self.steps + steps, None if step is None else step + steps
        return 0 <= steps < 2**63

    def _substitute(self, match: re.Match[str]) -> str:
        if match[2] is not None:
            return repr(self._number(match[2].partition(":")[0]))
        value = self.variables.get(match[1] or match[3], _UNKNOWN)
        return value if math.isnan(number := self._number(value)) else f"{number:.15g}"

    def _number(self, formula: str, budget: Iterator[int] | None = None) -> float:
        """NaN if it is unknown."""
        budget = budget or count()
        if next(budget) > MOST_LOOK_UPS:
            return math.nan
        try:
            expression = Expression(formula)
            texts = {name: self.dt if name == "dt" else self.variables[name[2:]] for name in expression.names}
            return float(expression({name: self._number(text, budget) for name, text in texts.items()}))
        except (KeyError, TypeError, ValueError, OverflowError):
            return math.nan
