"""From a table of jobs to rows of numbers."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfcast.history import past as job
from perfcast.readers.schedulers.job_table import MOMENTS, NONE, SPELLINGS, JobColumns, fullest_node, joined
from perfcast.runs.quantities import EARLIEST_DATE
from perfcast.runs.schema import label
from perfcast.runs.vocabulary import ALLOCATED
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import listing, pluralise

LARGEST_IN_NAME = 1e18  # a hash such as 12e345 is no number
SPREADSHEET_DAYS, SPREADSHEET_1970 = (30_000, 70_000), 25_569  # its dates count days since 1900
PAUSE = 3600.0  # seconds taken to lie between two jobs that have no dates
_NUMBERS = {job.CPUS: "cpus", job.NODES: "nodes", job.GPUS: "gpus", job.REQUEST: "time_limit", job.SUBMIT: "submit"}
_NUMBERS |= {job.ALLOCATED: ALLOCATED}
_LABELS = {job.ACCOUNT: "account", job.NAME: "job_name", job.PARTITION: "partition", job.CLUSTER: "cluster"}
_LISTS = {job.GPU_TYPE: "gpu_type", job.RESOURCES: "resources"}
_NUMBER_IN_NAME = re.compile(r"[-_.]?(\d+(?:\.\d+)?(?:e[+-]?\d+)?)")
_JOB_ID = re.compile(r"(\d{1,15})(?:_(\d{1,9}))?(?:\.0)?")

_UNFINISHED, _INTERRUPTED, _UNKNOWN = -1, -2, -3
_STATES = {
    job.COMPLETED: "COMPLETED COMPLETE CD OK SUCCESS DONE PASS FINISHED",
    job.TIMED_OUT: "TIMEOUT TO DEADLINE DL",
    job.FAILED: "FAILED FAIL F STEP_FAILED CANCELLED CANCELED CA KILLED",
    job.OUT_OF_MEMORY: "OUT_OF_MEMORY OOM",
    _INTERRUPTED: "NODE_FAIL NF BOOT_FAIL BF PREEMPTED PR REVOKED RV REQUEUED RQ REQUEUE_HOLD REQUEUE_FED RESIZING",
    _UNFINISHED: "PENDING PD RUNNING R SUSPENDED S COMPLETING CG CONFIGURING CF STOPPED ST SIGNALING STAGE_OUT",
}
_OUTCOMES = {state: outcome for outcome, states in _STATES.items() for state in states.split()}


@lru_cache(maxsize=4096)
def digest(text: str) -> float:
    """48 bits, which a float holds exactly. A history keeps no names."""
    return float(int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=6).digest()))


NO_RESOURCES = digest(NONE)


def stem(name: str) -> str:
    """run_017 and run_18 are both run."""
    return _NUMBER_IN_NAME.sub("", name)


def _numbers_in(names: NDArray[Any]) -> Floats:
    codes, distinct = pd.factorize(names)
    numbers = np.full((len(distinct) + 1, job.NUMBERS.stop - job.NUMBERS.start), np.nan)
    for own, found in zip(numbers, map(_NUMBER_IN_NAME.findall, map(label, distinct)), strict=False):
        if len(found) <= len(own):
            own[: len(found)] = [min(float(number), LARGEST_IN_NAME) for number in found]
    return numbers[codes]


def _each(cells: NDArray[Any], convert: Callable[[str], float], missing: float = np.nan) -> Floats:
    codes, distinct = pd.factorize(cells)
    values = [convert(text) if text else missing for text in map(label, distinct)]
    return np.array([*values, missing], dtype=float)[codes]


def asked_rows(columns: JobColumns, count: int, latest_end: float) -> Floats:
    """What is known when jobs are submitted. One without a date comes after all that have ended."""
    rows = np.full((count, job.COLUMNS), np.nan)
    for place, name in _NUMBERS.items():
        rows[:, place] = columns.get(name, np.nan)
    for place, name in _LABELS.items():
        if name in columns:
            rows[:, place] = _each(columns[name], digest)
    for place, name in _LISTS.items():
        if name in columns:
            rows[:, place] = _each(columns[name], lambda text: digest(joined(text.split(","))))
    rows[:, job.USER] = _each(columns["user"], digest, job.NOBODY) if "user" in columns else job.NOBODY
    if "job_name" in columns:
        rows[:, job.STEM] = _each(columns["job_name"], lambda name: digest(stem(name)))
        rows[:, job.NUMBERS] = _numbers_in(columns["job_name"])
    rows[np.isnan(rows[:, job.SUBMIT]), job.SUBMIT] = latest_end + PAUSE
    return rows


def ended_rows(columns: JobColumns, count: int, latest_end: float) -> tuple[Floats, Mask, list[Note]]:
    """The rows of the jobs that tell something about run time, which jobs those are, and notes on the others."""
    if count and "time" not in columns:
        names = listing(SPELLINGS["time"].split()[:4])
        raise PerfcastError(f"The jobs have no run time. Name its column one of {names}, or give start and end.")
    rows, notes = asked_rows(columns, count, latest_end), list[Note]()
    time = columns.get("time", np.empty(0))
    outcome = np.full(count, float(_UNKNOWN))
    if "state" in columns:
        outcome = _each(columns["state"], lambda state: _OUTCOMES.get(state.upper().split(" ")[0], _UNKNOWN), _UNKNOWN)
        if len(odd := pd.unique(columns["state"][outcome == _UNKNOWN])):
            notes.append(f"The states {listing(odd, 5)} are not Slurm's, so only a job at its limit counts as cut off.")
    at_limit = time >= rows[:, job.REQUEST]
    outcome = np.where(outcome == _UNKNOWN, np.where(at_limit, job.TIMED_OUT, job.COMPLETED), outcome)
    rows[:, job.TIME], rows[:, job.OUTCOME] = np.maximum(time, 1), outcome
    rows[:, job.MEMORY] = fullest_node(columns, count)
    ran_out = (outcome == job.OUT_OF_MEMORY) & np.isnan(rows[:, job.MEMORY])
    rows[ran_out, job.MEMORY] = rows[ran_out, job.ALLOCATED]
    if dates := _spreadsheet_dates(columns):
        notes.append(f"Read {listing(dates)} as a spreadsheet's dates, which count days.")
    is_dated = _add_moments(rows, columns | dates, latest_end)
    if "job_id" in columns:
        rows[:, [job.ID, job.TASK]] = _identifiers(columns["job_id"])
    reasons = {
        "still pending or running": outcome == _UNFINISHED,
        "pre-empted, requeued or lost with a node": outcome == _INTERRUPTED,
        "never started, or without a run time": ~(time >= 0) | ((time == 0) & (outcome != job.COMPLETED)),
        "without a date": np.isnan(rows[:, job.END]),
        "listed twice": _repeated(rows) & is_dated,
    }
    kept = np.ones(count, bool)
    for reason, applies in reasons.items():
        if skipped := int((kept & applies).sum()):
            notes.append(f"Skipped {pluralise(skipped, 'job')}: {reason}.")
        kept &= ~applies
    if not is_dated and count:
        notes.append(Caution("The jobs have no dates, so they were taken to be listed from the oldest. Add their end."))
    return rows if kept.all() else rows[kept], kept, notes


def running_rows(columns: JobColumns, latest_end: float) -> Floats:
    """The jobs that had started and not ended when they were listed. Their time is how long they had run."""
    if not {"state", "time"} <= columns.keys():
        return np.empty((0, job.COLUMNS))
    columns = columns | _spreadsheet_dates(columns)
    running = _each(columns["state"], lambda state: state.upper() in ("RUNNING", "R"), 0) == 1
    columns = {name: cells[running] for name, cells in columns.items()}
    rows = asked_rows(columns, int(running.sum()), latest_end)
    rows[:, job.TIME] = columns["time"]
    if "job_id" in columns:
        rows[:, [job.ID, job.TASK]] = _identifiers(columns["job_id"])
    return rows


def _spreadsheet_dates(columns: JobColumns) -> JobColumns:
    """Those moments as seconds, if they lie where such dates do and make no sense as seconds."""
    moments, (first, last) = {name: columns[name] for name in MOMENTS if name in columns}, SPREADSHEET_DAYS
    small = np.concatenate([np.empty(0), *(own[own < EARLIEST_DATE] for own in moments.values())])
    if not len(small) or small.min() < first or small.max() > last:
        return {}
    if "end" in moments and len(moments) > 1:
        spans = moments["end"] - moments.get("submit", moments.get("start"))
        are_days = (spans < columns["time"] / 100).sum() > (spans >= columns["time"] / 100)[moments["end"] < last].sum()
    else:  # several jobs within an hour, to a fraction of a second
        are_days = len(small) > 1 and np.ptp(small) < 3600 and (small % 1).any()
    dates = {
        name: np.where(own <= last, ((own - SPREADSHEET_1970) * 86400).round(), own) for name, own in moments.items()
    }
    return dates if are_days else {}


def _add_moments(rows: Floats, columns: JobColumns, latest_end: float) -> bool:
    """Each of submit and end follows from the other moments where it is missing. False if there is none at all."""
    unknown, time = np.full(len(rows), np.nan), np.nan_to_num(rows[:, job.TIME])
    submit, start, end, wait = (columns.get(name, unknown) for name in ("submit", "start", "end", "wait"))
    for guess in (start + time, submit + np.nan_to_num(wait) + time):
        end = np.where(np.isnan(end), guess, end)
    if not (is_dated := not np.isnan(end).all()):
        end = latest_end + np.cumsum(time + PAUSE)
    # A job must end after its submission, or it would be its own precedent.
    rows[:, job.SUBMIT] = np.where(submit <= end, submit, end - time)
    rows[:, job.END] = np.maximum(end, rows[:, job.SUBMIT] + 1)
    return is_dated


def _identifiers(cells: NDArray[Any]) -> Floats:
    """A job's number and its array task, or -1 for none."""
    if cells.dtype.kind in "iuf":
        return np.column_stack([cells, np.full(len(cells), -1.0)])
    matches = (_JOB_ID.fullmatch(str(cell)) for cell in cells)
    numbers = [(int(match[1]), int(match[2] or -1)) if match else (np.nan, -1) for match in matches]
    return np.array(numbers, float).reshape(-1, 2)


def _repeated(rows: Floats) -> Mask:
    keys = rows[:, [job.ID, job.TASK, job.END]]
    order, repeated = np.lexsort(keys.T), np.zeros(len(rows), bool)
    repeated[order[1:]] = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
    return repeated


def already_in(past: job.Past, rows: Floats) -> Mask:
    """Listings of overlapping periods repeat jobs."""
    if not len(rows) or not len(past):
        return np.zeros(len(rows), bool)
    known = past.between(None, 0.0, rows[:, job.END].min() - 1, rows[:, job.END].max())
    return _repeated(np.concatenate([known, rows]))[len(known) :]
