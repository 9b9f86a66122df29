"""What the columns of a Caliper profile hold, told from their names."""

import re
from dataclasses import dataclass
from functools import cache

from perfcast.readers.options import ReadOptions
from perfcast.runs.quantities import seconds_per

RANK = "mpi.rank"

_TIMER = re.compile(r"((?:[a-z_]+#)*)(?:time(\.inclusive)?|cupti\.host)\.duration(\.ns)?")
_ALIAS_OF_ONE_RANK = re.compile(r"time(?: \((inc|exc)\))?", re.IGNORECASE)
_ALIAS_OVER_RANKS = re.compile(r"(?:(min|max|avg) time/rank|total time)(?: \((inc|exc)\))?", re.IGNORECASE)
_STATISTICS = {"min": "min", "max": "max", "avg": "mean"}
_SUBJECTS = {
    "max": "the slowest {}'s",
    "min": "the fastest {}'s",
    "mean": "the mean over {}s",
    "sum": "the sum over {}s",
}


@dataclass(frozen=True)
class Timer:
    statistic: str  # over ranks; one rank's own time counts as a sum
    inclusive: bool
    seconds: float | None  # in one of its units


@dataclass(frozen=True)
class Column:
    key: str
    name: str  # in the table of runs
    unit: str | None
    timer: Timer | None
    additive: bool  # whether its values may be summed over records and regions


@cache
def describe(key: str, alias: str | None = None, unit: str | None = None) -> Column | None:
    """None for a column that measures nothing, or only single calls' durations."""
    if key == RANK or "aggregate.slot" in key or key == "Node order":
        return None
    seconds = seconds_per(unit or "")
    if match := _TIMER.fullmatch(key):
        steps = match[1].split("#")[:-1] or ["sum"]
        if steps[-1] in _STATISTICS:
            return None
        seconds = seconds or (1e-9 if match[3] and "scale" not in steps else None)
        timer = Timer(_STATISTICS.get(steps[0], "sum"), "inclusive" in steps or bool(match[2]), seconds)
    elif match := _ALIAS_OVER_RANKS.fullmatch(alias or key):
        timer = Timer(_STATISTICS.get((match[1] or "").lower(), "sum"), match[2] != "exc", seconds or 1.0)
    elif match := _ALIAS_OF_ONE_RANK.fullmatch(alias or key):
        timer = Timer("sum", match[1] == "inc", seconds)
    else:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", alias or key).replace("/", " per ")
        name = "_".join(re.findall(r"[^\W_]+", spaced.lower())) or key
        additive = not re.search(r"\b(?:min|max|avg|any|inclusive|inc|ratio|percent_total)\b|[/%]", f"{key} {alias}")
        return Column(key, name, "s" if seconds == 1 else unit, None, additive)
    return Column(key, "time", None, timer, True)


def coverage(options: ReadOptions, worker: str = "rank") -> str:
    """The note on what a profile's time covers."""
    subject = _SUBJECTS[options.reduce].format(worker)
    return (
        f"time is {subject}, for all calls of a region, {'without' if options.exclusive else 'with'} those inside it."
    )
