"""The shell scripts of a Slurm job. A job writes its own outcome, so it needs neither Python nor accounting."""

import shlex
from pathlib import Path

from perfcast.sweeps.launcher import ERRORS, OUTCOME, OUTPUT, SCRIPT, WARMUP, Recipe
from perfcast.sweeps.supervisor import SECONDS_TO_END

LOG = "job.txt"  # what the set-up lines print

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
        setup="\n".join(recipe.setup),
        exports="\n".join(f"export {name}={shlex.quote(value)}" for name, value in recipe.environment.items()),
        peak="" if recipe.uses_srun else _PEAK,
        # Through env, so that a name such as `time` means the program, as it does in a local run.
        command=shlex.join([*(limiter or ["env"]), *recipe.arguments]),
        timeout=recipe.timeout or 0,
        limit=60 * int(recipe.resources.get("time", 0)),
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
