"""Cross-validation of polynomials. Each fold's Gram matrix is formed once; a training set's is a sum of them."""

from collections.abc import Sequence

import numpy as np

from perfcast.methods.polynomial.form import Terms
from perfcast.methods.polynomial.normal_equations import Solver, add_ridge
from perfcast.support.arrays import Floats, Indices

FOLDS = 10
ROUND_OFF = 1e-12  # as a share of the target's variance; errors that differ by less are equal


def shuffled_folds(rows: int, rng: np.random.Generator) -> list[Indices]:
    return np.array_split(rng.permutation(rows), min(FOLDS, rows))


def fewest_training_rows(rows: int) -> int:
    return rows - -(-rows // FOLDS)


def simplest_best(errors: Floats, variance: float) -> int:
    """The place of the first error that is as low as any."""
    return int(np.argmax(errors <= np.nanmin(errors) + ROUND_OFF * variance))


class PolynomialFolds:
    """Each method gives the mean squared error on every fold, of models that did not see that fold."""

    def __init__(self, terms: Terms, x: Floats, y: Floats, folds: list[Indices], solve: Solver) -> None:
        self.terms, self.solve = terms, solve
        order, edges = np.concatenate(folds), np.cumsum([len(fold) for fold in folds])[:-1]
        self.designs = np.split(terms(x[order]), edges)
        self.values = np.split(y[order] - y.mean(), edges)  # centred, so that the ridge does not pull towards zero
        self.grams = np.stack([design.T @ design for design in self.designs])
        self.moments = np.stack([values @ design for design, values in zip(self.designs, self.values, strict=True)])

    def errors_by_degree(self, degrees: Sequence[int]) -> Floats:
        """A row per fold and a column per degree."""
        grams = add_ridge(self.grams.sum(axis=0) - self.grams, self.terms.basis)
        moments = self.moments.sum(axis=0) - self.moments
        weights = np.zeros((*moments.shape, len(degrees)))
        for place, size in enumerate(map(self.terms.count, degrees)):
            weights[:, :size, place] = self.solve(grams[:, :size, :size], moments[:, :size])
        return self._errors(weights)

    def errors_by_share(self, shares: Sequence[float]) -> Floats:
        """A row per fold and a column per share, in rising order. A share of 2.5 trains on the next 2½ folds."""
        grams, moments, summed = np.zeros_like(self.grams), np.zeros_like(self.moments), 0
        weights = np.zeros((*moments.shape, len(shares)))
        for place, share in enumerate(shares):
            while summed < int(share):
                summed += 1
                grams += np.roll(self.grams, -summed, axis=0)
                moments += np.roll(self.moments, -summed, axis=0)
            all_grams, all_moments = grams.copy(), moments.copy()
            for fold in range(len(grams) if share > summed else 0):
                source = (fold + summed + 1) % len(grams)
                rows = int((share - summed) * len(self.values[source]))
                design = self.designs[source][:rows]
                all_grams[fold] += design.T @ design
                all_moments[fold] += self.values[source][:rows] @ design
            weights[:, :, place] = self.solve(add_ridge(all_grams, self.terms.basis), all_moments)
        return self._errors(weights)

    def _errors(self, weights: Floats) -> Floats:
        folds = zip(self.designs, weights, self.values, strict=True)
        return np.array([np.mean((design @ own - values[:, None]) ** 2, axis=0) for design, own, values in folds])


def training_rows(folds: list[Indices], held_out: int, share: float) -> Indices:
    """The rows on which `errors_by_share` trains."""
    others = [*folds[held_out + 1 :], *folds[:held_out]]
    whole = int(share)
    part = [fold[: int((share - whole) * len(fold))] for fold in others[whole : whole + 1]]
    return np.concatenate([*others[:whole], *part])
