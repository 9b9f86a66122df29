"""What the launchers of all schedulers share: their keys, the jobs' files, waiting, and telling how a job ended."""

import math
import shlex
import time
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from perfcast.readers.sweep import Event, folder_of
from perfcast.runs.quantities import parse_number
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution
from perfcast.support.submission import SubmittedScript
from perfcast.sweeps.folder import JOBS, is_cancelled
from perfcast.sweeps.keys import Arguments, Count, Text, Texts, fill, seconds_in, spelt
from perfcast.sweeps.launchers import base, job_script
from perfcast.sweeps.launchers.base import Active, Interrupted, JobRequest, Recipe, RunState
from perfcast.sweeps.space import Point

SHORTEST_PAUSE, LONGEST_PAUSE, BACK_OFF = 1.0, 60.0, 1.5  # in seconds; the scheduler serves the whole site
SECONDS_FOR_A_FILE = 60  # NFS may take this long to show a file that another node wrote
SECONDS_AROUND_A_RUN = 60  # what a job may need for its set-up, where the time-out sets its limit
COUNTS = ("nodes", "tasks", "cpus_per_task")
RESOURCES = (*COUNTS, "time", "account", "partition")
MISSED = ".missed"  # since when a run's record is awaited; on disk, so that the wait spans several short commands


class JobKeys(base.LauncherKeys):
    nodes: Text | None = None
    tasks: Text | None = None
    cpus_per_task: Text | None = None
    time: Text | None = None
    account: Text | None = None
    partition: Text | None = None
    options: Arguments = []  # noqa: RUF012 (pydantic copies a default)
    directives: Text | None = None
    setup: Texts = []  # noqa: RUF012
    max_queued: Count = 100

    defining = (*COUNTS, "setup", "directives")
    influential = ("partition", "options")
    checked = RESOURCES

    @abstractmethod
    def flags(self, resources: dict[str, str]) -> list[str]:
        """Of the submit command. `resources` has those keys of RESOURCES that are set, with `time` in minutes."""

    def capacity(self) -> int:
        return self.max_queued

    def script(self) -> str | None:
        return self.directives

    def request(self, values: Point, seconds: float | None) -> JobRequest:
        resources = {name: fill(text, values) for name in RESOURCES if (text := getattr(self, name)) is not None}
        for name, text in resources.items():
            if name in COUNTS and not (text.isdecimal() and len(text) < 10 and int(text) > 0):
                raise PerfcastError(f"{name} must be a whole number, not {text!r:.60}. Calculate it under [derived].")
        limit = seconds + SECONDS_AROUND_A_RUN if seconds else 0
        if "time" in resources:
            if parse_number(resources["time"]) is not None:
                raise PerfcastError(f'time needs a unit, as in "{resources["time"]}m" for minutes.')
            limit = seconds_in("time", resources["time"])
        if minutes := math.ceil(limit / 60):  # Slurm rounds up too. Doing so first lets more runs share an array.
            resources["time"] = str(minutes)
        flags = self.flags(resources) + [fill(text, values) for text in self.options]
        # In set-up lines, values go through variables, which the shell never reads as code.
        lines = [fill(line, {name: f'"${{perfcast_{name}}}"' for name in values}) for line in self.setup]
        used = [name for name in values if any(f"${{perfcast_{name}}}" in line for line in lines)]
        variables = [f"perfcast_{name}={shlex.quote(spelt(values[name]))}" for name in used]
        return JobRequest(tuple(flags), (*variables, *lines), int(resources.get("tasks", 1)), minutes)


