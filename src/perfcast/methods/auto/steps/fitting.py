"""How much of the measured times is start-up."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from perfcast.methods.auto.process.fitting import condition, tune
from perfcast.methods.common.features import Features
from perfcast.methods.common.sample import Sample
from perfcast.runs.repeats import Repeats
from perfcast.support.arrays import Floats

MOST_POINTS = 150
SHARES = np.r_[0, np.geomspace(0.003, 0.5, 18), np.linspace(0.55, 0.95, 9)]  # of start-up in the shortest run
TYPICAL_SHARE = 0.1  # the mean of their exponential prior
EXPONENTS = np.arange(-0.5, 3.01, 0.05)  # of the steps, for the runs to overrule proportion with
CONVINCING, SMALLEST_BEND = 12.0, 0.15  # a log likelihood ratio; and a log ratio, over the measured steps
MOSTLY_STARTUP = 0.8  # of the longest runs: then they show no growth to go by


@dataclass(frozen=True)
class Startup:
    overhead: float
    extra_steps: float
    error: float  # the deviation of its share in the longest runs


def find_startup(
    repeats: Repeats, column: int, categorical: tuple[int, ...], rng: np.random.Generator
) -> Startup | None:
    """The posterior mean on a grid, with the cost of a step a Gaussian process. None if the runs show another law."""
    rows = Sample(repeats.points, repeats.values, repeats.values).thinned(MOST_POINTS, rng)
    x, times = repeats.points[rows], repeats.values[rows]
    steps, others = x[:, column].copy(), x.copy()
    others[:, column] = 1
    features = Features.of(others, categorical)
    odds = SHARES / (1 - SHARES)
    extras = np.r_[odds * steps.min(), steps.max() * np.array([5, 50])]
    overhead, extra = (grid.ravel() for grid in np.meshgrid(SHARES * repeats.values.min(), extras))
    costs = np.log((times - overhead[:, None]) / (steps + extra[:, None]))  # (grid, runs)
    # The density is that of log time, and not of log cost.
    jacobian = np.log(times / (times - overhead[:, None])).sum(axis=1)
    prior = -(overhead / repeats.values.min() + extra / (extra + steps.min())) / TYPICAL_SHARE / 2
    powers = np.log(times) - EXPONENTS[:, None] * np.log(steps)

    def evidence(best: Floats, candidates: Floats) -> Floats:
        sample = Sample(others, best, np.zeros(len(best)))
        whitener = condition(*tune(features, sample, 1.0), sample).process.whitener
        whitened = (candidates - candidates.mean(axis=1, keepdims=True)) @ whitener.T
        # Student's t, so that one slow run does not pass for start-up
        return np.asarray(np.log(np.diag(whitener)).sum() - 4.5 * np.log1p(whitened**2 / 8).sum(axis=1))

    first = evidence(costs[0], np.vstack([costs, powers]))
    affine = evidence(costs[np.argmax(first[: len(costs)] + jacobian + prior)], costs) + jacobian
    weights, exponent = softmax(affine + prior), int(np.argmax(first[len(costs) :]))
    longest = steps == steps.max()
    shares = 1 - np.median(np.exp(costs[:, longest]) * steps.max() / times[longest], axis=1)
    if weights @ shares > MOSTLY_STARTUP:
        return None
    bends = abs(EXPONENTS[exponent] - 1) * np.log(steps.max() / steps.min()) > SMALLEST_BEND
    if bends and evidence(powers[exponent], powers).max() > affine.max() + CONVINCING:
        return None
    return Startup(
        float(weights @ overhead), float(weights @ extra), float(np.sqrt(weights @ (shares - weights @ shares) ** 2))
    )
