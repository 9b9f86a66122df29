"""`perfcast.walltime`: from a model, or from past jobs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice import job_limit, job_memory
from perfcast.advice.job_values import ANY, job_values, login_name, possible_jobs
from perfcast.advice.queue import Queue
from perfcast.advice.walltime import memory_limit, time_limit
from perfcast.api.frames import from_frame, runs_in
from perfcast.api.handles import unwrapped
from perfcast.api.history import History, Jobs, fit_history, table_of_jobs
from perfcast.api.legend import announce_model
from perfcast.api.machines import Described, for_machine, machine_of
from perfcast.api.own_jobs import own_jobs
from perfcast.api.resolve import Modelled, asked_of, is_fitted, resolve, resolve_model
from perfcast.history.forecast import FittedHistory
from perfcast.history.rows import running_rows
from perfcast.machines.limits import LimitPolicy, MemoryLimit, TimeLimit, explained
from perfcast.model.model import FittedModel
from perfcast.readers.schedulers.job_table import job_columns
from perfcast.readers.schedulers.reading import SCHEDULERS
from perfcast.readers.schedulers.script import Script
from perfcast.runs.dataset import MOST_LEVELS
from perfcast.runs.durations import limit_seconds
from perfcast.runs.grid import Values, grid, values_for
from perfcast.runs.options import ColumnOptions
from perfcast.runs.schema import Points, label, labels
from perfcast.runs.table import Runs
from perfcast.storage.file import load
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import PathLike, is_saved_model, is_script
from perfcast.support.notes import Note, announce
from perfcast.support.options import option, parse_assignments
from perfcast.support.schedulers import Scheduler
from perfcast.support.text import listing


def walltime(
    model: Modelled | None = None,
    point: Points | Values | None = None,
    *,
    probability: float = 0.95,
    margin: str | None = None,
    unit: str | None = None,
    script: PathLike | None = None,
    history: History | Jobs | None = None,
    at_most: float | str | None = None,
    scheduler: str | None = None,
    memory: bool = False,
    on: Described | None = None,
) -> TimeLimit | MemoryLimit:
    """A time limit that one run meets with the given probability, plus a margin.

    Args:
        model: A model, a model file or runs; or a batch script, which is read and never run.
        point: A value for each parameter. Without a model, any of user, account, job_name, cluster, partition, nodes,
            cpus, gpus, gpu_type, resources and time_limit.
        probability: That the run finishes, before the margin.
        margin: A percentage, an amount or a sum, such as "10%+5m". By default 10%, and 20%+256MiB of memory.
        unit: Supplies the target's.
        script: A batch script, from which a model takes its nodes, ranks and threads.
        history: In place of a model: a `History`, its file, or accounting. By default the scheduler is asked.
        at_most: Seconds, or text such as "24h". A longer limit is cut to this, with a warning.
        scheduler: slurm, pbs, lsf or flux, in whose format the limit prints. By default the script's.
        memory: Give the memory to ask for on each node, in place of the time.
        on: Answer for this machine, within its limits: a `Machine`, its file, or a name such as "H100 SXM".
    """
    if is_script(point):
        raise PerfcastError(f"{point} is a batch script, not a point. Give it as {option('script')}.")
    if is_script(model):
        script, model = model, None
    elif model is not None and history is not None:
        raise PerfcastError(f"{option('history')} takes the place of a model. Give it with a batch script alone.")
    if memory and at_most is not None:
        raise PerfcastError(f"{option('at_most')} is a time. Drop it, or {option('memory', True)}.")
    if model is None and on is not None:
        raise PerfcastError(f"Past jobs say nothing of another machine. Give {option('on')} a model, or runs.")
    machine = machine_of(resolve(model) if model is not None and is_fitted(model) else None, on)
    queue = Queue.of(script, None if scheduler is None else _scheduler(scheduler), machine)
    queue = replace(queue, is_remote=on is not None)
    announce(queue.script.notes if queue.script else [])
    values = job_values(queue.script, _assigned(point)) if model is None else {}
    policy = replace(queue.policy(values.get("partition")), margin=margin)
    if at_most is not None:
        policy = replace(policy, at_most=limit_seconds(at_most, "at_most"))
    if memory:
        if policy.scheduler is Scheduler.FLUX:
            raise PerfcastError("Flux takes no request for memory: a job may use all of its nodes'.")
        if model is None:
            size, notes = _memory_from_history(history, values, queue, probability, policy)
        else:
            asked = _asked(*_fitted(model, point, unit)[:2], queue.script, unit, on)
            size, notes = memory_limit(*asked, probability, policy, queue.script.sizes if queue.script else {})
        size, own_notes = job_memory.for_script(size, queue.script)
        announce(notes + explained(size, probability) + own_notes)
        return size
    if model is None:
        limit, notes = _time_from_history(history, values, queue, probability, policy)
    else:
        limit, notes = _time_from_model(model, point, queue.script, probability, policy, unit, on)
    announce(notes + explained(limit, probability) + queue.notes)
    limit, notes = policy.in_one_job(limit)
    announce(notes + ([policy.beside_request(limit)] if queue.script else []))
    return limit


def _scheduler(name: str) -> Scheduler:
    if (found := str(name).lower()) not in list(Scheduler):
        raise unknown("scheduler", name, list(map(str, Scheduler)))
    return Scheduler(found)


def _assigned(point: Any) -> Mapping[str, Any]:
    if isinstance(point, Mapping | pd.DataFrame):
        return dict(point)
    return parse_assignments(point.split() if isinstance(point, str) else point or [])


def _time_from_history(
    given: History | Jobs | None, values: dict[str, Any], queue: Queue, probability: float, policy: LimitPolicy
) -> tuple[TimeLimit, list[Note]]:
    history, running = _history(given, values, policy.scheduler)
    jobs, notes = possible_jobs(history, values, queue)
    limits = (job_limit.limit_from_history(history, asked, probability, policy, running) for asked in jobs)
    limit, own_notes = max(limits, key=lambda found: found[0].seconds)
    return limit, notes + own_notes


def _memory_from_history(
    given: History | Jobs | None, values: dict[str, Any], queue: Queue, probability: float, policy: LimitPolicy
) -> tuple[MemoryLimit, list[Note]]:
    history = _history(given, values, policy.scheduler, with_steps=True)[0]
    jobs, notes = possible_jobs(history, values, queue)
    limits = (job_memory.memory_from_history(history, asked, probability, policy) for asked in jobs)
    limit, own_notes = max(limits, key=lambda found: found[0].bytes)
    return limit, notes + own_notes


def _time_from_model(
    model: Any,
    point: Any,
    script: Script | None,
    probability: float,
    policy: LimitPolicy,
    unit: str | None,
    on: Described | None,
) -> tuple[TimeLimit, list[Note]]:
    model = model if is_fitted(model) else runs_in(model)
    if isinstance(model, Runs) and model.format in SCHEDULERS and not script and on is None:
        values = values_for(dict(point) if isinstance(point, pd.DataFrame) else point)
        if found := job_limit.limit_from_repeats(model, values, probability, policy):
            return found[0], [*model.notes, *found[1]]
    model, point, accounting = _fitted(model, point, unit)
    limit, notes = time_limit(*_asked(model, point, script, unit, on), probability, policy)
    limit, kept = job_limit.unless_another_job(limit, accounting, policy) if accounting and on is None else (limit, [])
    return limit, notes + kept


def _fitted(model: Any, point: Any, unit: str | None) -> tuple[Any, Any, Runs | None]:
    """A model, the rest of the point, and the jobs that were fitted if they are a scheduler's."""
    if is_fitted(model):
        return model, point, None
    runs, accounting = runs_in(model), None
    if runs.format in SCHEDULERS:
        accounting, point = _jobs_to_fit(runs, values_for(dict(point) if isinstance(point, pd.DataFrame) else point))
    model = resolve(accounting or runs, ColumnOptions(unit=unit))
    return model, point, accounting


