"""A small Gaussian process that turns a source machine's prediction into the new machine's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perfcast.methods.auto.process.form import Kernel, matern
from perfcast.methods.common.features import Features, stack
from perfcast.methods.transfer.bridge import Bridge
from perfcast.support.arrays import Floats, squared_distances

DIAGONAL_ROWS = 96  # a diagonal is cut from small squares, so that each kernel is written only once


class GuidedPoints(NamedTuple):
    """Points, with what the source says of them."""

    x: Floats
    guess: Floats  # its log prediction
    source_variance: Floats  # the variance of that


@dataclass(frozen=True)
class Differences:
    """The ways in which two machines may differ, each a kernel with a variance of about one."""

    bridge: Bridge
    features: Features  # over the runs of both machines
    centre: float  # of the source's log predictions
    spread: float
    trend_variance: float  # of the coordinates
    kernel: Kernel | None  # the source's own, which knows which parameters matter
    kernel_variance: float

    def guide(self, x: Floats) -> GuidedPoints:
        return GuidedPoints(x, *self.bridge(x))

    def between(self, a: GuidedPoints, b: GuidedPoints) -> dict[str, Floats]:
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

    def diagonal(self, points: GuidedPoints) -> dict[str, Floats]:
        starts = range(0, max(len(points.x), 1), DIAGONAL_ROWS)
        pieces = (GuidedPoints(*(part[start : start + DIAGONAL_ROWS] for part in points)) for start in starts)
        squares = [self.between(piece, piece) for piece in pieces]
        return {name: np.concatenate([np.diag(square[name]) for square in squares]) for name in squares[0]}

    def _inherited(self, a: Floats, b: Floats) -> Floats:
        if self.kernel is None:
            return np.zeros((len(a), len(b)))
        there = (self.kernel.features.clip(self.bridge.nearest(x)) for x in (a, b))
        return self.kernel(*there) / self.kernel_variance


@dataclass(frozen=True)
class Adapter:
    offset: float  # the share of the source's prediction that is taken on trust
    variances: dict[str, float]  # of each kind of difference, of the noise, and as a share of the source's variance
    mean: float
    weights: Floats
    whitener: Floats
    level_variance: float = 10.0  # of the log ratio between the machines, once its mean is removed: as good as unknown

    def __call__(
        self, points: GuidedPoints, to_runs: dict[str, Floats], own: dict[str, Floats]
    ) -> tuple[Floats, Floats]:
        """The log prediction and its variance, given the points' kernels with the runs and with themselves."""
        covariance = self.covariance(to_runs)
        unexplained = self.covariance(own) - ((covariance @ self.whitener.T) ** 2).sum(axis=1)
        centre = self.mean + self.offset * points.guess + covariance @ self.weights
        return centre, np.maximum(unexplained, 0) + self.noise(points)

    def covariance(self, kernels: dict[str, Floats]) -> Floats:
        return np.asarray(self.level_variance + sum(self.variances[name] * kernel for name, kernel in kernels.items()))

    def noise(self, points: GuidedPoints) -> Floats:
        return self.variances["noise"] + self.variances["doubt"] * points.source_variance
