"""Fitting all candidates at once.

Gauss-Newton steps fit a law, given the variances of its priors, of the drift and of the noise. Those then move to
where the evidence is highest, as in MacKay's "Bayesian interpolation" (1992). Nothing is drawn at random.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.linalg import lapack

from perfcast.methods.auto.trend.form import Curves, sum_of_terms
from perfcast.methods.auto.trend.priors import Priors
from perfcast.methods.auto.trend.shapes import MOST_TERMS
from perfcast.methods.auto.trend.space import SHARE, TrendSpace
from perfcast.support.arrays import Floats, Indices

ROUNDS, STEPS = 5, 3  # of the variances, and of the law in each round
STEP_LENGTHS = np.array([1, 0.5, 0.2, 0.05, 0])
HOPELESS = 8.0  # in log evidence, times the square of the rounds that are left: a lag that is seldom made up
CHEAP_RUNS, CHEAP_UNKNOWNS = 50, 50  # up to these none is dropped, since an exact law may start far behind
JITTER = 1e-6
UNSEEN_DEVIATION = 0.5  # of a term's logarithm: past it, the term is within two deviations of zero
DROPPED = -30.0  # added to the log share of a term that a category lacks


@dataclass(frozen=True)
class Posterior:
    """Arrays by candidate."""

    evidence: Floats  # its logarithm, by Laplace's approximation
    unknowns: Floats
    deviations: Floats  # of the priors of the unknowns that are free
    variances: Floats  # of the noise, the outliers and each kernel
    precision: Floats  # the inverse of the covariance that those give the runs
    dual_weights: Floats  # that times what the law leaves of the runs
    sensitivity: Floats  # (free unknowns, runs): the law's Jacobian, in those deviations, times the precision
    covariance: Floats  # of the free unknowns, in those deviations

    def __getitem__(self, chosen: Indices) -> "Posterior":
        return Posterior(*(getattr(self, field.name)[chosen] for field in fields(self)))


class TrendProblem:
    """`known` is each run's variance as its repeats show it, and `outlying` what the surface added to that."""

    def __init__(
        self, space: TrendSpace, priors: Priors, places: Floats, y: Floats, known: Floats, outlying: Floats
    ) -> None:
        self.space, self.priors, self.places, self.y = space, priors, places, y
        blocks = space.blocks(places)
        self._inputs, self._known = np.hstack(blocks), np.diag(known + JITTER)
        self._kernels = np.concatenate([[np.eye(len(y)), np.diag(outlying)], space.kernels(places, places)])
        owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self._free = np.flatnonzero(priors.beliefs[:, :, owner, 0].any(axis=0))
        # The unknowns of one term and block share a variance.
        self._group = (len(blocks) * np.arange(priors.beliefs.shape[1])[:, None] + owner).ravel()[self._free]

    def solve(self, spared: Indices | None = None) -> tuple[Indices, Posterior]:
        """The candidates that are left, and their fits. The hopeless ones are dropped on the way, unless spared."""
        left, unknowns = np.arange(len(self.priors.start)), self.priors.start
        beliefs = np.concatenate([self.priors.beliefs.reshape(len(left), -1, 2), self.priors.amplitudes], axis=1)
        shifts = np.zeros(beliefs.shape[:2])  # of the log variances, from the centres of their priors
        is_cheap = len(self.y) <= CHEAP_RUNS and len(self._free) <= CHEAP_UNKNOWNS
        for remaining in reversed(range(ROUNDS)):
            deviations, doubts = beliefs[left, :, 0] * np.exp(shifts / 2), beliefs[left, :, 1]
            fit = self._fit(self.priors[left], unknowns, deviations, ((shifts / doubts) ** 2).sum(axis=1))
            if remaining:
                shifts = _shifted(shifts, doubts, *self._usage(fit, beliefs.shape[1]))
                is_hopeful = is_cheap | (fit.evidence >= fit.evidence.max() - HOPELESS * remaining**2)
                kept = np.flatnonzero(is_hopeful | np.isin(left, [] if spared is None else spared))
                left, unknowns, shifts = left[kept], fit.unknowns[kept], shifts[kept]
            if 0 < remaining < MOST_TERMS and self.space.categories:
                self._drop_unseen_terms(left, fit[kept])
        return left, fit

    def _drop_unseen_terms(self, chosen: Indices, fit: Posterior) -> None:
        """In an exact law, each category loses its least certain lesser term if its own runs do not show it.

        Such a term is fitted to the noise, and beyond the runs it would grow into another category's overhead.
        """
        priors, inputs = self.priors[chosen], self._inputs
        columns, centres = self._free % inputs.shape[1], self.priors.centres.copy()
        # (candidates, lesser terms, free unknowns, runs): how far an unknown moves the logarithm of a term
        moves = (self._moves(priors) * fit.deviations[..., None]).mT[:, 1:, :, None]
        jacobian = moves * (inputs.T[columns] - priors.anchors[:, 1:, columns, None])
        variances = (fit.covariance[:, None] @ jacobian * jacobian).sum(axis=2)
        for level in self.space.level_inputs:
            if (own := inputs[:, level] > 0).any():
                doubts = np.where(priors.centres[:, 1:, level] > DROPPED, variances[..., own].min(axis=2), 0)
                is_unseen = priors.is_exact & (doubts.max(axis=1) > UNSEEN_DEVIATION**2)
                centres[chosen[is_unseen], 1 + doubts.argmax(axis=1)[is_unseen], level] = DROPPED
        self.priors = replace(self.priors, centres=centres)

    def curves(self, chosen: Indices, fit: Posterior) -> Curves:
        priors = self.priors[chosen]
        dual_weights = np.ascontiguousarray(fit.variances.T[2:, None] * fit.dual_weights.T)
        return Curves(self.space, _coefficients(priors, fit.unknowns), priors.sharpness, self.places, dual_weights)

    def change_variance(self, chosen: Indices, fit: Posterior, start: Floats, end: Floats) -> Floats:
        """(candidates, points): the posterior variance of the change of the log time between two places."""
        priors, kernels, variances = self.priors[chosen], self.space.kernels, fit.variances[:, 2:]
        moved = np.tensordot(variances, kernels(end, self.places) - kernels(start, self.places), 1)
        before, after = (self._linearised(priors, fit.unknowns, self.space.inputs(own))[1] for own in (start, end))
        unexplained = (after - before) * fit.deviations[..., None] - fit.sensitivity @ moved.mT
        of_drift = variances @ np.einsum("kii->ki", kernels(end, end) + kernels(start, start) - 2 * kernels(end, start))
        of_law = (fit.covariance @ unexplained * unexplained).sum(axis=1)
        return np.asarray(np.maximum(of_drift - (moved @ fit.precision * moved).sum(axis=2), 0) + of_law)

    def _fit(self, priors: Priors, unknowns: Floats, all_deviations: Floats, penalty: Floats) -> Posterior:
        variances, deviations = all_deviations[:, -len(self._kernels) :] ** 2, all_deviations[:, self._group]
        precision, log_determinant = _inverted(np.tensordot(variances, self._kernels, 1) + self._known)
        everyone = np.arange(len(unknowns))
        for _ in range(STEPS):
            values, jacobian = self._linearised(priors, unknowns, self._inputs)
            jacobian *= deviations[..., None]
            sensitivity, scores = jacobian @ precision, self._scores(unknowns, deviations)
            curvature = sensitivity @ jacobian.mT + np.eye(len(self._free))
            step = np.linalg.solve(curvature, sensitivity @ (self.y - values)[..., None] - scores[..., None])[..., 0]
            change = np.zeros((len(unknowns), unknowns[0].size))
            change[:, self._free] = step * deviations
            tried = unknowns + np.multiply.outer(STEP_LENGTHS, change.reshape(unknowns.shape))
            residuals = self.y - sum_of_terms(_coefficients(priors, tried), priors.sharpness, self._inputs)[0]
            duals = (residuals.swapaxes(0, 1) @ precision).swapaxes(0, 1)
            costs = (residuals * duals).sum(axis=2) + ((scores + np.multiply.outer(STEP_LENGTHS, step)) ** 2).sum(
                axis=2
            )
            best = costs.argmin(axis=0), everyone
            unknowns = tried[best]
        covariance, log_curvature = _inverted(curvature)
        evidence = -(costs[best] + log_determinant + log_curvature + penalty) / 2
        return Posterior(evidence, unknowns, deviations, variances, precision, duals[best], sensitivity, covariance)

    def _linearised(self, priors: Priors, unknowns: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """The laws, and (candidates, free unknowns, points) their derivatives."""
        values, shares = sum_of_terms(_coefficients(priors, unknowns), priors.sharpness, inputs)
        moves, columns = self._moves(priors), self._free % inputs.shape[1]
        return values, moves @ shares * inputs.T[columns] - (moves * priors.anchors.mT[:, columns]) @ shares

    def _moves(self, priors: Priors) -> Floats:
        """(candidates, free unknowns, terms): how far an unknown moves each term's coefficient."""
        rows, columns = np.divmod(self._free, self._inputs.shape[1])
        shared = (rows == MOST_TERMS)[:, None] * priors.loadings.mT[:, columns]
        return np.asarray(np.equal.outer(rows, np.arange(MOST_TERMS)) + shared)

    def _scores(self, unknowns: Floats, deviations: Floats) -> Floats:
        return np.asarray(unknowns.reshape(len(unknowns), -1)[:, self._free] / np.where(deviations, deviations, 1))

    def _usage(self, fit: Posterior, count: int) -> tuple[Floats, Floats]:
        """For each variance: the squares that it accounts for, and the degrees of freedom that it takes."""
        members = np.equal.outer(self._group, np.arange(count - len(self._kernels))).astype(float)
        outer = fit.dual_weights[:, :, None] * fit.dual_weights[:, None]
        unexplained = fit.precision - fit.sensitivity.mT @ fit.covariance @ fit.sensitivity
        squares, degrees = (
            fit.variances * np.tensordot(a, self._kernels, ((1, 2), (1, 2))) for a in (outer, unexplained)
        )
        return (
            np.hstack([self._scores(fit.unknowns, fit.deviations) ** 2 @ members, squares]),
            np.hstack([(1 - np.einsum("cii->ci", fit.covariance)) @ members, degrees]),
        )


def _coefficients(priors: Priors, unknowns: Floats) -> Floats:
    coefficients = priors.centres + unknowns[..., :-1, :] + priors.loadings * unknowns[..., -1:, :]
    coefficients[..., SHARE] -= (coefficients * priors.anchors).sum(axis=-1)
    return coefficients


def _shifted(shifts: Floats, doubts: Floats, squares: Floats, degrees: Floats) -> Floats:
    """Newton's method, towards the log variances at which the squares equal the degrees, but for their priors."""
    new = shifts.copy()
    for _ in range(STEPS):
        now = squares * np.exp(shifts - new)
        new += np.clip((now - degrees - 2 * new / doubts**2) / (np.maximum(now, degrees) + 2 / doubts**2), -2, 2)
    return new


def _inverted(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverses of positive definite matrices, and the logarithms of their determinants."""
    factors = np.linalg.cholesky(matrices)
    whiteners = np.array([lapack.dtrtri(factor, lower=1)[0] for factor in factors])
    return whiteners.mT @ whiteners, 2 * np.log(np.einsum("cii->ci", factors)).sum(axis=1)
