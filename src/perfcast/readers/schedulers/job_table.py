"""A table of jobs: what its columns may be called, and what their cells mean."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfcast.machines.limits import LARGEST_MEMORY
from perfcast.readers.input_file import InputFile
from perfcast.runs.quantities import bytes_per, parse_duration, parse_in_unit, parse_number, seconds_per, split_header
from perfcast.runs.roles import ColumnKind
from perfcast.runs.schema import label
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.runs.vocabulary import ALLOCATED
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.text import listing

JobColumns = dict[str, NDArray[Any]]

NONE = "none"  # as opposed to unknown
NODE_PEAK, _TOTAL_PEAK = "memory_per_node", "total_memory"  # a job that was cut short has their lower bounds

# The spellings have no case and no separators. The earlier is preferred.
SPELLINGS = {
    "job_id": "jobid jobidraw jobnumber job id",
    "user": "user username userid uid owner",
    "account": "account project projectname group groupid gid",
    "job_name": "jobname name executable application app",
    "partition": "partition queue queuename",
    "cluster": "cluster",
    "gpu_type": "gputype gpumodel",
    "resources": "resources constraint constraints",  # the others, as `joined` writes a script's; NONE for none
    "state": "state jobstate status",
    "cpus": "cpus reqcpus ncpus alloccpus cpunum numcpus cpusreq processorsreq cores ncores procs nprocs processors",
    "nodes": "nodes nnodes reqnodes allocnodes nodenum numnodes nodesreq nodecount nodect",
    "gpus": "gpus ngpus gpunum numgpus gpusreq",
    "time_limit": "timelimit timelimitraw requestedtime reqtime wallclockreq walltimereq reqwalltime requestedwalltime "
    "walltimerequested walltimelimit request",
    "time": "time elapsed elapsedraw runtime elapsedtime duration wallclockused usedwalltime walltimeused",
    "wait": "wait waittime queuewait queuetime",
    "submit": "submit submittime submitted submission submissiontime queued ctime",
    "start": "start starttime started",
    "end": "end endtime ended finish finished finishtime",
    ALLOCATED: "allocatedpernode",
    NODE_PEAK: "memorypernode",
    lower_bound_column(NODE_PEAK): "memorypernodeatleast",
    _TOTAL_PEAK: "totalmemory",
    lower_bound_column(_TOTAL_PEAK): "totalmemoryatleast",
}
LABELS = ("job_id", "user", "account", "job_name", "partition", "cluster", "gpu_type", "resources", "state")
MEMORY = (ALLOCATED, *(name for peak in (NODE_PEAK, _TOTAL_PEAK) for name in (peak, lower_bound_column(peak))))
SIZES = ("cpus", "nodes", "gpus")
MOMENTS = ("submit", "start", "end")
KEPT_WITH_RUNS = ("user", "account", *MOMENTS)
# A job that ended so without any run time never started, which says nothing about its configuration.
WITHDRAWN = ("CANCELLED", "DEADLINE")
WITHDRAWN_NOTE = "Skipped the jobs that were cancelled before they started."
SMALLEST_PEAK = 1 << 19  # bytes; a shell alone takes more
LATEST_MOMENT = 1e11  # seconds since 1970; a larger number is in another unit

_UNKNOWN = ("", "unknown", "none", "nan", "n/a", "na", "-", "unlimited", "infinite", "partition_limit", "invalid")
_SUFFIXED = re.compile(r"(?<==)(\d{1,9})([kmgt])$")


def joined(names: Iterable[str]) -> str:
    """Types of GPU or resources in one spelling, so that a script's can be compared with the accounting's."""

    def in_full(count: re.Match[str]) -> str:
        return str(int(count[1]) << 10 * " kmgt".index(count[2]))

    return ",".join(sorted({_SUFFIXED.sub(in_full, name.lower().removesuffix("=")) for name in names}))


@lru_cache(maxsize=64)
def job_column_names(names: tuple[Any, ...]) -> dict[str, tuple[Any, str | None]]:
    """For each column of a job that the table has: the table's name for it, and the unit in that name."""
    plain = {}
    for name in reversed(names):
        bare, unit = split_header(str(name))
        stem, _, ending = bare.rpartition("_")
        if stem and seconds_per(ending):
            bare, unit = stem, ending
        bare = re.sub("[^a-z]", "", bare)
        plain[bare] = (name, "min" if bare == "timelimitraw" else unit)
    found = {
        column: plain[spelling]
        for column, spellings in SPELLINGS.items()
        for spelling in reversed(spellings.split())
        if spelling in plain
    }
    if "walltime" in plain:  # beside the run time, it is the request
        found.setdefault("time_limit" if "time" in found else "time", plain["walltime"])
    return found


