"""The charts of Bogale et al., arranged as a page and as figures: error by degree and sample count, and surfaces."""

from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.report.chart import (
    COLOURS,
    GREY,
    Chart,
    ChartAxis,
    Mark,
    Panels,
    View,
    format_settings,
)
from perfcast.report.evidence import data_section
from perfcast.report.focus import thin_out
from perfcast.report.model_pages import title_of
from perfcast.report.page import Page, PageTable, Section, Tile
from perfcast.report.surfaces import MOST_POINTS, with_heat_map
from perfcast.runs.schema import Schema
from perfcast.runs.selection import Names
from perfcast.studies.surrogate.result import SurrogateResult
from perfcast.studies.surrogate.surfaces import Surfaces
from perfcast.support.text import format_measure, listing, pluralise, with_unit

METHODS = {"sbm": ("polynomial", COLOURS[0]), "knn": ("kNN", COLOURS[1])}  # label and colour
CHOICES = {"degree": "chosen degree:", "k": "chosen k:", "samples": "samples:"}
HEADINGS = {
    "k": "neighbours",
    "mse": "MSE",
    "mse_std": "MSE, deviation",
    "r2": "R²",
    "r2_std": "R², deviation",
    "flattened": "levels off",
    "first_rise": "first rise (samples)",
}
HEADROOM = 0.15  # of the measured range; figures cut surfaces there, so that one large swing does not flatten the rest


def surrogate_page(study: SurrogateResult, axes: Names | None) -> Page:
    dataset, surfaces = study.dataset, study.surfaces(axes)
    schema, views = dataset.schema, []
    shown = replace(surfaces, measured=surfaces.measured.iloc[thin_out(np.arange(len(surfaces.measured)), MOST_POINTS)])
    for name, surface in surfaces.predicted.items():
        chart = _surface_chart(shown, name, schema)
        at = f", at {format_settings(surfaces.held)}" if surfaces.held else ""
        note = f"Degree {surface.degree}, from {surface.samples:,} samples{at}."
        views.append(View(with_heat_map(chart) if chart.solid else [chart], {"Polynomial": name}, note))
    enough = "are enough" if study.flattened else "were the most tried, and the error was still falling"
    tables = {"The best polynomial and the best kNN": study.comparison, "By degree": study.degrees}
    errors = f"The mean and standard deviation of {study.models} models. A dashed line marks each choice."
    return Page(
        title_of(dataset),
        f"A polynomial surrogate of {with_unit(schema.target, schema.unit)} by {listing(schema.names)}",
        f"A polynomial of degree {study.degree} has the least held-out error. {study.samples:,} samples {enough}.",
        [
            Tile("Degree", str(study.degree), f"of {len(study.degrees)} tried"),
            Tile("Samples", f"{study.samples:,}", f"of {pluralise(len(dataset.repeats.values), 'configuration')}"),
            Tile("R²", f"{study.r2:.3f}", f"MSE {format_measure(study.mse)}, on held-out configurations"),
        ],
        study.findings(),
        [
            Section("Error", errors, [View(_degree_charts(study) + _sample_charts(study))]),
            Section("Surface", "Dots are measured configurations.", views),
            Section("Tables", tables=[PageTable(title, _readable(rows)) for title, rows in tables.items()]),
            data_section(dataset),
        ],
    )


def _readable(rows: pd.DataFrame) -> pd.DataFrame:
    if "method" in rows:
        rows = rows.assign(method=rows["method"].map({name: label for name, (label, _) in METHODS.items()}))
    if "flattened" in rows:
        rows = rows.assign(flattened=np.where(rows["flattened"], "yes", "no"))
    return rows.rename(columns=lambda name: HEADINGS.get(name, name.replace("_", " ")))


def surrogate_panels(study: SurrogateResult, axes: Names | None) -> dict[str, Panels]:
    degrees = f"Mean and standard deviation of {study.models} models; the dashed line is the choice."
    samples = "A dashed line marks where the error levels off, or the most samples tried."
    return {
        "surrogate-degrees": Panels(_degree_charts(study), degrees, size=(5, 3)),
        "surrogate-samples": Panels(_sample_charts(study), samples, columns=3, size=(4.3, 3.4)),
        "surrogate-surfaces": _surface_panels(study.surfaces(axes), study.dataset.schema),
    }


def _degree_charts(study: SurrogateResult) -> list[Chart]:
    degree, k = study.degree, study.comparison.set_index("method")["k"]["knn"]
    return [
        *_score_charts(study, "degree", "degree", study.degrees.assign(method="sbm"), {"sbm": degree}),
        *_score_charts(study, "k", "number of neighbours", study.neighbors.assign(method="knn"), {"knn": k}),
    ]


