"""What timed-out runs say: not a time, but that a similar run takes at least so long."""

import numpy as np
import pandas as pd

from perfcast.runs.dataset import Dataset
from perfcast.runs.metric import MetricKind
from perfcast.runs.table import lower_bound_column
from perfcast.support.arrays import Floats, Mask, row_places

OUTNUMBERED = 20  # later runs that finished, for each time-out of a configuration, after which those were hangs
MOST_WEIGHED = 500  # the longest; each is compared with every point


def timed_out(dataset: Dataset) -> tuple[Floats, Floats]:
    """The configurations at which a run timed out, and the longest that one had run there. Old hangs do not count."""
    points, bounds = lower_bounds(dataset)
    # Those of memory hold for other runs than similar ones, so its fit keeps them.
    return (points[:0], bounds[:0]) if dataset.schema.metric.kind is MetricKind.MEMORY else (points, bounds)


def lower_bounds(dataset: Dataset) -> tuple[Floats, Floats]:
    """The configurations at which a run was cut short, and the most that one had reached there."""
    schema, runs, bound = dataset.schema, dataset.runs, lower_bound_column(dataset.schema.target)
    if bound not in runs:
        return np.empty((0, len(schema.names))), np.empty(0)
    runs = dataset.failures.dropna(subset=bound)
    runs = runs[~_are_old_hangs(dataset, runs)]
    runs = runs.sort_values(bound, ascending=False).drop_duplicates(schema.names or bound).head(MOST_WEIGHED)
    return schema.encode(runs), runs[bound].to_numpy(float)


def _are_old_hangs(dataset: Dataset, runs: pd.DataFrame) -> Mask:
    repeats = dataset.repeats
    place = row_places(dataset.schema.encode(runs), repeats.points)
    latest = np.full(len(repeats.points) + 1, -1)  # the last is for configurations that never finished
    np.maximum.at(latest, place, runs.index)
    is_later = dataset.successes.index > latest[repeats.owner]
    finished = np.bincount(repeats.owner[is_later], minlength=len(latest))
    return np.asarray(finished[place] >= OUTNUMBERED * np.bincount(place + 1)[place + 1])


def regions(dataset: Dataset, alike_within: float) -> tuple[Floats, Floats, Floats]:
    """For each time-out: the lowest and the highest values of the runs that are like it, and how long it had run.

    Past a time-out at the edge of the data, no run has shown that things get better, so those points count too.
    """
    points, bounds = timed_out(dataset)
    lowest, highest = points.copy(), points.copy()
    for column, parameter in enumerate(dataset.schema.parameters):
        if len(points) and not parameter.is_category:
            values = points[:, column]
            lowest[:, column] = np.where(values < parameter.low, -np.inf, np.minimum(values, values / alike_within))
            highest[:, column] = np.where(values > parameter.high, np.inf, np.maximum(values, values * alike_within))
    return lowest, highest, bounds


def floors(dataset: Dataset, x: Floats, alike_within: float) -> Floats:
    """For each point, the longest that a similar run had run when it timed out; zero if none did."""
    found = np.zeros(len(x))
    for lowest, highest, bound in zip(*regions(dataset, alike_within), strict=True):
        alike = ((lowest <= x) & (x <= highest)).all(axis=1)
        found[alike] = np.maximum(found[alike], bound)
    return found
