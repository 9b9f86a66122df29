"""A model of a new machine, built on other machines' models. All values are logarithms of the target.

With g(x) a source's prediction, each adapter is a Gaussian process (GP) for the new machine:

    y(x) = mean + offset·g(x) + f(x) + ε,   f ~ GP(0, level_variance + Σₖ variances[k]·Kₖ)

and a forest fits y - offset·g(x) too. The prediction is a weighted mean of these and of a model without a source.
Shapes use n for the points asked about, m for the new machine's configurations, and d for the parameters.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perfcast.methods.auto.process.form import Kernel, matern
from perfcast.methods.common.features import Features, stack
from perfcast.methods.common.forecaster import Forecaster, Quantiles
from perfcast.methods.common.forms import Form, in_chunks
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.transfer.bridge import Bridge, log_moments
from perfcast.support.arrays import Floats, Mask, squared_distances

DIAGONAL_ROWS = 96  # diagonals are taken from blocks of this size, so that no kernel needs a second formula

POINTS_AT_ONCE = 1024


class SourcePoints(NamedTuple):
    """Points, with the source's prediction at each."""

    x: Floats  # (n, d)
    guess: Floats  # (n,): g(x)
    source_variance: Floats  # (n,): the variance of one of the source's runs around g(x)

    def take(self, rows: Mask | slice) -> "SourcePoints":
        return SourcePoints(*(part[rows] for part in self))


@dataclass(frozen=True)
class Differences:
    """The kernels Kₖ: one for each way in which two machines may differ, with a variance of about one."""

    bridge: Bridge
    features: Features  # over the runs of both machines
    centre: float  # of the source's log predictions
    spread: float
    trend_variance: float  # of the coordinates
    kernel: Kernel | None  # of the source's own GP, whose length scales say which parameters matter
    kernel_variance: float

    def with_source(self, x: Floats) -> SourcePoints:
        return SourcePoints(x, *self.bridge(x))

    def between(self, a: SourcePoints, b: SourcePoints) -> dict[str, Floats]:
        """Each kernel by name, as (len(a), len(b))."""
        guess_a, guess_b = ((points.guess[:, None] - self.centre) / self.spread for points in (a, b))
        blocks_a, blocks_b = self.features.coordinates(a.x), self.features.coordinates(b.x)
        stretch = np.sqrt(3 / len(self.features.axes))
        place_a, place_b = stack(blocks_a), stack(blocks_b)
        trend = place_a @ place_b.T / self.trend_variance
        gaps = [np.sqrt(squared_distances(p.columns, q.columns)) for p, q in zip(blocks_a, blocks_b, strict=True)]
        return {
            "slope": self.spread**2 * guess_a * guess_b.T,
            "trend": trend,
            "tilt": trend * guess_a * guess_b.T,
            "smooth": matern(stretch * place_a, stretch * place_b)[0],
            "local": matern(np.c_[2 * stretch * place_a, guess_a], np.c_[2 * stretch * place_b, guess_b])[0],
            "additive": np.mean([np.exp(-gap) for gap in gaps], axis=0),
            "rough": np.exp(-2 * sum(gaps) / np.sqrt(len(gaps)) - 0.3 * np.abs(guess_a - guess_b.T)),
            "inherited": self._inherited(a.x, b.x),
        }

    def diagonal(self, points: SourcePoints) -> dict[str, Floats]:
        starts = range(0, max(len(points.x), 1), DIAGONAL_ROWS)
        pieces = (points.take(slice(start, start + DIAGONAL_ROWS)) for start in starts)
        squares = [self.between(piece, piece) for piece in pieces]
        return {name: np.concatenate([np.diag(square[name]) for square in squares]) for name in squares[0]}

    def _inherited(self, a: Floats, b: Floats) -> Floats:
        if self.kernel is None:
            return np.zeros((len(a), len(b)))
        there = (self.kernel.features.clip(self.bridge.nearest(x)) for x in (a, b))
        return self.kernel(*there) / self.kernel_variance


