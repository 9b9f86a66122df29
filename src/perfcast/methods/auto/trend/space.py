"""Where a point lies, for the law and for the drift."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcast.methods.common.features import Features
from perfcast.support.arrays import Floats

SHARE, PROCESSES, LOGARITHM, FIRST_NUMBER = range(4)  # places among the law's inputs


@dataclass(frozen=True)
class TrendSpace:
    """A point's place is the logarithms of its numbers, then the codes of its categories."""

    features: Features
    numbers: list[int]  # the columns of numbers that varied
    levels: list[int]  # those among them that are logarithms already, as a level of refinement is
    origin: Floats  # of the logarithms
    processes: Floats  # by number: 1 for a count of processes
    directions: Floats  # (drifts, numbers): each number, then the work of one process if there is such a thing
    unlikeness: Floats  # by number and then category: how fast two lines stop drifting alike, as they differ in it
    sloped: list[int]  # the places of the numbers in which each category has its own exponent
    memory: float = 1.0  # in e-folds: how long a bump lasts, or a slope that is not the law's
    bumpiness: float = 0.25  # the variance of the bumps, beside that of the slope

    @cached_property
    def categories(self) -> list[int]:
        return [column for column, axis in enumerate(self.features.axes) if axis.is_category]

    @property
    def level_inputs(self) -> range:
        """The places among the law's inputs of every category's levels."""
        first = FIRST_NUMBER + len(self.numbers)
        return range(first, first + sum(len(self.features.axes[column].knots) for column in self.categories))

    def places(self, x: Floats) -> Floats:
        axes = self.features.axes
        logs = [np.log(2) * x[:, c] if c in self.levels else axes[c].warp(x[:, c]) for c in self.numbers]
        return np.hstack([np.column_stack([x[:, :0], *logs]) - self.origin, x[:, self.categories]])

    def blocks(self, places: Floats) -> list[Floats]:
        """What the logarithm of a term is linear in: 1, log p, log log p, the numbers, the categories, their slopes."""
        logs, codes = np.split(places, [len(self.numbers)], axis=1)
        processes = logs @ self.processes
        logarithm = np.log(np.logaddexp(0, processes + self._log_processes_at_origin))
        members = [self.features.axes[c].one_hot(own) for c, own in zip(self.categories, codes.T, strict=True)]
        slopes = [own * log[:, None] for own in members for log in logs.T[self.sloped]]
        return [*np.array([np.ones(len(places)), processes, logarithm, *logs.T])[..., None], *members, *slopes]

    def inputs(self, places: Floats) -> Floats:
        return np.hstack(self.blocks(places))

    def kernels(self, a: Floats, b: Floats) -> Floats:
        """(kinds, a, b): along each direction a drift that all lines share, then in a table each line's own."""
        count = len(self.numbers)
        along = zip(self.directions @ a[:, :count].T, self.directions @ b[:, :count].T, strict=True)
        drifts = [self._drift(here, there) for here, there in along]
        if a.shape[1] < 2:
            return np.reshape(drifts, (len(drifts), len(a), len(b)))
        # Past the measured ranges a point stays on the line that it left them on.
        gaps = np.abs(np.clip(a, *self._ranges).T[:, :, None] - np.clip(b, *self._ranges).T[:, None])
        gaps[count:] = gaps[count:] > 0
        gaps *= self.unlikeness[:, None, None]
        total = gaps.sum(axis=0)
        own = [drift * np.exp(gap - total) for drift, gap in zip(drifts[:count], gaps, strict=False)]
        return np.array([*drifts, *own, np.exp(-total)])

    def _drift(self, a: Floats, b: Floats) -> Floats:
        """The covariance of a walk from the origin whose slope is an Ornstein-Uhlenbeck process, plus bumps."""

        def variance(far: Floats) -> Floats:
            return np.asarray(self.memory**2 * (far + np.expm1(-far)))

        apart = np.abs(a[:, None] - b) / self.memory
        ends = variance(np.abs(a) / self.memory)[:, None] + variance(np.abs(b) / self.memory)
        return np.asarray(ends - variance(apart) + self.bumpiness * np.exp(-apart))

    @cached_property
    def _ranges(self) -> Floats:
        ends = self.places(np.array([(axis.low, axis.high) for axis in self.features.axes]).reshape(-1, 2).T)
        ends[:, len(self.numbers) :] = [[-np.inf], [np.inf]]
        return ends

    @cached_property
    def _log_processes_at_origin(self) -> float:
        highs = np.array([self.features.axes[column].high for column in self.numbers])
        return float((np.log(np.where(self.processes, highs, 1)) + self.origin) @ self.processes)
