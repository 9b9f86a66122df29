"""Runs as Slurm jobs, in arrays. A job writes its own outcome, so it needs neither Python nor accounting."""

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
from perfcast.sweeps.keys import Arguments, Count, Text, Texts, fill, seconds_in, spelt
from perfcast.sweeps.launchers import base
from perfcast.sweeps.launchers.base import Active, Interrupted, JobRequest, Recipe, RunOutcome, RunState
from perfcast.sweeps.launchers.supervisor import SECONDS_TO_END
from perfcast.sweeps.space import Point

SHORTEST_PAUSE, LONGEST_PAUSE, BACK_OFF = 1.0, 60.0, 1.5  # in seconds; the controller serves the whole site
SECONDS_FOR_A_FILE = 60  # NFS may take this long to show a file that another node wrote
SECONDS_AROUND_A_RUN = 60  # what a job may need for its set-up, where the time-out sets its limit
SECONDS_BEFORE_A_SCRIPT = 10  # a job's clock starts this much earlier than its script's, at most
_SIGNALLED = 128  # the shell adds this to the number of the signal that ended a command
_TIMED_OUT = (124, 137)  # the exit codes of `timeout`, after SIGTERM and after SIGKILL
LOG = "job.txt"  # what the set-up lines print
ENDED = frozenset(
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"]
) | {"REVOKED"}

ArrayTask = tuple[str, str]  # an array's name, and the index in it

# The run goes in the background because bash holds back a trap until a command in the foreground has ended.
_SCRIPT = """\
#!/bin/bash
perfcast_now() {{ local now=${{EPOCHREALTIME:-$(date +%s.%6N)}}; perfcast_clock=${{now//[.,]/}}; }}
perfcast_record() {{
    trap '' TERM
    trap - EXIT
    perfcast_now
    local kibibytes=
    [ ! -s "$perfcast_folder/.peak" ] || kibibytes=$(tail -n 1 "$perfcast_folder/.peak" | tr -cd 0-9)
    printf '{{"end": "%s", "exit_code": %d, "microseconds": %d, "job_seconds": %d, "kibibytes": %d, %s}}\\n' \\
        "$1" "$2" $((perfcast_clock - ${{perfcast_start:-$perfcast_clock}})) $SECONDS "${{kibibytes:-0}}" \\
        '"timeout": {timeout}, "limit": {limit}' >"$perfcast_folder/{outcome}"
    exit "$2"
}}
perfcast_folder=$PWD
trap 'perfcast_record terminated 143' TERM
trap 'perfcast_record setup $?' EXIT
set -e
{setup}
set +eu
cd "$perfcast_folder"
{exports}
perfcast_peak=()
{peak}
for ((perfcast_turn = 0; perfcast_turn < {warmups}; perfcast_turn++)); do
    (cd {warmup} && {command} </dev/null >{output} 2>{errors}) &
    wait $!
done
perfcast_now
perfcast_start=$perfcast_clock
"${{perfcast_peak[@]}}" {command} </dev/null >{output} 2>{errors} &
wait $!
perfcast_record exited $?
"""
_ARRAY = '#!/bin/bash\nfolders=(\n{folders}\n)\ncd "${{folders[$SLURM_ARRAY_TASK_ID]}}" && exec bash {script} &>{log}\n'
_PEAK = "if /usr/bin/time -f %M true &>/dev/null; then perfcast_peak=(/usr/bin/time -f %M -o .peak); fi"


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


class SlurmLauncher(base.Launcher):
    keys = SlurmKeys
    submit_command = "sbatch"
    largest_batch = 1000  # Slurm's default limit for an array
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

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        folders = [self.folder / folder_of(run["run"]) for run, _ in batch]
        for folder, (_, recipe) in zip(folders, batch, strict=True):
            (folder / base.SCRIPT).write_text(_run_script(recipe), "utf-8", "surrogateescape")
        name, flags = batch[0][0]["batch"], batch[0][1].job.flags
        (self.folder / JOBS).mkdir(exist_ok=True)
        quoted = "\n".join(f"    {shlex.quote(str(folder))}" for folder in folders)
        array = _ARRAY.format(folders=quoted, script=base.SCRIPT, log=LOG)
        self._script(name).write_text(array, "utf-8", "surrogateescape")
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
        written = base.written_outcome(folder)
        if written is None and state in ("COMPLETED", "FAILED"):
            missed = folder / ".missed"  # on disk, so that the wait spans several short commands
            if not missed.exists():
                missed.touch()
            if time.time() - missed.stat().st_mtime < SECONDS_FOR_A_FILE:
                return Active("ended, but its files have not arrived")
        return ending(state, written, max_rss)


def ending(state: str | None, written: Event | None, max_rss: int = 0) -> RunState:
    """`state` is None once Slurm has forgotten the job. Slurm's exit code is not used, since a time-out has 0:0."""
    cause = f"Slurm says {state}" if state else "its job is gone"
    if written is None:
        if state in ("TIMEOUT", "OUT_OF_MEMORY"):
            return RunOutcome(timed_out=True) if state == "TIMEOUT" else RunOutcome(problem="out of memory")
        return Interrupted(cause if state not in ("COMPLETED", "FAILED") else "it could not write its outcome")
    code, seconds = written["exit_code"], written["microseconds"] / 1e6 or None
    if written["end"] == "setup":
        return RunOutcome(code, problem=f"a set-up line stopped the job; {LOG} says why")
    if written["end"] == "exited" and code == 0 and state in (None, "COMPLETED"):
        return RunOutcome(0, seconds, max(1024 * written["kibibytes"], max_rss) or None)
    if code in _TIMED_OUT and 0 < written["timeout"] <= (seconds or 0):
        return RunOutcome(seconds=written["timeout"], timed_out=True)
    at_limit = written["limit"] and written["job_seconds"] >= written["limit"] - SECONDS_BEFORE_A_SCRIPT
    if state == "TIMEOUT" or (state is None and at_limit and code > _SIGNALLED):
        return RunOutcome(seconds=seconds, timed_out=True)
    if state == "OUT_OF_MEMORY":
        return RunOutcome(code, seconds, problem="out of memory")
    if written["end"] == "terminated" or state not in (None, "COMPLETED", "FAILED"):
        return Interrupted(cause)
    return RunOutcome(_SIGNALLED - code if _SIGNALLED < code <= _SIGNALLED + 64 else code, seconds)


def _run_script(recipe: Recipe) -> str:
    limiter = ["timeout", "-k", str(SECONDS_TO_END), str(recipe.timeout)] if recipe.timeout else []
    return _SCRIPT.format(
        setup="\n".join(recipe.job.setup),
        exports="\n".join(f"export {name}={shlex.quote(value)}" for name, value in recipe.environment.items()),
        peak="" if recipe.uses_srun else _PEAK,
        # Through env, so that a name such as `time` means the program, as it does in a local run.
        command=shlex.join([*(limiter or ["env"]), *recipe.arguments]),
        timeout=recipe.timeout or 0,
        limit=60 * recipe.job.minutes,
        warmups=recipe.warmups,
        warmup=base.WARMUP,
        output=base.OUTPUT,
        errors=base.ERRORS,
        outcome=base.OUTCOME,
    )


def _active(state: str, reason: str) -> Active:
    if state != "PENDING" or reason == "None":
        return Active(state.lower())
    caution = f"A job is pending ({reason}). If that cannot change, {action('cancel')} and correct [slurm]."
    return Active(f"pending ({reason})", None if reason in ("Priority", "Resources") else caution)
