"""Measured beats modelled: in advice, a configuration that ran counts with the median of its runs."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.model.model import FittedModel, Prediction
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Indices, Mask, row_places

STRAY = 2.0  # a single run this many times from the model may have hung, so it widens an interval and no more


@dataclass(frozen=True)
class MeasuredMedians:
    """What the runs say of some points."""

    place: Indices  # of each point's configuration; -1 if it never ran
    ratio: Floats  # of its median to the model. With other steps, that of its longest runs
    is_stray: Mask
    has_speed: Mask  # it ran, if perhaps for other steps

    @classmethod
    def at(cls, model: FittedModel, x: Floats) -> "MeasuredMedians":
        repeats, form = model.dataset.repeats, model.form
        like = place = row_places(x, repeats.points)
        if steps := form.proportional():
            longest = np.argsort(-repeats.points[:, steps[0]], kind="stable")
            others = np.delete(repeats.points, steps[0], axis=1)
            longest = longest[np.unique(others[longest], axis=0, return_index=True)[1]]
            found = row_places(np.delete(x, steps[0], axis=1), others[longest])
            like = np.where(place >= 0, place, np.where(found >= 0, longest[found], -1))
        ratio = np.ones(len(x))
        if (rows := np.flatnonzero(like >= 0)).size and not model.is_of_trials:  # which already stand for themselves
            used, which = np.unique(like[rows], return_inverse=True)
            values, modelled = repeats.values[used], form(repeats.points[used])
            ratio[rows] = np.divide(values, modelled, out=np.ones(len(used)), where=(values > 0) & (modelled > 0))[
                which
            ]
        is_stray = (repeats.counts[like] == 1) & (np.abs(np.log(ratio)) > np.log(STRAY))
        return cls(place, ratio, is_stray, (like >= 0) & ~is_stray)

    def applied_to(self, prediction: Prediction, work: Work) -> Prediction:
        """The interval holds the model's own and the moved one."""
        ratio, centre = self.ratio**work.power, np.where(self.is_stray, 1, self.ratio)
        return replace(
            prediction,
            predicted=prediction.predicted * centre**work.power,
            low=prediction.low * np.minimum(ratio, 1),
            high=prediction.high * np.maximum(ratio, 1),
            rates={name: own * (centre if work.pace else 1 / centre) for name, own in prediction.rates.items()},
        )
