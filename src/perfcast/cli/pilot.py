"""`perfcast pilot`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperCommand

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import is_path
from perfcast.cli.options import Format, flag
from perfcast.cli.output import print_json, print_table, print_text, progress, say
from perfcast.cli.run import INTERRUPTED, NOTHING_SUCCEEDED, cancel_sweep, users_environment
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Progress

_COMMAND = "perfcast.command"


class WithCommand(TyperCommand):
    """What follows `--` is the user's command, which Typer would mix with the other arguments."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        if "--" in args:
            ctx.meta[_COMMAND], args = args[args.index("--") + 1 :], args[: args.index("--") + 1]
        return super().parse_args(ctx, args)


def pilot(
    context: typer.Context,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCRIPT] [NAME=VALUES...] [-- COMMAND]",
            help="A job script and the sizes to try: nodes=1:16:x2. Or values, and a command with {NAME} for each.",
        ),
    ] = None,
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="When each trial is stopped.")] = "3m",
    steps: Annotated[str | None, flag("N", "All the steps of the whole run, if its log does not say.")] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the trials and the new script. It is DATA.")
    ] = Path("pilot"),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Start the trials without asking.")] = False,
    efficiency: Annotated[
        float | None, flag("SHARE", "The largest size above this efficiency; 0.7 by default.")
    ] = None,
    deadline: Annotated[str | None, flag("DURATION", "The cheapest that finishes within it: 12h.")] = None,
    goal: Annotated[str | None, flag("time|cost", "The fastest, or the cheapest.")] = None,
    cost: options.CostOption = None,
    margin: Annotated[str | None, flag("10%+5m", "Added to the time limit; 10% by default.")] = None,
    at_most: Annotated[str | None, flag("DURATION", "The longest limit, if not the queue's: 24h.")] = None,
    link: Annotated[list[str] | None, flag("NAME", "A large input to link, and not copy. Repeatable.")] = None,
    skip: Annotated[list[str] | None, flag("NAME", "What trials do not need: '*.xtc'. Repeatable.")] = None,
    regex: Annotated[list[str] | None, flag("PATTERN", r"Read any log: 'step (?P<step>\d+)'.")] = None,
    input_format: Annotated[str | None, flag("NAME", "The log's format, or a TOML file that describes it.")] = None,
    machine: Annotated[str | None, flag("SPEC", "The machine's file, for its nodes and limits.")] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", metavar="N", help="How many trials at once.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try again what failed.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Submit the trials and return.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Count the trials in each state.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the trials. Finished ones are kept.")] = False,
    level: options.LevelOption = 0.9,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Run short trials of a job script, and write a copy with a safe request."""
    if detach + status + cancel > 1:
        raise PerfcastError("--detach, --status and --cancel exclude each other. Give one.")
    scripts, command = list(filter(is_path, arguments or [])), context.meta.get(_COMMAND)
    if status or cancel:
        sweep = perfcast.Sweep(folder=next(filter(Path.is_dir, map(Path, scripts)), output))
        if status:
            print_table(sweep.status(), format)
        else:
            cancel_sweep(sweep)
        return
    if len(scripts) + bool(command) != 1:
        raise PerfcastError(
            "Give one job script, or else a command after --, as in: ranks=1,2 -- mpirun -np {ranks} app"
        )
    try:
        with ExitStack() as stack:
            bar: list[Progress] = []  # it starts with the trials, so that it does not cover the question

            def report(done: int, total: int) -> None:
                bar.append(bar.pop() if bar else stack.enter_context(progress("Trials")))
                bar[0](done, total)

            found = perfcast.pilot(
                command or scripts[0],
                [argument for argument in arguments or [] if argument not in scripts],
                steps=steps,
                seconds=length,
                folder=output,
                efficiency=efficiency,
                deadline=deadline,
                goal=goal,
                cost=cost,
                level=level,
                margin=margin,
                at_most=at_most,
                link=link or [],
                skip=skip or [],
                regex=regex,
                input_format=input_format,
                machine=machine,
                jobs=jobs,
                detach=detach,
                retry_failed=retry_failed,
                environment=users_environment(),
                confirm=lambda cost: _agrees(cost, yes),
                progress=report,
            )
    except KeyboardInterrupt:
        say("Stopped. The same command resumes. Batch jobs go on, unless you --cancel them.")
        raise typer.Exit(INTERRUPTED) from None
    if format is Format.JSON:
        print_json(found.to_dict())
    elif not found.recommended:
        print_table(perfcast.Sweep(folder=output).status(), format)
    elif format is Format.CSV:
        print_table(found.rows, format)
    else:
        print_text(str(found), "")
    if not found.recommended:
        say("Not all the trials have ended. The same command goes on, and answers once they have.")
        raise typer.Exit(0 if detach else NOTHING_SUCCEEDED)


def _agrees(cost: str, yes: bool) -> bool:
    say(cost)
    if yes:
        return True
    print("Start? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (reply := sys.stdin.readline() if sys.stdin else ""):
        say("")
        raise PerfcastError("Nobody answered, so no trial was started. Add --yes.")
    return reply.strip().lower() in ("y", "yes")
