"""A trained neural network."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perfcast.arrays import Floats
from perfcast.forms.basic import in_chunks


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
