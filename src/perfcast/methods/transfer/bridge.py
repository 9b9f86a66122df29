"""Evaluating another machine's model at points given in this machine's columns."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats

ONE_DEVIATION = np.array([0.16, 0.5, 0.84])


@dataclass(frozen=True)
class Link:
    """Where one of the source's parameters gets its value."""

    column: int | None  # None where this machine's runs do not have it
    factor: float = 1.0  # between two units
    codes: Floats | None = None  # for a category: pairs of a value here and the value there

    def __call__(self, x: Floats) -> Floats:
        """NaN where the source has no such value."""
        values = np.full(len(x), np.nan)
        if self.column is None:
            return values
        if self.codes is None:
            return x[:, self.column] * self.factor
        for here, there in self.codes:
            values[x[:, self.column] == here] = there
        return values


@dataclass(frozen=True)
class Bridge:
    form: Forecaster
    scale: TargetScale
    links: list[Link]
    stand_ins: Floats  # some of the source's points, to average over where a link gives no value
    steps: Link | None = None  # this machine's steps over the source's, where those never varied

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """At x (n, d): the source's log prediction (n,), and the variance of one run around it (n,)."""
        points = self.translate(x)
        unsure = np.isnan(points).any(axis=1)
        centre, variance = np.empty((2, len(x)))
        for rows, stand_ins in ((~unsure, self.stand_ins[:1]), (unsure, self.stand_ins)):
            if rows.any():
                filled = np.vstack([np.where(np.isnan(points[rows]), point, points[rows]) for point in stand_ins])
                moments = np.reshape(log_moments(self.form, self.scale, filled), (2, len(stand_ins), -1))
                centre[rows], variance[rows] = moments.mean(axis=1)
        return centre + (np.log(self.steps(x)) if self.steps else 0), variance

    def nearest(self, x: Floats) -> Floats:
        """In the source's columns, with the first stand-in's value where a link gives none."""
        points = self.translate(x)
        return np.where(np.isnan(points), self.stand_ins[0], points)

    def translate(self, x: Floats) -> Floats:
        return np.column_stack([link(x) for link in self.links])


def log_moments(form: Forecaster, scale: TargetScale, x: Floats) -> tuple[Floats, Floats]:
    low, centre, high = scale.forward(form.quantiles(x, ONE_DEVIATION)).T
    return centre, ((high - low) / 2) ** 2
