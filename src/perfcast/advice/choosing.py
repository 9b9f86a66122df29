"""Choosing runs one after another, each as if those before it had been made."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special, stats

from perfcast.advice.belief import MOST_POINTS, Belief, TuningFeatures, chance_of_success, tuned_kernel
from perfcast.advice.cost import Cost
from perfcast.advice.space import Space
from perfcast.arrays import Floats, Indices
from perfcast.estimators.auto.sample import Sample
from perfcast.forms.features import Axis, Features
from perfcast.forms.scale import TargetScale
from perfcast.runs.repeats import Repeats

RANK_SPREAD = 0.4  # gives normal scores the spread of log times, which the priors expect
REFERENCE_POINTS = 400  # of the candidates, over which the model's error is averaged
COST_POWER = 0.75  # below 1, since each run also takes a job and a start-up, however short it is
NO_EVIDENCE = 1e6  # the variance of a stand-in run


class Chooser:
    def __init__(self, space: Space, pool: Indices, cost: Cost, rng: np.random.Generator) -> None:
        self._space, self._pool, self._cost, self._rng = space, pool, cost, rng
        succeeded = np.isfinite(space.values)
        values = space.values[succeeded]
        self._scale = TargetScale.of(values if len(values) else np.ones(1))
        self._x, tried = self._seen(space.candidates[pool]), self._seen(space.tried)
        self._aim, self._failed = self._seen(space.aim), tried[~succeeded]
        everything = np.vstack([self._x, tried, self._aim])
        axes = Features.of(everything[:, : len(space.schema.parameters)], space.schema.category_columns).axes
        self._features = Features(axes + [Axis.of(everything[:, -1], linear=True)] * bool(space.sources))
        if len(values):
            repeats = Repeats.of(tried[succeeded], values)
            self._sample = Sample(repeats.points, self._scale.forward(repeats.values), np.zeros(len(repeats.values)))
        else:
            self._sample = Sample(self._x[:1], self._offset(self._x[:1]), np.array([NO_EVIDENCE]))

    def forecast(self, places: Indices | slice = slice(None)) -> tuple[Floats, Floats]:
        """The target and the cost that are expected of candidates in the pool."""
        return self._priced(self._belief(self._features, self._sample, self._x[places]).mean, places)

    def fastest(self, count: int, budget: float | None) -> list[int]:
        """By expected improvement. A failed run counts as the worst seen."""
        sign, sample = self._space.sign, self._sample
        worst = np.full(len(self._failed), sign * np.max(sign * sample.y))
        y = np.r_[sample.y, worst]
        if not self._space.sources:  # only the order matters, and a few very slow runs must not set the scale
            y = RANK_SPREAD * special.ndtri((stats.rankdata(y) - 0.5) / len(y))
        sample = Sample(np.vstack([sample.x, self._failed]), y, np.r_[sample.variance, np.zeros(len(worst))])
        features = TuningFeatures.extending(self._features, np.vstack([self._x, sample.x]))
        belief = self._belief(features, sample, self._x, keep=np.argsort(sign * y)[: MOST_POINTS // 2])
        expected = sign * belief.mean
        best = float(np.min(sign * y))

        def improvement() -> Floats:
            deviation = np.sqrt(belief.variance + 1e-12)
            score = (best - expected) / deviation
            return np.asarray(deviation * (score * special.ndtr(score) + stats.norm.pdf(score)))

        def choose(place: int) -> None:
            nonlocal best
            belief.choose(place)
            best = min(best, expected[place])

        costs = np.zeros(len(self._x)) if budget is None else self.forecast()[1]
        return _greedily(improvement, choose, costs, count, budget)

    def most_informative(self, count: int, budget: float | None) -> list[int]:
        """By the variance that a run removes, at the aim or across the candidates, for its cost."""
        space, size = self._space, len(self._x)
        reference = self._aim
        if not len(reference):
            reference = self._seen(space.candidates[self._rng.permutation(len(space.candidates))[:REFERENCE_POINTS]])
        belief = self._belief(self._features, self._sample, np.vstack([self._x, reference]))
        covariance = belief.covariance(slice(size, None))[:size]
        costs = self._priced(belief.mean[:size], slice(None))[1]
        success = chance_of_success(
            self._features, self._sample.x, self._failed, self._x, int(self._rng.integers(2**31))
        )
        worth = success**2 / np.maximum(costs, 1e-6 * costs.max() or 1.0) ** COST_POWER

        def gain() -> Floats:
            return np.asarray((covariance**2).sum(axis=1) / (belief.variance[:size] + belief.noise) * worth)

        def choose(place: int) -> None:
            update = belief.choose(place)
            covariance[:] -= np.outer(update[:size], update[size:])

        return _greedily(gain, choose, costs, count, budget)

    def _seen(self, x: Floats) -> Floats:
        """A source's guess is both an input and an offset."""
        return np.column_stack([x, self._space.guess(x)]) if self._space.sources else x

    def _offset(self, x: Floats) -> Floats:
        return x[:, -1] if self._space.sources else np.zeros(len(x))

    def _belief(self, features: Features, sample: Sample, points: Floats, keep: Indices | None = None) -> Belief:
        rows = sample.thinned(MOST_POINTS, self._rng)
        sample = sample[rows if keep is None else np.union1d(rows, keep)]
        left = replace(sample, y=sample.y - self._offset(sample.x))
        belief = Belief(*tuned_kernel(features, left, self._rng), left, points)
        belief.mean += self._offset(points)
        return belief

    def _priced(self, scaled: Floats, places: Indices | slice) -> tuple[Floats, Floats]:
        values = self._scale.backward(scaled)
        return values, self._cost(self._space.settings.iloc[self._pool[places]], values)


def _greedily(
    merit: Callable[[], Floats], choose: Callable[[int], None], costs: Floats, count: int, budget: float | None
) -> list[int]:
    chosen: list[int] = []
    left = np.inf if budget is None else budget
    while len(chosen) < count:
        affordable = costs <= left
        affordable[chosen] = False
        if not affordable.any():
            break
        chosen.append(int(np.where(affordable, merit(), -np.inf).argmax()))
        choose(chosen[-1])
        left -= costs[chosen[-1]]
    return chosen
