"""The pages of `compare` and `surrogate`."""

import numpy as np
import pandas as pd

from perfcast.model.summary import describe_choices
from perfcast.report.chart import Axis, Chart, Mark, View, figure, with_unit
from perfcast.report.comparison_figures import INPUTS, LABELS, LOWEST_R2, SMALLEST_MEDAPE, WHISKERS
from perfcast.report.content import Page, Section, Table, Tile
from perfcast.report.evidence import data_section
from perfcast.report.focus import spread
from perfcast.report.model_pages import title_of
from perfcast.report.static import COLOURS
from perfcast.report.surfaces import MOST_POINTS, surface_charts
from perfcast.report.surrogate_figures import METHOD_LABELS
from perfcast.runs.selection import Names
from perfcast.studies.compare import Comparison
from perfcast.studies.surrogate import Surrogate
from perfcast.studies.surrogate.result import describe_surrogate
from perfcast.support.text import format_percent, listing, pluralise, under

CONTESTS = {"dataset": "Data set", "source": "Source", "hardware": "Hardware"}


def comparison_page(comparison: Comparison) -> Page:
    ranking, fits, failures = comparison.ranking, comparison.fits, comparison.failures
    done, winners = fits[fits["status"] == "ok"], ranking[ranking["rank"] == 1].to_dict("records")
    contest = list(ranking.columns[: list(ranking.columns).index("rank")])
    results = [
        "".join(f"{str(name).replace('_', ' ')} {row[name]}: " for name in contest)
        + f"{row['method']} on {INPUTS.get(row['features'], 'its inputs')}, with a median error of "
        + format_percent(row["medape"] / 100)
        for row in winners
    ]
    names = list(dict.fromkeys(row["method"] for row in winners))
    lead = (
        f"The most accurate method is {results[0]}." if len(results) == 1 else f"First place goes to {listing(names)}."
    )
    tiles = [Tile("Best method", listing(names), "by its error on held-out runs")] * bool(names)
    tiles += [
        Tile("Methods", str(fits["method"].nunique()), f"on {pluralise(fits['dataset'].nunique(), 'data set')}"),
        Tile("Fits", f"{len(done):,}", f"{len(fits) - len(done):,} more failed or were skipped"),
    ]
    views = [
        View(_comparison_charts(rows, comparison.study), dict(zip(CONTESTS.values(), map(str, key), strict=True)))
        for key, rows in done.groupby(list(CONTESTS), sort=False)
    ]
    tables = [Table("", ranking.rename(columns=LABELS), "Medians over the fits. Click a heading to sort.")]
    tables += [Table("Fits that failed or were skipped", failures)] * (len(failures) > 0)
    return Page(
        "Which method suits the data?",
        f"The {comparison.study} study of {listing(fits['dataset'].unique())}",
        lead if names else "No fit succeeded.",
        tiles,
        under("Winners", results if len(results) > 1 else []) + under("Notes", comparison.notes),
        [Section("Methods", "Each method on runs that it had not seen.", views), Section("Ranking", tables=tables)],
    )


def _comparison_charts(fits: pd.DataFrame, study: str) -> list[Chart]:
    fits = fits.assign(medape=fits["medape"].clip(lower=SMALLEST_MEDAPE), r2=fits["r2"].clip(lower=LOWEST_R2))
    methods, charts = list(fits.groupby("method")["medape"].median().sort_values().index), []
    for metric in list(LABELS) if study == "time" else ["medape", "r2"]:
        axis, known = Axis(LABELS[metric], log=metric != "r2"), fits.dropna(subset=metric)
        cut = f" Values below {LOWEST_R2} are drawn there." * bool(metric == "r2" and fits["r2"].min() <= LOWEST_R2)
        if len(known) and study == "size":
            for inputs, rows in known.groupby("features"):
                title, x = f"{LABELS[metric]}, {INPUTS[str(inputs)]}", Axis("training share (%)", from_zero=True)
                charts.append(Chart(metric, title, x, axis, _learning(rows, metric, methods), f"Medians.{cut}"))
        elif len(known):
            caption = f"The median, and percentiles {WHISKERS[0]} to {WHISKERS[1]}.{cut}"
            marks = _ranges(known, metric, methods)
            charts.append(Chart(metric, LABELS[metric], axis, Axis("", levels=methods), marks, caption))
    return charts


