"""The figures of Malakar et al., drawn from a comparison."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from perfcast.report.static import COLOURS, house_style
from perfcast.studies.compare import Comparison

LABELS = {
    "medape": "MedAPE (%)",
    "r2": "R²",
    "train_seconds_per_point": "Training time per point (s)",
    "predict_seconds_per_point": "Inference time per point (s)",
}
INPUTS = {"off": "raw inputs", "on": "engineered inputs"}
LOWEST_R2 = -0.25  # R² has no floor, and one wild fit would flatten all the rest
SMALLEST_MEDAPE = 1e-3  # an exact fit has no place on a log axis
WHISKERS = (5, 95)  # percentiles, as in the paper
GROUP_WIDTH = 0.8

Draw = Callable[[Axes, pd.DataFrame, str], None]


def comparison_figures(comparison: Comparison) -> dict[str, Figure]:
    """By name. A metric that no fit has a value of gets none."""
    study, fits = comparison.study, comparison.fits[comparison.fits["status"] == "ok"]
    if fits.empty:
        return {}
    fits = fits.assign(series=fits["features"].map(INPUTS), panel=fits["dataset"])
    fits = fits.assign(medape=fits["medape"].clip(lower=SMALLEST_MEDAPE))
    draw: Draw = {"size": _curves, "extrapolation": _bars}.get(study, _boxes)
    metrics = list(LABELS) if study == "time" else ["medape", "r2"]
    metrics = [metric for metric in metrics if fits[metric].notna().any()]
    if study == "time":
        inputs = ", " + fits["series"] if fits["features"].nunique() > 1 else ""
        fits = fits.assign(series=fits["hardware"] + inputs, panel=_pooled(fits))
    elif study == "size":
        fits = fits.assign(panel=fits["method"])
    elif study == "transfer":
        fits = fits.assign(panel=fits["source"] + " → " + fits["dataset"])
    with house_style():
        figures = {f"{study}-{metric.split('_')[0]}": _figure(fits, metric, draw) for metric in metrics}
        if study == "splits" and "r2" in metrics and fits["dataset"].nunique() > 1:
            figures["splits-r2-pooled"] = _figure(fits.assign(panel=_pooled(fits)), "r2", draw)
    return figures


def _pooled(fits: pd.DataFrame) -> str:
    names = fits["dataset"].unique()
    return str(names[0]) if len(names) == 1 else f"{len(names)} data sets"


def _figure(fits: pd.DataFrame, metric: str, draw: Draw) -> Figure:
    # As categories, a method keeps its place and a series its colour in every panel.
    fits = fits.astype({name: pd.CategoricalDtype(fits[name].unique()) for name in ("method", "series")})
    panels = fits.groupby("panel", sort=False)
    small = draw is _curves
    width = 2.6 if small else max(4.5, 1.5 + 0.55 * fits["method"].nunique())
    columns = min(panels.ngroups, 5 if small else 2)
    rows = math.ceil(panels.ngroups / columns)
    figure = Figure(figsize=(max(4.5, width * columns), 0.6 + (2.3 if small else 3.4) * rows))
    for place, (title, panel) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, place + 1, sharey=figure.axes[0] if small and place else None)
        draw(axes, panel.dropna(subset=[metric]), metric)
        axes.set_title(str(title), fontsize="medium")
        axes.set_ylabel("" if place % columns else LABELS[metric])
    for axes in figure.axes:
        _scale(axes, fits, metric, from_decade=draw is _bars)
    series = list(fits["series"].cat.categories)
    handles = [Patch(color=_colour(place)) for place in range(len(series))]
    figure.legend(handles, series, loc="outside upper center", ncols=2, frameon=False)
    if metric == "r2" and fits["r2"].min() < LOWEST_R2:
        figure.supxlabel(f"The axis is cut at {LOWEST_R2}; a triangle marks a median below it.", fontsize="small")
    return figure


def _scale(axes: Axes, fits: pd.DataFrame, metric: str, *, from_decade: bool) -> None:
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    if metric == "r2":
        if fits["r2"].min() < LOWEST_R2:
            axes.set_ylim(LOWEST_R2, 1.05)
    elif fits[metric].max() > 0:
        axes.set_yscale("log")
        if from_decade:  # bars that start just below the shortest would exaggerate their differences
            axes.set_ylim(bottom=10 ** math.floor(math.log10(fits[metric].min() / 2)))
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
        # Matplotlib's own labels on a log axis are math text, which the house style turns off.
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())


def _colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def _mark_if_cut_off(axes: Axes, position: float, median: float, colour: str) -> None:
    if median < LOWEST_R2:
        axes.plot(position, LOWEST_R2, "v", color=colour, markeredgecolor="black", clip_on=False)


def _slots(axes: Axes, fits: pd.DataFrame, metric: str) -> list[tuple[float, float, str, pd.Series]]:
    """The position, width, colour and values of each series of each method."""
    methods, series = (list(fits[name].cat.categories) for name in ("method", "series"))
    axes.set_xticks(range(len(methods)), methods)
    axes.set_xlim(-0.6, len(methods) - 0.4)
    width, slots = GROUP_WIDTH / len(series), []
    for (method, name), values in fits.groupby(["method", "series"], observed=True)[metric]:
        place = series.index(name)
        position = methods.index(method) + (place + 0.5) * width - GROUP_WIDTH / 2
        _mark_if_cut_off(axes, position, values.median(), _colour(place))
        slots.append((position, 0.85 * width, _colour(place), values))
    return slots


def _boxes(axes: Axes, fits: pd.DataFrame, metric: str) -> None:
    for position, width, colour, values in _slots(axes, fits, metric):
        line = {"color": colour}
        axes.boxplot(
            values.to_numpy(),
            positions=[position],
            widths=width,
            whis=WHISKERS,
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": (colour, 0.35), "edgecolor": colour},
            medianprops=line | {"linewidth": 2},
            whiskerprops=line,
            capprops=line,
            flierprops={"marker": ".", "markerfacecolor": colour, "markeredgecolor": "none"},
        )


def _bars(axes: Axes, fits: pd.DataFrame, metric: str) -> None:
    for position, width, colour, values in _slots(axes, fits, metric):
        axes.bar(position, values.median(), width, color=colour)


def _curves(axes: Axes, fits: pd.DataFrame, metric: str) -> None:
    """The median, within a band between the quartiles."""
    for place, name in enumerate(fits["series"].cat.categories):
        by_share = fits[fits["series"] == name].groupby("train_share")[metric]
        percent = 100 * np.asarray(by_share.median().index, dtype=float)
        axes.plot(percent, by_share.median(), "o-", color=_colour(place), markersize=4)
        for position, median in zip(percent, by_share.median(), strict=True):
            _mark_if_cut_off(axes, position, median, _colour(place))
        axes.fill_between(percent, by_share.quantile(0.25), by_share.quantile(0.75), color=_colour(place), alpha=0.2)
    axes.set_xlim(left=0)
    axes.set_xlabel("Training share (%)")
