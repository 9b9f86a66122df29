"""A chart as plain data, which the page draws with Plotly and `figures` with Matplotlib."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from perfcast.runs.schema import Parameter, Schema
from perfcast.support.arrays import Floats
from perfcast.support.display_unit import DisplayUnit
from perfcast.support.text import format_percent, listing, with_unit

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442"]
GREY, RED = "#6b7280", "#c1121f"
MOST_TICKS = 7  # more would touch on a phone
MARGIN = 0.05  # of an axis's span
BAND_REACH = 2.0  # bands widen a log axis by at most this factor, so that the curves stay readable
HUGE_ERROR = 3.0  # a relative error from which a factor reads better than a percentage
LONG_UNITS, LONG = [("days", 86400), ("hours", 3600)], 4  # an axis of time that reaches so many of them counts in them
LOG_SPAN = 4.0  # a parameter that spans less reads better on a linear axis

# Words that name sizes, from the smallest up
SIZE_WORDS = "xxs xs tiny mini s small low m medium mid l large big high xl xlarge extralarge xxl huge".split()  # noqa: SIM905

MarkKind = Literal[
    "line",
    "dashed",
    "guide",
    "rule",
    "band",
    "points",
    "rings",
    "cut",
    "limit",
    "failed",
    "bars",
    "ranges",
    "boxes",
    "grid",
]


def in_natural_order(names: Iterable[str]) -> list[str]:
    """gpu2 before gpu10, and small before large."""

    def key(name: str) -> list[Any]:
        parts = re.split(r"(\d+(?:\.\d+)?)", name.casefold())
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    ordered = sorted(names, key=key)
    plain = {name: re.sub(r"[ _-]", "", name.casefold()) for name in ordered}
    if set(plain.values()) <= set(SIZE_WORDS):
        ordered.sort(key=lambda name: SIZE_WORDS.index(plain[name]))
    return ordered


def format_error(error: float) -> str:
    return format_percent(error) if error < HUGE_ERROR else f"a factor of {1 + error:,.0f}"


def format_settings(settings: dict[str, str]) -> str:
    return listing(f"{name}={value}" for name, value in settings.items())


@dataclass(frozen=True)
class ChartAxis:
    label: str
    log: bool = False  # wherever the values allow it
    levels: list[str] | None = None  # of a category; the marks' values are indices into this list
    from_zero: bool = False
    doubling: bool = False  # ticks at powers of two
    whole: bool = False  # ticks at whole numbers
    limits: tuple[float, float] | None = None  # by default, those of the values
    parameter: str | None = None  # that it shows, if any
    measure: DisplayUnit | None = None  # of the target, if it shows that
    name: str = ""  # the label without that unit

    @classmethod
    def of(cls, parameter: Parameter, log: bool = False) -> "ChartAxis":
        if parameter.is_category:
            return cls(parameter.name, levels=parameter.levels, parameter=parameter.name)
        log = parameter.low > 0 and (log or parameter.high >= LOG_SPAN * parameter.low)
        whole = parameter.kind == "integer"
        doubling = whole and log and all(math.log2(end).is_integer() for end in (parameter.low, parameter.high))
        return cls(
            with_unit(parameter.name, parameter.unit), log, doubling=doubling, whole=whole, parameter=parameter.name
        )

    @classmethod
    def of_target(cls, schema: Schema, prefix: str = "") -> "ChartAxis":
        name = prefix + schema.target
        return cls(with_unit(name, schema.unit), log=True, measure=schema.metric.display, name=name)


@dataclass(frozen=True)
class AxisScale:
    """An axis, once its values are known."""

    label: str
    log: bool
    limits: tuple[float, float]
    ticks: list[float]
    texts: list[str]
    levels: list[str] | None = None
    per: float = 1.0  # the values' units in that of the label and the texts

    @classmethod
    def of(cls, axis: ChartAxis, values: Floats, bands: ArrayLike = (), margin: float = MARGIN) -> "AxisScale":
        if axis.levels is not None:
            places = [float(place) for place in range(len(axis.levels))]
            return cls(axis.label, False, (-0.6, len(places) - 0.4), places, axis.levels, axis.levels)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.ones(1)
        log, low, high = bool(axis.log and values.min() > 0), values.min(), values.max()
        floor, ceiling = (low / BAND_REACH, high * BAND_REACH) if log else (2 * low - high, 2 * high - low)
        values = np.r_[
            values, np.extract(np.isfinite(bands), bands).clip(floor, ceiling), [0.0] if axis.from_zero else []
        ]
        low, high = (np.log10 if log else np.array)([values.min(), values.max()]).tolist()
        room = margin * (high - low) if high - low > 1e-9 * abs(high) else 0.1 * (abs(high) or 1.0)
        low, high = low if axis.from_zero and low >= 0 else low - room, high + room
        low, high = axis.limits or ((10**low, 10**high) if log else (low, high))
        seconds = (axis.measure and axis.measure.seconds) or 0.0
        longer = [(unit, size / seconds) for unit, size in LONG_UNITS if seconds and high * seconds >= LONG * size]
        label, per = (with_unit(axis.name, longer[0][0]), longer[0][1]) if longer else (axis.label, 1.0)
        ticks = _ticks(axis, low / per, high / per, log)
        return cls(label, log, (low, high), [per * tick for tick in ticks], list(map(tick_text, ticks)), per=per)


def _ticks(axis: ChartAxis, low: float, high: float, log: bool) -> list[float]:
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
    power = 10.0 ** math.floor(math.log10((high - low) / MOST_TICKS))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if (high - low) / (factor * power) < MOST_TICKS)
    step = max(step, 1) if axis.whole and high - low > 2 else step
    return within(step * np.arange(math.ceil(low / step), math.floor(high / step) + 1) + 0.0)


def tick_text(tick: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(tick) < 1e15 and (tick * 10 / size).is_integer():
            return f"{tick / size:g}{suffix}"
    return f"{tick:,.0f}" if 1000 <= abs(tick) < 1e12 and tick.is_integer() else f"{tick:g}"


@dataclass(frozen=True)
class Mark:
    """A band has `low` and `high` along y. Bars, ranges and boxes lie along x. A grid has a row of `z` for each y.

    A rule is a vertical line at x, and a cut is a triangle where a value lies below the axis. A failed run has no
    result, so it is drawn at the far edge. Lines, points and grids may have the model's interval as `low` and `high`.
    """

    kind: MarkKind
    x: ArrayLike
    y: ArrayLike
    label: str = ""  # in the legend
    colour: str = COLOURS[0]
    low: ArrayLike = ()
    high: ArrayLike = ()
    z: ArrayLike = ()
    quartiles: ArrayLike = ()  # of boxes, (boxes, 2); `low` and `high` are their whiskers
    width: float = 0.6  # of bars and boxes, in levels
    name: str = ""  # heads its tooltip, and stands beside a rule


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    x: ChartAxis
    y: ChartAxis
    marks: list[Mark]
    caption: str = ""
    z: ChartAxis | None = None  # the colour of a heat map, or the height of a surface
    solid: bool = False  # a surface, and not a heat map
    measured_span: tuple[float, float] | None = None  # along x; outside it the chart is shaded
    shows_point: bool = False  # whether the page marks the calculator's point in it

    def scales(self) -> dict[str, AxisScale]:
        def gathered(*fields: str, kinds: tuple[MarkKind, ...] = ()) -> Floats:
            marks = [mark for mark in self.marks if not kinds or mark.kind in kinds]
            return np.concatenate([[], *(np.ravel(getattr(mark, name)) for mark in marks for name in fields)])

        margin = 0.0 if self.z else MARGIN  # a heat map fills its frame
        room_for_labels = 4 if any(mark.kind == "bars" for mark in self.marks) else 1
        scales = {
            "x": AxisScale.of(
                self.x, gathered("x"), gathered("low", "high", kinds=("ranges", "boxes")), margin * room_for_labels
            ),
            "y": AxisScale.of(self.y, gathered("y"), gathered("low", "high", kinds=("band",)), margin),
        }
        return scales | ({"z": AxisScale.of(self.z, gathered("z"), (), margin)} if self.z else {})


@dataclass(frozen=True)
class Panels:
    """Charts that are saved as one figure, under one legend."""

    charts: list[Chart]
    caption: str = ""
    columns: int = 2
    size: tuple[float, float] = (5, 3.4)  # of each chart, in inches


@dataclass(frozen=True)
class View:
    """The charts for one position of a section's controls."""

    charts: list[Chart]
    held: dict[str, str] = field(default_factory=dict)  # the values of what is not drawn
    note: str = ""
    drawn: dict[str, str] = field(default_factory=dict)  # the control that chooses the axes, if there is one
