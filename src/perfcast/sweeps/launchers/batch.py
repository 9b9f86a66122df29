"""Runs as jobs of any scheduler that a description says how to submit, list and cancel."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, get_args

from perfcast.readers.sweep import Event, folder_of
from perfcast.support.submission import SubmittedScript, attempt
from perfcast.sweeps.folder import action
from perfcast.sweeps.keys import fill
from perfcast.sweeps.launchers.base import Active, Deferred, Recipe, RunState
from perfcast.sweeps.launchers.description import Ended, SchedulerDescription
from perfcast.sweeps.launchers.job_script import JobWrapper
from perfcast.sweeps.launchers.jobs import MISSED, JobKeys, JobLauncher


class _NoAnswer(Exception):
    """That says nothing about the jobs, which may well be running."""


class _Listed(NamedTuple):
    job_id: str | None
    state: str | None  # None if the description does not know it


class BatchKeys(JobKeys):
    description: ClassVar[SchedulerDescription]

    def flags(self, resources: dict[str, str]) -> list[str]:
        return self.description.flags(resources)


@dataclass
class BatchLauncher(JobLauncher):
    """Each run is a plain job."""

    description: ClassVar[SchedulerDescription]

    def check(self, recipes: list[Recipe]) -> None:
        if not shutil.which(command := self.description.submit[0], path=self.environment.get("PATH")):
            raise self._missing(command)

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        [(run, recipe)], description = batch, self.description
        self._write_scripts(batch, JobWrapper(description.folder_variable))
        submission = self._submission(run)
        arguments = [*(fill(word, {"name": submission.name}) for word in description.submit), *recipe.job.flags]
        if (complaint := submission.send(arguments, self.environment, self._inherited, self._is_silence)) is None:
            return
        if submission.may_yet_arrive:  # `states` finds out
            self._warn_of_silence(complaint)
        elif description.full and description.full.search(complaint):
            self._warn_of_full_queue(complaint)
            raise Deferred(f"{self.title} refused its job: {complaint}")
        else:
            raise self._refused(complaint)

    def states(self, runs: list[Event]) -> dict[int, RunState]:
        try:
            listed = self._listed(runs)
        except _NoAnswer as error:
            return self._unknown(runs, error)
        return {run["run"]: self._state(run, listed.get(run["batch"])) for run in runs}

    def cancel(self, runs: list[Event]) -> None:
        try:
            listed = self._listed(runs).values()
            if ids := [job.job_id for job in listed if job.job_id and job.state not in get_args(Ended)]:
                self._ask(self.description.cancel, ids)
        except _NoAnswer as error:
            raise self._not_cancelled(error) from error

    def _submission(self, run: Event) -> SubmittedScript:
        return SubmittedScript(self._script_of(run), self.description.accepted)

    def _is_silence(self, complaint: str) -> bool:
        return bool(self.description.silence and self.description.silence.search(complaint))

    def _ask(self, script: str, ids: Iterable[str]) -> str:
        """The ids are the script's arguments, so the shell never reads them as code."""
        done, harmless = attempt(["sh", "-c", script, self.title, *ids], self.environment), self.description.harmless
        complaints = [line for line in done.stderr.splitlines() if line.strip()]
        if done.returncode and (serious := [line for line in complaints if not (harmless and harmless.search(line))]):
            raise _NoAnswer(" ".join(serious))
        return done.stdout

    def _listed(self, runs: list[Event]) -> dict[str, _Listed]:
        """By name, which is known even if the submit command never answered."""
        if not runs:
            return {}
        description, ids = self.description, {run["batch"]: self._submission(run).job_id for run in runs}
        text = self._ask(description.listing, filter(None, ids.values()))
        # A job that the pattern misses is not gone, as when another version of the scheduler prints it differently.
        listed = {name: _Listed(job_id, None) for name, job_id in ids.items() if name in text}
        for job in description.job.finditer(text):
            if job["name"] in ids:
                listed[job["name"]] = _Listed(job["id"], description.state_in(job["state"] or ""))
        return listed

    def _state(self, run: Event, job: _Listed | None) -> RunState:
        if job is None or job.state in get_args(Ended):
            return self._ending(run, self._submission(run), job.state.upper() if job and job.state else None)
        (self.folder / folder_of(run["run"]) / MISSED).unlink(missing_ok=True)
        if job.state is None:
            problem = f"{self.title} lists a job in a way that the description of [{self.table}] does not know"
            return Active("unknown", f"{problem}. It is left alone; if that lasts, correct `job` or [states] there.")
        held = f"A job is held. If that cannot change, {action('cancel')} and correct [{self.table}]."
        return Active(job.state, held if job.state == "held" else None)


def launcher_for(name: str, scheduler: SchedulerDescription) -> type[BatchLauncher]:
    class _Keys(BatchKeys):
        description = scheduler

    class _Launcher(BatchLauncher):
        keys, description, title, table = _Keys, scheduler, scheduler.title, name
        submit_command = scheduler.submit[0]

    return _Launcher