@dataclass(frozen=True)
class Adapter:
    offset: float  # the fixed coefficient of g(x)
    variances: dict[str, float]  # of each kernel; and Var ε = "noise" + "doubt" · source_variance
    mean: float
    weights: Floats  # (m,): C⁻¹ (y - mean - offset·g), where C = L Lᵀ is the covariance of the new runs
    whitener: Floats  # (m, m): L⁻¹
    level_variance: float = 10.0  # of the log ratio between the machines, around its mean: a nearly flat prior

    def __call__(
        self, points: SourcePoints, to_runs: dict[str, Floats], own: dict[str, Floats]
    ) -> tuple[Floats, Floats]:
        """The posterior mean and variance, each (n,), from the kernels `to_runs` (n, m) and their diagonals (n,)."""
        covariance = self.covariance(to_runs)
        unexplained = self.covariance(own) - ((covariance @ self.whitener.T) ** 2).sum(axis=1)
        centre = self.mean + self.offset * points.guess + covariance @ self.weights
        return centre, np.maximum(unexplained, 0) + self.noise(points)

    def covariance(self, kernels: dict[str, Floats]) -> Floats:
        return np.asarray(self.level_variance + sum(self.variances[name] * kernel for name, kernel in kernels.items()))

    def noise(self, points: SourcePoints) -> Floats:
        return self.variances["noise"] + self.variances["doubt"] * points.source_variance


@dataclass(frozen=True)
class SourceModel:
    """The new machine as predicted from one source: by an adapter and a forest for each prior."""

    differences: Differences
    runs: list[Floats]  # the new machine's, as SourcePoints
    adapters: list[Adapter]
    forests: list[Form]  # of the points with the source's guess as a last column

    def processes(self, points: SourcePoints) -> Floats:
        """(adapters, 2, n): the means, then the variances."""
        to_runs = self.differences.between(points, SourcePoints(*self.runs))
        own = self.differences.diagonal(points)
        return np.array([adapter(points, to_runs, own) for adapter in self.adapters])

    def trees(self, points: SourcePoints) -> Floats:
        inputs = np.c_[points.x, points.guess]
        pairs = zip(self.adapters, self.forests, strict=True)
        return np.array([adapter.offset * points.guess + forest(inputs) for adapter, forest in pairs])