@dataclass
class JobLauncher(base.Launcher):
    """No run is made twice. Its job's name is in the journal before the job is submitted, so the next driver finds the
    job. A run is given up only after its folder has been claimed, so a job that turns up later still runs nothing."""

    title: ClassVar[str]  # of the scheduler, in messages
    table: ClassVar[str]  # in the sweep file
    may_list_late: ClassVar[bool] = True  # a job that it has accepted

    _pause: float = SHORTEST_PAUSE
    _said: set[str] = field(default_factory=set)

    def wait(self, after_change: bool) -> None:
        self._pause = SHORTEST_PAUSE if after_change else min(self._pause * BACK_OFF, LONGEST_PAUSE)
        for _ in range(round(self._pause / SHORTEST_PAUSE)):
            if not is_cancelled(self.folder):
                time.sleep(SHORTEST_PAUSE)

    @property
    def _inherited(self) -> list[int]:
        """The submit command holds the lock, so if this driver dies, the next waits until the job is in the queue."""
        return [] if self.lock is None else [self.lock]

    @property
    def _origin(self) -> str:
        return self.origin or f"[{self.table}]"

    def _script_of(self, run: Event) -> Path:
        return self.folder / JOBS / f"{run['batch']}.sh"

    def _write_scripts(self, batch: list[tuple[Event, Recipe]], wrapper: job_script.JobWrapper) -> None:
        folders = [self.folder / folder_of(run["run"]) for run, _ in batch]
        for folder, (_, recipe) in zip(folders, batch, strict=True):
            (folder / base.SCRIPT).write_text(wrapper.run_script(recipe), "utf-8", "surrogateescape")
        (self.folder / JOBS).mkdir(exist_ok=True)
        run, recipe = batch[0]
        self._script_of(run).write_text(wrapper.batch_script(folders, recipe.job), "utf-8", "surrogateescape")

    def _ending(self, run: Event, submission: SubmittedScript, state: str | None, max_rss: int = 0) -> RunState:
        """Of a run that the scheduler lists as ended in this state, or does not list."""
        folder = self.folder / folder_of(run["run"])
        written = job_script.record_in(folder)
        if written is None and state is None and submission.job_id is None:
            if submission.may_yet_arrive:
                return Active(f"submitted, but {self.title} has not answered")
            if self._withdraw(folder):
                return Interrupted(f"{self.title} never took its job", never_began=True)
        if written is None and state in (None, *job_script.BY_ITSELF):
            has_begun = state is not None or (folder / job_script.CLAIM).exists()
            if (has_begun or (self.may_list_late and submission.job_id)) and _is_awaited(folder):
                return Active("ended, but its files have not arrived")
            self._withdraw(folder)  # in case the job is waiting still, and the scheduler's list is wrong
        return job_script.ending(self.title, state or job_script.state_seen_by_job(folder), written, max_rss)

    def _withdraw(self, folder: Path) -> bool:
        """Only a driver may: --status also comes here while a driver is about to submit."""
        return self.lock is not None and job_script.withdraw(folder)

    def _unknown(self, runs: list[Event], problem: object) -> dict[int, RunState]:
        self._warn(f"Cannot ask {self.title} about the jobs: {problem}. They are left alone until it answers.")
        return {run["run"]: Active(f"unknown, as {self.title} does not answer") for run in runs}

    def _warn_of_full_queue(self, complaint: object) -> None:
        advice = "If you have no jobs in the queue, check the limits of your account"
        self._warn(f"{self.title} takes no more jobs for now: {complaint}. The rest follow as others end. {advice}.")

    def _warn_of_silence(self, complaint: object) -> None:
        self._warn(f"{self.title} does not answer: {complaint}. Whatever it has not taken is submitted later.")

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.notify([Caution(message)])

    def _missing(self, command: str) -> PerfcastError:
        remedy = f"Use a login node, or remove {self._origin} to run on this machine"
        return PerfcastError(f"there is no {command} here. {remedy}.")

    def _refused(self, complaint: object) -> PerfcastError:
        remedy = f"Correct {self._origin}, and run the command again. Jobs that it accepted go on"
        return PerfcastError(f"{self.title} refuses a job: {complaint}. {remedy}.")

    def _not_cancelled(self, complaint: object) -> PerfcastError:
        return PerfcastError(f"Cannot cancel the jobs: {complaint}. Try again on a login node.")


def _is_awaited(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    if not (folder / MISSED).exists():
        (folder / MISSED).touch()
    marks = filter(Path.exists, [folder / MISSED, folder / job_script.CLAIM])
    return time.time() - max(mark.stat().st_mtime for mark in marks) < SECONDS_FOR_A_FILE
