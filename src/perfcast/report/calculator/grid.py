"""A locally refined sparse grid: a function as a sum of products of hats and parabolas.

A node is one knot of each parameter. Its surplus is what the coarser nodes leave unexplained there, so where
parameters act independently, few nodes combine them. assets/table.js works out the same sum.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfcast.report.calculator.knots import NONE, Domain, Knots
from perfcast.support.arrays import Floats, Indices, Mask

NODES_AT_ONCE = 256


class SparseGrid:
    """`nodes` is (nodes, parameters), and holds every node's parents too."""

    def __init__(self, domains: list[Domain]) -> None:
        self.axes = [Knots(domain) for domain in domains]
        self.nodes: Indices = np.empty((0, len(domains)), dtype=np.intp)
        self._multipliers = np.random.default_rng(0).integers(2**63, size=len(domains))  # they hash a node
        self._index = pd.Index(self._keys(self.nodes))

    def add(self, nodes: Indices) -> None:
        self.nodes = np.vstack([self.nodes, nodes])
        self._index = pd.Index(self._keys(self.nodes))

    def find(self, nodes: Indices) -> Indices:
        """Each one's row, or -1."""
        return np.asarray(self._index.get_indexer(pd.Index(self._keys(nodes))))

    def of_knots(self, nodes: Indices, field: str) -> Floats:
        """(nodes, parameters): a field of each node's knots."""
        return np.column_stack([nodes[:, :0], *(a.column(field)[k] for a, k in zip(self.axes, nodes.T, strict=True))])

    def is_inside(self, points: Floats) -> Mask:
        """Within the measured ranges."""
        low, high = ([axis.domain.measured[end] for axis in self.axes] for end in (0, -1))
        return np.asarray(((low <= points) & (points <= high)).all(axis=1))

    def relatives(self, nodes: Indices, axis: int, field: str) -> Indices:
        """The nodes with one knot replaced by its `parent`, `elder`, `left`, `right` or `far`, which may be NONE."""
        moved = nodes.copy()
        moved[:, axis] = self.axes[axis].column(field)[nodes[:, axis]]
        return moved

    def children(self, nodes: Indices, axis: int) -> tuple[Indices, Indices]:
        """The next finer nodes along one parameter, and for each the row of its parent."""
        knots, place = np.unique(nodes[:, axis], return_inverse=True)
        lists = [self.axes[axis].children(knot) for knot in knots.tolist()]
        counts, firsts = (np.array(own, dtype=np.intp)[place] for own in ([*map(len, lists)], _firsts(lists)))
        rows = np.repeat(np.arange(len(nodes)), counts)
        finer = nodes[rows]
        finer[:, axis] = firsts[rows] + np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        return finer, rows

    def first_of_each(self, nodes: Indices) -> Mask:
        return ~pd.Index(self._keys(nodes)).duplicated()

    def with_missing_parents(self, nodes: Indices) -> Indices:
        found, new = nodes[:0], nodes
        while len(new):
            both = np.vstack([found, new[self.find(new) < 0]])
            both = both[self.first_of_each(both)]
            found, new = both, np.vstack([nodes[:0], *self._parents(both[len(found) :])])
        return found

    def outermost(self, nodes: Indices) -> Indices:
        """Without those that lie within another of them."""
        keys, kept = self._keys(nodes), np.ones(len(nodes), dtype=bool)
        for axis in range(len(self.axes)):
            kept &= ~np.isin(self._keys(self.relatives(nodes, axis, "parent")), keys)
        return nodes[kept]

    def surpluses(self, values: Floats) -> Floats:
        """From the function's (nodes, outputs) values, one parameter at a time."""
        for axis, knots in enumerate(self.axes):
            padded = np.vstack([values, 0 * values[:1]])
            for side in ("left", "right", "far"):
                share = knots.column(f"{side}_share")[self.nodes[:, [axis]]]
                values = values - share * padded[self.find(self.relatives(self.nodes, axis, side))]
        return values

    def weights(self, nodes: Indices, points: Floats) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """In blocks of (nodes, points)."""
        used = [np.unique(knots, return_inverse=True) for knots in nodes.T]
        own = [axis.weights(knots, values) for axis, (knots, _), values in zip(self.axes, used, points.T, strict=True)]
        for start in range(0, len(nodes), NODES_AT_ONCE):
            rows = slice(start, start + NODES_AT_ONCE)
            block = np.ones((len(nodes[rows]), len(points)), dtype=np.float32)
            for weights, (_, places) in zip(own, used, strict=True):
                block *= weights[places[rows]]
            yield rows, block

    def covers(self, nodes: Indices, points: Floats) -> NDArray[np.uint8]:
        """(nodes, points) as packed bits: whether the node has any weight there."""
        bits = np.tile(np.packbits(np.ones(len(points), dtype=bool)), (len(nodes), 1))
        for axis, own, values in zip(self.axes, nodes.T, points.T, strict=True):
            knots, places = np.unique(own, return_inverse=True)
            lower, upper = (axis.column(end)[knots, None] for end in ("lower", "upper"))
            bits &= np.packbits((lower < values) & (values < upper), axis=1)[places]
        return bits

    def _parents(self, nodes: Indices) -> Iterator[Indices]:
        for axis in range(len(self.axes)):
            parents = self.relatives(nodes, axis, "parent")
            yield parents[parents[:, axis] != NONE]

    def _keys(self, nodes: Indices) -> Indices:
        return nodes @ self._multipliers


def _firsts(lists: list[list[int]]) -> list[int]:
    return [own[0] if own else 0 for own in lists]