def _asked(
    model: Any, point: Any, script: Script | None, unit: str | None, on: Described | None
) -> tuple[FittedModel, Points]:
    """One model, and the point with what the script adds to it."""
    if isinstance(point, pd.DataFrame) and not script:
        announce_model(known := for_machine(resolve_model(model, unit), on))
        return known, from_frame(point)
    known, values = asked_of(model, dict(point) if isinstance(point, pd.DataFrame) else point, unit, on)
    if script and (taken := job_limit.settings_from(script, known.schema, values)):
        announce([f"Took {' '.join(f'{name}={value}' for name, value in taken.items())} from {script.path}."])
        values |= taken
    return known, from_frame(dict(grid(values)))


def _jobs_to_fit(runs: Runs, point: dict[str, Any]) -> tuple[Runs, dict[str, Any]]:
    """Those of the point's user, and of its job name if there are too many names to fit. Also the rest of the point."""
    jobs = runs.table
    keys = [name for name in ("user", "job_name") if name in jobs and name in point]
    keys = [name for name in keys if name == "user" or jobs[name].nunique() > MOST_LEVELS]
    for name in keys:
        wanted = [label(value) for value in np.ravel(point[name])]
        if (jobs := jobs[labels(jobs[name]).isin(wanted)]).empty:
            raise PerfcastError(f"{runs.origin} has no job of {name} {listing(wanted)}. Check the name.")
    return runs.with_table(jobs), {name: values for name, values in point.items() if name not in keys}


def _history(
    given: History | Jobs | None, values: dict[str, Any], scheduler: Scheduler, with_steps: bool = False
) -> tuple[FittedHistory, Floats | None]:
    """Also the rows of the jobs that are still running, which a saved history does not keep."""
    if given is None and values.get("user", login_name()) != login_name():
        raise PerfcastError(f"The scheduler is asked for your own jobs only. Give others' as {option('history')}.")
    known = load(given) if is_saved_model(given) else unwrapped(given)
    if isinstance(known, FittedHistory):
        return known, None
    if is_fitted(known):
        raise PerfcastError(f"{option('history')} takes past jobs, and this is a model. Name it before the script.")
    clusters = None if values.get("cluster") == ANY else values.get("cluster")
    jobs = table_of_jobs(own_jobs(scheduler, clusters, with_steps) if known is None else known)  # type: ignore[arg-type]
    history: FittedHistory = unwrapped(fit_history(jobs))
    return history, running_rows(job_columns(jobs), history.past.latest_end)
