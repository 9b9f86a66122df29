"""From how a run ended, and the files that it left, to its entry in the journal."""

import hashlib
import json
import math
import re
import signal
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from perfcast.readers.batch import read_runs
from perfcast.readers.options import ReadOptions
from perfcast.readers.sweep import OK, TIMEOUT, Event
from perfcast.runs.quantities import conversion, duration_in_line, parse_in_unit, seconds_per
from perfcast.runs.roles import MEMORY_ROLES, Role
from perfcast.runs.selection import find_column, is_numeric
from perfcast.runs.table import Runs
from perfcast.runs.vocabulary import is_duration
from perfcast.support.errors import PerfcastError
from perfcast.sweeps.keys import MetricKeys, SweepKeys, fill
from perfcast.sweeps.launchers.base import ERRORS, OUTPUT, RunOutcome
from perfcast.sweeps.space import Point

LONGEST_OUTPUT = 64 << 20  # bytes; of more, the start and the end are searched
NEAR_A_NUMBER = 80  # characters on each side that may give its unit
PATTERNS_READ = "+2"  # ends the digest of the rules; counts up when a release reads the same output differently
TAKE: dict[str, Callable[[list[float]], float]] = {
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "sum": sum,
}
_ONE_RANK = re.compile(
    r"\b(?:on|of|with|using) 1 (?:MPI )?(?:procs?|ranks?|tasks?|process(?:es|ors?)?)\b|\brank 0 (?:out )?of 1\b"
    r"|\b(?:ranks|nprocs|processes|commsize)\s*[:=]\s*1\b",
    re.IGNORECASE,
)


@dataclass
class Measured:
    values: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)  # what a reader's memory covers
    problems: dict[str, str] = field(default_factory=dict)  # why a metric has no value
    notes: list[str] = field(default_factory=list)


def result_of(keys: SweepKeys, folder: Path, values: Point, ranks: int, outcome: RunOutcome) -> Event:
    """What a run's `finished` event adds to its `started` one."""
    status = status_of(outcome)
    metrics: dict[str, float | None] = {}
    units, roles, notes = {}, {}, []
    if status == OK:
        measured = measure(keys.metrics, folder, values, ranks)
        wall = "wall_time" if "time" in keys.metrics else "time"
        metrics = {**measured.values, wall: outcome.seconds}
        metrics |= {"max_rss": outcome.max_rss} if outcome.max_rss else {}
        units, notes = measured.units | {wall: "s", "max_rss": "B"}, measured.notes
        roles = measured.roles
        if keys.target in measured.problems:
            status, metrics = f"failed: no {keys.target}: {measured.problems.pop(keys.target)}", {}
        notes += [f"{name} is empty for some runs: {problem}." for name, problem in measured.problems.items()]
    return {"status": status, "metrics": metrics, "units": units, "notes": notes, "roles": roles}


def rules(keys: SweepKeys) -> str:
    """A digest of the keys that define the columns."""
    given = keys.model_dump(include={"metrics", "target", "derived"}, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:8]
    return digest + PATTERNS_READ if any(metric.pattern for metric in keys.metrics.values()) else digest


def time_note(keys: SweepKeys) -> str:
    if (metric := keys.metrics.get("time")) is None:
        return "time is the wall time of the whole command, start-up included."
    origin = f"the pattern {metric.pattern}" if metric.pattern else f"the {metric.reader} reader"
    whole = "wall_time and time_at_least cover the whole command."
    unit = metric.unit or "seconds unless it gives a unit"
    return f"time is what the program reports, in {unit}, found by {origin}; " + whole


