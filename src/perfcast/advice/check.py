"""Are new runs slower than a model allows? And where did a history of runs slow down?"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perfcast.advice.slowdowns import Contrasts, Scope, contrasts, find_slowdowns, scopes_within
from perfcast.methods.common.scale import LARGEST_LOG
from perfcast.model.change_points import Sensitivity
from perfcast.model.changes import find_changes
from perfcast.model.group import FittedGroup
from perfcast.model.model import FittedModel
from perfcast.model.moments import Moments, date_columns, moments_along, ordered_by
from perfcast.model.query import Query
from perfcast.model.shifts import SMALLEST_SHIFT, Shift, interval_text
from perfcast.runs.dataset import Dataset
from perfcast.runs.extending import measured_like
from perfcast.runs.frames import beside, plain_runs
from perfcast.runs.phases import regions_like
from perfcast.runs.schema import Schema, labels
from perfcast.runs.selection import Names, find_column, is_numeric, match_name
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats, Indices, Mask, row_places
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import Caution, Note, about
from perfcast.support.text import format_factor, format_percent, listing, pluralise

SINGLES_SHARE = 0.8  # of the false alarms. A shared slowdown needs less, since each further run adds to its evidence.
IMPLAUSIBLE_SPEEDUP = 3.0  # tuning seldom gains this much at once; skipping the work does
FEWEST_FOR_OWN_LIMIT = 10  # earlier runs
TAIL_DEGREES = 10  # of Student's t: however many runs there are, their tail is not taken to be normal
FEWEST_AT_A_LEVEL = 2  # runs; a single one is an outlier
MOST_NAMED = 10  # slowdowns, in the notes
CHANGE_COLUMNS = ["scope", "after", "since", "slowdown", "low", "high"]


class Verdicts(NamedTuple):
    table: pd.DataFrame  # what is wrong
    facts: dict[str, Any]  # `perfcast.check` describes them
    notes: list[Note]


@dataclass(frozen=True)
class _Checked:
    """The new runs of one model."""

    table: pd.DataFrame
    is_over: Mask  # failed, or beyond the limit
    notes: list[Note]
    owner: Indices  # for each run, its configuration; -1 if it failed
    contrasts: Contrasts | None
    scopes: list[Scope]


def find_regressions(
    model: FittedModel | FittedGroup, runs: Runs, false_alarms: float, where: Names | None
) -> Verdicts:
    """Single runs and shared slowdowns each have a share of the false alarms, which Bonferroni's correction divides."""
    notes: list[Note]
    if isinstance(model, FittedModel):
        parts, notes = {"": _check(model, runs, false_alarms, where)}, []
    else:
        parts, notes = _check_groups(model, runs, false_alarms, where)
    notes = [note for part in parts.values() for note in part.notes] + notes
    listed = {name: part.is_over.copy() for name, part in parts.items()}
    compared = {name: part.contrasts for name, part in parts.items() if part.contrasts}
    overall, slowdowns = None, []
    if compared:
        joined = Contrasts.joined(list(compared.values()))
        starts = dict(zip(compared, np.cumsum([0, *(len(own.sizes) for own in compared.values())]), strict=False))
        everything, groups, within = _scopes(model, parts, starts)
        families = [family for family in (everything, groups, within) if family]
        is_slow = np.zeros(len(joined.sizes), dtype=bool)
        for (name, chosen), shift in find_slowdowns(joined, families, (1 - SINGLES_SHARE) * false_alarms):
            slowdowns.append(_facts(name, int(joined.counts[chosen].sum()), shift))
            is_slow[chosen] = True
        for name, start in starts.items():
            listed[name] |= (parts[name].owner >= 0) & is_slow[start + parts[name].owner]
        if everything and (mean := joined.shift(everything[0][1])):
            overall = _facts("", int(joined.counts.sum()), mean)
    found = pd.concat({name: part.table[listed[name]] for name, part in parts.items()})
    found = (
        found.droplevel(0) if isinstance(model, FittedModel) else found.rename_axis([model.by, "run"]).reset_index(0)
    )
    slow = sum(int(part.is_over.sum()) for part in parts.values()) - int(found["measured"].isna().sum())
    totals = {"checked": sum(map(len, listed.values())), "overall": overall, "slowdowns": slowdowns, "slow_runs": slow}
    notes += [_text("Shared slowdown", facts) for facts in slowdowns[:MOST_NAMED]]
    if len(slowdowns) > MOST_NAMED:
        notes.append(f"Also slower: {listing(facts['scope'] for facts in slowdowns[MOST_NAMED:])}.")
    if overall and overall["runs"] > 1 and not slowdowns:
        notes.append(_text("Against the baseline", overall))
    return Verdicts(found, totals, notes)


