"""A chart as a Matplotlib figure."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from perfcast.report.chart import Chart, Mark, Scale, figure
from perfcast.report.static import house_style

LINES = {"line": "-", "dashed": "--", "guide": ":"}
TITLE_WIDTH = 70  # characters


def draw(chart: Chart, context: str = "") -> Figure:
    """`context` says what the other parameters are held at."""
    with house_style():
        drawing, scales = Figure(figsize=(6.4, 4.8 if chart.z else 4.2)), chart.scales()
        panel: Any = drawing.add_subplot(projection="3d" if chart.solid else None)
        drawing.suptitle(textwrap.fill(chart.title, TITLE_WIDTH))
        panel.set_title(textwrap.fill(context, TITLE_WIDTH + 20), fontsize="small")
        if chart.solid:
            _surface(panel, chart, scales)
            return drawing
        if chart.z:
            _heat_map(panel, chart, scales["z"])
        else:
            _plane(panel, chart, scales["x"])
        for letter in "xy":
            _set_axis(panel, letter, scales[letter])
        if scales["y"].levels:
            panel.invert_yaxis()
    return drawing


def _set_axis(panel: Any, letter: str, scale: Scale) -> None:
    panel.set(**{f"{letter}scale": "log" if scale.log else "linear", f"{letter}label": scale.label})
    getattr(panel, f"set_{letter}ticks")(scale.ticks, scale.texts)
    getattr(panel, f"set_{letter}lim")(scale.limits)
    panel.minorticks_off()


def _plane(panel: Any, chart: Chart, x: Scale) -> None:
    named = {}
    for mark in chart.marks:
        if np.size(mark.x):
            named[mark.label] = _draw_mark(panel, mark)
    named.pop("", None)
    if chart.measured_span:
        for start, end in zip(chart.measured_span, x.limits, strict=True):
            panel.axvspan(start, end, color="black", alpha=0.05, linewidth=0)
    panel.grid(alpha=0.25)
    panel.set_axisbelow(True)
    if named:  # given outright, since Matplotlib hides a label that starts with an underscore
        legend = panel.legend(named.values(), [" "] * len(named), frameon=False, fontsize="small")
        for text, name in zip(legend.get_texts(), named, strict=True):
            text.set_text(name)


def _draw_mark(panel: Any, mark: Mark) -> Any:
    x, y, low, high = (np.asarray(values, dtype=float) for values in (mark.x, mark.y, mark.low, mark.high))
    if mark.kind == "band":
        return panel.fill_between(x, low, high, color=mark.colour, alpha=0.15, linewidth=0)
    if mark.kind == "bars":
        return panel.bar_label(panel.barh(y, x, 0.6, color=mark.colour), [figure(value) for value in x], padding=3)
    if mark.kind == "ranges":
        return panel.errorbar(x, y, xerr=np.abs([x - low, high - x]), fmt="o", color=mark.colour)
    if mark.kind in LINES:
        return panel.plot(x, y, LINES[mark.kind], color=mark.colour)[0]
    return panel.plot(x, y, "o", color=mark.colour, markersize=4, fillstyle="none" if mark.kind == "rings" else "full")[
        0
    ]


def _heat_map(panel: Any, chart: Chart, z: Scale) -> None:
    (grid, points), norm = chart.marks, (LogNorm if z.log else Normalize)(*z.limits)
    mesh = panel.pcolormesh(grid.x, grid.y, grid.z, norm=norm, shading="nearest", rasterized=True)
    panel.scatter(points.x, points.y, c=points.z, norm=norm, s=16, edgecolors="white", linewidths=0.6, clip_on=False)
    bar = panel.figure.colorbar(mesh, label=z.label)
    bar.set_ticks(z.ticks, labels=z.texts)
    bar.minorticks_off()


def _surface(panel: Any, chart: Chart, scales: dict[str, Scale]) -> None:
    """Matplotlib has no logarithmic axes in three dimensions, so the values are moved instead."""

    def placed(letter: str, values: Any) -> Any:
        return np.log10(values) if scales[letter].log else np.asarray(values, dtype=float)

    grid, points = ([placed(letter, getattr(mark, letter)) for letter in "xyz"] for mark in chart.marks)
    panel.plot_surface(*np.meshgrid(*grid[:2]), grid[2], cmap="viridis", rstride=1, cstride=1, alpha=0.9)
    panel.scatter(*points, color="black", s=5)
    for letter, scale in scales.items():
        getattr(panel, f"set_{letter}ticks")(placed(letter, scale.ticks), scale.texts, fontsize="x-small")
        panel.set(**{f"{letter}label": scale.label})
    panel.set_box_aspect(None, zoom=0.88)  # leaves room for the axis labels
