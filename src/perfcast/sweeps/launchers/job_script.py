"""A run's job script, and what its record means. The job needs neither Python nor accounting."""

import shlex
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from perfcast.readers.sweep import Event
from perfcast.sweeps.launchers import base
from perfcast.sweeps.launchers.base import Interrupted, JobRequest, Recipe, RunOutcome, RunState
from perfcast.sweeps.launchers.supervisor import SECONDS_TO_END

SECONDS_BEFORE_A_SCRIPT = 10  # a job's clock starts this much earlier than its script's, at most
SECONDS_BEFORE_SIGTERM = 2  # Slurm and LSF send SIGCONT just before they end a job, and that is no resumption
SECONDS_BETWEEN_BEATS = 10  # a job touches its claim, which shows that it lives even if the scheduler's list lacks it
_SIGNALLED = 128  # the shell adds this to the number of the signal that ended a command
_TIMED_OUT = (124, 137)  # the exit codes of `timeout`, after SIGTERM and after SIGKILL
BY_ITSELF = ("COMPLETED", "FAILED")  # the states of a job that the scheduler did not end
_ENDING_SIGNALS = "TERM INT USR2 ALRM HUP"  # LSF begins with INT, or at the limit with USR2; Flux with ALRM or HUP
_RECORDED = {"end", "exit_code", "microseconds", "job_seconds", "kibibytes", "timeout", "limit"}
LOG = "job.txt"  # what the set-up lines print
CLAIM = ".claim"  # whoever makes this folder first decides: the job runs, or the driver withdraws it
LAST_STATE = ".state"  # the job's state and reason as its script ended, for when Slurm has forgotten them

# The run goes in the background because bash holds back a trap until a command in the foreground has ended.
_SCRIPT = """\
#!/bin/bash
perfcast_now() {{ local now=${{EPOCHREALTIME:-$(date +%s.%6N)}}; perfcast_clock=${{now//[.,]/}}; }}
perfcast_record() {{
    trap '' {signals}
    trap - EXIT
    set +eu
    perfcast_now
    local kibibytes=
    [ ! -s "$perfcast_folder/.peak" ] || kibibytes=$(tail -n 1 "$perfcast_folder/.peak" | tr -cd 0-9)
    printf '{{"end": "%s", "exit_code": %d, "microseconds": %d, "job_seconds": %d, "kibibytes": %d, %s}}\\n' \\
        "$1" "$2" $((perfcast_clock - ${{perfcast_start:-$perfcast_clock}})) $SECONDS "${{kibibytes:-0}}" \\
        '"timeout": {timeout}, "limit": {limit}, "resumed_at": '${{perfcast_resumed:--1}} >"$perfcast_folder/{outcome}"
    {epilogue}
    exit "$2"
}}
perfcast_folder=$PWD
(while sleep {beat} && kill -0 $$; do touch -c {claim}; done &) </dev/null &>/dev/null
{prologue}
trap 'perfcast_record terminated 143' {signals}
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
trap 'perfcast_resumed=${{perfcast_resumed:-$SECONDS}}' CONT
perfcast_now
perfcast_start=$perfcast_clock
"${{perfcast_peak[@]}}" {command} </dev/null >{output} 2>{errors} &
while wait $!; perfcast_code=$?; [ -n "$perfcast_resumed" ] && kill -0 $! 2>/dev/null; do :; done
perfcast_record exited $perfcast_code
"""
_BATCH = """\
#!/bin/bash
{directives}
folders=(
{folders}
)
cd "${{folders[{index}]}}" && mkdir {claim} && exec bash {script} &>{log}
"""
_PEAK = "if /usr/bin/time -f %M true &>/dev/null; then perfcast_peak=(/usr/bin/time -f %M -o .peak); fi"


