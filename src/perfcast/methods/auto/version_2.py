"""The default model as version 2 of the model file stored it. Nothing fits it any more, and it must not change."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from perfcast.methods.auto.form import POINTS_AT_ONCE, Surfaced
from perfcast.methods.auto.process.form import GaussianProcess, matern
from perfcast.methods.auto.repeats import Departures, RunNoise
from perfcast.methods.common.features import Features, stack
from perfcast.methods.common.forecaster import HiddenRuns, Quantiles
from perfcast.methods.common.forms import Form, in_chunks
from perfcast.support.arrays import Floats

DEVIATIONS_IN_REACH = 2.0  # the 95% quantile of Student's t with 5 degrees of freedom
OWN_INPUTS = 4  # of a trend, before those of the other parameters
# The columns of the hints: the trends under sharper evidence; the last slopes over 2, 4 and 16 times; the Gaussian
# process; work in proportion to the size; growth with the processes; threads; the last residual.
SHARPER, LAST_SLOPE, _, LONG_SLOPE, SMOOTH, PROPORTIONAL, GROWING, THREADS, RESIDUAL = range(9)
SLOPES = slice(LAST_SLOPE, SMOOTH + 1)
IS_PRIOR_HINT = np.array([0, 0, 0, 0, 0, 1, 1, 1, 0])


class Outlook(NamedTuple):
    """What is known of a curve at its edge, for each point beyond it. Slopes are of log time by log parameter."""

    distance: Floats  # in e-folds
    slope: Floats  # from the edge to the point, by the average trend
    spread: Floats  # of that slope among the trends
    hints: Floats  # (points, 9): changes that may be likelier than the trend's, each less the trend's
    history: Floats  # (points, 10): roughness, noise, span, runs, kind of parameter (2), exactness, past slopes (3)

    @property
    def growth(self) -> Floats:
        """How an error grows with the distance: as a random walk at first, and then nearly in proportion."""
        return np.asarray((self.distance**2 + 0.4 * self.distance) ** 0.4)

    @property
    def inputs(self) -> Floats:
        hints = self.hints / self.distance[:, None]
        # How far the slope is from the last one, the mean one and that of perfect scaling; and how the curve bends.
        slope_gaps = hints[:, LAST_SLOPE], self.slope - self.history[:, 8], self.slope + self.history[:, 4]
        gaps = np.abs([*slope_gaps, hints[:, LAST_SLOPE] - hints[:, LONG_SLOPE]]).T
        return np.column_stack(
            [np.log(self.distance), self.slope, np.log(self.spread + 0.02), hints, self.history, gaps]
        )


@dataclass(frozen=True)
class Correction:
    """The median is the trend's plus a weighted sum of the hints. A network of one layer gives the interval."""

    hint_weights: Floats
    limits: Floats  # (2, inputs): the network is not asked beyond what it was taught
    hidden: Floats  # (1 + inputs, units), biases first
    output: Floats  # (1 + units, 2)
    shape: Quantiles  # of errors, as multiples of the reach on their side

    def __post_init__(self) -> None:
        if self.hidden.shape != (1 + self.limits.shape[1], len(self.output) - 1):
            raise ValueError("the layers of the interval's network do not fit together")
        # The units lie within 1, so this bounds the logarithm of the reach.
        if np.abs(self.output).sum(axis=0).max() > np.log(np.finfo(float).max) / 4:
            raise ValueError("the interval's network has weights that no training gives")

    def change(self, outlook: Outlook, *, is_lone_curve: bool) -> Floats:
        """In a table, the trends have already learnt from the other curves what its own last slopes would hint."""
        weights = self.hint_weights if is_lone_curve else self.hint_weights * IS_PRIOR_HINT
        return np.asarray(outlook.slope * outlook.distance + outlook.hints @ weights)

    def reach(self, outlook: Outlook) -> Floats:
        """(points, 2): how much faster and how much slower than the median a run is, each with 5% probability."""
        units = np.tanh(self.hidden[0] + np.clip(outlook.inputs, *self.limits) @ self.hidden[1:])
        return np.asarray(np.exp(self.output[0] + units @ self.output[1:]) * outlook.growth[:, None])

    def reach_of_last_slope(self, outlook: Outlook) -> Floats:
        """(points, 2): a lone curve may simply go on as it ended, so the interval reaches that far."""
        gap = outlook.hints[:, LAST_SLOPE] - outlook.hints @ self.hint_weights
        return np.asarray(np.maximum(np.outer(gap, [-1, 1]), 0))


