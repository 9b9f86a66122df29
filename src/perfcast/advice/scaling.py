"""The table of time, speed-up, efficiency and cost that a proposal asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from perfcast.advice.candidates import given_values
from perfcast.advice.cost import Cost
from perfcast.advice.efficiency import USUAL_EFFICIENCY, check_efficiency, efficiency_of, scales_weakly, series_for
from perfcast.advice.estimates import estimate, without_failures
from perfcast.advice.room import Room
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.whole_run import answer
from perfcast.runs.grid import grid
from perfcast.runs.layout import FEWEST_COUNTS, Layout
from perfcast.runs.metric import Metric
from perfcast.runs.schema import listed
from perfcast.runs.series import COUNTS, ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Detail, Note, cautions_among
from perfcast.support.text import assignments, listing, pluralise

MOST_ROWS = 20_000
MOST_NAMED = 6  # other series
RESULTS = ["predicted", "low", "high", "speedup", "efficiency", "cost", "basis", "beyond", "largest_efficient"]


@dataclass(frozen=True)
class ScalingOptions:
    """`perfcast.scaling` describes them."""

    efficiency: float = USUAL_EFFICIENCY
    cost: str | None = None
    level: float = DEFAULT_LEVEL
    weak: bool | None = None


@dataclass(frozen=True)
class ScalingTable:
    """One or more series of rising counts."""

    axis: str
    points: pd.DataFrame
    results: pd.DataFrame
    series: pd.Series  # each row's, as text
    is_weak: bool
    work: Work
    is_scaled: pd.Series  # the row's speed was measured, on a run of another length
    cost: str  # its unit, or else its formula
    notes: list[Note]
    unfit: list[Note]  # those of the notes that say what the machine has no room for
    doubts: list[Note]  # and those that doubt the kind of scaling

    @property
    def metric(self) -> Metric:
        """Of the predictions."""
        return self.work.metric


def scaling_table(
    model: FittedModel, values: Mapping[str, Any], options: ScalingOptions, chosen: pd.DataFrame | None = None
) -> ScalingTable:
    """`chosen` has the keys of the series to show, in place of those that the values pick."""
    check_efficiency(options.efficiency)
    work = Work.of(model.dataset, values)
    settings, stated = work.apart(values)
    given = given_values(model.dataset, settings)
    series = series_for(model, given, options.weak, "Scaling")
    further, given = series.counts_among(given)
    keys = (series.chosen(given) if chosen is None else chosen).merge(grid(stated), how="cross")
    counts = [sorted({*own, *further, *_counts_of_sources(model, series.axis)}) for own in series.counts_of(keys)]
    if (rows := sum(map(len, counts))) > MOST_ROWS:
        raise PerfcastError(f"The table would have {rows:,} rows; the limit is {MOST_ROWS:,}. Give fewer values.")
    varied = work.shown(keys).pipe(lambda table: table.loc[:, table.nunique() > 1])
    names = pd.Series([assignments(key) for key in varied.to_dict("records")] or "", keys.index)
    table = keys.assign(**{series.axis: pd.Series(counts)}).explode(series.axis)
    table[series.axis] = model.schema.settings[series.axis].decode(table[series.axis].to_numpy(float))
    points, names = work.completed(series.at(table)), names[table.index].reset_index(drop=True)
    points, notes = Layout(model.schema).possible(points, series.runs)
    room = Room.of(model, options.level)
    if not further and (larger := room.further_counts(points)):
        return scaling_table(model, {**values, **larger}, options, chosen)
    points, unfit = room.kept(points)
    points, left_out = without_failures(model, points)
    points, names = points.reset_index(drop=True), names[points.index].reset_index(drop=True)

    results, price = estimate(model, work, points, options.level), Cost.at(model.sites, work, options.cost)
    predicted = results["predicted"].to_numpy()
    efficiency = efficiency_of(model, work, series, points, predicted, options.weak, options.efficiency, options.level)
    results = results.assign(
        efficiency=efficiency.values,
        speedup=efficiency.values * efficiency.growth,
        cost=price(points, predicted),
        largest_efficient=efficiency.is_kept_up & ~efficiency.is_kept_up.groupby(names).shift(-1, fill_value=False),
    )
    notes = [*_choice(series, keys, given), *notes, *room.notes, *unfit, *left_out, *efficiency.notes]
    if (unmeasured := results["basis"] != "measured").any():
        notes += answer(model, work, points[unmeasured], options.level).notes
    notes = list(dict.fromkeys(notes + work.assumptions))
    is_weak = scales_weakly(series, work) if options.weak is None else options.weak
    shown = work.shown(points[[name for name in [*model.schema.settings, *work.hidden] if name in points]])
    table = results[RESULTS + ([work.rate.name] if work.rate else [])].join(room.memory(points))
    is_scaled, doubts = results["is_scaled"], cautions_among(efficiency.notes)
    return ScalingTable(series.axis, shown, table, names, is_weak, work, is_scaled, price.unit, notes, unfit, doubts)


def _counts_of_sources(model: FittedModel, axis: str) -> list[float]:
    """On a described machine, a second run should not shorten the table that one run gave."""
    sources = model.transfer.sources if model.transfer and model.sites.knows_a_processor else []
    return [count for own in sources for count in own.points[:, model.params.index(axis)].tolist() if count > 0]


def _choice(series: ScalingSeries, keys: pd.DataFrame, given: Mapping[str, Any]) -> list[Note]:
    """What perfcast chose, and which other series the runs hold."""
    ranked, notes = series.ranked, list[Note]()
    chosen = [name for name in ranked if name != COUNTS and name not in given and keys[name].nunique() == 1]
    if chosen:
        notes.append(Detail(f"The table is for {assignments(keys[chosen][:1].to_dict('records')[0])}."))
    names = [name for name in ranked if name != COUNTS and name not in series.schema.steps]
    for name, values in given.items():
        ranked = ranked[ranked[name].isin(listed(values))] if name in names and name not in series.filling else ranked
    others = ranked.merge(keys[names].drop_duplicates(), "left", names, indicator=True) if names else ranked[:0]
    others = others[others["_merge"] == "left_only"] if names else others
    # Single runs are no series, unless the runs hold no better.
    others = others[others[COUNTS] >= min(FEWEST_COUNTS - 1, others[COUNTS].max())] if len(others) else others
    varied = [name for name in names if series.ranked[name].nunique() > 1]
    texts = [
        f"{assignments({name: key[name] for name in varied}, ' ')} ({pluralise(key[COUNTS], 'count')})"
        for key in others.to_dict("records")
    ]
    return notes + ([f"For another series, give its values: {listing(texts, shown=MOST_NAMED)}."] if texts else [])
