"""Where adding processes stops paying, by the runs and by the model that predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfcast.model.law import held_text
from perfcast.model.model import FittedModel
from perfcast.runs.layout import Layout
from perfcast.runs.schema import Schema, label
from perfcast.runs.series import ScalingSeries
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.text import format_factor

WORTHWHILE_SPEEDUP = 1.2  # of a doubling: with less, the same work costs two thirds more
FARTHEST = 16  # times the largest run; a model says nothing believable farther out
COUNTS = 120  # that are tried
MOST_CATEGORIES = 24  # combinations of levels


@dataclass(frozen=True)
class Payoff:
    """How far it pays to raise a count of processes, with the other parameters held."""

    parameter: str
    held: dict[str, Any]
    stops_at: int | None  # the first count whose doubling is not worthwhile; None if there is none in sight
    fastest_at: int | None  # None if it is still getting faster

    def text(self, schema: Schema) -> str:
        parameter = schema.settings[self.parameter]
        name, gain = parameter.name, format_factor(WORTHWHILE_SPEEDUP)

        def near(count: int) -> str:
            rounded = np.clip(
                float(f"{count:.2g}"), parameter.low, np.inf if count > parameter.high else parameter.high
            )
            return f"{rounded:,.0f}" + (", which is beyond the runs" if count > parameter.high else "")

        if self.stops_at is None:
            text = (
                f"doubling {name} is still over {gain} faster at the largest run, and the model shows no limit near it"
            )
        elif self.fastest_at == parameter.low:
            text = f"adding {name} never makes it faster: the work grows with them, or {label(parameter.low)} is enough"
        else:
            start = "already at" if self.stops_at == parameter.low else "from about"
            text = f"doubling {name} is less than {gain} faster {start} {near(self.stops_at)}"
            if self.fastest_at and self.stops_at <= parameter.high:
                text += f"; fastest near {near(self.fastest_at)}"
        return text + held_text(self.held)


def payoffs(model: FittedModel) -> list[Payoff]:
    """Along what is charged, for each category, at a middling one of the runs with the most processes."""
    schema, repeats, found = model.schema, model.dataset.repeats, []
    category = np.unique(repeats.points[:, schema.category_columns], axis=0, return_inverse=True)[1].ravel()
    layout = Layout(schema)
    # Beside nodes, the other counts only say how a node is filled.
    free = [] if set(layout.nodes + layout.gpus) & set(schema.names) else set(schema.names) - set(schema.dependents)
    for column in [c for c in schema.process_columns if schema.names[c] in (layout.axis({}), *free)]:
        for code in range(min(category.max() + 1, MOST_CATEGORIES)):
            rows = np.flatnonzero(category == code)
            top = rows[repeats.points[rows, column] == repeats.points[rows, column].max()]
            found.append(
                payoff_at(
                    model, repeats.points[top[np.argsort(repeats.values[top], kind="stable")[len(top) // 2]]], column
                )
            )
    return [payoff for payoff in found if payoff]


def payoff_at(model: FittedModel, point: Floats, column: int) -> Payoff | None:
    """Along one count of processes, through an encoded point."""
    schema, parameter = model.schema, model.schema.parameters[column]
    if not schema.metric.measures_speed:
        return None
    series = ScalingSeries.along(model.dataset, parameter.name)
    key = series.keys(schema.decode(point[None]))
    runs = np.flatnonzero((series.keys(series.runs) == key.iloc[0]).all(axis=1))
    runs = runs[np.argsort(model.dataset.repeats.points[runs, column])]
    ran, measured = model.dataset.repeats.points[runs], model.dataset.repeats.values[runs]
    counts = np.unique(np.r_[np.geomspace(parameter.low, FARTHEST * parameter.high, COUNTS).round(), ran[:, column]])
    held = {str(name): values.tolist()[0] for name, values in key.items()}
    points = series.at(key.merge(pd.DataFrame({parameter.name: np.outer([1, 2, 4], counts).ravel()}), how="cross"))
    is_possible = Layout(schema).is_possible(points, series.runs).reshape(3, -1)[:2].all(axis=0)
    try:
        values = model.form(schema.encode(points))
    except PerfcastError:  # the user's formula is not defined that far
        return None
    if values.min() <= 0 or not is_possible.any():
        return None
    if len(runs) and min(measured.min(), (modelled := model.form(ran)).min()) > 0:  # the series' own runs come first
        along = np.log(points[parameter.name].to_numpy(float))
        values = values * np.exp(np.interp(along, np.log(ran[:, column]), np.log(measured / modelled)))
    counts, (now, doubled, quadrupled) = (
        counts[is_possible],
        values.reshape(3, -1)[:, is_possible] ** schema.metric.sign,
    )
    # One slow count on the way is not the end of scaling.
    stops = counts[(now / doubled < WORTHWHILE_SPEEDUP) & (now / quadrupled < WORTHWHILE_SPEEDUP**2)]
    fastest = counts[now.argmin()]
    return Payoff(
        parameter.name, held, int(stops[0]) if len(stops) else None, int(fastest) if fastest < counts[-1] else None
    )
