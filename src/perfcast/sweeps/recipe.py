"""One run of a sweep, and the placeholders that are filled in to make it."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from perfcast.runs.quantities import parse_duration, parse_number
from perfcast.support.errors import PerfcastError, unknown
from perfcast.sweeps.space import Point

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_BRACES = re.compile(r"\{(?P<doubled>\{[^{}]*\})\}|(?<!\$)\{(?P<inside>[^{}\n]*)\}")


@dataclass(frozen=True)
class JobRequest:
    """What a run asks of a batch system."""

    flags: tuple[str, ...] = ()  # of the command that submits it
    setup: tuple[str, ...] = ()  # lines of bash before the run
    tasks: int = 1
    minutes: int = 0  # the job's limit, or 0 for the site's default


@dataclass(frozen=True)
class Recipe:
    """One run, with every placeholder filled in."""

    parameters: Point
    derived: Point
    repeat: int
    launcher: list[str]
    command: list[str]
    environment: dict[str, str]
    timeout: float | None  # seconds
    warmups: int
    job: JobRequest

    @property
    def arguments(self) -> list[str]:
        return self.launcher + self.command

    @property
    def uses_srun(self) -> bool:
        """The tasks of srun are not its children, so its peak memory says nothing about theirs."""
        return any(Path(argument).name == "srun" for argument in [*self.launcher, self.command[0]])


def names_in(text: str, known: Collection[str]) -> set[str]:
    names = set()
    for inside in filter(None, (match["inside"] for match in _BRACES.finditer(text))):
        remedy = f"For literal braces write {{{{{inside}}}}}."
        if inside in known:
            names.add(inside)
        elif NAME.fullmatch(inside):
            raise PerfcastError(f"{unknown('placeholder', inside, known)} {remedy}")
        elif (first := NAME.match(inside.strip())) and first[0] in known:
            raise PerfcastError(f"{{{inside}}} holds more than a name. Calculate it under [derived]. {remedy}")
    return names


def fill(text: str, values: Point) -> str:
    """`{{name}}` gives `{name}`. Other braces stay: those of JSON, of `${HOME}`, and those within a value."""

    def replacement(match: re.Match[str]) -> str:
        return spelt(values[match["inside"]]) if match["inside"] in values else match["doubled"] or match[0]

    return _BRACES.sub(replacement, text)


def spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def seconds_in(key: str, text: str) -> float:
    seconds = parse_duration(text) or parse_number(text)
    if seconds is None or not 0 < seconds < math.inf:
        raise PerfcastError(f'{key} must be a duration such as "90s", "10m" or "1:30:00", not {text!r}.')
    return seconds
