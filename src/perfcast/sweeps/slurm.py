"""Runs as Slurm jobs: an array for the runs that need the same resources."""

import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from perfcast.readers.sweep import Event, folder_of
from perfcast.support.errors import PerfcastError, warn
from perfcast.sweeps.job_script import array_script, run_script
from perfcast.sweeps.job_states import ENDED, Job, NoAnswerError, Task, accounted, ask, ending, queued
from perfcast.sweeps.journal import JOBS, is_cancelled
from perfcast.sweeps.launcher import SCRIPT, Active, Recipe, State, written_outcome

LARGEST_ARRAY = 1000  # Slurm's default limit
SHORTEST_PAUSE, LONGEST_PAUSE, BACK_OFF = 1.0, 60.0, 1.5  # in seconds; the controller serves the whole site
SECONDS_FOR_A_FILE = 60  # NFS may take this long to show a file that another node wrote
UNKNOWN = "unknown, as Slurm does not answer"


class SlurmLauncher:
    def __init__(self, folder: Path, lock: int | None, environment: Mapping[str, str], capacity: int) -> None:
        self.capacity = capacity
        self._folder, self._lock, self._environment = folder, lock, environment
        self._pause = SHORTEST_PAUSE

    def batches(self, recipes: list[Recipe]) -> list[list[Recipe]]:
        alike = defaultdict(list)
        for recipe in recipes:
            alike[recipe.sbatch_flags].append(recipe)
        return [same[at : at + LARGEST_ARRAY] for same in alike.values() for at in range(0, len(same), LARGEST_ARRAY)]

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        folders = [self._folder / folder_of(run["run"]) for run, _ in batch]
        for folder, (_, recipe) in zip(folders, batch, strict=True):
            (folder / SCRIPT).write_text(run_script(recipe), "utf-8", "surrogateescape")
        name, jobs = batch[0][0]["batch"], self._folder / JOBS
        jobs.mkdir(exist_ok=True)
        (jobs / f"{name}.sh").write_text(array_script(folders), "utf-8", "surrogateescape")
        own = [f"--job-name={name}", f"--array=0-{len(batch) - 1}", f"--output={name}_%a.out", "--no-requeue"]
        # If the driver dies now, sbatch still notes the job's id, and the next driver waits for it at the lock.
        with (jobs / f"{name}.id").open("wb") as identifier:
            answer = subprocess.run(
                ["sbatch", *batch[0][1].sbatch_flags, *own, "--parsable", f"{name}.sh"],
                stdout=identifier,
                stderr=subprocess.PIPE,
                text=True,
                cwd=jobs,
                env={name: value for name, value in self._environment.items() if name != "SBATCH_WAIT"},
                pass_fds=[] if self._lock is None else [self._lock],
                start_new_session=True,
            )
        if answer.returncode:
            raise PerfcastError(
                f"Slurm refuses a job: {answer.stderr.strip()}. Correct [slurm], or lower its max_queued, and run the "
                "command again. Jobs that it accepted go on."
            )

    def states(self, runs: list[Event]) -> dict[int, State]:
        try:
            jobs = queued({run["batch"] for run in runs}) if runs else {}
        except NoAnswerError as error:
            warn(f"Cannot ask Slurm about the jobs: {error}. They are left alone until it answers.")
            return {run["run"]: Active(UNKNOWN) for run in runs}
        ended = [run for run in runs if jobs.get(_task(run), Job()).state in {None, *ENDED}]
        accounts = accounted(self._ids({run["batch"] for run in ended}))
        states: dict[int, State] = {}
        for run in runs:
            account = accounts.get(_task(run), Job())
            job = jobs.get(_task(run), account if account.state in ENDED else Job())
            if job.state in {None, *ENDED}:
                states[run["run"]] = self._ending(run, replace(job, max_rss=account.max_rss))
            else:
                reason = f" ({job.reason})" if job.state == "PENDING" and job.reason != "None" else ""
                states[run["run"]] = Active(f"{job.state}".lower() + reason)
        return states

    def wait(self, after_change: bool) -> None:
        self._pause = SHORTEST_PAUSE if after_change else min(self._pause * BACK_OFF, LONGEST_PAUSE)
        for _ in range(round(self._pause / SHORTEST_PAUSE)):
            if not is_cancelled(self._folder):
                time.sleep(SHORTEST_PAUSE)

    def cancel(self, runs: list[Event]) -> None:
        try:
            for name in dict.fromkeys(run["batch"] for run in runs):
                ask("scancel", f"--name={name}")
        except NoAnswerError as error:
            raise PerfcastError(f"Cannot cancel the jobs: {error}. Try again on a login node.") from error

    def close(self) -> None:
        """Jobs need no driver."""

    def _ending(self, run: Event, job: Job) -> State:
        folder = self._folder / folder_of(run["run"])
        written = written_outcome(folder)
        if written is None and job.state in ("COMPLETED", "FAILED"):
            missed = folder / ".missed"  # on disk, so that the wait also spans commands that do not stay
            if not missed.exists():
                missed.touch()
            if time.time() - missed.stat().st_mtime < SECONDS_FOR_A_FILE:
                return Active("ended, but its files have not arrived")
        return ending(job, written)

    def _ids(self, names: set[str]) -> dict[str, str]:
        files = (self._folder / JOBS / f"{name}.id" for name in names)
        found = {file.read_text().strip().partition(";")[0]: file.stem for file in files if file.exists()}
        return {identifier: name for identifier, name in found.items() if identifier.isdecimal()}


def check_requests(recipes: Iterable[Recipe], environment: Mapping[str, str]) -> None:
    """Ask Slurm about each kind of job, before any is submitted."""
    if shutil.which("sbatch") is None:
        raise PerfcastError("there is no sbatch here. Use a login node, or remove [slurm] to run on this machine.")
    for flags in dict.fromkeys(recipe.sbatch_flags for recipe in recipes):
        arguments = ["sbatch", *flags, "--test-only", "--wrap=true"]
        trial = subprocess.run(arguments, capture_output=True, text=True, env=environment)
        problem = f"{' '.join(flags)}: {' '.join(trial.stderr.split())}"
        if trial.returncode and any(word in trial.stderr.lower() for word in ("invalid", "unrecognized")):
            raise PerfcastError(f"Slurm refuses {problem}. Correct [slurm].")
        if trial.returncode:  # the nodes may only be down for now
            warn(f"Slurm doubts {problem}. Such a job may never start; check [slurm].")


def _task(run: Event) -> Task:
    return run["batch"], str(run["index"])
