"""Decision trees as flat arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats

CELLS_PER_CHUNK = 2**14  # points x trees: small enough for the cache


class Tree(NamedTuple):
    """Arrays by node, with the root first. A leaf's `left` is negative."""

    feature: NDArray[Any]
    threshold: NDArray[Any]
    left: NDArray[Any]
    right: NDArray[Any]
    value: NDArray[Any]

    @classmethod
    def of_scikit(cls, estimator: Any) -> "Tree":
        tree = estimator.tree_
        return cls(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value.ravel())


@dataclass(frozen=True)
class Forest:
    """The mean of its trees, times `gain`, plus `offset`. A point goes left where feature <= threshold."""

    roots: NDArray[np.int32]  # (trees,), or (forests, trees) for forests whose means add up
    feature: NDArray[np.int32]  # negative at a leaf
    number: Floats  # a split's threshold, or a leaf's value
    children: NDArray[np.int32]  # left and right, by node. They come after it, and a leaf's are 0
    gain: float = 1.0
    offset: float = 0.0
    trimmed: int = 0  # how many of the lowest and of the highest trees the mean leaves out

    def __post_init__(self) -> None:
        """A damaged file must fail as it loads, though one prediction visits few of the nodes."""
        splits = np.flatnonzero(self.feature >= 0)
        below = self.children.reshape(len(self.feature), 2)[splits]
        astray = (below <= splits[:, None]) | (below >= len(self.feature))
        if len(self.number) != len(self.feature) or astray.any() or np.count_nonzero(self.children) != below.size:
            raise ValueError("a tree's links do not lead down to its leaves")

    @cached_property
    def _columns(self) -> int:
        return int(self.feature.max()) + 1

    @classmethod
    def of(cls, trees: Iterable[Tree], *, gain: float = 1.0, offset: float = 0.0, trimmed: int = 0) -> "Forest":
        trees = list(trees)
        roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])]).astype(np.int32)
        feature = np.concatenate([np.where(tree.left < 0, -1, tree.feature) for tree in trees])
        number = np.concatenate([np.where(tree.left < 0, tree.value, tree.threshold) for tree in trees])
        children = [np.column_stack([tree.left, tree.right]) + root for tree, root in zip(trees, roots, strict=True)]
        links = np.where(feature[:, None] < 0, 0, np.concatenate(children)).astype(np.int32)
        return cls(roots, feature.astype(np.int32), number.astype(float), links, gain, offset, trimmed)

    @classmethod
    def weighted_sum(cls, forests: Sequence["Forest"], weights: Floats) -> "Forest":
        """Of plain means of equally many trees. For one point, walking them at once is far quicker."""
        starts = np.cumsum([0, *(len(forest.feature) for forest in forests[:-1])], dtype=np.int32)
        parts = [
            (
                own.roots[None] + start,
                own.feature,
                np.where(own.feature < 0, weight * own.number, own.number),
                np.where(own.children > 0, own.children + start, 0),
            )
            for own, weight, start in zip(forests, weights, starts, strict=True)
        ]
        roots, feature, number, children = map(np.concatenate, zip(*parts, strict=True))
        return cls(roots, feature, number, children)

    def __call__(self, x: Floats) -> Floats:
        if self._columns > x.shape[1]:
            raise ValueError("a tree splits on a column that does not exist")
        return in_chunks(self._predict, x, max(1, CELLS_PER_CHUNK // self.roots.size))

    def _predict(self, x: Floats) -> Floats:
        limit = np.finfo(np.float32).max
        cells = np.clip(x, -limit, limit).astype(np.float32).ravel()  # as the libraries that grew the trees compare
        trees, children = self.roots.size, self.children.ravel()
        # Finding the walks that have ended costs more than a step, so it waits for the depth of a balanced tree.
        levels = max((len(self.feature) // trees).bit_length() - 1, 1)
        ends, moving = np.empty(len(x) * trees, np.intp), np.arange(len(x) * trees)
        row, tree = np.divmod(moving, trees)
        nodes, row_start = self.roots.take(tree).astype(np.intp), row * x.shape[1]
        while moving.size:
            for _ in range(levels):
                right = cells[row_start + self.feature[nodes]] > self.number[nodes]
                nodes = np.maximum(nodes, children[nodes + nodes + right])  # a walk stays at its leaf
            ends[moving] = nodes
            kept = (self.feature[nodes] >= 0).nonzero()[0]
            moving, nodes, row_start = moving[kept], nodes[kept], row_start[kept]
        leaves = self.number[ends].reshape(len(x), *np.atleast_2d(self.roots).shape)
        if self.trimmed:
            leaves = np.sort(leaves)[..., self.trimmed : -self.trimmed]
        return np.asarray(leaves.sum(axis=(1, 2)) / leaves.shape[2] * self.gain + self.offset)
