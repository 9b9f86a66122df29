"""Predictions with intervals."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np

from perfcast.arrays import Floats
from perfcast.forms.basic import Form, in_chunks
from perfcast.forms.laws import AxisLaws
from perfcast.forms.process import GaussianProcess
from perfcast.forms.scale import TargetScale

POINTS_AT_ONCE = 8192
DRIFT = 0.2  # how far a law typically strays, as a log error per e-fold beyond the data


class Forecaster(Form, Protocol):
    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        """By point and probability: the value that one new run stays below."""


@dataclass(frozen=True)
class Quantiles:
    """A distribution of errors with median zero, tabulated against that of normal errors."""

    normal_scores: Floats
    errors: Floats

    def at(self, probabilities: Floats) -> Floats:
        return np.interp([NormalDist().inv_cdf(p) for p in probabilities], self.normal_scores, self.errors)


@dataclass(frozen=True)
class Forecast:
    """The default model: a surface within the measured ranges, continued beyond them by laws."""

    scale: TargetScale
    surface: Form
    process: GaussianProcess  # its variance says where the surface is unsure
    run_variance: float  # among repeats
    inside: Quantiles  # of held-out errors, in deviations of the process
    outside: Quantiles  # of the error that extrapolation adds, in its own deviations
    laws: list[AxisLaws]

    def __call__(self, x: Floats) -> Floats:
        return self.scale.backward(in_chunks(lambda chunk: self._continued(chunk)[0], x, POINTS_AT_ONCE))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        inside, outside = self.inside.at(probabilities), self.outside.at(probabilities)

        def scaled_quantiles(chunk: Floats) -> Floats:
            centre, added = self._continued(chunk)
            edge = self.process.kernel.features.clip(chunk)
            known = self.process.variance(edge) + self.process.noise + self.run_variance
            reach = np.sqrt(np.outer(known, inside**2) + np.outer(added, outside**2))
            return np.asarray(centre[:, None] + np.sign(probabilities - 0.5) * reach)

        return self.scale.backward(in_chunks(scaled_quantiles, x, POINTS_AT_ONCE))

    def _continued(self, x: Floats) -> tuple[Floats, Floats]:
        """Walk out from the nearest measured edge, one parameter at a time."""
        here = self.process.kernel.features.clip(x)
        centre, variance = self.surface(here), np.zeros(len(x))
        for laws in self.laws:
            rows = np.flatnonzero(x[:, laws.column] != here[:, laws.column])
            if rows.size:
                start, axis = here[rows], laws.features.axes[laws.column]
                here[rows, laws.column] = x[rows, laws.column]
                change, spread = laws.growth(start, here[rows])
                distance = axis.warp(x[rows, laws.column]) - axis.warp(start[:, laws.column])
                centre[rows] += change
                variance[rows] += spread + (DRIFT * distance) ** 2
        return centre, variance
