"""Which terms of a total-degree polynomial the points can tell apart."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from perfcast.methods.polynomial.form import BASES, Terms
from perfcast.support.arrays import Floats, Indices, Mask
from perfcast.support.errors import unknown

COLLINEAR = 1e-7  # the share of a column's spread that the columns before it must leave unexplained

Factors = tuple[int, ...]  # a term as the columns that it multiplies, in order: (0, 0, 1) is x₀²x₁


def choose_terms(x: Floats, degree: int, most_terms: int, basis: str = "legendre") -> Terms:
    """Whole degrees up to `degree`, while they fit in `most_terms`. Degree 1 is always kept.

    A term that only repeats others is left out: a power of k or more of a column with k values, a column that
    is linear in earlier ones, and a product of two-valued columns that lack one of their four combinations,
    as the one-hot columns of a category do.
    """
    if basis not in BASES:
        raise unknown("basis", basis, BASES)
    low, span = x.min(axis=0), np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1.0)
    unit = (x - low) / span
    highest = np.array([len(np.unique(column)) - 1 for column in unit.T]) * _independent(unit)
    exclusive = _exclusive(unit, highest == 1)

    kept: list[Factors] = [()]
    layer = kept.copy()
    for step in range(degree):
        room = max(most_terms - len(kept), 0) if step else x.shape[1]
        layer = list(islice(_next_degree(layer, highest, exclusive), room + 1))
        if not 0 < len(layer) <= room:
            break
        kept += layer
    exponents = np.array([[factors.count(column) for column in range(x.shape[1])] for factors in kept], dtype=np.intp)
    return Terms(low, span, exponents, basis)


def _next_degree(layer: list[Factors], highest: Indices, exclusive: list[set[int]]) -> Iterator[Factors]:
    for factors in layer:
        for column in range(factors[-1] if factors else 0, len(highest)):
            if factors.count(column) < highest[column] and exclusive[column].isdisjoint(factors):
                yield (*factors, column)


def _independent(unit: Floats) -> Mask:
    directions = np.empty((0, len(unit)))
    independent = np.zeros(unit.shape[1], dtype=bool)
    for place, column in enumerate((unit - unit.mean(axis=0)).T):
        left = column - (directions @ column) @ directions
        left -= (directions @ left) @ directions  # a second pass removes the round-off of the first
        if np.linalg.norm(left) > COLLINEAR * np.linalg.norm(column):
            directions = np.vstack([directions, left / np.linalg.norm(left)])
            independent[place] = True
    return independent


def _exclusive(unit: Floats, two_valued: Mask) -> list[set[int]]:
    """For each column, the two-valued columns whose product with it adds nothing."""
    places = np.flatnonzero(two_valued)
    on, off = unit[:, places], 1 - unit[:, places]
    rarest = np.minimum.reduce([on.T @ on, on.T @ off, off.T @ on, off.T @ off])
    partners = {place: set(places[row == 0].tolist()) for place, row in zip(places.tolist(), rarest, strict=True)}
    return [partners.get(column, set()) for column in range(unit.shape[1])]
