"""`suggest`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.candidates import candidates_within
from perfcast.advice.suggest.plan import Suggestion, SuggestOptions, columns_of, plan
from perfcast.api.frames import Data, from_frame, runs_in, to_frame
from perfcast.api.legend import add_legend
from perfcast.api.machines import Machines, keeping_labels, machines_in
from perfcast.api.resolve import Modelled, Sources, is_fitted, picked, resolve, resolve_model, resolve_sources
from perfcast.machines.machine import Machine
from perfcast.model.model import FitOptions
from perfcast.runs.dataset import understand
from perfcast.runs.grid import Values, grid, values_for
from perfcast.runs.options import ColumnOptions
from perfcast.runs.schema import Points
from perfcast.runs.selection import Names, as_list
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import announce
from perfcast.support.options import option


def suggest(
    runs: Modelled | None,
    candidates: Data | Mapping[str, Any] | None = None,
    target: str | None = None,
    *,
    goal: str | None = None,
    count: int | None = None,
    budget: float | None = None,
    aim: Points | Values | None = None,
    cost: str | None = None,
    source: Sources = None,
    machines: Machines = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    roles: Mapping[str, str] | Sequence[str] | None = None,
    wide: str | None = None,
    long: bool = False,
    seed: int = 0,
    params: Names | None = None,
    ranges: Values | None = None,
    constraints: Names = (),
    any_combination: bool = False,
    costs: bool = False,
) -> pd.DataFrame:
    """The rows of `candidates` to run next, the most useful first. None of them has been run.

    Args:
        runs: What has been measured, failed runs too. It may be empty or None.
        candidates: A table with a row per possible run, a sweep file, or lists of values to combine.
        target: The measured column.
        goal: "best", the default, seeks the lowest time or the highest rate.
            "learn", the default with an aim, improves the model most for its cost.
        count: How many rows at most. By default 4, or as many as the budget allows.
        budget: What the rows may be expected to cost together, in the hours of what is charged, or the unit of `cost`.
        aim: With "learn", the point whose prediction matters.
        cost: A run's cost, such as "nodes * 128 * hours".
        source: Runs or models from other machines.
        machines: Where the runs were made, as for `fit`. What may not fit in its memory is not suggested.
        params, categorical, unit, where, region, roles, wide, long: What the columns mean, as for `fit`.
        seed: The same arguments give the same rows.
        ranges: In place of `candidates`: values for some parameters, as for `best`. The others take their measured
            values, in the combinations that the runs suggest are valid.
        constraints: Conditions that a candidate must meet.
        any_combination: With `ranges`, also combinations that the runs avoid.
        costs: Add the columns `predicted` and `cost`, and those of memory. `attrs` has the `cost` formula, the
            `total_cost`, and whether this is a `first_design`, which has no costs.
    """
    columns = ColumnOptions(
        target, params, categorical, unit=unit, where=where, region=region, roles=roles, wide=wide, long=long
    )
    model, described = None, machines_in(machines)
    if runs is not None and is_fitted(runs):
        chosen, ranges = picked(resolve(runs, columns, FitOptions(machines=described)), ranges)
        model = resolve_model(chosen)
        table, columns = model.all_runs, columns_of(model)
    else:
        table = Runs() if runs is None or (isinstance(runs, list | tuple) and not runs) else runs_in(runs)
        columns = keeping_labels(table, columns, described) if len(table.table) else columns
    if candidates is None:
        dataset = understand(table, columns) if len(table.table) else None
        found = candidates_within(
            dataset, ranges or {}, as_list(constraints), any_combination=any_combination, seed=seed
        )
        offered = Runs(found.points)
        announce(found.notes)
    elif ranges:
        raise PerfcastError(f"Give the candidates either as {option('candidates')} or as ranges, not both.")
    else:
        offered = _candidates(candidates).where(constraints)
    point = grid(values_for(aim)) if isinstance(aim, Sequence) else aim
    sources = resolve_sources(source, columns.target, seed)
    options = SuggestOptions(goal, count, budget, point, cost, seed, sources, described, Machine.default())
    suggestion = plan(model or table, offered, options, columns)
    announce(suggestion.notes)
    return _with_costs(suggestion) if costs else to_frame(offered.with_table(suggestion.rows))


def _candidates(given: Data | Mapping[str, Any]) -> Runs:
    if isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(".toml"):
        from perfcast.api.sweep import Sweep

        return from_frame(Sweep(given).candidates())
    return Runs(grid(given)) if isinstance(given, Mapping) else runs_in(given)


def _with_costs(suggestion: Suggestion) -> pd.DataFrame:
    rows, forecast = suggestion.rows.copy(), suggestion.forecast()
    for name, values in [*zip(("predicted", "cost"), forecast or (), strict=False), *suggestion.memory.items()]:
        rows[f"{name}_" if name in rows else name] = np.asarray(values)
    total = float(forecast[1].sum()) if forecast else None
    rows.attrs = {
        "cost": suggestion.cost.formula,
        "unit": suggestion.cost.unit,
        "total_cost": total,
        "first_design": suggestion.chooser is None,
    }
    if not {"predicted", "cost"} & set(suggestion.rows):
        add_legend(rows, None, suggestion.cost.work, cost=suggestion.cost.unit)
    return rows
