"""`perfcast.walltime`: from a model, or from past jobs."""

import getpass
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice import job_limit
from perfcast.advice.queue import Queue
from perfcast.advice.walltime import time_limit
from perfcast.api.frames import from_frame, runs_in
from perfcast.api.handles import unwrapped
from perfcast.api.history import History, Jobs, fit_history, table_of_jobs
from perfcast.api.model import summary_on_the_way
from perfcast.api.resolve import Modelled, asked_of, is_fitted, resolve, resolve_model
from perfcast.history import past as job
from perfcast.history.forecast import FittedHistory
from perfcast.history.rows import digest, running_rows
from perfcast.machines.limits import LimitPolicy, TimeLimit
from perfcast.machines.machine import Machine
from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers.job_table import job_columns
from perfcast.readers.schedulers.reading import SCHEDULERS, jobs_in
from perfcast.readers.schedulers.script import Script, read_script
from perfcast.runs.dataset import MOST_LEVELS
from perfcast.runs.durations import limit_seconds
from perfcast.runs.grid import Values, grid, values_for
from perfcast.runs.options import ColumnOptions
from perfcast.runs.schema import Points, label, labels
from perfcast.runs.table import Runs
from perfcast.storage.file import load
from perfcast.support import slurm
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import PathLike, is_saved_model, is_script
from perfcast.support.notes import Caution, Note, announce, announce_summary
from perfcast.support.options import option, parse_assignments
from perfcast.support.text import listing

JOB_VALUES = ("user", "account", "job_name", "partition", "nodes", "cpus", "gpus", "time_limit")
PERIODS = (90, 14)  # days to ask sacct for; a site may refuse the longer one


def walltime(
    model: Modelled | None = None,
    point: Points | Values | None = None,
    *,
    probability: float = 0.95,
    margin: str = "10%",
    unit: str | None = None,
    script: PathLike | None = None,
    history: History | Jobs | None = None,
    at_most: float | str | None = None,
) -> TimeLimit:
    """A time limit that one run meets with the given probability, plus a margin.

    Args:
        model: A model, a model file or runs; or a batch script, which is read and never run.
        point: A value for each parameter. Without a model, any of user, account, job_name, partition, nodes,
            cpus, gpus and time_limit.
        probability: That the run finishes, before the margin.
        margin: A percentage, a duration such as "5m", or a sum such as "10%+5m".
        unit: Supplies the target's.
        script: A batch script, from which a model takes its nodes, ranks and threads.
        history: The past jobs, in place of a model: a `History`, its file, or accounting. By default sacct is asked.
        at_most: Seconds, or text such as "24h". A longer limit is cut to this, with a warning.
    """
    if is_script(point):
        raise PerfcastError(f"{point} is a batch script, not a point. Give it as {option('script')}.")
    if is_script(model):
        script, model = model, None
    elif model is not None and history is not None:
        raise PerfcastError(f"{option('history')} takes the place of a model. Give it with a batch script alone.")
    given: Any = point
    batch = None if script is None else read_script(script)
    announce(batch.notes if batch else [])
    values = _job_values(batch, given) if model is None else {}
    queue = Queue(batch, Machine.default())
    policy = replace(queue.policy(values.get("partition")), margin=margin)
    if at_most is not None:
        policy = replace(policy, at_most=limit_seconds(at_most, "at_most"))
    if model is None:
        if history is None and values.get("user", _login_name()) != _login_name():
            raise PerfcastError(f"sacct is asked for your own jobs only. Give another user's as {option('history')}.")
        limit, notes = _from_history(*_history(history, batch.clusters if batch else None), values, probability, policy)
    else:
        limit, notes = _from_model(model, given, batch, probability, policy, unit)
    announce(notes + queue.notes)
    limit, notes = policy.in_one_job(limit)
    announce(notes + ([policy.beside_request(limit)] if batch else []))
    return limit


def _from_model(
    model: Any, point: Any, script: Script | None, probability: float, policy: LimitPolicy, unit: str | None
) -> tuple[TimeLimit, list[Note]]:
    if not is_fitted(model):
        runs = runs_in(model)
        if runs.format in SCHEDULERS:
            point = values_for(dict(point) if isinstance(point, pd.DataFrame) else point)
            if not script and (found := job_limit.limit_from_repeats(runs, point, probability, policy)):
                return found[0], [*runs.notes, *found[1]]
            runs, point = _jobs_to_fit(runs, point)
        model = resolve(runs, ColumnOptions(unit=unit))
        announce_summary(summary_on_the_way(model))
    if isinstance(point, pd.DataFrame) and not script:
        known = resolve_model(model, unit)
    else:
        known, values = asked_of(model, dict(point) if isinstance(point, pd.DataFrame) else point, unit)
        if script and (taken := job_limit.settings_from(script, known.schema, values)):
            announce([f"Took {' '.join(f'{name}={value}' for name, value in taken.items())} from {script.path}."])
            values |= taken
        point = dict(grid(values))
    return time_limit(known, from_frame(point), probability, policy)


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


