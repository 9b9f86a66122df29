"""The configurations that could be run: measured or given values, in every combination that seems valid."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.rules import implied_rules
from perfcast.runs.dataset import Dataset
from perfcast.runs.grid import Values, grid, values_for
from perfcast.runs.roles import PER_NODE_ROLES
from perfcast.runs.schema import Schema, listed
from perfcast.runs.selection import match_name, rows_where, select_rows
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.options import option
from perfcast.support.text import listing

MOST_COMBINED = 100_000  # beyond this, the measured configurations and a seeded sample of the others
DRAWN = 1_000_000  # of which the rules may keep few
FULL_WIDTH = 10  # parameters; with more, each point costs more time and memory, so both numbers shrink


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
    given = given_values(dataset, values)
    known, lists = schema.determined_by(given), dict(given)
    for name in sorted(
        schema.names,
        key=lambda name: name in schema.dependents,
    ):
        if name not in lists and (name not in known or (any_combination and name not in _defined(schema))):
            lists[name], known = sorted(measured[name].unique()), schema.determined_by([*known, name])
    lists = {name: lists[name] for name in schema.settings if name in lists}
    following = set(schema.names) - set(lists)
    total = math.prod(map(len, lists.values()))
    drawn, most = (int(limit * min(1, FULL_WIDTH / max(len(lists), 1)) ** 1.5) for limit in (DRAWN, MOST_COMBINED))
    points = grid(lists) if total <= drawn else _drawn(lists, measured, drawn, np.random.default_rng(seed))
    points = dataset.completed(points)
    points = points[[*schema.names, *(name for name in points if name not in schema.names)]]
    points = _possible(schema, points, following)
    for constraint in constraints:
        points = points[rows_where(points, constraint)]
        if points.empty:
            raise PerfcastError(f"No configuration meets {constraint!r}. Loosen it, or give wider ranges.")
    points, notes = (points, []) if any_combination else valid_among(dataset, points, following)
    if total > drawn or len(points) > most:
        is_new = points[schema.names].merge(measured.assign(_run=True), how="left")["_run"].isna().to_numpy()
        sampling_keys = np.random.default_rng(seed).random(len(points)) + is_new
        points = points.iloc[np.sort(np.argsort(sampling_keys)[:most])]
        notes.append(f"Of {total:,} combinations, {len(points):,} were weighed: the measured ones and a sample.")
    return Candidates(points.reset_index(drop=True), notes)


def _defined(schema: Schema) -> set[str]:
    return {name for relation in schema.relations if relation.is_definition for name in relation.names}


def _possible(schema: Schema, points: pd.DataFrame, following: Set[str]) -> pd.DataFrame:
    """The points that contradict no definition, and that put no more on a node than any run did."""
    for relation in [relation for relation in schema.relations if relation.is_definition]:
        values = {name: schema.settings[name].encode(points[name]) for name in relation.names}
        possible = relation.beyond(values) == 1
        for name in following & set(values) & set(schema.having(*PER_NODE_ROLES)):
            possible &= values[name] <= schema.settings[name].high
        if not possible.any():
            raise PerfcastError(
                f"Every run has {relation.text()}, and none of these configurations can. Give other values."
            )
        points = points[possible]
    return points


def valid_among(
    dataset: Dataset, points: pd.DataFrame, following: Set[str] = frozenset()
) -> tuple[pd.DataFrame, list[str]]:
    """Where the user has set every parameter of a rule to one value, they have overruled it."""
    kept: list[str] = []
    lift = option("any_combination", True)
    varied = {name for name in points if points[name].nunique() > 1}
    for rule in implied_rules(dataset):
        names = set(rule.names)
        if names.isdisjoint(varied) or not names.isdisjoint(following):
            continue
        valid = rule.holds(points)
        if not valid.any():
            raise PerfcastError(
                f"Every run has {rule.text}, and none of these configurations does. "
                f"Give values that keep to it, or pass {lift}."
            )
        points, kept = points[valid], kept if valid.all() else [*kept, rule.text]
    return points, [f"Kept to what every run has: {'; '.join(kept)}. {lift} lifts that."] if kept else []


def given_values(dataset: Dataset, values: Mapping[str, Any]) -> dict[str, list[Any]]:
    settings = dataset.schema.settings
    given = {}
    for name, value in values.items():
        if (found := match_name(name, settings)) is None:
            raise unknown("parameter", name, settings)
        if not listed(value):
            raise PerfcastError(
                f"{name} has no values. Give some, or leave it out to try {listing([settings[found].measured])}."
            )
        encoded = np.unique(settings[found].encode(pd.Series(listed(value))))
        given[found] = settings[found].decode(encoded).tolist()
    return given


def _drawn(lists: dict[str, list[Any]], measured: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    drawn = pd.DataFrame(
        {name: pd.Series(values).to_numpy()[rng.integers(len(values), size=count)] for name, values in lists.items()}
    )
    for name, values in lists.items():
        measured = measured[measured[name].isin(values)] if name in measured else measured.assign(**{name: values[0]})
    return pd.concat([measured[list(lists)], drawn]).drop_duplicates()


def candidates_within(
    dataset: Dataset | None, ranges: Values, constraints: Sequence[str], *, any_combination: bool, seed: int
) -> Candidates:
    """As `candidates_for`, but with a range for every parameter the user has described the whole space."""
    values = values_for(ranges)
    if dataset is None and not values:
        raise PerfcastError(
            f"Give the values to choose from, as in ranks=2:1024:x2, or a file with {option('candidates')}."
        )
    if dataset and not (values and all(match_name(name, values) for name in dataset.schema.names)):
        dataset.check_fittable()
        values = values_for(ranges, dataset.schema)
        return candidates_for(dataset, values, constraints, any_combination=any_combination, seed=seed)
    points = select_rows(grid(values), constraints)
    if dataset is None or any_combination or not dataset.schema.parameters:
        return Candidates(points, [])
    names = dataset.schema.names
    points = points.rename(columns=lambda name: match_name(name, names) or name)
    return Candidates(*valid_among(dataset, _possible(dataset.schema, points, frozenset())))
