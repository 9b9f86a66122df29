"""One robust value per configuration, and what the repeats say about noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcast.support.arrays import Floats, Indices, Mask

MAD_TO_DEVIATION = 1.4826  # for normal noise
MEDIAN_INEFFICIENCY = 1.4  # the variance of a median of a few runs over that of their mean
QUIETEST = 1e-3  # no timing is better than this
OUTLIER_DEVIATIONS = 5.0  # normal noise never gets this far
SMALLEST_OUTLIER = 0.2  # on very quiet machines, five deviations are still harmless
UNLIKE_GAP = 1.5  # between the times of runs that are no repeats; true ones on 128 busy nodes have differed by 1.45
LONE_GAP = 3.0  # the same, where it rests on a single run
SHORTEST_GAP = 2.0  # seconds; a cold cache or a clock in whole seconds accounts for less


@dataclass(frozen=True)
class Repeats:
    """Configurations come in sorted order, so that the order of the rows cannot change a result."""

    points: Floats  # a row per configuration
    values: Floats  # the median of its runs
    counts: Indices
    owner: Indices  # for each run, its configuration
    scatter: Floats  # for each run, its relative distance from the median; NaN without repeats

    @classmethod
    def of(cls, points: Floats, values: Floats) -> "Repeats":
        order = np.lexsort((values, *points.T[::-1]))
        is_first = np.r_[True, (points[order[1:]] != points[order[:-1]]).any(axis=1)]
        owner, starts = np.empty(len(values), dtype=np.intp), np.flatnonzero(is_first)
        owner[order], first, counts = np.cumsum(is_first) - 1, order[starts], np.diff(starts, append=len(values))
        medians = (values[order[starts + (counts - 1) // 2]] + values[order[starts + counts // 2]]) / 2
        if values.min() > 0:
            scatter = np.log(values / medians[owner])
        else:
            scatter = (values - medians[owner]) / (np.abs(values).mean() or 1.0)
        return cls(points[first], medians, counts, owner, np.where(counts[owner] > 1, scatter, np.nan))

    @cached_property
    def deviations(self) -> Floats:
        """For each run, its relative distance from the true value, as far as it shows one; otherwise NaN."""
        counts = self.counts[self.owner]
        # The middle one of an odd number of runs is the median itself, and says nothing about noise.
        order = np.lexsort((self.scatter, self.owner))
        informative = counts > 1
        informative[order[(np.cumsum(self.counts) - self.counts // 2 - 1)[self.counts % 2 == 1]]] = False
        # Runs lie closer to their own median than to the true value: by a factor of √2 for two runs.
        shrinkage = np.where(counts % 2, 1.0, np.sqrt(1 - 1 / counts))
        return np.where(informative, self.scatter / np.where(counts > 1, shrinkage, 1), np.nan)

    @property
    def noise(self) -> float | None:
        """The relative deviation of one run, undisturbed by outliers. None without repeats."""
        known = self.deviations[np.isfinite(self.deviations)]
        return float(MAD_TO_DEVIATION * np.median(np.abs(known))) if len(known) else None

    @property
    def outliers(self) -> Mask:
        """Runs far from the other repeats. Of two runs that disagree, neither is known to be the odd one."""
        limit = max(OUTLIER_DEVIATIONS * (self.noise or 0.0), SMALLEST_OUTLIER)
        return (np.abs(self.scatter) > limit) & (self.counts[self.owner] > 2)