@dataclass(frozen=True)
class JobWrapper:
    """The scripts of a job, given what differs between schedulers."""

    folder_variable: str | None = None  # in which a job script finds the folder that it was submitted from
    prologue: str = ""  # bash, before the set-up lines
    epilogue: str = ""  # bash, after the record is written
    array_index: str = "0"  # bash, for a job's place in its array

    def sees_tasks(self, recipe: Recipe) -> bool:
        """Whether they descend from the command, so that its peak memory is theirs. Many an mpiexec asks a daemon."""
        return not recipe.is_launched

    def run_script(self, recipe: Recipe) -> str:
        limiter = ["timeout", "-k", str(SECONDS_TO_END), str(recipe.timeout)] if recipe.timeout else []
        exports = [f"export {name}={shlex.quote(value)}" for name, value in recipe.environment.items()]
        if recipe.job.directives and self.folder_variable:
            exports.append(f'export {self.folder_variable}="$perfcast_folder"')
        return _SCRIPT.format(
            prologue=self.prologue,
            epilogue=self.epilogue,
            signals=_ENDING_SIGNALS,
            beat=SECONDS_BETWEEN_BEATS,
            claim=CLAIM,
            setup="\n".join(recipe.job.setup),
            exports="\n".join(exports),
            # Nobody knows how the user's own script starts its tasks.
            peak=_PEAK if self.sees_tasks(recipe) and not recipe.job.directives else "",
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

    def batch_script(self, folders: list[Path], job: JobRequest) -> str:
        """For an array with a task for each folder, or a plain job for one."""
        return _BATCH.format(
            directives="\n".join(job.directives),
            folders="\n".join(f"    {_on_one_line(str(folder))}" for folder in folders),
            index=self.array_index if len(folders) > 1 else "0",
            claim=CLAIM,
            script=base.SCRIPT,
            log=LOG,
        )


def _on_one_line(text: str) -> str:
    """Quoted for bash. A scheduler would take a line of it that looks like a directive for one."""
    return shlex.quote(text).replace("\n", r"'$'\n''")


def directives_in(script: str) -> tuple[str, ...]:
    """The comments before the first command, where every scheduler looks. To bash they stay comments."""
    head = takewhile(lambda line: line.lstrip(" \t").startswith("#") or not line.strip(), script.split("\n"))
    return tuple(line.removesuffix("\r") for line in head if line.strip() and not line.startswith("#!"))


def withdraw(folder: Path) -> bool:
    """Make sure that no job will run here. False if one has begun."""
    try:
        (folder / CLAIM).mkdir()
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def record_in(folder: Path) -> Event | None:
    """None too if the program wrote a file of that name, and the job did not live to replace it."""
    written = base.written_outcome(folder) or {}
    return written if written.keys() >= _RECORDED else None


def state_seen_by_job(folder: Path) -> str | None:
    """The final state that follows from what Slurm told the job."""
    file = folder / LAST_STATE
    match file.read_text(errors="replace").split() if file.exists() else []:
        case [_, "TimeLimit"]:
            return "TIMEOUT"
        case [_, "OutOfMemory"]:
            return "OUT_OF_MEMORY"
        case ["RUNNING", *_]:
            return "COMPLETED"
        case ["COMPLETING" | "CANCELLED", *_]:
            return "CANCELLED"
    return None


def ending(scheduler: str, state: str | None, written: Event | None, max_rss: int = 0) -> RunState:
    """`state` is None if nobody knows it. The job's exit code is not used, since Slurm gives a time-out 0:0."""
    cause = f"{scheduler} says {state}" if state else "its job is gone"
    if written is None:
        if state in ("TIMEOUT", "OUT_OF_MEMORY"):
            return RunOutcome(timed_out=True) if state == "TIMEOUT" else RunOutcome(problem="out of memory")
        return Interrupted(cause if state not in BY_ITSELF else "it could not write its outcome")
    code, seconds = written["exit_code"], written["microseconds"] / 1e6 or None
    if written["end"] == "setup" and state in (None, *BY_ITSELF, "OUT_OF_MEMORY"):
        return RunOutcome(code, problem=f"a set-up line stopped the job; {LOG} says why")
    resumed = written.get("resumed_at", -1)  # on the script's clock; the first release did not write it
    if 0 <= resumed < written["job_seconds"] - SECONDS_BEFORE_SIGTERM or (resumed >= 0 and state in BY_ITSELF):
        return base.SUSPENDED
    if code in _TIMED_OUT and 0 < written["timeout"] <= (seconds or 0):
        return RunOutcome(seconds=written["timeout"], timed_out=True)
    # Even with exit code 0, since a program may catch SIGTERM, save its state and return.
    at_limit = written["limit"] and written["job_seconds"] >= written["limit"] - SECONDS_BEFORE_A_SCRIPT
    is_unexplained = state is None or (state == "FAILED" and written["end"] == "terminated")  # as by an older PBS
    if state == "TIMEOUT" or (is_unexplained and at_limit):
        return RunOutcome(seconds=seconds, timed_out=True)
    if state == "OUT_OF_MEMORY":
        return RunOutcome(code, seconds, problem="out of memory")
    if written["end"] != "exited" or resumed >= 0 or state not in (None, *BY_ITSELF):
        return Interrupted(cause)
    if code == 0 and state != "FAILED":
        return RunOutcome(0, seconds, max(1024 * written["kibibytes"], max_rss) or None)
    return RunOutcome(_SIGNALLED - code if _SIGNALLED < code <= _SIGNALLED + 64 else code, seconds)
