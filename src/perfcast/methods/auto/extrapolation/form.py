"""Trends along one parameter, and the weighted average of many."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.features import Features
from perfcast.methods.common.forecaster import HiddenRuns
from perfcast.support.arrays import Floats

OWN_INPUTS = 4  # of a trend, before those of the other parameters


@dataclass(frozen=True)
class TrendInputs:
    """What the logarithm of a trend's term is linear in."""

    features: Features
    column: int
    top: float  # the largest run, as the axis sees it
    span: float
    centre: Floats  # of the other parameters
    log_start: float = 0.3  # a logarithmic term's value at the smallest run, where the logarithm itself is zero
    most_steps: int = 64  # a parameter with larger values is no exponent, such as a refinement level
    most_levels: int = 40  # a category with more levels shifts a trend without changing its shape

    @property
    def others(self) -> list[int]:
        return [
            place
            for place, axis in enumerate(self.features.axes)
            if place != self.column and not (axis.is_category and len(axis.knots) > self.most_levels)
        ]

    @classmethod
    def of(cls, features: Features, column: int, x: Floats) -> "TrendInputs":
        along = features.axes[column].warp(x[:, column])
        uncentred = cls(features, column, float(along.max()), float(np.ptp(along)), np.zeros(1))
        return cls(features, column, uncentred.top, uncentred.span, uncentred(x)[:, OWN_INPUTS:].mean(axis=0))

    def __call__(self, x: Floats) -> Floats:
        """By point: one; log x, log log x and x, all zero at the largest run; then the other parameters."""
        along = self.features.axes[self.column].warp(x[:, self.column]) - self.top
        logarithm = np.log((np.maximum(along + self.span, 0) + self.log_start) / (self.span + self.log_start))
        blocks = self.features.coordinates(x)
        others = np.hstack([np.empty((len(x), 0)), *(blocks[p].columns for p in self.others)])
        axis = self.features.axes[self.column]
        steps = np.clip(x[:, self.column] - axis.high, -self.most_steps, self.most_steps) * (
            axis.high <= self.most_steps
        )
        return np.column_stack([np.ones(len(x)), along, logarithm, steps, others - self.centre])


def combine(coefficients: Floats, sharpness: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    """By trend and point, the logarithm of (Σ term^sharpness)^(1/sharpness); and by trend, term and point, the shares.

    Sharpness 1 adds the terms up, a larger one nears their maximum, and a negative one their minimum.
    """
    terms = (coefficients * sharpness[:, None, None]) @ inputs.T
    largest = terms.max(axis=1, keepdims=True)
    parts = np.exp(terms - largest)
    total = parts.sum(axis=1, keepdims=True)
    return (largest + np.log(total))[:, 0] / sharpness[:, None], parts / total


@dataclass(frozen=True)
class Trends:
    inputs: TrendInputs
    sign: float  # -1 for a rate, which is the reciprocal of a time-like trend
    coefficients: Floats  # by trend, term and input
    sharpness: Floats
    tilts: Floats  # by trend and other parameter: how that changes the slope
    levels: Floats
    weights: Floats

    def each(self, x: Floats) -> Floats:
        """By trend and point, the log target, less what depends on the other parameters alone."""
        inputs = self.inputs(x)
        values = combine(self.coefficients, self.sharpness, inputs)[0]
        return self.sign * (values + self.tilts @ inputs[:, OWN_INPUTS:].T * inputs[:, 1] + self.levels[:, None])


@dataclass(frozen=True)
class Extrapolation:
    """How a prediction goes on past the measured range of one parameter."""

    column: int
    trends: Trends | None  # None for a flag, or an axis without a logarithm
    process_share: float  # the weight of the Gaussian process's own extrapolation
    drift: float  # the log error per e-fold that the spread among the trends does not show
    backtest: HiddenRuns | None
