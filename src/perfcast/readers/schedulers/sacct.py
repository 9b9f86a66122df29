"""Slurm's accounting, as text or JSON. A job, its steps and its heterogeneous components are one run."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.records import Collector, Measure, Records
from perfcast.readers.schedulers import sacct_json, sacct_text
from perfcast.readers.schedulers.allocation import without_redundant_sizes
from perfcast.readers.schedulers.job_settings import settings_in, split_job_name, submitted_settings
from perfcast.readers.schedulers.job_table import KEPT_WITH_RUNS, NONE, WITHDRAWN, WITHDRAWN_NOTE, joined
from perfcast.readers.schedulers.sacct_resources import amount, asked, given, gpu_types, gpus_of, other_resources
from perfcast.readers.schedulers.sacct_text import UNFINISHED, JobFields, seconds_between
from perfcast.runs.quantities import parse_duration
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.runs.vocabulary import ALLOCATED
from perfcast.support.schedulers import Scheduler
from perfcast.support.slurm import MPI_DAEMON
from perfcast.support.text import listing

_SIZES = {"nodes": ("nnodes", "allocnodes", "node"), "cpus": ("alloccpus", "ncpus", "cpu")}
_JOB_LABELS = {"job_id": "jobid", "job_name": "jobname", "partition": "partition", "cluster": "cluster"}
_LABELS = ("cluster", "partition")
MOST_SETTINGS = 1000
FEWEST_TO_JUDGE_NAMES = 4  # fewer jobs with as many names may well be different programs


@dataclass
class _Job:
    fields: JobFields
    steps: list[JobFields] = field(default_factory=list)
    components: list["_Job"] = field(default_factory=list)  # of a heterogeneous job, which has all their steps

    @property
    def parts(self) -> list[JobFields]:
        return [component.fields for component in self.components] or [self.fields]

    @property
    def has_time(self) -> bool:
        return not self.fields.get("elapsed", "").startswith(("-", "INVALID"))

    @property
    def gpu_type(self) -> str:
        return joined(kind for part in self.parts for kind in gpu_types(part))

    @property
    def launches(self) -> list[JobFields]:
        """The steps that srun started, as opposed to the batch script and the container round it."""
        return [step for step in self.steps if step["jobid"].partition(".")[2][:1].isdigit()]


def recognises(file: InputFile) -> bool:
    return sacct_json.is_listing(file) or sacct_text.is_listing(file)


def read_jobs(file: InputFile) -> pd.DataFrame:
    jobs = pd.DataFrame([_row(file, job) for job in _jobs(file)]).drop(columns=["ranks", "max_rss"], errors="ignore")
    unlisted = [
        name for name in ("gpus", "gpu_type", "resources", ALLOCATED) if name in jobs and jobs[name].isna().all()
    ]
    return jobs.drop(columns=unlisted)


def _row(file: InputFile, job: _Job) -> dict[str, str | float | None]:
    fields, sizes, state = job.fields, _sizes(file, job), _state(file, job)
    allocated = 0 if job.components else _allocated(fields, sizes)
    memory = {name: peak.value for name, peak in _memory(file, job, state, sizes.get("nodes"), allocated).items()}
    # A script does not show that it will be given whole nodes.
    if all(cpus := [amount(part.get("reqcpus") or asked(part).get("cpu", "")) or 0 for part in job.parts]):
        sizes["cpus"] = round(sum(cpus))
    if state.endswith("FAILED") and any(step["state"] == "OUT_OF_MEMORY" for step in job.steps):
        state = "OUT_OF_MEMORY"
    gpus = [gpus_of(part) for part in job.parts]
    return (
        {name: fields[listed] for name, listed in _JOB_LABELS.items() if listed in fields}
        | _accounting(fields)
        | sizes
        | {"gpus": None if None in gpus else sizes.get("gpus", 0), "gpu_type": job.gpu_type or None}
        | {"resources": other_resources(job.parts), ALLOCATED: allocated or None}
        | {"time": _elapsed(fields), "state": state}
        | memory
    )


def read(file: InputFile) -> Records:
    runs, jobs = Collector(file), _jobs(file)
    finished = [job for job in jobs if not re.fullmatch(UNFINISHED, job.fields["state"])]
    if len(finished) < len(jobs):
        file.notes.append("Skipped the jobs that are pending or still running.")
    for job in finished:
        if job.fields["state"].startswith(WITHDRAWN) and not (job.steps or _elapsed(job.fields)):
            file.notes.append(WITHDRAWN_NOTE)
        else:
            _add(file, runs, job)
    if (columns := len({name for row in runs.records.rows for name in row})) > MOST_SETTINGS:
        problem = f"the jobs have {columns:,} settings; the limit is {MOST_SETTINGS:,}"
        raise file.error(f"{problem}. List fewer jobs, or leave out SubmitLine and Comment.")
    check_table_size(file, len(finished), columns)
    file.notes.append("time is the whole job's elapsed time, to the second, without its wait in the queue.")
    runs.records.finish = _finish
    return runs.records


def _jobs(file: InputFile) -> list[_Job]:
    jobs: list[_Job] = []
    latest: dict[str, _Job] = {}
    is_json = sacct_json.is_listing(file)
    for fields in (sacct_json if is_json else sacct_text).listed_fields(file):
        job_id, _, step = fields["jobid"].partition(".")
        if step and job_id in latest:
            latest[job_id].steps.append(fields)
            continue
        jobs.append(_Job(fields))
        if step:
            file.notes.append("Read each step whose job is not listed as a run of its own.")
        else:
            latest[job_id] = jobs[-1]
    if jobs and not is_json and sacct_text.stops_within(file, jobs[-1].fields["jobid"]):
        file.notes.append(f"Skipped job {jobs.pop().fields['jobid']}, since the list of its steps is cut off.")
    if untimed := [job.fields["jobid"] for job in jobs if not job.has_time]:
        file.notes.append(f"Skipped the jobs whose Elapsed is negative or INVALID: {listing(untimed)}.")
        jobs = [job for job in jobs if job.has_time]
    return _with_components_joined(file, jobs)


def _with_components_joined(file: InputFile, jobs: list[_Job]) -> list[_Job]:
    whole_jobs: list[_Job] = []
    latest: dict[str, _Job] = {}
    listed: dict[str, set[str]] = {}
    for job in jobs:
        leader, _, offset = job.fields["jobid"].partition("+")
        if not offset.isdecimal() or not leader.isdecimal():
            whole_jobs.append(job)
            continue
        if leader not in latest or offset in listed[leader]:
            latest[leader], listed[leader] = _Job(job.fields | {"jobid": leader}), set()
            whole_jobs.append(latest[leader])
        whole = latest[leader]
        listed[leader].add(offset)
        whole.components.append(job)
        whole.steps += job.steps
        state = job.fields["state"] if whole.fields["state"] == "COMPLETED" else whole.fields["state"]
        if (_elapsed(job.fields) or 0) > (_elapsed(whole.fields) or 0):
            whole.fields |= {name: job.fields[name] for name in ("elapsed", "elapsedraw", "end") if name in job.fields}
        whole.fields["state"] = state
    if latest:
        file.notes.append("A heterogeneous job counts once, with its components' sizes added and their longest time.")
    return whole_jobs


def _state(file: InputFile, job: _Job) -> str:
    state = job.fields["state"].split()[0]
    if state == "COMPLETED" and any(step["state"] != "COMPLETED" for step in job.launches):
        file.notes.append("A job counts as failed if a step did, whatever its script returned; sacct -X hides steps.")
        return "STEP_FAILED"
    return state


def _accounting(fields: JobFields) -> dict[str, str | float | None]:
    """Whose job it was, when it ran and what it asked for, as far as that is listed."""
    found: dict[str, str | float | None] = {name: fields[name] for name in KEPT_WITH_RUNS if name in fields}
    if "timelimit" in fields or "timelimitraw" in fields:  # the raw one is in minutes, as a bare number is for Slurm
        seconds = Scheduler.SLURM.read_time(fields.get("timelimit", fields.get("timelimitraw", "")))
        found["time_limit"] = None if seconds == math.inf else seconds
    return found


def _add(file: InputFile, runs: Collector, job: _Job) -> None:
    fields, state = job.fields, _state(file, job)
    metrics = {"time": Measure(None, "s")} | (_metrics(job) if state == "COMPLETED" else {})
    if state == "TIMEOUT":
        metrics[lower_bound_column("time")] = Measure(_elapsed(fields), "s")
    name, named = split_job_name(fields.get("jobname", ""))
    settings = submitted_settings(fields.get("submitline", "")) | settings_in(fields.get("comment", "")) | named
    sizes = _sizes(file, job)
    allocated = 0 if job.components else _allocated(fields, sizes)
    if allocated:
        runs.records.units[ALLOCATED] = "B"
    runs.add(
        {size: value for size, value in sizes.items() if size not in settings},
        metrics | _memory(file, job, state, sizes.get("nodes"), allocated),
        categories=({"job_name": name} if name else {})
        | {label: fields[label] for label in _LABELS if label in fields}
        | ({"gpu_type": job.gpu_type or NONE} if gpus_of(fields) is not None else {}),
        bookkeeping={"state": state, "job_id": fields["jobid"]}
        | _accounting(fields)
        | ({ALLOCATED: allocated} if allocated else {}),
        undecided=settings,
    )


def _elapsed(fields: JobFields) -> float | None:
    if "elapsed" in fields:
        return parse_duration(fields["elapsed"])
    if "elapsedraw" in fields:
        return amount(fields["elapsedraw"])
    span = seconds_between(fields["start"], fields["end"])  # unlike Elapsed, it includes any suspension
    return span and max(span - (parse_duration(fields.get("suspended", "")) or 0), 0)


def _sizes(file: InputFile, job: _Job) -> dict[str, int]:
    if job.components:
        return dict(sum((Counter(_sizes(file, component)) for component in job.components), Counter[str]()))
    fields = given(job.fields) | job.fields
    programs = [step for step in job.launches if not MPI_DAEMON.fullmatch(step.get("jobname", ""))]
    longest = max(programs, key=lambda step: _elapsed(step) or 0, default=fields)
    texts = {"ranks": longest.get("ntasks", "")} | {
        size: next(filter(None, map(fields.get, names)), "") for size, names in _SIZES.items()
    }
    if any("." in text for text in texts.values()):
        file.notes.append("Counts such as 1.46K are rounded; sacct --noconvert prints them in full.")
    counts = {size: amount(text) for size, text in texts.items()} | {"gpus": gpus_of(job.fields)}
    return {size: round(count) for size, count in counts.items() if count}


def _metrics(job: _Job) -> dict[str, Measure]:
    fields = job.fields
    extras = {
        "cpu_time": Measure(parse_duration(fields.get("totalcpu", "")), "s"),
        "energy": Measure(amount(fields.get("consumedenergyraw", fields.get("consumedenergy", "")), 1000), "J"),
    }
    # Slurm prints 0 for what it did not gather.
    return {"time": Measure(_elapsed(fields), "s")} | {name: extra for name, extra in extras.items() if extra.value}


def _allocated(fields: JobFields, sizes: dict[str, int]) -> int:
    """The bytes on each node, or 0. Before Slurm 21.08, ReqMem ends in n if it is a node's, or c if a CPU's."""
    text = given(fields).get("mem") or fields.get("reqmem", "")
    size, nodes = text.rstrip("nc"), sizes.get("nodes", math.inf)
    total = amount(f"{size}M" if size.isdecimal() else size) or 0
    return round(total * {"n": 1, "c": sizes.get("cpus", 0) / nodes}.get(text[-1:], 1 / nodes))


def _memory(file: InputFile, job: _Job, state: str, nodes: int | None, allocated: int) -> dict[str, Measure]:
    """MaxRSS is that of a step's largest task. A job that ran out of time or memory gives lower bounds."""
    parts = (job.fields, *job.steps)
    used = [(peak, _tasks_on_a_node(part, nodes)) for part in parts if (peak := amount(part.get("maxrss", "")))]
    if ran_out := [part for part in parts if part["state"] == "OUT_OF_MEMORY"]:
        # A step may have been allowed less than its job, and its tasks shared that.
        step = {name: text for name, text in ran_out[-1].items() if name != "reqmem"}
        limit = _allocated(step, _sizes(file, _Job(step))) or allocated
        tasks = max((_tasks_on_a_node(launch, nodes) for launch in job.launches), default=1)
        used += [(limit / tasks, tasks)] if limit and job.steps and tasks >= 1 else []
    if not used or not (ran_out or state in ("COMPLETED", "TIMEOUT")):
        return {}
    peaks = {"max_rss": max(peak for peak, _ in used)}
    if all(tasks >= 1 for _, tasks in used):
        peaks["memory_per_node"] = max(peak * tasks for peak, tasks in used)
    is_whole = state == "COMPLETED"
    return {name if is_whole else lower_bound_column(name): Measure(peak, "B") for name, peak in peaks.items()}


