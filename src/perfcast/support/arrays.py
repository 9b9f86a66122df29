"""The array types that the package passes around, and comparisons of their rows."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def squared_distances(a: Floats, b: Floats) -> Floats:
    """|a|² - 2ab + |b|², as one product."""
    left = np.column_stack([-2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a))])
    squares = left @ np.column_stack([b, np.ones(len(b)), np.einsum("ij,ij->i", b, b)]).T
    return np.asarray(np.abs(squares, out=squares))  # round-off may leave a zero negative


def row_places(rows: Floats, among: Floats) -> Indices:
    """Where each row first is in `among`; -1 if nowhere."""
    _, first, code = np.unique(np.vstack([among, rows]) + 0.0, axis=0, return_index=True, return_inverse=True)
    return np.where(first < len(among), first, -1)[code.ravel()[len(among) :]]
