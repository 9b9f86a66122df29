"""`perfcast.best`: which configuration to run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.candidates import candidates_for
from perfcast.advice.cost import Cost, core_columns, cores
from perfcast.advice.estimates import estimate, parallel_efficiency, scales_weakly, without_failures
from perfcast.advice.inputs import Modelled, as_model, in_target_unit, quietly
from perfcast.advice.walltime import part_timed
from perfcast.methods.law.form import Law
from perfcast.model.model import DEFAULT_LEVEL, Model
from perfcast.runs import vocabulary
from perfcast.runs.expressions import Expression
from perfcast.runs.selection import match_name, rows_where
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError, unknown, warn
from perfcast.support.text import listing

GOALS = ("time", "cost", "ranks")
USUAL_EFFICIENCY = 0.7
TIED_WITHIN = 1.645  # deviations of the difference: one-sided, at 95%
RESULTS = ["predicted", "low", "high", "cost", "efficiency", "basis", "beyond", "tied", "front"]


def best(
    model: Modelled,
    values: Mapping[str, Any] | None = None,
    *,
    goal: str | None = None,
    deadline: float | str | None = None,
    efficiency: float | None = None,
    cost: str | None = None,
    constraints: str | Sequence[str] = (),
    models: Mapping[str, Modelled] | None = None,
    any_combination: bool = False,
    level: float = DEFAULT_LEVEL,
) -> pd.DataFrame:
    """The winner first, then those `tied` with it, the best measured one, and the `front` of time against cost.

    Args:
        model: A model, a model file, or runs.
        values: A value or a list for some parameters. The others take their measured values.
        goal: "time" (for a rate, the highest), "cost", or "ranks": the most that are still efficient.
            By default "cost" with a deadline, "ranks" with an efficiency, and otherwise "time".
        deadline: What the interval's upper end must not exceed: seconds, or text such as "2h".
        efficiency: The least parallel efficiency, from 0 to 1.
        cost: A run's cost, if not core-hours, such as "ceil(ranks / 128) * 128 * hours".
        constraints: Conditions on the parameters, the target, `cost`, `cores`, and the names in `models`.
        models: Further models by name. With {"memory": m}, constraints can use memory, memory_low and memory_high.
        any_combination: Also weigh combinations that the runs suggest are not valid.
        level: Of the intervals.
    """
    model = as_model(model)
    goal = goal or ("cost" if deadline is not None else "ranks" if efficiency is not None else "time")
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    efficiency = USUAL_EFFICIENCY if efficiency is None and goal == "ranks" else efficiency
    if efficiency is not None and not 0 < efficiency <= 1:
        raise PerfcastError(f"The efficiency must lie between 0 and 1, such as 0.7, not {efficiency!r}.")
    schema, price = model.schema, Cost(model.schema, cost)
    conditions = [constraints] if isinstance(constraints, str) else list(constraints)
    early = [c for c in conditions if all(match_name(name, schema.names) for name in Expression(c).names)]
    found = candidates_for(model.dataset, values or {}, early, any_combination=any_combination, seed=model.seed)
    points, notes = without_failures(model, found.points)

    table = estimate(model, points, level)
    settings = schema.with_constants(points)
    table["cost"], table["cores"] = price(settings, table["predicted"].to_numpy()), cores(settings)
    if set(core_columns(settings)) & set(schema.names) and schema.target_kind != "quantity":
        table["efficiency"] = parallel_efficiency(model, points, table["predicted"].to_numpy())
        notes += ["The runs look like weak scaling, so efficiency is against a constant time."] * scales_weakly(model)
    elif efficiency is not None:
        raise PerfcastError(
            f"Efficiency needs a time or a rate, and ranks or nodes that vary. There are {listing(schema.names)}."
        )

    known = _variables(model, settings, table, models or {}, level)
    tests = {repr(condition): rows_where(known, condition) for condition in conditions if condition not in early}
    if deadline is not None:
        limit = in_target_unit(schema, deadline, "The deadline")
        if part := part_timed(model):
            warn(f"{part}, which leaves out start-up and I/O. Allow for them in the deadline.")
        tests[f"the deadline (the fastest may take {table['high'].min():.4g} {schema.unit})"] = (
            table["high"].to_numpy() <= limit
        )
    if efficiency is not None:
        tests[f"an efficiency of {efficiency:g}"] = table["efficiency"].to_numpy() >= efficiency
    table = _ranked(table[_meeting(tests, len(table))], goal, schema.target_kind == "rate")

    chosen = points.loc[table.index]
    _caution(model, chosen, points)
    result = chosen.rename(columns=lambda name: f"{name}_parameter" if name in RESULTS else name)
    result = result.join(table[[name for name in RESULTS if name in table]]).reset_index(drop=True)
    result.attrs = {"goal": goal, "cost": price.describe(settings), "notes": found.notes + notes}
    return result


def problem_sizes(model: Model) -> list[str]:
    """Parameters that say how much work there is, and not how to do it: named so, or proportional to the time."""
    schema, law = model.schema, model.formula
    exponents = law.exponents if isinstance(law, Law) and not law.reciprocal else np.zeros((1, len(schema.names)))
    return [
        parameter.name
        for place, parameter in enumerate(schema.parameters)
        if not parameter.is_category
        and place not in schema.process_columns
        and parameter.name not in schema.followers
        and not vocabulary.mentions(parameter.name, vocabulary.TUNED)
        and (
            vocabulary.mentions(parameter.name, vocabulary.SIZE)
            or (exponents[:, place].min() >= 0 and exponents[:, place].max() >= 1)
        )
    ]


def _variables(
    model: Model, settings: pd.DataFrame, table: pd.DataFrame, others: Mapping[str, Modelled], level: float
) -> pd.DataFrame:
    """What a constraint can name."""
    known = table.assign(**{model.target: table["predicted"]}).assign(**{str(n): c for n, c in settings.items()})
    for name, other in others.items():
        if name in known:
            raise PerfcastError(f"The name {name} is taken. Give the second model another.")
        with quietly():
            band = as_model(other).predict_table(settings, level)
        known[[name, f"{name}_low", f"{name}_high"]] = band[["predicted", "low", "high"]].to_numpy()
    return known


def _meeting(tests: dict[str, Mask], rows: int) -> Mask:
    kept = np.ones(rows, dtype=bool)
    for place, (name, passed) in enumerate(tests.items()):
        if not (kept := kept & passed).any():
            also = " as well as the other conditions" if place and passed.any() else ""
            raise PerfcastError(f"No configuration meets {name}{also}. Loosen it, or give wider ranges.")
    return kept


def _ranked(table: pd.DataFrame, goal: str, is_rate: bool) -> pd.DataFrame:
    slowness = table["predicted"] * (-1 if is_rate else 1)
    keys = {"time": [table["cost"], slowness], "cost": [slowness, table["cost"]], "ranks": [slowness, -table["cores"]]}
    table = table.assign(front=_on_front(slowness.to_numpy(), table["cost"].to_numpy())).iloc[np.lexsort(keys[goal])]
    figure, doubt = table["cost" if goal == "cost" else "predicted"].to_numpy(), table["doubt"].to_numpy()
    gap = np.abs(figure - figure[0]) / np.maximum(np.minimum(np.abs(figure), abs(figure[0])), np.finfo(float).tiny)
    tied = np.log1p(gap) <= TIED_WITHIN * np.hypot(doubt, doubt[0])
    table["tied"] = tied & ((goal != "ranks") | (table["cores"] == table["cores"].iloc[0]))
    measured = table["basis"] == "measured"
    kept = table[table["tied"] | table["front"] | (measured & (measured.cumsum() == 1))]
    return kept.sort_values("tied", ascending=False, kind="stable")


def _on_front(slowness: Floats, costs: Floats) -> Mask:
    """Nothing else is both faster and cheaper."""
    order = np.lexsort((costs, slowness))
    front = np.empty(len(order), dtype=bool)
    front[order] = costs[order] < np.r_[np.inf, np.minimum.accumulate(costs[order])[:-1]]
    return front


def _caution(model: Model, chosen: pd.DataFrame, points: pd.DataFrame) -> None:
    model.predict(chosen[:1])  # for its warnings, if the winner lies beyond the data
    sizes = [name for name in problem_sizes(model) if points[name].nunique() > 1]
    if free := [name for name in sizes if chosen[name].iloc[0] == points[name].min()]:
        example = " ".join(f"{name}={points[name].max():g}" for name in free)
        warn(f"The smallest {listing(free)} won, which may only be less work. Fix your problem's, as in {example}.")
