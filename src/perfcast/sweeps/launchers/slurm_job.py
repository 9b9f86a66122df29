"""A Slurm job's script, and how the job ended. It writes its own outcome, so it needs neither Python nor accounting."""

import shlex
from pathlib import Path

from perfcast.readers.sweep import Event
from perfcast.sweeps.launchers.base import ERRORS, OUTCOME, OUTPUT, SCRIPT, WARMUP, Interrupted, RunOutcome, RunState
from perfcast.sweeps.launchers.supervisor import SECONDS_TO_END
from perfcast.sweeps.recipe import Recipe

LOG = "job.txt"  # what the set-up lines print
SECONDS_BEFORE_A_SCRIPT = 10  # a job's clock starts this much earlier than its script's, at most
_SIGNALLED = 128  # the shell adds this to the number of the signal that ended a command
_TIMED_OUT = (124, 137)  # the exit codes of `timeout`, after SIGTERM and after SIGKILL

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
        warmup=WARMUP,
        output=OUTPUT,
        errors=ERRORS,
        outcome=OUTCOME,
    )


def array_script(folders: list[Path]) -> str:
    quoted = "\n".join(f"    {shlex.quote(str(folder))}" for folder in folders)
    return (
        f'#!/bin/bash\nfolders=(\n{quoted}\n)\ncd "${{folders[$SLURM_ARRAY_TASK_ID]}}" && exec bash {SCRIPT} &>{LOG}\n'
    )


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
