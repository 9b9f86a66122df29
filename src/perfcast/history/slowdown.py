"""Whether one program's latest jobs take a different time from its earlier ones."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcast.history import past as job
from perfcast.support.arrays import Floats

FEWEST_BEFORE, FEWEST_SINCE = 8, 3
LEAST_SCORE = 6.0  # standard errors; high, since every moment is tried and jobs come in runs of like ones
LEAST_CHANGE = 0.1


class ChangeOfPace(NamedTuple):
    since: float  # when the first such job was submitted
    jobs: int
    factor: float


def change_of_pace(rows: Floats) -> ChangeOfPace | None:
    """Among completed jobs, in the order in which they ended. Each is compared with those of its name and size."""
    if len(rows) < FEWEST_BEFORE + FEWEST_SINCE:
        return None
    kinds = [np.nan_to_num(rows[:, column]) for column in (job.NAME, job.CPUS, job.NODES)]
    times = pd.Series(np.log(rows[:, job.TIME]))
    residuals = (times - times.groupby(kinds).transform("median")).to_numpy()
    noise = max(1.05 * float(np.median(np.abs(np.diff(residuals)))), 0.01)  # the deviation, if they are normal
    before = np.arange(FEWEST_BEFORE, len(rows) - FEWEST_SINCE + 1)
    sums, since = residuals.cumsum()[before - 1], len(rows) - before
    scores = np.abs((residuals.sum() - sums) / since - sums / before) / (noise * np.sqrt(1 / before + 1 / since))
    first = int(before[scores.argmax()])
    change = float(np.median(residuals[first:]) - np.median(residuals[:first]))
    if scores.max() < LEAST_SCORE or abs(change) < max(LEAST_CHANGE, 2 * noise):
        return None
    return ChangeOfPace(float(rows[first, job.SUBMIT]), len(rows) - first, float(np.exp(change)))
