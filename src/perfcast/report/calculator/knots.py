"""The values of one parameter at which predictions are tabulated, as a tree from coarse to fine."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcast.support.arrays import Floats, Indices

NONE = -1
NARROW, FINEST = 1e-2, 1e-5  # distances between knots, as shares of the measured range
HAIR = 1e-9  # relative: the distance of the knots on either side of a jump
BETWEEN, FRACTION, BELOW = 0.85, 0.1, 0.3  # each makes a knot less likely to be asked for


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
    fading: float = 1.0  # of the readers' interest, at each stop beyond the runs

    def place(self, values: Floats | float) -> Floats:
        """The coordinate along which predictions are interpolated."""
        return np.log(values) if self.is_log else np.asarray(values)

    def value_at(self, places: Floats | float) -> Floats:
        return np.exp(places) if self.is_log else np.asarray(places)


class Knot(NamedTuple):
    """Its weight rises from 0 at `lower` to 1 at `value`, and falls to 0 at `upper`. Towards infinity it stays 1."""

    lower: float
    value: float
    upper: float
    left: int  # the coarser knots on either side, between which its value is first guessed
    right: int
    left_share: float  # of that guess
    parent: int
    elder: int  # the nearest ancestor that is not beside a jump
    is_beside_jump: bool
    interest: float  # 1 at a measured value, and 0 where it is too close to its neighbours to be worth a node


class Knots:
    """Knot 0 is the start. The others are made when they are first asked for."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self._children = domain, dict[int, list[int]]()
        self._landmarks = sorted({*domain.measured, *domain.jumps})
        self._span = float(np.ptp(domain.place(np.array(domain.measured)))) or 1.0
        self._table = np.empty((0, len(Knot._fields)))
        self.all = [Knot(-math.inf, domain.start, math.inf, NONE, NONE, 0.0, NONE, NONE, False, 1.0)]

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
        sides = np.fmin((places - lower) / (peak - lower), (upper - places) / (upper - peak))
        return np.asarray(np.fmin(sides, 1).clip(0), dtype=np.float32)

    def _levels(self, index: int) -> list[Knot]:
        others = [code for code in self.domain.measured if code != self.domain.start and index == 0]
        return [Knot(code - 0.5, code, code + 0.5, 0, NONE, 1.0, 0, 0, False, 1.0) for code in others]

    def _halves(self, index: int) -> list[Knot]:
        knot, stops, new = self.all[index], self.domain.stops, []
        for left, right in ((knot.left, index), (index, knot.right)):
            lower = -math.inf if left == NONE else self.all[left].value
            upper = math.inf if right == NONE else self.all[right].value
            beside = self._beside_jump(lower, upper)
            if left == NONE:
                value = max((stop for stop in stops if stop < upper), default=None)
            elif right == NONE:
                value = min((stop for stop in stops if stop > lower), default=None)
            elif (value := self._landmark(lower, upper)) is None:
                value = self._middle(lower, upper) if beside is None else beside
            if value is not None:
                elder = knot.elder if knot.is_beside_jump else index
                share, interest = self._left_share(lower, value, upper), self._interest(lower, value, upper)
                new.append(Knot(lower, value, upper, left, right, share, index, elder, value == beside, interest))
        return new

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
        central = (v for v in rounded if lower < v < upper and abs(self._left_share(lower, v, upper) - 0.5) < 0.1)
        return next(central, middle)

    def _left_share(self, lower: float, value: float, upper: float) -> float:
        if math.isinf(lower) or math.isinf(upper):
            return float(math.isinf(upper))
        first, own, last = map(math.log if self.domain.is_log else float, (lower, value, upper))
        return (last - own) / (last - first)

    def _interest(self, lower: float, value: float, upper: float) -> float:
        domain, (low, high) = self.domain, (self.domain.measured[0], self.domain.measured[-1])
        interest = 1.0 if value in domain.measured or value in domain.stops else BETWEEN
        interest *= domain.fading ** sum(high < stop <= value or value <= stop < low for stop in domain.stops)
        if not domain.is_integer or upper - lower <= 1:
            width = float(np.ptp(domain.place(np.array([lower, upper])))) if math.isfinite(upper - lower) else math.inf
            interest *= min(width / self._span / NARROW, 1) ** 0.5 if width > FINEST * self._span else 0
        interest *= BELOW if value < low else 1.0
        return interest * (FRACTION if domain.is_integer and abs(value - round(value)) > 1e-3 else 1.0)
