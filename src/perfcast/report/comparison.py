"""The charts of Malakar et al., arranged as a page and as figures."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.report.chart import COLOURS, AxisScale, Chart, ChartAxis, Mark, Panels, View
from perfcast.report.page import Page, PageTable, Section, Tile
from perfcast.studies.compare.results import CONTESTS, Comparison
from perfcast.support.text import format_percent, listing, pluralise, under

LABELS = {
    "medape": "MedAPE (%)",
    "r2": "R²",
    "train_seconds_per_point": "Training time per point (s)",
    "predict_seconds_per_point": "Inference time per point (s)",
}
INPUTS = {"off": "raw inputs", "on": "engineered inputs"}
CONTROLS = {"dataset": "Data set", "source": "Source", "hardware": "Hardware"}
LOWEST_R2 = -0.25  # R² has no lower bound, and one very bad fit would flatten all the rest
SMALLEST_MEDAPE = 1e-3  # a log axis cannot show the zero of an exact fit
WHISKERS = (5, 95)  # percentiles, as in the paper
GROUP_WIDTH = 0.8  # of the boxes of one method, in levels
MOST_BANDS = 2  # more would hide one another
LEGENDS = {"size": "Medians.", "extrapolation": ""}
BOX_LEGEND = f"The median and quartiles, with whiskers within percentiles {WHISKERS[0]} to {WHISKERS[1]}."


def comparison_page(comparison: Comparison) -> Page:
    study, ranking, fits, done = comparison.study, comparison.ranking, comparison.fits, _successes(comparison)
    winners = ranking[ranking["rank"] == 1].to_dict("records")
    results = [
        "".join(f"{name.replace('_', ' ')} {row[name]}: " for name in CONTESTS.get(study, []))
        + f"{row['method']} on {INPUTS.get(row['features'], 'its inputs')}, with a median error of "
        + format_percent(row["medape"] / 100)
        for row in winners
    ]
    names = listing(dict.fromkeys(row["method"] for row in winners))
    lead = f"The most accurate method is {results[0]}." if len(results) == 1 else f"First place goes to {names}."
    tiles = [Tile("Best method", names, "by its error on held-out runs")] if names else []
    tiles += [
        Tile("Methods", str(fits["method"].nunique()), f"on {pluralise(fits['dataset'].nunique(), 'data set')}"),
        Tile("Fits", f"{len(done):,}", f"{len(fits) - len(done):,} more failed or were skipped"),
    ]
    views = [
        View(_page_charts(rows, study), dict(zip(CONTROLS.values(), map(str, key), strict=True)))
        for key, rows in done.groupby(list(CONTROLS), sort=False)
    ]
    tables = [PageTable("", ranking.rename(columns=LABELS), "Medians over the fits. Click a heading to sort.")]
    if len(done) < len(fits):
        tables.append(PageTable("Fits that failed or were skipped", comparison.failures))
    return Page(
        "Which method suits the data?",
        f"The {study} study of {listing(fits['dataset'].unique())}",
        lead if names else "No fit succeeded.",
        tiles,
        under("Winners", results if len(results) > 1 else []) + under("Notes", comparison.notes),
        [Section("Methods", "Each method on runs that it had not seen.", views), Section("Ranking", tables=tables)],
    )


def _page_charts(fits: pd.DataFrame, study: str) -> list[Chart]:
    """The best method first. Learning curves share a chart."""
    best_first = fits.groupby("method", observed=True)["medape"].median().sort_values().index
    fits, charts = fits.astype({"method": str}).astype({"method": pd.CategoricalDtype(list(best_first))}), []
    for metric in _metrics(fits, study):
        parts = {LABELS[metric]: fits}
        if study == "size":
            by_inputs = fits.groupby("series", observed=True)
            parts = {f"{LABELS[metric]}, {inputs}": rows.assign(series=rows["method"]) for inputs, rows in by_inputs}
        for title, rows in parts.items():
            chart = _chart(title, rows, metric, study, fits)
            charts.append(replace(chart, caption=f"{LEGENDS.get(study, BOX_LEGEND)} {chart.caption}".strip()))
    return charts


def comparison_panels(comparison: Comparison) -> dict[str, Panels]:
    """A figure for each metric, by name."""
    study, fits = comparison.study, _successes(comparison)
    if fits.empty:
        return {}
    datasets = fits["dataset"].unique()
    pooled = pd.Series(datasets[0] if len(datasets) == 1 else f"{len(datasets)} data sets", fits.index)
    pairs = fits["source"] + " → " + fits["dataset"]
    titles = {"time": pooled, "size": fits["method"], "transfer": pairs}.get(study, fits["dataset"])
    if study == "time":
        series = fits["hardware"] + (", " + fits["features"].map(INPUTS) if fits["features"].nunique() > 1 else "")
        fits = fits.assign(series=pd.Categorical(series, series.unique()))

    def panels(metric: str, titles: pd.Series) -> Panels:
        parts = fits.groupby(titles, sort=False, observed=True)
        charts = [_chart(str(title), rows, metric, study, fits) for title, rows in parts]
        if study == "size":
            return Panels(charts, charts[0].caption, columns=5, size=(2.6, 2.3))
        return Panels(charts, charts[0].caption, size=(max(4.5, 1.5 + 0.55 * fits["method"].nunique()), 3.4))

    found = {f"{study}-{metric.split('_')[0]}": panels(metric, titles) for metric in _metrics(fits, study)}
    if "splits-r2" in found and len(datasets) > 1:
        found["splits-r2-pooled"] = panels("r2", pooled)
    return found


def _successes(comparison: Comparison) -> pd.DataFrame:
    """`method` and `series` are categorical, so that each keeps its position and colour in every chart."""
    fits = comparison.fits[comparison.fits["status"] == "ok"]
    fits = fits.assign(series=fits["features"].map(INPUTS), medape=fits["medape"].clip(lower=SMALLEST_MEDAPE))
    return fits.astype({name: pd.CategoricalDtype(fits[name].unique()) for name in ("method", "series")})


def _metrics(fits: pd.DataFrame, study: str) -> list[str]:
    return [metric for metric in (LABELS if study == "time" else ("medape", "r2")) if fits[metric].notna().any()]


def _chart(title: str, fits: pd.DataFrame, metric: str, study: str, all_fits: pd.DataFrame) -> Chart:
    """One metric of `fits`, in a colour for each series. `all_fits` are those of the charts beside it too."""
    axis, scores, caption = ChartAxis(LABELS[metric], log=metric != "r2"), all_fits[metric].dropna(), ""
    if metric == "r2" and scores.min() < LOWEST_R2:
        axis = replace(axis, limits=(LOWEST_R2, 1.05))
        caption = f"The axis is cut at {LOWEST_R2}; a triangle marks a median below it."
    elif study == "size":
        points = all_fits.groupby(["method", "series", "train_share"], observed=True)[metric]
        axis = replace(axis, limits=AxisScale.of(axis, np.r_[points.quantile(0.25), points.quantile(0.75)]).limits)
    elif study == "extrapolation" and axis.log:  # bars that start just below the shortest exaggerate differences
        axis = replace(axis, limits=(10 ** math.floor(math.log10(scores.min() / 2)), 3 * scores.max()))
    else:
        axis = replace(axis, from_zero=study == "extrapolation")
    series, marks = list(fits["series"].cat.categories), []
    for name, rows in fits.dropna(subset=metric).groupby("series", observed=True):
        if study == "size":
            marks += _learning_curve(rows, metric, series.index(name), series)
        else:
            marks += _scores_by_method(rows, metric, series.index(name), series, as_bars=study == "extrapolation")
    if study == "size":
        return Chart(metric, title, ChartAxis("Training share (%)", from_zero=True), axis, marks, caption)
    return Chart(metric, title, axis, ChartAxis("", levels=list(fits["method"].cat.categories)), marks, caption)


def _learning_curve(fits: pd.DataFrame, metric: str, index: int, series: list[str]) -> list[Mark]:
    by_share, colour = fits.groupby("train_share")[metric], COLOURS[index % len(COLOURS)]
    x, y = 100 * by_share.median().index.to_numpy(float), by_share.median().to_numpy()
    marks = [
        Mark("line" if index < len(COLOURS) else "dashed", x, y, series[index], colour),
        Mark("points", x, y, "", colour),
        Mark("cut", x[y < LOWEST_R2], y[y < LOWEST_R2].clip(LOWEST_R2), "", colour),
    ]
    if len(series) <= MOST_BANDS:
        marks.append(Mark("band", x, y, "", colour, by_share.quantile(0.25), by_share.quantile(0.75)))
    return marks


def _scores_by_method(fits: pd.DataFrame, metric: str, index: int, series: list[str], *, as_bars: bool) -> list[Mark]:
    from matplotlib.cbook import boxplot_stats

    by_method, colour = fits.groupby(fits["method"].cat.codes)[metric], COLOURS[index % len(COLOURS)]
    boxes = pd.DataFrame(boxplot_stats([scores.to_numpy() for _, scores in by_method], WHISKERS))
    slot = GROUP_WIDTH / len(series)
    x, y = boxes["med"].to_numpy(), by_method.median().index.to_numpy(float) + (index + 0.5) * slot - GROUP_WIDTH / 2
    bars = Mark("bars", x, y, series[index], colour, width=0.85 * slot)
    cut = Mark("cut", x[x < LOWEST_R2].clip(LOWEST_R2), y[x < LOWEST_R2], "", colour)
    if as_bars:
        return [bars, cut]
    whiskers = replace(bars, kind="boxes", low=boxes["whislo"], high=boxes["whishi"], quartiles=boxes[["q1", "q3"]])
    outliers = Mark("points", np.hstack(boxes["fliers"].tolist()), y.repeat(boxes["fliers"].map(len)), "", colour)
    return [whiskers, outliers, cut]
