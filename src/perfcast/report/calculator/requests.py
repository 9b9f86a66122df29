"""What the commands give beside a prediction, as tables for the page: price, time limit, memory and cautions."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.cost import Cost
from perfcast.advice.queue import Queue
from perfcast.advice.room import Room
from perfcast.machines.limits import AFTER_KILL, LONGEST_LIMIT, LimitPolicy
from perfcast.machines.machine import Machine
from perfcast.model import timeouts
from perfcast.model.footprint import Footprint
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.report.calculator.spaces import Figures
from perfcast.runs.placement import Placement
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.text import format_duration

SHORTEST_TIME, TIME_STEP = 30, 1.01  # seconds and a factor, of the times whose limit is stored
MOST_PRICED = 1000  # configurations, at which a charge is checked to follow the time


def price_of(model: FittedModel, figures: Figures) -> dict[str, Any] | None:
    """cost = price × the prediction to the power. None for a charge that is not so, such as a least fee."""
    metric, cost = model.schema.metric, Cost.at(model.sites, Work(model.schema), None)
    if not metric.measures_speed:
        return None

    def price(points: pd.DataFrame, answer: float = 1.0) -> Floats:
        return cost(points, np.full(len(points), answer)) / answer**metric.sign

    runs = model.schema.with_constants(model.schema.decode(model.dataset.repeats.points[:MOST_PRICED]))
    with suppress(PerfcastError):
        if all(np.allclose(price(runs, answer), price(runs)) for answer in (1e-6, 1e9)):
            grid = figures.exact(price, at_any_count=bool(cost.expression))
            return {"grid": grid, "power": metric.sign, "unit": cost.unit.replace(" x ", " × ")}
    return None


def policy_of(model: FittedModel) -> LimitPolicy:
    return Queue.of(None, machine=model.sites.only or Machine.default()).policy()


def has_limit(model: FittedModel) -> bool:
    """Some regions of a program are no job."""
    schema = model.schema
    return bool(Work(schema).is_whole_run and schema.metric.seconds_per_unit and not schema.region_globs)


def limits_of(model: FittedModel, known: list[float]) -> dict[str, Any]:
    """The limit of `walltime` for rising ends of an interval: the `known` ones, and small steps between them."""
    policy, seconds, steps = policy_of(model), Work(model.schema).whole_run_seconds("A limit"), {}
    times = np.exp(np.arange(np.log(SHORTEST_TIME), np.log(LONGEST_LIMIT), np.log(TIME_STEP)))
    ends = {float(f"{time / seconds:.4g}") for time in times} | {end for end in known if end * seconds > SHORTEST_TIME}
    with suppress(PerfcastError):  # from there on, no limit is usable
        for end in sorted(ends):
            limit, cautions = policy.in_queue(policy.time_limit(0, end * seconds))
            steps[limit.seconds, bool(cautions)] = [end, limit.seconds, str(limit), int(bool(cautions))]
    if (longest := next((limit for limit, is_cut in steps if is_cut), None)) is None:
        return {"steps": list(steps.values())}
    allowed = f"the queue allows {format_duration(longest)}"
    return {
        "steps": list(steps.values()),
        "warning": f"The job may not fit, since {allowed}.",
        "longest": longest / seconds,
        "refusal": f"No time limit is enough, since {allowed}. Use more nodes, or checkpoints.",
    }


def memories_of(model: FittedModel, figures: Figures) -> list[dict[str, Any]]:
    def memory(footprint: Footprint) -> dict[str, Any]:
        return {
            "name": "gpu_memory" if footprint.is_of_gpu else "memory",
            "place": "GPU" if footprint.is_of_gpu else "node",
            "grid": figures.forecast(lambda points: footprint.shown(points, DEFAULT_LEVEL)),
            "capacity": figures.exact(footprint.capacity),
        }

    return [found for found in map(memory, Room.of(model, DEFAULT_LEVEL).footprints) if found["grid"]]


def nodes_of(model: FittedModel, figures: Figures) -> dict[str, Any] | None:
    """Where the queue limits them."""
    most = model.sites.only and model.sites.only.max_nodes
    return {"grid": figures.exact(Placement(model.dataset).nodes), "most": most} if most else None


def cautions_of(model: FittedModel) -> Iterator[tuple[Floats, Floats, dict[str, Any]]]:
    """Each with the lowest and the highest values that it is for; of each kind, the gravest first.

    A time-out gives the `least` that the three ends can be where no run finished, and what a limit is to allow for.
    """
    amount = model.schema.metric.display
    for lowest, highest, floor in zip(*timeouts.regions(model.dataset, model.alike_within), strict=True):
        least = [floor, floor, AFTER_KILL * floor] if model.is_strict else [0, 0, floor]
        text = f"A similar run timed out after {amount(floor)}."
        yield lowest, highest, {"kind": "time-out", "text": text, "least": least, "allowed": AFTER_KILL * floor}
    if odd := model.set_aside:
        for run, (lowest, highest) in enumerate(zip(*odd.regions(model.schema), strict=True)):
            yield lowest, highest, {"kind": "odd run", "text": odd.sentence(model.schema, model.form, run)}
