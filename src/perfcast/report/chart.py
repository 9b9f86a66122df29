"""A chart as plain data, which the page draws with Plotly and `figures` with Matplotlib."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from perfcast.report.static import COLOURS
from perfcast.runs.schema import Parameter, Schema
from perfcast.support.arrays import Floats
from perfcast.support.text import format_percent

GREY = "#6b7280"
MOST_TICKS = 7  # more would touch on a phone
MARGIN = 0.05  # of an axis's span
BAND_REACH = 2.0  # times beyond the curves; a wide interval must not flatten them
WILD_ERROR = 3.0
LOG_SPAN = 4.0  # a parameter that spans less reads better on a linear axis

Kind = Literal["line", "dashed", "guide", "band", "points", "rings", "bars", "ranges", "grid"]


def figure(value: float) -> str:
    """Three digits, or all those of a whole number."""
    if not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e10 else f"{value:.3g}"


def miss(error: float) -> str:
    """A relative error. Thousands of percent read better as a factor."""
    return format_percent(error) if error < WILD_ERROR else f"a factor of {figure(1 + error)}"


def amount(value: float, schema: Schema) -> str:
    return f"{figure(value)} {schema.unit or ''}".strip()


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False  # wherever the values allow it
    levels: list[str] | None = None  # of a category, whose values are places in this list
    from_zero: bool = False
    doubling: bool = False  # ticks at powers of two
    whole: bool = False

    @classmethod
    def of(cls, parameter: Parameter, log: bool = False) -> "Axis":
        if parameter.is_category:
            return cls(parameter.name, levels=parameter.levels)
        log = parameter.low > 0 and (log or parameter.high >= LOG_SPAN * parameter.low)
        whole = parameter.kind == "integer"
        doubling = whole and log and all(math.log2(end).is_integer() for end in (parameter.low, parameter.high))
        return cls(with_unit(parameter.name, parameter.unit), log, doubling=doubling, whole=whole)

    @classmethod
    def of_target(cls, schema: Schema, prefix: str = "") -> "Axis":
        return cls(prefix + with_unit(schema.target, schema.unit), log=True)


@dataclass(frozen=True)
class Scale:
    """An axis, once its values are known."""

    label: str
    log: bool
    limits: tuple[float, float]
    ticks: list[float]
    texts: list[str]
    levels: list[str] | None = None

    @classmethod
    def of(cls, axis: Axis, values: Floats, bands: Floats, margin: float) -> "Scale":
        if axis.levels is not None:
            places = [float(place) for place in range(len(axis.levels))]
            return cls(axis.label, False, (-0.6, len(places) - 0.4), places, axis.levels, axis.levels)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.ones(1)
        log, low, high = bool(axis.log and values.min() > 0), values.min(), values.max()
        floor, ceiling = (low / BAND_REACH, high * BAND_REACH) if log else (2 * low - high, 2 * high - low)
        values = np.r_[values, bands[np.isfinite(bands)].clip(floor, ceiling), [0.0] * axis.from_zero]
        low, high = (np.log10 if log else np.array)([values.min(), values.max()]).tolist()
        room = margin * (high - low) if high - low > 1e-9 * abs(high) else 0.1 * (abs(high) or 1.0)
        low, high = low - room * (not axis.from_zero or low < 0), high + room
        low, high = (10**low, 10**high) if log else (low, high)
        ticks = _ticks(axis, low, high, log)
        return cls(axis.label, log, (low, high), ticks, [_tick_text(tick) for tick in ticks])


def _ticks(axis: Axis, low: float, high: float, log: bool) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    def within(ticks: Any) -> list[float]:
        return [float(f"{tick:.12g}") for tick in ticks if low * (1 - 1e-9) <= tick <= high * (1 + 1e-9)]

    if log:
        base = 2.0 if axis.doubling else 10.0
        powers = base ** np.arange(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
        for steps in [[1]] if axis.doubling else [[1, 2, 5], [1, 3], [1]]:
            if len(ticks := within(np.outer(powers, steps).ravel())) <= MOST_TICKS:
                break
        if len(ticks) >= 3:
            return ticks[:: math.ceil(len(ticks) / MOST_TICKS)]
    return within(MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.whole).tick_values(low, high))


def _tick_text(tick: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(tick) < 1e15 and (tick * 10 / size).is_integer():
            return f"{tick / size:g}{suffix}"
    return f"{tick:,.0f}" if 1000 <= abs(tick) < 1e12 and tick.is_integer() else f"{tick:g}"


@dataclass(frozen=True)
class Mark:
    """A band has `low` and `high` along y. Bars and ranges lie along x. A grid has a row of `z` for each y."""

    kind: Kind
    x: ArrayLike
    y: ArrayLike
    label: str = ""  # in the legend
    colour: str = COLOURS[0]
    low: ArrayLike = ()
    high: ArrayLike = ()
    z: ArrayLike = ()


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    x: Axis
    y: Axis
    marks: list[Mark]
    caption: str = ""
    z: Axis | None = None  # the colour of a heat map, or the height of a surface
    solid: bool = False  # a surface, and not a heat map
    measured_span: tuple[float, float] | None = None  # along x; outside it the chart is shaded

    def scales(self) -> dict[str, Scale]:
        def gathered(*fields: str, kind: str = "") -> Floats:
            marks = [mark for mark in self.marks if kind in ("", mark.kind)]
            return np.concatenate([[], *(np.ravel(getattr(mark, name)) for mark in marks for name in fields)])

        margin = 0.0 if self.z else MARGIN  # a heat map fills its frame
        room_for_figures = 4 if any(mark.kind == "bars" for mark in self.marks) else 1
        scales = {
            "x": Scale.of(self.x, gathered("x"), gathered("low", "high", kind="ranges"), margin * room_for_figures),
            "y": Scale.of(self.y, gathered("y"), gathered("low", "high", kind="band"), margin),
        }
        return scales | ({"z": Scale.of(self.z, gathered("z"), np.empty(0), margin)} if self.z else {})


@dataclass(frozen=True)
class View:
    """The charts for one position of a section's controls."""

    charts: list[Chart]
    settings: dict[str, str] = field(default_factory=dict)
    note: str = ""