def find_slower_levels(datasets: Mapping[str, Dataset], column: str, false_alarms: float) -> Verdicts:
    """`datasets` has each group under its name, such as "kernel=add". A change for the better is only a note."""
    sensitivity, rows = Sensitivity(false_alarms / len(datasets), SMALLEST_SHIFT, FEWEST_AT_A_LEVEL), []
    notes: list[Note] = []
    comparable = False
    for group, dataset in datasets.items():
        (moments, order_notes), schema = _ordered(dataset, column), dataset.schema
        notes += [note for note in order_notes if note not in notes]
        dated = moments.places[dataset.runs[schema.target].notna().to_numpy()]
        comparable |= bool(pd.Series(dated)[dated >= 0].groupby(dataset.repeats.owner[dated >= 0]).nunique().max() > 1)
        said = []
        if unused := len(dataset.runs) - int((dated >= 0).sum()):
            said.append(f"Left out {pluralise(unused, 'run')} that failed, or without a {column}.")
        if (dataset.successes[schema.target] <= 0).any():
            said.append(f"Left out the configurations with a {schema.target} of zero or less, which has no ratio.")
        for change in (found.change for found in find_changes(dataset, moments, sensitivity)):
            ratios = np.array([change.ratio, change.low, change.high])
            slowdown, low, high = 1 / ratios[[0, 2, 1]] if schema.metric.higher_is_better else ratios
            scope = listing(name for name in (group, change.scope) if name) or "all"
            rows.append(asdict(change) | {"scope": scope, "slowdown": slowdown, "low": low, "high": high})
            said.append(f"{change.text(schema.target)}.")
        notes += about(group, said) if group else said
    if not comparable:
        raise PerfcastError(f"No configuration ran at two values of {column}, so nothing can be compared. Repeat some.")
    changes = pd.DataFrame(rows, columns=CHANGE_COLUMNS)
    found = changes[changes["slowdown"] > 1].reset_index(drop=True)
    checked = sum(len(own.runs) for own in datasets.values())
    return Verdicts(found, {"checked": checked, "changes": changes.to_dict("records")}, notes)


def _ordered(dataset: Dataset, column: str) -> tuple[Moments, list[Note]]:
    """Commits have no order of their own, and `git log` lists the newest first."""
    moments, dates = moments_along(dataset.runs, column), date_columns(dataset)
    if column in dates or is_numeric(dataset.runs[column]):
        return moments, []
    if dates:
        return ordered_by(moments, moments_along(dataset.runs, dates[0])), [
            f"Ordered each {column} by its first {dates[0]}."
        ]
    return moments, [f"Took the table to list the oldest {column} first."]


def _check_groups(
    model: FittedGroup, runs: Runs, false_alarms: float, where: Names | None
) -> tuple[dict[str, _Checked], list[Note]]:
    runs = plain_runs(runs)
    runs = (
        regions_like(model.schema, _with_idle_runs_failed(model.schema, runs), where)
        if model.whole
        else runs.where(where)
    )
    table = runs.table
    names = labels(table[find_column(model.by, table)])
    parts = {name: runs.with_table(table[names == name]) for name in model if (names == name).any()}
    if not parts:
        raise PerfcastError(f"{runs.origin} has no {model.by} that the model knows. It knows {listing(model)}.")
    checked = {
        name: _check(model[name], part, false_alarms / len(parts), None, f"{model.by}={name}")
        for name, part in parts.items()
    }
    strangers = sorted(set(names) - set(model))
    return checked, [Caution(f"Not checked, for lack of a model: {listing(strangers)}.")] if strangers else []


def _with_idle_runs_failed(schema: Schema, profile: Runs) -> Runs:
    """A region may take no time, but not every region of a run."""
    table, target = profile.table, find_column(schema.target, profile.table)
    keys = [table[found] for name in (*schema.names, "run") if (found := match_name(name, table.columns))]
    zeros = (table[target] == 0).groupby(keys or np.zeros(len(table)), dropna=False)
    is_idle = zeros.transform("all") & (zeros.transform("size") > 1) & schema.metric.measures_speed
    return profile.with_table(table.assign(**{target: table[target].mask(is_idle)}))


def _did_nothing(model: FittedModel, query: Query, measured: Floats) -> Mask:
    """A time or a rate of zero or less, unless it is a region's or the same configuration had one before."""
    schema, past = model.schema, model.dataset.successes
    if schema.region_globs or not schema.metric.measures_speed or not (measured <= 0).any():
        return np.zeros(len(measured), dtype=bool)
    return (measured <= 0) & (row_places(query.x, schema.encode(past[past[schema.target] <= 0])) < 0)


