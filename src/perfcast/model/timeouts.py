"""What timed-out runs say: not a time, but that a like run takes at least so long."""

import numpy as np

from perfcast.runs.attrs import lower_bound_column
from perfcast.runs.dataset import Dataset
from perfcast.support.arrays import Floats

MOST_WEIGHED = 500  # the longest; each is compared with every point


def timed_out(dataset: Dataset) -> tuple[Floats, Floats]:
    """The configurations at which a run timed out, and the longest that one had run there."""
    schema, runs, bound = dataset.schema, dataset.runs, lower_bound_column(dataset.schema.target)
    if bound not in runs:
        return np.empty((0, len(schema.names))), np.empty(0)
    runs = dataset.failures.dropna(subset=bound)
    runs = runs.sort_values(bound, ascending=False).drop_duplicates(schema.names or bound).head(MOST_WEIGHED)
    return schema.encode(runs), runs[bound].to_numpy(float)


def floors(dataset: Dataset, x: Floats, alike_within: float) -> Floats:
    """For each point, the longest that a like run had run when it timed out; zero if none did.

    Past a time-out at the edge of the data, no run has shown that things get better, so those points count too.
    """
    found = np.zeros(len(x))
    for point, bound in zip(*timed_out(dataset), strict=True):
        alike = np.ones(len(x), dtype=bool)
        for parameter, value, values in zip(dataset.schema.parameters, point, x.T, strict=True):
            near = values == value
            if not parameter.is_category:
                near |= (values <= alike_within * value) & (value <= alike_within * values)
                near |= ((value > parameter.high) & (values > value)) | ((value < parameter.low) & (values < value))
            alike &= near
        found[alike] = np.maximum(found[alike], bound)
    return found
