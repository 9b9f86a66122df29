"""The values of one parameter at which predictions are tabulated, as a tree from coarse to fine."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcast.support.arrays import Floats, Indices

NONE = -1
FINEST = 1e-5  # the distance between knots, as a share of the measured range
HAIR = 1e-9  # relative: the distance of the knots on either side of a jump


@dataclass(frozen=True)
class Domain:
    """What a reader can type for one parameter. A category's values are its codes."""

    name: str
    start: float  # a measured value
    measured: list[float]
    stops: list[float]  # the ends of the measured range, and ever further values on both sides
    jumps: frozenset[float] = frozenset()  # where the model is not continuous
    is_category: bool = False
    is_log: bool = False
    is_integer: bool = False  # in the runs
    is_count: bool = False  # so that a fraction means nothing

    def place(self, values: Floats | float) -> Floats:
        """The coordinate along which predictions are interpolated."""
        return np.log(values) if self.is_log else np.asarray(values)

    def value_at(self, places: Floats | float) -> Floats:
        return np.exp(places) if self.is_log else np.asarray(places)


class Knot(NamedTuple):
    """Its weight rises from 0 at `lower` to 1 at `value`, and falls to 0 at `upper`. Towards infinity it stays 1.

    The weight is a hat where the model may have a kink, and a parabola between such values, which needs fewer knots.
    """

    lower: float
    value: float
    upper: float
    left: int  # the coarser knots on either side, between which its value is first guessed
    right: int
    far: int  # the other end of its parent, if that is a parabola
    left_share: float  # of that guess
    right_share: float
    far_share: float
    parent: int
    elder: int  # the nearest ancestor that is not beside a jump
    is_beside_jump: bool = False
    is_parabola: bool = False
    is_too_fine: bool = False  # to be worth a node


class Knots:
    """Knot 0 is the start. The others are made when they are first asked for."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self._children = domain, dict[int, list[int]]()
        self._landmarks = sorted({*domain.measured, *domain.jumps})
        self._span = float(np.ptp(domain.place(np.array(domain.measured)))) or 1.0
        self._table = np.empty((0, len(Knot._fields)))
        self.all = [Knot(-math.inf, domain.start, math.inf, NONE, NONE, NONE, 0, 0, 0, NONE, NONE)]

    def column(self, field: str) -> Floats:
        if len(self._table) < len(self.all):
            self._table = np.vstack([self._table, self.all[len(self._table) :]])
        return self._table[:, Knot._fields.index(field)]

    def children(self, index: int) -> list[int]:
        if index not in self._children:
            new = self._levels(index) if self.domain.is_category else self._halves(index)
            self._children[index] = list(range(len(self.all), len(self.all) + len(new)))
            self.all += new
        return self._children[index]

    def weights(self, knots: Indices, values: Floats) -> NDArray[np.float32]:
        """(knots, values)."""
        ends = np.column_stack([self.column(field)[knots] for field in ("lower", "value", "upper")])
        with np.errstate(invalid="ignore"):
            lower, peak, upper = np.where(np.isinf(ends), np.nan, self.domain.place(ends)).T[..., None]
        places = self.domain.place(values)
        rising, falling = (places - lower) / (peak - lower), (upper - places) / (upper - peak)
        hats, is_parabola = np.fmin(np.fmin(rising, falling), 1), self.column("is_parabola")[knots, None]
        return np.asarray(np.where(is_parabola, rising * falling, hats).clip(0), dtype=np.float32)

    def _levels(self, index: int) -> list[Knot]:
        others = [code for code in self.domain.measured if code != self.domain.start and index == 0]
        return [Knot(code - 0.5, code, code + 0.5, 0, NONE, NONE, 1, 0, 0, 0, 0) for code in others]

    def _halves(self, index: int) -> list[Knot]:
        knot, stops, new = self.all[index], self.domain.stops, []
        for left, right, far in ((knot.left, index, knot.right), (index, knot.right, knot.left)):
            lower = -math.inf if left == NONE else self.all[left].value
            upper = math.inf if right == NONE else self.all[right].value
            beside, is_parabola = self._beside_jump(lower, upper), False
            if left == NONE:
                value = max((stop for stop in stops if stop < upper), default=None)
            elif right == NONE:
                value = min((stop for stop in stops if stop > lower), default=None)
            elif (value := self._landmark(lower, upper)) is None:
                value = self._middle(lower, upper) if (is_parabola := beside is None) else beside
            if value is not None:
                elder = knot.elder if knot.is_beside_jump else index
                others = (left, right, far if knot.is_parabola else NONE)
                kind = (value == beside, is_parabola, self._is_too_fine(lower, upper))
                new.append(Knot(lower, value, upper, *others, *self._shares(value, others), index, elder, *kind))
        return new

    def _shares(self, value: float, knots: tuple[int, int, int]) -> tuple[float, float, float]:
        """Of each knot in the polynomial through them, at this value: Lagrange's weights."""
        place = math.log if self.domain.is_log else float
        places = {knot: place(self.all[knot].value) for knot in knots if knot != NONE}
        shares = {
            knot: math.prod((place(value) - at) / (own - at) for other, at in places.items() if other != knot)
            for knot, own in places.items()
        }
        left, right, far = (shares.get(knot, 0.0) for knot in knots)
        return left, right, far

    def _landmark(self, lower: float, upper: float) -> float | None:
        inside = self._landmarks[bisect_right(self._landmarks, lower) : bisect_left(self._landmarks, upper)]
        return inside[len(inside) // 2] if inside else None

    def _beside_jump(self, lower: float, upper: float) -> float | None:
        for end, other, direction in ((lower, upper, 1), (upper, lower, -1)):
            if end in self.domain.jumps and math.isfinite(other):
                gap = HAIR * (abs(end) or 1.0)
                value = math.floor(end * direction + 1) * direction if self.domain.is_count else end + direction * gap
                if lower < value < upper:
                    return value
        return None

    def _middle(self, lower: float, upper: float) -> float | None:
        """The roundest value near the middle, since readers type round values."""
        first, last = self.domain.place(np.array([lower, upper])).tolist()
        middle, digits = float(self.domain.value_at((first + last) / 2)), range(1, 13)
        if self.domain.is_integer and lower < round(middle) < upper:
            middle = round(middle)
        elif self.domain.is_count or upper - lower < 2 * HAIR * abs(upper):
            return None
        rounded = (float(f"{middle:.{count}g}") for count in digits)
        least, most = self.domain.value_at(first + (last - first) * np.array([0.4, 0.6])).tolist()
        return next((value for value in rounded if least < value < most), middle)

    def _is_too_fine(self, lower: float, upper: float) -> bool:
        if math.isinf(upper - lower) or (self.domain.is_integer and upper - lower > 1):
            return False
        return float(np.ptp(self.domain.place(np.array([lower, upper])))) <= FINEST * self._span
