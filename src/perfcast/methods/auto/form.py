"""The fitted default model."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.auto.extrapolation.form import Extrapolation
from perfcast.methods.auto.process.form import GaussianProcess
from perfcast.methods.common.forecaster import Forecaster, HiddenRuns, Quantiles, Step
from perfcast.methods.common.forms import Form, in_chunks
from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats, row_places

POINTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Forecast(Forecaster):
    """The default model: a surface within the measured ranges, continued beyond them by trends."""

    scale: TargetScale
    surface: Form
    process: GaussianProcess  # its variance says where the surface is unsure
    run_variance: float  # among repeats
    inside: Quantiles  # of held-out errors, in deviations of the process
    outside: Quantiles  # of the error that extrapolation adds, in its own deviations
    extrapolations: list[Extrapolation]
    pull_distance: float = 0.5  # in e-folds
    step_error: float = 0.5  # relative, of cliffs that are expected to recur
    spread_gain: float = 0.65  # from the variance among the trends to the squared scale of a heavy-tailed error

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

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        seen, place = self.process.variance(x) + self.process.noise, row_places(x, self.process.points)
        unseen = np.where(place >= 0, self.process.held_out_variance()[place], seen)
        widening = np.sqrt((unseen + self.run_variance) / (seen + self.run_variance))
        return np.asarray(super().held_out_offsets(x, probabilities) * widening[:, None])

    def steps(self) -> list[Step]:
        return self.process.kernel.features.cliffs

    def backtests(self) -> dict[int, HiddenRuns]:
        return {axis.column: axis.backtest for axis in self.extrapolations if axis.backtest}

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
        for axis in self.extrapolations:
            rows = np.flatnonzero(distance[:, axis.column])
            if not rows.size:
                continue
            start, far = here[rows], distance[rows, axis.column]
            here[rows, axis.column] = x[rows, axis.column]
            changes, weights = (self.process(here[rows]) - self.process(start))[None], np.array([axis.process_share])
            if axis.trends:
                at_edge = axis.trends.each(start)
                by_trend = axis.trends.each(here[rows]) - at_edge
                if x.shape[1] == 1:
                    by_trend += (at_edge - centre[rows]) * pull_to_trend(far, self.pull_distance)
                changes = np.vstack([changes, by_trend])
                weights = np.append(weights, (1 - axis.process_share) * axis.trends.weights)
            change, steps = weights @ changes, features.recurring(axis.column, start, here[rows])
            centre[rows] += change + steps
            variance[rows] += (self.step_error * steps) ** 2
            variance[rows] += self.spread_gain * weights @ (changes - change) ** 2 + (axis.drift * far) ** 2
        return centre, variance


@dataclass(frozen=True)
class Narrowed(Forecaster):
    """A model of some of the columns."""

    columns: list[int]
    form: Forecaster

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", self.form.scale)

    def __call__(self, x: Floats) -> Floats:
        return self.form(x[:, self.columns])

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        return self.form.quantiles(x[:, self.columns], probabilities)

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        return self.form.held_out_offsets(x[:, self.columns], probabilities)

    def steps(self) -> list[Step]:
        return [replace(step, column=self.columns[step.column]) for step in self.form.steps()]

    def backtests(self) -> dict[int, HiddenRuns]:
        return {self.columns[column]: test for column, test in self.form.backtests().items()}


def pull_to_trend(distance: Floats, pull_distance: float) -> Floats:
    """On a single curve, the trends know the level better than the last run does: how much of the gap is closed."""
    return -np.expm1(-np.maximum(distance, 0) / pull_distance)