@dataclass(frozen=True)
class HypothesisInputs:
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
class Hypotheses:
    inputs: HypothesisInputs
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
    trends: Hypotheses | None  # None for a flag, or an axis without a logarithm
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
        hints[:, SHARPER] = self.sharp_weights @ slopes - slope
        if (rows := x[:, column] > edge[:, column]).any():  # nothing was learnt about going below the runs
            top, last = float(start[rows].max()), np.minimum(np.log([1, 2, 4, 16]), axis.span + start[rows].max())
            left = sign * np.interp(top - last, *self.profile)
            past = [smooth_edge[rows] + left[0]]
            for back, residual in zip(last[1:], left[1:], strict=True):
                earlier = edge[rows]
                earlier[:, column] = axis.unwarp(top - back)
                past.append(sign * process(earlier) + residual)
            own, proportional = slope[rows], 1.0 if sign > 0 else 0.0
            hints[rows, SLOPES] = np.column_stack([*((past[0] - np.array(past[1:])) / last[1:, None]), smooth[rows]])
            hints[rows, SLOPES] = np.clip(hints[rows, SLOPES] - own[:, None], -1, 1)
            hints[rows, PROPORTIONAL] = proportional - own if self.kind == "size" else 0
            hints[rows, GROWING] = np.maximum(own, 0) * kinds[0]
            hints[rows, THREADS] = kinds[1]
            hints[rows, RESIDUAL] = left[0] / np.maximum(distance[rows], 0.5)
        return Outlook(distance, slope, spread, (1 - self.exactness) * hints * distance[:, None], history)


@dataclass(frozen=True)
class ScalingInputs:
    """From a point to log N, log p and the other parameters."""

    features: Features
    exponents: Floats  # (parameters, 2): log N and log p from the parameters' logarithms
    growth: Floats  # (parameters,): what a unit adds to log N, for a refinement level
    origin: Floats  # log N and log p of the run with the least work for each process
    largest: float  # log N of the largest problem, from that origin
    others: list[int]
    length: float = 1.5  # of the residual's curves, in e-folds

    def __call__(self, x: Floats) -> Floats:
        """(points, 3 + others): one, log N, log p, then the others' coordinates."""
        blocks, logs = self.features.coordinates(self.features.clip(x)), np.log(np.where(x > 0, x, 1))
        scales = logs @ self.exponents + np.outer(x @ self.growth, [1, 0]) - self.origin
        return np.column_stack([np.ones(len(x)), scales, *(stack([blocks[column]]) for column in self.others)])

    def kernels(self, a: Floats, b: Floats) -> Floats:
        """(kinds, a, b) for rows of inputs. A code's efficiency may depend on N / p, on p, or on something between."""

        def along(size: float, processes: float) -> Floats:
            direction = np.array([[size], [processes]]) * np.sqrt(3) / self.length
            return matern(a[:, 1:3] @ direction, b[:, 1:3] @ direction)[0]

        work, processes = along(1, -1), along(0, 1)
        # A random walk from the largest problem: another input may cost more or less for each element.
        size_a, size_b = a[:, [1]] - self.largest, b[:, 1] - self.largest
        kinds = [
            work,
            processes,
            along(-0.5, 1),
            work * processes,
            (abs(size_a) + abs(size_b) - abs(size_a - size_b)) / 2,
        ]
        if self.others:
            alike = matern(2 * a[:, 3:], 2 * b[:, 3:])[0]
            kinds += [a[:, 3:] @ b[:, 3:].T, alike, alike * work, alike * processes]
        return np.array(kinds)


@dataclass(frozen=True)
class ScalingLaw:
    inputs: ScalingInputs
    sign: float  # -1 for a rate
    is_throughput: bool  # whether that rate counts elements, so that the law is of N over it
    coefficients: Floats  # (fits, terms, inputs)
    points: Floats  # (runs, inputs)
    dual_weights: Floats  # (kinds, runs, fits): each kernel's variance times K⁻¹ (y - law)
    weights: Floats  # (2, fits): of the best fits, for the prediction; and of draws around them, for its spread
    variances: Floats  # of the kinds of kernel, on average
    whitener: Floats  # the inverse Cholesky factor of the runs' covariance under those
    work_range: Floats  # the least and the most log(N / p) of any run

    @cached_property
    def columns(self) -> list[int]:
        """The parameters that make up the size and the processes."""
        return np.flatnonzero(self.inputs.exponents.any(axis=1) | (self.inputs.growth != 0)).tolist()

    def __call__(self, x: Floats) -> Floats:
        def mean(chunk: Floats) -> Floats:
            inputs = self.inputs(chunk)
            return np.asarray(self.sign * (self.weights[0] @ self._fits(inputs)[0] - self.is_throughput * inputs[:, 1]))

        return in_chunks(mean, x)

    def beyond_work(self, x: Floats) -> Floats:
        """In e-folds, how far the work for each process lies outside that of the runs."""
        work = self.inputs(x)[:, 1:3] @ [1, -1]
        return np.asarray(np.abs(work - np.clip(work, *self.work_range)).round(9))

    def variance(self, x: Floats) -> Floats:
        return in_chunks(self._variance, x, 128)

    def _fits(self, inputs: Floats) -> tuple[Floats, Floats]:
        """(fits, points), and the kernels between the points and the runs."""
        kernels = self.inputs.kernels(inputs, self.points)
        laws = combine(self.coefficients, np.ones(len(self.coefficients)), inputs[:, : self.coefficients.shape[2]])[0]
        return laws + (kernels @ self.dual_weights).sum(axis=0).T, kernels

    def _variance(self, x: Floats) -> Floats:
        fits, kernels = self._fits(inputs := self.inputs(x))
        prior = self.variances @ np.einsum("kii->ki", self.inputs.kernels(inputs, inputs))
        explained = ((np.tensordot(self.variances, kernels, 1) @ self.whitener.T) ** 2).sum(axis=1)
        # From the mean deviation, since a few draws land far out.
        among_fits = np.pi / 2 * (self.weights[1] @ np.abs(fits - self.weights[0] @ fits)) ** 2
        return np.asarray(np.maximum(prior - explained, 0) + among_fits)


