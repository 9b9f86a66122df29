"""Charts as Matplotlib figures."""

import io
import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from perfcast.report.chart import AxisScale, Chart, Mark, Panels
from perfcast.support.text import format_measure

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in the user's names stays a dollar sign
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}
STROKES: dict[str, dict[str, Any]] = {
    "line": {},
    "dashed": {"linestyle": "--"},
    "guide": {"linestyle": ":"},
    "points": {"linestyle": "", "marker": "o", "markersize": 4},
    "rings": {"linestyle": "", "marker": "o", "markersize": 4, "fillstyle": "none"},
    "cut": {"linestyle": "", "marker": "v", "markeredgecolor": "black", "clip_on": False},
    "limit": {"linestyle": "", "marker": "D", "markeredgecolor": "black"},
    "failed": {"linestyle": "", "marker": "x", "markeredgewidth": 2, "clip_on": False},
}
TITLE_WIDTH, CAPTION_WIDTH = 70, 90  # characters
MARKER_INK, MARKER_AREAS = 2000, (8, 50)  # in square points: the area of all markers, and the limits for one


class _NotebookFigure(Figure):
    """Jupyter draws a plain figure only once pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def draw(chart: Chart, context: str = "") -> Figure:
    """`context` says what the other parameters are held at."""
    with rc_context(STYLE):
        figure = _NotebookFigure(figsize=(6.4, 4.8 if chart.z else 4.2))
        figure.suptitle(textwrap.fill(chart.title, TITLE_WIDTH))
        panel = figure.add_subplot(projection="3d" if chart.solid else None)
        panel.set_title(textwrap.fill(context, CAPTION_WIDTH), fontsize="small")
        _add_legend(panel, _draw_chart(panel, chart, upright=False), fontsize="small")
    return figure


def draw_panels(panels: Panels) -> Figure:
    """Bars and boxes stand upright here, as in the papers."""
    columns, (width, height) = min(panels.columns, len(panels.charts)), panels.size
    handles: dict[str, Any] = {}
    rows = math.ceil(len(panels.charts) / columns)
    with rc_context(STYLE):
        figure = _NotebookFigure(figsize=(max(4.5, width * columns), 0.6 + height * rows))
        for number, chart in enumerate(panels.charts, start=1):
            panel = figure.add_subplot(rows, columns, number, projection="3d" if chart.solid else None)
            panel.set_title(chart.title, fontsize="medium")
            handles |= _draw_chart(panel, chart, upright=chart.y.levels is not None)
        _add_legend(figure, handles, loc="outside upper center", ncols=2)
        if panels.caption:
            figure.supxlabel(textwrap.fill(panels.caption, CAPTION_WIDTH), fontsize="small")
    return figure


def _add_legend(owner: Any, handles: dict[str, Any], **placement: Any) -> None:
    if named := {label: handle for label, handle in handles.items() if label}:
        # The labels are set afterwards, since Matplotlib hides one that starts with an underscore.
        legend = owner.legend(named.values(), [" "] * len(named), frameon=False, **placement)
        for text, label in zip(legend.get_texts(), named, strict=True):
            text.set_text(label)


def _draw_chart(panel: Any, chart: Chart, *, upright: bool) -> dict[str, Any]:
    """The legend's handles by label. `upright` swaps x and y."""
    scales, handles = chart.scales(), {}
    if chart.solid:
        _draw_surface(panel, chart, scales)
        return {}
    if chart.z:
        _draw_heat_map(panel, chart, scales["z"])
    else:
        handles = {mark.label: _draw_mark(panel, mark, upright) for mark in chart.marks if np.size(mark.x)}
        for start, end in zip(chart.measured_span or (), scales["x"].limits, strict=False):
            panel.axvspan(start, end, color="black", alpha=0.05, linewidth=0)
        panel.grid(axis="y" if upright else "both", alpha=0.25)
        panel.set_axisbelow(True)
    for letter, scale in zip("yx" if upright else "xy", (scales["x"], scales["y"]), strict=True):
        panel.set(**{f"{letter}scale": "log" if scale.log else "linear", f"{letter}label": scale.label})
        getattr(panel, f"set_{letter}ticks")(scale.ticks, scale.texts)
        getattr(panel, f"set_{letter}lim")(scale.limits[::-1] if letter == "y" and scale.levels else scale.limits)
    panel.minorticks_off()
    return handles


