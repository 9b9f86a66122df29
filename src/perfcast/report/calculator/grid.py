"""A function and its interval on a grid, and how far reading between the knots is from the function itself.

The grid has every combination of the axes' knots. It holds the value's logarithm, and the squares of the interval's
reach on either side, since independent uncertainties add up in those. assets/table.js reads it in the same way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats, Indices, Mask

TOLERANCE, SHARE_OF_REACH = 0.02, 0.1  # an answer may be off by the larger of these
LONGEST_REACH = 30.0  # as a logarithm, of an interval that ends at zero
NEGLIGIBLE_LOW = -np.log(TOLERANCE)  # a low that far down is as good as zero beside the prediction
DECIMALS = 4

Function = Callable[[Floats], Floats]  # from (points, axes) to (points, 3): the value, its low and its high; or NaN


@dataclass(frozen=True)
class GridAxis:
    name: str
    knots: Floats  # rising; of a category, its codes
    measured: Floats
    is_log: bool = False
    is_count: bool = False  # so that a fraction means nothing
    is_stepped: bool = False  # within the measured range, nothing can be read between the knots
    lone: tuple[float, ...] = ()  # knots that say nothing of their neighbours, as a fast power of two does not

    def place(self, values: Floats) -> Floats:
        return np.log(values) if self.is_log else values

    def cells(self, values: Floats) -> tuple[Indices, Indices, Floats]:
        """The knots below and above each value, and its share of the way between them. At a knot, both are that."""
        usable, own = np.flatnonzero(~np.isin(self.knots, self.lone)), np.searchsorted(self.knots, values)
        position = np.interp(self.place(values), self.place(self.knots[usable]), np.arange(len(usable)))
        is_knot = np.isin(values, self.knots)
        lower, upper = (np.where(is_knot, own, usable[end(position).astype(np.intp)]) for end in (np.floor, np.ceil))
        return lower, upper, np.where(is_knot, 0, position % 1)

    def is_inside(self, values: Floats) -> Mask:
        return np.asarray((self.measured[0] <= values) & (values <= self.measured[-1]))

    def drawn(self, count: int, rng: np.random.Generator) -> Floats:
        """Measured values, values between them, and values beyond them on either side."""
        first, low, high, last = self.place(np.array([self.knots[0], *self.measured[[0, -1]], self.knots[-1]]))
        share, kind = rng.random(count), rng.choice(4, count, p=[0.25, 0.3, 0.35, 0.1])
        places = [low, low + share * (high - low), high + share * (last - high), low - share * (low - first)]
        values = np.exp(np.choose(kind, places)) if self.is_log else np.choose(kind, places)
        values = (values.round() if self.is_count else values).clip(self.knots[0], self.knots[-1])
        values = np.where(kind == 0, rng.choice(self.measured, count), values)
        return np.where(self.is_stepped & self.is_inside(values), self.knots[self.cells(values)[0]], values)


@dataclass(frozen=True)
class LookupGrid:
    axes: list[GridAxis]
    scale: TargetScale
    values: Floats  # (knots of each axis..., 3), packed

    @classmethod
    def of(
        cls, function: Function, axes: list[GridAxis], scale: TargetScale, coarser: "LookupGrid | None" = None
    ) -> "LookupGrid":
        """A `coarser` grid of the same function saves working out its values again."""
        shape = [len(axis.knots) for axis in axes]
        values, is_new = np.empty((*shape, 3)), np.ones(shape, dtype=bool)
        if coarser:
            known = np.ix_(*(np.searchsorted(a.knots, b.knots) for a, b in zip(axes, coarser.axes, strict=True)))
            values[known], is_new[known] = coarser.values, False
        knots = [axis.knots[own] for axis, own in zip(axes, np.argwhere(is_new).T, strict=True)]
        values[is_new] = packed(function(np.column_stack([np.empty((is_new.sum(), 0)), *knots])), scale)
        return cls(axes, scale, values)

    def __call__(self, points: Floats) -> Floats:
        """(points, 3), packed."""
        cells, total = [axis.cells(values) for axis, values in zip(self.axes, points.T, strict=True)], np.zeros(1)
        sides = [[(low, 1 - share), (high, share)][: 1 + int(share.any())] for low, high, share in cells]
        for corner in product(*sides):
            weights = np.prod([np.ones(len(points)), *(weight for _, weight in corner)], axis=0)
            total = total + weights[:, None] * self.values[tuple(knots for knots, _ in corner)]
        return np.asarray(total)

    def errors(self, function: Function, points: Floats) -> Floats:
        return errors(self(points), packed(function(points), self.scale))

    def blame(self, function: Function, points: Floats) -> Indices:
        """For each point, the axis along which reading between the knots is furthest off."""
        truth, found = packed(function(points), self.scale), []
        for column, axis in enumerate(self.axes):
            *ends, shares = axis.cells(points[:, column])
            moved = np.tile(points, (2, 1))
            moved[:, column] = axis.knots[np.concatenate(ends)]
            lower, upper = np.split(packed(function(moved), self.scale), 2)
            found.append(errors(lower + shares[:, None] * (upper - lower), truth))
        return np.asarray(np.argmax(found, axis=0))


def packed(band: Floats, scale: TargetScale) -> Floats:
    scaled = scale.forward(band)
    reaches = np.abs(scaled[:, 1:] - scaled[:, :1]).clip(max=LONGEST_REACH)
    values = np.column_stack([scaled[:, 0].round(DECIMALS), reaches.round(DECIMALS) ** 2])
    return np.where(np.isfinite(band).all(axis=1, keepdims=True), values, np.nan)


def errors(found: Floats, truth: Floats) -> Floats:
    """Of packed values: the worst of the three ends, where 1 is the most that is accepted. 0 without an answer."""
    off, reaches = found[..., :1] - truth[..., :1], np.sqrt(truth[..., 1:])
    below, above = (np.sqrt(found[..., [side]]) for side in (1, 2))
    low = off - below.clip(max=NEGLIGIBLE_LOW) + reaches[..., :1].clip(max=NEGLIGIBLE_LOW)
    ends = np.concatenate([off, low, off + above - reaches[..., 1:]], axis=-1)
    allowed = np.maximum(np.log1p(TOLERANCE), SHARE_OF_REACH * reaches[..., [1, 0, 1]])
    return np.where(np.isnan(found[..., 0]), 0, np.nan_to_num(np.abs(ends / allowed).max(axis=-1), nan=np.inf))
