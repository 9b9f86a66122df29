"""Categories with too many levels to give each its own unknowns. A level is seen as one number, its mean effect."""

from dataclasses import replace

import numpy as np

from perfcast.methods.common.sample import Sample
from perfcast.methods.memory.form import MemorySpace
from perfcast.support.arrays import Floats, row_places

MOST_LEVELS = 16  # that have their own unknowns, of all categories together
SWEEPS = 10


def with_effects(space: MemorySpace, runs: Sample, x: Floats) -> tuple[MemorySpace, dict[int, Floats]]:
    """Also, by column, the effect at each of `x` as the other runs show it. A run's own would hide its error."""
    counts = {column: len(axis.knots) for column, axis in enumerate(space.axes) if axis.is_category}
    order = sorted(counts, key=counts.__getitem__)
    totals = np.cumsum([counts[column] for column in order])
    if not (crowded := [column for column, total in zip(order, totals, strict=True) if total > MOST_LEVELS]):
        return space, {}
    design = replace(space, used=[column for column in space.used if column not in crowded]).inputs(runs.x)
    codes = {column: np.searchsorted(space.axes[column].knots, runs.x[:, column]) for column in crowded}
    effects = [np.zeros(counts[c] if c in crowded else 0) for c in range(len(space.axes))]
    inverse, left = np.linalg.pinv(design), runs.y
    for _ in range(SWEEPS):
        left = left - design @ (inverse @ left)
        for column, code in codes.items():
            step = np.bincount(code, left) / np.bincount(code)
            effects[column] += step
            left = left - step[code]
    space, place, unseen = replace(space, effects=effects), row_places(x, runs.x), {}
    for column, code in codes.items():
        others = np.bincount(code)[code] - 1
        without = np.where(others > 0, effects[column][code] - left / np.maximum(others, 1), 0)
        unseen[column] = np.where(place >= 0, without[place], space.block(column, x[:, column])[:, 0])
    return space, unseen
