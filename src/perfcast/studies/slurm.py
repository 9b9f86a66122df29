"""Dask workers as Slurm jobs, through dask-jobqueue."""

import math
import os
import re
import signal
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perfcast.support import slurm
from perfcast.support.errors import PerfcastError, optional_import
from perfcast.support.notes import Caution, Notify
from perfcast.support.options import option

GIGABYTES_PER_CORE = 2  # enough for PyTorch, or for a thousand trees
MOST_JOBS = 10_000  # as many as Slurm holds by default
_PLAIN_WORD = re.compile(r"\w[\w.,:@+-]*", re.ASCII)  # the settings become lines of a shell script


@dataclass(frozen=True)
class Slurm:
    """Slurm jobs for `compare(dask=...)` to run its fits in. They are submitted, and cancelled at the end."""

    jobs: int
    cores: int = 1  # of each job; a worker process runs on each
    memory: str | None = None  # of each job, as for sbatch --mem
    time: str = "01:00:00"
    partition: str | None = None
    account: str | None = None
    host: str | None = None  # this machine's address, as the compute nodes reach it


class WorkerJobs:
    """dask-jobqueue gives the scheduler and the script. Its own sbatch neither retries nor follows --clusters."""

    def __init__(self, settings: Slurm, cluster: Any, folder: Path, notify: Notify) -> None:
        self.cluster, self._notify = cluster, notify
        asked = {"time": settings.time, "partition": settings.partition, "account": settings.account}
        # As flags, since a variable such as SBATCH_PARTITION would overrule the script's own lines.
        self._flags = [f"--{name}={value}" for name, value in asked.items() if value]
        self._flags += [f"--mem={_mebibytes(settings)}M", "--export=ALL", f"--chdir={Path.cwd()}"]
        self._unsent = [slurm.Submission(folder / f"{cluster.job_name}-{n}.sh") for n in range(settings.jobs)]
        self._sent: list[slurm.Submission] = []
        self._unanswered: list[slurm.Submission] = []
        self._said: set[str] = set()

    def tend(self) -> None:
        """Submit the jobs that Slurm has not taken yet, and raise if none is left to do the work."""
        with suppress(slurm.SlurmError):
            self._follow(slurm.squeue(self._sent, ["%j", "%T", "%r"], "--states=all"))
        while self._unsent and self._submit(self._unsent[0]):
            del self._unsent[0]

    def cancel(self) -> None:
        try:
            for job in self._sent:
                job.cancel()
        except slurm.SlurmError as error:
            self._warn(
                f"Cannot cancel the jobs {self.cluster.job_name}-*: {error}. Each ends a minute after it starts."
            )

    def _follow(self, rows: list[list[str]]) -> None:
        listed = {name for name, _, _ in rows}
        unanswered = [job for job in self._unanswered if job.name not in listed]
        self._unanswered = [job for job in unanswered if job.may_yet_arrive]
        self._unsent += [job for job in unanswered if job not in self._unanswered]
        if not (self._unsent or self._unanswered) and {state for _, state, _ in rows} <= slurm.ENDED:
            raise PerfcastError(
                f"Every Slurm job ended before the study did; slurm-*.out says why. Check {_named('time', 'host')}, "
                f"and run the command again: with {option('o', in_python='journal=')} it resumes."
            )
        for _, state, reason in rows:
            if state == "PENDING" and reason not in slurm.USUAL_WAITS:
                self._warn(f"A worker's job is pending ({reason}). If that cannot change, stop and check {_options()}.")

    def _submit(self, job: slurm.Submission) -> bool:
        job.script.write_text(self.cluster.job_script())
        if job not in self._sent:
            self._sent.append(job)  # first, so that it is cancelled even after Ctrl-C within sbatch
        try:
            job.submit(self._flags, os.environ)
        except slurm.SlurmError as error:
            if not error.may_pass:
                raise PerfcastError(f"Slurm refuses the workers' job: {error}. Check {_options()}.") from error
            self._warn(f"Slurm has not taken every worker's job: {error}. The rest are submitted when it does.")
            if job.may_yet_arrive:
                self._unanswered.append(self._unsent.pop(0))
            return False
        return True

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._notify([Caution(message)])


@contextmanager
def worker_jobs(settings: Slurm, notify: Notify) -> Iterator[WorkerJobs]:
    """`tend` submits the jobs, and leaving cancels them."""
    _check(settings)
    mebibytes = _mebibytes(settings)
    jobqueue = _import_jobqueue()
    with ExitStack() as stack:
        try:
            cluster = jobqueue.SLURMCluster(
                job_name=f"perfcast-{uuid.uuid4().hex[:8]}",
                cores=settings.cores,
                processes=settings.cores,
                memory=f"{mebibytes}MiB",
                job_mem=f"{mebibytes}M",
                walltime=settings.time,
                queue=settings.partition,
                account=settings.account,
                worker_extra_args=["--no-dashboard", "--name", '"$SLURM_JOB_NAME"'],
                scheduler_options={"host": settings.host, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
            )
            stack.enter_context(cluster)
        except (OSError, RuntimeError, ValueError) as error:
            raise PerfcastError(f"Cannot start Dask: {error}. Check {_named('host')}.") from error
        jobs = WorkerJobs(settings, cluster, Path(stack.enter_context(TemporaryDirectory())), notify)
        stack.callback(jobs.cancel)
        yield jobs


def _import_jobqueue() -> Any:
    """Its import makes Ctrl-C end the whole program with exit status 0, so the caller's handler is put back."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        return optional_import("dask_jobqueue", "cluster", _named("jobs"))
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


def _mebibytes(settings: Slurm) -> int:
    """As sbatch reads --mem: K, M, G and T step by 1024, a bare number is in M, and 0 is all of a node's."""
    if settings.memory is None:
        return 1024 * GIGABYTES_PER_CORE * settings.cores
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)(?:([KMGT])(?:i?B)?)?", str(settings.memory), re.IGNORECASE)
    if match is None:
        raise PerfcastError(f"{_named('memory')} must be a size such as 4000M or 64G, not {settings.memory!r}.")
    return math.ceil(float(match[1]) * math.pow(1024, "KMGT".index((match[2] or "M").upper()) - 1))


def _check(settings: Slurm) -> None:
    if settings.jobs < 1 or settings.cores < 1:
        raise PerfcastError(f"{_named('jobs', 'cores')} must be 1 or more, not {settings.jobs} and {settings.cores}.")
    if settings.jobs > MOST_JOBS:
        raise PerfcastError(f"{_named('jobs')} is {settings.jobs:,}; the limit is {MOST_JOBS:,}. Ask for fewer.")
    for name, value in asdict(settings).items():
        if value is not None and not _PLAIN_WORD.fullmatch(str(value)):
            raise PerfcastError(f"{_named(name)} may hold only letters, digits and _.,:@+-, not {value!r}.")
    if not slurm.has_sbatch():
        remedy = f"Run this on a login node, or leave out {option('slurm_jobs', in_python='dask=')}"
        raise PerfcastError(f"There is no sbatch here. {remedy}.")


def _options() -> str:
    return f"the {option('slurm', in_python='Slurm')} options"


def _named(*fields: str) -> str:
    return " and ".join(option(f"slurm_{field}", in_python=f"Slurm.{field}") for field in fields)
