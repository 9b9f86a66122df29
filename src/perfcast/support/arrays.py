"""The array types that the package passes around, and comparisons of their rows."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def squared_distances(a: Floats, b: Floats) -> Floats:
    return lifted_distances(lifted(a), lifted(b))


def lifted(rows: Floats) -> Floats:
    """Each row, then 1 and its squared length."""
    squares = np.einsum("...j,...j->...", rows, rows)[..., None]
    return np.concatenate([rows, np.ones(squares.shape), squares], axis=-1)


def lifted_distances(a: Floats, b: Floats) -> Floats:
    """Between lifted rows, the squared distances |a|² - 2ab + |b|², as one product."""
    squares = np.concatenate([-2 * a[..., :-2], a[..., :-3:-1]], axis=-1) @ b.mT
    return np.asarray(np.abs(squares, out=squares))  # round-off may leave a zero negative


def row_places(rows: Floats, among: Floats) -> Indices:
    """Where each row first is in `among`; -1 if nowhere."""
    _, first, code = np.unique(np.vstack([among, rows]) + 0.0, axis=0, return_index=True, return_inverse=True)
    return np.where(first < len(among), first, -1)[code.ravel()[len(among) :]]
