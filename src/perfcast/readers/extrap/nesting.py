"""Whether a region's values include those of the regions inside it, which Extra-P's files do not say."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from statistics import fmean
from typing import TypeVar

from perfcast.readers.input_file import InputFile
from perfcast.runs import calltree, vocabulary

Repeats = dict[str, list[float]]  # by region
Point = TypeVar("Point", bound=Hashable)

BEYOND_NOISE = 1.05  # a child that fills its parent may seem a little larger, if they were measured in different runs
_EXTREMES = {"min", "max", "minimum", "maximum"}  # as in Score-P's max_time, which does not add up


def with_nesting_settled(
    file: InputFile, metric: str, points: dict[Point, Repeats], overlapping: set[str]
) -> dict[Point, Repeats]:
    """One metric's values, inclusive or exclusive as the user asked."""
    parts = {at: {r: v for r, v in regions.items() if r not in overlapping} for at, regions in points.items()}
    families = _families(parts.values())
    if not families or _EXTREMES.intersection(vocabulary.words(metric)):
        return points
    is_exclusive = _proves_exclusive(families)
    if is_exclusive:
        action = "kept it so" if file.options.exclusive else "made it inclusive; --exclusive keeps the file's values"
        file.notes.append(f"Regions exceed their parents, so {metric} is exclusive in the file: {action}.")
    else:
        action = ", and subtracted the regions inside each" if file.options.exclusive else ""
        file.notes.append(f"Regions fit within their parents, so took {metric} as inclusive in the file{action}.")
    if is_exclusive == file.options.exclusive:
        return points
    convert = calltree.inclusive if is_exclusive else calltree.exclusive
    return {at: points[at] | _converted(file, regions, convert) for at, regions in parts.items()}


def _means(regions: Repeats) -> dict[str, float]:
    measured = {region: [value for value in values if not math.isnan(value)] for region, values in regions.items()}
    return {region: fmean(values) for region, values in measured.items() if values}


def _families(points: Iterable[Repeats]) -> list[tuple[float, list[float]]]:
    """Each parent's value and its children's, at each point."""
    families = []
    for means in map(_means, points):
        children = defaultdict(list)
        for region, mean in means.items():
            if parent := calltree.enclosing(region, means):
                children[parent].append(mean)
        families += [(means[parent], values) for parent, values in children.items()]
    return families


def _proves_exclusive(families: list[tuple[float, list[float]]]) -> bool:
    """One child above its parent settles it. Their sum must be so as a rule, since each may be another rank's."""
    return (
        any(max(children) > BEYOND_NOISE * parent > 0 for parent, children in families)
        or fmean(sum(children) > BEYOND_NOISE * parent for parent, children in families) > 0.5
    )


def _converted(file: InputFile, regions: Repeats, convert: Callable[[dict[str, float]], dict[str, float]]) -> Repeats:
    means, converted = _means(regions), defaultdict(list)
    for repeat in range(max(map(len, regions.values()), default=0)):
        own = {region: values[repeat] for region, values in regions.items() if repeat < len(values)}
        measured = {region: value for region, value in own.items() if not math.isnan(value)}
        if measured and len(measured) < len(means):
            file.notes.append("Where a region lacks a repeat, its mean stood in for it within its parent.")
        totals = convert(means | measured)
        for region in own:
            converted[region].append(totals[region] if region in measured else math.nan)
    return converted
