"""A shift of the log target between two sets of runs, with its uncertainty."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.runs.repeats import MAD_TO_DEVIATION, QUIETEST
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError
from perfcast.support.text import format_percent

LEVEL = 0.9  # of the interval around a shift
SMALLEST_SHIFT = 0.01  # enough runs make any difference significant, and a machine drifts by this much
CLIPPED_AT = 3.0  # deviations; an outlier counts as a run this far out
PRIOR_RUNS = 4  # the pooled noise counts as this many runs of each configuration
NOISIER = 1.5  # only beyond this factor does a configuration weigh less: closer weights would follow chance


@dataclass(frozen=True)
class Shift:
    """A log ratio, whose error follows Student's t."""

    size: float
    error: float
    degrees: float

    @property
    def chance(self) -> float:
        """Of so large a shift in this direction, had nothing changed."""
        from scipy.special import stdtr

        return float(stdtr(self.degrees, -abs(self.size) / self.error))

    @property
    def ratios(self) -> tuple[float, float, float]:
        """The ratio, and the ends of its interval."""
        from scipy.special import stdtrit

        reach = self.error * stdtrit(self.degrees, (1 + LEVEL) / 2)
        ratio, low, high = np.exp(np.clip([self.size, self.size - reach, self.size + reach], -600, 600)).tolist()
        return ratio, low, high


def interval_text(low: float, high: float) -> str:
    ends = [("+" if ratio >= 1 else "") + format_percent(ratio - 1) for ratio in (low, high)]
    return f"{LEVEL:.0%} interval {ends[0]} to {ends[1]}"


def check_false_alarms(false_alarms: float) -> None:
    if not 1e-6 <= false_alarms < 0.5:
        raise PerfcastError(f"The chance of a false alarm must lie between 1e-6 and 0.5, not {false_alarms!r}.")


def noise_by_configuration(deviations: Floats, owner: Indices, count: int) -> tuple[Floats, Floats]:
    """For each configuration, a deviation that outliers do not disturb, and the weight of one of its runs."""
    sizes, owner = np.abs(deviations[np.isfinite(deviations)]), owner[np.isfinite(deviations)]
    if not len(sizes):
        return np.full(count, QUIETEST), np.ones(count)
    # A coarse timer makes most runs equal, and then the median is zero.
    pooled = max(MAD_TO_DEVIATION * float(np.median(sizes)) or float(np.sqrt(np.mean(sizes**2))), QUIETEST)
    own = MAD_TO_DEVIATION * pd.Series(sizes).groupby(owner).median().reindex(range(count), fill_value=0).to_numpy()
    runs = np.bincount(owner, minlength=count)
    noise = np.sqrt((runs * own**2 + PRIOR_RUNS * pooled**2) / (runs + PRIOR_RUNS))
    return np.maximum(noise, pooled), np.minimum(NOISIER * pooled / noise, 1) ** 2
