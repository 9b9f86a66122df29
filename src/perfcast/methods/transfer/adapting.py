"""Fitting the Gaussian process from a source's prediction to the new machine's.

A few runs cannot pin down ten variances, so these are averaged over their posterior rather than optimised.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from perfcast.methods.common.sample import Sample
from perfcast.methods.transfer.adapter import Adapter, GuidedPoints
from perfcast.support.arrays import Floats

DRAWS, ROUNDS = 300, 3  # each round draws around the likely ones of the round before
MOST_WEIGHED = 60  # runs; every draw inverts their covariance
FEWEST_EFFECTIVE = 20  # draws that must steer the next round, lest it collapse onto one
WIDTH = 1.8  # of each log variance's prior
JITTER = 1e-6
SMALLEST_VARIANCE = 0.01  # of the new runs' logarithms, as a yardstick
UNITLESS = ("slope", "doubt")


@dataclass(frozen=True)
class TrustPrior:
    """One way of trusting a source. The centres of the log variances were chosen on benchmarks/accuracy."""

    offset: float
    shared_width: float  # of a factor on all variances at once
    relative: bool  # whether the variances are shares of the new runs' own
    centres: dict[str, float]


ALIKE = TrustPrior(
    offset=1.0,
    shared_width=1.5,
    relative=False,
    centres={"slope": -4, "trend": -4.5, "tilt": -6, "smooth": -5, "local": -5.5, "additive": -5, "rough": -5.5}
    | {"inherited": -4.5, "noise": -7, "doubt": -1.5},
)
LOOSELY_RELATED = TrustPrior(
    offset=0.3,
    shared_width=0.7,
    relative=True,
    centres={"slope": -1, "trend": -1, "tilt": -7, "smooth": -3, "local": -4, "additive": -3, "rough": -6}
    | {"inherited": -2, "noise": -6, "doubt": -3},
)


@dataclass(frozen=True)
class AdapterFit:
    adapter: Adapter
    held_out: Floats
    held_out_variance: Floats


def fit_adapter(
    trust_prior: TrustPrior, kernels: dict[str, Floats], runs: GuidedPoints, sample: Sample, rng: np.random.Generator
) -> AdapterFit:
    parts = kernels | {"noise": np.eye(len(sample)), "doubt": np.diag(runs.source_variance)}
    stacked = np.array(list(parts.values()))
    unit = np.log(sample.y.var() + SMALLEST_VARIANCE) if trust_prior.relative else 0.0
    centres = np.array([trust_prior.centres[name] + unit * (name not in UNITLESS) for name in parts])
    mixing = np.c_[WIDTH * np.eye(len(parts)), [trust_prior.shared_width * (name != "doubt") for name in parts]]
    left = sample.y - trust_prior.offset * runs.guess
    mean, fixed = float(left.mean()), Adapter.level_variance + np.diag(sample.variance + JITTER)
    left -= mean

    few = sample.thinned(MOST_WEIGHED, rng)
    drawn, log_weights, inverses = _draw(
        centres, mixing, stacked[:, few][:, :, few], fixed[few][:, few], left[few], rng
    )
    variances = softmax(log_weights) @ drawn
    factor = np.linalg.cholesky(np.tensordot(variances, stacked, 1) + fixed)
    whitener = np.ascontiguousarray(solve_triangular(factor, np.eye(len(left)), lower=True))
    weights = whitener.T @ (whitener @ left)
    if len(few) == len(sample):
        errors, spread = _left_out(inverses, log_weights, left)
    else:  # one run among so many hardly moves the variances
        spread = 1 / (whitener**2).sum(axis=0)
        errors = weights * spread
    adapter = Adapter(trust_prior.offset, dict(zip(parts, variances.tolist(), strict=True)), mean, weights, whitener)
    return AdapterFit(adapter, sample.y - errors, np.maximum(spread - sample.variance, JITTER))


def _draw(
    centres: Floats, mixing: Floats, parts: Floats, fixed: Floats, y: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Adaptive importance sampling. By draw: the variances, the log weight and the inverse covariance."""
    middle, width = np.zeros(mixing.shape[1]), np.ones(mixing.shape[1])
    for _ in range(ROUNDS):
        steps = rng.standard_normal((DRAWS, len(middle)))
        scores = middle + width * steps
        variances = np.exp(centres + scores @ mixing.T)
        covariances = np.tensordot(variances, parts, 1) + fixed
        inverses = np.linalg.inv(covariances)
        misfit = inverses @ y @ y + np.linalg.slogdet(covariances)[1]
        log_weights = -(misfit + (scores**2 - steps**2).sum(axis=1)) / 2
        tempered = (softmax(log_weights * 0.7**cooling) for cooling in range(200))
        weights = next(weights for weights in tempered if weights @ weights < 1 / FEWEST_EFFECTIVE)
        middle = weights @ scores
        width = np.sqrt(weights @ (scores - middle) ** 2 + 0.1)
    return variances, log_weights, np.asarray(inverses)


def _left_out(inverses: Floats, log_weights: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each run's error and variance, with the run hidden from the weights of the draws too."""
    variances = 1 / np.einsum("dii->di", inverses)
    errors = inverses @ y * variances
    weights = softmax(log_weights[:, None] + (errors**2 / variances + np.log(variances)) / 2, axis=0)
    return (weights * errors).sum(axis=0), (weights * variances).sum(axis=0)
