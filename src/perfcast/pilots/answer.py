"""From the trials to the scaling table, the recommendation, and the script that asks for it."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from perfcast.advice.best import BestOptions, find_best
from perfcast.advice.efficiency import USUAL_EFFICIENCY
from perfcast.advice.estimates import estimate
from perfcast.advice.queue import Queue
from perfcast.advice.room import Room
from perfcast.advice.scaling import ScalingOptions, scaling_table
from perfcast.advice.walltime import time_limit
from perfcast.machines.limits import LimitPolicy, MemoryLimit, TimeLimit
from perfcast.machines.machine import Machine
from perfcast.methods.common.constant import fit_constant
from perfcast.methods.common.forecaster import Narrowed
from perfcast.model.fitting import fit_memories
from perfcast.model.model import FitOptions, FittedModel
from perfcast.model.validation import Validation
from perfcast.pilots import rewriting
from perfcast.pilots.planning import charging, notes_on_resubmission, notes_on_the_rest
from perfcast.pilots.trials import PilotSweep
from perfcast.readers.batch import read_runs
from perfcast.readers.sweep import JOURNAL, OK, Event, folder_of
from perfcast.runs.dataset import understand
from perfcast.runs.frames import beside
from perfcast.runs.layout import Layout
from perfcast.runs.options import ColumnOptions
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, row_places
from perfcast.support.errors import PerfcastError
from perfcast.support.files import atomic_write
from perfcast.support.notes import Caution, Note, about, cautions_among
from perfcast.support.text import format_bytes
from perfcast.sweeps.folder import CANCEL, JOBS, LEASE, LOCK
from perfcast.sweeps.space import Point, described

NOTICEABLE_GROWTH = 0.2  # of the peak memory
PROBABILITY = 0.95  # that the run ends within its limit, before the margin


@dataclass(frozen=True)
class PilotAnswer:
    model: FittedModel
    rows: pd.DataFrame
    cost: str  # its unit, or else its formula
    point: Point
    time_limit: TimeLimit
    memory: MemoryLimit | None
    script: Path | None
    notes: list[Note]


def answer_pilot(
    sweep: PilotSweep, folder: Path, trials: list[Event], goals: BestOptions, limits: dict[str, Any]
) -> PilotAnswer:
    """`trials` are the `finished` events of the points that were asked for. `limits` overrule the queue's policy."""
    notes = _failures(trials, folder)
    if not (usable := [trial for trial in trials if trial["status"] == OK]):
        raise PerfcastError(f"No trial can be used. {notes[-1]}")
    _check_layouts(sweep, usable)
    model = _model(folder, trials, sweep.job.machine)
    given = {name: sorted({trial["parameters"][name] for trial in usable}) for name in model.params}
    axis, work = Layout(model.schema).axis(given), Work.of(model.dataset, {})
    if axis and goals.goal is None and goals.deadline is None and goals.efficiency is None:
        goals = replace(goals, efficiency=USUAL_EFFICIENCY)
    goals = replace(goals, weak=False if sweep.job.script or len(given) == 1 else None)  # the input never changes
    best = find_best(model, given, goals if axis else replace(goals, efficiency=None), {})
    notes += cautions_among(best.notes)
    if axis:
        options = ScalingOptions(goals.efficiency or USUAL_EFFICIENCY, goals.cost, goals.level, goals.weak)
        found = scaling_table(model, given, options)
        points, results, notes = found.points, found.results, notes + found.notes
    else:
        points = pd.DataFrame([trial["parameters"] | trial["settings"] for trial in usable])
        points = points[[name for name in points if name in model.schema.settings]]
        results = estimate(model, work, points, goals.level).drop(columns=["uncertainty", "is_scaled"])
        results.insert(3, "cost", best.cost(points, results["predicted"].to_numpy()))
        results = results.join(Room.of(model, goals.level).memory(points))

    if "steps" in model.schema.settings and "steps" not in points:
        points = points.assign(steps=usable[0]["settings"]["steps"])
    chosen = usable[row_places(model.schema.encode(best.points[:1]), _points(model, usable))[0]]
    notes += about(
        described(chosen["parameters"]), [*chosen["trial"]["notes"], *map(Caution, chosen["trial"]["cautions"])]
    )
    notes += notes_on_the_rest(sweep.job) if chosen["trial"]["is_stopped"] else []
    queue = Queue(sweep.job.batch, sweep.job.machine)
    policy = replace(queue.policy(), **limits)
    limit, fitting = policy.in_queue(time_limit(model, best.points[:1], PROBABILITY, policy)[0])
    memory, of_memory = _memory(model, best.points[:1], chosen, policy)
    script = _write_script(sweep, folder, chosen["parameters"], limit, memory)
    notes += [*queue.notes, *fitting, *of_memory, *(notes_on_resubmission(sweep.job) if script else [])]
    rows = beside(points, results)
    return PilotAnswer(model, rows, best.cost.unit, chosen["parameters"], limit, memory, script, notes)


