"""`perfcast run`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from perfcast.cli.inputs import obtain_model
from perfcast.cli.options import Fitting, Format, FormatOption, Meaning, Reading
from perfcast.cli.output import print_table, say
from perfcast.cli.progress import progress
from perfcast.support.errors import PerfcastError

NOTHING_SUCCEEDED, INTERRUPTED = 1, 130
# The command line limits its own threads through the environment, and the measured program must not inherit that.
_USERS_VARIABLES = frozenset(os.environ)


def run(
    sweep: Annotated[
        Path, typer.Argument(metavar="SWEEP.toml", help="What to run; or DIR, for --status and --cancel.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where the runs go. It is DATA afterwards.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", help="How many runs at once; on Slurm, in the queue.")
    ] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run again what failed or timed out.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Submit the Slurm jobs and return.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Count the runs in each state.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the runs. Finished ones are kept.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the commands, and run nothing.")] = False,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="With --dry-run, predicts the cost.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Measure it for me. The same command resumes a sweep that was stopped."""
    from perfcast.sweeps import control, running

    if detach + status + cancel + dry_run > 1:
        raise PerfcastError("--detach, --status, --cancel and --dry-run exclude each other. Give one.")
    if model and not dry_run:
        raise PerfcastError("--model predicts the cost for --dry-run. Add that flag, or drop this one.")
    environment = {
        name: value for name, value in os.environ.items() if name in _USERS_VARIABLES or "_NUM_THREADS" not in name
    }
    if dry_run:
        _dry_run(sweep, output, environment, retry_failed, model, format)
    elif status:
        print_table(control.status(output or sweep), format)
    elif cancel:
        control.cancel(output or sweep)
        say("Cancelled. Finished runs are kept, and running the sweep again resumes it.")
    elif output is None:
        raise PerfcastError("Name a folder for the runs, as in perfcast run sweep.toml -o runs.")
    else:
        try:
            with progress("Running") as report:
                runs = running.run(
                    sweep,
                    output,
                    jobs=jobs,
                    detach=detach,
                    retry_failed=retry_failed,
                    environment=environment,
                    progress=report,
                )
        except KeyboardInterrupt:
            say("Stopped. The same command resumes. Jobs on Slurm go on, unless you --cancel them.")
            raise typer.Exit(INTERRUPTED) from None
        states = control.status(output)
        print_table(states, format)
        if runs.attrs["stopped"]:
            say(f"Stopped because {runs.attrs['stopped']}.")
        elif detach:
            say("--status shows the jobs. The same command records those that have ended, and submits any that remain.")
        if not detach and "ok" not in set(states["state"]):
            raise typer.Exit(NOTHING_SUCCEEDED)


def _dry_run(
    file: Path, output: Path | None, environment: dict[str, str], retry_failed: bool, data: str | None, format: Format
) -> None:
    from perfcast.support.text import pluralise
    from perfcast.sweeps.file import load_sweep
    from perfcast.sweeps.preview import preview

    sweep = load_sweep(file)
    model = obtain_model([data], Reading(), Meaning(), Fitting()) if data else None
    table = preview(sweep, output, environment, retry_failed, model)
    print_table(table, format)
    batch = " in the next batch" * (sweep.keys.design.kind == "adaptive")
    unit = f"by {sweep.keys.design.cost}" if sweep.keys.design.cost else "core-hours"
    cost = f", for about {table['cost'].sum():.3g} {unit}" if model and len(table) else ""
    say(f"{pluralise(len(table), 'run')} to do{batch}{cost}.")
