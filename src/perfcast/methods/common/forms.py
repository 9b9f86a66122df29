"""The interface of a form, and the pieces that combine forms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from perfcast.support.arrays import Floats

CHUNK_ROWS = 512  # keeps each intermediate matrix small, whatever the number of points


class Form(Protocol):
    def __call__(self, x: Floats, /) -> Floats:
        """A value, or a row of features, for each row of `x`."""


def in_chunks(function: Callable[[Floats], Floats], x: Floats, rows: int = CHUNK_ROWS) -> Floats:
    if len(x) <= rows:
        return function(x)
    return np.concatenate([function(x[start : start + rows]) for start in range(0, len(x), rows)])


@dataclass(frozen=True)
class Chain:
    steps: list[Form]

    def __call__(self, x: Floats) -> Floats:
        for step in self.steps:
            x = step(x)
        return x


@dataclass(frozen=True)
class WeightedSum:
    parts: list[Form]
    weights: Floats

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(sum(weight * part(x) for part, weight in zip(self.parts, self.weights, strict=True)))


@dataclass(frozen=True)
class Linear:
    weights: Floats
    intercept: float

    def __call__(self, x: Floats) -> Floats:
        return x @ self.weights + self.intercept
