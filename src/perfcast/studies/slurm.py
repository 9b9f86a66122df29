"""Dask workers as Slurm jobs, through dask-jobqueue."""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

from perfcast.support import slurm
from perfcast.support.errors import PerfcastError, optional_import
from perfcast.support.options import option

GIGABYTES_PER_CORE = 2  # enough for PyTorch, or for a thousand trees
_PLAIN_WORD = re.compile(r"\w[\w.,:@+-]*", re.ASCII)  # the settings become lines of a shell script


@dataclass(frozen=True)
class Slurm:
    """Slurm jobs for `compare(dask=...)` to run its fits in. They are submitted, and cancelled at the end."""

    jobs: int
    cores: int = 1  # of each job; a worker process runs on each
    memory: str | None = None  # of each job
    time: str = "01:00:00"
    partition: str | None = None
    account: str | None = None
    host: str | None = None  # this machine's address, as the compute nodes reach it


@contextmanager
def slurm_cluster(settings: Slurm) -> Iterator[Any]:
    """Submit the jobs, and cancel them on leaving."""
    _check(settings)
    jobqueue = optional_import("dask_jobqueue", "cluster", _named("jobs"))
    with ExitStack() as stack:
        try:
            cluster = jobqueue.SLURMCluster(
                job_name=f"perfcast-{uuid.uuid4().hex[:8]}",
                cores=settings.cores,
                processes=settings.cores,
                memory=settings.memory or f"{GIGABYTES_PER_CORE * settings.cores}GiB",
                walltime=settings.time,
                queue=settings.partition,
                account=settings.account,
                worker_extra_args=["--no-dashboard"],
                scheduler_options={"host": settings.host, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
            )
            stack.enter_context(cluster)
        except (OSError, RuntimeError, ValueError) as error:
            raise PerfcastError(f"Cannot start Dask: {error}. Check {_named('host', 'memory')}.") from error
        # dask-jobqueue submits in the background, where a refusal would leave the study waiting for ever.
        if (reason := slurm.refusal(cluster.job_script())) is not None:
            remedy = f"Check the {option('slurm', in_python='Slurm')} options"
            raise PerfcastError(f"Slurm refuses the workers' job: {reason}. {remedy}.")
        cluster.scale(jobs=settings.jobs)
        yield cluster


def check_jobs_remain(cluster: Any) -> None:
    with suppress(slurm.SlurmError):
        if not slurm.squeue([cluster.job_name], ["%i"]):
            raise PerfcastError(
                f"Every Slurm job ended before the study did; slurm-*.out says why. Check {_named('time', 'host')}, "
                f"and run the command again: with {option('o', in_python='journal=')} it resumes."
            )


def _check(settings: Slurm) -> None:
    if settings.jobs < 1 or settings.cores < 1:
        raise PerfcastError(f"{_named('jobs', 'cores')} must be 1 or more, not {settings.jobs} and {settings.cores}.")
    for name, value in asdict(settings).items():
        if value is not None and not _PLAIN_WORD.fullmatch(str(value)):
            raise PerfcastError(f"{_named(name)} may hold only letters, digits and _.,:@+-, not {value!r}.")
    if not slurm.has_sbatch():
        remedy = f"Run this on a login node, or leave out {option('slurm_jobs', in_python='dask=')}"
        raise PerfcastError(f"There is no sbatch here. {remedy}.")


def _named(*fields: str) -> str:
    return " and ".join(option(f"slurm_{field}", in_python=f"Slurm.{field}") for field in fields)