def _job_values(script: Script | None, point: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if script:
        values = {name: getattr(script, name) for name in ("job_name", "account", "partition", "time_limit")}
        values |= {name: script.sizes.get(name) for name in ("nodes", "cpus", "gpus")}
    if not isinstance(point, Mapping | pd.DataFrame):
        point = parse_assignments(point.split() if isinstance(point, str) else point or [])
    for name, own in point.items():
        if name not in JOB_VALUES:
            raise unknown("property of a job", name, JOB_VALUES)
        if np.size(own) != 1:
            raise PerfcastError(f"A time limit is for one job, and {name} has {np.size(own)} values. Give one.")
        values[name] = np.ravel(own).tolist()[0]
        if name == "time_limit" and isinstance(own, str) and own.isdecimal():
            raise PerfcastError(f"time_limit={own} could be minutes or seconds. Write it as {own}m or {own}s.")
    if "nodes" in point and "cpus" not in point:
        values.pop("cpus", None)
    return {name: value for name, value in values.items() if value is not None}


def _history(given: History | Jobs | None, clusters: str | None) -> tuple[FittedHistory, Floats | None]:
    """Also the rows of the jobs that are still running, which a saved history does not keep."""
    known = load(given) if is_saved_model(given) else unwrapped(given)
    if isinstance(known, FittedHistory):
        return known, None
    if is_fitted(known):
        raise PerfcastError(f"{option('history')} takes past jobs, and this is a model. Name it before the script.")
    jobs = table_of_jobs(_own_jobs(clusters) if known is None else known)  # type: ignore[arg-type]
    history: FittedHistory = unwrapped(fit_history(jobs))
    return history, running_rows(job_columns(jobs), history.past.latest_end)


def _own_jobs(clusters: str | None) -> pd.DataFrame:
    remedy = f"Run this on a login node of Slurm, or give sacct's output or a PBS log as {option('history')}."
    for days in PERIODS:
        try:
            text = slurm.own_jobs(days, clusters)
            break
        except slurm.SlurmError as error:
            if days == PERIODS[-1] or error.__cause__:  # missing or slow, which a second try would not mend
                raise PerfcastError(f"Cannot list your past jobs ({error}). {remedy}") from error
    if len(text.strip().splitlines()) < 2:
        announce([Caution(f"sacct lists no job of yours in the last {days} days.")])
        return pd.DataFrame()
    file = InputFile("sacct's answer", text.encode())
    jobs = jobs_in(file, "sacct")
    announce(dict.fromkeys(file.notes))
    return jobs.drop(columns="user", errors="ignore")


def _from_history(
    history: FittedHistory, running: Floats | None, values: dict[str, Any], probability: float, policy: LimitPolicy
) -> tuple[TimeLimit, list[Note]]:
    if "," in str(values.get("partition")):
        values = values | {"partition": None}
    asked, notes = job_limit.asked_row(history, values), list[Note]()
    if "user" not in values or not history.past.rows[:, job.USER].any():
        asked[job.USER], notes = _likely_user(history.past.rows, asked)
        if "user" in values:
            notes.append("The jobs name no user, so all of them were taken to be this one's.")
    elif asked[job.USER] not in history.past.rows[:, job.USER]:
        notes.append(Caution(f"The history has no job of user {values['user']}. Check the name."))
    limit, own_notes = job_limit.limit_from_history(history, asked, probability, policy, running)
    return limit, notes + own_notes


def _likely_user(past: Floats, asked: Floats) -> tuple[float, list[Note]]:
    """Whoever is logged in, or else the only one who ran a job of this name."""
    if (own := digest(_login_name())) in past[:, job.USER]:
        return own, []
    users = np.unique(past[:, job.USER])
    if len(users) > 1 and not np.isnan(asked[job.STEM]):
        users = np.unique(past[past[:, job.STEM] == asked[job.STEM], job.USER])
    if len(users) > 1:
        raise PerfcastError(f"{len(users):,} users ran such jobs, and you are none of them. Add user=NAME.")
    if not users.any():
        return job.NOBODY, []
    return users[0], ["Took the jobs of the one user who ran this; user=NAME chooses another."]


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""
