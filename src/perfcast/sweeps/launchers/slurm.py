"""Runs as Slurm jobs, in arrays where the site allows them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from perfcast.readers.sweep import Event
from perfcast.runs.quantities import parse_number
from perfcast.support import slurm
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution
from perfcast.sweeps.folder import action
from perfcast.sweeps.launchers.base import Active, Deferred, JobRequest, Recipe, RunState
from perfcast.sweeps.launchers.job_script import LAST_STATE, JobWrapper
from perfcast.sweeps.launchers.jobs import JobKeys, JobLauncher

LARGEST_ARRAY = 1000  # by Slurm's default; a site's smaller limit is found by asking

ArrayTask = tuple[str, str]  # a submission's name, and the index in it; "0" for a plain job

_FLAGS = {"tasks": "ntasks", "cpus_per_task": "cpus-per-task"}  # the others have the names of their keys
_PROLOGUE = """\
perfcast_squeue=$(command -v squeue) perfcast_job=$SLURM_JOB_ID
[ -z "$SLURM_ARRAY_JOB_ID" ] || perfcast_job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
# srun inherits --export=NONE from the job, and in Slurm 22.05 and 23.02 does not inherit --cpus-per-task.
export SLURM_EXPORT_ENV=ALL
unset SRUN_EXPORT_ENV
[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK"""
_EPILOGUE = f"""\
timeout 10 "$perfcast_squeue" --noheader --all --local --states=all --format='%T %r' --jobs="$perfcast_job" \\
        >"$perfcast_folder/{LAST_STATE}" 2>/dev/null"""


class _SlurmWrapper(JobWrapper):
    def sees_tasks(self, recipe: Recipe) -> bool:
        return not recipe.uses_srun


_WRAPPER = _SlurmWrapper("SLURM_SUBMIT_DIR", _PROLOGUE, _EPILOGUE, "$SLURM_ARRAY_TASK_ID")


class SlurmKeys(JobKeys):
    def flags(self, resources: dict[str, str]) -> list[str]:
        return [f"--{_FLAGS.get(name, name)}={text}" for name, text in resources.items()]


@dataclass
class SlurmLauncher(JobLauncher):
    keys = SlurmKeys
    submit_command = "sbatch"
    title, table = "Slurm", "slurm"
    may_list_late = False

    _largest_batch: int = LARGEST_ARRAY

    def check(self, recipes: list[Recipe]) -> None:
        if not slurm.has_sbatch():
            raise self._missing("sbatch")
        for job in {(recipe.job.flags, recipe.job.directives): recipe.job for recipe in recipes}.values():
            if (error := self._refusal(job)) is None:
                continue
            if error.may_pass:
                return
            problem = f"{' '.join(job.flags) or 'the job'}: {error}"
            if any(word in str(error).lower() for word in ("invalid", "unrecognized")):  # else nodes may just be down
                raise PerfcastError(f"Slurm refuses {problem}. Correct {self._origin}.")
            self.notify([Caution(f"Slurm doubts {problem}. Such a job may never start; check {self._origin}.")])

    def room(self, alike: list[Recipe]) -> int:
        job, wanted = alike[0].job, min(len(alike), self._largest_batch)
        if self._has_room(job, wanted):
            return wanted
        # Upwards, so that a full queue, which is the usual case, takes one more question.
        found, tried = 0, 1
        while tried < wanted and self._has_room(job, tried):
            found, tried = tried, 2 * tried
        return found

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        self._write_scripts(batch, _WRAPPER)
        submission = self._submission(batch[0][0])
        log = f"--output={submission.name}_{'%a' if len(batch) > 1 else 0}.out"
        flags = [*batch[0][1].job.flags, *_array(len(batch)), log, "--no-requeue"]
        try:
            submission.submit(flags, self.environment, self._inherited)
        except slurm.SlurmError as error:
            if not (error.may_pass or (error.is_array_limit and len(batch) > 1)):
                raise self._refused(error) from error
            self._explain_wait(error)
            if not error.is_silence:  # after silence the job may exist, which `states` finds out
                self._largest_batch = max(len(batch) // 2, 1)
                raise Deferred(f"Slurm refused its job: {error}") from error

    def states(self, runs: list[Event]) -> dict[int, RunState]:
        tasks = {run["run"]: (run["batch"], str(run["index"])) for run in runs}
        try:  # by name, which is known even if sbatch never answered
            listed = slurm.squeue(set(map(self._submission, runs)), ["%j", "%K", "%T", "%r"], "--array", "--states=all")
        except slurm.SlurmError as error:
            return self._unknown(runs, error)
        rows = [((name, index if index.isdecimal() else "0"), state, why) for name, index, state, why in listed]
        active = {task: _active(state, why, self._origin) for task, state, why in rows if state not in slurm.ENDED}
        ended, peaks = self._accounts({self._submission(run) for run in runs if tasks[run["run"]] not in active})
        ended |= {task: state for task, state, _ in rows}
        return {
            run["run"]: active.get(task) or self._ending(run, self._submission(run), ended.get(task), peaks[task])
            for run, task in zip(runs, tasks.values(), strict=True)
        }

    def cancel(self, runs: list[Event]) -> None:
        try:
            for submission in dict.fromkeys(map(self._submission, runs)):
                submission.cancel()
        except slurm.SlurmError as error:
            raise self._not_cancelled(error) from error

    def _submission(self, run: Event) -> slurm.Submission:
        return slurm.Submission(self._script_of(run))

    def _refusal(self, job: JobRequest, count: int = 1) -> slurm.SlurmError | None:
        script = "\n".join(["#!/bin/sh", *job.directives, ""]).encode(errors="replace").decode()
        return slurm.refusal([*job.flags, *_array(count)], self.environment, script)

    def _has_room(self, job: JobRequest, count: int) -> bool:
        """Any other doubt is left to the real submission."""
        error = self._refusal(job, count)
        if error and error.is_array_limit and count > 1:
            self._largest_batch = min(self._largest_batch, 2 ** ((count - 1).bit_length() - 1))
            return False
        if error and error.may_pass:
            self._explain_wait(error)
            return False
        return True

    def _explain_wait(self, error: slurm.SlurmError) -> None:
        if error.is_submit_limit:
            self._warn_of_full_queue(error)
        elif error.is_silence:
            self._warn_of_silence(error)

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


def _array(count: int) -> list[str]:
    """One run is a plain job, which a site without arrays takes too."""
    return [f"--array=0-{count - 1}"] if count > 1 else []


def _active(state: str, reason: str, origin: str) -> Active:
    if state == "REVOKED":
        return Active("on another cluster of the federation")
    if state != "PENDING" or reason == "None":
        return Active(state.lower())
    caution = f"A job is pending ({reason}). If that cannot change, {action('cancel')} and correct {origin}."
    return Active(f"pending ({reason})", None if reason in slurm.USUAL_WAITS else caution)
