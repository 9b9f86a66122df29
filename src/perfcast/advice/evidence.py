"""Sentences on the past jobs that a limit rests on, or on why there are too few."""

from datetime import UTC, datetime

import numpy as np

from perfcast.history import past as job
from perfcast.history.likeness import FEWEST_ALIKE, LATEST, Difference, SimilarJobs, TooFewAlike
from perfcast.machines.limits import clock
from perfcast.runs.quantities import EARLIEST_DATE
from perfcast.support.arrays import Floats
from perfcast.support.notes import Note
from perfcast.support.text import format_bytes, format_duration, listing, pluralise

_OVERRIDE = "if that makes no difference, add {}=any"
# How the other jobs differ; and the columns that show it, with sacct's fields for them.
_DIFFERENCES = {
    Difference.CLUSTER: (f"ran on another cluster; {_OVERRIDE.format('cluster')}", [job.CLUSTER], "Cluster"),
    Difference.PARTITION: (f"ran in another partition; {_OVERRIDE.format('partition')}", [job.PARTITION], "Partition"),
    Difference.GPUS: ("had {gpus}", [job.GPUS], "ReqTRES"),
    Difference.GPU_TYPE: (f"had another type of GPU; {_OVERRIDE.format('gpu_type')}", [job.GPU_TYPE], "AllocTRES"),
    Difference.RESOURCES: (
        f"differ in a constraint or another resource; {_OVERRIDE.format('resources')}",
        [job.RESOURCES],
        "ReqTRES and Constraints",
    ),
    Difference.SIZE: ("had a smaller or an unknown size", [job.NODES, job.CPUS], "NNodes and ReqCPUS"),
    Difference.REQUEST: ("asked for at most {request}, so this is another job", [job.REQUEST], "Timelimit"),
    Difference.MEMORY: ("had at most {memory} a node, so this is another job", [job.ALLOCATED], "AllocTRES"),
    Difference.NUMBERS: ("have other numbers in the name, which may change the work", [job.NAME], "JobName"),
}


def why_too_few(found: TooFewAlike, counted: str = "ran to an end") -> str:
    others, needed = found.others, f"and {FEWEST_ALIKE} are needed"
    if found.difference is Difference.NAME:
        unnamed = " The others have no name; list their JobName." if _are_unknown(others, [job.NAME]) else ""
        jobs = pluralise(found.count, "job")
        return f"There is too little history: {jobs} of this user and name {counted}, {needed}.{unnamed}"
    how, columns, fields = _DIFFERENCES[found.difference]
    if _are_unknown(others, columns):
        how = f"are listed without what sacct calls {fields}"
    most = np.fmax.reduce(others, initial=0)
    gpus = "GPUs" if most[job.GPUS] else "no GPU"
    how = how.format(gpus=gpus, request=clock(most[job.REQUEST]), memory=format_bytes(most[job.ALLOCATED]))
    known = f"Past jobs that are known to be like this one: {found.count}, {needed}."
    return f"{known} Another {len(others):,} {how}."


def _are_unknown(jobs: Floats, columns: list[int]) -> bool:
    return bool(len(jobs) and np.isnan(jobs[:, columns]).all())


def described(similar: SimilarJobs, asked: Floats, column: int, total: int) -> list[Note]:
    """`column` has the jobs' time or their memory."""
    latest = similar.rows[-LATEST:]
    verb, text = ("took", format_duration) if column == job.TIME else ("used", format_bytes)
    ends, amounts = map(moment, latest[[0, -1], job.END]), map(text, np.sort(latest[:, column])[[0, -1]])
    notes = [
        f"Of {pluralise(total, 'past job')}, it rests most on the latest {len(latest)} like this one{ids_of(latest)}, "
        f"which ended {' to '.join(dict.fromkeys(ends))} and {verb} {' to '.join(dict.fromkeys(amounts))}."
    ]
    if (factor := (similar.amounts[-LATEST:] / latest[:, column]).max()) > 1.05:
        notes.append(
            f"They differ from it or from each other in size, request or hardware, so it allows for up to {factor:.2g} "
            "times as much, as the worst case would."
        )
    if (np.abs(latest[:, job.NAME] - asked[job.NAME]) > 0).any():
        notes.append("Their names have other numbers, which have made no difference.")
    if asked[job.GPU_TYPE] > 0 and _are_unknown(latest, [job.GPU_TYPE]):
        notes.append("The accounting names no type of GPU, so they were taken to have this job's.")
    return notes


def ids_of(jobs: Floats) -> str:
    """The latest first."""
    known = [(number, task) for number, task in jobs[::-1, [job.ID, job.TASK]] if number >= 0]
    ids = [f"{number:.0f}" + (f"_{task:.0f}" if task >= 0 else "") for number, task in known]
    return f" ({listing(ids, shown=3)})" if ids else ""


def moment(seconds: float) -> str:
    is_date = EARLIEST_DATE < seconds < 100 * EARLIEST_DATE
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}" if is_date else f"day {seconds // 86400 + 1:,.0f}"
