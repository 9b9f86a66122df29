"""What the values of a table show: which columns are round, which follow from others, and what moves with what."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.quantities import seconds_per
from perfcast.runs.selection import is_numeric
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats, Indices, Mask

ENOUGH_ROWS = 1500  # to judge a column by
FEW_LEVELS = 12
EXACT = 0.01  # the log error of a value that was computed, and written with three digits
MOST_PARTS = 8  # of a sum; every subset is tried


class Column:
    """One column. `codes` and `numbers` cover every row, and `values` a sample of the rows that all columns share."""

    def __init__(self, series: pd.Series, unit: str | None = None, place: int = 0) -> None:
        self.series, self.name, self.unit, self.place = series, str(series.name), unit, place
        self.combinations: dict[frozenset[str], int] = {}  # with other columns of its table, once they are counted
        self.is_time, self.is_rate = vocabulary.is_duration(self.name, unit), vocabulary.is_rate(self.name, unit)
        self.seconds = seconds_per(unit or vocabulary.unit_in(self.name) or "s") or 1.0  # in one of its units
        self.codes: Indices = pd.factorize(series.array)[0] + 1  # equal for equal cells, and 0 for an empty one
        self.count, self.filled = int(self.codes.max(initial=0)), int(np.count_nonzero(self.codes))
        self.has_gaps, self.is_reused = self.filled < len(series), self.count <= 0.6 * self.filled
        self.varies = self.count + self.has_gaps > 1

        self.is_number = is_numeric(series)
        numbers = series.to_numpy(float, na_value=np.nan) if self.is_number else np.full(len(series), np.nan)
        self.numbers: Floats = np.where(np.abs(numbers) < 1e150, numbers * (np.abs(numbers) > 1e-150), np.nan)
        self.values: Floats = self.numbers[_sample(len(series))]
        self.logs: Floats = np.log(np.where(self.values > 0, self.values, np.nan))
        self.levels: Floats = np.sort(pd.unique(self.numbers[~np.isnan(self.numbers)]))
        self.is_whole = self.is_number and np.array_equal(self.levels, self.levels.round())
        positive = self.levels[self.levels > 0]
        self.is_positive = 0 < len(positive) == len(self.levels)
        self.span = float(np.ptp(np.log(positive[[0, -1]]))) if len(positive) else 0.0  # as a log ratio
        self.is_clock = len(positive) > 2 and self.span < 1 and bool((np.diff(self.numbers) >= 0).all())  # or could be

    def mentions(self, words: frozenset[str]) -> bool:
        return vocabulary.mentions(self.name, words)

    @cached_property
    def scaled(self) -> Floats:
        """Logarithms, or else values on a like scale."""
        sizes = np.abs(self.levels[self.levels != 0])
        if self.is_positive or not len(sizes):
            return self.logs if self.is_positive else self.values
        return np.asarray(np.arcsinh(self.values / max(sizes.min(), sizes.max() * 1e-12)))

    @cached_property
    def is_regular(self) -> bool:
        """People choose round values, or values in even steps or ratios; instruments do neither."""
        if not len(self.levels) or _are_round(self.levels[:: 1 + len(self.levels) // 200]).mean() > 0.75:
            return True
        # An exact law in a setting that doubles gives even ratios too, but seldom whole numbers.
        scales = [self.levels, *([np.log(self.levels)] if self.is_whole and self.is_positive else [])]
        steps = [np.diff(scale) for scale in scales if len(scale) > 3 and not 0 < self.span < EXACT]
        return any(np.isclose(own, np.median(own), rtol=1e-6, atol=0).mean() > 0.75 for own in steps)


Settings = Sequence[Column]
Table = dict[str, Column]


def columns_of(runs: Runs, first_rows: int | None = None) -> Table:
    named = enumerate((str(name), series) for name, series in runs.table.iloc[:first_rows].items())
    return {name: Column(series, runs.units.get(name), place) for place, (name, series) in named}


def _have_digits(values: Floats, digits: int) -> Mask:
    with np.errstate(all="ignore"):
        shifted = values / 10 ** (np.floor(np.log10(np.abs(values))) - digits + 1)
        return np.asarray((values == 0) | (np.abs(shifted - shifted.round()) < 1e-11))


def _are_round(values: Floats) -> Mask:
    """Such as 0.3, 0.25, 14, 1200, 384, 144 and 216, but not 0.37, 79 or 829."""
    values = np.abs(values)
    short = _have_digits(values * 2, 1) | _have_digits(values * 4, 1) | _have_digits(values, 1)
    binary = (np.frexp(values)[0] * 16 % 1 == 0) | ((values % 32 == 0) & (values < 1e5))
    powers = (np.sqrt(values) % 1 == 0) | (np.cbrt(values).round() ** 3 == values)
    powers &= (values < 1e5) | (values % 2 == 0)  # 3201² counts a mesh's points
    return np.asarray(short | binary | powers | ((values % 10 == 0) & _have_digits(values, 2)))


@lru_cache(maxsize=4)
def _sample(rows: int) -> Indices | slice:
    return slice(None) if rows <= ENOUGH_ROWS else np.random.default_rng(0).choice(rows, ENOUGH_ROWS, replace=False)


def _cells(columns: Settings, rows: int) -> Indices:
    """For each row, the number of its combination of values, from 0."""
    found, size = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        if size * (column.count + 1) >= 2**62:
            found, size = pd.factorize(found)[0], rows
        found, size = found * (column.count + 1) + column.codes, size * (column.count + 1)
    return np.asarray(pd.factorize(found)[0])


def combinations_of(columns: Settings) -> int:
    if not columns:
        return 1
    key, known = frozenset(column.name for column in columns), columns[0].combinations
    if key not in known:
        known[key] = int(_cells(columns, len(columns[0].codes)).max()) + 1
    return known[key]


def determine(settings: Settings, column: Column) -> bool:
    """Whether runs with the same settings always agree in the column."""
    return combinations_of([*settings, column]) == combinations_of(settings)


def repeats_of(settings: Settings, column: Column) -> Indices:
    """How many of the column's rows each combination of the settings has."""
    return np.bincount(_cells(settings, len(column.codes)))


