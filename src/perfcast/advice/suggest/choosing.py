"""Choosing runs one after another, each as if those before it had been made."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import special

from perfcast.advice.cost import Cost
from perfcast.advice.suggest.posterior import (
    MOST_POINTS,
    PoolPosterior,
    TuningFeatures,
    chance_of_success,
    tuned_kernel,
)
from perfcast.advice.suggest.space import SearchSpace
from perfcast.methods.common.features import Axis, Features
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.model.model import FittedModel
from perfcast.runs.repeats import Repeats
from perfcast.runs.schema import labels
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import listing

RANK_SPREAD = 0.4  # gives normal scores the spread of log times, which the priors expect
MOST_FOR_A_SMOOTH_SPACE = 2  # parameters
REFERENCE_POINTS = 400  # of the candidates, over which the model's error is averaged
COST_POWER = 0.75  # below 1, since each run also takes a job and a start-up, however short it is
NO_EVIDENCE = 1e6  # the variance of a stand-in run


class Chooser:
    def __init__(
        self,
        space: SearchSpace,
        pool: Indices,
        cost: Cost,
        model: Callable[[], FittedModel | None],
        rng: np.random.Generator,
    ) -> None:
        """`model` is called only where a run is to be priced."""
        self._model = model
        self._space, self._pool, self._cost, self._rng = space, pool, cost, rng
        succeeded = np.isfinite(space.values)
        values = space.values[succeeded]
        self._scale = TargetScale.of(values if len(values) else np.ones(1))
        self._x, tried = self._inputs(space.candidates[pool]), self._inputs(space.tried)
        self._aim, self._failed = self._inputs(space.aim), tried[~succeeded]
        everything = np.vstack([self._x, tried, self._aim])
        axes = Features.of(everything[:, : len(space.schema.parameters)], space.schema.category_columns).axes
        self._features = Features([*axes, Axis.of(everything[:, -1], linear=True)] if space.sources else axes)
        if len(values):
            repeats = Repeats.of(tried[succeeded], values)
            self._sample = Sample(repeats.points, self._scale.forward(repeats.values), np.zeros(len(repeats.values)))
        else:
            self._sample = Sample(self._x[:1], self._offset(self._x[:1]), np.array([NO_EVIDENCE]))

    def forecast(self, places: Indices | slice = slice(None)) -> tuple[Floats, Floats]:
        """The target and the cost that are expected of candidates in the pool."""
        return self._priced(self._posterior(self._features, self._sample, self._x[places]).mean, places)

    def fastest(self, count: int, budget: float | None) -> list[int]:
        """By expected improvement, s·(z·Φ(z) + φ(z)) with z = (best - mean) / s. A failed run counts as the worst."""
        from scipy import stats

        sign, sample = self._space.schema.metric.sign, self._sample
        worst = np.full(len(self._failed), sign * np.max(sign * sample.y))
        y = np.r_[sample.y, worst]
        # In a rugged space only the order matters, and a few very slow runs must not set the scale.
        if not self._space.sources and len(self._space.schema.parameters) > MOST_FOR_A_SMOOTH_SPACE:
            y = RANK_SPREAD * special.ndtri((stats.rankdata(y) - 0.5) / len(y))
        sample = Sample(np.vstack([sample.x, self._failed]), y, np.r_[sample.variance, np.zeros(len(worst))])
        features = TuningFeatures.extending(self._features, np.vstack([self._x, sample.x]))
        posterior = self._posterior(features, sample, self._x, keep=np.argsort(sign * y)[: MOST_POINTS // 2])
        expected = sign * posterior.mean
        best = float(np.min(sign * y))

        def improvement() -> Floats:
            deviation = np.sqrt(posterior.variance + 1e-12)
            score = (best - expected) / deviation
            return np.asarray(deviation * (score * special.ndtr(score) + stats.norm.pdf(score)))

        def choose(place: int) -> None:
            nonlocal best
            posterior.choose(place)
            best = min(best, expected[place])

        costs = np.zeros(len(self._x)) if budget is None else self.forecast()[1]
        return _greedily(improvement, choose, costs, count, budget)

    def most_informative(self, count: int, budget: float | None) -> list[int]:
        """By the variance that a run removes, at the aim or across the candidates, for its cost."""
        space, size = self._space, len(self._x)
        reference = self._aim
        if not len(reference):
            reference = self._inputs(space.candidates[self._rng.permutation(len(space.candidates))[:REFERENCE_POINTS]])
        posterior = self._posterior(self._features, self._sample, np.vstack([self._x, reference]))
        covariance = posterior.covariance(slice(size, None))[:size]
        costs = self._priced(posterior.mean[:size], slice(None))[1]
        worth = self._chances(slice(None)) ** 2 / np.maximum(costs, 1e-6 * costs.max() or 1.0) ** COST_POWER

        def gain() -> Floats:
            return np.asarray((covariance**2).sum(axis=1) / (posterior.variance[:size] + posterior.noise) * worth)

        def choose(place: int) -> None:
            update = posterior.choose(place)
            covariance[:] -= np.outer(update[:size], update[size:])

        return _greedily(gain, choose, costs, count, budget)

    def _inputs(self, x: Floats) -> Floats:
        """With the sources' log prediction as a last column, which is both an input and an offset."""
        return np.column_stack([x, self._space.guess(x)]) if self._space.sources else x

    def _offset(self, x: Floats) -> Floats:
        return x[:, -1] if self._space.sources else np.zeros(len(x))

    def _posterior(
        self, features: Features, sample: Sample, points: Floats, keep: Indices | None = None
    ) -> PoolPosterior:
        rows = sample.thinned(MOST_POINTS, self._rng)
        sample = sample[rows if keep is None else np.union1d(rows, keep)]
        left = replace(sample, y=sample.y - self._offset(sample.x))
        posterior = PoolPosterior(*tuned_kernel(features, left, self._rng), left, points)
        posterior.mean += self._offset(points)
        return posterior

    def _priced(self, scaled: Floats, places: Indices | slice) -> tuple[Floats, Floats]:
        """By the model's forecast. `scaled` is the search's own guess, for a category that the model has not seen."""
        values, settings = self._scale.backward(scaled), self._space.settings.iloc[self._pool[places]]
        if model := self._model():
            is_known = np.ones(len(settings), dtype=bool)
            for setting in [own for own in model.schema.parameters if own.is_category and own.name in settings]:
                is_known &= labels(settings[setting.name]).isin(setting.levels).to_numpy()
            with suppress(PerfcastError):  # the candidates lack one of its parameters
                values[is_known] = model.medians(settings[is_known])[0]
        return values, self._cost(settings, values)

    def _chances(self, places: Indices | slice) -> Floats:
        return chance_of_success(self._features, self._sample.x, self._failed, self._x[places], 0)

    def cautions(self, places: Indices, *, priced: bool) -> Iterator[Note]:
        if not len(places):
            return
        if risky := int((self._chances(places) < 0.5).sum()):
            yield Caution(f"{risky} of these resemble runs that failed or timed out, and may do so too.")
        beyond = self._x[places] > 2 * np.abs(self._sample.x).max(axis=0)
        far = [
            p.name
            for p, column in zip(self._space.schema.parameters, beyond.T, strict=False)
            if column.any() and not p.is_category
        ]
        if far and priced:
            yield Caution(
                f"Some of these lie far beyond your runs in {listing(far)}, so they may cost much more than expected."
            )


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
