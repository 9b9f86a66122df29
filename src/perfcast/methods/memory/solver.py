"""Laws are fitted by Gauss-Newton steps, and weighed by their evidence.

All are tried with a middling noise and drift, and the best of them with every amount of each.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from perfcast.methods.memory.form import MemorySpace, Sums, sensitivities, sum_of_parts
from perfcast.methods.memory.priors import Laws
from perfcast.support.arrays import Floats, Indices

NOISES = {0.004: 0.0, 0.012: 0.0, 0.035: -0.5, 0.1: -1.5, 0.25: -2.5, 0.6: -3.5}  # deviations, and their log odds
DRIFTS = {0.015: 0.0, 0.04: 0.0, 0.1: -0.5, 0.25: -2.0}  # likewise, over one e-fold
MIDDLING = 0.035, 0.04
ROUGH, SMOOTH_CEILING = 0.1, -4.0  # with less noise, these log odds: arrays have no ceiling, and a heap is rough
STEPS = 20
LONGEST_STEP = 2.0  # in deviations of the prior
SETTLED = 0.05  # in log evidence, of what further steps would gain
HOPELESS = 8.0  # in log evidence behind the best, beyond which no more steps are spent
MOST_LAWS, MOST_CANDIDATES = 16, 64


class Solution(NamedTuple):
    candidates: Sums
    evidence: float  # its logarithm, of all candidates together
    errors: Floats  # each log memory, less its prediction from the others
    deviations: Floats  # of those predictions


class _Fits(NamedTuple):
    """Arrays by candidate."""

    law: Indices
    noise: Floats  # a variance, as is the next
    drift: Floats
    log_odds: Floats
    unknowns: Floats  # in deviations of their prior

    def at(self, rows: Indices) -> "_Fits":
        return _Fits(self.law[rows], *(column[rows] for column in self[1:]))


def solve(space: MemorySpace, laws: Laws, inputs: Floats, y: Floats) -> Solution:
    problem, count = _Problem(space, laws, inputs, y), len(laws.log_odds)
    noise, drift = np.outer(np.square(MIDDLING), np.ones(count))
    first = _Fits(np.arange(count), noise, drift, laws.log_odds, np.zeros(laws.deviations.shape))
    first, evidence = problem.descended(first, np.inf)

    best = np.argsort(-evidence, kind="stable")[:MOST_LAWS]
    noise, drift = np.tile(np.square([*product(NOISES, DRIFTS)]), (len(best), 1)).T
    odds = np.add.outer([*NOISES.values()], [*DRIFTS.values()]).ravel()
    law, _, _, log_odds, unknowns = first.at(np.repeat(best, len(odds)))
    log_odds = log_odds + np.tile(odds, len(best)) + SMOOTH_CEILING * (laws.have_ceilings[law] & (noise < ROUGH**2))
    fits, evidence = problem.descended(_Fits(law, noise, drift, log_odds, unknowns), HOPELESS)
    kept, weights = _representatives(softmax(evidence))
    candidates, settled = problem.candidates(fits.at(kept), weights)
    return Solution(candidates, float(logsumexp(evidence)), *_held_out_errors(candidates, settled))


@dataclass(frozen=True)
class _Problem:
    space: MemorySpace
    laws: Laws
    inputs: Floats
    y: Floats

    def descended(self, fits: _Fits, hopeless: float) -> tuple[_Fits, Floats]:
        """With their most likely unknowns, and the log evidence of each."""
        fits = fits._replace(unknowns=fits.unknowns.copy())
        rows, evidence, lengths = np.arange(len(fits.law)), np.empty(len(fits.law)), np.ones(len(fits.law))
        for step in range(STEPS + 1):
            own = fits.at(rows)
            precisions, (cost, residuals, shares) = self._precisions(own), self._misfit(own)
            _, curvature, gradient, move = self._linearised(own, shares, residuals)
            volume = np.log(precisions).sum(axis=1) - np.linalg.slogdet(curvature)[1]
            evidence[rows] = own.log_odds + (volume - cost) / 2
            promise = np.sum(gradient * move, axis=1) / 2  # what the step would gain, were the law linear
            going = np.flatnonzero((promise > SETTLED) & (evidence[rows] + promise > evidence.max() - hopeless))
            if step == STEPS or not len(going):
                break
            rows, own, move = rows[going], own.at(going), move[going]
            share = lengths[rows] / np.maximum(np.abs(move).max(axis=1) / LONGEST_STEP, 1)
            tried = own.unknowns + share[:, None] * move
            is_better = self._misfit(own._replace(unknowns=tried))[0] < cost[going]
            fits.unknowns[rows[is_better]] = tried[is_better]
            lengths[rows] = np.where(is_better, np.minimum(2 * lengths[rows], 1), lengths[rows] / 3)
        return fits, evidence

    def candidates(self, fits: _Fits, weights: Floats) -> tuple[Sums, Floats]:
        """Also their residuals after one more step, were the laws linear."""
        _, residuals, shares = self._misfit(fits)
        slopes, curvature, _, move = self._linearised(fits, shares, residuals)
        deviations = self.laws.deviations[fits.law]
        whitener = np.linalg.inv(np.linalg.cholesky(curvature)).transpose(0, 2, 1)
        sums = Sums(
            self.inputs,
            self._eigen[1],
            self.laws.loadings,
            weights,
            self._coefficients(fits),
            fits.noise,
            fits.drift,
            self._precisions(fits),
            residuals,
            deviations[..., None] * whitener,
            slopes,
        )
        return sums, residuals - (slopes @ (deviations * move)[..., None])[..., 0]

    @cached_property
    def _eigen(self) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(self.space.kernel(self.inputs, self.inputs))
        return np.maximum(values, 0), vectors

    @cached_property
    def _designs(self) -> Floats:
        return np.asarray(self.inputs @ self.laws.loadings)

    def _precisions(self, fits: _Fits) -> Floats:
        return np.asarray(1 / (fits.noise[:, None] + np.outer(fits.drift, self._eigen[0])))

    def _coefficients(self, fits: _Fits) -> Floats:
        moved = np.tensordot(fits.unknowns * self.laws.deviations[fits.law], self.laws.loadings, (1, 2))
        return np.asarray(self.laws.centres[fits.law] + moved)

    def _misfit(self, fits: _Fits) -> tuple[Floats, Floats, Floats]:
        """Minus twice the log posterior, the residuals along the eigenvectors, and the parts' shares."""
        totals, shares = sum_of_parts(self._coefficients(fits), self.inputs)
        residuals = (self.y - totals) @ self._eigen[1]
        return (
            np.sum(self._precisions(fits) * residuals**2, axis=1) + np.sum(fits.unknowns**2, axis=1),
            residuals,
            shares,
        )

    def _linearised(self, fits: _Fits, shares: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The sensitivities along the eigenvectors, the curvature, the gradient and the step."""
        slopes = self._eigen[1].T @ sensitivities(shares, self._designs)
        scaled = slopes * self.laws.deviations[fits.law, None]
        weighted = (scaled * self._precisions(fits)[..., None]).transpose(0, 2, 1)
        curvature = weighted @ scaled + np.eye(scaled.shape[-1])
        gradient = (weighted @ residuals[..., None])[..., 0] - fits.unknowns
        return slopes, curvature, gradient, np.asarray(np.linalg.solve(curvature, gradient[..., None])[..., 0])


def _representatives(weights: Floats) -> tuple[Indices, Floats]:
    """Systematic resampling. Keeping the heaviest alone would drop the doubt that is spread over many light ones."""
    drawn = np.searchsorted(np.cumsum(weights), (np.arange(MOST_CANDIDATES) + 0.5) / MOST_CANDIDATES)
    kept, counts = np.unique(drawn, return_counts=True)
    return kept, counts / MOST_CANDIDATES


def _held_out_errors(own: Sums, residuals: Floats) -> tuple[Floats, Floats]:
    """Rasmussen and Williams (5.12) for the linearised laws. A run's own say in the weights is taken back.

    The formula magnifies what is left to gain, so `residuals` must be those at the very optimum.
    """
    explained = own.eigenvectors @ (own.precisions[..., None] * own.sensitivities @ own.whitener)
    precisions = np.maximum(own.precisions @ own.eigenvectors.T**2 - np.sum(explained**2, axis=-1), 1e-9)
    errors = (own.precisions * residuals) @ own.eigenvectors.T / precisions
    weights = softmax(np.log(own.weights)[:, None] + (errors**2 * precisions - np.log(precisions)) / 2, axis=0)
    return np.sum(weights * errors, axis=0), np.sqrt(np.sum(weights / precisions, axis=0))