def is_planned(column: Column, settings: Settings) -> bool:
    """Whether most of its values were tried with each of the settings' combinations, or each was repeated alike."""
    repeats = repeats_of([*settings, column], column)
    is_crossed = len(repeats) / combinations_of(settings) > max(1.3, 0.6 * column.count) and bool(settings)
    is_even = np.mean(repeats == np.median(repeats)) > 0.8 and np.median(repeats) > 1
    return bool(column.is_reused and not column.has_gaps and (is_crossed or is_even))


def is_sweep(settings: Settings, share: float) -> bool:
    """Whether the settings have round or reused values, in this share of their combinations."""
    free: list[Column] = []  # without those that another one determines, as a mesh's level does its cells
    for setting in sorted(settings, key=lambda setting: (-setting.count, not setting.is_regular)):
        free += [] if any(other.is_regular and determine([other], setting) for other in free) else [setting]
    planned = all(setting.is_regular or setting.is_reused for setting in free)
    return planned and bool(combinations_of(settings) >= share * np.prod([float(setting.count) for setting in free]))


def among_repeats(target: Column, settings: Settings, by: Column | None = None) -> Floats:
    """How far each run lies from the mean of its configuration; or how much of that the column `by` accounts for."""

    def means(values: Floats, groups: Indices) -> Floats:
        return np.asarray(np.bincount(groups, values)[groups] / np.bincount(groups)[groups])

    scale = np.abs(target.levels).max(initial=0) or 1.0
    values = np.log(target.numbers) if target.is_positive else target.numbers / scale
    apart = np.nan_to_num(values - means(values, _cells(settings, len(values))))
    return means(apart, by.codes) if by else apart


class Fit(NamedTuple):
    left: Floats  # the residuals of the sampled rows that have every value
    scatter: float  # NaN if no row is spare
    explained: float  # adjusted R²


def _fit(y: Floats, settings: Settings, more: Sequence[Floats] = ()) -> Fit:
    """By least squares, with a slope for each number on a log scale, and an offset for each label."""
    terms = [setting.scaled for setting in settings if setting.is_number]
    for text in [setting for setting in settings if not setting.is_number]:
        terms += [text.codes[_sample(len(text.codes))] == code for code in range(min(text.count, 4 * FEW_LEVELS))]
    design = np.column_stack([np.ones(len(y)), *terms, *more])
    known = np.isfinite(y) & np.isfinite(design).all(axis=1)
    solution, _, rank, _ = np.linalg.lstsq(design[known], y[known], rcond=1e-9)
    left = y[known] - design[known] @ solution
    if len(left) <= rank:
        return Fit(left, np.nan, 0.0)
    variance, before = left @ left / (len(left) - rank), y[known].var(ddof=1)
    return Fit(left, float(np.sqrt(variance)), float(1 - variance / before) if before else 0.0)


def smooth_fit(column: Column, settings: Settings) -> Fit:
    """The column as a sum of one effect for each setting: a parabola on log scales, or a value for each label."""
    bent = [s for s in settings if s.is_number and s.count > 2 and len(column.values) > 2 * len(settings) + 2]
    return _fit(column.scaled, settings, [setting.scaled**2 for setting in bent])


def is_power_law(column: Column, factors: Settings, tolerance: float = EXACT) -> bool:
    """Whether the column is a product of powers of the factors, give or take rounding."""
    fit = _fit(column.logs, factors)
    rounding = 0.5 / max(column.levels.min(initial=np.inf), 5) if column.is_whole and not column.is_regular else 0
    return column.is_positive and fit.scatter >= 0 and bool(np.abs(fit.left).max() <= tolerance + rounding)


def is_computed(column: Column, other: Column, settings: Settings) -> bool:
    """Whether it is proportional to the other result or to its inverse, times a formula in the settings."""
    own, *joint = (_fit(column.logs + sign * other.logs, settings).scatter for sign in (0, 1, -1))
    return bool(min(joint) < min(EXACT / 2, own / 4))


