"""How far, and to which side, real curves leave their trend. `benchmarks/curves/learn.py` learns the numbers."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from perfcast.methods.common.forecaster import Quantiles
from perfcast.support.arrays import Floats

SHIPPED = "correction.json"
# The hints: the trends under sharper evidence; the last slopes over 2, 4 and 16 times; the Gaussian process; work that
# is proportional to the size; a time that already grows with the processes; threads; the last run's own residual.
LAST_SLOPE = 1
IS_PRIOR_HINT = np.array([0, 0, 0, 0, 0, 1, 1, 1, 0])


class Outlook(NamedTuple):
    """What is known of a curve at its edge, for each point beyond it. Slopes are of log time by log parameter."""

    distance: Floats  # in e-folds
    slope: Floats  # from the edge to the point, by the average trend
    spread: Floats  # of that slope among the trends
    hints: Floats  # (points, 9): changes that may be likelier than the trend's, each less the trend's
    history: Floats  # (points, 10): roughness, noise, span, runs, kind of parameter (2), exactness, past slopes (3)

    @property
    def growth(self) -> Floats:
        """How an error grows with the distance: as a random walk at first, and then nearly in proportion."""
        return np.asarray((self.distance**2 + 0.4 * self.distance) ** 0.4)

    @property
    def inputs(self) -> Floats:
        hints = self.hints / self.distance[:, None]
        # How far the slope is from the last one, the mean one and that of perfect scaling; and how the curve bends.
        slope_gaps = hints[:, 1], self.slope - self.history[:, 8], self.slope + self.history[:, 4]
        gaps = np.abs([*slope_gaps, hints[:, 1] - hints[:, 3]]).T
        return np.column_stack(
            [np.log(self.distance), self.slope, np.log(self.spread + 0.02), hints, self.history, gaps]
        )


@dataclass(frozen=True)
class Correction:
    """The median is the trend's plus a weighted sum of the hints. A network of one layer gives the interval."""

    hint_weights: Floats
    limits: Floats  # (2, inputs): the network is not asked beyond what it was taught
    hidden: Floats  # (1 + inputs, units), biases first
    output: Floats  # (1 + units, 2)
    shape: Quantiles  # of errors, as multiples of the reach on their side

    def __post_init__(self) -> None:
        if self.hidden.shape != (1 + self.limits.shape[1], len(self.output) - 1):
            raise ValueError("the layers of the interval's network do not fit together")
        # The units lie within 1, so this bounds the logarithm of the reach.
        if np.abs(self.output).sum(axis=0).max() > np.log(np.finfo(float).max) / 4:
            raise ValueError("the interval's network has weights that no training gives")

    def change(self, outlook: Outlook, *, is_lone_curve: bool) -> Floats:
        """In a table, the trends have already learnt from the other curves what its own last slopes would hint."""
        weights = self.hint_weights if is_lone_curve else self.hint_weights * IS_PRIOR_HINT
        return np.asarray(outlook.slope * outlook.distance + outlook.hints @ weights)

    def reach(self, outlook: Outlook) -> Floats:
        """(points, 2): how much faster and how much slower than the median a run is, each with 5% probability."""
        units = np.tanh(self.hidden[0] + np.clip(outlook.inputs, *self.limits) @ self.hidden[1:])
        return np.asarray(np.exp(self.output[0] + units @ self.output[1:]) * outlook.growth[:, None])

    def reach_of_last_slope(self, outlook: Outlook) -> Floats:
        """(points, 2): a lone curve may simply go on as it ended, so the interval reaches that far."""
        gap = outlook.hints[:, LAST_SLOPE] - outlook.hints @ self.hint_weights
        return np.asarray(np.maximum(np.outer(gap, [-1, 1]), 0))


@cache
def shipped_correction() -> Correction:
    numbers = json.loads((resources.files("perfcast") / "data" / SHIPPED).read_text())
    arrays = {name: np.array(values) for name, values in numbers.items()}
    return Correction(shape=Quantiles(arrays.pop("normal_scores"), arrays.pop("errors")), **arrays)
