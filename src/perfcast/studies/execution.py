"""Running many independent tasks, on this machine's cores or on a Dask cluster."""

import math
import queue
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from perfcast.studies.slurm import Slurm, worker_jobs
from perfcast.support.cores import cores_for
from perfcast.support.errors import PerfcastError, optional_import
from perfcast.support.notes import Caution, Notify
from perfcast.support.options import for_worker, option
from perfcast.support.processes import cleaning_up_on_kill

Task = TypeVar("Task")
Result = TypeVar("Result")

SECONDS_TO_CONNECT = 10
SECONDS_BETWEEN_CHECKS = 30  # a busy Slurm controller should not be asked more often
# joblib remarks on two routine events: replacing a worker that has grown, and dropping tasks after an interrupt.
_ROUTINE_WARNINGS = r"A worker stopped while some jobs were given|\d+ tasks (have been|which were)"


@dataclass(frozen=True)
class Lost:
    """In place of the result of a task that killed every worker that tried it."""

    reason: str


def as_they_finish(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    notify: Notify,
    jobs: int | None = None,
    dask: str | Slurm | None = None,
) -> Generator[tuple[int, Result | Lost], None, None]:
    """Each task's place in `tasks` and its result. Closing the generator cancels the rest."""
    cores, function = cores_for(jobs), for_worker(function)
    if tasks:
        with cleaning_up_on_kill():
            yield from _on_cores(function, tasks, cores) if dask is None else _on_dask(function, tasks, dask, notify)


def _on_cores(function: Callable[[Task], Result], tasks: Sequence[Task], cores: int) -> Iterator[tuple[int, Result]]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        # Unbatched, since a quick task says nothing about the next one's length.
        parallel = Parallel(min(cores, len(tasks)), return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _ROUTINE_WARNINGS, UserWarning)
            yield from parallel(delayed(_numbered)(function, place, task) for place, task in enumerate(tasks))
    except BrokenExecutor as error:
        raise PerfcastError(
            "A worker process was killed, most likely for lack of memory. Run the command again with fewer "
            f"{option('jobs', in_python='jobs')}: with {option('o', in_python='journal=')} it resumes."
        ) from error


def _numbered(function: Callable[[Task], Result], place: int, task: Task) -> tuple[int, Result]:
    return place, function(task)


def _on_dask(
    function: Callable[[Task], Result], tasks: Sequence[Task], dask: str | Slurm, notify: Notify
) -> Iterator[tuple[int, Result | Lost]]:
    distributed = optional_import("distributed", "cluster", "Running on Dask")
    with ExitStack() as stack:
        jobs = stack.enter_context(worker_jobs(dask, notify)) if isinstance(dask, Slurm) else None
        try:
            client = distributed.Client(
                jobs.cluster if jobs else dask, timeout=SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise PerfcastError(f"No Dask scheduler answers at {dask}: {error}. Check {option('dask')}.") from error
        stack.enter_context(client)
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        places = {client.submit(function, task, pure=False): place for place, task in enumerate(tasks)}
        for future in places:
            future.add_done_callback(finished.put)
        tended = -math.inf
        while places:
            if jobs and time.monotonic() - tended >= SECONDS_BETWEEN_CHECKS:
                jobs.tend()
                tended = time.monotonic()
            try:
                future = finished.get(timeout=SECONDS_BETWEEN_CHECKS)
                result = future.result()
            except queue.Empty:
                if not client.nthreads():
                    notify([Caution("The Dask cluster has no worker at present. Waiting for one.")])
                continue
            except distributed.KilledWorker:
                result = Lost("every worker that tried it died, most likely for lack of memory")
            except Exception as error:  # tasks report their own failures, so this is the cluster's
                raise PerfcastError(
                    f"The Dask cluster failed: {error!r}. Its workers need this version of perfcast. "
                    f"Run the command again: with {option('o', in_python='journal=')} it resumes."
                ) from error
            yield places.pop(future), result
