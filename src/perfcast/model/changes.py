"""Where the level of the target changed over time, and the runs that stand for the present.

A run's log target is its configuration's level, plus a step from some moment on, plus noise. So only configurations
that ran on both sides of a moment are evidence, and a sweep that ran its configurations in order shows no change.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from perfcast.model.moments import Moments, moments_of
from perfcast.model.shifts import CLIPPED_AT, Shift, interval_text, noise_by_configuration
from perfcast.runs.dataset import Dataset
from perfcast.runs.repeats import QUIETEST
from perfcast.runs.schema import EMPTY_LABEL, label, labels
from perfcast.support.arrays import Floats, Indices, Mask
from perfcast.support.notes import Caution, Note
from perfcast.support.text import format_percent, listing, pluralise

PRIOR_OCCASIONS = 2  # with few commits or days, they are taken to differ as little as their runs suggest
AGREEING = 0.9  # the share of the configurations that must follow a change for it to be theirs in common
MOST_NAMED = 3  # of the latest changes, in a note


@dataclass(frozen=True)
class Sensitivity:
    false_alarms: float
    smallest: float  # as a log ratio
    fewest_runs: int  # on each side


FOR_FITTING = Sensitivity(0.01, 0.05, 3)  # nobody asked, and a change sets runs aside, so it must be plain


@dataclass(frozen=True)
class LevelChange:
    """From `since` on, the target is `ratio` times what it was up to `after`."""

    column: str
    after: str
    since: str
    also: str  # what the other columns of moments say at `since`
    scope: str  # the runs that changed, such as "solver=cg"; empty for all
    ratio: float
    low: float
    high: float

    def text(self, target: str) -> str:
        size = f"{'rose' if self.ratio > 1 else 'fell'} by {format_percent(abs(self.ratio - 1))}"
        scope, also = f" for {self.scope}" if self.scope else "", f" ({self.also})" if self.also else ""
        return f"{target} {size}{scope} since {self.column} {self.since}{also}; {interval_text(self.low, self.high)}"


@dataclass(frozen=True)
class LevelRecord:
    """What a model of the present keeps of the past."""

    runs: pd.DataFrame  # all of them, as they were measured
    changes: list[LevelChange]


@dataclass(frozen=True)
class PlacedChange:
    change: LevelChange
    place: int  # of the first moment at the new level
    rows: Indices  # of the runs in its scope, earlier and later


@dataclass(frozen=True)
class _Series:
    """Runs in the order of time."""

    rows: Indices
    owner: Indices  # a configuration, from one of its known changes to the next
    places: Indices
    occasions: Indices
    values: Floats
    weights: Floats

    def __getitem__(self, chosen: Mask | Indices) -> "_Series":
        part = _Series(*(values[chosen] for values in vars(self).values()))
        return replace(part, owner=np.unique(part.owner, return_inverse=True)[1])

    def between(self, start: int, end: int) -> "_Series":
        return self[(self.places >= start) & (self.places < end)]

    def centred(self, values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(self.owner, values) / np.bincount(self.owner))[self.owner])


def at_present(dataset: Dataset, shares: int = 1) -> tuple[Dataset, LevelRecord | None, list[Note]]:
    """The runs since the latest change. A configuration that has not run since is scaled to the new level.

    `shares` is the number of datasets that share the chance of a false change.
    """
    if (moments := moments_of(dataset)) is None:
        return dataset, None, []
    found = find_changes(dataset, moments, replace(FOR_FITTING, false_alarms=FOR_FITTING.false_alarms / shares))
    if not found:
        return dataset, None, []
    runs, target, owner = dataset.runs, dataset.schema.target, _configurations(dataset)
    values, kept = runs[target].to_numpy(float), np.ones(len(runs), dtype=bool)
    factors = np.ones(len(runs))
    for located in found:
        rows, places = located.rows, moments.places[located.rows]
        earlier = rows[(places >= 0) & (places < located.place)]
        later = rows[(places >= located.place) & np.isfinite(values[rows])]
        kept[earlier[np.isin(owner[earlier], owner[later])]] = False
        factors[earlier] *= located.change.ratio
    present = runs.assign(**{target: values * factors})[kept].reset_index(drop=True)
    changes = [located.change for located in found]
    said = [change.text(target) + "." for change in changes[-MOST_NAMED:]]
    if len(changes) > MOST_NAMED:
        said.insert(0, f"The level changed {len(changes)} times, lately as follows.")
    used = f"The model predicts the present: later runs replace {pluralise(int((~kept).sum()), 'earlier run')}"
    if scaled := int((kept & (factors != 1) & np.isfinite(values)).sum()):
        used += f", and {scaled:,} that none replaces are scaled to the new level"
    return replace(dataset, runs=present), LevelRecord(runs, changes), [Caution(" ".join([*said, used + "."]))]


def find_changes(dataset: Dataset, moments: Moments, sensitivity: Sensitivity) -> list[PlacedChange]:
    """The earliest first: changes of all the runs, of a category's level, and of single configurations."""
    configuration = _configurations(dataset)
    series = _series_of(dataset, moments, configuration)
    if len(series.rows) < 2 * sensitivity.fewest_runs:
        return []
    everything = np.arange(len(configuration))
    parts = list(_parts(dataset, configuration, series, sensitivity.fewest_runs))
    share = sensitivity.false_alarms / (2 if parts else 1)
    # What is uneven among the configurations is left to the parts. The last search takes what they are too small to
    # show.
    searches = [("", everything, share, True), *((name, rows, share / len(parts), True) for name, rows in parts)]
    searches.append(("", everything, share, False))
    position = np.full(len(configuration), -1)
    position[series.rows] = np.arange(len(series.rows))
    found = []
    for scope, rows, false_alarms, evenly in searches:
        chosen = np.sort(position[rows][position[rows] >= 0])
        own = series[chosen]
        cuts = _cuts(own, replace(sensitivity, false_alarms=false_alarms), evenly)
        for (start, cut), (_, end) in pairwise(pairwise([0, *cuts, int(series.places[-1]) + 1])):
            near = own.between(start, end)
            if (shift := _shift(near, near.places >= cut, 1, evenly=False)) and abs(shift.size) >= sensitivity.smallest:
                before, since = near.rows[near.places < cut][-1], near.rows[near.places >= cut][0]
                found.append(PlacedChange(_described(dataset, moments.column, before, since, scope, shift), cut, rows))
        for cut in cuts:
            series.owner[chosen[own.places >= cut]] += series.owner.max() + 1
            series.owner[:] = np.unique(series.owner, return_inverse=True)[1]
    return sorted(found, key=lambda located: located.place)


