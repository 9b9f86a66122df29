"""`best` and `split`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from perfcast.advice.best import RESULTS, BestOptions, find_best
from perfcast.advice.split import split_nodes
from perfcast.api.legend import add_legend, announce_model
from perfcast.api.machines import Described
from perfcast.api.resolve import Modelled, asked_of, picked, resolve_model, settings_among
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.runs.frames import beside
from perfcast.runs.grid import Values, values_for
from perfcast.support.errors import unknown
from perfcast.support.notes import Caution, announce

NODE_VALUES = ("nodes=", "ranks_per_node=")  # in a split, whether or not the model has such parameters


def best(
    model: Modelled,
    values: Values | None = None,
    *,
    goal: str | None = None,
    deadline: float | str | None = None,
    efficiency: float | None = None,
    cost: str | None = None,
    constraints: str | Sequence[str] = (),
    models: Mapping[str, Modelled] | None = None,
    any_combination: bool = False,
    level: float = DEFAULT_LEVEL,
    maximise: str | None = None,
    budget: float | None = None,
    weak: bool | None = None,
    on: Described | None = None,
) -> pd.DataFrame:
    """The winner first, then those `tied` with it, the best measured one, and the `front` of time against cost.

    Args:
        model: A model, a model file, or runs.
        values: A value or a list for some parameters, or assignments as for `predict`.
            The others take their measured values.
        goal: "time" (for a rate, the highest), "cost", or "ranks": the most that are still efficient.
            By default "cost" with a deadline, "ranks" with an efficiency, and otherwise "time".
        deadline: What the interval's upper end must not exceed: seconds, or text such as "2h".
        efficiency: The least parallel efficiency, from 0 to 1.
        cost: A run's cost, if not node-hours or core-hours, such as "ceil(ranks / 128) * 128 * hours".
        constraints: Conditions on the parameters, the target, `cost`, `cores`, and the names in `models`.
        models: Further models by name. With {"memory": m}, constraints can use memory, memory_low and memory_high.
        any_combination: Also weigh combinations that the runs suggest are not valid.
        level: Of the intervals.
        maximise: A parameter, such as the problem's size, to make as large as the deadline or the budget allows.
        budget: What the cost of one run must not exceed, at the interval's upper end.
        weak: Whether the problem grew with the processes. By default only where a size says so.
        on: Answer for this machine: a `Machine`, its file, or a name such as "H100 SXM".
    """
    (known, given), others = (
        asked_of(model, values, on=on),
        {name: resolve_model(other) for name, other in (models or {}).items()},
    )
    options = BestOptions(
        goal=goal,
        deadline=deadline,
        efficiency=efficiency,
        cost=cost,
        constraints=constraints,
        any_combination=any_combination,
        level=level,
        maximise=maximise,
        budget=budget,
        weak=weak,
    )
    found = find_best(known, given, options, others)
    announce(found.notes)
    table, notes = beside(found.points, found.results, RESULTS), [n for n in found.notes if not isinstance(n, Caution)]
    table.attrs = {"goal": found.goal, "cost": found.cost.formula, "notes": notes}
    add_legend(table, known, found.cost.work, level, cost=found.cost.unit, scaled=table.index[found.is_scaled].tolist())
    return table


def split(
    models: Mapping[str, Modelled],
    nodes: int,
    values: Mapping[str, Values] | None = None,
    *,
    ranks_per_node: int | None = None,
) -> pd.DataFrame:
    """A row per code: the nodes that finish the slowest soonest, beside an even split. Idle nodes would not help.

    Args:
        models: A model, a model file or runs for each code, by name.
        nodes: How many there are in all.
        values: By name, a value for each other parameter. "nodes" lists the counts that the code can run on, such as
            range(8, 97, 8); by default any from its smallest measured. "ranks_per_node" overrides the argument.
        ranks_per_node: For a model that has ranks and not nodes.
    """
    for name in set(values or {}) - set(models):
        raise unknown("code", name, models)
    chosen = {name: picked(model, (values or {}).get(name)) for name, model in models.items()}
    known = {name: resolve_model(model) for name, (model, _) in chosen.items()}
    given = {name: _one_or_many(own, known[name]) for name, (_, own) in chosen.items() if own}
    for name, model in known.items():
        announce_model(model, name)
    table, work, notes = split_nodes(known, nodes, given, ranks_per_node)
    add_legend(table, next(iter(known.values())), work)
    announce(notes)
    return table


def _one_or_many(values: Values, model: FittedModel) -> Mapping[str, Any]:
    if isinstance(values, Mapping):
        return values
    texts = values.split() if isinstance(values, str) else values
    lists = values_for([text for text in texts if text.startswith(NODE_VALUES)])
    lists |= settings_among([text for text in texts if not text.startswith(NODE_VALUES)], model.dataset)
    return {name: own[0] if len(own) == 1 else own for name, own in lists.items()}
