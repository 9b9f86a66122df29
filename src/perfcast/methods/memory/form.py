"""A fitted peak of memory: a mixture of candidates, each a sum of parts and a drift away from it.

    log memory = log Σ exp(coefficients[part] · inputs(x)) + drift(x) + noise

A point has the parameters, and may go on with the settings that never varied, and then the machine.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from perfcast.methods.auto.trend.form import sum_of_terms
from perfcast.methods.common.features import Axis
from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.common.forms import in_chunks
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.memory.floors import Floors
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats, row_places, squared_distances

LOGISTIC_SCALE = np.sqrt(3) / np.pi  # gives a deviation of 1. Its tails are heavier than normal ones.
BISECTIONS = 30
KNEE = 4.0  # how sharply the sum turns into its ceiling


def columns_of(schema: Schema) -> list[str]:
    """The parameters, then the sizes, counts and steps that never varied, since memory's parts say what those do."""
    known = schema.having(*SIZE_ROLES, *PROCESS_ROLES, Role.STEPS)
    return schema.names + [own.name for own in schema.constants if own.name in known and own.low > 0]


@dataclass(frozen=True)
class MemorySpace:
    axes: list[Axis]
    used: list[int]  # the columns that memory depends on
    levels: list[int]  # those among them that are logarithms already, as a level of refinement is
    effects: list[Floats]  # by column: for a category with many levels, each one's log factor; else empty
    persistence: float = 1.5  # the drift's variance grows as this power of the distance

    def completed(self, x: Floats) -> Floats:
        """With the measured value of each setting that the points leave out."""
        return np.hstack([x, np.tile([axis.low for axis in self.axes[x.shape[1] :]], (len(x), 1))])

    def block(self, column: int, values: Floats) -> Floats:
        """A column's inputs: a logarithm that is zero at the largest run, or a category's levels or their effect."""
        axis = self.axes[column]
        if len(effects := self.effects[column]):
            return (np.isin(values, axis.knots) * np.interp(values, axis.knots, effects))[:, None]
        if axis.is_category:
            return axis.one_hot(values)
        return (np.log(2) * (values - axis.high) if column in self.levels else axis.warp(values))[:, None]

    def inputs(self, x: Floats) -> Floats:
        return np.hstack([np.ones((len(x), 1)), *(self.block(column, x[:, column]) for column in self.used)])

    @cached_property
    def owners(self) -> list[int]:
        """Each input's column; -1 for the first, which is constant."""
        return [-1, *(column for column in self.used for _ in self.block(column, np.ones(1)).T)]

    def wandering(self, inputs: Floats) -> Floats:
        """The variance of the drift, which is a fractional Brownian motion from the origin."""
        return np.asarray(np.sum(inputs[:, 1:] ** 2, axis=1) ** (self.persistence / 2))

    def kernel(self, a: Floats, b: Floats) -> Floats:
        apart = squared_distances(a, b) ** (self.persistence / 2)
        return np.asarray((self.wandering(a)[:, None] + self.wandering(b) - apart) / 2)


@dataclass(frozen=True)
class Sums:
    """Arrays by candidate, but for the first three. The kernel's eigenvectors make each one's covariance diagonal."""

    runs: Floats  # their inputs
    eigenvectors: Floats
    loadings: Floats  # (parts, inputs, unknowns): how the unknowns move the coefficients
    weights: Floats
    coefficients: Floats  # (parts, inputs)
    noise: Floats  # a variance, as is the next
    drift: Floats
    precisions: Floats  # of the runs, along each eigenvector
    residuals: Floats  # of the runs from the sum of parts, likewise
    whitener: Floats  # (unknowns, unknowns): times its transpose, their covariance
    sensitivities: Floats  # (runs, unknowns): of the sum of parts, along each eigenvector
    knee: float = KNEE

    def means(self, space: MemorySpace, inputs: Floats) -> Floats:
        """(candidates, points), as are the variances."""
        drifts = (self.drift[:, None] * self.precisions * self.residuals) @ self._kernel(space, inputs).T
        return np.asarray(self._parts(inputs)[0] + drifts)

    def variances(self, space: MemorySpace, inputs: Floats) -> Floats:
        kernel, gains = self._kernel(space, inputs), self.drift[:, None] * self.precisions
        of_drift = self.drift[:, None] * np.maximum(space.wandering(inputs) - gains @ kernel.T**2, 0)
        moved = sensitivities(self._parts(inputs)[1], inputs @ self.loadings)
        unexplained = (moved - kernel @ (gains[..., None] * self.sensitivities)) @ self.whitener
        return np.asarray(self.noise[:, None] + of_drift + np.sum(unexplained**2, axis=-1))

    def _parts(self, inputs: Floats) -> tuple[Floats, Floats]:
        return sum_of_parts(self.coefficients, inputs, self.knee)

    def _kernel(self, space: MemorySpace, inputs: Floats) -> Floats:
        return space.kernel(inputs, self.runs) @ self.eigenvectors


