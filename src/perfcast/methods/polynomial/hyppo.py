"""HYPPO, the hybrid piecewise polynomial of Johnston, Zanin and Taufer, for surfaces with cliffs."""

from dataclasses import dataclass

from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.polynomial.form import LocalPolynomial
from perfcast.methods.polynomial.regressor import check_whole, merge_repeats
from perfcast.methods.polynomial.terms import choose_terms
from perfcast.support.arrays import Floats

MOST_LOCAL_TERMS = 60  # every query pays for a factorisation; 9 parameters at degree 2 fit
NEIGHBORS_PER_TERM = 2  # with fewer, the leave-one-out error is too noisy to choose a degree


@dataclass(eq=False, repr=False)
class HyppoRegressor(FormRegressor):
    """For each query, a polynomial on its nearest neighbours, its degree chosen by leave-one-out error.

    Distances are taken after min-max scaling. Repeats count as one neighbour, at their mean.

    Args:
        n_neighbors: By default, twice the number of terms of the highest degree.
        max_degree: The highest degree tried; degree 0 is the neighbours' mean. Above degree 1, a degree is left
            out if it has more than 60 terms, or more than the neighbours can check.
    """

    n_neighbors: int | None = None
    max_degree: int = 3

    def _fit_form(self, x: Floats, y: Floats) -> LocalPolynomial:
        check_whole("max_degree", self.max_degree, lowest=0)
        if self.n_neighbors is not None:
            check_whole("n_neighbors", self.n_neighbors, lowest=1)
        points, means = merge_repeats(x, y)
        available = min(self.n_neighbors or len(points), len(points))
        terms = choose_terms(points, self.max_degree, min(MOST_LOCAL_TERMS, available - 1), "monomial")
        neighbors = min(self.n_neighbors or NEIGHBORS_PER_TERM * len(terms.exponents), available)
        return LocalPolynomial(terms, terms.scaled(points), means, int(neighbors))
