"""Which quantile to take a limit from, so that jobs outlast it as often as stated, going by the recent ones."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.history import past as job
from perfcast.machines.limits import check_probability
from perfcast.support.arrays import Floats

MOST_KEPT = 20_000
STEPS = 16  # on each side of the stated level


@dataclass(frozen=True, eq=False)
class LevelCalibration:
    scores: Floats  # (jobs, 3), by end: the user, the end, and the level of the quantile that the job reached
    site_window: int = 512
    user_window: int = 32
    prior_jobs: float = 5.0  # the network counts as this many jobs that went as it expected
    most_shrinkage: float = 10.0  # of the tail: 0.95 becomes at most 0.995
    most_growth: float = 2.0  # and at least 0.9

    def with_levels(self, ended: Floats, levels: Floats) -> "LevelCalibration":
        scores = np.concatenate([self.scores, np.column_stack([ended[:, job.USER], ended[:, job.END], levels])])
        return replace(self, scores=scores[scores[:, 1].argsort(kind="stable")[-MOST_KEPT:]])

    def levels(self, jobs: Floats, probability: float) -> Floats:
        """For each job, the lowest level that the site's and the user's earlier jobs exceeded rarely enough."""
        check_probability(probability)
        stated = 1 - probability
        factors = np.r_[np.geomspace(self.most_growth, 1, STEPS), np.geomspace(1, 1 / self.most_shrinkage, STEPS)]
        tails = np.minimum(stated * factors, 0.5)
        users, ends, reached = self.scores.T
        levels = np.empty(len(jobs))
        for place, known in enumerate(ends.searchsorted(jobs[:, job.SUBMIT], "right")):
            own = reached[:known][users[:known] == jobs[place, job.USER]]
            holds = np.ones(len(tails), bool)
            for latest in (reached[:known][-self.site_window :], own[-self.user_window :]):
                exceeded = (latest[:, None] > 1 - tails).sum(axis=0) + self.prior_jobs * tails
                holds &= exceeded <= stated * (len(latest) + self.prior_jobs) + 1e-9
            levels[place] = 1 - tails[holds.argmax() if holds.any() else -1]
        return levels
