"""What Slurm says of jobs, and what that means together with what each job wrote."""

import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass, replace

from perfcast.readers.sweep import Event
from perfcast.runs.quantities import parse_number
from perfcast.sweeps.job_script import LOG
from perfcast.sweeps.launcher import Interrupted, Outcome, State

ENDED = frozenset(
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"]
) | {"REVOKED"}
SECONDS_FOR_AN_ANSWER = 120
SECONDS_BEFORE_A_SCRIPT = 10  # a job's clock starts this much earlier than its script's, at most
_SIGNALLED = 128  # the shell adds this to the number of the signal that ended a command
_TIMED_OUT = (124, 137)  # the exit codes of `timeout`, after SIGTERM and after SIGKILL

Task = tuple[str, str]  # an array's name, and the index in it


@dataclass(frozen=True)
class Job:
    state: str | None = None  # None once Slurm has forgotten the job
    reason: str = ""
    max_rss: int | None = None


class NoAnswerError(Exception):
    """Nothing follows from silence: the jobs may well be running."""


def ask(*arguments: str) -> str:
    # A filter in the user's profile, such as SQUEUE_PARTITION, would make running jobs look gone.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        answer = subprocess.run(arguments, capture_output=True, text=True, timeout=SECONDS_FOR_AN_ANSWER, env=env)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswerError(f"{arguments[0]}: {getattr(error, 'strerror', 'no answer')}") from error
    if answer.returncode:
        raise NoAnswerError(answer.stderr.strip() or f"{arguments[0]}: exit code {answer.returncode}")
    return answer.stdout


def queued(names: Collection[str]) -> dict[Task, Job]:
    """By name, which is known even if the driver died before sbatch answered."""
    flags = ["--noheader", "--all", "--array", "--states=all", "--format=%j|%K|%T|%r"]
    rows = (line.split("|", 3) for line in ask("squeue", *flags, f"--name={','.join(names)}").splitlines())
    return {(row[0], row[1]): Job(row[2], row[3]) for row in rows if len(row) == 4}


def accounted(names: dict[str, str]) -> dict[Task, Job]:
    """`names` is by job id. Without accounting there is nothing."""
    flags = ["--noheader", "--parsable2", "--noconvert", "--format=JobID,State,MaxRSS"]
    try:
        lines = ask("sacct", *flags, f"--jobs={','.join(names)}").splitlines() if names else []
    except NoAnswerError:
        return {}
    jobs: dict[Task, Job] = {}
    for identifier, state, memory in (line.split("|") for line in lines if line.count("|") == 2):
        job, _, step = identifier.partition(".")
        array, _, index = job.partition("_")
        task = names.get(array, ""), index
        known = jobs.get(task, Job())
        if not step:
            jobs[task] = replace(known, state=state.partition(" ")[0])
        elif step.isdecimal():
            size = int(parse_number(f"{memory}i" if memory[-1:].isalpha() else memory) or 0)
            jobs[task] = replace(known, max_rss=max(size, known.max_rss or 0) or None)
    return jobs


def ending(job: Job, written: Event | None) -> State:
    """Time-outs and cancellations both have the exit code 0:0 in Slurm, so only its state is used."""
    if written is None:
        if job.state in ("TIMEOUT", "OUT_OF_MEMORY"):
            return Outcome(timed_out=True) if job.state == "TIMEOUT" else Outcome(problem="out of memory")
        return Interrupted(
            _cause(job) if job.state not in ("COMPLETED", "FAILED") else "it could not write its outcome"
        )
    code, seconds = written["exit_code"], written["microseconds"] / 1e6 or None
    if written["end"] == "setup":
        return Outcome(code, problem=f"a set-up line stopped the job; {LOG} says why")
    if written["end"] == "exited" and code == 0 and job.state in (None, "COMPLETED"):
        return Outcome(0, seconds, max(1024 * written["kibibytes"], job.max_rss or 0) or None)
    if code in _TIMED_OUT and 0 < written["timeout"] <= (seconds or 0):
        return Outcome(seconds=written["timeout"], timed_out=True)
    at_limit = written["limit"] and written["job_seconds"] >= written["limit"] - SECONDS_BEFORE_A_SCRIPT
    if job.state == "TIMEOUT" or (job.state is None and at_limit and code > _SIGNALLED):
        return Outcome(seconds=seconds, timed_out=True)
    if job.state == "OUT_OF_MEMORY":
        return Outcome(code, seconds, problem="out of memory")
    if written["end"] == "terminated" or job.state not in (None, "COMPLETED", "FAILED"):
        return Interrupted(_cause(job))
    return Outcome(_SIGNALLED - code if _SIGNALLED < code <= _SIGNALLED + 64 else code, seconds)


def _cause(job: Job) -> str:
    return f"Slurm says {job.state}" if job.state else "its job is gone"
