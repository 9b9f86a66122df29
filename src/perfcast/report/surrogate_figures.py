"""The figures of Bogale et al.: error by degree, error by sample count, and the surfaces."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from perfcast.report.static import COLOURS, house_style
from perfcast.runs.schema import Parameter
from perfcast.runs.selection import Names
from perfcast.studies.surrogate import Surrogate
from perfcast.studies.surrogate.surfaces import Surfaces
from perfcast.support.arrays import Floats

METHOD_LABELS = {"sbm": "polynomial", "knn": "kNN"}
HEADROOM = 0.15  # of the measured range; surfaces are cut there, so that one wild swing does not flatten the rest
MARKER_INK, MARKER_AREAS = 2000, (8, 50)  # in square points: a few measurements need larger markers to be seen


def surrogate_figures(study: Surrogate, axes: Names | None = None) -> dict[str, Figure]:
    with house_style():
        return {
            "surrogate-degrees": degree_figure(study),
            "surrogate-samples": sample_figure(study),
            "surrogate-surfaces": surface_figure(study.surfaces(axes)),
        }


def degree_figure(study: Surrogate) -> Figure:
    figure = Figure(figsize=(10, 6.5))
    figure.suptitle(f"Mean and standard deviation of {study.models} models; the dashed line is the choice")
    choices = [(study.degrees, "degree", study.degree), (study.neighbors, "k", study.comparison["k"].iloc[1])]
    for panels, (table, along, chosen), name, colour in zip(
        figure.subplots(2, 2), choices, METHOD_LABELS.values(), COLOURS, strict=False
    ):
        for panel, score in zip(panels, ("mse", "r2"), strict=True):
            _draw_score(panel, table, along, score, colour, name)
            panel.axvline(chosen, color=colour, linestyle="--", linewidth=1)
            panel.set(xlabel=f"{along} of the {name}")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        _scale_scores(panels[0], panels[1], table)
    return figure


def sample_figure(study: Surrogate) -> Figure:
    figure = Figure(figsize=(13, 4))
    figure.suptitle("Error by sample count; a dashed line marks where it levels off")
    mse, r2, slope = panels = figure.subplots(1, 3, sharex=True)
    for best, colour in zip(study.comparison.to_dict("records"), COLOURS, strict=False):
        curve = study.curves[study.curves["method"] == best["method"]]
        name = METHOD_LABELS[best["method"]] + ("" if best["flattened"] else " (never levels off)")
        _draw_score(mse, curve, "samples", "mse", colour, name)
        _draw_score(r2, curve, "samples", "r2", colour, name)
        # MSE′ itself spans many decades. Scaled so, it keeps its sign and reads as a power of the sample count.
        slope.plot(curve["samples"], curve["slope"] * curve["samples"] / curve["mse"], "o-", color=colour, markersize=3)
        for panel in panels if best["flattened"] else []:
            panel.axvline(best["samples"], color=colour, linestyle="--", linewidth=1)
    _scale_scores(mse, r2, study.curves)
    slope.axhline(0, color="grey", linewidth=1)
    slope.set(ylabel="MSE′(x) × x / MSE")
    for panel in panels:
        panel.set(xlabel="samples")
    mse.legend(frameon=False)
    return figure


def _draw_score(panel: Axes, table: pd.DataFrame, along: str, score: str, colour: str, name: str) -> None:
    mean, deviation = table[score], table[f"{score}_std"]
    panel.plot(table[along], mean, "o-", color=colour, markersize=3, label=name)
    panel.fill_between(table[along], mean - deviation, mean + deviation, color=colour, alpha=0.2, linewidth=0)
    panel.set(ylabel="MSE" if score == "mse" else "R²")


def _scale_scores(mse: Axes, r2: Axes, table: pd.DataFrame) -> None:
    """A collapsed fit must not hide the others: MSE is logarithmic, and R² is cut at zero."""
    if table["mse"].min() > 0:
        mse.set(yscale="log", ylim=(table["mse"].min() / 2, table["mse"].max() * 2))
        # The default labels of a log axis are mathematical markup, which the house style turns off.
        mse.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        mse.yaxis.set_minor_formatter(NullFormatter())
        if table["mse"].max() < 100 * table["mse"].min():
            mse.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if r2.get_ylim()[0] < 0 < table["r2"].max():
        r2.set_ylim(0, 1.02)


def surface_figure(surfaces: Surfaces) -> Figure:
    rows, flat = 2 if len(surfaces.predicted) > 1 else 1, len(surfaces.axes) == 1
    figure = Figure(figsize=(10, 4.4 * rows))
    if surfaces.held:
        figure.suptitle(textwrap.fill("At " + ", ".join(f"{name}={at}" for name, at in surfaces.held.items()), 100))
    heights = surfaces.measured.iloc[:, -1]
    margin = HEADROOM * (float(heights.max() - heights.min()) or abs(float(heights.max())) or 1.0)
    limits = (heights.min() - margin, heights.max() + margin)
    places = [axis.encode(surfaces.measured[axis.name]) for axis in surfaces.axes]

    for number, (name, surface) in enumerate([("measured", None), *surfaces.predicted.items()], start=1):
        panel: Any = figure.add_subplot(rows, 2, number, projection=None if flat else "3d")
        if surface is None:
            area = np.clip(MARKER_INK / len(heights), *MARKER_AREAS)
            panel.scatter(*places, heights, c=heights, s=area, vmin=limits[0], vmax=limits[1])
            panel.set_title(name, fontsize="medium")
        else:
            _draw_grid(panel, surfaces.axes, surface.grid, limits)
            cut = "" if np.all(surface.grid.clip(*limits) == surface.grid) else " (cut to the frame)"
            panel.set_title(f"{name}: degree {surface.degree}, {surface.samples:,} samples{cut}", fontsize="medium")
            if flat:
                panel.plot(*places, heights, ".", color="grey")
        panel.locator_params(nbins=5)
        for letter, axis in zip("xy", surfaces.axes, strict=False):
            panel.set(**{f"{letter}label": "" if axis.is_category else axis.name})  # the levels take its place
            if axis.is_category:
                getattr(panel, f"set_{letter}ticks")(range(len(axis.levels)), axis.levels, fontsize="x-small")
        panel.set(**({"ylabel": heights.name, "ylim": limits} if flat else {"zlabel": heights.name, "zlim": limits}))
        if not flat:
            panel.set_box_aspect(None, zoom=0.88)  # leaves room for the axis labels
    return figure


def _draw_grid(panel: Any, axes: list[Parameter], grid: pd.DataFrame, limits: tuple[float, float]) -> None:
    ticks: list[Floats] = [axis.encode(along.to_series()) for axis, along in zip(axes, grid.axes, strict=False)]
    if len(axes) == 1:
        panel.plot(ticks[0], grid.iloc[:, 0], "o" if axes[0].is_category else "-")
        return
    mesh, heights = np.meshgrid(*ticks, indexing="ij"), grid.clip(*limits).to_numpy()
    if min(grid.shape) == 1 or any(axis.is_category for axis in axes):
        panel.scatter(*mesh, heights, c=heights.ravel(), s=4, vmin=limits[0], vmax=limits[1])
    else:
        panel.plot_surface(*mesh, heights, cmap="viridis", vmin=limits[0], vmax=limits[1], rstride=1, cstride=1)
