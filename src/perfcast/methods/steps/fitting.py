"""How much of the measured times is start-up."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from perfcast.methods.auto.process.fitting import condition, tune
from perfcast.methods.common.features import Features
from perfcast.methods.common.sample import Sample
from perfcast.methods.steps.form import TIMING_ERROR, power_product
from perfcast.runs.repeats import Repeats
from perfcast.support.arrays import Floats, Indices

MOST_POINTS = 150
SHARES = np.r_[0, expit(np.linspace(-6, 5, 34))]  # of start-up in the shortest run
EXTRAS = 100  # the counts of extra steps that are tried
LARGE_SHARE = 0.9  # from which a second search starts
TYPICAL_SHARE = 0.1  # the mean of their exponential prior
GROWTH_PENALTY = 3.0  # log odds against a start-up that grows with a size or with the processes
GROWTHS = (0.25, 0.5, 0.75, 1.0)  # the powers of a size or a count that a timed start-up may grow with
MOST_STARTUP = 0.98  # of a run, so that its steps keep a cost
EXPONENTS = np.arange(-0.5, 3.01, 0.05)  # of the steps, for the runs to overrule proportion with
CONVINCING, SMALLEST_BEND = 12.0, 0.15  # a log likelihood ratio; and a log ratio, over the measured steps
MOSTLY_STARTUP, GROWING = 0.8, 4.0  # of each of the longest runs; the standard errors that growth then needs


@dataclass(frozen=True)
class Startup:
    overhead: float
    exponents: Floats
    extra_steps: float
    error: float  # the deviation of its share in the longest runs

    @classmethod
    def unseen(cls, columns: int) -> "Startup":
        return cls(0.0, np.zeros(columns), 0.0, TYPICAL_SHARE)


@dataclass(frozen=True)
class _Grid:
    """Pairs of an overhead and extra steps, for one way in which the overhead grows."""

    exponents: Floats
    overhead: Floats
    extra: Floats
    costs: Floats  # (pairs, runs): the log cost of a step that each leaves
    jacobian: Floats  # the density is that of log time, and not of log cost
    log_prior: Floats

    @classmethod
    def of(cls, repeats: Repeats, rows: Indices, column: int, exponents: Floats) -> "_Grid":
        growth, steps, times = (
            power_product(repeats.points, exponents),
            repeats.points[rows, column],
            repeats.values[rows],
        )
        extras = np.r_[0, np.geomspace(SHARES[1] * steps.min(), 100 * steps.max(), EXTRAS)]
        share, extra = (grid.ravel() for grid in np.meshgrid(SHARES, extras))
        overhead = share * (repeats.values / growth).min()
        stepping = times - np.outer(overhead, growth[rows])
        log_prior = -(share + extra / (extra + steps.min())) / TYPICAL_SHARE / 2 - GROWTH_PENALTY * exponents.any()
        costs = np.log(stepping / (steps + extra[:, None]))
        return cls(exponents, overhead, extra, costs, np.log(times / stepping).sum(axis=1), log_prior)

    def posterior(self, whitener: Floats) -> Floats:
        return np.asarray(_evidence(whitener, self.costs) + self.jacobian + self.log_prior)


def find_startup(
    repeats: Repeats, column: int, categorical: tuple[int, ...], drivers: Floats, rng: np.random.Generator
) -> Startup | None:
    """The posterior mean on a grid, with the cost of a step a Gaussian process. None if the runs show another law.

    Each row of `drivers` has the parameters' exponents in one way that the overhead may grow.
    """
    rows = Sample(repeats.points, repeats.values, repeats.values).thinned(MOST_POINTS, rng)
    x, times = repeats.points[rows], repeats.values[rows]
    steps, others = x[:, column].copy(), x.copy()
    others[:, column] = 1
    features = Features.of(others, categorical)
    grids = [_Grid.of(repeats, rows, column, exponents) for exponents in [np.zeros(x.shape[1]), *drivers]]
    powers = np.log(times) - EXPONENTS[:, None] * np.log(steps)

    def whitener_for(costs: Floats) -> Floats:
        sample = Sample(others, costs, np.zeros(len(costs)))
        return condition(*tune(features, sample, 1.0), sample).process.whitener

    exponent = int(np.argmax(_evidence(whitener_for(grids[0].costs[0]), powers)))
    as_power = whitener_for(powers[exponent])

    def settled(whitener: Floats) -> tuple[float, _Grid, Floats]:
        for _ in range(2):  # each round tunes the process on the likeliest costs so far
            posteriors = np.array([grid.posterior(whitener) for grid in grids])
            likeliest, pair = np.unravel_index(posteriors.argmax(), posteriors.shape)
            whitener = whitener_for(grids[likeliest].costs[pair])
        return float(grids[likeliest].posterior(whitener).max()), grids[likeliest], whitener

    # A constant start-up hides how far the costs differ, so a process that is tuned without one never finds it.
    mostly_constant = whitener_for(grids[0].costs[np.searchsorted(SHARES, LARGE_SHARE)])
    scaling, constant = settled(as_power), settled(mostly_constant)
    _, grid, whitener = scaling if scaling[0] > constant[0] + GROWTH_PENALTY else constant
    affine = _evidence(whitener, grid.costs) + grid.jacobian
    weights, longest = softmax(affine + grid.log_prior), steps == steps.max()
    shares = 1 - np.exp(grid.costs[:, longest]) * steps.max() / times[longest]
    if weights @ shares.min(axis=1) > MOSTLY_STARTUP and not _grows(as_power, steps, np.log(times)):
        return None
    bends = abs(EXPONENTS[exponent] - 1) * np.log(steps.max() / steps.min()) > SMALLEST_BEND
    if bends and _evidence(as_power, powers).max() > affine.max() + CONVINCING:
        return None
    typical = np.median(shares, axis=1)
    error = float(np.sqrt(weights @ (typical - weights @ typical) ** 2))
    # The two kinds of start-up stand in for each other, so their means need not go together. One pair does.
    overhead = grid.overhead[np.argmin(np.abs(grid.overhead - weights @ grid.overhead))]
    pairs = grid.overhead == overhead
    share = softmax((affine + grid.log_prior)[pairs]) @ (grid.extra / (grid.extra + steps.max()))[pairs]
    stepping = float(np.median(1 - overhead * power_product(x, grid.exponents)[longest] / times[longest]))
    return Startup(float(overhead), grid.exponents, float(steps.max() * share / (1 - share)), error / stepping)


def timed_startup(x: Floats, times: Floats, shares: Floats, column: int, drivers: Floats) -> Startup:
    """By least squares, from the shares of start-up that the runs' logs show."""
    from scipy.optimize import nnls

    is_timed, fits = np.isfinite(shares), []
    shares = shares[is_timed].clip(0, 1)
    for exponents in [np.zeros(x.shape[1]), *(power * driver for driver in drivers for power in GROWTHS)]:
        of_time = power_product(x, exponents) / times
        design = np.column_stack([of_time[is_timed], (1 - shares) / x[is_timed, column]])
        sizes = np.where(design.any(axis=0), design.max(axis=0), 1)
        weights, misfit = nnls(design / sizes, shares)
        overhead, extra = weights / sizes
        error = misfit / np.sqrt(len(shares)) / (1 - np.median(shares))
        fits.append(Startup(float(min(overhead, MOST_STARTUP / of_time.max())), exponents, float(extra), float(error)))
    best = min(fits, key=lambda fit: fit.error * (1 + fit.exponents.any()))  # growth has to halve the error
    return replace(best, error=float(np.hypot(best.error, TIMING_ERROR)))


def _grows(whitener: Floats, steps: Floats, log_times: Floats) -> bool:
    """By Student's test of a slope."""
    x, y = (whitener @ (values - values.mean()) for values in (steps, log_times))
    slope = x @ y / (x @ x)
    return bool(slope * np.sqrt(x @ x * (len(x) - 2)) > GROWING * np.linalg.norm(y - slope * x))


def _evidence(whitener: Floats, candidates: Floats) -> Floats:
    """Under Student's t, so that one slow run does not pass for start-up."""
    whitened = (candidates - candidates.mean(axis=1, keepdims=True)) @ whitener.T
    return np.asarray(np.log(np.diag(whitener)).sum() - 4.5 * np.log1p(whitened**2 / 8).sum(axis=1))
