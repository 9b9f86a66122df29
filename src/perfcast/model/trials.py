"""A pilot's runs are predictions themselves. Each has its own interval, which no fit to their times could show."""

import numpy as np
import pandas as pd

from perfcast.machines.speed import student_quantile
from perfcast.model.move import widened
from perfcast.runs.dataset import Dataset
from perfcast.runs.table import interval_columns
from perfcast.support.arrays import Floats, row_places

TRIAL_LEVEL = 0.9  # of the interval that each run states
DEGREES = 2  # of Student's t, as for the time that a running job has left


def are_trials(dataset: Dataset) -> bool:
    names = list(interval_columns(dataset.schema.target))
    if not all(name in dataset.runs for name in names):
        return False
    return bool((dataset.successes[names].apply(pd.to_numeric, errors="coerce") > 0).all(axis=None))


def as_tried(dataset: Dataset, x: Floats, band: Floats, level: float) -> Floats:
    """`band` is (points, 3), of the fit. A tried point has its trials' interval, and others get their doubt too."""
    runs, target, repeats = dataset.successes, dataset.schema.target, dataset.repeats
    stretch = student_quantile((1 + level) / 2, DEGREES) / student_quantile((1 + TRIAL_LEVEL) / 2, DEGREES)
    logs = (np.log(runs[list(interval_columns(target))].to_numpy(float)) * stretch).clip(-50, 50)
    ends = pd.DataFrame(runs[[target]].to_numpy(float) * np.exp(logs)).groupby(repeats.owner)
    own = np.column_stack([repeats.values, ends.min()[0], ends.max()[1]])
    places = row_places(x, repeats.points)
    return np.where(places[:, None] >= 0, own[places], widened(band, np.full(len(x), np.median(logs[:, 1]))))
