"""time = overhead · a size or a count of processes + (steps + extra_steps) · the cost of a step."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.common.forecaster import ColumnCliff, Forecaster, HiddenRuns, Quantiles
from perfcast.support.arrays import Floats

DRIFT = 0.035  # of a step's cost, over a run that is e times as long
ENOUGH_TIMED = 0.5  # the share of the runs whose logs must time their steps, to stand for them all
TIMING_ERROR = 0.05  # of a step's lasting cost, as a short log shows it


def power_product(x: Floats, exponents: Floats) -> Floats:
    return np.asarray(np.prod(x**exponents, axis=1))


def in_proportion(ratio: Floats, score: float, startup_share: float, drift: float) -> Floats:
    """(points, 3): factors on a time and on its interval, for so many times the steps that every run had.

    One count of steps cannot show the start-up, so the interval allows for a share of it.
    """
    per_step = (1 - startup_share) ** score
    with_startup, drifted = per_step * ratio + 1 - per_step, np.maximum(ratio, 1) ** (score * drift)
    return np.column_stack(
        [ratio, np.minimum(ratio, with_startup) / drifted, np.maximum(ratio, with_startup) * drifted]
    )


def with_timed_steps(times: Floats, steady: Floats, ratio: Floats, error: float, score: float) -> Floats:
    """(points, 3): a time and its interval for so many times the steps, from those with and without start-up."""
    drift = DRIFT * np.sqrt(np.log(np.maximum(ratio, 1)))
    spread = np.hypot(np.log(steady / steady[:, :1]), score * np.hypot(drift, error)) * [0, -1, 1]
    more = steady[:, :1] * np.exp(np.sign(ratio - 1) * spread) * (ratio - 1)
    # A shorter run may end within the warm-up, and is no faster for each step than the measured one.
    return np.asarray(np.maximum(times + more, times * np.where(ratio < 1, ratio, 0)))


@dataclass(frozen=True)
class PerStepModel(Forecaster):
    column: int
    fewest: float
    most: float  # of the measured steps
    overhead: float  # the start-up that is constant, or that grows with one parameter
    exponents: Floats  # by parameter, of that growth
    extra_steps: float  # the start-up that scales as a step does
    startup_error: float  # the deviation of the start-up's share in the longest runs
    form: Forecaster  # of the cost of a step
    shape: Quantiles  # of the errors that are added here
    drift: float = DRIFT

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", self.form.scale)

    def __call__(self, x: Floats) -> Floats:
        return self._overheads(x) + (x[:, self.column] + self.extra_steps) * self.form(self._clipped(x))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        steps, measured = x[:, self.column], self._clipped(x)
        distinct, place = np.unique(measured, axis=0, return_inverse=True)  # all longer runs have the same step
        costs = self.form.quantiles(distinct, np.append(0.5, probabilities))[place.ravel()]
        # What was taken for start-up in the runs weighs less in a longer run, and more in a shorter one.
        shift = (1 - steps / measured[:, self.column]) * (self.most + self.extra_steps) / (steps + self.extra_steps)
        shift *= np.minimum(measured[:, self.column] / self.most, 1) ** 0.5
        added = np.log1p(np.abs(shift) * self.startup_error) ** 2 + self.drift**2 * np.log(
            np.maximum(steps / self.most, 1)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.log(costs[:, 1:] / costs[:, :1])
        reach = np.sqrt(own**2 + np.outer(added, self.shape.at(probabilities) ** 2))
        # Some methods predict a cost of zero or less, which has no ratio to widen.
        costs = np.where(
            costs.min(axis=1, keepdims=True) > 0,
            costs[:, :1] * np.exp(np.sign(probabilities - 0.5) * reach),
            costs[:, 1:],
        )
        return np.asarray(self._overheads(x)[:, None] + (steps[:, None] + self.extra_steps) * costs)

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        return self.form.held_out_offsets(x, probabilities) * (1 - self._overheads(x) / self(x))[:, None]

    def smoothed(self) -> "PerStepModel":
        return replace(self, form=self.form.smoothed())

    def cliffs(self) -> list[ColumnCliff]:
        return self.form.cliffs()

    def backtests(self) -> dict[int, HiddenRuns]:
        return {column: test for column, test in self.form.backtests().items() if column != self.column}

    def proportional(self) -> list[int]:
        return [self.column]

    def _overheads(self, x: Floats) -> Floats:
        return self.overhead * power_product(x, self.exponents)

    def _clipped(self, x: Floats) -> Floats:
        clipped = x.copy()
        clipped[:, self.column] = np.clip(x[:, self.column], self.fewest, self.most)
        return clipped
