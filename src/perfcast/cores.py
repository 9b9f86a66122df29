"""How many cores this process may use."""

from numbers import Integral

from perfcast.errors import PerfcastError


def available_cores() -> int:
    """Within the CPU affinity and the cgroup's quota, so a batch job keeps to its share of the node."""
    from joblib import cpu_count

    return int(cpu_count())


def cores_for(jobs: int | None) -> int:
    """What `--jobs` asks for: by default, every available core."""
    if jobs is None:
        return available_cores()
    if not isinstance(jobs, Integral) or jobs < 1:
        raise PerfcastError(f"--jobs must be a whole number, 1 or more, not {jobs!r}. Leave it out to use every core.")
    return int(jobs)