def _sample_charts(study: SurrogateResult) -> list[Chart]:
    plateaus = {row["method"]: row["samples"] for row in study.comparison.to_dict("records") if row["flattened"]}
    plateaus["sbm"] = study.samples  # the study's choice, even if the error was still falling
    # MSE′ spans many decades. Scaled so, it keeps its sign and is the exponent of the sample count.
    curves = study.curves.assign(exponent=lambda rows: rows["slope"] * rows["samples"] / rows["mse"])
    mse, r2 = _score_charts(study, "samples", "sample count", curves, plateaus)
    zero = Mark("guide", curves["samples"].agg(["min", "max"]), [0, 0], colour=GREY)
    marks = [zero, *_score_marks(study, curves, "samples", "exponent", plateaus)]
    return [mse, r2, Chart("slope", "Slope of the error", mse.x, ChartAxis("MSE′(x) × x / MSE"), marks)]


def _score_charts(
    study: SurrogateResult, along: str, noun: str, table: pd.DataFrame, chosen: dict[str, int]
) -> list[Chart]:
    """MSE is logarithmic and R² is cut at zero, so that a collapsed fit does not hide the others."""
    unit, x = study.dataset.schema.unit, ChartAxis(along, whole=True)
    cut = (table["r2"] - table["r2_std"]).min() < 0 < table["r2"].max()
    mse = ChartAxis(with_unit("MSE", unit and f"{unit}²"), log=True)
    r2 = ChartAxis("R²", limits=(0, 1.02) if cut else None)
    return [
        Chart(along, f"Error by {noun}", x, mse, _score_marks(study, table, along, "mse", chosen)),
        Chart(f"{along}-r2", f"R² by {noun}", x, r2, _score_marks(study, table, along, "r2", chosen)),
    ]


def _score_marks(
    study: SurrogateResult, table: pd.DataFrame, along: str, score: str, chosen: dict[str, int]
) -> list[Mark]:
    """A curve for each method, with a rule at its chosen value."""
    marks, levelled = [], set(study.comparison["method"][study.comparison["flattened"]])
    for method, rows in table.groupby("method", sort=False):
        (label, colour), x, mean = METHODS[str(method)], rows[along], rows[score]
        if (deviation := rows.get(f"{score}_std")) is not None:
            marks.append(Mark("band", x, mean, "", colour, mean - deviation, mean + deviation))
        if method in chosen:
            marks.append(
                Mark(
                    "rule",
                    [chosen[str(method)]],
                    [np.nan],
                    "",
                    colour,
                    name=f"{CHOICES[along]} {chosen[str(method)]:,}",
                )
            )
        if along == "samples" and method not in levelled:
            label += " (never levels off)"
        marks += [Mark("line", x, mean, label, colour), Mark("points", x, mean, "", colour, name=label)]
    return marks


def _surface_chart(surfaces: Surfaces, name: str, schema: Schema) -> Chart:
    """Its marks are the polynomial, then the measurements."""
    grid, heights = surfaces.predicted[name].grid, surfaces.measured[schema.target]
    x, *y = (ChartAxis(with_unit(p.name, p.unit), levels=p.levels or None) for p in surfaces.axes)
    target = ChartAxis(with_unit(schema.target, schema.unit))
    ticks = [p.encode(along.to_series()) for p, along in zip(surfaces.axes, grid.axes, strict=False)]
    points = [p.encode(surfaces.measured[p.name]) for p in surfaces.axes]
    if not y:
        polynomial = Mark("points" if x.levels else "line", ticks[0], grid[schema.target])
        measured = Mark("points", points[0], heights, colour=GREY)
        return Chart("surface", "The polynomial", x, target, [polynomial, measured])
    marks = [Mark("grid", ticks[0], ticks[1], z=grid.T), Mark("points", points[0], points[1], z=heights)]
    return Chart("surface", "Surface", x, y[0], marks, z=target, solid=True)


def _surface_panels(surfaces: Surfaces, schema: Schema) -> Panels:
    """The measurements alone, then each polynomial, all in one frame."""
    heights, charts = surfaces.measured[schema.target], []
    margin = HEADROOM * (float(heights.max() - heights.min()) or abs(float(heights.max())) or 1.0)
    limits = (heights.min() - margin, heights.max() + margin)
    for name, surface in surfaces.predicted.items():
        chart = _surface_chart(surfaces, name, schema)
        polynomial, measured = chart.marks
        if chart.z:
            chart = replace(chart, z=replace(chart.z, limits=limits), marks=[polynomial])
        else:
            chart = replace(chart, y=replace(chart.y, limits=limits))
        cut = "" if np.all(surface.grid.clip(*limits) == surface.grid) else " (cut to the frame)"
        charts.append(replace(chart, title=f"{name}: degree {surface.degree}, {surface.samples:,} samples{cut}"))
    caption = f"At {format_settings(surfaces.held)}" if surfaces.held else ""
    return Panels([replace(chart, title="measured", marks=[measured]), *charts], caption, size=(5, 4.1))
