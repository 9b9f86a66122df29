"""Predictions with intervals."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np

from perfcast.methods.auto.extrapolation.form import Continuation
from perfcast.methods.auto.process.form import GaussianProcess
from perfcast.methods.common.forms import Form, in_chunks
from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats

POINTS_AT_ONCE = 8192
PULL_DISTANCE = 0.5  # in e-folds
STEP_DOUBT = 0.5  # relative, of cliffs that are expected to recur
SPREAD_GAIN = 0.65  # from the variance among the laws to the squared scale of a heavy-tailed error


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
    continuations: list[Continuation]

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
        """The scaled prediction, and the variance that the surface does not know of.

        It walks out from the nearest measured edge one parameter at a time, so it is continuous there.
        """
        features = self.process.kernel.features
        here, distance = features.clip(x), features.distance(x)
        centre, variance = self.surface(here), np.zeros(len(x))
        for cliff in features.cliffs:  # between two measured values, it may lie on either side
            variance += (cliff.jump / 2) ** 2 * (
                (cliff.below < x[:, cliff.column]) & (x[:, cliff.column] < cliff.above)
            )
        for way in self.continuations:
            rows = np.flatnonzero(distance[:, way.column])
            if not rows.size:
                continue
            start, far = here[rows], distance[rows, way.column]
            here[rows, way.column] = x[rows, way.column]
            changes, weights = (self.process(here[rows]) - self.process(start))[None], np.array([way.process_share])
            if way.laws:
                at_edge = way.laws.each(start)
                by_law = way.laws.each(here[rows]) - at_edge
                if x.shape[1] == 1:
                    by_law += (at_edge - centre[rows]) * pull_to_law(far)
                changes = np.vstack([changes, by_law])
                weights = np.append(weights, (1 - way.process_share) * way.laws.weights)
            change, steps = weights @ changes, features.recurring(way.column, start, here[rows])
            centre[rows] += change + steps
            variance[rows] += (STEP_DOUBT * steps) ** 2
            variance[rows] += SPREAD_GAIN * weights @ (changes - change) ** 2 + (way.drift * far) ** 2
        return centre, variance


@dataclass(frozen=True)
class Narrowed:
    """A model of some of the columns."""

    columns: list[int]
    form: Forecaster

    def __call__(self, x: Floats) -> Floats:
        return self.form(x[:, self.columns])

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        return self.form.quantiles(x[:, self.columns], probabilities)


def pull_to_law(distance: Floats) -> Floats:
    """On a single curve, the laws know the level better than the last run does: how much of the gap is closed."""
    return -np.expm1(-np.maximum(distance, 0) / PULL_DISTANCE)
