"""`perfcast history`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.options import Format, Reading, flag
from perfcast.cli.output import print_table, say, working
from perfcast.support.files import check_output

SHOWN_USERS = 10


def history(
    data: Annotated[
        list[str], typer.Argument(metavar="JOBS...", help="sacct's output, PBS accounting logs, SWF, or a table.")
    ],
    reading: Reading,
    probability: Annotated[float, typer.Option(help="That a job finishes within its limit.")] = 0.95,
    names: Annotated[bool, typer.Option("--names", help="Give the users' names, in place of numbers.")] = False,
    report: Annotated[
        Path | None, typer.Option("--report", "-o", metavar="FILE", help="Write an HTML page of the results.")
    ] = None,
    save: Annotated[Path | None, flag("FILE", "Save the history, for walltime --history.")] = None,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Replay a queue's past jobs, to see how well limits could be set."""
    check_output(report, data)
    check_output(save, data)
    with working("Replaying"):
        jobs = perfcast.read(data, **asdict(reading), jobs=True)
        table = perfcast.backtest(jobs, probability=probability, names=names, report=report, seed=seed)
    users = table["user"].unique()
    shown = users[: SHOWN_USERS + 1] if format is Format.TABLE else users
    print_table(table[table["user"].isin(shown)].round(3 if format is Format.TABLE else 9), format)
    if len(shown) < len(users):
        say(f"... and {len(users) - len(shown):,} more users; --format csv prints them all.")
    say(f"Saved {report}" if report else "--report FILE writes this as a page, with charts.")
    if save:
        perfcast.fit_history(jobs, seed).save(save)
        say(f"Saved {save}")