def _configurations(dataset: Dataset) -> Indices:
    keys = dataset.schema.names or np.zeros(len(dataset.runs))
    return np.asarray(dataset.runs.groupby(keys, dropna=False).ngroup().to_numpy())


def _series_of(dataset: Dataset, moments: Moments, configuration: Indices) -> _Series:
    """Of the configurations that have a logarithm and ran at several moments, with lone spikes cut back."""
    measured = dataset.runs[dataset.schema.target].to_numpy(float)
    usable = (moments.places >= 0) & np.isfinite(measured) & ~np.isin(configuration, configuration[measured <= 0])
    rows = np.flatnonzero(usable)
    rows = rows[pd.Series(moments.places[rows]).groupby(configuration[rows]).transform("nunique").to_numpy() > 1]
    rows = rows[np.argsort(moments.places[rows], kind="stable")]
    values, owner = np.log(measured[rows]), configuration[rows]
    before, after = (pd.Series(values).groupby(owner).shift(step).to_numpy() for step in (1, -1))
    noise, weights = noise_by_configuration((values - before) / np.sqrt(2), owner, configuration.max() + 1)
    # The last run of a configuration may be the first at a new level, so it stays as it is.
    reach = np.where(np.isnan(after), np.inf, CLIPPED_AT * noise[owner])
    values = np.clip(values, np.fmin(before, after) - reach, np.fmax(before, after) + reach)
    return _Series(rows, owner, moments.places[rows], moments.occasions[rows], values, weights[owner])


def _parts(dataset: Dataset, configuration: Indices, series: _Series, fewest: int) -> Iterator[tuple[str, Indices]]:
    runs, schema, counts = dataset.runs, dataset.schema, np.bincount(series.owner, minlength=configuration.max() + 1)
    if not schema.parameters:
        return
    for name in [schema.names[column] for column in schema.category_columns if len(schema.names) > 1]:
        for level, rows in runs.groupby(labels(runs[name]).to_numpy()).indices.items():
            if counts[np.unique(configuration[rows])].sum() >= 2 * fewest:
                yield f"{name}={level}", np.asarray(rows)
    # Repeats that ran back to back show a passing state of the machine, and no history.
    stretches = np.bincount(series.owner[np.diff(series.owner, prepend=-1) != 0], minlength=len(counts))
    for owner in np.flatnonzero((counts >= 2 * fewest) & (stretches >= fewest)):
        rows = np.flatnonzero(configuration == owner)
        yield listing(f"{name}={label(runs[name].iloc[rows[0]])}" for name in schema.names), rows


