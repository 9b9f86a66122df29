"""What a run measured, taken from the files that it left."""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

from perfcast.readers.batch import read_runs
from perfcast.readers.formats import format_named
from perfcast.readers.options import ReadOptions
from perfcast.runs.attrs import attrs_of
from perfcast.runs.quantities import conversion, parse_duration, parse_in_unit, seconds_per
from perfcast.runs.selection import find_column, is_numeric, select_rows
from perfcast.runs.vocabulary import is_duration
from perfcast.support.errors import PerfcastError
from perfcast.sweeps.keys import Keys, Metric
from perfcast.sweeps.launcher import ERRORS, OUTPUT
from perfcast.sweeps.placeholders import fill
from perfcast.sweeps.space import Point, at

LONGEST_OUTPUT = 64 << 20  # bytes; of more, the start and the end are searched
TAKE: dict[str, Callable[[list[float]], float]] = {
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "sum": sum,
}
_ALONE = re.compile(
    r"\b(?:on|of|with|using) 1 (?:MPI )?(?:procs?|ranks?|tasks?|process(?:es|ors?)?)\b|\brank 0 (?:out )?of 1\b"
    r"|\b(?:ranks|nprocs|processes|commsize)\s*[:=]\s*1\b",
    re.IGNORECASE,
)
_NEXT_WORD = re.compile(r" ?([^\W\d]+)(?![\w/])")


@dataclass
class Measured:
    values: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # why a metric has no value
    notes: list[str] = field(default_factory=list)


def check(keys: Keys) -> None:
    for name, metric in keys.metrics.items():
        with at(f"metrics.{name}"):
            if metric.reader not in (None, "auto"):
                format_named(str(metric.reader))
            if name == "time" and metric.unit and not seconds_per(metric.unit):
                raise PerfcastError(f"{metric.unit!r} is no unit of time. Write one such as s or ms.")
            if metric.file and (Path(metric.file).is_absolute() or ".." in Path(metric.file).parts):
                raise PerfcastError("the file must lie within the run's folder. Have the program write it there.")
            try:
                if metric.pattern is not None and re.compile(metric.pattern).groups != 1:
                    raise PerfcastError(r"put one pair of brackets round the number, as in 'took (\S+)'.")
            except (re.error, RecursionError, OverflowError) as error:
                raise PerfcastError(f"this is not a regular expression: {error}. Correct it.") from error


def time_note(keys: Keys) -> str:
    if (metric := keys.metrics.get("time")) is None:
        return "time is the wall time of the whole command, start-up included."
    origin = f"the pattern {metric.pattern}" if metric.pattern else f"the {metric.reader} reader"
    whole = "wall_time and time_at_least cover the whole command."
    unit = metric.unit or "seconds unless it gives a unit"
    return f"time is what the program reports, in {unit}, found by {origin}; " + whole


def measure(metrics: dict[str, Metric], folder: Path, values: Point, ranks: int) -> Measured:
    measured, text_of = Measured(), cache(_text_of)

    @cache
    def table_of(files: tuple[Path, ...], reader: str) -> pd.DataFrame:
        return read_runs(list(files), ReadOptions(input_format=None if reader == "auto" else reader))

    printed = (folder / OUTPUT, folder / ERRORS)
    copied = ranks > 1 and len(_ALONE.findall(text_of(printed))) >= ranks
    for name, metric in metrics.items():
        files = _files(folder, fill(metric.file, values)) if metric.file else printed
        try:
            if not files:
                raise PerfcastError(f"the run wrote no {metric.file}")
            if metric.pattern:
                found, unit = _by_pattern(name, metric, text_of(files))
            else:
                table = table_of(files if metric.file else files[:1], str(metric.reader))
                copied |= ranks > 1 and "ranks" in table and bool((table["ranks"] == 1).all())
                found, unit = _by_reader(name, metric, table)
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


def _by_pattern(name: str, metric: Metric, text: str) -> tuple[list[float], str | None]:
    """A duration's unit may be in the match, or follow it."""
    unit, found = metric.unit, []
    timed = bool(seconds_per(unit or "")) or (unit is None and is_duration(name))
    for match in re.finditer(str(metric.pattern), text, re.MULTILINE):
        given = (match[1] or "").strip().rstrip(",;")
        following = _NEXT_WORD.match(text, match.end(1)) if timed and not metric.unit else None
        seconds = parse_duration(given) if timed else None
        if seconds is None and following and seconds_per(following[1]):
            seconds = parse_duration(f"{given} {following[1]}")
        if seconds is not None:
            unit = unit or "s"
            found.append(seconds / (seconds_per(unit) or 1))
        elif (number := parse_in_unit(given, unit)) is not None:
            found.append(number)
        else:
            raise PerfcastError(f"the pattern finds {given[:40]!r}, which is not a number")
    if not found:
        raise PerfcastError("nothing matches the pattern")
    return found, unit


def _by_reader(name: str, metric: Metric, table: pd.DataFrame) -> tuple[list[float], str | None]:
    column = find_column(metric.column or name, table)
    found, unit = select_rows(table, metric.where)[column], attrs_of(table).get("units", {}).get(column)
    if not is_numeric(found) or found.isna().any():
        raise PerfcastError(f"the reader finds no number for {column}")
    if len(found) > 1 and metric.take is None:
        raise PerfcastError(f"the reader finds {len(found)} rows; choose with where or take")
    factor = conversion(unit, metric.unit) if unit and metric.unit and unit != metric.unit else 1.0
    if factor is None:
        raise PerfcastError(f"the reader gives {unit}, not {metric.unit}")
    return [float(value) * factor for value in found], metric.unit or unit
