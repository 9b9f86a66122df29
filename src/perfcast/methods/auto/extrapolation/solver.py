"""Fitting every hypothesis under several residual covariances at once, by generalised least squares."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from perfcast.methods.auto.extrapolation.form import OWN_INPUTS, combine
from perfcast.methods.auto.extrapolation.hypotheses import HYPOTHESES, Hypothesis
from perfcast.support.arrays import Floats

SHARE_WIDTH = 2.5  # a term may be absent, or dominant
GROWTH_WIDTH = 0.4  # relative: from doubling at each step to eightfold
LARGEST_STEP = 2.5  # in a term's log share, beyond which the linearisation means nothing
MOST_TERMS = max(len(hypothesis.terms) for hypothesis in HYPOTHESES)
ABSENT = -1e4  # the log size of a term that pads a shorter trend


@dataclass(frozen=True)
class Solutions:
    """Arrays by covariance and hypothesis."""

    coefficients: Floats  # then by term and input
    costs: Floats  # the negative log evidence, by Laplace's approximation
    residuals: Floats  # then by point
    dual_weights: Floats  # the residuals times the inverse covariance


def solve(
    covariances: list[Floats], inputs: Floats, y: Floats, prior_width: Floats, steps: int, start: Floats | None = None
) -> Solutions:
    """`prior_width` is the prior deviation of each other parameter's effect on a share. `start` is by hypothesis."""
    factors = np.linalg.cholesky(np.array(covariances))
    whiteners = np.array([lapack.dtrtri(factor, lower=1)[0] for factor in factors])
    shape = (len(covariances), len(HYPOTHESES))
    sharpness = np.array([hypothesis.sharpness for hypothesis in HYPOTHESES])
    coefficients, costs = np.zeros((*shape, MOST_TERMS, inputs.shape[1])), np.empty(shape)
    coefficients[..., 0] = ABSENT * np.sign(sharpness)[:, None]
    for terms in range(1, MOST_TERMS + 1):
        places = [place for place, hypothesis in enumerate(HYPOTHESES) if len(hypothesis.terms) == terms]
        batch = _Batch([HYPOTHESES[place] for place in places], whiteners, inputs, y, prior_width)
        coefficients[:, places, :terms], costs[:, places] = batch.minimise(
            steps if terms > 1 else 1, None if start is None else start[places, :terms]
        )
    flat = coefficients.reshape(-1, *coefficients.shape[2:])
    residuals = y - combine(flat, np.tile(sharpness, shape[0]), inputs)[0].reshape(*shape, -1)
    costs += np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)[:, None]
    return Solutions(coefficients, costs, residuals, residuals @ whiteners.mT @ whiteners)


class _Batch:
    """Levenberg-Marquardt for trends with equally many terms. The unknowns are in deviations of their priors."""

    def __init__(
        self, hypotheses: list[Hypothesis], whiteners: Floats, inputs: Floats, y: Floats, prior_width: Floats
    ) -> None:
        self.whiteners, self.inputs, self.y = whiteners, inputs, y
        terms = np.array([hypothesis.terms for hypothesis in hypotheses] * len(whiteners), dtype=float)
        exponent, exponent_width, logarithmic, share, growth = np.moveaxis(terms, -1, 0)
        self.sharpness = np.array([hypothesis.sharpness for hypothesis in hypotheses] * len(whiteners))
        self.prior = np.zeros((*share.shape, inputs.shape[1]))
        self.prior[..., 0], self.prior[..., 1], self.prior[..., 2] = share, exponent, logarithmic
        # What all terms have in common is left to the covariance, so the first term has only its exponent.
        widths = np.zeros_like(self.prior)
        widths[..., 1], widths[:, 1:, 0], widths[:, 1:, OWN_INPUTS:] = exponent_width, SHARE_WIDTH, prior_width
        self.prior[..., 3], widths[..., 3] = growth, growth * GROWTH_WIDTH
        self.term, self.input = np.nonzero(widths.any(axis=0))
        self.widths = widths[:, self.term, self.input]

    def minimise(self, steps: int, start: Floats | None) -> tuple[Floats, Floats]:
        unknowns, identity = np.zeros_like(self.widths), np.eye(self.widths.shape[1])
        if start is not None:
            moved = (np.tile(start, (len(self.whiteners), 1, 1)) - self.prior)[:, self.term, self.input]
            np.divide(moved, self.widths, out=unknowns, where=self.widths > 0)
        damping = np.full(len(unknowns), 1.0 if steps > 1 and start is None else 0.0)
        shares, residuals, cost = self._evaluate(unknowns)
        for _ in range(steps):
            jacobian = self._jacobian(shares)
            curvature = jacobian @ jacobian.mT + (1 + damping[:, None, None]) * identity
            step = np.linalg.solve(curvature, jacobian @ residuals[..., None] - unknowns[..., None])[..., 0]
            step /= np.maximum(1, np.abs(step * self.widths * (self.input == 0)).max(axis=1) / LARGEST_STEP)[:, None]
            tried = (unknowns + step, *self._evaluate(unknowns + step))
            better = tried[-1] < cost
            for current, new in zip((unknowns, shares, residuals, cost), tried, strict=True):
                current[better] = new[better]
            damping = np.where(better, damping / 4, damping * 10 + 3)
        jacobian = self._jacobian(shares)
        cost += np.linalg.slogdet(jacobian @ jacobian.mT + identity)[1] / 2
        count = len(self.whiteners)
        return self._coefficients(unknowns).reshape(count, -1, *self.prior.shape[1:]), cost.reshape(count, -1)

    def _coefficients(self, unknowns: Floats) -> Floats:
        coefficients = self.prior.copy()
        coefficients[:, self.term, self.input] += unknowns * self.widths
        return coefficients

    def _whitened(self, rows: Floats) -> Floats:
        return (rows.reshape(len(self.whiteners), -1, len(self.y)) @ self.whiteners.mT).reshape(rows.shape)

    def _evaluate(self, unknowns: Floats) -> tuple[Floats, Floats, Floats]:
        values, shares = combine(self._coefficients(unknowns), self.sharpness, self.inputs)
        residuals = self._whitened(self.y - values)
        return shares, residuals, ((residuals**2).sum(axis=1) + (unknowns**2).sum(axis=1)) / 2

    def _jacobian(self, shares: Floats) -> Floats:
        return self._whitened(shares[:, self.term] * self.inputs.T[self.input] * self.widths[..., None])