def _cuts(series: _Series, sensitivity: Sensitivity, evenly: bool) -> list[int]:
    """Binary segmentation. A stretch may also stand out from both its sides, as a regression that was fixed does."""
    cuts, pending = [], [series]
    while pending:
        part = pending.pop()
        for bounds, tried in _candidates(part, sensitivity.fewest_runs):
            inside = np.searchsorted(bounds, part.places, side="right") == 1
            shift = _shift(part, inside, sensitivity.fewest_runs, evenly)
            # Two directions, two kinds of candidate, and every place that was tried.
            if (
                shift
                and abs(shift.size) >= sensitivity.smallest
                and 4 * tried * shift.chance < sensitivity.false_alarms
            ):
                cuts += bounds
                pending += [part.between(*ends) for ends in pairwise([0, *bounds, int(part.places[-1]) + 1])]
                break
    return sorted(cuts)


def _candidates(series: _Series, fewest: int) -> Iterator[tuple[list[int], int]]:
    """The best cut by least squares, then the stretch that stands out most. Each with how many were tried."""
    starts = np.flatnonzero(np.diff(series.places)) + 1
    starts = starts[(starts >= fewest) & (starts <= len(series.rows) - fewest)]
    if not len(starts):
        return
    sums = np.cumsum(series.weights * series.centred(series.values))[starts - 1]
    # A configuration with k of its n runs before the cut adds k·(n - k)/n to the information.
    total, passed = np.bincount(series.owner)[series.owner], pd.Series(series.owner).groupby(series.owner).cumcount()
    information = np.cumsum(series.weights * (total - 2 * passed.to_numpy() - 1) / total)[starts - 1]
    yield [int(series.places[starts[np.argmax(sums**2 / np.maximum(information, 1e-9))]])], len(starts)
    if (low := sums.argmin()) != (high := sums.argmax()):
        yield sorted(series.places[starts[[low, high]]].tolist()), len(starts) * (len(starts) - 1) // 2


def _shift(series: _Series, inside: Mask, fewest: int, evenly: bool) -> Shift | None:
    """Of the runs `inside` against the others. None unless enough runs and configurations show it."""
    owner, weights, values = series.owner, series.weights, series.values
    later, earlier = np.bincount(owner, inside), np.bincount(owner, ~inside)
    both = (later > 0) & (earlier > 0)
    needed = max(min(2, len(both)), min(np.count_nonzero(later), np.count_nonzero(earlier)) / 2)
    degrees = len(owner) - len(both) - 1
    if both.sum() < needed or min(later[both].sum(), earlier[both].sum()) < fewest or degrees < 1:
        return None
    step, centred = series.centred(inside.astype(float)), series.centred(values)
    information = float(weights @ step**2)
    size = float((weights * step) @ centred) / information
    residuals = centred - size * step
    # Most runs on each side must be nearer their own level than the other, or a few odd ones made the shift.
    towards_other = residuals * np.sign(size) * np.where(inside, -1, 1)
    if any(np.mean(towards_other[side & both[owner]] < abs(size) / 2) <= 0.5 for side in (inside, ~inside)):
        return None
    if evenly and both.sum() > 1 and not _is_even(series, inside, both, size):
        return None
    variance = max(float(weights @ residuals**2) / degrees, QUIETEST**2)
    occasion = np.unique(series.occasions, return_inverse=True)[1]
    between = float(np.sum(np.bincount(occasion, weights * residuals) ** 2 / np.bincount(occasion, weights)))
    occasions = max(int(occasion.max()) - 1, 0) + PRIOR_OCCASIONS
    variance = max(variance, (between + PRIOR_OCCASIONS * variance) / occasions)
    return Shift(size, float(np.sqrt(variance / information)), float(min(degrees, occasions)))


def _is_even(series: _Series, inside: Mask, both: Mask, size: float) -> bool:
    sides = 2 * series.owner + inside
    counts = np.bincount(sides, minlength=2 * len(both))
    means = np.bincount(sides, series.values, len(counts)) / np.maximum(counts, 1)
    variance = series.weights @ (series.values - means[sides]) ** 2 / max(len(sides) - int((counts > 0).sum()), 1)
    information = np.bincount(sides, series.weights, len(counts)).reshape(-1, 2)[both]
    errors = np.sqrt(variance * (1 / information).sum(axis=1))
    own = (means[1::2] - means[::2])[both]
    return bool(np.mean(np.abs(own - size) < np.maximum(CLIPPED_AT * errors, abs(size) / 3)) >= AGREEING)


def _described(dataset: Dataset, column: str, before: int, since: int, scope: str, shift: Shift) -> LevelChange:
    def text(name: str, row: int) -> str:
        return label(dataset.runs[name].iloc[row]).removesuffix(" 00:00:00")

    others = [name for name in dataset.moment_columns if name != column and text(name, since) != EMPTY_LABEL]
    also = listing(f"{name} {text(name, since)}" for name in others[:2])
    return LevelChange(column, text(column, before), text(column, since), also, scope, *shift.ratios)
