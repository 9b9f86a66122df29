"""The configurations that could be run: measured or given values, in every combination that seems valid."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.rules import implied_rules, shortened
from perfcast.runs.dataset import Dataset
from perfcast.runs.expressions import Expression
from perfcast.runs.grid import grid
from perfcast.runs.selection import match_name, rows_where
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.text import listing

MOST_COMBINED = 100_000  # beyond this, the measured configurations and a seeded sample of the others
DRAWN = 1_000_000  # of which the rules may keep few


@dataclass(frozen=True)
class Candidates:
    points: pd.DataFrame
    notes: list[str]


def candidates_for(
    dataset: Dataset, values: Mapping[str, Any], constraints: Sequence[str], *, any_combination: bool, seed: int
) -> Candidates:
    """A parameter without `values` takes its measured ones. The constraints name parameters only."""
    schema = dataset.schema
    measured = schema.decode(dataset.repeats.points)
    given = _given(dataset, values)
    ties = [] if any_combination else schema.ties
    following = {tie.first if tie.second in given else tie.second for tie in ties} - set(given)
    lists = {name: sorted(measured[name].unique()) for name in schema.names if name not in following} | given
    total = math.prod(map(len, lists.values()))
    points = grid(lists) if total <= DRAWN else _drawn(lists, measured, np.random.default_rng(seed))
    points = schema.table(points)
    points = points[[*schema.names, *(name for name in points if name not in schema.names)]]
    for constraint in constraints:
        points = points[rows_where(points, constraint)]
        if points.empty:
            raise PerfcastError(f"No configuration meets {constraint!r}. Loosen it, or give wider ranges.")
    points, notes = (points, []) if any_combination else valid_among(dataset, points, following)
    if total > DRAWN or len(points) > MOST_COMBINED:
        is_new = points[schema.names].merge(measured.assign(_run=True), how="left")["_run"].isna().to_numpy()
        luck = np.random.default_rng(seed).random(len(points)) + is_new
        points = points.iloc[np.sort(np.argsort(luck)[:MOST_COMBINED])]
        notes.append(f"Of {total:,} combinations, {len(points):,} were weighed: the measured ones and a sample.")
    return Candidates(points.reset_index(drop=True), notes)


def valid_among(
    dataset: Dataset, points: pd.DataFrame, following: Set[str] = frozenset()
) -> tuple[pd.DataFrame, list[str]]:
    """Where the user has set every parameter of a rule to one value, they have overruled it."""
    kept: list[str] = []
    varied = {name for name in points if points[name].nunique() > 1}
    for rule in implied_rules(dataset):
        names = set(Expression(rule).names)
        if names.isdisjoint(varied) or not names.isdisjoint(following):
            continue
        valid = rows_where(points, rule)
        if not valid.any():
            raise PerfcastError(
                f"Every run has {shortened(rule)}, and none of these configurations does. "
                "Give values that keep to it, or pass --any-combination."
            )
        points, kept = points[valid], kept + [shortened(rule)] * (not valid.all())
    return points, [f"Kept to what every run has: {'; '.join(kept)}. --any-combination lifts that."] * bool(kept)


def _given(dataset: Dataset, values: Mapping[str, Any]) -> dict[str, list[Any]]:
    settings = {setting.name: setting for setting in [*dataset.schema.parameters, *dataset.schema.constants]}
    given = {}
    for name, value in values.items():
        if (found := match_name(name, settings)) is None:
            raise unknown("parameter", name, settings)
        listed = list(value) if pd.api.types.is_list_like(value) else [value]
        if not listed:
            raise PerfcastError(
                f"{name} has no values. Give some, or leave it out to try {listing([settings[found].measured])}."
            )
        encoded = np.unique(settings[found].encode(pd.Series(listed)))
        given[found] = settings[found].decode(encoded).tolist()
    return given


def _drawn(lists: dict[str, list[Any]], measured: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    drawn = pd.DataFrame(
        {name: pd.Series(values).to_numpy()[rng.integers(len(values), size=DRAWN)] for name, values in lists.items()}
    )
    for name, values in lists.items():
        measured = measured[measured[name].isin(values)] if name in measured else measured.assign(**{name: values[0]})
    return pd.concat([measured[list(lists)], drawn]).drop_duplicates()