@dataclass(frozen=True)
class SecondForecast(Surfaced):
    """A surface within the measured ranges, continued beyond them by trends and by a law of size and processes."""

    process_weight: float  # the surface is this share of the process, plus the trees
    trees: Form
    sign: float  # -1 for a rate
    noise: RunNoise | None  # None without repeats
    extrapolations: list[Extrapolation]
    correction: Correction
    departures: Departures | None
    scaling: ScalingLaw | None  # it takes the place of the trends along the size and the processes
    handover: float = 0.5  # e-folds over which the law's own level takes over from the surface's at the edge
    step_error: float = 0.5  # relative, of cliffs that are expected to recur

    def __call__(self, x: Floats) -> Floats:
        def scaled_median(chunk: Floats) -> Floats:
            return self._continued(chunk, self.process(self.process.kernel.features.clip(chunk)))[0]

        return self.scale.backward(in_chunks(scaled_median, x, POINTS_AT_ONCE))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        inside = self.inside.at(probabilities) ** 2
        slowness = probabilities if self.sign > 0 else 1 - probabilities
        shape, side = self.correction.shape.at(slowness) ** 2, (slowness > 0.5).astype(int)

        def scaled_quantiles(chunk: Floats) -> Floats:
            edge = self.process.kernel.features.clip(chunk)
            mean, variance = self.process.moments(edge)
            centre, added = self._continued(chunk, mean, with_reach=True)
            squares = np.outer(variance + self.process.noise, inside) + added[:, side] * shape
            if self.noise:
                squares += np.outer(self.noise(edge), self.noise.shape.at(probabilities)) ** 2
            return np.asarray(centre[:, None] + np.sign(probabilities - 0.5) * np.sqrt(squares))

        return self.scale.backward(in_chunks(scaled_quantiles, x, POINTS_AT_ONCE))

    def smoothed(self) -> "SecondForecast":
        return replace(self, departures=None)

    def run_variances(self, x: Floats) -> Floats:
        return self.noise.typical(x) ** 2 if self.noise else np.zeros(len(x))

    def backtests(self) -> dict[int, HiddenRuns]:
        return {axis.column: axis.backtest for axis in self.extrapolations if axis.backtest}

    def _continued(self, x: Floats, process_at_edge: Floats, *, with_reach: bool = False) -> tuple[Floats, Floats]:
        """The scaled prediction, and (points, 2) the squared fast and slow reach that the surface does not know of.

        It walks out from the nearest measured edge, so it is continuous there.
        """
        features = self.process.kernel.features
        here = features.clip(x)
        centre = self.process_weight * process_at_edge + self.trees(here)
        squares = np.tile(DEVIATIONS_IN_REACH**2 * features.cliff_variance(x)[:, None], 2)
        departure = self.departures(here) if self.departures else 0
        if self.scaling is None and np.array_equal(here, x):
            return centre + departure, squares
        columns = self.scaling.columns if self.scaling else []
        distance = np.abs(features.distance(x))
        # Where larger problems ran on more processes, a point may lie within both ranges and yet far from any run.
        away = distance[:, columns].sum(axis=1) + (self.scaling.beyond_work(here) if self.scaling else 0)
        if self.scaling and (rows := np.flatnonzero(away)).size:
            gap = centre[rows] - self.scaling(here[rows])
            here[:, columns] = x[:, columns]
            kept = np.exp(-away[rows] / self.handover)
            centre[rows] = self.scaling(here[rows]) + kept * gap
            if with_reach:
                squares[rows] += (DEVIATIONS_IN_REACH**2 * (1 - kept) * self.scaling.variance(here[rows]))[:, None]
        for axis in self.extrapolations:
            if axis.column not in columns and (rows := np.flatnonzero(distance[:, axis.column])).size:
                start = here[rows]
                here[rows, axis.column] = x[rows, axis.column]
                outlook = axis.outlook(self.process, self.sign, start, here[rows])
                steps = features.recurring(axis.column, start, here[rows])
                centre[rows] += self.sign * self.correction.change(outlook, is_lone_curve=x.shape[1] == 1) + steps
                squares[rows] += self.correction.reach(outlook) ** 2
                if x.shape[1] == 1:
                    squares[rows] += self.correction.reach_of_last_slope(outlook) ** 2
                squares[rows] += (DEVIATIONS_IN_REACH * self.step_error * steps[:, None]) ** 2
        return centre + departure, squares
