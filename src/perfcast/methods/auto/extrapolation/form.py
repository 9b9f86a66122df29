"""Trends along one parameter, and the weighted average of many."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from perfcast.methods.auto.extrapolation.correction import Outlook
from perfcast.methods.auto.process.form import GaussianProcess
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
    kind: Literal["processes", "threads", "size", "setting"]
    trends: Trends | None  # None for a flag, or an axis without a logarithm
    sharp_weights: Floats  # of the trends, had the runs' evidence counted in full
    exactness: float  # the chance that the runs follow one trend exactly, so that no hint is needed
    profile: Floats  # (2, values): along the axis, what the Gaussian process leaves of the largest runs
    roughness: float  # how far a run typically lies from the line through its neighbours
    slopes: Floats  # (3,): of the slopes from run to run, the least, the mean and the deviation
    backtest: HiddenRuns | None = None
    blind_spread: float = 0.4  # of the slope, where there are no trends

    def outlook(self, process: GaussianProcess, sign: float, edge: Floats, x: Floats) -> Outlook:
        """From points at the edge to points beyond it. `sign` is -1 for a rate, which is a time upside down."""
        axis, column = process.kernel.features.axes[self.column], self.column
        start = axis.warp(edge[:, column])
        distance = np.abs(axis.warp(x[:, column]) - start)
        smooth_edge = sign * process(edge)
        smooth = (sign * process(x) - smooth_edge) / distance
        kinds = [self.kind in ("processes", "threads"), self.kind == "threads"]
        facts = np.log([self.roughness + 0.01, np.sqrt(process.noise) + 0.005, axis.span, len(axis.knots)])
        past_slopes = *self.slopes[:2], np.log(self.slopes[2] + 0.03)
        history, hints = np.tile([*facts, *kinds, self.exactness, *past_slopes], (len(x), 1)), np.zeros((len(x), 9))
        if self.trends is None:
            return Outlook(distance, smooth, np.full(len(x), self.blind_spread), hints, history)
        slopes = sign * (self.trends.each(x) - self.trends.each(edge)) / distance  # (trends, points)
        slope = self.trends.weights @ slopes
        spread = np.sqrt(self.trends.weights @ (slopes - slope) ** 2)
        hints[:, 0] = self.sharp_weights @ slopes - slope
        if (rows := x[:, column] > edge[:, column]).any():  # nothing was learnt about going below the runs
            top, last = float(start[rows].max()), np.minimum(np.log([1, 2, 4, 16]), axis.span + start[rows].max())
            left = sign * np.interp(top - last, *self.profile)
            past = [smooth_edge[rows] + left[0]]
            for back, residual in zip(last[1:], left[1:], strict=True):
                earlier = edge[rows]
                earlier[:, column] = axis.unwarp(top - back)
                past.append(sign * process(earlier) + residual)
            own, proportional = slope[rows], 1.0 if sign > 0 else 0.0
            hints[rows, 1:5] = np.column_stack([*((past[0] - np.array(past[1:])) / last[1:, None]), smooth[rows]])
            hints[rows, 1:5] = np.clip(hints[rows, 1:5] - own[:, None], -1, 1)
            hints[rows, 5] = proportional - own if self.kind == "size" else 0
            hints[rows, 6] = np.maximum(own, 0) * kinds[0]
            hints[rows, 7] = kinds[1]
            hints[rows, 8] = left[0] / np.maximum(distance[rows], 0.5)
        return Outlook(distance, slope, spread, (1 - self.exactness) * hints * distance[:, None], history)
