"""The evaluation protocols. Each can be the `cv` of scikit-learn's model selection."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from perfcast.support.arrays import Indices

Split = tuple[Indices, Indices]  # the training rows, and the test rows
HELD_OUT_SCALES = 0.25  # the paper tests on the largest quarter of its runs


@dataclass(frozen=True)
class RandomShare:
    """Train on a random share of the configurations. With one seed, a smaller share lies within a larger one."""

    share: float = 0.2
    n_splits: int = 10
    seed: int = 0

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return self.n_splits

    def split(self, X: ArrayLike, y: object = None, groups: ArrayLike | None = None) -> Iterator[Split]:
        """Rows of one group stay together. Without `groups`, equal rows of X do."""
        distinct, owner = np.unique(np.asarray(X if groups is None else groups), axis=0, return_inverse=True)
        rng = np.random.default_rng(self.seed)
        for _ in range(self.n_splits):
            trains = rng.permutation(len(distinct))[owner.ravel()] < round(self.share * len(distinct))
            yield np.flatnonzero(trains), np.flatnonzero(~trains)


@dataclass(frozen=True)
class LargestScales:
    """Train on scales up to a limit, and test beyond it. By default the largest quarter of the scales is held out."""

    up_to: float | None = None

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return 1

    def split(self, X: object, y: object, groups: ArrayLike) -> Iterator[Split]:
        """`groups` holds each row's scale, such as its number of processes."""
        scales = np.asarray(groups, dtype=float)
        distinct = np.unique(scales)
        first_held_out = distinct[-max(1, round(HELD_OUT_SCALES * len(distinct)))]
        trains = scales < first_held_out if self.up_to is None else scales <= self.up_to
        yield np.flatnonzero(trains), np.flatnonzero(~trains)