def _draw_mark(panel: Any, mark: Mark, upright: bool) -> Any:
    x, y, low, high = (np.asarray(values, dtype=float) for values in (mark.x, mark.y, mark.low, mark.high))
    if mark.kind == "band":
        return panel.fill_between(x, low, high, color=mark.colour, alpha=0.15, linewidth=0)
    if mark.kind == "rule":
        place = {"xycoords": panel.get_xaxis_transform(), "xytext": (3, 0), "textcoords": "offset points"}
        height = 0.97 - 0.08 * len(panel.texts)
        panel.annotate(mark.name, (x[0], height), va="top", color=mark.colour, fontsize="small", **place)
        return panel.axvline(x[0], color=mark.colour, linestyle="--", linewidth=1)
    if mark.kind == "failed":
        edge = panel.get_xaxis_transform() if np.isnan(y).all() else panel.get_yaxis_transform()
        x, y = np.nan_to_num([x, y], nan=0.97)
        return panel.plot(x, y, color=mark.colour, transform=edge, **STROKES["failed"])[0]
    if mark.kind == "ranges":
        return panel.errorbar(x, y, xerr=np.abs([x - low, high - x]), fmt="o", color=mark.colour)
    if mark.kind == "bars":
        bars = (panel.bar if upright else panel.barh)(y, x, mark.width, color=mark.colour)
        if not upright:
            panel.bar_label(bars, [format_measure(value) for value in x], padding=3)
        return bars
    if mark.kind == "boxes":
        bar, lines = (panel.bar, panel.vlines) if upright else (panel.barh, panel.hlines)
        q1, q3 = np.asarray(mark.quartiles).T
        lines(np.r_[y, y], np.r_[low, q3], np.r_[q1, high], color=mark.colour, linewidth=1)
        for ends, half, thickness in [(x, mark.width / 2, 2), (low, mark.width / 4, 1), (high, mark.width / 4, 1)]:
            (panel.hlines if upright else panel.vlines)(ends, y - half, y + half, color=mark.colour, lw=thickness)
        return bar(y, q3 - q1, mark.width, q1, facecolor=(mark.colour, 0.35), edgecolor=mark.colour)
    return panel.plot(*((y, x) if upright else (x, y)), color=mark.colour, **STROKES[mark.kind])[0]


def _draw_heat_map(panel: Any, chart: Chart, z: AxisScale) -> None:
    (grid, points, *failed), norm = chart.marks, (LogNorm if z.log else Normalize)(*z.limits)
    mesh = panel.pcolormesh(grid.x, grid.y, grid.z, norm=norm, shading="nearest", rasterized=True)
    panel.scatter(points.x, points.y, c=points.z, norm=norm, s=16, edgecolors="white", linewidths=0.6, clip_on=False)
    for mark in failed:
        panel.plot(mark.x, mark.y, color=mark.colour, **STROKES["failed"])
    bar = panel.figure.colorbar(mesh, label=z.label)
    bar.set_ticks(z.ticks, labels=z.texts)
    bar.minorticks_off()


def _draw_surface(panel: Any, chart: Chart, scales: dict[str, AxisScale]) -> None:
    """Matplotlib has no logarithmic axes in three dimensions, so the logarithms are drawn on linear ones."""

    def placed(letter: str, values: Any) -> Any:
        return np.log10(values) if scales[letter].log else np.asarray(values, dtype=float)

    low, high = placed("z", scales["z"].limits)
    colours = {"cmap": "viridis", "vmin": low, "vmax": high}
    for mark in [mark for mark in chart.marks if mark.kind != "failed"]:
        x, y, z = (placed(letter, getattr(mark, letter)) for letter in "xyz")
        z = z.clip(low, high)
        if mark.kind == "points" and len(chart.marks) > 1:
            panel.scatter(x, y, z, color="black", s=5)
        elif mark.kind == "points":
            panel.scatter(x, y, z, c=z, s=np.clip(MARKER_INK / len(z), *MARKER_AREAS), **colours)
        elif min(z.shape) == 1 or chart.x.levels or chart.y.levels:  # nothing lies between a category's levels
            panel.scatter(*np.meshgrid(x, y), z, c=z.ravel(), s=4, **colours)
        else:
            panel.plot_surface(*np.meshgrid(x, y), z, rstride=1, cstride=1, alpha=0.9, **colours)
    for letter, scale in scales.items():
        getattr(panel, f"set_{letter}ticks")(placed(letter, scale.ticks), scale.texts, fontsize="x-small")
        panel.set(**{f"{letter}label": scale.label})
    if chart.z and chart.z.limits:
        panel.set_zlim(low, high)
    panel.set_box_aspect(None, zoom=0.88)  # leaves room for the axis labels
