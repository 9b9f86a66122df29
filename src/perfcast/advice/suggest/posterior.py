"""What the runs so far say about a pool of candidates, and how that changes as more are chosen."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from perfcast.methods.auto.process.evidence import Evidence
from perfcast.methods.auto.process.fitting import condition
from perfcast.methods.auto.process.form import Kernel
from perfcast.methods.common.features import Axis, Block, Features, TreeFeatures
from perfcast.methods.common.sample import Sample
from perfcast.support.arrays import Floats

MOST_POINTS, MOST_TUNING_POINTS = 1000, 300
MOST_MULTIPLIED, SHORT_LIST = 6, 8
SMALLEST_SPREAD = 0.2  # a few similar runs do not show that all runs are alike


@dataclass(frozen=True)
class TuningFeatures(Features):
    """In a tuning space, products matter, such as threads per block, and so does the exact value of a short list."""

    products: list[tuple[int, int, Axis]] = field(default_factory=list)

    @classmethod
    def extending(cls, features: Features, x: Floats) -> "TuningFeatures":
        logs = [place for place, axis in enumerate(features.axes) if axis.kind == "log"][:MOST_MULTIPLIED]
        return cls(features.axes, products=[(a, b, Axis.of(x[:, a] * x[:, b])) for a, b in combinations(logs, 2)])

    def basis(self, x: Floats, coordinates: list[Block]) -> list[Block]:
        products = [axis.curves(axis.scaled(x[:, a] * x[:, b]))[0] for a, b, axis in self.products]
        return super().basis(x, coordinates) + products

    def coordinates(self, x: Floats) -> list[Block]:
        exact = [
            Block("exact value", axis.one_hot(values) / np.sqrt(2))
            for axis, values in zip(self.axes, x.T, strict=True)
            if not axis.is_category and 2 < len(axis.knots) <= SHORT_LIST
        ]
        return super().coordinates(x) + exact


def tuned_kernel(features: Features, sample: Sample, rng: np.random.Generator) -> tuple[Kernel, float]:
    tuning = sample[sample.thinned(MOST_TUNING_POINTS, rng)]
    spread = max(float(tuning.y.std()), SMALLEST_SPREAD if len(sample) < 8 else 0)
    evidence = Evidence(features, tuning.x, tuning.y, spread)
    return evidence.kernel(evidence.optimise(tuning.variance, steps=30).theta)


class PoolPosterior:
    """A Gaussian process's posterior at `points`. Choosing one shrinks the variance near it before it has been run."""

    def __init__(self, kernel: Kernel, noise: float, sample: Sample, points: Floats) -> None:
        process = condition(kernel, noise, sample).process
        self._kernel, self._embedded, self.noise = kernel, kernel.embed(points), process.noise
        between = kernel.between(self._embedded, kernel.embed(sample.x))
        self.mean: Floats = between @ process.weights + process.mean
        self._explained = between @ process.whitener.T
        self.variance: Floats = np.maximum(kernel.diagonal(self._embedded) - (self._explained**2).sum(axis=1), 0)

    def covariance(self, places: slice) -> Floats:
        """Between every point and those at `places`."""
        embedded = self._embedded[0][places], self._embedded[1][:, places]
        return self._kernel.between(self._embedded, embedded) - self._explained @ self._explained[places].T

    def choose(self, place: int) -> Floats:
        """Returns u, where the covariance has lost u uᵀ."""
        update = self.covariance(slice(place, place + 1))[:, 0] / np.sqrt(self.variance[place] + self.noise)
        self._explained = np.column_stack([self._explained, update])
        self.variance = np.maximum(self.variance - update**2, 0)
        return np.asarray(update)


def chance_of_success(features: Features, succeeded: Floats, failed: Floats, points: Floats, seed: int) -> Floats:
    """Runs fail past a limit on a product, such as memory or threads per block, which trees find."""
    if not len(failed):
        return np.ones(len(points))
    from sklearn.ensemble import ExtraTreesRegressor

    inputs = TreeFeatures(Features([replace(axis, marks_powers=False) for axis in features.axes]))
    labels = np.repeat([1.0, 0.0], [len(succeeded), len(failed)])
    forest = ExtraTreesRegressor(40, max_features=0.5, random_state=seed).fit(
        inputs(np.vstack([succeeded, failed])), labels
    )
    return np.asarray(forest.predict(inputs(points)))