def _ranges(fits: pd.DataFrame, metric: str, methods: list[str]) -> list[Mark]:
    marks, variants = [], fits.groupby("features")
    for place, (inputs, rows) in enumerate(variants):
        values = rows.groupby("method")[metric]
        y = np.array([methods.index(name) for name in values.median().index]) + 0.3 * (place - (len(variants) - 1) / 2)
        low, high = (values.quantile(share / 100) for share in WHISKERS)
        marks.append(Mark("ranges", values.median(), y, INPUTS[str(inputs)], COLOURS[place], low, high))
    return marks


def _learning(fits: pd.DataFrame, metric: str, methods: list[str]) -> list[Mark]:
    marks = []
    for place, method in enumerate(methods):
        medians = fits[fits["method"] == method].groupby("train_share")[metric].median()
        x, colour = 100 * medians.index.to_numpy(float), COLOURS[place % len(COLOURS)]
        marks.append(Mark("line" if place < len(COLOURS) else "dashed", x, medians, method, colour))
    return marks


def surrogate_page(study: Surrogate, axes: Names | None = None) -> Page:
    dataset = study._dataset
    schema, about_data = dataset.schema, describe_choices(dataset)
    error = Axis(with_unit("MSE", schema.unit and f"{schema.unit}²"), log=True)
    by_method = {METHOD_LABELS[str(name)]: rows for name, rows in study.curves.groupby("method", sort=False)}
    charts = [
        _scores("Error by degree", "degree", error, {"polynomial": study.degrees}),
        _scores("Error by sample count", "samples", error, by_method),
        _scores("Error of kNN by its number of neighbours", "k", error, {"kNN": study.neighbors}),
    ]
    enough = "are enough" if study.flattened else "were the most tried, and the error was still falling"
    tables = [Table("The best polynomial (sbm) and the best kNN", study.comparison), Table("By degree", study.degrees)]
    return Page(
        title_of(dataset),
        f"A polynomial surrogate of {with_unit(schema.target, schema.unit)} by {listing(schema.names)}",
        f"A polynomial of degree {study.degree} has the least held-out error. {study.samples:,} samples {enough}.",
        [
            Tile("Degree", str(study.degree), f"of {len(study.degrees)} tried"),
            Tile("Samples", f"{study.samples:,}", f"of {pluralise(len(dataset.repeats.values), 'configuration')}"),
            Tile("R²", f"{study.r2:.3f}", f"MSE {figure(study.mse)}, on held-out configurations"),
        ],
        [line for line in describe_surrogate(study) if line not in about_data],
        [
            Section("Error", f"The mean and standard deviation of {study.models} models.", [View(charts)]),
            Section("Surface", "Dots are measured configurations.", _surface_views(study, axes)),
            Section("Tables", tables=tables),
            data_section(dataset, about_data),
        ],
    )


def _scores(title: str, along: str, error: Axis, tables: dict[str, pd.DataFrame]) -> Chart:
    marks = []
    for name, table in tables.items():
        x, mean, deviation = (table[column].to_numpy(float) for column in (along, "mse", "mse_std"))
        colour = COLOURS[list(METHOD_LABELS.values()).index(name)]
        marks += [Mark("band", x, mean, "", colour, mean - deviation, mean + deviation)]
        marks += [Mark("line", x, mean, name, colour), Mark("points", x, mean, "", colour)]
    return Chart(along, title, Axis(along, whole=True), error, marks)


def _surface_views(study: Surrogate, names: Names | None) -> list[View]:
    surfaces, schema, views = study.surfaces(names), study._dataset.schema, []
    measured = surfaces.measured.iloc[spread(np.arange(len(surfaces.measured)), MOST_POINTS)]
    places, heights = [axis.encode(measured[axis.name]) for axis in surfaces.axes], measured.iloc[:, -1]
    axes = [Axis(with_unit(p.name, p.unit), levels=p.levels or None) for p in surfaces.axes]
    target = Axis(with_unit(schema.target, schema.unit))
    held = listing(f"{name}={value}" for name, value in surfaces.held.items())
    for name, surface in surfaces.predicted.items():
        ticks = [p.encode(along.to_series()) for p, along in zip(surfaces.axes, surface.grid.axes, strict=False)]
        if len(axes) == 1:
            marks = [Mark("line", ticks[0], surface.grid.iloc[:, 0], name), Mark("points", places[0], heights)]
            charts = [Chart("surface", "The polynomial", axes[0], target, marks)]
        else:
            marks = [
                Mark("grid", ticks[0], ticks[1], z=surface.grid.T),
                Mark("points", places[0], places[1], z=heights),
            ]
            charts = surface_charts(axes[0], axes[1], target, marks)
        note = f"Degree {surface.degree}, from {surface.samples:,} samples" + f", at {held}" * bool(held) + "."
        views.append(View(charts, {"Polynomial": name}, note))
    return views
