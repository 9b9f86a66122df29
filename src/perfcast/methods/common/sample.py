"""The data that the default method's parts learn from."""

from dataclasses import dataclass

import numpy as np

from perfcast.support.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Sample:
    x: Floats  # a row per configuration
    y: Floats  # on the target's scale
    variance: Floats  # of each y, as far as it is known: from repeats, and from being an outlier

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | Mask) -> "Sample":
        return Sample(self.x[rows], self.y[rows], self.variance[rows])

    def thinned(self, count: int, rng: np.random.Generator) -> Indices:
        """At most `count` rows, among them the extremes and the rare levels of every column."""
        if len(self) <= count:
            return np.arange(len(self))
        order = rng.permutation(len(self))
        needed = []
        for column in self.x[order].T:
            _, first = np.unique(column, return_index=True)
            needed.append(first if len(first) <= count // 2 else first[[0, -1]])
        places = np.unique(np.concatenate(needed))
        return np.sort(order[np.r_[places, np.delete(np.arange(len(self)), places)][:count]])


def folds(rows: int, count: int, rng: np.random.Generator) -> list[Mask]:
    """The rows that each fold holds out."""
    fold = rng.permutation(rows) % count
    return [fold == place for place in range(min(count, rows))]