def _check(model: FittedModel, runs: Runs, false_alarms: float, where: Names | None, group: str = "") -> _Checked:
    with located(runs.origin):
        runs = measured_like(model.schema, runs, where)
        each = max(SINGLES_SHARE * false_alarms / len(runs.table), 1e-9)
        band = model.forecast(runs, 1 - 2 * each)
    table = runs.table
    measured, is_rate = table[model.target].to_numpy(float), model.schema.metric.higher_is_better
    is_void = _did_nothing(model, band.query, measured)
    measured = np.where(is_void, np.nan, measured)
    own = _limits_from_repeats(model, band.query, each)
    limit = np.fmax(band.low, own) if is_rate else np.fmin(band.high, own)
    with np.errstate(all="ignore"):
        slowdown = band.predicted / measured if is_rate else measured / band.predicted
    results = pd.DataFrame({"measured": measured, "predicted": band.predicted, "limit": limit, "slowdown": slowdown})
    found = beside(band.query.settings, results, ["run"]).set_axis(table.index + 1).rename_axis("run")
    is_over = ~(measured >= limit if is_rate else measured <= limit)
    is_fast = (measured > band.high if is_rate else measured < band.low) & (slowdown < 1 / IMPLAUSIBLE_SPEEDUP)
    notes = [_too_fast(found[is_fast & (slowdown > 0)])] if (is_fast & (slowdown > 0)).any() else []
    if is_void.any():
        notes.append(f"Runs that count as failed because their {model.target} is 0 or less: {is_void.sum()}.")
    notes = band.notes + (about(group, notes) if group else notes)
    owner, succeeded = np.full(len(table), -1), np.isfinite(measured)
    if not succeeded.any():
        return _Checked(found, is_over, notes, owner, None, [])
    compared, owner[succeeded], settings = contrasts(model, runs.with_table(table[succeeded]))
    return _Checked(found, is_over, notes, owner, compared, list(scopes_within(model, settings, compared.counts)))


def _limits_from_repeats(model: FittedModel, query: Query, chance: float) -> Floats:
    """Where a configuration ran often, its own runs give a limit that is free of the model's error. Otherwise NaN."""
    from scipy.special import stdtrit

    repeats, measured = model.dataset.repeats, model.dataset.successes[model.target].to_numpy(float)
    if repeats.counts.max() < FEWEST_FOR_OWN_LIMIT or measured.min() <= 0:
        return np.full(len(query.x), np.nan)
    sign, counts = model.schema.metric.sign, repeats.counts
    own = pd.Series(sign * np.log(measured)).groupby(repeats.owner)
    reach = stdtrit(np.clip(counts - 1, 1, TAIL_DEGREES), 1 - chance) * own.std().to_numpy() * np.sqrt(1 + 1 / counts)
    # What has happened before, such as a slow mode, is no regression.
    limits = np.maximum(own.mean().to_numpy() + reach, own.max().to_numpy() + SMALLEST_SHIFT)
    place = row_places(query.x, repeats.points)
    is_known = (place >= 0) & (counts[place] >= FEWEST_FOR_OWN_LIMIT) & (query.beyond == 1)
    return np.where(is_known, np.exp(sign * np.minimum(limits[place], LARGEST_LOG)), np.nan)


def _scopes(
    model: FittedModel | FittedGroup, parts: dict[str, _Checked], starts: dict[str, int]
) -> tuple[list[Scope], list[Scope], list[Scope]]:
    """All the runs, each group, and the parts of each. `starts` has the place of each group's first configuration."""
    groups, within = [], []
    for name, start in starts.items():
        group = f"{model.by}={name}" if isinstance(model, FittedGroup) else ""
        groups.append((group, start + np.arange(parts[name].owner.max() + 1)))
        within += [(f"{group}, {own}" if group else own, start + chosen) for own, chosen in parts[name].scopes]
    if isinstance(model, FittedModel):
        return groups, [], within
    if model.whole or len(groups) == 1:  # regions are parts of the same runs, so together they are no more evidence
        return [], groups, within
    return [("", np.concatenate([chosen for _, chosen in groups]))], groups, within


def _too_fast(runs: pd.DataFrame) -> Note:
    return Caution(
        f"Implausibly fast: run {listing(runs.index, 5)}, up to {format_factor(1 / runs['slowdown'].min())} "
        "faster than predicted. Did the work get done, and is the unit the same?"
    )


def _facts(scope: str, runs: int, shift: Shift) -> dict[str, Any]:
    slowdown, low, high = shift.ratios
    return {"scope": scope or "all", "runs": runs, "slowdown": slowdown, "low": low, "high": high}


def _text(heading: str, facts: dict[str, Any]) -> str:
    runs = pluralise(facts["runs"], "run") + ("" if facts["scope"] == "all" else f" ({facts['scope']})")
    ends = facts["low"], facts["high"]
    size = format_percent(abs(facts["slowdown"] - 1)) + (" more" if facts["slowdown"] >= 1 else " less")
    return f"{heading}: {runs} took {size} time; {interval_text(*ends)}."
