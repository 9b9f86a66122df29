"""From Caliper's records to a row per region, whichever file or object held them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from statistics import fmean
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.options import ReadOptions
from perfcast.readers.profiles.metadata import keep_parameters, settings_of
from perfcast.readers.profiles.timers import RANK, Column, Timer, coverage
from perfcast.readers.records import Records
from perfcast.runs import calltree
from perfcast.runs.attrs import Role
from perfcast.support.text import listing

PATH = "path"  # a record's call path, as a list of names

Record = Mapping[str, Any]
ByRegion = dict[str, float]

_REDUCE: dict[str, Callable[[list[float]], float]] = {"max": max, "min": min, "mean": fmean, "sum": math.fsum}
_call_path = lru_cache(maxsize=1 << 14)(calltree.call_path)  # the runs of a study repeat the same paths


def profile(file: InputFile, records: list[Record], columns: Iterable[Column | None], metadata: Record) -> Records:
    inside = [(_call_path(tuple(record[PATH])), record) for record in records if record.get(PATH)]
    known = [column for column in columns if column]
    timers = {column.timer: column.key for column in known if column.timer}
    if not (inside and timers):
        found = listing(column.key for column in known) or "no measurement"
        raise file.error(f"found {found}, but no time by region. Profile with CALI_CONFIG=spot.")

    reduced = any(timer.statistic != "sum" for timer in timers) and RANK not in inside[0][1]
    times, timer = (_from_statistics if reduced else _from_ranks)(file, inside, timers)
    factor = timer.seconds or 1.0
    rows: dict[str, dict[str, Any]] = {
        region: {calltree.REGION: region, "time": time * factor} for region, time in times.items()
    }
    settings = settings_of(metadata)
    units = {"time": "s"} if timer.seconds else {}
    roles: dict[str, Role] = {calltree.REGION: "region", "time": "metric"}
    for column in known:
        if column.timer or not (reduced or column.additive):
            continue
        name = f"region_{column.name}" if column.name in settings or column.name in roles else column.name
        values = _totals(inside, column.key) if reduced else _over_ranks(inside, column.key, False, file.options)
        for region in values.keys() & rows.keys():
            rows[region][name] = values[region]
        roles[name] = "metric"
        units |= {name: column.unit} if column.unit else {}

    if reduced or RANK in inside[0][1] or str(settings.get("ranks", 1)) == "1":
        file.notes.append(coverage(file.options))
    else:
        file.notes.append("The profile does not tell its ranks apart, so time may be one rank's or the sum of all.")
    if len(inside) < len(records):
        file.notes.append("Time outside every region is left out.")
    if not timer.seconds:
        file.notes.append("The profile gives no unit of time; --unit supplies it.")
    return Records(list(rows.values()), settings, units, roles, target="time", finish=keep_parameters)


def _from_statistics(
    file: InputFile, records: list[tuple[str, Record]], timers: dict[Timer, str]
) -> tuple[ByRegion, Timer]:
    """Caliper has already reduced over the ranks. Only sums can then be moved along the call tree."""
    options = file.options
    by_kind = {(timer.statistic, timer.inclusive): timer for timer in timers}
    if timer := by_kind.get((options.reduce, not options.exclusive)):
        return _totals(records, timers[timer]), timer
    timer, total = by_kind.get((options.reduce, options.exclusive)), by_kind.get(("sum", options.exclusive))
    if not timer:
        given = listing(dict.fromkeys(timer.statistic for timer in timers))
        raise file.error(f"it has no {options.reduce} over ranks. Choose another --reduce: it has {given}.")
    times = _totals(records, timers[timer])
    sums = _totals(records, timers[total]) if total else {}
    if not sums or (options.reduce in ("max", "min") and times != sums):
        held, remedy = ("inclusive", "Drop") if timer.inclusive else ("exclusive", "Give")
        raise file.error(
            f"it holds only {held} times, already reduced over ranks, so the other kind's {options.reduce} is unknown. "
            f"{remedy} --exclusive{', or give --reduce mean' if sums else ''}."
        )
    moved = _converted(sums, options)
    return {path: moved[path] * time / sums[path] if sums[path] else time for path, time in times.items()}, timer


def _from_ranks(file: InputFile, records: list[tuple[str, Record]], timers: dict[Timer, str]) -> tuple[ByRegion, Timer]:
    timer = max(timers, key=lambda timer: (timer.statistic == "sum", timer.inclusive != file.options.exclusive))
    return _over_ranks(records, timers[timer], timer.inclusive, file.options), timer


def _over_ranks(records: list[tuple[str, Record]], key: str, inclusive: bool, options: ReadOptions) -> ByRegion:
    """As in Caliper's own statistics, a rank that never entered a region does not count for it."""
    by_rank = defaultdict(list)
    for region, record in records:
        by_rank[record.get(RANK)].append((region, record))
    values = defaultdict(list)
    for own in by_rank.values():
        totals = _totals(own, key)
        for region, value in (_converted(totals, options) if inclusive == options.exclusive else totals).items():
            values[region].append(value)
    return {region: _REDUCE[options.reduce](each) for region, each in values.items()}


def _totals(records: list[tuple[str, Record]], key: str) -> ByRegion:
    """A region has several records where the profile also splits it by something else, such as a kernel's name."""
    totals: ByRegion = {}
    for region, record in records:
        if (value := record.get(key)) is not None:
            totals[region] = totals.get(region, 0.0) + float(value)
    return totals


def _converted(values: ByRegion, options: ReadOptions) -> ByRegion:
    if options.exclusive:
        return calltree.exclusive(values)
    # A sampled profile has no record of a function that only called others.
    callers = ("/".join(steps[:depth]) for steps in map(calltree.steps, values) for depth in range(1, len(steps) + 1))
    return calltree.inclusive(dict.fromkeys(callers, 0.0) | values)