def sum_of_parts(coefficients: Floats, inputs: Floats, knee: float = KNEE) -> tuple[Floats, Floats]:
    """By candidate and point, the log memory; and by candidate, part and point, its derivative by the part's logarithm.

    The last part is a ceiling on the sum of the others.
    """
    total, shares = sum_of_terms(coefficients[:, :-1], np.ones(len(coefficients)), inputs)
    excess = np.logaddexp(0, knee * (total - coefficients[:, -1] @ inputs.T))
    below = np.exp(-excess)[:, None]
    return total - excess / knee, np.concatenate([shares * below, 1 - below], axis=1)


def sensitivities(shares: Floats, designs: Floats) -> Floats:
    """(candidates, points, unknowns), from shares (candidates, parts, points) and designs (parts, points, unknowns)."""
    return np.asarray((shares.transpose(2, 0, 1) @ designs.transpose(1, 0, 2)).transpose(1, 0, 2))


@dataclass(frozen=True)
class MemoryForecast(Forecaster):
    scale: TargetScale
    space: MemorySpace
    candidates: Sums
    points: Floats  # the measured configurations, by their used columns
    measured: Floats  # each one's median
    run_noise: float | None  # the deviation among repeats, if there are any
    floors: Floors
    steps_drift: float = 0.01  # the deviation for each e-fold beyond the runs, of steps that showed no effect

    @cached_property
    def unused(self) -> list[int]:
        return [column for column in range(len(self.space.axes)) if column not in self.space.used]

    def __call__(self, x: Floats) -> Floats:
        x = self.space.completed(x)
        place = row_places(x[:, self.space.used], self.points)
        modelled = self.scale.backward(in_chunks(self._centre, x))
        return np.maximum(np.where(place >= 0, np.append(self.measured, 0)[place], modelled), self.floors(x)[:, 0])

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        x, scores = self.space.completed(x), LOGISTIC_SCALE * np.log(probabilities / (1 - probabilities))
        squares = in_chunks(lambda chunk: self._offsets(chunk, scores), x) ** 2
        if self.run_noise is not None:
            squares[row_places(x[:, self.space.used], self.points) >= 0] = 0
            squares += (self.run_noise * scores) ** 2
        for column in self.unused:
            beyond = np.maximum(self.space.axes[column].warp(x[:, column]), 0)
            squares += np.outer(self.steps_drift * beyond, scores) ** 2
        bounds = self.scale.backward(np.log(self(x))[:, None] + np.sign(scores) * np.sqrt(squares))
        return np.asarray(np.maximum(bounds, self.floors(x)[:, (scores > 0).astype(int)]))

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        return Forecaster.held_out_offsets(self.smoothed(), x, probabilities)

    def smoothed(self) -> "MemoryForecast":
        return replace(self, points=self.points[:0], measured=self.measured[:0])

    def _centre(self, x: Floats) -> Floats:
        """The mean of the middle half of the candidates. Far out, an unlikely one would drag the mean of all."""
        order = np.argsort(means := self._means(x), axis=0)
        reached = np.clip(2 * np.cumsum(self.candidates.weights[order], axis=0) - 0.5, 0, 1)
        return np.asarray(np.sum(np.diff(reached, axis=0, prepend=0) * np.take_along_axis(means, order, 0), axis=0))

    def _means(self, x: Floats) -> Floats:
        return self.candidates.means(self.space, self.space.inputs(x))

    def _offsets(self, x: Floats, scores: Floats) -> Floats:
        """(points, scores): the mixture's quantiles, less its median."""
        means, scores = self._means(x)[..., None], np.append(scores, 0)
        deviations = np.sqrt(self.candidates.variances(self.space, self.space.inputs(x)))[..., None]
        own = means + deviations * scores
        low, high, wanted = own.min(axis=0), own.max(axis=0), np.tanh(scores / (2 * LOGISTIC_SCALE))
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            below = np.tanh((middle - means) / (2 * LOGISTIC_SCALE * deviations))  # the logistic, from -1 to 1
            is_short = np.tensordot(self.candidates.weights, below, 1) < wanted
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        return np.asarray(high[:, :-1] - high[:, -1:])
