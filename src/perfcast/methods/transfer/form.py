"""A model of a new machine that leans on other machines' models."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.features import Features
from perfcast.methods.common.forecaster import Forecaster, Quantiles
from perfcast.methods.common.forms import Form, in_chunks
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.transfer.adapter import Adapter, Differences, GuidedPoints
from perfcast.methods.transfer.bridge import log_moments
from perfcast.support.arrays import Floats, Mask

POINTS_AT_ONCE = 1024


@dataclass(frozen=True)
class SourceModel:
    """What one source says of the new machine: by a process and a forest for each way of trusting it."""

    differences: Differences
    runs: list[Floats]  # the new machine's, as GuidedPoints
    adapters: list[Adapter]
    forests: list[Form]  # of the points with the source's guess as a last column

    def processes(self, points: GuidedPoints) -> Floats:
        """By adapter: the log predictions, and their variances."""
        to_runs = self.differences.between(points, GuidedPoints(*self.runs))
        own = self.differences.diagonal(points)
        return np.array([adapter(points, to_runs, own) for adapter in self.adapters])

    def trees(self, points: GuidedPoints) -> Floats:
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
    weights: Floats  # by process or forest, and by adapter of any guide; they sum to one
    run_variance: float
    inside: Quantiles
    outside: Quantiles
    drift: float = 0.1  # log error per e-fold beyond the new runs, where the machines may differ in unseen ways
    heavy_tail_gain: float = 0.5  # from a variance to the squared scale of a heavy-tailed error
    scepticism: int = 4  # beyond its runs, the model without a source keeps this power of its weight

    def __call__(self, x: Floats) -> Floats:
        return self.scale.backward(in_chunks(self._moments, x, POINTS_AT_ONCE)[:, 0])

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        centre, known, added = in_chunks(self._moments, x, POINTS_AT_ONCE).T
        inside = np.outer(np.sqrt(known + self.run_variance), self.inside.at(probabilities))
        # Where the sources are set aside, so are their intervals.
        at_edge = self.features.clip(x)[:, self._varied]
        alone = self.scale.forward(self.alone.quantiles(at_edge, np.append(0.5, probabilities)))
        inside += (self._seen(x) * self.alone_weight**self.scepticism)[:, None] * (alone[:, 1:] - alone[:, :1] - inside)
        reach = np.sqrt(inside**2 + np.outer(added, self.outside.at(probabilities) ** 2))
        return self.scale.backward(centre[:, None] + np.sign(probabilities - 0.5) * reach)

    def _moments(self, x: Floats) -> Floats:
        """By point: the log prediction, the variance at the nearest edge of the new runs, and what lies on top."""
        edge, trust = self.features.clip(x), self.weights.sum(axis=0)
        points = [guide.differences.guide(edge) for guide in self.guides]
        at_edge = self._processes(points)
        trees = np.vstack([guide.trees(guided) for guide, guided in zip(self.guides, points, strict=True)])
        guided = self.weights[0] @ at_edge[:, 0] + self.weights[1] @ trees
        alone_at_edge = self._alone(edge)
        centre = guided + self._seen(x) * self.alone_weight * (alone_at_edge[0] - guided)
        known = trust @ at_edge[:, 1]
        added = ~self._seen(x) * self.heavy_tail_gain * self.alone_weight * known  # `inside` was measured with its help
        if (rows := np.any(x != edge, axis=1)).any():
            change, growth = self._beyond(x[rows], edge[rows], at_edge[..., rows], alone_at_edge[:, rows])
            centre[rows] += change
            added[rows] += growth
        return np.column_stack([centre, known, added])

    def _beyond(self, x: Floats, edge: Floats, at_edge: Floats, alone_at_edge: Floats) -> tuple[Floats, Floats]:
        """The change in log prediction and variance past the edge. Trees are constant there, so get weight 0."""
        trust = self.weights.sum(axis=0)
        there = self._processes([guide.differences.guide(x) for guide in self.guides])
        alone = self._alone(x) - alone_at_edge
        if not self._varied.all():  # along a parameter that the new runs held still, only the sources can lead
            held = np.where(self._varied, x, edge)
            alone += np.tensordot(trust, there - self._processes([g.differences.guide(held) for g in self.guides]), 1)
        changes, growths = np.moveaxis(np.concatenate([there - at_edge, alone[None]]), 1, 0)
        weights = np.append((1 - self.alone_weight) * trust, self.alone_weight**self.scepticism)
        weights /= weights.sum()
        change = weights @ changes
        variance = weights @ (np.maximum(growths, 0) + (changes - change) ** 2)
        return change, self.heavy_tail_gain * variance + self.drift**2 * (self._distance(x) ** 2).sum(axis=1)

    def _seen(self, x: Floats) -> Mask:
        """Whether the new runs have each point's categories. Of the others, only a source knows anything."""
        columns = zip(self.features.axes, x.T, strict=True)
        return np.asarray(np.all([np.isin(values, axis.knots) | (not axis.is_category) for axis, values in columns], 0))

    def _distance(self, x: Floats) -> Floats:
        """In e-folds, or in measured ranges where there is no logarithm."""
        axes = self.guides[0].differences.features.axes
        columns = zip(axes, x.T, self.features.clip(x).T, strict=True)
        return np.column_stack([axis.warp(values) - axis.warp(edge) for axis, values, edge in columns])

    def _processes(self, points: list[GuidedPoints]) -> Floats:
        return np.concatenate([guide.processes(guided) for guide, guided in zip(self.guides, points, strict=True)])

    def _alone(self, x: Floats) -> Floats:
        return np.array(log_moments(self.alone, self.scale, x[:, self._varied]))

    @property
    def _varied(self) -> Mask:
        return np.array([axis.low < axis.high for axis in self.features.axes])
