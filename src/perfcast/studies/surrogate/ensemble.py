"""Ensemble agreement: the errors of many models, each tested on a fold that it did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from perfcast.methods.common.encoding import Affine
from perfcast.methods.polynomial.folds import FOLDS, PolynomialFolds, shuffled_folds, training_rows
from perfcast.methods.polynomial.form import Terms
from perfcast.methods.polynomial.normal_equations import Solver
from perfcast.support.arrays import Floats, Indices

# Training sizes, in folds. The fractions resolve a curve that flattens within the first tenth of the data.
SHARES = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 1.5, *range(2, FOLDS))


def count_shuffles(rows: int, models: int) -> int:
    return -(-models // min(FOLDS, rows))


@dataclass(frozen=True)
class Ensemble:
    """Each method gives mean squared errors, with a row per model. All of them use the same folds."""

    x: Floats
    y: Floats
    models: int
    seed: int
    solve: Solver
    after_shuffle: Callable[[], None]

    def sample_counts(self, fewest: int) -> dict[float, int]:
        """The shares that give each model at least `fewest` samples, and how many they give on average."""
        folds = self._shuffles()[0]
        by_count = {}
        for share in (share for share in SHARES if share < len(folds) - 0.5):
            sizes = [len(training_rows(folds, held_out, share)) for held_out in range(len(folds))]
            if min(sizes) >= fewest:
                by_count[round(float(np.mean(sizes)))] = share
        return {share: count for count, share in by_count.items()}

    def polynomials_by_degree(self, terms: Terms) -> Floats:
        degrees = range(1, terms.degree + 1)
        return self._gather(lambda folds: self._polynomials(terms, folds).errors_by_degree(degrees))

    def polynomials_by_share(self, terms: Terms, shares: Sequence[float]) -> Floats:
        return self._gather(lambda folds: self._polynomials(terms, folds).errors_by_share(shares))

    def neighbors_by_k(self, most: int) -> Floats:
        return self._gather(lambda folds: self._neighbors(folds, len(folds) - 1, most))

    def neighbors_by_share(self, k: int, shares: Sequence[float]) -> Floats:
        return self._gather(lambda folds: np.column_stack([self._neighbors(folds, s, k)[:, -1] for s in shares]))

    def _polynomials(self, terms: Terms, folds: list[Indices]) -> PolynomialFolds:
        return PolynomialFolds(terms, self.x, self.y, folds, self.solve)

    def _neighbors(self, folds: list[Indices], share: float, most: int) -> Floats:
        """A row per fold and a column per k. One query serves every k, and scaling sees training rows only."""
        errors = []
        for held_out, fold in enumerate(folds):
            rows = training_rows(folds, held_out, share)
            known = self.x[rows]
            scale = Affine.min_max(known)
            tree = KDTree(scale(known), balanced_tree=False)
            _, nearest = tree.query(scale(self.x[fold]), np.arange(1, most + 1).tolist())
            means = np.cumsum(self.y[rows[nearest]], axis=1) / np.arange(1, most + 1)
            errors.append(np.mean((means - self.y[fold, None]) ** 2, axis=0))
        return np.array(errors)

    def _shuffles(self) -> list[list[Indices]]:
        rng = np.random.default_rng(self.seed)
        return [shuffled_folds(len(self.y), rng) for _ in range(count_shuffles(len(self.y), self.models))]

    def _gather(self, errors_of: Callable[[list[Indices]], Floats]) -> Floats:
        errors = []
        for folds in self._shuffles():
            errors.append(errors_of(folds))
            self.after_shuffle()
        return np.concatenate(errors)[: self.models]
