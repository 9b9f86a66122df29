"""Polynomials: one for the whole space, or one for each query's neighbourhood."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats, Indices

BASES = ("legendre", "monomial")
LOCAL_CHUNK_CELLS = 2_000_000  # 16 MB for each intermediate matrix


@dataclass(frozen=True)
class Terms:
    """Products of one-dimensional polynomials, in order of total degree, so that each degree is a prefix."""

    low: Floats
    span: Floats
    exponents: Indices  # a row per term, a column per input
    basis: str  # Legendre polynomials on [-1, 1], or monomials on [0, 1]

    def __call__(self, x: Floats) -> Floats:
        return products(self.scaled(x), self.exponents, self.basis)

    def scaled(self, x: Floats) -> Floats:
        return (x - self.low) / self.span

    @property
    def degree(self) -> int:
        return int(self.exponents[-1].sum())

    def count(self, degree: int) -> int:
        return int(np.sum(self.exponents.sum(axis=1) <= degree))

    def up_to(self, degree: int) -> "Terms":
        return Terms(self.low, self.span, self.exponents[: self.count(degree)], self.basis)


def products(unit: Floats, exponents: Indices, basis: str) -> Floats:
    """Each term's value at points of the unit cube."""
    values = np.ones((len(exponents), len(unit)))
    for column, powers in zip(unit.T, exponents.T, strict=True):
        if basis == "legendre":
            table = np.polynomial.legendre.legvander(2 * column - 1, powers.max()).T
        else:
            table = np.polynomial.polynomial.polyvander(column, powers.max()).T
        for term in np.flatnonzero(powers):
            values[term] *= table[powers[term]]
    return values.T


@dataclass(frozen=True)
class Polynomial:
    terms: Terms
    weights: Floats

    def __call__(self, x: Floats) -> Floats:
        return in_chunks(lambda chunk: self.terms(chunk) @ self.weights, x)


@dataclass(frozen=True)
class LocalPolynomial:
    """HYPPO: least squares on each query's neighbours, at the degree with the least leave-one-out error."""

    terms: Terms
    points: Floats  # scaled to the unit cube
    values: Floats
    neighbors: int
    ridge: float = 1e-10  # neighbours on a grid often lie in a plane, which leaves some terms undetermined
    tie: float = 1e-10  # as a share of the neighbours' variance; a smaller gain is round-off

    def __call__(self, x: Floats) -> Floats:
        cells = max(len(self.points), 2 * self.neighbors * len(self.terms.exponents))
        return in_chunks(self._predict, self.terms.scaled(x), max(1, LOCAL_CHUNK_CELLS // cells))

    def _predict(self, queries: Floats) -> Floats:
        nearest = self._nearest(queries)
        design, at_query = self._local_terms(self.points[nearest], queries)
        level = self.values[nearest].mean(axis=1)
        values = self.values[nearest] - level[:, None]

        # One QR factorisation serves every degree: a prefix of the terms is a prefix of Q's columns.
        size, damping = design.shape[2], np.sqrt(self.ridge)
        penalty = np.broadcast_to(damping * np.eye(size), (len(queries), size, size))
        q = np.linalg.qr(np.concatenate([design, penalty], axis=1)).Q
        q, inverse_r = q[:, : self.neighbors], q[:, self.neighbors :] / damping
        shares = values[:, None, :] @ q
        in_degree = (self.terms.exponents.sum(axis=1)[:, None] <= np.arange(self.terms.degree + 1)).astype(float)
        residuals = values[:, :, None] - (q * shares) @ in_degree
        freedom = np.maximum(1 - q**2 @ in_degree, np.finfo(float).eps)
        errors = np.mean((residuals / freedom) ** 2, axis=1)

        good_enough = errors.min(axis=1) + self.tie * values.var(axis=1)
        degrees = np.argmax(errors <= good_enough[:, None], axis=1)
        by_degree = ((at_query[:, None, :] @ inverse_r) * shares)[:, 0] @ in_degree
        return np.asarray(level + by_degree[np.arange(len(queries)), degrees])

    def _nearest(self, queries: Floats) -> Indices:
        # In single precision, the round-off that depends on a chunk's size cannot reorder a grid's equal distances.
        squares = np.sum(self.points**2, axis=1) + (1 + np.sum(queries**2, axis=1))[:, None]
        distances = (squares - 2 * queries @ self.points.T).astype(np.float32)
        return np.argpartition(distances, self.neighbors - 1, axis=1)[:, : self.neighbors]

    def _local_terms(self, around: Floats, queries: Floats) -> tuple[Floats, Floats]:
        """The terms at the neighbours and at the query, centred on each neighbourhood and scaled to its size."""
        offsets = np.concatenate([around, queries[:, None]], axis=1) - around.mean(axis=1, keepdims=True)
        radius = np.abs(offsets[:, :-1]).max(axis=(1, 2), keepdims=True)
        local = offsets / np.where(radius > 0, radius, 1.0)
        table = products(local.reshape(-1, local.shape[2]), self.terms.exponents, "monomial")
        table = table.reshape(*local.shape[:2], len(self.terms.exponents))
        return table[:, :-1], table[:, -1]
