"""Scaling curves, with speed-up and efficiency."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.transfer.record import SourceRecord
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.query import Query
from perfcast.report.chart import COLOURS, GREY, RED, Chart, ChartAxis, Mark, MarkKind, View, in_natural_order
from perfcast.report.focus import Focus, is_large, rows_matching, thin_out
from perfcast.report.page import Section
from perfcast.runs.layout import FEWEST_COUNTS
from perfcast.runs.schema import label
from perfcast.support.arrays import Floats, Indices, Mask
from perfcast.support.text import listing, pluralise

STEPS = 28
MOST_CURVES, MOST_RUNS = 7, 300  # curves in a chart, and runs for each curve
MOST_VIEWS, MOST_VIEWS_IF_LARGE, MOST_AXES = 96, 48, 6  # these keep the page's data near a megabyte
HOW_TO_READ = (
    f"Dots are {{}} runs, and lines are the model. {DEFAULT_LEVEL:.0%} of new runs should land in the band. "
    "Where the line is dashed, nothing was measured."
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
    failed_x: Floats
    limit: float | None  # the count of processes from which more stop paying


def curves_section(model: FittedModel, focus: Focus) -> Section:
    axes, most = focus.axes[:MOST_AXES], MOST_VIEWS_IF_LARGE if is_large(model) else MOST_VIEWS
    if not axes:
        return Section("Choices", "The model, and where a new run should land.", _choice_views(model, focus))
    views = [view for axis in axes for view in curve_views(model, focus, axis, most // len(axes))]
    return Section("The model", HOW_TO_READ.format(focus.basis), views)


def curve_views(model: FittedModel, focus: Focus, axis: int, most: int, *, with_speed: bool = True) -> list[View]:
    schema, family, views, shown = model.schema, _family(focus, axis), [], set[int]()
    with_speed &= axis in schema.process_columns and axis in focus.growing and schema.metric.measures_speed
    for point in focus.slices([axis, *family], most):
        curves, runs = _curves(model, focus, axis, family, point)
        view = _view(model, focus, axis, family, point, curves)
        speed = _speed_charts(model, focus, axis, curves, view.charts[0]) if with_speed else []
        views.append(replace(view, charts=view.charts + speed))
        shown.update(runs.tolist())
    return with_omissions(views, len(shown), len(model.dataset.successes), "run")


def with_omissions(views: list[View], shown: int, total: int, noun: str) -> list[View]:
    note = f"To keep the file small, these charts show {shown:,} of the {pluralise(total, noun)}, over all settings."
    return [replace(view, note=f"{view.note} {note}".strip()) for view in views] if shown < total else views


def band_at(model: FittedModel, points: Floats) -> Floats:
    return model.band(Query(model.dataset, points, [], []))


def failed_points(model: FittedModel, point: Floats, held: list[int]) -> Floats:
    if len(model.dataset.runs) == len(model.dataset.repeats.owner):
        return np.empty((0, len(point)))
    failed = np.unique(model.schema.encode(model.dataset.failures), axis=0)
    return failed[rows_matching(failed, point, held)]


def _family(focus: Focus, axis: int) -> list[int]:
    """The parameter whose values share a chart, if one has few enough. Categories come first."""
    parameters = focus.schema.parameters
    few = [c for c in focus.free if c != axis and c not in focus.given and parameters[c].count <= MOST_CURVES]
    return sorted(few, key=lambda column: not parameters[column].is_category)[:1]


def _along(focus: Focus, point: Floats, axis: int, ticks: Floats) -> Floats:
    points = np.tile(point, (len(ticks), 1))
    points[:, axis] = ticks
    return focus.completed(points)


def _curves(
    model: FittedModel, focus: Focus, axis: int, family: list[int], point: Floats
) -> tuple[list[Curve], Indices]:
    """One for each value of the family, and the successful runs that they show."""
    repeats, held, ticks = model.dataset.repeats, focus.held([axis]), focus.ticks(axis, STEPS, beyond=True)
    results, members = model.dataset.successes[model.target].to_numpy(float), _members(focus, point, axis, family)
    lines = np.vstack([_along(focus, member, axis, ticks) for member in members.values()])
    parts = (np.split(whole, len(members)) for whole in (lines, band_at(model, lines), focus.valid(lines)))
    curves, shown = [], []
    for (colour, member), points, band, valid in zip(members.items(), *parts, strict=True):
        is_shown = rows_matching(repeats.points, member, held) & focus.is_on_curve
        runs = thin_out(np.flatnonzero(is_shown[repeats.owner]), MOST_RUNS)
        run_x, failed_x = repeats.points[repeats.owner[runs], axis], failed_points(model, member, held)[:, axis]
        name, limit = focus.describe(member, family), focus.limit(member, axis)
        curves.append(Curve(name, colour, points, band, valid, run_x, results[runs], failed_x, limit))
        shown.append(runs)
    return curves, np.concatenate(shown)


def _members(focus: Focus, point: Floats, axis: int, family: list[int]) -> dict[str, Floats]:
    """By colour, which a value keeps in every view."""
    if not family:
        return {COLOURS[0]: point}
    points, parameter = focus.dataset.repeats.points, focus.schema.parameters[family[0]]
    values = _codes_in_order(parameter.levels) if parameter.is_category else np.unique(points[:, family[0]])
    here = np.unique(points[rows_matching(points, point, focus.held([axis, *family])), family[0]])
    members = np.tile(point, (len(values), 1))
    members[:, family[0]] = values
    kept = np.isin(values, here) | (len(here) < 2 or parameter.is_category)
    return {colour: member for colour, member, is_kept in zip(COLOURS, members, kept, strict=False) if is_kept}


def _codes_in_order(levels: list[str]) -> Floats:
    return np.array([levels.index(level) for level in in_natural_order(levels)], dtype=float)


def _view(model: FittedModel, focus: Focus, axis: int, family: list[int], point: Floats, curves: list[Curve]) -> View:
    schema, parameter, marks = model.schema, model.schema.parameters[axis], []
    for curve in curves:
        marks += _marks(curve, focus, axis) + _source_marks(model, curve, focus.held([axis]), axis)
    x, span = ChartAxis.of(parameter, log=axis in focus.growing), (parameter.low, parameter.high)
    title = f"{schema.target} by {parameter.name}"
    chart = Chart("scaling", title, x, ChartAxis.of_target(schema), marks, measured_span=span, shows_point=True)
    notes = [f"{r.follower} follows {listing(r.leaders)}, as in the runs." for r in schema.relations]
    if focus.series and focus.series.moving:
        notes.append(f"{listing(focus.series.moving)} follows {focus.series.axis}, as in the best-measured series.")
    if broken := focus.broken_rules(np.vstack([curve.points for curve in curves])):
        notes.append(f"Dotted lines pass through combinations that may be invalid: every run has {broken}.")
    held = focus.settings(point, focus.held([axis, *family]))
    return View([chart], held, " ".join(notes), {"Draw along": parameter.name})


def _marks(curve: Curve, focus: Focus, axis: int, *, banded: bool = True) -> list[Mark]:
    x, parameter, (y, low, high) = curve.points[:, axis], focus.schema.parameters[axis], curve.band.T
    colour, suffix = curve.colour, f", {curve.name}" if curve.name else ""

    def line(kind: MarkKind, rows: Mask, legend: str, what: str, values: Floats) -> Mark:
        return Mark(kind, x[rows], values[rows], legend, colour, low[rows], high[rows], name=what + suffix)

    valid_y, inside = np.where(curve.valid, y, np.nan), (x >= parameter.low) & (x <= parameter.high)
    everywhere, sides = np.ones(len(x), dtype=bool), (x <= parameter.low, x >= parameter.high)
    if any(focus.schema.parameters[c].beyond(curve.points[:1, c])[0] > 1 for c in focus.held([axis])):
        marks = [line("dashed", everywhere, curve.name or "extrapolated", "extrapolated", valid_y)]
    else:
        marks = [line("line", inside, curve.name or "model", "model", valid_y)]
        marks += [line("dashed", side, "", "extrapolated", valid_y) for side in sides if side.sum() > 1]
    if not curve.valid.all():
        marks.append(line("guide", everywhere, "", "model, may be invalid", y))
    if banded:
        marks.append(Mark("band", x, y, "", colour, low, high))
    lows, highs = (np.interp(curve.run_x, x, end) for end in (low, high))
    legend = "" if curve.name else focus.basis
    marks.append(
        Mark("points", curve.run_x, curve.run_y, legend, colour, lows, highs, name=f"{focus.basis} run{suffix}")
    )
    if curve.limit is not None and curve.limit <= x[-1]:
        height, name = [np.interp(curve.limit, x, y)], f"scaling limit{suffix}"
        marks.append(Mark("limit", [curve.limit], height, "scaling limit", colour, name=name))
    return [
        *marks,
        Mark("failed", curve.failed_x, np.full(len(curve.failed_x), np.nan), "failed", RED, name=f"failed{suffix}"),
    ]


def shares_axis(model: FittedModel, source: SourceRecord) -> bool:
    """Whether the source's values can share an axis with the model's."""
    return source.ratio is not None or (source.target == model.target and source.unit in (None, model.unit))


def _source_marks(model: FittedModel, curve: Curve, held: list[int], axis: int) -> list[Mark]:
    marks, point = [], curve.points[0]
    for source in model.transfer.sources if model.transfer else []:
        same = ((source.points[:, held] == point[held]) | np.isnan(source.points[:, held])).all(axis=1)
        if shares_axis(model, source) and same.any():
            x, name = source.points[same, axis], listing(filter(None, ["another machine", curve.name]))
            marks.append(Mark("rings", x, source.values[same], "another machine", curve.colour, name=name))
    return marks


def _speed_charts(model: FittedModel, focus: Focus, axis: int, curves: list[Curve], scaling: Chart) -> list[Chart]:
    parameter, weak = model.schema.parameters[axis], focus.is_weak
    power, x = -model.schema.metric.sign, curves[0].points[:, axis]
    if any(min(curve.band[:, 0].min(), curve.run_y.min(initial=1)) <= 0 for curve in curves):
        return []

    def marks(share_of_ideal: bool) -> list[Mark]:
        """Speed-up is t(p₀) / t(p), times p / p₀ in weak scaling. Efficiency is the speed-up over p / p₀."""
        exponent, factor, found = weak - share_of_ideal, 100 if share_of_ideal else 1, []
        for curve in curves:
            (fewest, base), band = _base_of(curve, x, parameter.low), np.where(curve.band > 0, curve.band, np.nan)
            band = factor * (band[:, [0, power, -power]] / base) ** power * (x[:, None] / fewest) ** exponent
            runs = factor * (curve.run_y / base) ** power * (curve.run_x / fewest) ** exponent
            found += _marks(replace(curve, band=band, run_y=runs), focus, axis, banded=False)
        ideals = [np.full(2, 100.0)] if share_of_ideal else [x[[0, -1]] / fewest for fewest in firsts]
        return [*found, *(Mark("guide", x[[0, -1]], ideal, "ideal", GREY) for ideal in ideals)]

    firsts = sorted({_base_of(curve, x, parameter.low)[0] for curve in curves})
    against = f"Against each curve's first count: {parameter.name}={listing(map(label, firsts))}."
    kind = "Taken as weak scaling: the ideal time is constant." if weak else "Ideal: twice as many are twice as fast."
    speedup, efficiency = ChartAxis("speed-up (×)", log=True), ChartAxis("efficiency (%)", from_zero=True)
    title = "Scaled speed-up" if weak else "Speed-up"
    return [
        replace(scaling, name="speedup", title=title, y=speedup, marks=marks(False), caption=against),
        replace(scaling, name="efficiency", title="Parallel efficiency", y=efficiency, marks=marks(True), caption=kind),
    ]


def _base_of(curve: Curve, x: Floats, lowest: float) -> tuple[float, float]:
    """The count that a speed-up is against, and the result there. As in a scaling table, runs come before the model."""
    fewest = curve.run_x.min() if len(np.unique(curve.run_x)) >= FEWEST_COUNTS else lowest
    runs = curve.run_y[curve.run_x == fewest]
    return float(fewest), float(np.median(runs) if len(runs) else np.interp(fewest, x, curve.band[:, 0]))


def _choice_views(model: FittedModel, focus: Focus) -> list[View]:
    """In place of curves, when every parameter is a category."""
    axis, repeats, views, shown = focus.free[0], model.dataset.repeats, [], 0
    parameter, held = model.schema.parameters[axis], focus.held([axis])
    codes = _codes_in_order(parameter.levels)
    places, y = np.argsort(codes), replace(ChartAxis.of(parameter), levels=in_natural_order(parameter.levels))
    for point in focus.slices([axis], MOST_VIEWS):
        points = _along(focus, point, axis, codes)
        points, here = points[focus.valid(points)], rows_matching(repeats.points, point, held)
        predicted, low, high = band_at(model, points).T
        lines, runs, failed = (
            places[own[:, axis].astype(int)]
            for own in (points, repeats.points[here], failed_points(model, point, held))
        )
        marks = [
            Mark("ranges", predicted, lines, "model", COLOURS[0], low, high, name="model"),
            Mark("rings", repeats.values[here], runs, focus.basis, COLOURS[3], name=f"{focus.basis} median"),
            Mark("failed", np.full(len(failed), np.nan), failed, "failed", RED),
        ]
        title, shown = f"{model.target} by {parameter.name}", shown + int(here.sum())
        chart = Chart("choices", title, ChartAxis.of_target(model.schema), y, marks, shows_point=True)
        views.append(View([chart], focus.settings(point, held)))
    return with_omissions(views, shown, len(repeats.values), "configuration")
