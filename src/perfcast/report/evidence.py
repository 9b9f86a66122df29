"""The sections that say why to trust a model: held-out errors, the sources of a transfer, and the data as read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from perfcast.model.model import FittedModel
from perfcast.model.summary import describe_choices, describe_columns
from perfcast.report.chart import COLOURS, GREY, HUGE_ERROR, Chart, ChartAxis, Mark, View, format_error
from perfcast.report.curves import shares_axis
from perfcast.report.disagreements import disagreements
from perfcast.report.focus import thin_out
from perfcast.report.page import PageTable, Section
from perfcast.runs.dataset import Dataset
from perfcast.support.arrays import Floats, row_places
from perfcast.support.text import Line, pluralise, under, with_unit

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])
MOST_POINTS, MOST_ROWS = 1500, 100


def bars(name: str, title: str, axis: str | ChartAxis, values: dict[str, float], caption: str = "") -> Chart:
    marks = [Mark("bars", list(values.values()), np.arange(len(values)))]
    x = replace(ChartAxis(axis) if isinstance(axis, str) else axis, log=False, from_zero=True)
    return Chart(name, title, x, ChartAxis("", levels=list(values)), marks, caption)


def accuracy_section(model: FittedModel) -> Section:
    if model.move:
        return Section("Accuracy")
    schema, validation, charts = model.schema, model.validation, []
    if len(validation.measured):
        shown = thin_out(np.argsort(validation.measured), MOST_POINTS)
        measured, predicted = validation.measured[shown], validation.predicted[shown]
        marks = [_diagonal(np.r_[measured, predicted], "exact"), Mark("points", measured, predicted, "configuration")]
        axes = ChartAxis.of_target(schema, "measured "), ChartAxis.of_target(schema, "predicted ")
        caption = "Each configuration was predicted with all its runs hidden."
        if len(shown) < len(validation.measured):
            caption += f" {len(shown):,} of {len(validation.measured):,} are shown."
        charts.append(Chart("held-out", "Predicted against measured", *axes, marks, caption))
        charts.append(_coverage(model))
    if model.backtests:
        errors = {"within the data": validation.medape}
        tests = {f"{test.parameter}, {test.factor:.2g}× beyond": test.error for test in model.backtests}
        errors |= {name: 100 * error for name, error in tests.items() if error < HUGE_ERROR}
        caption = "The largest runs were hidden, and predicted from the smaller ones."
        caption += "".join(f" Off the chart: {n}, by {format_error(e)}." for n, e in tests.items() if e >= HUGE_ERROR)
        charts.append(bars("backtest", "The error beyond the data", "error (%)", errors, caption))
    if len(schema.parameters) > 1:
        shares = {name: 100 * share for name, share in sorted(model.importance.items(), key=lambda item: -item[1])}
        caption = "How much the prediction moves when one parameter alone changes."
        charts.append(bars("importance", "Parameter importance", "share of the variation (%)", shares, caption))
    return Section("Accuracy", "How the model did on runs that it had not seen.", [View(charts)] if charts else [])


def _diagonal(values: Floats, label: str) -> Mark:
    ends = [np.nanmin(values), np.nanmax(values)]
    return Mark("guide", ends, ends, label, GREY)


def _coverage(model: FittedModel) -> Chart:
    shares, runs = model.coverage(LEVELS)
    marks = [_diagonal(np.array([0, 100]), "as promised"), Mark("line", 100 * LEVELS, 100 * shares, "observed")]
    marks.append(Mark("points", 100 * LEVELS, 100 * shares))
    axes = ChartAxis("level of the interval (%)", from_zero=True), ChartAxis("runs inside (%)", from_zero=True)
    caption = (
        f"Of {pluralise(runs, 'run')}, each hidden in turn. The intervals were calibrated on these same errors, "
        "so this is no independent test, and it says nothing beyond the data."
    )
    return Chart("coverage", "How often runs fall inside the interval", *axes, marks, caption)


def transfer_section(model: FittedModel) -> Section:
    if not (transfer := model.transfer):
        return Section("Both machines")
    repeats, charts = model.dataset.repeats, []
    for number, source in enumerate(transfer.sources, start=1):
        points = np.where(np.isnan(source.points), repeats.points[0], source.points)
        predicted, place = model.form(points), row_places(points, repeats.points)
        marks = [
            Mark("rings", source.values[place < 0], predicted[place < 0], "predicted here"),
            Mark("points", source.values[place >= 0], repeats.values[place[place >= 0]], "measured here", COLOURS[3]),
        ]
        if shares_axis(model, source):
            marks.append(_diagonal(source.values, "equal"))
        x = ChartAxis(f"source: {with_unit(source.target, source.unit)}", log=True)
        y, caption = ChartAxis.of_target(model.schema, "here: "), f"Each mark is a configuration of {source.name}."
        charts.append(Chart(f"source-{number}", "This machine against the source", x, y, marks, caption))
    errors = {"no source": transfer.error_without}
    errors |= {f"source {number}": source.error for number, source in enumerate(transfer.sources, start=1)}
    errors |= {"all sources": transfer.error} if len(transfer.sources) > 1 else {}
    errors = {name: 100 * float(np.expm1(error)) for name, error in errors.items()}
    charts.append(bars("transfer", "What the source adds", "mean error on unseen runs (%)", errors))
    return Section("Both machines", "The model started from runs on another machine.", [View(charts)])


def data_section(
    dataset: Dataset, more: Sequence[Line] = (), model: FittedModel | None = None, *, pooled: bool = False
) -> Section:
    """`pooled` runs are of several groups, so equal settings in them are not repeats."""
    schema, runs = dataset.schema, dataset.runs
    describe = partial(describe_columns, schema) if pooled else partial(describe_choices, dataset)
    lines = [("Read from", dataset.origin), *describe(with_parameters=False), *more, *under("Notes", dataset.notes)]
    rows = [(p.name, p.kind, p.count, p.measured) for p in schema.parameters]
    tables = [PageTable("Parameters", pd.DataFrame(rows, columns=["parameter", "kind", "values", "measured"]))]
    if len(failed := runs[runs[schema.target].isna()]):
        tables.append(_first_rows("Failed runs", failed.dropna(axis=1, how="all"), "The fit leaves them out."))
    if model and len(odd := disagreements(model)):
        table = model.schema.decode(model.dataset.repeats.points[odd.index]).assign(**{"runs ": odd.to_numpy()})
        tables.append(_first_rows("Runs that disagree", table, "The fit takes the median of a configuration's runs."))
    return Section("Data", "What was read, and what was made of it.", lines=lines, tables=tables)


def _first_rows(title: str, rows: pd.DataFrame, caption: str) -> PageTable:
    more = f" The first {MOST_ROWS} of {len(rows):,}." if len(rows) > MOST_ROWS else ""
    return PageTable(title, rows.head(MOST_ROWS), caption + more)
