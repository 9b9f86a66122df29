"""Scaling curves, with speed-up and efficiency."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.advice.estimates import scales_weakly
from perfcast.methods.transfer.record import SourceRecord
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.report.chart import COLOURS, GREY, Chart, ChartAxis, Mark, View
from perfcast.report.focus import Focus, rows_matching, thin_out
from perfcast.report.page import Section
from perfcast.support.arrays import Floats, Mask
from perfcast.support.text import listing

STEPS = 28
MOST_CURVES, MOST_RUNS = 5, 300  # curves in a chart, and runs for each curve
MOST_VIEWS, MOST_AXES = 96, 6  # these keep the page's data near a megabyte
HOW_TO_READ = (
    f"Dots are measured runs, and lines are the model. {DEFAULT_LEVEL:.0%} of new runs should land in the band. "
    "Where the chart is shaded and the line dashed, nothing was measured."
)


@dataclass(frozen=True)
class Curve:
    name: str
    colour: str
    points: Floats
    band: Floats  # (points, 3): predicted, low, high
    valid: Mask
    run_x: Floats
    run_y: Floats


def curves_section(model: FittedModel, focus: Focus) -> Section:
    axes = focus.axes[:MOST_AXES]
    if not axes:
        return Section("Choices", "The model, and where a new run should land.", _choice_views(model, focus))
    views = [view for axis in axes for view in curve_views(model, focus, axis, MOST_VIEWS // len(axes))]
    return Section("Scaling", HOW_TO_READ, views)


def curve_views(model: FittedModel, focus: Focus, axis: int, most: int) -> list[View]:
    family = _family(focus, axis)
    return [_view(model, focus, axis, family, point) for point in focus.slices([axis, *family], most)]


def _family(focus: Focus, axis: int) -> list[int]:
    """The parameter whose values share a chart, if any."""
    parameters = focus.schema.parameters
    others = [c for c in focus.free if c != axis and c not in focus.given]
    few = [c for c in others if parameters[c].is_category and parameters[c].count <= MOST_CURVES + 1]
    return [*few, *(c for c in others if c in focus.axes)][:1]


def _along(focus: Focus, point: Floats, axis: int, ticks: Floats) -> Floats:
    points = np.tile(point, (len(ticks), 1))
    points[:, axis] = ticks
    return focus.completed(points)


def _band(model: FittedModel, points: Floats) -> Floats:
    return model.form.quantiles(points, np.array([0.5, (1 - DEFAULT_LEVEL) / 2, (1 + DEFAULT_LEVEL) / 2]))


def _view(model: FittedModel, focus: Focus, axis: int, family: list[int], point: Floats) -> View:
    schema, repeats, held = model.schema, model.dataset.repeats, focus.held([axis, *family])
    parameter, ticks = schema.parameters[axis], focus.ticks(axis, STEPS, beyond=True)
    results = model.dataset.successes[schema.target].to_numpy(float)
    curves, marks = [], []
    for colour, member in zip(COLOURS, _members(focus, point, held, family), strict=False):
        points = _along(focus, member, axis, ticks)
        runs = thin_out(np.flatnonzero(rows_matching(repeats.points, member, held + family)[repeats.owner]), MOST_RUNS)
        name, run_x = focus.describe(member, family), repeats.points[repeats.owner[runs], axis]
        curves.append(Curve(name, colour, points, _band(model, points), focus.valid(points), run_x, results[runs]))
        marks += _marks(curves[-1], focus, axis) + _source_marks(model, member, held + family, axis, colour)
    x, span = ChartAxis.of(parameter, log=axis in focus.growing), (parameter.low, parameter.high)
    title = f"{schema.target} by {parameter.name}"
    charts = [Chart("scaling", title, x, ChartAxis.of_target(schema), marks, measured_span=span)]
    if axis in schema.process_columns and axis in focus.growing and schema.target_kind != "quantity":
        charts += _speed_charts(model, focus, axis, curves, charts[0])
    broken = focus.broken_rules(np.vstack([curve.points for curve in curves]))
    notes = [f"{r.follower} follows {listing(r.leaders)}, as in the runs." for r in schema.relations]
    if broken:
        notes.append(f"Dotted lines pass through combinations that may be invalid: every run has {broken}.")
    return View(charts, focus.settings(point, held), " ".join(notes), {"Draw along": parameter.name})


def _members(focus: Focus, point: Floats, held: list[int], family: list[int]) -> Floats:
    if not family:
        return point[None]
    points, parameter = focus.dataset.repeats.points, focus.schema.parameters[family[0]]
    here = np.unique(points[rows_matching(points, point, held), family[0]])
    values = here if len(here) > 1 and not parameter.is_category else np.unique(points[:, family[0]])
    values = values if parameter.is_category else thin_out(values, MOST_CURVES)
    members = np.tile(point, (len(values), 1))
    members[:, family[0]] = values
    return members


def _marks(curve: Curve, focus: Focus, axis: int, *, banded: bool = True) -> list[Mark]:
    x, parameter, (y, low, high) = curve.points[:, axis], focus.schema.parameters[axis], curve.band.T
    valid_y, colour = np.where(curve.valid, y, np.nan), curve.colour
    inside = np.where((x >= parameter.low) & (x <= parameter.high), valid_y, np.nan)
    marks = [Mark("line", x, inside, curve.name or "model", colour)]
    sides = (x <= parameter.low, x >= parameter.high)
    marks += [Mark("dashed", x[side], valid_y[side], "", colour) for side in sides if side.sum() > 1]
    if not curve.valid.all():
        marks.append(Mark("guide", x, y, "", colour))
    if banded:
        marks.append(Mark("band", x, y, "", colour, low, high))
    return [*marks, Mark("points", curve.run_x, curve.run_y, "" if curve.name else "measured", colour)]


def shares_axis(model: FittedModel, source: SourceRecord) -> bool:
    """Whether the source's values can share an axis with the model's."""
    return source.ratio is not None or (source.target == model.target and source.unit in (None, model.unit))


def _source_marks(model: FittedModel, point: Floats, held: list[int], axis: int, colour: str) -> list[Mark]:
    marks = []
    for source in model.transfer.sources if model.transfer else []:
        same = ((source.points[:, held] == point[held]) | np.isnan(source.points[:, held])).all(axis=1)
        if shares_axis(model, source) and same.any():
            marks.append(Mark("rings", source.points[same, axis], source.values[same], "another machine", colour))
    return marks


def _speed_charts(model: FittedModel, focus: Focus, axis: int, curves: list[Curve], scaling: Chart) -> list[Chart]:
    parameter, weak = model.schema.parameters[axis], scales_weakly(model) and model.schema.target_kind == "time"
    power, fewest, x = 1 if model.schema.target_kind == "rate" else -1, parameter.low, curves[0].points[:, axis]
    if any(min(curve.band[:, 0].min(), curve.run_y.min(initial=1)) <= 0 for curve in curves):
        return []

    def marks(share_of_ideal: bool) -> list[Mark]:
        """Speed-up is t(p₀) / t(p), times p / p₀ in weak scaling. Efficiency is the speed-up over p / p₀."""
        exponent, factor, found = weak - share_of_ideal, 100 if share_of_ideal else 1, []
        for curve in curves:
            base = np.interp(fewest, x, curve.band[:, 0])
            band = factor * (curve.band[:, [0, 0, 0]] / base) ** power * (x[:, None] / fewest) ** exponent
            runs = factor * (curve.run_y / base) ** power * (curve.run_x / fewest) ** exponent
            found += _marks(replace(curve, band=band, run_y=runs), focus, axis, banded=False)
        ideal = np.full(2, 100.0) if share_of_ideal else x[[0, -1]] / fewest
        return [*found, Mark("guide", x[[0, -1]], ideal, "ideal", GREY)]

    against = f"Against the model at {parameter.name}={fewest:g}."
    kind = "Taken as weak scaling: the ideal time is constant." if weak else "Ideal: twice as many are twice as fast."
    speedup, efficiency = ChartAxis("speed-up (×)", log=True), ChartAxis("efficiency (%)", from_zero=True)
    title = "Scaled speed-up" if weak else "Speed-up"
    return [
        replace(scaling, name="speedup", title=title, y=speedup, marks=marks(False), caption=against),
        replace(scaling, name="efficiency", title="Parallel efficiency", y=efficiency, marks=marks(True), caption=kind),
    ]


def _choice_views(model: FittedModel, focus: Focus) -> list[View]:
    """In place of curves, when every parameter is a category."""
    axis, repeats, views = focus.free[0], model.dataset.repeats, []
    parameter, held = model.schema.parameters[axis], focus.held([axis])
    for point in focus.slices([axis], MOST_VIEWS):
        points = _along(focus, point, axis, np.arange(len(parameter.levels), dtype=float))
        points, here = points[focus.valid(points)], rows_matching(repeats.points, point, held)
        predicted, low, high = _band(model, points).T
        marks = [
            Mark("ranges", predicted, points[:, axis], "model", COLOURS[0], low, high),
            Mark("rings", repeats.values[here], repeats.points[here, axis], "measured", COLOURS[3]),
        ]
        title = f"{model.target} by {parameter.name}"
        chart = Chart("choices", title, ChartAxis.of_target(model.schema), ChartAxis.of(parameter), marks)
        views.append(View([chart], focus.settings(point, held)))
    return views