def job_columns(jobs: Runs) -> JobColumns:
    """Labels as they are, and all else as floats: counts, seconds or bytes. An unknown value is NaN."""
    table = jobs.table
    if table.columns.has_duplicates:
        raise PerfcastError(
            f"The jobs have two columns called {listing(table.columns[table.columns.duplicated()])}. Keep one."
        )
    columns: JobColumns = {}
    for name, (given, unit) in job_column_names(tuple(table.columns)).items():
        cells, unit = table[given], jobs.units.get(given, unit)
        if name in LABELS:
            columns[name] = cells.to_numpy()
        elif name in MEMORY:
            columns[name] = _bytes(cells, unit)
        elif name in MOMENTS:
            columns[name] = _moments(cells, seconds_per(unit or "s") or 1)
        else:
            numbers = _counts(cells) if name in SIZES else _durations(cells, seconds_per(unit or "s") or 1)
            is_known = (numbers >= 0) if name in ("time", "wait", "gpus") else (numbers > 0)
            columns[name] = np.where(is_known & (numbers < LATEST_MOMENT), numbers, np.nan)
    if (bound := lower_bound_column("time")) in table and "time" in columns:
        columns["time"] = np.where(np.isnan(columns["time"]), _durations(table[bound], 1), columns["time"])
    if "time" not in columns and {"start", "end"} <= columns.keys():
        columns["time"] = columns["end"] - columns["start"]
    return columns


def fullest_node(columns: JobColumns, count: int) -> Floats:
    """The bytes that each job reached there, or NaN. A total is taken to be spread evenly."""

    def reached(peak: str) -> Floats:
        unknown = np.full(count, np.nan)
        return np.asarray(np.fmax(columns.get(peak, unknown), columns.get(lower_bound_column(peak), unknown)), float)

    return np.asarray(np.fmax(reached(NODE_PEAK), reached(_TOTAL_PEAK) / columns.get("nodes", np.nan)), float)


def _bytes(cells: pd.Series, unit: str | None) -> Floats:
    """NaN where a cell is no size. A number too small for any job is in a unit that the table does not name."""
    unit, is_numeric = unit or "B", cells.dtype.kind in "iuf"
    sizes = _counts(cells) if is_numeric else _parsed(cells, lambda text: parse_in_unit(text, unit) or np.nan, "")
    sizes = sizes * (bytes_per(unit) or np.nan)
    return np.where((sizes >= SMALLEST_PEAK) & (sizes < LARGEST_MEMORY), sizes, np.nan)


def _parsed(cells: pd.Series, parse: Callable[[str], float | None], example: str) -> Floats:
    codes, distinct = pd.factorize(cells)
    values = []
    for text in map(label, distinct):
        values.append(np.nan if text.strip().lower() in _UNKNOWN else parse(text))
        if values[-1] is None:
            row = int(np.argmax(codes == len(values) - 1)) + 1
            place = f" in row {row} of the jobs" if len(cells) > 1 else ""
            raise PerfcastError(f"{cells.name} is {text!r:.60}{place}. Write it as {example}.")
    return np.asarray(np.array([*values, np.nan])[codes], float)


def _counts(cells: pd.Series) -> Floats:
    return (
        cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind in "iuf"
        else _parsed(cells, parse_number, "a number")
    )


def _durations(cells: pd.Series, unit: float) -> Floats:
    def parse(text: str) -> float | None:
        if (seconds := parse_duration(text)) is not None:
            return seconds
        return None if (number := parse_number(text)) is None else number * unit

    if cells.dtype.kind == "m":
        return np.asarray(cells.dt.total_seconds(), float)
    return _counts(cells) * unit if cells.dtype.kind in "iuf" else _parsed(cells, parse, "seconds or 1:30:00")


def _moments(cells: pd.Series, unit: float) -> Floats:
    """A date without a time zone counts as UTC."""

    def parse(text: str) -> float | None:
        if (number := parse_number(text)) is not None:
            return number * unit
        date = pd.to_datetime(text, utc=True, format="ISO8601", errors="coerce")
        return None if pd.isna(date) else date.timestamp()

    seconds: Floats
    if cells.dtype.kind in "iuf":
        seconds = np.asarray(_counts(cells) * unit, float)
    else:
        dates = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
        since_1970 = dates.dt.as_unit("ms") - pd.Timestamp(0, tz="UTC").as_unit("ms")
        seconds = np.array(since_1970.dt.total_seconds(), float)
        if (odd := np.isnan(seconds) & cells.notna().to_numpy()).any():
            seconds[odd] = _parsed(cells.where(odd), parse, "seconds or 2026-01-31T12:00:00")[odd]
    if (np.abs(seconds) > LATEST_MOMENT).any():
        raise PerfcastError(f"{cells.name} is too large to be in seconds. Name its unit, as in '{cells.name} [ms]'.")
    return seconds


def as_runs(file: InputFile, jobs: pd.DataFrame) -> Runs:
    """For a model with parameters, where only a job that completed has a time."""
    if (withdrawn := jobs["state"].isin(WITHDRAWN) & ~(jobs["time"] > 0)).any():
        jobs = jobs[~withdrawn].reset_index(drop=True)
        file.notes.append(WITHDRAWN_NOTE)
    runs = jobs.assign(time=jobs["time"].where(jobs["state"] == "COMPLETED")).drop(columns="resources", errors="ignore")
    if (timed_out := jobs["state"] == "TIMEOUT").any():
        runs[lower_bound_column("time")] = jobs["time"].where(timed_out)
    units = {name: "s" for name in ("time", lower_bound_column("time")) if name in runs}
    known = dict.fromkeys(SIZES, ColumnKind.PARAMETER) | dict.fromkeys(units, ColumnKind.METRIC)
    known |= dict.fromkeys(["job_name", "partition", "gpu_type"], ColumnKind.CATEGORY)
    kinds = {name: known.get(name, ColumnKind.BOOKKEEPING) for name in runs.columns}
    return Runs(runs, units=units, kinds=kinds, target="time")
