"""Runs as Slurm jobs: an array for the runs that need the same resources."""

import math
import shlex
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from perfcast.readers.sweep import Event, folder_of
from perfcast.runs.quantities import parse_number
from perfcast.support import slurm
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution
from perfcast.sweeps.folder import JOBS, action, is_cancelled
from perfcast.sweeps.keys import Arguments, Count, Text, Texts
from perfcast.sweeps.launchers.base import SCRIPT, Active, Launcher, LauncherKeys, RunState, written_outcome
from perfcast.sweeps.launchers.slurm_job import array_script, ending, run_script
from perfcast.sweeps.recipe import JobRequest, Recipe, fill, seconds_in, spelt
from perfcast.sweeps.space import Point

LARGEST_ARRAY = 1000  # Slurm's default limit
SHORTEST_PAUSE, LONGEST_PAUSE, BACK_OFF = 1.0, 60.0, 1.5  # in seconds; the controller serves the whole site
SECONDS_FOR_A_FILE = 60  # NFS may take this long to show a file that another node wrote
SECONDS_AROUND_A_RUN = 60  # what a job may need for its set-up, where the time-out sets its limit
ENDED = frozenset(
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"]
) | {"REVOKED"}

ArrayTask = tuple[str, str]  # an array's name, and the index in it


class SlurmKeys(LauncherKeys):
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


class SlurmLauncher(Launcher):
    keys = SlurmKeys
    submit_command = "sbatch"
    _pause = SHORTEST_PAUSE

    def check(self, recipes: list[Recipe]) -> None:
        if not slurm.has_sbatch():
            raise PerfcastError("there is no sbatch here. Use a login node, or remove [slurm] to run on this machine.")
        for flags in dict.fromkeys(recipe.job.flags for recipe in recipes):
            if (reason := slurm.refusal("#!/bin/sh\ntrue\n", flags, self.environment)) is not None:
                problem = f"{' '.join(flags)}: {reason}"
                if "invalid" in reason.lower() or "unrecognized" in reason.lower():  # otherwise nodes may just be down
                    raise PerfcastError(f"Slurm refuses {problem}. Correct [slurm].")
                self.notify([Caution(f"Slurm doubts {problem}. Such a job may never start; check [slurm].")])

    def batches(self, recipes: list[Recipe]) -> list[list[Recipe]]:
        alike = defaultdict(list)
        for recipe in recipes:
            alike[recipe.job.flags].append(recipe)
        return [same[at : at + LARGEST_ARRAY] for same in alike.values() for at in range(0, len(same), LARGEST_ARRAY)]

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        folders = [self.folder / folder_of(run["run"]) for run, _ in batch]
        for folder, (_, recipe) in zip(folders, batch, strict=True):
            (folder / SCRIPT).write_text(run_script(recipe), "utf-8", "surrogateescape")
        name, flags = batch[0][0]["batch"], batch[0][1].job.flags
        (self.folder / JOBS).mkdir(exist_ok=True)
        self._script(name).write_text(array_script(folders), "utf-8", "surrogateescape")
        own = [f"--job-name={name}", f"--array=0-{len(batch) - 1}", f"--output={name}_%a.out", "--no-requeue"]
        try:  # sbatch inherits the lock, so if this driver dies now, the next waits until the job is in the queue
            slurm.submit(self._script(name), [*flags, *own], self.environment, [] if self.lock is None else [self.lock])
        except slurm.SlurmError as error:
            remedy = "Correct [slurm], or lower its max_queued, and run the command again"
            raise PerfcastError(f"Slurm refuses a job: {error}. {remedy}. Jobs that it accepted go on.") from error

    def states(self, runs: list[Event]) -> dict[int, RunState]:
        tasks = {run["run"]: (run["batch"], str(run["index"])) for run in runs}
        names = {name for name, _ in tasks.values()}  # known even if the driver died before sbatch answered
        try:
            rows = slurm.squeue(names, ["%j", "%K", "%T", "%r"], "--all", "--array", "--states=all") if runs else []
        except slurm.SlurmError as error:
            self.notify([Caution(f"Cannot ask Slurm about the jobs: {error}. They are left alone until it answers.")])
            return dict.fromkeys(tasks, Active("unknown, as Slurm does not answer"))
        active = {(name, index): _active(state, why) for name, index, state, why in rows if state not in ENDED}
        ended, peaks = self._accounts({task[0] for task in tasks.values() if task not in active})
        ended |= {(name, index): state for name, index, state, _ in rows}
        return {run: active.get(task) or self._ending(run, ended.get(task), peaks[task]) for run, task in tasks.items()}

    def wait(self, after_change: bool) -> None:
        self._pause = SHORTEST_PAUSE if after_change else min(self._pause * BACK_OFF, LONGEST_PAUSE)
        for _ in range(round(self._pause / SHORTEST_PAUSE)):
            if not is_cancelled(self.folder):
                time.sleep(SHORTEST_PAUSE)

    def cancel(self, runs: list[Event]) -> None:
        try:
            for name in dict.fromkeys(run["batch"] for run in runs):
                slurm.scancel(name)
        except slurm.SlurmError as error:
            raise PerfcastError(f"Cannot cancel the jobs: {error}. Try again on a login node.") from error

    def _script(self, name: str) -> Path:
        return self.folder / JOBS / f"{name}.sh"

    def _accounts(self, arrays: set[str]) -> tuple[dict[ArrayTask, str], defaultdict[ArrayTask, int]]:
        """The final states of tasks, and the peak bytes of their steps. Both are empty without accounting."""
        names = {identifier: name for name in arrays if (identifier := slurm.job_id(self._script(name)))}
        states, peaks = {}, defaultdict[ArrayTask, int](int)
        with suppress(slurm.SlurmError):
            for identifier, state, memory in slurm.sacct(names, ["JobID", "State", "MaxRSS"]) if names else []:
                job, _, step = identifier.partition(".")
                array, _, index = job.partition("_")
                task, state = (names.get(array, ""), index), state.partition(" ")[0]  # as in "CANCELLED by 1000"
                if not step and state in ENDED:
                    states[task] = state
                elif step.isdecimal():
                    size = parse_number(f"{memory}i" if memory[-1:].isalpha() else memory)
                    peaks[task] = max(peaks[task], int(size or 0))
        return states, peaks

    def _ending(self, run: int, state: str | None, max_rss: int) -> RunState:
        folder = self.folder / folder_of(run)
        written = written_outcome(folder)
        if written is None and state in ("COMPLETED", "FAILED"):
            missed = folder / ".missed"  # on disk, so that the wait spans several short commands
            if not missed.exists():
                missed.touch()
            if time.time() - missed.stat().st_mtime < SECONDS_FOR_A_FILE:
                return Active("ended, but its files have not arrived")
        return ending(state, written, max_rss)


def _active(state: str, reason: str) -> Active:
    if state != "PENDING" or reason == "None":
        return Active(state.lower())
    caution = f"A job is pending ({reason}). If that cannot change, {action('cancel')} and correct [slurm]."
    return Active(f"pending ({reason})", None if reason in ("Priority", "Resources") else caution)
