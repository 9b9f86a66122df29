"""Runs as jobs of any scheduler that a description says how to submit, list and cancel."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, get_args

from perfcast.readers.sweep import Event, folder_of
from perfcast.support.submission import SECONDS_FOR_AN_ANSWER, NoAnswer, SubmittedScript, answer_of
from perfcast.sweeps.folder import action
from perfcast.sweeps.keys import fill
from perfcast.sweeps.launchers.base import Active, Deferred, Recipe, RunState
from perfcast.sweeps.launchers.description import Ended, SchedulerDescription
from perfcast.sweeps.launchers.job_script import JobWrapper
from perfcast.sweeps.launchers.jobs import MISSED, JobKeys, JobLauncher


class _Listed(NamedTuple):
    job_id: str | None
    state: str | None  # None if the description does not know it

    @property
    def has_ended(self) -> bool:
        return self.state in get_args(Ended)


class BatchKeys(JobKeys):
    description: ClassVar[SchedulerDescription]

    def flags(self, resources: dict[str, str]) -> list[str]:
        return self.description.flags(resources)


@dataclass
class BatchLauncher(JobLauncher):
    """Each run is a plain job."""

    description: ClassVar[SchedulerDescription]

    _is_silent: bool = False  # since a submission had no answer; each further one would wait as long

    def check(self, recipes: list[Recipe]) -> None:
        if not shutil.which(command := self.description.submit[0], path=self.environment.get("PATH")):
            raise self._missing(command)

    def room(self, alike: list[Recipe]) -> int:
        return 0 if self._is_silent else 1

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        [(run, recipe)], description = batch, self.description
        self._write_scripts(batch, JobWrapper(description.folder_variable))
        submission = self._submission(run)
        arguments = [*(fill(word, {"name": submission.name}) for word in description.submit), *recipe.job.flags]
        if (complaint := submission.send(arguments, self._variables, self._inherited, self._is_silence)) is None:
            if submission.job_id is None:
                remedy = f"If none runs, see {submission.script.parent} for its answer, and correct {self._origin}"
                self._warn(f"{description.submit[0]} gave no job's id, so the job is looked for by name. {remedy}.")
        elif submission.may_yet_arrive:  # `states` finds out
            self._warn_of_silence(complaint)
            self._is_silent = True
        elif description.full and description.full.search(complaint):
            self._warn_of_full_queue(complaint)
            raise Deferred(f"{self.title} refused its job: {complaint}")
        else:
            raise self._refused(complaint)

    def states(self, runs: list[Event]) -> dict[int, RunState]:
        try:
            listed = self._listed(runs)
        except NoAnswer as error:
            return self._unknown(runs, error)
        self._is_silent = False
        return {run["run"]: self._state(run, listed.get(run["batch"], [])) for run in runs}

    def cancel(self, runs: list[Event]) -> None:
        try:
            listed = [job for jobs in self._listed(runs).values() for job in jobs]
            if ids := dict.fromkeys(job.job_id for job in listed if job.job_id and not job.has_ended):
                self._ask(self.description.cancel, ids)
        except NoAnswer as error:
            raise self._not_cancelled(error) from error

    @property
    def _variables(self) -> dict[str, str]:
        return {**self.environment, **self.description.environment}

    def _submission(self, run: Event) -> SubmittedScript:
        return SubmittedScript(self._script_of(run), self.description.accepted)

    def _is_silence(self, complaint: str) -> bool:
        return bool(self.description.silence and self.description.silence.search(complaint))

    def _ask(self, script: str, ids: Iterable[str | None]) -> str:
        known = list(filter(None, ids))
        return answer_of(script, known, self._variables, self.description.harmless, SECONDS_FOR_AN_ANSWER)

    def _listed(self, runs: list[Event]) -> dict[str, list[_Listed]]:
        """By name, which is known even if the submit command never answered."""
        if not runs:
            return {}
        ids = {run["batch"]: self._submission(run).job_id for run in runs}
        text, listed = self._ask(self.description.listing, ids.values()), defaultdict(list)
        for name, job_id, state in self.description.jobs_in(text):
            listed[name].append(_Listed(job_id, state))
        # A job that the pattern misses is not gone, as when another version of the scheduler prints it differently.
        return {name: listed[name] or [_Listed(job_id, None)] for name, job_id in ids.items() if name in text}

    def _state(self, run: Event, jobs: list[_Listed]) -> RunState:
        """A submit command that tries again may make a twin, which fails at once since the folder is claimed."""
        job = min(jobs, key=lambda job: (job.has_ended, job.state == "failed"), default=None)
        if job is None or job.has_ended:
            return self._ending(run, self._submission(run), job.state.upper() if job and job.state else None)
        (self.folder / folder_of(run["run"]) / MISSED).unlink(missing_ok=True)
        if job.state is None:
            problem = f"{self.title} lists a job in a way that the description of [{self.table}] does not know"
            return Active("unknown", f"{problem}. It is left alone; if that lasts, correct `job` or [states] there.")
        held = f"A job is held. If that cannot change, {action('cancel')} and correct {self._origin}."
        return Active(job.state, held if job.state == "held" else None)


def launcher_for(name: str, scheduler: SchedulerDescription) -> type[BatchLauncher]:
    class _Keys(BatchKeys):
        description = scheduler

    class _Launcher(BatchLauncher):
        keys, description, title, table = _Keys, scheduler, scheduler.title, name
        submit_command = scheduler.submit[0]

    return _Launcher