def ratio(column: Column, other: Column) -> Floats:
    """The log ratios, in the rows that have both."""
    return (ratios := column.logs - other.logs)[np.isfinite(ratios)]


def correlation(column: Column, other: Column) -> float:
    """Of their logarithms."""
    x, y = np.array([column.logs, other.logs])[:, np.isfinite(column.logs + other.logs)]
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 2 and np.ptp(x) and np.ptp(y) else 0.0


def is_ideal_line(column: Column, measured: Column, settings: Settings) -> bool:
    """Whether the column is exactly proportional to a setting, or inversely so, and meets the measured one."""
    apart = np.abs(ratio(column, measured))
    if column.count < 3 or len(apart) < 3 or apart.min() > 0.1 or apart.max() < EXACT:
        return False
    for setting in [s for s in settings if s.is_positive and abs(correlation(column, s)) > 0.3]:
        line = trend(column, setting, settings, is_alone=True)
        if line and abs(abs(line.overall) - 1) < EXACT and line.roughness < EXACT:
            rival = trend(measured, setting, settings, is_alone=True)
            return rival is None or rival.roughness > line.roughness
    return False


def parts_of(total: Column, others: Settings) -> list[Column]:
    """The columns that add up to this one, if any."""
    known = np.flatnonzero(total.values > 0)[:200]
    shares = {other: np.nan_to_num(other.values[known] / total.values[known]) for other in others if len(known) > 2}
    parts = [other for other, own in shares.items() if own.min() >= 0 and 0 < own.max() < 1 + 1e-9]
    parts = sorted(parts, key=lambda part: -shares[part].mean())[: 2 * MOST_PARTS]
    if len(parts) < 2:
        return []
    subsets = np.array([*product([0, 1], repeat=min(len(parts), MOST_PARTS))])
    subsets = np.vstack([np.pad(subsets, ((0, 0), (0, len(parts) - subsets.shape[1]))), np.ones(len(parts))])
    errors = np.abs(subsets @ np.array([shares[part] for part in parts]) - 1).max(axis=1)
    is_sum = errors.min() < min(2 * EXACT, errors[subsets.sum(axis=1) == 1].min() / 2)
    return [part for part, is_in in zip(parts, subsets[errors.argmin()], strict=True) if is_in and is_sum]


def total_and_parts(columns: Settings) -> tuple[Column | None, list[Column]]:
    """A sum and its parts. Without parts, it is a little more than all others, as timers seldom cover a whole run."""
    by_size = sorted((column for column in columns if len(column.levels)), key=lambda column: -column.levels[-1])
    for place, total in enumerate(by_size[:-2]):
        if parts := parts_of(total, by_size[place + 1 :]):
            return total, parts
    if len(by_size) < 3 or not all(column.is_positive for column in by_size):
        return None, []
    covered = (shares := np.array([part.values / by_size[0].values for part in by_size[1:]])).sum(axis=0)
    is_total = np.all((covered > 0.8) & (covered < 1 + EXACT)) and np.any(shares.max(axis=0) < 0.9 * covered)
    return by_size[0] if is_total else None, []


class Trend(NamedTuple):
    """Slopes on log scales: -1 for a time that halves when the setting doubles."""

    first: float  # over the lowest third of the setting's range
    last: float
    overall: float
    steepest: float  # of the single steps
    roughness: float  # the largest log distance of one step from the overall slope

    @property
    def halves(self) -> bool:
        return -1.15 < self.first < -0.75 and self.overall < -0.5


def trend(column: Column, along: Column, settings: Settings, *, is_alone: bool = False) -> Trend | None:
    """How the column moves with a setting and, unless it `is_alone`, its followers; None if the rest never stay put."""
    is_alone = is_alone or not (along.is_regular or along.is_reused)  # sampled values determine any column
    others = [setting for setting in settings if setting is not along and (is_alone or not determine([along], setting))]
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y = np.log(along.numbers), np.log(column.numbers)
        known = np.isfinite(x + y)
    cells = _cells([*others, along], len(x))[known]
    _, one, owner, repeats = np.unique(cells, return_index=True, return_inverse=True, return_counts=True)
    series, x, y = _cells(others, len(x))[known][one], x[known][one], np.bincount(owner, y[known]) / repeats
    order = np.lexsort((x, series))
    same = np.diff(series[order]) == 0
    dx, dy, start = np.diff(x[order])[same], np.diff(y[order])[same], x[order][:-1][same]
    if not len(dx) or not dx.all():
        return None
    low, high = start.min(), (start + dx).max()
    first, last = start < low + (high - low) / 3, start + dx > high - (high - low) / 3
    slopes = [float(dy[part].sum() / dx[part].sum()) for part in (first, last, dx > 0)]
    return Trend(slopes[0], slopes[1], slopes[2], float((dy / dx).max()), float(np.abs(dy - slopes[2] * dx).max()))