@dataclass(frozen=True)
class Transferred(Forecaster):
    """A blend within the new machine's runs, continued beyond them by the sources' shapes."""

    scale: TargetScale
    features: Features  # of the new runs alone
    alone: Forecaster  # fitted without a source, on the columns that vary in the new runs
    guides: list[SourceModel]
    alone_weight: float
    weights: Floats  # (2, adapters of all sources): of the GPs, then of the forests; they sum to one
    run_variance: float
    inside: Quantiles
    outside: Quantiles
    shape_weights: list[float]  # by source: the chance that, beyond the new runs, only a constant factor parts the two
    steps: list[int]  # the columns that count steps
    drift: float = 0.18  # log error per e-fold beyond the new runs, where the machines may differ in unseen ways
    steps_drift: float = 0.02  # the same along the steps, which do the same on any machine
    heavy_tail_gain: float = 0.5  # from a variance to the squared scale of a heavy-tailed error
    weight_exponent: int = 4  # beyond its runs, the model without a source keeps this power of its weight

    def __call__(self, x: Floats) -> Floats:
        return self.scale.backward(in_chunks(self._moments, x, POINTS_AT_ONCE)[:, 0])

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        centre, known, added = in_chunks(self._moments, x, POINTS_AT_ONCE).T
        inside = np.outer(np.sqrt(known + self.run_variance), self.inside.at(probabilities))
        # The interval moves towards that of the model without a source as that model's weight nears 1.
        at_edge = self.features.clip(x)[:, self._varied]
        alone = self.scale.forward(self.alone.quantiles(at_edge, np.append(0.5, probabilities)))
        inside += (self._is_measured(x) * self.alone_weight**self.weight_exponent)[:, None] * (
            alone[:, 1:] - alone[:, :1] - inside
        )
        reach = np.sqrt(inside**2 + np.outer(added, self.outside.at(probabilities) ** 2))
        return self.scale.backward(centre[:, None] + np.sign(probabilities - 0.5) * reach)

    def _moments(self, x: Floats) -> Floats:
        """(n, 3): the mean, the variance at the nearest point within the new runs' ranges, and the added variance."""
        edge, trust = self.features.clip(x), self.weights.sum(axis=0)
        points = [guide.differences.with_source(edge) for guide in self.guides]
        at_edge = self._processes(points)
        trees = np.vstack([guide.trees(guided) for guide, guided in zip(self.guides, points, strict=True)])
        guided = self.weights[0] @ at_edge[:, 0] + self.weights[1] @ trees
        alone_at_edge = self._alone(edge)
        centre = guided + self._is_measured(x) * self.alone_weight * (alone_at_edge[0] - guided)
        known = trust @ at_edge[:, 1]
        # `inside` was calibrated with the model without a source, which cannot predict a new category.
        added = ~self._is_measured(x) * self.heavy_tail_gain * self.alone_weight * known
        if (rows := np.any(x != edge, axis=1)).any():
            edges = [guided.take(rows) for guided in points]
            change, growth = self._beyond(x[rows], edges, at_edge[..., rows], alone_at_edge[:, rows])
            centre[rows] += change
            added[rows] += growth
        return np.column_stack([centre, known, added])

    def _beyond(
        self, x: Floats, edges: list[SourcePoints], at_edge: Floats, alone_at_edge: Floats
    ) -> tuple[Floats, Floats]:
        """The change in log prediction and variance past the edge. Trees are constant there, so get weight 0."""
        trust = self.weights.sum(axis=0)
        points = [guide.differences.with_source(x) for guide in self.guides]
        there = self._processes(points)
        alone = self._alone(x) - alone_at_edge
        if not self._varied.all():  # only the sources show the effect of a parameter that the new runs held fixed
            held = np.where(self._varied, x, edges[0].x)
            alone += np.tensordot(
                trust, there - self._processes([g.differences.with_source(held) for g in self.guides]), 1
            )
        shapes = np.array([np.subtract(far[1:], near[1:]) for far, near in zip(points, edges, strict=True)])
        changes, growths = np.moveaxis(np.concatenate([there - at_edge, alone[None], shapes]), 1, 0)
        weights = np.append((1 - self.alone_weight) * trust, self.alone_weight**self.weight_exponent)
        weights = np.append(weights / weights.sum() * (1 - sum(self.shape_weights)), self.shape_weights)
        change = weights @ changes
        variance = weights @ (np.maximum(growths, 0) + (changes - change) ** 2)
        drifts = np.where(np.isin(np.arange(x.shape[1]), self.steps), self.steps_drift, self.drift)
        return change, self.heavy_tail_gain * variance + self._distance(x) ** 2 @ drifts**2

    def _is_measured(self, x: Floats) -> Mask:
        """(n,): whether the new runs have each point's categories."""
        columns = zip(self.features.axes, x.T, strict=True)
        return np.asarray(np.all([np.isin(values, axis.knots) | (not axis.is_category) for axis, values in columns], 0))

    def _distance(self, x: Floats) -> Floats:
        """(n, d): how far beyond the new runs, in e-folds, or on a linear axis in measured ranges."""
        axes = self.guides[0].differences.features.axes
        columns = zip(axes, x.T, self.features.clip(x).T, strict=True)
        return np.column_stack([axis.warp(values) - axis.warp(edge) for axis, values, edge in columns])

    def _processes(self, points: list[SourcePoints]) -> Floats:
        return np.concatenate([guide.processes(guided) for guide, guided in zip(self.guides, points, strict=True)])

    def _alone(self, x: Floats) -> Floats:
        return np.array(log_moments(self.alone, self.scale, x[:, self._varied]))

    @property
    def _varied(self) -> Mask:
        return np.array([axis.low < axis.high for axis in self.features.axes])
