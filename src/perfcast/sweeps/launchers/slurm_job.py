"""A run's job script, and what its record means. The job needs neither Python nor accounting."""

import shlex
from pathlib import Path

from perfcast.readers.sweep import Event
from perfcast.sweeps.launchers import base
from perfcast.sweeps.launchers.base import Interrupted, Recipe, RunOutcome, RunState
from perfcast.sweeps.launchers.supervisor import SECONDS_TO_END

SECONDS_BEFORE_A_SCRIPT = 10  # a job's clock starts this much earlier than its script's, at most
SECONDS_BEFORE_SIGTERM = 2  # Slurm sends SIGCONT just before it ends a job, and that is no resumption
_SIGNALLED = 128  # the shell adds this to the number of the signal that ended a command
_TIMED_OUT = (124, 137)  # the exit codes of `timeout`, after SIGTERM and after SIGKILL
_BY_ITSELF = ("COMPLETED", "FAILED")  # the states of a job that Slurm did not end
_RECORDED = {"end", "exit_code", "microseconds", "job_seconds", "kibibytes", "timeout", "limit"}
LOG = "job.txt"  # what the set-up lines print
CLAIM = ".claim"  # whoever makes this folder first decides: the job runs, or the driver withdraws it
LAST_STATE = ".state"  # the job's state and reason as its script ended, for when Slurm has forgotten them

# The run goes in the background because bash holds back a trap until a command in the foreground has ended.
_SCRIPT = """\
#!/bin/bash
perfcast_now() {{ local now=${{EPOCHREALTIME:-$(date +%s.%6N)}}; perfcast_clock=${{now//[.,]/}}; }}
perfcast_record() {{
    trap '' TERM
    trap - EXIT
    set +eu
    perfcast_now
    local kibibytes=
    [ ! -s "$perfcast_folder/.peak" ] || kibibytes=$(tail -n 1 "$perfcast_folder/.peak" | tr -cd 0-9)
    printf '{{"end": "%s", "exit_code": %d, "microseconds": %d, "job_seconds": %d, "kibibytes": %d, %s}}\\n' \\
        "$1" "$2" $((perfcast_clock - ${{perfcast_start:-$perfcast_clock}})) $SECONDS "${{kibibytes:-0}}" \\
        '"timeout": {timeout}, "limit": {limit}, "resumed_at": '${{perfcast_resumed:--1}} >"$perfcast_folder/{outcome}"
    timeout 10 "$perfcast_squeue" --noheader --all --local --states=all --format='%T %r' --jobs="$perfcast_job" \\
        >"$perfcast_folder/{last_state}" 2>/dev/null
    exit "$2"
}}
perfcast_folder=$PWD perfcast_squeue=$(command -v squeue) perfcast_job=$SLURM_JOB_ID
[ -z "$SLURM_ARRAY_JOB_ID" ] || perfcast_job=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
# srun inherits --export=NONE from the job, and in Slurm 22.05 and 23.02 does not inherit --cpus-per-task.
export SLURM_EXPORT_ENV=ALL
unset SRUN_EXPORT_ENV
[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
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
trap 'perfcast_resumed=${{perfcast_resumed:-$SECONDS}}' CONT
perfcast_now
perfcast_start=$perfcast_clock
"${{perfcast_peak[@]}}" {command} </dev/null >{output} 2>{errors} &
while wait $!; perfcast_code=$?; [ -n "$perfcast_resumed" ] && kill -0 $! 2>/dev/null; do :; done
perfcast_record exited $perfcast_code
"""
_BATCH = """\
#!/bin/bash
folders=(
{folders}
)
cd "${{folders[{index}]}}" && mkdir {claim} && exec bash {script} &>{log}
"""
_PEAK = "if /usr/bin/time -f %M true &>/dev/null; then perfcast_peak=(/usr/bin/time -f %M -o .peak); fi"


def run_script(recipe: Recipe) -> str:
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
        last_state=LAST_STATE,
    )


def batch_script(folders: list[Path]) -> str:
    """For an array with a task for each folder, or a plain job for one."""
    quoted = "\n".join(f"    {shlex.quote(str(folder))}" for folder in folders)
    index = "$SLURM_ARRAY_TASK_ID" if len(folders) > 1 else "0"
    return _BATCH.format(folders=quoted, index=index, claim=CLAIM, script=base.SCRIPT, log=LOG)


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


def ending(state: str | None, written: Event | None, max_rss: int = 0) -> RunState:
    """`state` is None if nobody knows it. Slurm's exit code is not used, since a time-out has 0:0."""
    cause = f"Slurm says {state}" if state else "its job is gone"
    if written is None:
        if state in ("TIMEOUT", "OUT_OF_MEMORY"):
            return RunOutcome(timed_out=True) if state == "TIMEOUT" else RunOutcome(problem="out of memory")
        return Interrupted(cause if state not in _BY_ITSELF else "it could not write its outcome")
    code, seconds = written["exit_code"], written["microseconds"] / 1e6 or None
    if written["end"] == "setup" and state in (None, *_BY_ITSELF, "OUT_OF_MEMORY"):
        return RunOutcome(code, problem=f"a set-up line stopped the job; {LOG} says why")
    resumed = written.get("resumed_at", -1)  # on the script's clock; the first release did not write it
    if 0 <= resumed < written["job_seconds"] - SECONDS_BEFORE_SIGTERM or (resumed >= 0 and state in _BY_ITSELF):
        return base.SUSPENDED
    if code in _TIMED_OUT and 0 < written["timeout"] <= (seconds or 0):
        return RunOutcome(seconds=written["timeout"], timed_out=True)
    # Even with exit code 0, since a program may catch SIGTERM, save its state and return.
    at_limit = written["limit"] and written["job_seconds"] >= written["limit"] - SECONDS_BEFORE_A_SCRIPT
    if state == "TIMEOUT" or (state is None and at_limit):
        return RunOutcome(seconds=seconds, timed_out=True)
    if state == "OUT_OF_MEMORY":
        return RunOutcome(code, seconds, problem="out of memory")
    if written["end"] != "exited" or resumed >= 0 or state not in (None, *_BY_ITSELF):
        return Interrupted(cause)
    if code == 0 and state != "FAILED":
        return RunOutcome(0, seconds, max(1024 * written["kibibytes"], max_rss) or None)
    return RunOutcome(_SIGNALLED - code if _SIGNALLED < code <= _SIGNALLED + 64 else code, seconds)
