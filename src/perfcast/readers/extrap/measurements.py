"""What all of Extra-P's formats hold, and how it becomes a table."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from itertools import takewhile
from typing import Any, NamedTuple

from perfcast.readers.extrap.nesting import Repeats, with_nesting_settled
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import RUN, Records
from perfcast.runs import vocabulary
from perfcast.runs.attrs import Role
from perfcast.runs.calltree import REGION, call_path

ARROW = "->"  # between the levels of a call path
NO_CALLPATH, NO_METRIC = "<root>", "<default>"  # what Extra-P calls those that have no name
_CHOICE = re.compile(r"(?!operator)(\w+)=([^=]+)")  # how a category is exported

Point = tuple[tuple[str, Any], ...]


class Measurement(NamedTuple):
    point: dict[str, Any]
    callpath: str
    metric: str
    values: list[float]  # the repeats; NaN for one that failed
    overlaps: bool = False  # it runs beside its caller, as a GPU kernel does, so it is no part of the caller's total


def number(file: InputFile, value: object, place: str) -> float:
    """Extra-P also writes numbers as text: "nan", "inf", "1/3"."""
    try:
        if value is None:
            return math.nan
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            parsed = float(Fraction(value) if isinstance(value, str) and "/" in value else value)
            return parsed if math.isfinite(parsed) else math.nan
    except (ValueError, ArithmeticError):
        pass
    raise file.error(f"expected a number such as 1.5, not {value!r:.40}. Correct it.", place)


def numbers(file: InputFile, values: object, place: str) -> list[float]:
    return [number(file, value, place) for value in (values if isinstance(values, list) else [values])]


def point_of(file: InputFile, names: list[str], coordinates: object, place: str) -> dict[str, float]:
    values = numbers(file, coordinates, place)
    if len(set(names)) < len(names):
        raise file.error("two parameters have the same name. Rename one.", place)
    if len(values) != len(names):
        raise file.error(f"a point has {len(values)} values for {len(names)} parameters. Give one for each.", place)
    return dict(zip(names, values, strict=True))


def as_records(file: InputFile, measurements: Iterable[Measurement], reduced: str = "") -> Records:
    """The k-th repeats at a point make one run. `reduced` is the reduction over ranks, if the file names it."""
    if file.options.reduce not in ("max", reduced):
        raise file.error(f"it has no value for each rank, so --reduce {file.options.reduce} cannot apply. Drop it.")
    by_metric: dict[str, dict[Point, Repeats]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    parameters: dict[str, Any] = {}
    overlapping = set()
    for point, callpath, metric, values, overlaps in measurements:
        names = [name.strip() for name in callpath.split(ARROW)] if callpath else []
        choices = [match for match in takewhile(bool, map(_CHOICE.fullmatch, names)) if match]
        region = call_path(names[len(choices) :] or [NO_CALLPATH])
        point = point | {match[1]: match[2] for match in choices}
        parameters |= point
        if values:
            by_metric[_column(metric)][tuple(sorted(point.items()))][region] += values
        if overlaps:
            overlapping.add(region)
    columns = _parameter_columns(file, list(parameters), {REGION, RUN, *by_metric})

    runs: dict[tuple[Point, int], dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for metric, points in by_metric.items():
        for at, regions in with_nesting_settled(file, metric, points, overlapping).items():
            for region, values in regions.items():
                for repeat, value in enumerate(values):
                    runs[at, repeat][region][metric] = value
    is_profile = any(region != NO_CALLPATH for regions in runs.values() for region in regions)
    rows = [
        {column: dict(at).get(name) for name, column in columns.items()}
        | ({REGION: region, RUN: run} if is_profile else {})
        | metrics
        for run, ((at, _), regions) in enumerate(runs.items())
        for region, metrics in regions.items()
    ]
    roles: dict[str, Role] = dict.fromkeys(columns.values(), "parameter")
    roles |= dict.fromkeys(by_metric, "metric")
    if is_profile:
        roles[REGION] = "region"
    file.notes.append("Extra-P's files give no unit, nor what a value covers; --unit supplies the unit.")
    target = min(by_metric, key=lambda name: (name != "time", not vocabulary.is_duration(name)), default=None)
    return Records(rows, roles=roles, target=target)


def _column(metric: str) -> str:
    name = "_".join(metric.lower().split())
    return "value" if name in ("", NO_METRIC) else f"{name}_metric" if name in (REGION, RUN) else name


def _parameter_columns(file: InputFile, names: list[str], taken: set[str]) -> dict[str, str]:
    columns = {name: f"{name}_parameter" if name in taken else name for name in names}
    file.notes += [f"The parameter {name} is called {new} here." for name, new in columns.items() if name != new]
    return columns
