"""How the code scales: for each series of runs, a sentence, the table of `perfcast scaling`, and its chart."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.efficiency import USUAL_EFFICIENCY
from perfcast.advice.room import MEMORY
from perfcast.advice.scaling import ScalingOptions, ScalingTable, scaling_table
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.whole_run import answer
from perfcast.report.chart import COLOURS, GREY, Chart, ChartAxis, Mark, format_settings
from perfcast.report.disagreements import disagreements
from perfcast.report.focus import USUAL_REACH, Focus
from perfcast.report.page import PageSeries, PageTable
from perfcast.runs.schema import label
from perfcast.runs.series import COUNTS, ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Indices, row_places
from perfcast.support.display_unit import BYTES
from perfcast.support.errors import PerfcastError
from perfcast.support.legend import setting_text
from perfcast.support.text import digits_within, joined, listing

MOST_NAMED = 3  # counts at which runs disagree, or the efficiency dips
MEMORY_HEADINGS = dict(zip(MEMORY, ["memory a node", "at most", "memory a GPU", "at most "], strict=True))


def scaling_series(model: FittedModel, focus: Focus, member: dict[str, str], most: int) -> Iterator[PageSeries]:
    """The best measured first. A value that the user gave holds in that one."""
    schema, series = model.schema, focus.series
    if series is None or not schema.metric.measures_speed:
        return
    parameter, axis = schema.settings[series.axis], schema.names.index(series.axis)
    further = parameter.decode(np.array([2 * parameter.high, USUAL_REACH * parameter.high, focus.target[axis]]))
    # With the counts, since pandas finds no duplicates among rows without columns.
    keys = pd.concat([focus.best_series, series.ranked]).assign(**{COUNTS: 0}).drop_duplicates()[:most]
    keys, options = keys.drop(columns=COUNTS).reset_index(drop=True), ScalingOptions(weak=focus.weak)
    keys = keys.assign(**{name: value for name, value in focus.given_work.items() if name in schema.steps})
    values = {series.axis: list(further)} | focus.given_work
    try:
        table = scaling_table(model, values, options, keys)
    except PerfcastError:  # some series cannot be continued, but its runs can still be shown
        table = scaling_table(model, focus.given_work, options, keys)
    work = Work.of(model.dataset, values)
    points = work.completed(table.points)
    rows, failures = _rows(model, work, table, points), model.dataset.failures
    shown, along = _readable(rows, _moving(series, table), table), ChartAxis.of(parameter, log=True)
    settings, keys_of_rows, failed = (_labelled(own) for own in (points, series.keys(points), series.keys(failures)))
    for name in table.series.unique():
        places = np.flatnonzero(table.series == name)
        own, key = rows.iloc[places], keys_of_rows[places[0]]
        known = own[is_measured] if (is_measured := own["has_run"]).any() else own
        counts = sorted({count for count, at in zip(failures[series.axis], failed, strict=True) if at == key})
        notes = _disagreeing(own, series.axis) + table.doubts
        notes += [f"Runs failed at {series.axis}={listing(map(label, counts))}."] if counts else []
        yield PageSeries(
            format_settings(member | key),
            member | {name: value for name, value in key.items() if name not in series.ratio_names.values()},
            member | {name: settings[known.index[-1]][name] for name in schema.names},
            _sentence(known, table),
            notes,
            _part(shown, places),
            _chart(own, along, table),
        )


def _labelled(table: pd.DataFrame) -> list[dict[str, str]]:
    rows = table.to_dict("records") or [{}] * len(table)
    return [{str(name): label(value) for name, value in row.items()} for row in rows]


def _part(table: PageTable, places: Indices) -> PageTable:
    flagged, faint = ([marks[row] for row in places] for marks in (table.flagged, table.faint))
    digits = [table.digits[row] for row in places]
    return replace(table, rows=table.rows.iloc[places], flagged=flagged, digits=digits, faint=faint)


def _moving(series: ScalingSeries, table: ScalingTable) -> list[str]:
    """The count, and the settings that are not the same for a whole series."""
    varies = table.points.groupby(table.series).nunique().max() > 1
    return [series.axis, *(str(name) for name in varies.index[varies] if name != series.axis)]


def _rows(model: FittedModel, work: Work, table: ScalingTable, points: pd.DataFrame) -> pd.DataFrame:
    """A predicted row has the interval of `predict`, as the calculator has. A measured one has none.

    Nor has a row whose speed was measured on a run of another length: it is that run's time, scaled.
    """
    repeats, results = model.dataset.repeats, table.results
    has_run = (results["basis"] == "measured") | table.is_scaled
    columns = [column for column, name in enumerate(model.params) if name not in model.schema.steps]
    place = row_places(x := model.schema.encode(points), repeats.points)
    place = np.where(has_run, np.where(place >= 0, place, row_places(x[:, columns], repeats.points[:, columns])), -1)
    prediction = answer(model, work, points, DEFAULT_LEVEL)
    low, high = np.where(has_run, np.nan, [prediction.low, prediction.high])
    return results.assign(
        has_run=has_run,
        basis=results["basis"].mask(table.is_scaled, "measured speed"),
        count=points[table.axis],
        low=low,
        high=high,
        runs=np.where(place >= 0, repeats.counts[place], 0),
        disagreement=disagreements(model).reindex(place).to_numpy(),
    )


def _sentence(rows: pd.DataFrame, table: ScalingTable) -> str:
    """Such as `Measured from 4 to 768 nodes, at over 90% efficiency.`"""
    counts, efficiency = [f"{count:,.0f}" for count in rows["count"]], rows["efficiency"].to_numpy()
    basis, kind = "Measured" if rows["has_run"].iloc[0] else "Predicted", " in weak scaling" if table.is_weak else ""
    if len(rows) == 1:
        return f"{basis} at {counts[0]} {table.axis} only, so no run shows how it scales."
    span = f"{basis} from {counts[0]} to {counts[-1]} {table.axis}{kind}"
    is_efficient = efficiency >= USUAL_EFFICIENCY
    dips, kept = np.flatnonzero(~is_efficient), int(np.logical_and.accumulate(is_efficient).sum())
    if is_efficient[-1] and len(dips) <= min(MOST_NAMED, is_efficient.sum() - 1):
        but = " and ".join(f"{counts[row]} ({efficiency[row]:.0%})" for row in dips)
        return f"{span}, at {_floor(efficiency[is_efficient])} efficiency{but and f', except at {but}'}."
    worst = int(efficiency.argmin())
    start = f"is {_floor(efficiency[:kept])} up to {counts[kept - 1]} {table.axis}, and " if kept > 1 else ""
    end = f" It is {efficiency[-1]:.0%} at {counts[-1]}." if worst < len(rows) - 1 else ""
    return f"{span}. The efficiency {start}falls to {efficiency[worst]:.0%} at {counts[worst]}.{end}"


def _floor(efficiencies: Floats) -> str:
    return f"over {min(5 * math.floor(20 * efficiencies.min()), 95)}%"


def _disagreeing(rows: pd.DataFrame, axis: str) -> list[str]:
    pairs = zip(rows["count"], rows["disagreement"], strict=True)
    odd = [f"at {count:,} {axis}, {text}" for count, text in pairs if pd.notna(text)]
    texts = odd[:MOST_NAMED] + ([f"and at {len(odd) - MOST_NAMED} more"] if len(odd) > MOST_NAMED else [])
    return [f"Runs disagree (▲): {'; '.join(texts)}."] if texts else []


def _readable(rows: pd.DataFrame, moving: list[str], table: ScalingTable) -> PageTable:
    amount, is_predicted = table.metric.display, ~rows["has_run"]
    ends = {f"{table.metric.name} ": "predicted", "low ": "low", "high ": "high"}  # the spaces avoid a parameter's name
    memories = {heading: rows[name] for name, heading in MEMORY_HEADINGS.items() if name in rows}
    columns: Mapping[str, Any] = {
        **{heading: rows[name] for heading, name in ends.items()},
        **({rate.unit or rate.name: rows[rate.name]} if (rate := table.work.rate) else {}),
        "speed-up (×)": rows["speedup"],
        "efficiency (%)": 100 * rows["efficiency"],
        f"cost ({table.cost.replace(' x ', ' × ')})": rows["cost"],
        **memories,
        "basis ": [
            basis if runs < 2 else f"{basis}, median of {runs}".removeprefix("measured, ")
            for basis, runs in zip(rows["basis"], rows["runs"], strict=True)
        ],
    }
    ideal = "the time stays the same" if table.is_weak else f"twice the {table.axis} are twice as fast"
    caption = f"At 100% efficiency, {ideal}. {DEFAULT_LEVEL:.0%} of new runs should lie between low and high."
    bands = rows[["predicted", "low", "high"]].to_numpy()
    return PageTable(
        "",
        table.points[moving].assign(**columns),
        " ".join([*_length(table), caption, *table.unfit]),
        flagged=rows["disagreement"].notna().tolist(),
        measures=dict.fromkeys(ends, amount) | dict.fromkeys(memories, BYTES),
        digits=[digits_within(*band) if is_own else 3 for band, is_own in zip(bands, is_predicted, strict=True)],
        faint=is_predicted.tolist(),
    )


def _length(table: ScalingTable) -> list[str]:
    """Such as `The times are for 500 ns.`"""
    amounts = [f"{setting_text(table.points[name].tolist()[0], for_document=True)} {name}" for name in table.work.asked]
    return [f"The times are for {joined(amounts)}."] if amounts else []


def _chart(rows: pd.DataFrame, along: ChartAxis, table: ScalingTable) -> Chart:
    x, y = rows["count"].to_numpy(float), 100 * rows["efficiency"].to_numpy()
    is_measured, is_odd = rows["has_run"].to_numpy(), rows["disagreement"].notna().to_numpy()
    marks = [
        Mark("guide", x[[0, -1]], [100, 100], "ideal", GREY),
        Mark("dashed", x, y),
        Mark("line", x[is_measured], y[is_measured]),
        Mark("points", x[is_measured & ~is_odd], y[is_measured & ~is_odd], "measured"),
        Mark("points", x[is_odd], y[is_odd], "runs disagree", COLOURS[3]),
        Mark("rings", x[~is_measured], y[~is_measured], "predicted"),
    ]
    title = f"Parallel efficiency, {'weak' if table.is_weak else 'strong'} scaling"
    return Chart("series", title, along, ChartAxis("efficiency (%)", from_zero=True), marks)
