"""The model over two parameters, as a surface and as a heat map."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from perfcast.model.model import FittedModel
from perfcast.report.chart import RED, Chart, ChartAxis, Mark, View
from perfcast.report.curves import band_at, failed_points, with_omissions
from perfcast.report.focus import Focus, rows_matching, thin_out
from perfcast.report.page import Section
from perfcast.support.arrays import Floats

STEPS, MOST_TICKS = 18, 64
MOST_PAIRS, MOST_POINTS = 6, 1000
MOST_VIEWS, MOST_NUMBERS = 48, 8000  # these keep the page small and quick to write
ENOUGH_VALUES = 10  # measured along an axis
EVEN_MEDIAN = 0.4  # of the range; the median of values in even steps lies near 0.5


def surface_section(model: FittedModel, focus: Focus) -> Section:
    def pair_rank(pair: tuple[int, int]) -> tuple[bool, int]:
        return focus.binds(*pair), -min(ENOUGH_VALUES, *(model.schema.parameters[column].count for column in pair))

    pairs = sorted(combinations(focus.axes, 2), key=pair_rank)[:MOST_PAIRS]
    views = []
    for pair in map(list, pairs):
        x, y = (thin_out(focus.ticks(c, STEPS, beyond=False, evenly=_is_even(model, c)), MOST_TICKS) for c in pair)
        most = max(1, min(MOST_VIEWS, MOST_NUMBERS // (len(x) * len(y))) // len(pairs))
        own = [_view(model, focus, pair, x, y, point) for point in focus.slices(pair, most)]
        shown = sum(np.size(view.charts[0].marks[1].x) for view in own)
        own = with_omissions(own, shown, len(model.dataset.repeats.values), "configuration")
        views += own if focus.given else sorted(own, key=lambda view: -np.size(view.charts[0].marks[0].z))
    return Section("Surface", f"The model within the measured ranges. Dots are {focus.basis} configurations.", views)


def with_heat_map(surface: Chart) -> list[Chart]:
    return [surface, replace(surface, name="heatmap", title="Heat map", solid=False)]


def _is_even(model: FittedModel, column: int) -> bool:
    """Whether the measured values lie in even steps, and not in even ratios."""
    values = np.unique(model.dataset.repeats.points[:, column])
    return bool(values[0] <= 0 or np.median(values) >= values[0] + EVEN_MEDIAN * np.ptp(values))


def _view(model: FittedModel, focus: Focus, pair: list[int], x: Floats, y: Floats, point: Floats) -> View:
    schema, repeats, held = model.schema, model.dataset.repeats, focus.held(pair)
    mesh = np.tile(point, (len(x) * len(y), 1))
    mesh[:, pair] = np.column_stack([along.ravel() for along in np.meshgrid(x, y)])
    mesh = focus.completed(mesh)
    band, valid = np.full((len(mesh), 3), np.nan), focus.valid(mesh)
    band[valid] = band_at(model, mesh[valid]) if valid.any() else np.nan
    heights, low, high = band.T.reshape(3, len(y), len(x))
    here = thin_out(np.flatnonzero(rows_matching(repeats.points, point, held)), MOST_POINTS)
    first, second = repeats.points[here][:, pair].T
    rows, columns = (np.isfinite(heights).any(axis=side) | np.isnan(heights).all() for side in (1, 0))
    kept, failed = np.ix_(rows, columns), failed_points(model, point, held)[:, pair]
    marks = [
        Mark("grid", x[columns], y[rows], low=low[kept], high=high[kept], z=heights[kept], name="model"),
        Mark("points", first, second, z=repeats.values[here], name=f"{focus.basis} median"),
        Mark("failed", failed[:, 0], failed[:, 1], "failed", RED),
    ]
    across, along = (replace(ChartAxis.of(schema.parameters[c]), log=not _is_even(model, c)) for c in pair)
    surface = Chart(
        "surface", "Surface", across, along, marks, z=ChartAxis.of_target(schema), solid=True, shows_point=True
    )
    broken, over = focus.broken_rules(mesh), " × ".join(schema.names[column] for column in pair)
    note = f"Combinations that may be invalid are left out: every run has {broken}." if broken else ""
    return View(with_heat_map(surface), focus.settings(point, held), note, {"Draw over": over})
