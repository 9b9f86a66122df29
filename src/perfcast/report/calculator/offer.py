"""Which parameters the calculator lets the reader combine, and a grid of them that has passed a random check."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import prod

import numpy as np

from perfcast.methods.common.scale import TargetScale
from perfcast.report.calculator.grid import Function, GridAxis, LookupGrid
from perfcast.report.calculator.knots import SHARES_OF_AN_AXIS, Lines, Samples, stepped
from perfcast.report.focus import thin_out
from perfcast.support.arrays import Floats

LINES, CHECKS = 16, 600  # random points: those to choose the knots at, and those of one check
TRIALS, MOST_ADDED = 4, 4  # checks of a grid, and the knots that each may add
CLOSE, HOPELESS = 0.8, 0.05  # of the accepted error; and the share of failed points that more knots would not mend
SPARE = 0.25  # of the room, which a grid may fill with more knots than it needs
FEW_VALUES = 12  # a setting with no more gets the values between them only if there is room left


@dataclass(frozen=True)
class Offer:
    grid: LookupGrid
    held: dict[str, float]  # the other parameters


@dataclass(frozen=True)
class Space:
    """A function of several parameters, which come in the order of their importance."""

    function: Function
    scale: TargetScale
    axes: list[GridAxis]  # with every knot that they may get
    suspects: Mapping[str, Floats]  # where the function may jump
    amounts: Collection[str]  # counts and sizes, which matter beyond the runs
    start: Floats
    runs: Floats  # around which a model has its finest features

    def offer(self, names: list[str], most: int) -> Offer:
        """As many of these parameters as `most` values can hold. The last ones give way first."""
        rng, columns = np.random.default_rng(0), [c for c, axis in enumerate(self.axes) if axis.name in names]
        lines = self._through(columns, self.runs[rng.permutation(len(self.runs))[: LINES // 4]][:, columns])
        lines = np.vstack([lines, self._drawn({c: self.axes[c] for c in columns}, LINES - len(lines), rng)])
        axes = self._fitting(columns, lines[: LINES if len(columns) > 1 else 1], most, rng)
        while (checked := self._checked(axes, rng))[1] is not None:
            if (simpler := _simpler(axes[checked[1]])) is None:
                del axes[checked[1]]
            else:
                axes[checked[1]] = simpler
        return Offer(checked[0], {axis.name: self.start[c] for c, axis in enumerate(self.axes) if c not in axes})

    def _checked(self, chosen: dict[int, GridAxis], rng: np.random.Generator) -> tuple[LookupGrid, int | None]:
        """A check that comes close gets a knot. If they keep failing, also the column that is most to blame."""
        columns, axes = list(chosen), list(chosen.values())

        def function(points: Floats) -> Floats:
            return self.function(self._through(columns, points))

        grid = LookupGrid.of(function, axes, self.scale)
        for trial in range(TRIALS):
            checks = self._drawn(dict(zip(columns, axes, strict=True)), CHECKS, rng)[:, columns]
            off = grid.errors(function, checks)
            if off.max() <= (1 if trial else CLOSE):
                return grid, None
            worst = checks[np.argsort(-off)[: min((off > CLOSE).sum(), MOST_ADDED)]]
            blamed = grid.blame(function, worst)
            if (off > 1).mean() > HOPELESS or trial == TRIALS - 1:
                break
            axes = [replace(a, knots=np.union1d(a.knots, worst[blamed == c, c])) for c, a in enumerate(axes)]
            grid = LookupGrid.of(function, axes, self.scale, grid)
        return grid, columns[np.bincount(blamed).argmax()]

    def changing(self) -> list[str] | None:
        """The parameters that change the function at some runs. None if it has no value there."""
        runs, found = thin_out(self.runs, LINES // 2), []
        if np.isnan(self.function(runs)).all():
            return None
        for column, axis in enumerate(self.axes):
            values = Lines(self.function, self.scale, runs, column).at(thin_out(axis.knots, LINES // 2))
            found += [] if np.allclose(values, values[0], equal_nan=True) else [axis.name]
        return found

    def _fitting(self, columns: list[int], lines: Floats, most: int, rng: np.random.Generator) -> dict[int, GridAxis]:
        axes: dict[int, GridAxis] = {}

        def place(column: int, *choices: Callable[[int], GridAxis]) -> None:
            room = most // prod(len(own.knots) for other, own in axes.items() if other != column)
            if room > 1 and (fitting := next((own for c in choices if len((own := c(column)).knots) <= room), None)):
                axes[column] = fitting

        @cache
        def samples(column: int) -> Samples:
            axis, along = self.axes[column], Lines(self.function, self.scale, lines, column)
            return along.sampled(along.with_cliffs(axis, self.suspects[axis.name]), rng)

        @cache
        def whole(column: int) -> GridAxis:
            return self.axes[column] if self.axes[column].is_stepped else samples(column).thinned(SHARES_OF_AN_AXIS[0])

        def measured(column: int) -> GridAxis:
            return stepped(replace(self.axes[column], knots=self.axes[column].measured))

        later = [c for c in columns if self.axes[c].name not in self.amounts and len(measured(c).knots) <= FEW_VALUES]
        for column in columns:
            if column in later:
                place(column, measured)
            else:
                place(column, whole, lambda own: stepped(whole(own)), measured)
        for column in [column for column in later if column in axes]:
            place(column, whole)
        for share in SHARES_OF_AN_AXIS[1:]:
            finer = {c: axis if axis.is_stepped else samples(c).thinned(share) for c, axis in axes.items()}
            if prod(len(axis.knots) for axis in finer.values()) > SPARE * most:
                break
            axes = finer
        return axes

    def _drawn(self, axes: dict[int, GridAxis], count: int, rng: np.random.Generator) -> Floats:
        drawn = np.column_stack([np.empty((count, 0)), *(axis.drawn(count, rng) for axis in axes.values())])
        return self._through(list(axes), drawn)

    def _through(self, columns: list[int], values: Floats) -> Floats:
        """The start, with these values in some columns."""
        points = np.tile(self.start, (len(values), 1))
        points[:, columns] = values
        return points


def _simpler(axis: GridAxis) -> GridAxis | None:
    """First without the values between the measured ones, then without those beyond them, and then not at all."""
    if not axis.is_stepped:
        return stepped(axis)
    return None if axis.is_inside(axis.knots).all() else stepped(replace(axis, knots=axis.measured))
