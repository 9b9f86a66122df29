"""Runs as Slurm jobs, in arrays where the site allows them."""

import math
import shlex
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from perfcast.readers.sweep import Event, folder_of
from perfcast.runs.quantities import parse_number
from perfcast.support import slurm
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution
from perfcast.sweeps.folder import JOBS, action, is_cancelled
from perfcast.sweeps.keys import Arguments, Count, Text, Texts, fill, seconds_in, spelt
from perfcast.sweeps.launchers import base, slurm_job
from perfcast.sweeps.launchers.base import Active, Deferred, Interrupted, JobRequest, Recipe, RunState
from perfcast.sweeps.space import Point

SHORTEST_PAUSE, LONGEST_PAUSE, BACK_OFF = 1.0, 60.0, 1.5  # in seconds; the controller serves the whole site
SECONDS_FOR_A_FILE = 60  # NFS may take this long to show a file that another node wrote
SECONDS_AROUND_A_RUN = 60  # what a job may need for its set-up, where the time-out sets its limit
LARGEST_ARRAY = 1000  # by Slurm's default; a site's smaller limit is found by asking

ArrayTask = tuple[str, str]  # a submission's name, and the index in it; "0" for a plain job


class SlurmKeys(base.LauncherKeys):
    nodes: Text | None = None
    tasks: Text | None = None
    cpus_per_task: Text | None = None
    time: Text | None = None
    account: Text | None = None
    partition: Text | None = None
    options: Arguments = []  # noqa: RUF012 (pydantic copies a default)
    setup: Texts = []  # noqa: RUF012
    max_queued: Count = 100

    defining = ("nodes", "tasks", "cpus_per_task", "setup")
    influential = ("partition", "options")
    checked = ("nodes", "tasks", "cpus_per_task", "time", "account", "partition")

    def capacity(self) -> int:
        return self.max_queued

    def request(self, values: Point, seconds: float | None) -> JobRequest:
        counts = {"nodes": self.nodes, "ntasks": self.tasks, "cpus-per-task": self.cpus_per_task}
        given = counts | {"time": self.time, "account": self.account, "partition": self.partition}
        resources = {name: fill(text, values) for name, text in given.items() if text is not None}
        for name, text in resources.items():
            if name in counts and not (text.isdecimal() and int(text) > 0):
                raise PerfcastError(f"--{name} must be a whole number, not {text!r}. Calculate it under [derived].")
        limit = seconds + SECONDS_AROUND_A_RUN if seconds else 0
        if "time" in resources:
            if parse_number(resources["time"]) is not None:
                raise PerfcastError(f'time needs a unit, as in "{resources["time"]}m" for minutes.')
            limit = seconds_in("time", resources["time"])
        if minutes := math.ceil(limit / 60):  # Slurm rounds up too. Doing so first lets more runs share an array.
            resources["time"] = str(minutes)
        flags = [f"--{name}={text}" for name, text in resources.items()] + [fill(text, values) for text in self.options]
        # In set-up lines, values go through variables, which the shell never reads as code.
        lines = [fill(line, {name: f'"${{perfcast_{name}}}"' for name in values}) for line in self.setup]
        used = [name for name in values if any(f"${{perfcast_{name}}}" in line for line in lines)]
        variables = [f"perfcast_{name}={shlex.quote(spelt(values[name]))}" for name in used]
        return JobRequest(tuple(flags), (*variables, *lines), int(resources.get("ntasks", 1)), minutes)