def _failures(trials: list[Event], folder: Path) -> list[Note]:
    return [
        Caution(
            f"{described(trial['parameters'])} {trial['status']}. "
            + f"{trial['trial'].get('remedy', '').rstrip('.')}. ".removeprefix(". ")
            + f"See {folder / folder_of(trial['run'])}."
        )
        for trial in trials
        if trial["status"] != OK
    ]


def _check_layouts(sweep: PilotSweep, trials: list[Event]) -> None:
    """A count may be fixed where the script does not show it, as in a script that it calls."""
    told = [trial for trial in trials if trial["trial"]["layout"]]
    sizes = [sweep.variant(trial["parameters"]).sizes | trial["parameters"] for trial in told]
    asked = {(own.get("ranks", own.get("nodes")), own.get("threads")) for own in sizes}
    if len(asked) > 1 and len({tuple(trial["trial"]["layout"]) for trial in told}) == 1:
        raise PerfcastError(
            f"The program reports ranks={told[0]['trial']['layout'][0]:g} in every trial, so their sizes did not reach "
            f"it. In {sweep.job.name}, start it with the launcher of its own MPI, and with the job's count of ranks."
        )


def _points(model: FittedModel, trials: list[Event]) -> Floats:
    return model.schema.encode(pd.DataFrame([trial["parameters"] for trial in trials]))


def _model(folder: Path, trials: list[Event], machine: Machine) -> FittedModel:
    runs = read_runs([folder])
    asked = runs.table["folder"].isin([folder_of(trial["run"]) for trial in trials])
    dataset = understand(runs.with_table(runs.table[asked].reset_index(drop=True)), ColumnOptions("time"))
    # Only the tried points are asked about, and there each trial stands for itself, so no trend is fitted.
    fit, sites = fit_constant(dataset.successes["time"].to_numpy(float)), charging(machine)
    form, unchecked = Narrowed([], fit.form), Validation.of(dataset.repeats, fit.held_out)
    memories = fit_memories(dataset, sites)
    return FittedModel(dataset, FitOptions(), form, unchecked, {}, [], sites=sites, memories=memories)


def _memory(
    model: FittedModel, point: pd.DataFrame, trial: Event, policy: LimitPolicy
) -> tuple[MemoryLimit | None, list[Note]]:
    if not (peak := trial["metrics"]["memory"]):
        return None, ["The ranks did not run beside the job's script, so their memory is unknown. Its request is kept."]
    growth = trial["trial"]["memory_growth"]
    [high] = Room.of(model, 2 * PROBABILITY - 1).memory(point).get("memory_high", [peak])
    limit, notes = replace(policy, margin=None).memory_limit(peak, max(peak, high) + growth)
    if growth > NOTICEABLE_GROWTH * peak:
        notes.append(
            Caution(f"The memory was still rising. The request allows for {format_bytes(growth)} more by the end.")
        )
    return limit, notes


def _write_script(
    sweep: PilotSweep, folder: Path, point: Point, limit: TimeLimit, memory: MemoryLimit | None
) -> Path | None:
    if not sweep.job.script:
        return None
    variant, name = sweep.variant(point), sweep.job.path.name
    if script := variant.script:
        script = rewriting.with_time(script, limit.seconds)
        script = rewriting.with_memory(script, variant.sizes, memory.bytes) if memory else script
    path = folder / (f"{name}.sh" if name in (JOURNAL, JOBS, LOCK, LEASE, CANCEL, "runs") else name)
    with atomic_write(path) as file:
        file.write(os.fsencode(script.text if script else variant.shell.text))
    shutil.copymode(sweep.job.path, path)
    return path
