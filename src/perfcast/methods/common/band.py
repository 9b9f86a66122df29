"""Intervals for a method that gives none of its own."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.features import Features
from perfcast.methods.common.forecaster import Forecaster, Quantiles
from perfcast.methods.common.forms import Form
from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats


@dataclass(frozen=True)
class Banded(Forecaster):
    """The form's own prediction, within the quantiles of its held-out errors."""

    form: Form
    features: Features
    scale: TargetScale  # takes negative values, which some methods predict for a positive target
    inside: Quantiles
    outside: Quantiles
    never_negative: bool
    drift: float  # the log error per e-fold beyond the data
    steady: list[int]  # columns of steps that the form is linear in
    steady_share: float = 0.05  # of the drift, along those

    def __call__(self, x: Floats) -> Floats:
        return self.form(x)

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        predicted = self.form(x)[:, None]
        distance = self.features.distance(x)
        distance[:, self.steady] *= self.steady_share
        drift = self.drift * np.linalg.norm(distance, axis=1, keepdims=True)
        reach = np.hypot(self.inside.at(probabilities), drift * self.outside.at(probabilities))
        bounds = self.scale.backward(self.scale.forward(predicted) + np.sign(probabilities - 0.5) * reach)
        if self.never_negative:
            bounds = np.maximum(bounds, np.minimum(predicted, 0))
        return np.where(probabilities == 0.5, predicted, bounds)

    def proportional(self) -> list[int]:
        return self.steady
