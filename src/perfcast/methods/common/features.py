"""What the default model sees of a point: logarithms, categories and features from the field."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from perfcast.methods.common.forecaster import ColumnCliff
from perfcast.support.arrays import Floats, Indices

MOST_KNOTS = 40  # of one parameter's own curve
SMALLEST_RATIO = 1e-12  # stands in for zero and below on a logarithmic axis

BlockKind = Literal[
    "constant",
    "trend",
    "twist",
    "level",
    "level slope",
    "power of two",
    "exact value",
    "cliff",
    "broad curve",
    "fine curve",
]


class Block(NamedTuple):
    """Columns that share one variance or one length scale."""

    kind: BlockKind
    columns: Floats


@dataclass(frozen=True)
class Axis:
    """One column of the input."""

    kind: Literal["log", "count", "linear", "category"]  # a count starts at zero, and is seen as log(1 + x)
    low: float
    high: float
    knots: Floats  # the measured values, thinned if there are many; for a category, its codes
    marks_powers: bool = False  # whether "is a power of two" is a feature
    broad_length: float = 0.6  # of the two kinds of curve, in measured ranges
    fine_length: float = 2.0
    widest_gap: float = 0.15  # a wider one between knots gets another, so that the curve can be uncertain there

    @classmethod
    def of(cls, values: Floats, *, category: bool = False, linear: bool = False) -> "Axis":
        distinct = np.unique(values)
        low, high = float(distinct[0]), float(distinct[-1])
        if category:
            return cls("category", low, high, distinct)
        whole = bool(np.all(distinct % 1 == 0))
        knots = distinct
        if len(distinct) > MOST_KNOTS:
            knots = distinct[np.linspace(0, len(distinct) - 1, MOST_KNOTS).round().astype(int)]
        if linear or low < 0 or (low == 0 and not whole):
            return cls("linear", low, high, knots)
        powers = is_power_of_two(distinct).sum()
        marks_powers = whole and low > 0 and len(distinct) > 3 and 1 < powers < len(distinct)
        return cls("log" if low > 0 else "count", low, high, knots, bool(marks_powers))

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    def warp(self, values: Floats) -> Floats:
        """The coordinate along which performance is roughly linear; zero at the top of the measured range."""
        if self.kind == "log":
            return np.log(np.maximum(values, self.low * SMALLEST_RATIO) / self.high)
        if self.kind == "count":
            return np.log(np.maximum(1 + values, SMALLEST_RATIO) / (1 + self.high))
        return (values - self.high) / ((self.high - self.low) or 1.0)

    def unwarp(self, place: float) -> float:
        """Of an axis with a logarithm."""
        shift = float(self.kind == "count")
        return float((self.high + shift) * np.exp(place) - shift)

    @cached_property
    def span(self) -> float:
        return float(-self.warp(np.array([self.low]))[0]) or 1.0

    def scaled(self, values: Floats) -> Floats:
        """The measured range mapped to -0.5 … 0.5."""
        return self.warp(values) / self.span + 0.5

    def one_hot(self, values: Floats) -> Floats:
        """All zeros for a level that was never seen, which then has no effect."""
        return np.equal.outer(values, self.knots).astype(float)

    def curves(self, scaled: Floats) -> list[Block]:
        """At scaled values: bases whose inner products equal a smooth and a rough Matérn kernel at the knots."""
        kernels = self._kernels(scaled, self._dense_knots)
        broad, fine = (kernel @ whitener for kernel, whitener in zip(kernels, self._whiteners, strict=True))
        return [Block("broad curve", broad), Block("fine curve", fine)]

    @cached_property
    def _dense_knots(self) -> Floats:
        knots = self.scaled(self.knots)
        return np.sort(np.r_[knots, ((knots[1:] + knots[:-1]) / 2)[np.diff(knots) > self.widest_gap]])

    @cached_property
    def _whiteners(self) -> list[Floats]:
        knots = self._dense_knots
        jitter = 1e-8 * np.eye(len(knots))
        return [np.linalg.inv(np.linalg.cholesky(kernel + jitter)).T for kernel in self._kernels(knots, knots)]

    def _kernels(self, values: Floats, knots: Floats) -> tuple[Floats, Floats]:
        distance = np.abs(np.subtract.outer(values, knots))
        broad = np.sqrt(3) * distance / self.broad_length
        return (1 + broad) * np.exp(-broad), np.exp(-distance / self.fine_length)


def is_power_of_two(values: Floats) -> Floats:
    return np.asarray(np.frexp(values)[0] == 0.5, dtype=float)


@dataclass(frozen=True)
class Features:
    axes: list[Axis]
    cliffs: list[ColumnCliff] = field(default_factory=list)
    most_slope_columns: int = 600  # a slope per category and parameter; beyond this they cost more than they give

    @classmethod
    def of(cls, x: Floats, categorical: Sequence[int]) -> "Features":
        return cls([Axis.of(values, category=place in categorical) for place, values in enumerate(x.T)])

    def unmarking(self, columns: Sequence[int]) -> "Features":
        axes = [replace(axis, marks_powers=False) if c in columns else axis for c, axis in enumerate(self.axes)]
        return replace(self, axes=axes)

    def distance(self, x: Floats) -> Floats:
        """By point and column: how far beyond the measured range, in e-folds. Negative below it."""
        columns = zip(self.axes, x.T, self.clip(x).T, strict=True)
        return np.column_stack([x[:, :0], *(axis.warp(values) - axis.warp(edge) for axis, values, edge in columns)])

    def has_series(self, column: int) -> bool:
        """Whether its cliffs lie at multiples of the first, as those from sharing cores do."""
        places = np.sort([cliff.at for cliff in self.cliffs if cliff.column == column])
        return bool(len(places) > 1 and places[1] == 2 * places[0] > 0 and not np.any(places % places[0]))

    def recurring(self, column: int, start: Floats, end: Floats) -> Floats:
        """The steps to expect between two points past the last cliff, if the cliffs are a series."""
        if not self.has_series(column):
            return np.zeros(len(start))
        cliffs = sorted((cliff for cliff in self.cliffs if cliff.column == column), key=lambda cliff: cliff.at)
        strength = np.median([cliff.jump / np.log1p(cliffs[0].at / cliff.at) for cliff in cliffs])
        first, last = (
            np.maximum(np.ceil(x[:, column] / cliffs[0].at), cliffs[-1].at / cliffs[0].at + 1) for x in (start, end)
        )
        return np.asarray(strength * np.log(last / first))

    def jumps(self, x: Floats) -> Floats:
        """The sum of the measured cliffs that each point has passed."""
        return np.asarray(np.zeros(len(x)) + sum(cliff.jump * (x[:, cliff.column] > cliff.at) for cliff in self.cliffs))

    def cliff_variance(self, x: Floats) -> Floats:
        """Between two measured values, a point may lie on either side of a cliff."""
        within = ((cliff.below < x[:, cliff.column]) & (x[:, cliff.column] < cliff.above) for cliff in self.cliffs)
        return np.asarray(
            np.zeros(len(x)) + sum((c.jump / 2) ** 2 * rows for c, rows in zip(self.cliffs, within, strict=True))
        )

    def clip(self, x: Floats) -> Floats:
        """The nearest points within the measured ranges."""
        return np.asarray(np.minimum(np.maximum(x, self._ranges[0]), self._ranges[1]))

    @cached_property
    def _ranges(self) -> Floats:
        ranges = [(-np.inf, np.inf) if axis.is_category else (axis.low, axis.high) for axis in self.axes]
        return np.array(ranges, dtype=float).reshape(-1, 2).T

    @cached_property
    def _pairs(self) -> tuple[Indices, ...]:
        return np.triu_indices(sum(not axis.is_category for axis in self.axes), 1)

    def coordinates(self, x: Floats) -> list[Block]:
        """The space in which nearby points run alike."""
        blocks = [
            Block("level", axis.one_hot(values) / np.sqrt(2))
            if axis.is_category
            else Block("trend", axis.scaled(values)[:, None])
            for axis, values in zip(self.axes, x.T, strict=True)
        ]
        return blocks + self._flags(x)

    def basis(self, x: Floats, coordinates: list[Block]) -> list[Block]:
        """Effects that add up, each over the whole space. `coordinates` are those of x."""
        numbers = np.concatenate([x[:, :0], *(block.columns for block in coordinates if block.kind == "trend")], axis=1)
        first, second = self._pairs
        blocks = [
            Block("constant", np.ones((len(x), 1))),
            Block("trend", numbers),
            Block("twist", numbers[:, first] * numbers[:, second]),
            *(block for block in coordinates if block.kind in ("power of two", "cliff")),
        ]
        for axis, values, own in zip(self.axes, x.T, coordinates, strict=False):
            if axis.is_category:
                levels = axis.one_hot(values)
                blocks.append(Block("level", levels))
                if (width := levels.shape[1] * numbers.shape[1]) <= self.most_slope_columns:
                    slopes = levels[:, :, None] * numbers[:, None, :]
                    blocks.append(Block("level slope", slopes.reshape(len(x), width)))
            elif len(axis.knots) > 2:
                blocks += axis.curves(own.columns[:, 0])
        return [block for block in blocks if block.columns.shape[1]]

    def _flags(self, x: Floats) -> list[Block]:
        powers = [
            Block("power of two", is_power_of_two(values)[:, None] - 0.5)
            for axis, values in zip(self.axes, x.T, strict=True)
            if axis.marks_powers
        ]
        return powers + [Block("cliff", np.where(x[:, [cliff.column]] > cliff.at, 0.5, -0.5)) for cliff in self.cliffs]


def stack(blocks: list[Block]) -> Floats:
    return np.concatenate([block.columns for block in blocks], axis=1)


@dataclass(frozen=True)
class TreeFeatures:
    """The coordinates, then products and ratios of pairs, which trees cannot form themselves."""

    features: Features
    most_paired: int = 12  # parameters

    def __call__(self, x: Floats) -> Floats:
        logs = np.column_stack([x[:, :0], *(self.features.axes[c].warp(x[:, c]) for c in self._paired)])
        # Rounded, so that round-off does not tell 2 x 8 from 4 x 4.
        return np.concatenate([stack(self.features.coordinates(x)), logs @ self._signs], axis=1).round(6)

    @cached_property
    def _paired(self) -> list[int]:
        return [column for column, axis in enumerate(self.features.axes) if axis.kind == "log"][: self.most_paired]

    @cached_property
    def _signs(self) -> Floats:
        """(paired, columns): for each pair of logarithms, what makes their sum and their difference."""
        single = np.eye(len(self._paired))
        return np.column_stack([single[:, :0], *(own for a, b in combinations(single, 2) for own in (a + b, a - b))])
