"""Forms that keep the training points."""

from dataclasses import dataclass

import numpy as np

from perfcast.arrays import Floats
from perfcast.forms.basic import in_chunks
from perfcast.forms.process import squared_distances


@dataclass(frozen=True)
class RadialExpansion:
    """A weighted sum of exp(-gamma * squared distance)."""

    centres: Floats
    weights: Floats
    gamma: float
    intercept: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        return in_chunks(self._predict, x)

    def _predict(self, x: Floats) -> Floats:
        # Column by column, since huge weights would magnify the round-off of the quicker way.
        squares = np.zeros((len(x), len(self.centres)))
        for values, centres in zip(x.T, self.centres.T, strict=True):
            squares += np.subtract.outer(values, centres) ** 2
        return np.exp(-self.gamma * squares) @ self.weights + self.intercept


@dataclass(frozen=True)
class Neighbours:
    """The mean of the nearest points' values. Of points equally near, the earlier ones count."""

    points: Floats
    values: Floats
    count: int

    def __call__(self, x: Floats) -> Floats:
        return in_chunks(self._predict, x, max(1, 2**20 // len(self.points)))

    def _predict(self, x: Floats) -> Floats:
        squares = squared_distances(x, self.points).round(11)  # round-off must not break the ties of a grid
        farthest = np.partition(squares, self.count - 1, axis=1)[:, self.count - 1 : self.count]
        nearer, tied = squares < farthest, squares == farthest
        tied &= np.cumsum(tied, axis=1) <= self.count - nearer.sum(axis=1, keepdims=True)
        return np.asarray((nearer | tied) @ self.values / self.count)