@dataclass
class SlurmLauncher(base.Launcher):
    keys = SlurmKeys
    submit_command = "sbatch"

    _pause: float = SHORTEST_PAUSE
    _largest_batch: int = LARGEST_ARRAY
    _said: set[str] = field(default_factory=set)

    def check(self, recipes: list[Recipe]) -> None:
        if not slurm.has_sbatch():
            raise PerfcastError("there is no sbatch here. Use a login node, or remove [slurm] to run on this machine.")
        for flags in dict.fromkeys(recipe.job.flags for recipe in recipes):
            if (error := slurm.refusal(flags, self.environment)) is None:
                continue
            if error.may_pass:
                return
            problem = f"{' '.join(flags)}: {error}"
            if any(word in str(error).lower() for word in ("invalid", "unrecognized")):  # else nodes may just be down
                raise PerfcastError(f"Slurm refuses {problem}. Correct [slurm].")
            self.notify([Caution(f"Slurm doubts {problem}. Such a job may never start; check [slurm].")])

    def room(self, alike: list[Recipe]) -> int:
        flags, wanted = alike[0].job.flags, min(len(alike), self._largest_batch)
        if self._has_room(flags, wanted):
            return wanted
        # Upwards, so that a full queue, which is the usual case, takes one more question.
        found, tried = 0, 1
        while tried < wanted and self._has_room(flags, tried):
            found, tried = tried, 2 * tried
        return found

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        folders = [self.folder / folder_of(run["run"]) for run, _ in batch]
        for folder, (_, recipe) in zip(folders, batch, strict=True):
            (folder / base.SCRIPT).write_text(slurm_job.run_script(recipe), "utf-8", "surrogateescape")
        submission = self._submission(batch[0][0])
        (self.folder / JOBS).mkdir(exist_ok=True)
        submission.script.write_text(slurm_job.batch_script(folders), "utf-8", "surrogateescape")
        log = f"--output={submission.name}_{'%a' if len(batch) > 1 else 0}.out"
        flags = [*batch[0][1].job.flags, *_array(len(batch)), log, "--no-requeue"]
        try:  # sbatch inherits the lock, so if this driver dies now, the next waits until the job is in the queue
            submission.submit(flags, self.environment, [] if self.lock is None else [self.lock])
        except slurm.SlurmError as error:
            if not (error.may_pass or (error.is_array_limit and len(batch) > 1)):
                remedy = "Correct [slurm], and run the command again. Jobs that it accepted go on"
                raise PerfcastError(f"Slurm refuses a job: {error}. {remedy}.") from error
            self._explain_wait(error)
            if not error.is_silence:  # after silence the job may exist, which `states` finds out
                self._largest_batch = max(len(batch) // 2, 1)
                raise Deferred(f"Slurm refused its job: {error}") from error

    def states(self, runs: list[Event]) -> dict[int, RunState]:
        tasks = {run["run"]: (run["batch"], str(run["index"])) for run in runs}
        try:  # by name, which is known even if sbatch never answered
            listed = slurm.squeue(set(map(self._submission, runs)), ["%j", "%K", "%T", "%r"], "--array", "--states=all")
        except slurm.SlurmError as error:
            self._warn(f"Cannot ask Slurm about the jobs: {error}. They are left alone until it answers.")
            return dict.fromkeys(tasks, Active("unknown, as Slurm does not answer"))
        rows = [((name, index if index.isdecimal() else "0"), state, why) for name, index, state, why in listed]
        active = {task: _active(state, why) for task, state, why in rows if state not in slurm.ENDED}
        ended, peaks = self._accounts({self._submission(run) for run in runs if tasks[run["run"]] not in active})
        ended |= {task: state for task, state, _ in rows}
        return {
            run["run"]: active.get(task) or self._ending(run, ended.get(task), peaks[task])
            for run, task in zip(runs, tasks.values(), strict=True)
        }

    def wait(self, after_change: bool) -> None:
        self._pause = SHORTEST_PAUSE if after_change else min(self._pause * BACK_OFF, LONGEST_PAUSE)
        for _ in range(round(self._pause / SHORTEST_PAUSE)):
            if not is_cancelled(self.folder):
                time.sleep(SHORTEST_PAUSE)

    def cancel(self, runs: list[Event]) -> None:
        try:
            for submission in dict.fromkeys(map(self._submission, runs)):
                submission.cancel()
        except slurm.SlurmError as error:
            raise PerfcastError(f"Cannot cancel the jobs: {error}. Try again on a login node.") from error

    def _submission(self, run: Event) -> slurm.Submission:
        return slurm.Submission(self.folder / JOBS / f"{run['batch']}.sh")

    def _has_room(self, flags: tuple[str, ...], count: int) -> bool:
        """Any other doubt is left to the real submission."""
        error = slurm.refusal([*flags, *_array(count)], self.environment)
        if error and error.is_array_limit and count > 1:
            self._largest_batch = min(self._largest_batch, 2 ** ((count - 1).bit_length() - 1))
            return False
        if error and error.may_pass:
            self._explain_wait(error)
            return False
        return True

    def _explain_wait(self, error: slurm.SlurmError) -> None:
        if error.is_submit_limit:
            advice = "If you have no jobs in the queue, check the account and QOS"
            self._warn(f"Slurm takes no more jobs for now: {error}. The rest follow as others end. {advice}.")
        elif error.is_silence:
            self._warn(f"Slurm does not answer: {error}. Whatever it has not taken is submitted later.")

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.notify([Caution(message)])

    def _accounts(self, submissions: set[slurm.Submission]) -> tuple[dict[ArrayTask, str], defaultdict[ArrayTask, int]]:
        """The final states of tasks, and the peak bytes of one process. Both are empty without accounting."""
        states, peaks = {}, defaultdict[ArrayTask, int](int)
        with suppress(slurm.SlurmError):
            for name, rest, state, memory, program in slurm.sacct(submissions, ["State", "MaxRSS", "JobName"]):
                index, _, step = rest.removeprefix("_").partition(".")
                task, state = (name, index or "0"), state.partition(" ")[0]  # as in "CANCELLED by 1000"
                if not step and state in slurm.ENDED:
                    states[task] = state
                elif step.isdecimal() and not slurm.MPI_DAEMON.fullmatch(program):
                    size = parse_number(f"{memory}i" if memory[-1:].isalpha() else memory)
                    peaks[task] = max(peaks[task], int(size or 0))
        return states, peaks

    def _ending(self, run: Event, state: str | None, max_rss: int) -> RunState:
        folder, submission = self.folder / folder_of(run["run"]), self._submission(run)
        written = slurm_job.record_in(folder)
        if written is None and state is None and submission.job_id is None:
            if submission.may_yet_arrive:
                return Active("submitted, but Slurm has not answered")
            # Only a driver may withdraw it: --status also comes here while a driver is about to submit.
            if self.lock is not None and slurm_job.withdraw(folder):
                return Interrupted("Slurm never took its job", never_began=True)
        if written is None and state in ("COMPLETED", "FAILED"):
            missed = folder / ".missed"  # on disk, so that the wait spans several short commands
            if not missed.exists():
                missed.touch()
            if time.time() - missed.stat().st_mtime < SECONDS_FOR_A_FILE:
                return Active("ended, but its files have not arrived")
        return slurm_job.ending(state or slurm_job.state_seen_by_job(folder), written, max_rss)


def _array(count: int) -> list[str]:
    """One run is a plain job, which a site without arrays takes too."""
    return [f"--array=0-{count - 1}"] if count > 1 else []


def _active(state: str, reason: str) -> Active:
    if state == "REVOKED":
        return Active("on another cluster of the federation")
    if state != "PENDING" or reason == "None":
        return Active(state.lower())
    caution = f"A job is pending ({reason}). If that cannot change, {action('cancel')} and correct [slurm]."
    return Active(f"pending ({reason})", None if reason in slurm.USUAL_WAITS else caution)
