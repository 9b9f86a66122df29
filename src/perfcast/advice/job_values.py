"""From a script and the user's values to the rows of the job that past jobs are compared with."""

import getpass
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.queue import Queue
from perfcast.history import past as job
from perfcast.history.forecast import FittedHistory
from perfcast.history.rows import asked_rows, digest
from perfcast.readers.schedulers.job_table import NONE, job_columns
from perfcast.readers.schedulers.script import Script
from perfcast.runs.table import Runs
from perfcast.runs.vocabulary import ALLOCATED
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Note

JOB_VALUES = (
    *("user", "account", "job_name", "cluster", "partition"),
    *("nodes", "cpus", "gpus", "gpu_type", "resources", "time_limit"),
)
ANY = "any"  # leaves a value open, so that the slowest of the past jobs' is allowed for
MOST_PLACES = 64  # partitions times clusters


def job_values(script: Script | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """What is given overrides the script."""
    values = _of_script(script) if script else {}
    for name, own in given.items():
        if name not in JOB_VALUES:
            raise unknown("property of a job", name, JOB_VALUES)
        if np.size(own) != 1:
            raise PerfcastError(f"A limit is for one job, and {name} has {np.size(own)} values. Give one.")
        values[name] = np.ravel(own).tolist()[0]
        if name == "time_limit" and isinstance(own, str) and own.isdecimal():
            raise PerfcastError(f"time_limit={own} could be minutes or seconds. Write it as {own}m or {own}s.")
    if "nodes" in given:  # the script's other counts may or may not follow its nodes
        values |= {name: ANY for name in ("cpus", "gpus") if name not in given and values.get(name)}
    return {name: value for name, value in values.items() if value is not None}


def _of_script(script: Script) -> dict[str, Any]:
    """A scheduler gives a script what it names, and else one CPU and nothing more."""
    sizes = script.sizes or {"nodes": 1, "cpus": 1}
    return (
        {name: getattr(script, name) for name in ("job_name", "account", "partition", "time_limit", "gpu_type")}
        | {name: sizes.get(name) for name in ("nodes", "cpus", "gpus")}
        | {"cluster": script.clusters, "resources": script.resources or NONE, ALLOCATED: script.memory}
    )


def asked_row(history: FittedHistory, values: Mapping[str, Any]) -> Floats:
    stated = {name: value for name, value in values.items() if value != ANY or name in ("user", "job_name")}
    row: Floats = asked_rows(job_columns(Runs(pd.DataFrame([stated]))), 1, history.past.latest_end)[0]
    return row


def jobs_as_asked(history: FittedHistory, asked: Floats, time_min: float) -> Floats:
    """The user's earlier jobs. Slurm may cut a script's limit to its time-min, and then records that as the request."""
    own = history.earlier_jobs(asked, len(history.past)).copy()
    own[own[:, job.REQUEST] == time_min, job.REQUEST] = asked[job.REQUEST]
    return own


def possible_jobs(history: FittedHistory, values: Mapping[str, Any], queue: Queue) -> tuple[list[Floats], list[Note]]:
    """A row for each partition and cluster in which the job may run."""
    past, asked, notes = history.past.rows, asked_row(history, values), list[Note]()
    user = asked[job.USER]
    if "user" not in values or not past[:, job.USER].any():
        user, notes = _likely_user(past, asked)
        if "user" in values:
            notes.append("The jobs name no user, so all of them were taken to be this one's.")
    elif user not in past[:, job.USER]:
        notes.append(Caution(f"The history has no job of user {values['user']}. Check the name."))
    is_from_here = np.isin(past[:, job.PARTITION], [digest(name) for name in queue.partitions]).any()
    if "partition" not in values and is_from_here and (default := queue.likely_partition):
        values = {**values, "partition": default}
        notes.append(f"The script names no partition, so it runs in {default}.")
    if queue.script and "gpus" not in values:
        values = {**values, "gpus": int(_gives_a_gpu(str(values.get("partition")), past))}
        if values["gpus"]:
            notes.append("Every job in this partition had one GPU, so this one gets one; gpus=0 says otherwise.")
    lists = {name: str(values[name]).split(",") for name in ("partition", "cluster") if name in values}
    if np.prod([len(own) for own in lists.values()]) > MOST_PLACES:
        raise PerfcastError(f"The job may run in over {MOST_PLACES} partitions and clusters. Name fewer.")
    rows = [asked_row(history, {**values, **dict(zip(lists, own, strict=True))}) for own in product(*lists.values())]
    return [np.where(np.arange(job.COLUMNS) == job.USER, user, row) for row in rows], notes


def _gives_a_gpu(partition: str, past: Floats) -> bool:
    """A site may add one to each job in its partition of GPUs."""
    gpus = past[past[:, job.PARTITION] == digest(partition), job.GPUS]
    return "gpu" in partition.lower() and len(gpus) > 0 and bool((gpus == 1).all())


def _likely_user(past: Floats, asked: Floats) -> tuple[float, list[Note]]:
    """Whoever is logged in, or else the only one who ran a job of this name."""
    if (own := digest(login_name())) in past[:, job.USER]:
        return own, []
    users = np.unique(past[:, job.USER])
    if len(users) > 1 and not np.isnan(asked[job.STEM]):
        users = np.unique(past[past[:, job.STEM] == asked[job.STEM], job.USER])
    if len(users) > 1:
        raise PerfcastError(f"{len(users):,} users ran such jobs, and you are none of them. Add user=NAME.")
    if not users.any():
        return job.NOBODY, []
    return users[0], ["Took the jobs of the one user who ran this; user=NAME chooses another."]


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""