def _tasks_on_a_node(part: JobFields, nodes: int | None) -> float:
    """NaN if the listing does not say. The script is one task with all that it starts, and so is an MPI daemon."""
    if part["jobid"].endswith((".batch", ".extern", ".interactive")) or MPI_DAEMON.fullmatch(part.get("jobname", "")):
        return 1
    tasks, spread = amount(part.get("ntasks", "")), amount(part.get("nnodes", "")) or nodes
    return math.ceil(tasks / spread) if tasks and spread else 1 if tasks == 1 else math.nan


def _finish(runs: Runs) -> Runs:
    peaks = runs.table.filter(["max_rss", "memory_per_node"]).to_numpy(float)
    if peaks.shape[1] == 2 and np.array_equal(peaks[:, 0], peaks[:, 1], equal_nan=True) and "ranks" not in runs.table:
        runs = replace(runs, roles={**runs.roles, "max_rss": Role.NODE_MEMORY})
    if (again := runs.table.duplicated()).any():
        runs = runs.with_table(runs.table[~again].reset_index(drop=True))
        runs = runs.noting(f"Jobs that are listed twice, and count once: {again.sum()}.")
    runs = without_redundant_sizes(_with_kinds_of_gpu(runs), "job_name")
    if "job_name" in runs.table and len(runs.table) >= FEWEST_TO_JUDGE_NAMES and runs.table["job_name"].is_unique:
        runs = runs.with_kinds({"job_name": ColumnKind.BOOKKEEPING})
        runs = runs.noting("Every job has a name of its own, so the jobs were taken to run one program.")
    return runs


def _with_kinds_of_gpu(runs: Runs) -> Runs:
    """The type, or the lack of GPUs, is a parameter where the partition does not tell it."""
    if "gpu_type" not in (table := runs.table):
        return runs
    kinds = table["gpu_type"].mask((table["gpu_type"] == NONE) & (table.get("gpus", 0) > 0), "any")
    is_needed = (kinds.groupby(table.get("partition", kinds.notna())).nunique() > 1).any()
    return runs.with_table(table.assign(gpu_type=kinds) if is_needed else table.drop(columns="gpu_type"))
