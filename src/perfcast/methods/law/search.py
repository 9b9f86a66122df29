"""Finding a short law for a table, with NumPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfcast.methods.law.coefficients import CoefficientFit, LawTarget, criterion
from perfcast.methods.law.form import TINY, Law, Multipliers, Variables
from perfcast.methods.law.terms import COSTS, COSTS_OF_STEPS, EXPONENTS, LOGS, TermSearch
from perfcast.support.arrays import Floats, Indices

FITTED_POINTS = 2000  # a few coefficients gain nothing from more
SEARCHED_POINTS = 256
SEARCHED_LEVELS = 16  # of a category: enough to show which terms they share
MOST_VARIABLES = 10  # a law in more parameters is not readable
POINTS_PER_LEVEL = 3  # with fewer, a level gets a multiplier and no coefficients of its own
SOFTENING = 0.1  # of a typical value: errors near zero are judged against this
OUTLIER_WEIGHT = 0.15  # a point of less weight may have misled the search, which is then repeated
ROUGH_VARIANCE = 0.1  # so it is past this, where relative errors no longer stand in for log errors
WIDEST_RANGE = 1e40  # of the values: squared relative errors must not overflow
TREND_SWEEPS = 3


def find_law(
    x: Floats,
    y: Floats,
    categorical: Sequence[int] = (),
    rate: bool = False,
    steps: Sequence[int] = (),
    terms: Floats | None = None,
) -> tuple[Law, Floats]:
    """The law for one row per configuration, and each row as predicted by coefficients fitted without it.

    The terms are chosen once, from all rows, unless `terms` has their exponents. A row that alone sets a coefficient is
    predicted as NaN.
    """
    reciprocal, offset = bool(rate and y.min() > 0), min(float(y.min()), 0.0)
    values = 1 / y if reciprocal else y - offset
    unit = float(values.max()) or 1.0
    soft = 0.0 if values.min() > 0 else 1.0 if offset else SOFTENING * (float(values.mean()) / unit or 1.0)
    varies = x.min(axis=0) < x.max(axis=0)
    switches = ((x == 0) | (x == 1)).all(axis=0)
    switches[list(categorical)] = True
    categories = np.flatnonzero(switches & varies).tolist()
    rows = _sample(x, y, categories)
    target = LawTarget(np.maximum(values[rows] / unit, 0 if soft else 1 / WIDEST_RANGE), soft)
    table = _LawSearch(x[rows], target, Variables.of(x), np.flatnonzero(varies & ~switches), categories, steps, terms)
    best = table.best()
    law = table.law(best, unit, reciprocal, offset)
    held_out = law(x) if len(rows) < len(y) else np.empty(len(y))
    hidden = best.fit.held_out(target) * unit
    held_out[rows] = 1 / np.maximum(hidden, TINY) if reciprocal else hidden + offset
    return law, held_out


def _sample(x: Floats, y: Floats, categories: list[int]) -> Indices:
    """Rows in an order that does not depend on the given one, whose beginning stands for the whole."""
    rows = np.lexsort((y, *x.T[::-1]))
    if len(rows) > SEARCHED_POINTS or categories:
        rows = np.random.default_rng(0).permutation(rows)
    chosen = np.arange(len(rows)) < FITTED_POINTS
    for column in categories:
        chosen[np.unique(x[rows, column], return_index=True)[1]] = True
    return rows[chosen]


@dataclass(frozen=True)
class _Candidate:
    exponents: Floats
    logs: Floats
    cost: float  # of its factors
    own: int | None  # the category whose levels have coefficients of their own
    scaled: list[int]  # those whose levels have a multiplier
    fit: CoefficientFit

    @property
    def score(self) -> float:
        coefficients = self.fit.coefficients.size + sum(len(effect) - 1 for effect in self.fit.effects)
        return float(criterion(self.fit.variance, len(self.fit.fitted), coefficients) + self.cost)


class _LawSearch:
    def __init__(
        self,
        x: Floats,
        target: LawTarget,
        variables: Variables,
        numeric: Indices,
        categories: list[int],
        steps: Sequence[int],
        terms: Floats | None,
    ):
        self.terms = terms
        self.costs = np.array([COSTS_OF_STEPS if column in steps else COSTS for column in range(x.shape[1])])
        self.x, self.target, self.variables, self.numeric = x, target, variables, numeric
        self.levels, self.codes = {}, {}
        for column in categories:
            self.levels[column], self.codes[column] = np.unique(x[:, column], return_inverse=True)
        self.effects = {column: np.zeros(len(levels)) for column, levels in self.levels.items()}
        self.logarithms = variables.logarithms(x)
        if categories or len(numeric) > MOST_VARIABLES:
            self._follow_trend()

    def best(self) -> _Candidate:
        best = self._search(None)
        roomy = [column for column, levels in self.levels.items() if len(self.x) >= POINTS_PER_LEVEL * len(levels)]
        if roomy and len(self.numeric):
            own = max(roomy, key=lambda column: float(self.effects[column][self.codes[column]].var()))
            best = min(best, self._search(own), key=lambda candidate: candidate.score)
        # A category stays if its multipliers remove more error than as many arbitrary numbers would.
        noise = best.fit.variance * np.log(len(self.x)) / len(self.x)
        effects = zip(best.scaled, best.fit.effects, strict=True)
        scaled = [column for column, effect in effects if effect[self.codes[column]].var() > noise * (len(effect) - 1)]
        return best if scaled == best.scaled else self._fit(best.exponents, best.logs, best.cost, best.own, scaled)

    def law(self, found: _Candidate, unit: float, reciprocal: bool, offset: float) -> Law:
        by_level = found.fit.coefficients
        used = np.flatnonzero(by_level.any(axis=0)) if by_level.any() else np.zeros(1, dtype=np.intp)
        growth = found.exponents[used] + found.logs[used] / 10
        used = used[np.lexsort((growth.sum(axis=1), growth.min(axis=1) >= 0, growth.any(axis=1)))]
        typical, multipliers = by_level[:, used].mean(axis=0), []
        if found.own is not None:
            multipliers.append(Multipliers(found.own, self.levels[found.own], by_level[:, used] / (typical + TINY**2)))
        for column, effect in zip(found.scaled, found.fit.effects, strict=True):
            multipliers.append(Multipliers(column, self.levels[column], np.exp(effect - effect.mean())[:, None]))
            typical = typical * np.exp(effect.mean())
        exponents, logs = found.exponents[used], found.logs[used]
        return Law(self.variables, exponents, logs, typical * unit, multipliers, reciprocal, offset)

    def _follow_trend(self) -> None:
        """A parabola in each logarithm gives the first multipliers, and the parameters that matter."""
        along = self.logarithms[1][:, self.numeric]
        along = along - along.mean(axis=0)
        design = np.column_stack([along, along**2 - (along**2).mean(axis=0), np.ones(len(along))])
        solver = np.linalg.solve(design.T @ design + 1e-3 * np.eye(design.shape[1]), design.T)
        values = np.log(self.target.values + self.target.soft)
        for _ in range(TREND_SWEEPS):
            left = values - design @ (solver @ values)
            for column, code in self.codes.items():
                step = np.bincount(code, left) / np.bincount(code)
                self.effects[column] += step
                left, values = left - step[code], values - step[code]
        parts = (design * (solver @ values))[:, :-1].reshape(len(along), 2, len(self.numeric)).sum(axis=1)
        self.numeric = np.sort(self.numeric[np.argsort(-parts.var(axis=0))[:MOST_VARIABLES]])

    def _groups(self, own: int | None) -> Indices:
        return np.zeros(len(self.x), dtype=np.intp) if own is None else self.codes[own]

    def _search(self, own: int | None) -> _Candidate:
        scaled, groups = [column for column in self.codes if column != own], self._groups(own)
        if self.terms is not None:
            exponents = np.unique(self.terms * np.isin(np.arange(self.x.shape[1]), self.numeric), axis=0)
            return self._fit(exponents, 0 * exponents, 0.0, own, scaled)
        levels = np.argsort(-np.bincount(groups), kind="stable")[:SEARCHED_LEVELS]
        members = [np.flatnonzero(groups == level)[: SEARCHED_POINTS // len(levels)] for level in levels]
        layout = np.array([np.concatenate([rows, np.full(len(members[0]) - len(rows), -1)]) for rows in members])

        def search(fitted: Floats, weights: Floats, multipliers: Floats) -> _Candidate:
            rows, goal = self.target.linearised(fitted, weights)
            found = TermSearch(
                self.logarithms[:, :, self.numeric], rows * multipliers, goal, layout, self.costs[self.numeric]
            ).best()
            factors = np.zeros((len(found), self.x.shape[1]), dtype=np.intp)
            factors[:, self.numeric] = found
            cost = self.costs[np.arange(self.x.shape[1]), factors].sum()
            return self._fit(EXPONENTS[factors], LOGS[factors], cost, own, scaled)

        ones = np.ones(len(self.x))
        first = search(
            self.target.values, ones, np.exp(sum((self.effects[c][self.codes[c]] for c in scaled), 0 * ones))
        )
        if first.fit.weights.min() > OUTLIER_WEIGHT and first.fit.variance < ROUGH_VARIANCE and not scaled:
            return first
        second = search(first.fit.fitted, first.fit.weights, first.fit.multipliers)
        return min(first, second, key=lambda candidate: candidate.score)

    def _fit(self, exponents: Floats, logs: Floats, cost: float, own: int | None, scaled: list[int]) -> _Candidate:
        terms = self.variables.terms(self.x, exponents, logs)
        codes, effects = [self.codes[column] for column in scaled], [self.effects[column] for column in scaled]
        fit = CoefficientFit.of(terms, self.target, self._groups(own), codes, effects)
        return _Candidate(exponents, logs, cost, own, scaled, fit)
