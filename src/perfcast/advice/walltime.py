"""What time limit to ask for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.advice.estimates import has_failed_like
from perfcast.advice.room import Room
from perfcast.machines.limits import AFTER_KILL, LimitPolicy, MemoryLimit, TimeLimit, check_probability
from perfcast.model.model import FittedModel
from perfcast.model.whole_run import answer
from perfcast.runs import vocabulary
from perfcast.runs.memory import is_peak_of_memory
from perfcast.runs.placement import Placement
from perfcast.runs.roles import Role
from perfcast.runs.schema import Points
from perfcast.runs.selection import match_name
from perfcast.runs.work import Work
from perfcast.runs.work_units import pace_of
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import format_duration

WHOLE_JOBS = {"sacct", "pbs", "swf", "qstat", "bjobs", "flux", "hyperfine", "gnu-time"}
# These formats time what the user's own script or table says, which perfcast cannot know.
UNKNOWN_COVERAGE = {"csv", "json", "xlsx", "parquet", "log", "jube", "reframe", "gptune", "sweep", ""}


def time_limit(
    model: FittedModel, point: Points, probability: float, policy: LimitPolicy
) -> tuple[TimeLimit, list[Note]]:
    work = Work.among(model.dataset, point, needs_time=True)
    seconds = work.whole_run_seconds("A time limit")
    check_probability(probability)
    table = _one_run(work, point)
    band = answer(model, work, table, 2 * probability - 1)
    predicted, high, found = band.predicted[0] * seconds, band.high[0] * seconds, []
    if killed := 0.0 if work.pace else float(model.timeout_floors(band.query.assumption.x)[0]) * seconds:
        high = max(high, AFTER_KILL * killed)
        found.append(
            f"A similar run timed out after {format_duration(killed)}, so the limit is at least {AFTER_KILL:g} times "
            "that."
        )
    elif has_failed_like(model, table)[0]:
        found.append("This run, or runs like it, failed. No time limit helps if it fails for another reason.")
    if part := part_timed(model):
        example = option("margin", "10%+5m")
        found.append(f"{part}, which leaves out start-up and I/O. Cover them with a margin, as in {example}.")
    limit = policy.time_limit(predicted, high)
    unfit = Room.of(model, 2 * probability - 1).check(table)
    return limit, [*band.notes, *assumed_steps(model, table.columns), *map(Caution, found), *unfit]


def memory_limit(
    model: FittedModel, point: Points, probability: float, policy: LimitPolicy, sizes: Mapping[str, int]
) -> tuple[MemoryLimit, list[Note]]:
    """From the memory that the runs give beside their time, or as their target. `sizes` are the script's."""
    check_probability(probability)
    model = replace(model, memories=[model]) if is_peak_of_memory(model.dataset) else model
    model = _as_placed(model, sizes)
    room, work = Room.of(model, 2 * probability - 1), Work.among(model.dataset, point)
    measure = "Measure it with pilot, a sweep, sacct or time -v."
    if (footprint := next((own for own in room.footprints if not own.is_of_gpu), None)) is None:
        raise PerfcastError(f"The runs do not give the memory of their processes. {measure}")
    if footprint.use.notes:  # of a figure that leaves something out
        raise PerfcastError(f"{footprint.use.notes[0]} A job would run out with so little. {measure}")
    table = _one_run(work, point)
    model.query(table).check_answerable()
    if np.isnan(band := footprint.shown(table, room.level)[0]).any():
        raise PerfcastError(" ".join(footprint.notes) or f"No run like this one gives its memory. {measure}")
    room.check(table)
    capacity = float(np.fmin(footprint.capacity(table)[0], policy.memory_per_node))
    limit, notes = replace(policy, memory_per_node=capacity).memory_limit(*band)
    return limit, [*footprint.cautions(table), *notes]


def _as_placed(model: FittedModel, sizes: Mapping[str, int]) -> FittedModel:
    """Where the runs do not say how their ranks share the nodes, the script does."""
    if Placement(model.dataset).knows_nodes or not {"nodes", "ranks"} <= sizes.keys():
        return model
    ranks = sizes.get("ranks_per_node", math.ceil(sizes["ranks"] / sizes["nodes"]))
    cores = ranks * (sizes.get("threads", 1) if model.schema.having(Role.THREADS) else 1)

    def placed(own: FittedModel) -> FittedModel:
        return replace(own, dataset=replace(own.dataset, schema=replace(own.schema, cores_per_node=cores)))

    return replace(placed(model), memories=list(map(placed, model.memories)))


def _one_run(work: Work, point: Points) -> pd.DataFrame:
    if len(table := work.completed(point)) != 1:
        raise PerfcastError(f"A limit is for one run, and these values make {len(table)}. Give one value for each.")
    return table


def assumed_steps(model: FittedModel, given: Collection[str]) -> list[Note]:
    """A benchmark is seldom as long as the run that it stands for."""
    return [
        f"Where no {steps.name} are given, a run is as long as the measured ones: {steps.name}={steps.measured}."
        for steps in model.schema.constants
        if steps.name in model.proportional and not match_name(steps.name, given)
    ]


def part_timed(model: FittedModel) -> str | None:
    """Why the target is only part of a job, if that is known."""
    format, target = model.dataset.format, model.target
    if model.schema.region:
        return f"{target} comes from a profile"
    if pace_of(model.schema.metric):
        return f"{target} is the pace of the work"
    if vocabulary.mentions(target, vocabulary.NOT_WHOLE_RUN | vocabulary.INNER_PART):
        return f"{target} seems to be part of the run"
    if "wall_time" in model.schema.ignored or format not in WHOLE_JOBS | UNKNOWN_COVERAGE:
        return None if vocabulary.mentions(target, frozenset({"wall"})) else f"{target} is the program's own timer"
    return None
