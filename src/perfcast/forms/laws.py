"""Scaling laws along one parameter: sums of positive power-law terms, and their weighted average."""

from dataclasses import dataclass

import numpy as np

from perfcast.arrays import Floats
from perfcast.forms.features import Features, stack


def combine(terms: Floats) -> tuple[Floats, Floats]:
    """The logarithm of the sum of the terms (the last dimension, as logarithms), and each term's share."""
    largest = terms.max(axis=-1, keepdims=True)
    parts = np.exp(terms - largest)
    total = parts.sum(axis=-1, keepdims=True)
    return (largest + np.log(total))[..., 0], parts / total


def law_inputs(features: Features, column: int, x: Floats) -> Floats:
    """What the logarithm of a term is linear in: one, the axis, and the other parameters."""
    others = [block for place, block in enumerate(features.coordinates(x)[: x.shape[1]]) if place != column]
    own = np.column_stack([np.ones(len(x)), features.axes[column].warp(x[:, column])])
    return np.hstack([own, stack(others)]) if others else own


@dataclass(frozen=True)
class AxisLaws:
    features: Features
    column: int
    sign: float  # -1 for a rate, which is the reciprocal of such a sum
    coefficients: Floats  # by law, input and term
    weights: Floats

    def growth(self, start: Floats, end: Floats) -> tuple[Floats, Floats]:
        """The change of the log target from `start` to `end`, and its variance among the laws."""
        changes = self._values(end) - self._values(start)
        mean = self.weights @ changes
        return mean, self.weights @ (changes - mean) ** 2

    def _values(self, x: Floats) -> Floats:
        return self.sign * combine(law_inputs(self.features, self.column, x) @ self.coefficients)[0]
