"""Decision trees as flat arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats

CELLS_PER_CHUNK = 2**16  # points x trees: small enough for the cache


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

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]  # negative at a leaf
    number: Floats  # a split's threshold, or a leaf's value
    children: NDArray[np.int32]  # left and right, by node
    gain: float = 1.0
    offset: float = 0.0
    trimmed: int = 0  # how many of the lowest and of the highest trees the mean leaves out

    def __post_init__(self) -> None:
        """A damaged file must fail as it loads, though one prediction visits few of the nodes."""
        splits = np.flatnonzero(self.feature >= 0)
        below = self.children.reshape(len(self.feature), 2)[splits]
        if len(self.number) != len(self.feature) or np.any((below <= splits[:, None]) | (below >= len(self.feature))):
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

    def __call__(self, x: Floats) -> Floats:
        if self._columns > x.shape[1]:
            raise ValueError("a tree splits on a column that does not exist")
        return in_chunks(self._predict, x, max(1, CELLS_PER_CHUNK // len(self.roots)))

    def _predict(self, x: Floats) -> Floats:
        limit = np.finfo(np.float32).max
        cells = np.clip(x, -limit, limit).astype(np.float32).ravel()  # as the libraries that grew the trees compare
        trees = len(self.roots)
        nodes = np.tile(self.roots, len(x))
        row_start = np.repeat(np.arange(len(x)) * x.shape[1], trees)
        moving = np.flatnonzero(self.feature[nodes] >= 0)
        while moving.size:
            here = nodes[moving]
            right = cells[row_start[moving] + self.feature[here]] > self.number[here]
            nodes[moving] = below = self.children.ravel()[2 * here + right]
            moving = moving[self.feature[below] >= 0]
        leaves = self.number[nodes].reshape(len(x), trees)
        if self.trimmed:
            leaves = np.sort(leaves, axis=1)[:, self.trimmed : -self.trimmed]
        return np.asarray(leaves.mean(axis=1) * self.gain + self.offset)
