"""The fitted state of the methods that are neither linear nor trees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats, squared_distances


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


@dataclass(frozen=True)
class DenseLayers:
    """With a rectifier after each layer but the last, which has one unit."""

    weights: list[NDArray[np.float32]]  # by layer: outputs x inputs
    biases: list[NDArray[np.float32]]

    def __call__(self, x: Floats) -> Floats:
        return in_chunks(self._predict, x, 4096)

    def _predict(self, x: Floats) -> Floats:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = np.maximum(x @ weights.T + biases, 0)
        return np.asarray(x @ self.weights[-1][0] + self.biases[-1][0])