def measure(metrics: dict[str, MetricKeys], folder: Path, values: Point, ranks: int) -> Measured:
    measured, text_of = Measured(), cache(_text_of)

    @cache
    def table_of(files: tuple[Path, ...], reader: str) -> Runs:
        return read_runs(files, ReadOptions(input_format=None if reader == "auto" else reader))

    printed = (folder / OUTPUT, folder / ERRORS)
    copied = ranks > 1 and len(_ONE_RANK.findall(text_of(printed))) >= ranks
    for name, metric in metrics.items():
        files = _files(folder, fill(metric.file, values)) if metric.file else printed
        try:
            if not files:
                raise PerfcastError(f"the run wrote no {metric.file}")
            if metric.pattern:
                found, unit = _by_pattern(name, metric, text_of(files))
            else:
                runs = table_of(files if metric.file else files[:1], str(metric.reader))
                copied |= ranks > 1 and "ranks" in runs.table and bool((runs.table["ranks"] == 1).all())
                column = find_column(metric.column or name, runs.table)
                found, unit = _by_reader(column, metric, runs)
                measured.roles |= {name: runs.roles[column]} if runs.roles.get(column) in MEMORY_ROLES else {}
        except PerfcastError as error:
            measured.problems[name] = str(error).replace(f"{folder}/", "").rstrip(".")
            continue
        if len(found) > 1 and metric.take is None:
            copied |= len(found) == ranks
            measured.notes.append(f"The pattern of {name} matches several times, so the last counts; take chooses.")
        if unit is None and name == "time":
            unit = "s"
        measured.values[name] = TAKE[metric.take or "last"](found)
        measured.units |= {name: unit} if unit else {}
    if copied:
        measured.notes.append(
            "The output looks like that of separate one-rank copies, as when the launcher does not suit the program's "
            "MPI. Use the mpirun that it was built with, or srun --mpi=pmix."
        )
    return measured


def status_of(outcome: RunOutcome) -> str:
    if outcome.timed_out:
        return TIMEOUT
    if outcome.problem:
        return f"failed: {outcome.problem}"
    if outcome.exit_code and outcome.exit_code < 0:
        names = {int(known): known.name for known in signal.Signals}
        return f"failed: killed by {names.get(-outcome.exit_code, f'signal {-outcome.exit_code}')}"
    return f"failed: exit code {outcome.exit_code}" if outcome.exit_code else OK


def _files(folder: Path, name: str) -> tuple[Path, ...]:
    if (folder / name).is_file():
        return (folder / name,)
    return tuple(sorted(filter(Path.is_file, folder.glob(name)))) if name and not Path(name).is_absolute() else ()


def _text_of(files: tuple[Path, ...]) -> str:
    pieces = []
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            pieces.append(file.read(LONGEST_OUTPUT))
            file.seek(max(file.tell(), path.stat().st_size - LONGEST_OUTPUT))
            pieces[-1] += file.read()
    return re.sub(r"\x1b\[[0-9;]*m", "", b"\n".join(pieces).decode(errors="replace")).replace("\r\n", "\n")


def _by_pattern(name: str, metric: MetricKeys, text: str) -> tuple[list[float], str | None]:
    """A duration's unit may be in the match, or beside it."""
    unit, found = metric.unit, []
    timed = bool(seconds_per(unit or "")) or (unit is None and is_duration(name))
    for match in re.finditer(str(metric.pattern), text, re.MULTILINE):
        given = (match[1] or "").strip().rstrip(",;")
        start = max(match.start(1), 0) + (match[1] or "").find(given)
        before = text[max(start - NEAR_A_NUMBER, 0) : start].rpartition("\n")[2]
        after = text[start + len(given) : start + len(given) + NEAR_A_NUMBER].partition("\n")[0]
        if timed and (seconds := duration_in_line(before, given, after, may_be_bare=bool(metric.unit))) is not None:
            unit = unit or "s"
            number: float | None = seconds / (seconds_per(unit) or 1)
        else:
            number = parse_in_unit(given, unit)
        if number is None or not math.isfinite(number):
            raise PerfcastError(f"the pattern finds {given[:40]!r}, which is not a number")
        found.append(number)
    if not found:
        raise PerfcastError("nothing matches the pattern")
    return found, unit


def _by_reader(column: str, metric: MetricKeys, runs: Runs) -> tuple[list[float], str | None]:
    found, unit = runs.where(metric.where).table[column], runs.units.get(column)
    if not is_numeric(found) or found.isna().any():
        raise PerfcastError(f"the reader finds no number for {column}")
    if len(found) > 1 and metric.take is None:
        raise PerfcastError(f"the reader finds {len(found)} rows; choose with where or take")
    factor = conversion(unit, metric.unit) if unit and metric.unit and unit != metric.unit else 1.0
    if factor is None:
        raise PerfcastError(f"the reader gives {unit}, not {metric.unit}")
    return [float(value) * factor for value in found], metric.unit or unit
