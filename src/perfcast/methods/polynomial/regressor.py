"""The polynomial surrogate of Bogale et al."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.devices import Device
from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.polynomial.folds import PolynomialFolds, fewest_training_rows, shuffled_folds, simplest_best
from perfcast.methods.polynomial.form import Polynomial, Terms
from perfcast.methods.polynomial.normal_equations import (
    ILL_CONDITIONED,
    Solver,
    add_ridge,
    condition_number,
    monomial_caution,
    solver_for,
)
from perfcast.methods.polynomial.terms import choose_terms
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution

HIGHEST_DEGREE = 13  # the paper's
MOST_TERMS = 600  # in a search over degrees, whose time grows with the cube of this; 3 parameters at degree 13 fit
MOST_TERMS_ON_REQUEST = 5000  # a Gram matrix of 200 MB


@dataclass(eq=False, repr=False)
class PolynomialRegressor(FormRegressor):
    """A total-degree polynomial, fitted by least squares through the normal equations and LU.

    Args:
        degree: The total degree. By default, the one from 1 to 13 with the least 10-fold error.
        basis: "legendre", or the paper's "monomial", which spans the same polynomials and loses digits.
        device: Where to solve: auto, cpu, cuda or cuda:N.
        random_state: The seed of the folds.

    Attributes:
        degree_: The degree of the fitted polynomial.
        device_: Where it was solved.
    """

    degree: int | None = None
    basis: str = "legendre"
    device: str = "auto"
    random_state: int | None = 0

    def _fit_form(self, x: Floats, y: Floats) -> Polynomial:
        device = Device(self.device)
        solve = solver_for(device)
        points, means = merge_repeats(x, y)
        terms = self._best_terms(points, means, solve) if self.degree is None else self._asked(points, self.degree)
        self.degree_ = terms.degree
        if self.basis == "monomial":
            design = terms(x)
            if (condition := condition_number(design.T @ design)) > ILL_CONDITIONED:
                self.notes_.append(monomial_caution(terms.degree, condition))
        polynomial = fit_polynomial(terms, x, y, solve)
        self.device_ = device.name
        self.notes_ += device.notes
        return polynomial

    def _best_terms(self, x: Floats, y: Floats, solve: Solver) -> Terms:
        terms = choose_terms(x, HIGHEST_DEGREE, min(MOST_TERMS, fewest_training_rows(len(x))), self.basis)
        if terms.degree <= 1:
            return terms
        folds = PolynomialFolds(terms, x, y, shuffled_folds(len(x), np.random.default_rng(self.random_state)), solve)
        errors = folds.errors_by_degree(range(1, terms.degree + 1))
        return terms.up_to(1 + simplest_best(errors.mean(axis=0), float(y.var())))

    def _asked(self, x: Floats, degree: int) -> Terms:
        check_whole("degree", degree, lowest=1)
        terms = choose_terms(x, degree, min(MOST_TERMS_ON_REQUEST, len(x)), self.basis)
        if terms.degree < degree and has_higher_degree(x, terms):
            limit = (
                f"Degree {degree} has too many terms for {len(x):,} distinct points (at most one each, and "
                f"{MOST_TERMS_ON_REQUEST:,} in all), so degree {terms.degree} was fitted."
            )
            self.notes_.append(Caution(limit))
        return terms


def has_higher_degree(x: Floats, terms: Terms) -> bool:
    """Whether the next degree would add any term. It cannot add more than a term per column and present term."""
    return choose_terms(x, terms.degree + 1, len(terms.exponents) * (x.shape[1] + 1)).degree > terms.degree


def fit_polynomial(terms: Terms, x: Floats, y: Floats, solve: Solver) -> Polynomial:
    design = terms(x)
    weights = solve(add_ridge(design.T @ design, terms.basis)[None], ((y - y.mean()) @ design)[None])[0]
    weights[0] += y.mean()
    return Polynomial(terms, weights)


def merge_repeats(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The distinct points and their means, so that a run is never validated by a repeat of itself."""
    points, owner, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    return points, np.bincount(owner.ravel(), y) / counts


def check_whole(name: str, value: object, lowest: int) -> None:
    if not isinstance(value, int | np.integer) or value < lowest:
        raise PerfcastError(f"{name} must be a whole number of at least {lowest}, not {value!r}.")
