"""Fitting the law of size and processes from many draws of its prior, weighed by their evidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from perfcast.methods.auto.extrapolation.form import combine
from perfcast.methods.auto.scaling.form import ScalingInputs, ScalingLaw
from perfcast.methods.common.features import Features
from perfcast.methods.common.sample import Sample
from perfcast.support.arrays import Floats

# A term is share · N^a · p^b. By term: the chance that a code has it; then the centre and the width of the prior of
# its log share in the most divided run, of a, and of b.
TERMS = np.array([
    [1.0,  0.0, 1.0,  1.03, 0.08,  -0.98, 0.05],  # the work; its share is against the runs' cost of an element
    [0.7, -1.5, 2.0,  2 / 3, 0.03, -2 / 3, 0.03],  # exchanging surfaces
    [0.8, -2.0, 2.0,  0.0, 0.25,    0.15, 0.15],  # latency and collectives
    [0.5, -3.5, 2.0,  0.0, 0.1,     0.6, 0.3],  # contention
    [0.4, -4.0, 2.0,  1.0, 0.1,     0.0, 0.2],  # work that does not divide
])  # fmt: skip
WIDE_CHANCE, WIDE_EXPONENT = 0.15, 0.5  # that the work is some other power of the size
OTHERS_WIDTH, MOST_OTHERS = 0.7, 8  # of another parameter's effect on a share, if there are few
# The centres of the log-normal priors on the deviations: of the noise, then in the order of `ScalingInputs.kernels`.
DEVIATIONS = np.array([0.04, 0.25, 0.25, 0.15, 0.05, 0.04, 1.0, 0.2, 0.1, 0.1])
SMALL_PROBLEM_NOISE = 0.05  # for each e-fold below the largest: small problems say less about large ones
DRAWS, FEWEST_EFFECTIVE, KEPT, STEPS = 64, 20, 32, 10
EFFECTIVE_POINTS = 20  # evidence grows ever more slowly with the runs, since no law is exact
WEAKEST_DIVISION = -0.1  # the exponent of the processes, over all the runs
MOST_POINTS = 120
FEWEST_FOR_POWER = 6  # runs of one category


@dataclass(frozen=True)
class Scales:
    """The exponents with which the parameters multiply to the size and to the number of processes."""

    size: Floats
    processes: Floats
    sharers: Floats  # the processes that each have that size; zeros if it is the total
    is_edge: bool


def fit_scaling(
    features: Features, sample: Sample, sign: float, scales: Scales, rng: np.random.Generator
) -> ScalingLaw | None:
    """None where more processes do not divide the work, as in a broadcast, or where categories differ in its power."""
    inputs = _inputs(features, replace(sample, y=sign * sample.y), scales)
    if inputs is None:
        return None
    design, y = inputs(sample.x), sign * sample.y
    # A rate such as ns/day falls as the problem grows, and one such as cells per second does not.
    is_throughput = bool(sign < 0 and scales.size.any() and np.linalg.lstsq(design, y)[0][1] < 0.4)
    y = y + is_throughput * design[:, 1]
    if np.linalg.lstsq(design[:, :3], y)[0][2] > WEAKEST_DIVISION:
        return None
    favour = design[:, 1:3] @ (2 / np.maximum(np.ptp(design[:, 1:3], axis=0), 1)) + rng.gumbel(size=len(sample))
    rows = np.sort(np.argsort(-favour)[:MOST_POINTS])  # mostly the larger runs
    problem = _ScalingProblem(inputs, design[rows], y[rows], sample.variance[rows])
    pilot = problem.fit(rng.standard_normal((DRAWS, problem.kinds)), rng)
    weights = _tempered(pilot.log_weights, 8)
    centre = weights @ pilot.scores
    width = np.sqrt(weights @ (pilot.scores - centre) ** 2 + 0.15)
    problem.downweight_outliers(pilot, weights)
    steps = rng.standard_normal((DRAWS, problem.kinds))
    fits = problem.fit(centre + width * steps, rng)
    # Importance sampling: the prior's density over that of the pilot's posterior.
    weights = _tempered(fits.log_weights - (fits.scores**2 - steps**2).sum(axis=1) / 2, FEWEST_EFFECTIVE)
    work = design[:, 1] - design[:, 2]
    return problem.law(fits, weights, sign, is_throughput, np.array([work.min(), work.max()]), rng)


def _inputs(features: Features, sample: Sample, scales: Scales) -> ScalingInputs | None:
    x, exponents, growth = sample.x, np.column_stack([scales.size, scales.processes]), np.zeros(len(scales.size))
    leading = [int(np.flatnonzero(column)[0]) for column in exponents.T if column.any()]
    others = [column for column in range(x.shape[1]) if column not in leading and not scales.size[column]]
    inputs = ScalingInputs(features, exponents, growth, np.zeros(2), 0.0, others)
    if scales.size.any():
        design, size = inputs(x), x[:, leading[0]]
        power, doubling = _size_power(design, sample.y, size, scales)
        for column in [column for column in others if features.axes[column].is_category]:
            levels = [
                rows for rows in features.axes[column].one_hot(x[:, column]).T > 0 if rows.sum() >= FEWEST_FOR_POWER
            ]
            varied = [rows for rows in levels if np.ptp(size[rows])]
            if len({_size_power(design[rows], sample.y[rows], size[rows], scales) for rows in varied}) > 1:
                return None
        exponents = np.column_stack([power * scales.size + scales.sharers, scales.processes])
        growth = doubling * np.log(2) * (scales.size != 0)
    inputs = replace(inputs, exponents=exponents, growth=growth)
    size, processes = inputs(x)[:, 1:3].T
    most_divided = np.argmin(size - 1.001 * processes)
    origin = np.array([size[most_divided], processes[most_divided]])
    return replace(inputs, origin=origin, largest=float(size.max() - origin[0]))


def _size_power(design: Floats, y: Floats, size: Floats, scales: Scales) -> tuple[int, int]:
    """The work is the size to the first power, or 2 to the size times the second: a count, an edge, or a level."""

    def regressed(inputs: Floats) -> tuple[float, float]:
        # Runs with much work for each process show the work, and the others the overhead.
        weights = 0.1 + (np.argsort(np.argsort(y - 2 * design[:, 2])) / len(y)) ** 2
        slopes = np.linalg.lstsq(inputs * weights[:, None], y * weights)[0]
        return float(slopes[1]), float(np.sum((weights * (y - inputs @ slopes)) ** 2))

    slope, misfit = regressed(design)
    if np.count_nonzero(scales.size) == 1 and size.max() <= 40 and not (size % 1).any():
        rate, level_misfit = regressed(np.column_stack([design[:, 0], size * np.log(2), design[:, 2:]]))
        if rate > 0.7 and (slope > 3.5 or level_misfit < misfit / 2):
            return 0, int(np.clip(np.ceil(rate - 0.3), 1, 3))
    if np.count_nonzero(scales.size) > 1:
        return int(np.clip(round(slope), 1, 3)), 0
    # Overhead only ever flattens the slope.
    return int(np.clip(np.ceil(slope - (0.15 if scales.is_edge else 0.5)), 1, 3)), 0


def _tempered(log_weights: Floats, fewest_effective: int) -> Floats:
    tempered = (softmax(log_weights * 0.8**cooling) for cooling in range(200))
    return np.asarray(next(weights for weights in tempered if weights @ weights < 1 / fewest_effective))


@dataclass(frozen=True)
class _Fits:
    """Arrays by draw."""

    scores: Floats  # of the variances, in deviations of their priors
    variances: Floats
    whiteners: Floats
    coefficients: Floats
    widths: Floats  # of the coefficients' priors
    curvatures: Floats  # of the cost, in those widths
    log_weights: Floats


class _ScalingProblem:
    def __init__(self, inputs: ScalingInputs, design: Floats, y: Floats, variance: Floats) -> None:
        self.inputs, self.design, self.y = inputs, design, y
        self.kernels = np.concatenate([np.eye(len(y))[None], inputs.kernels(design, design)])
        self.kinds = len(self.kernels)
        self.own_noise = variance + (SMALL_PROBLEM_NOISE * (design[:, 1] - inputs.largest)) ** 2
        self.shaping = design if design.shape[1] - 3 <= MOST_OTHERS else design[:, :3]
        self.centres, self.widths = np.zeros((2, len(TERMS), self.shaping.shape[1]))
        self.centres[:, :3], self.widths[:, :3], self.widths[1:, 3:] = TERMS[:, 1::2], TERMS[:, 2::2], OTHERS_WIDTH
        self.centres[0, 0] += np.quantile(y - design[:, 1] + design[:, 2], 0.2)
        self.centres[1:, 0] += y[np.abs(design[:, 1:3]).sum(axis=1).argmin()]

    def fit(self, scores: Floats, rng: np.random.Generator) -> _Fits:
        """Levenberg-Marquardt for every draw at once. The unknowns are in deviations of their priors."""
        variances = (DEVIATIONS[: self.kinds] * np.exp(scores)) ** 2
        whiteners = np.array([self._whitener(own) for own in variances])
        widths = np.tile(self.widths, (DRAWS, 1, 1))
        centres = self.centres + 0.7 * widths * rng.standard_normal(widths.shape)
        centres[:, :, 0] -= 30 * (rng.random((DRAWS, len(TERMS))) > TERMS[:, 0])
        widths[rng.random(DRAWS) < WIDE_CHANCE, 0, 1:3] = WIDE_EXPONENT

        def evaluate(unknowns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            values, shares = combine(centres + widths * unknowns.reshape(widths.shape), np.ones(DRAWS), self.shaping)
            residuals = (whiteners @ (self.y - values)[..., None])[..., 0]
            jacobian = (shares[:, :, None] * widths[..., None] * self.shaping.T).reshape(DRAWS, -1, len(self.y))
            return unknowns, residuals, jacobian @ whiteners.mT, ((residuals**2).sum(1) + (unknowns**2).sum(1)) / 2

        unknowns, residuals, jacobian, cost = state = evaluate(np.zeros((DRAWS, self.widths.size)))
        damping, identity = np.ones(DRAWS), np.eye(self.widths.size)
        for _ in range(STEPS):
            curvatures = jacobian @ jacobian.mT + (1 + damping[:, None, None]) * identity
            step = np.linalg.solve(curvatures, jacobian @ residuals[..., None] - unknowns[..., None])[..., 0]
            tried = evaluate(unknowns + step)
            better = tried[-1] < cost
            for current, new in zip(state, tried, strict=True):
                current[better] = new[better]
            damping = np.where(better, damping / 4, damping * 10 + 3)
        curvatures = jacobian @ jacobian.mT + identity
        # Laplace's approximation of the evidence
        cost += np.linalg.slogdet(curvatures)[1] / 2 - np.log(np.einsum("kii->ki", whiteners)).sum(axis=1)
        coefficients, log_weights = (
            centres + widths * unknowns.reshape(widths.shape),
            -cost / (1 + len(self.y) / EFFECTIVE_POINTS),
        )
        return _Fits(scores, variances, whiteners, coefficients, widths, curvatures, log_weights)

    def downweight_outliers(self, fits: _Fits, weights: Floats) -> None:
        precisions = (fits.whiteners**2).sum(axis=1)
        errors = weights @ (self._dual_weights(fits.coefficients, fits.whiteners) / precisions)
        self.own_noise = self.own_noise + np.maximum(errors**2 - 4 * weights @ (1 / precisions), 0)

    def law(
        self,
        fits: _Fits,
        weights: Floats,
        sign: float,
        is_throughput: bool,
        work_range: Floats,
        rng: np.random.Generator,
    ) -> ScalingLaw:
        kept = np.argsort(-weights, kind="stable")[:KEPT]
        weights, best, widths = weights[kept] / weights[kept].sum(), fits.coefficients[kept], fits.widths[kept]
        noise = rng.standard_normal((KEPT, self.widths.size, 1))
        step = widths * np.linalg.solve(np.linalg.cholesky(fits.curvatures[kept]).mT, noise).reshape(widths.shape)
        coefficients, kept = np.concatenate([best, best + step, best - step]), np.tile(kept, 3)
        dual_weights = fits.variances[kept, 1:].T[:, None] * self._dual_weights(coefficients, fits.whiteners[kept]).T
        dual_weights = np.ascontiguousarray(dual_weights)  # as after loading, so that round-off is the same
        for_median, for_spread = np.kron([1, 0, 0], weights), np.kron([0, 0.5, 0.5], weights)
        typical = weights @ fits.variances[kept[:KEPT]]
        return ScalingLaw(
            self.inputs,
            sign,
            is_throughput,
            coefficients,
            self.design,
            dual_weights,
            np.array([for_median, for_spread]),
            typical[1:],
            self._whitener(typical),
            work_range,
        )

    def _whitener(self, variances: Floats) -> Floats:
        covariance = np.tensordot(variances, self.kernels, 1) + np.diag(self.own_noise + 1e-8)
        return np.ascontiguousarray(lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0])

    def _dual_weights(self, coefficients: Floats, whiteners: Floats) -> Floats:
        left = self.y - combine(coefficients, np.ones(len(coefficients)), self.shaping)[0]
        return np.asarray((whiteners.mT @ (whiteners @ left[..., None]))[..., 0])
