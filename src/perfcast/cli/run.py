"""`perfcast run`."""

import os
from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import model_or_file
from perfcast.cli.options import Columns, Fitting, Format, Reading
from perfcast.cli.output import print_table, progress, say
from perfcast.support.errors import PerfcastError
from perfcast.support.text import pluralise

NOTHING_SUCCEEDED, INTERRUPTED = 1, 130
# The command line limits its own threads through the environment, and the measured program must not inherit that.
_USERS_VARIABLES = frozenset(os.environ)


def users_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in _USERS_VARIABLES or "_NUM_THREADS" not in name}


def cancel_sweep(sweep: "perfcast.Sweep") -> None:
    sweep.cancel()
    say("Cancelled. Finished runs are kept, and running the sweep again resumes it.")


def run(
    sweep: Annotated[
        Path, typer.Argument(metavar="SWEEP.toml", help="What to run; or DIR, for --status and --cancel.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where the runs go. It is DATA afterwards.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", help="How many runs at once; of jobs, in the queue.")
    ] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run again what failed or timed out.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Submit the batch jobs and return.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Count the runs in each state.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the runs. Finished ones are kept.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the commands, and run nothing.")] = False,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="With --dry-run, predicts the cost.")
    ] = None,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Run a sweep of measurements, here or through the queue.

    The same command resumes a sweep that was stopped.
    """
    if detach + status + cancel + dry_run > 1:
        raise PerfcastError("--detach, --status, --cancel and --dry-run exclude each other. Give one.")
    if model and not dry_run:
        raise PerfcastError("--model predicts the cost for --dry-run. Add that flag, or drop this one.")
    environment = users_environment()
    if dry_run:
        fitted = model_or_file([model], Reading(), Columns(), Fitting()) if model else None
        table = perfcast.Sweep(sweep, output).preview(fitted, retry_failed=retry_failed, environment=environment)
        print_table(table, format)
        batch = " in the next batch" if table.attrs["design"] == "adaptive" else ""
        unit = f"by {table.attrs['cost']}" if table.attrs["cost"] else table.attrs.get("unit")
        cost = f", for about {table['cost'].sum():.3g} {unit}" if model and len(table) else ""
        say(f"{pluralise(len(table), 'run')} to do{batch}{cost}.")
    elif status:
        print_table(perfcast.Sweep(folder=output or sweep).status(), format)
    elif cancel:
        cancel_sweep(perfcast.Sweep(folder=output or sweep))
    elif output is None:
        raise PerfcastError("Name a folder for the runs, as in perfcast run sweep.toml -o runs.")
    else:
        try:
            with progress("Running") as report:
                runs = perfcast.Sweep(sweep, output).run(
                    jobs=jobs, detach=detach, retry_failed=retry_failed, environment=environment, progress=report
                )
        except KeyboardInterrupt:
            say("Stopped. The same command resumes. Batch jobs go on, unless you --cancel them.")
            raise typer.Exit(INTERRUPTED) from None
        states = perfcast.Sweep(folder=output).status()
        print_table(states, format)
        if runs.attrs["stopped"]:
            say(f"Stopped because {runs.attrs['stopped']}.")
        elif detach:
            say("--status shows the jobs. The same command records those that have ended, and submits any that remain.")
        if not detach and "ok" not in set(states["state"]):
            raise typer.Exit(NOTHING_SUCCEEDED)
