"""The fitted default model."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.auto.process.form import GaussianProcess
from perfcast.methods.auto.repeats import Departures, RunNoise
from perfcast.methods.auto.trend.form import ScalingTrend
from perfcast.methods.common.forecaster import ColumnCliff, Forecaster, HiddenRuns, Quantiles
from perfcast.methods.common.forms import Form, in_chunks
from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats, row_places

POINTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Surfaced(Forecaster):
    """What the default model has within the measured ranges."""

    scale: TargetScale
    process: GaussianProcess  # its variance says where the surface is unsure
    inside: Quantiles  # of held-out errors, in deviations of the process

    @abstractmethod
    def run_variances(self, x: Floats) -> Floats:
        """Among repeats."""

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        seen, place = self.process.variance(x) + self.process.noise, row_places(x, self.process.points)
        unseen, of_runs = np.where(place >= 0, self.process.held_out_variance()[place], seen), self.run_variances(x)
        widening = np.sqrt((unseen + of_runs) / (seen + of_runs))
        return np.asarray(super().held_out_offsets(x, probabilities) * widening[:, None])

    def cliffs(self) -> list[ColumnCliff]:
        return self.process.kernel.features.cliffs


@dataclass(frozen=True)
class Forecast(Surfaced):
    """A surface within the measured ranges, and a trend beyond them."""

    process_weight: float  # the surface is this share of the process, plus the trees
    trees: Form
    noise: RunNoise | None  # None without repeats
    departures: Departures | None
    trend: ScalingTrend
    outside: Quantiles  # of the errors that cliffs and the trend add, in their deviations

    def __call__(self, x: Floats) -> Floats:
        def scaled_median(chunk: Floats) -> Floats:
            edge = self.process.kernel.features.clip(chunk)
            return self.trend.continued(chunk, self._surface(edge, self.process(edge)))[0]

        return self.scale.backward(in_chunks(scaled_median, x, POINTS_AT_ONCE))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        features, side = self.process.kernel.features, (probabilities > 0.5).astype(int)
        inside, outside = self.inside.at(probabilities) ** 2, self.outside.at(probabilities) ** 2

        def scaled_quantiles(chunk: Floats) -> Floats:
            edge = features.clip(chunk)
            mean, variance = self.process.moments(edge)
            centre, added = self.trend.continued(chunk, self._surface(edge, mean))
            squares = np.outer(variance + self.process.noise, inside)
            squares += (added[:, side] + features.cliff_variance(chunk)[:, None]) * outside
            if self.noise:
                squares += np.outer(self.noise(edge), self.noise.shape.at(probabilities)) ** 2
            return np.asarray(centre[:, None] + np.sign(probabilities - 0.5) * np.sqrt(squares))

        return self.scale.backward(in_chunks(scaled_quantiles, x, POINTS_AT_ONCE))

    def smoothed(self) -> "Forecast":
        return replace(self, departures=None)

    def run_variances(self, x: Floats) -> Floats:
        return self.noise.typical(x) ** 2 if self.noise else np.zeros(len(x))

    def backtests(self) -> dict[int, HiddenRuns]:
        return self.trend.backtests_by_column()

    def _surface(self, x: Floats, by_process: Floats) -> Floats:
        return self.process_weight * by_process + self.trees(x) + (self.departures(x) if self.departures else 0)
