"""How many cores this process may use."""

import os
from numbers import Integral

from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

MODEST_CORES = 8
BATCH_JOB = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID")


def available_cores() -> int:
    """Within the CPU affinity and the cgroup's quota, so a batch job keeps to its share of the node."""
    from joblib import cpu_count

    return int(cpu_count())


def cores_for(jobs: int | None) -> int:
    """What `jobs` asks for. By default, every core of a batch job, and a modest share of a login node."""
    if jobs is None:
        return available_cores() if any(map(os.environ.get, BATCH_JOB)) else min(available_cores(), MODEST_CORES)
    if not isinstance(jobs, Integral) or jobs < 1:
        raise PerfcastError(
            f"{option('jobs')} must be a whole number, 1 or more, not {jobs!r}. Correct it, or leave it out."
        )
    return int(jobs)
