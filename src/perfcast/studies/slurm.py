"""Dask workers as Slurm jobs, through dask-jobqueue."""

import os
import re
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from perfcast.support.errors import PerfcastError, optional_import

# These settings become lines of a shell script.
_PLAIN_WORD = re.compile(r"\w[\w.,:@+-]*", re.ASCII)


@dataclass(frozen=True)
class Slurm:
    jobs: int
    cores: int = 1  # of each job; a worker process runs on each
    memory: str | None = None  # of each job
    time: str = "01:00:00"
    partition: str | None = None
    account: str | None = None
    host: str | None = None  # this machine's address, as the compute nodes reach it

    GIGABYTES_PER_CORE = 2  # PyTorch and a thousand trees fit in it

    def check(self) -> None:
        if self.jobs < 1 or self.cores < 1:
            raise PerfcastError(f"--slurm-jobs and --slurm-cores must be 1 or more, not {self.jobs} and {self.cores}.")
        for name, value in asdict(self).items():
            if value is not None and not _PLAIN_WORD.fullmatch(str(value)):
                raise PerfcastError(f"--slurm-{name} may hold only letters, digits and _.,:@+-, not {value!r}.")
        if shutil.which("sbatch") is None:
            raise PerfcastError("There is no sbatch here. Run this on a login node, or leave out --slurm-jobs.")

    @contextmanager
    def cluster(self) -> Iterator[Any]:
        """Submit the jobs, and cancel them on leaving."""
        self.check()
        jobqueue = optional_import("dask_jobqueue", "cluster", "--slurm-jobs")
        with ExitStack() as stack:
            try:
                cluster = stack.enter_context(jobqueue.SLURMCluster(**self._arguments()))
            except (OSError, RuntimeError, ValueError) as error:
                raise PerfcastError(f"Cannot start Dask: {error}. Check --slurm-host and --slurm-memory.") from error
            # dask-jobqueue submits in the background, where a refusal would leave the study waiting for ever.
            trial = subprocess.run(
                ["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True
            )
            if trial.returncode:
                raise PerfcastError(f"Slurm refuses the workers' job: {trial.stderr.strip()}. Check the --slurm flags.")
            cluster.scale(jobs=self.jobs)
            yield cluster

    def _arguments(self) -> dict[str, Any]:
        return {
            "job_name": f"perfcast-{uuid.uuid4().hex[:8]}",
            "cores": self.cores,
            "processes": self.cores,
            "memory": self.memory or f"{self.GIGABYTES_PER_CORE * self.cores}GiB",
            "walltime": self.time,
            "queue": self.partition,
            "account": self.account,
            "worker_extra_args": ["--no-dashboard"],
            "scheduler_options": {"host": self.host, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        }


def check_jobs_remain(cluster: Any) -> None:
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    command = ["squeue", "--noheader", "--name", cluster.job_name]
    queue = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
    if not queue.returncode and not queue.stdout.strip():
        raise PerfcastError(
            "Every Slurm job ended before the study did; slurm-*.out says why. Check --slurm-time and --slurm-host, "
            "and run the command again: with -o it resumes."
        )
