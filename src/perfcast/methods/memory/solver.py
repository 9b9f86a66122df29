"""Each law is fitted with each amount of noise and of drift, by Gauss-Newton steps, and weighed by its evidence."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from perfcast.methods.memory.form import MemorySpace, Sums, sensitivities, sum_of_parts
from perfcast.methods.memory.priors import Laws
from perfcast.support.arrays import Floats, Indices

NOISES = {0.004: 0.0, 0.012: 0.0, 0.035: -0.5, 0.1: -1.5, 0.25: -2.5, 0.6: -3.5}  # deviations, and their log odds
DRIFTS = {0.015: 0.0, 0.04: 0.0, 0.1: -0.5, 0.25: -2.0}  # likewise, over one e-fold
STEPS = 20
LONGEST_STEP = 2.0  # in deviations of the prior
HOPELESS = 12.0  # in log evidence behind the best, beyond which no more steps are spent
MOST_CANDIDATES = 64


@dataclass(frozen=True)
class Solution:
    candidates: Sums
    evidence: float  # its logarithm, of all candidates together
    held_out: Floats  # each log memory, predicted from the others


def solve(space: MemorySpace, laws: Laws, inputs: Floats, y: Floats) -> Solution:
    eigenvalues, eigenvectors = np.linalg.eigh(space.kernel(inputs, inputs))
    law, noise, drift = np.array([*product(range(len(laws.log_odds)), NOISES, DRIFTS)]).T
    law = law.astype(int)
    log_odds = np.add.outer(laws.log_odds, np.add.outer([*NOISES.values()], [*DRIFTS.values()])).ravel()
    precisions = 1 / (noise[:, None] ** 2 + np.outer(drift**2, np.maximum(eigenvalues, 0)))
    log_odds += np.log(precisions).sum(axis=1) / 2
    deviations, designs = laws.deviations[law], inputs @ laws.loadings
    unknowns, lengths = np.zeros(deviations.shape), np.ones(len(law))  # in deviations of their prior

    def coefficients(rows: Indices, at: Floats) -> Floats:
        return np.asarray(laws.centres[law[rows]] + np.tensordot(at * deviations[rows], laws.loadings, (1, 2)))

    def misfit(rows: Indices, at: Floats) -> tuple[Floats, Floats, Floats]:
        totals, shares = sum_of_parts(coefficients(rows, at), inputs)
        residuals = (y - totals) @ eigenvectors
        return np.sum(precisions[rows] * residuals**2, axis=1) + np.sum(at**2, axis=1), residuals, shares

    rows = np.arange(len(law))
    for step in range(STEPS + 1):
        cost, residuals, shares = misfit(rows, unknowns[rows])
        slopes = eigenvectors.T @ sensitivities(shares, designs) * deviations[rows, None]
        weighted = (slopes * precisions[rows, :, None]).transpose(0, 2, 1)
        curvature = weighted @ slopes + np.eye(slopes.shape[-1])
        gradient = (weighted @ residuals[..., None])[..., 0] - unknowns[rows]
        move = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        evidence = log_odds[rows] - (cost + np.linalg.slogdet(curvature)[1]) / 2
        promise = np.sum(gradient * move, axis=1) / 2  # what the step would gain, were the law linear
        hopeful = evidence + promise > evidence.max() - HOPELESS
        if step == STEPS or promise[hopeful].max() < 0.01:
            break
        rows, cost, move = rows[hopeful], cost[hopeful], move[hopeful]
        share = lengths[rows] / np.maximum(np.abs(move).max(axis=1) / LONGEST_STEP, 1)
        tried = unknowns[rows] + share[:, None] * move
        is_better = misfit(rows, tried)[0] < cost
        unknowns[rows[is_better]] = tried[is_better]
        lengths[rows] = np.where(is_better, np.minimum(2 * lengths[rows], 1), lengths[rows] / 3)

    kept, weights = _representatives(softmax(evidence))
    rows, scales = rows[kept], deviations[rows[kept]]
    whitener = np.linalg.inv(np.linalg.cholesky(curvature[kept])).transpose(0, 2, 1)
    candidates = Sums(
        inputs,
        eigenvectors,
        laws.loadings,
        weights,
        coefficients(rows, unknowns[rows]),
        noise[rows] ** 2,
        drift[rows] ** 2,
        precisions[rows],
        residuals[kept],
        scales[..., None] * whitener,
        eigenvectors.T @ sensitivities(shares[kept], designs),
    )
    return Solution(candidates, float(logsumexp(evidence)), y - _held_out_errors(candidates))


def _representatives(weights: Floats) -> tuple[Indices, Floats]:
    """Systematic resampling. Keeping the heaviest alone would drop the doubt that is spread over many light ones."""
    drawn = np.searchsorted(np.cumsum(weights), (np.arange(MOST_CANDIDATES) + 0.5) / MOST_CANDIDATES)
    kept, counts = np.unique(drawn, return_counts=True)
    return kept, counts / MOST_CANDIDATES


def _held_out_errors(own: Sums) -> Floats:
    """Rasmussen and Williams (5.12) for the linearised laws. A run's own say in the weights is taken back."""
    explained = own.eigenvectors @ (own.precisions[..., None] * own.sensitivities @ own.whitener)
    precisions = np.maximum(own.precisions @ own.eigenvectors.T**2 - np.sum(explained**2, axis=-1), 1e-9)
    errors = (own.precisions * own.residuals) @ own.eigenvectors.T / precisions
    weights = softmax(np.log(own.weights)[:, None] + (errors**2 * precisions - np.log(precisions)) / 2, axis=0)
    return np.asarray(np.sum(weights * errors, axis=0))
