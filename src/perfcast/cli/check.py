"""`perfcast check`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import (
    names_a_model,
    narrowed,
    obtain_model,
    read_runs,
    split_arguments,
)
from perfcast.cli.options import Columns, Fitting, Format, Grouping, Reading, flag
from perfcast.cli.output import print_table, say
from perfcast.support.errors import PerfcastError
from perfcast.support.text import pluralise

if TYPE_CHECKING:
    import pandas as pd

REGRESSION = 1


def check(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or the earlier runs.")],
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    data: Annotated[list[str] | None, typer.Argument(metavar="DATA...", help="The new runs.")] = None,
    along: Annotated[str | None, flag("COLUMN", "Find where the level changed, along dates or commits.")] = None,
    false_alarms: Annotated[float, typer.Option(help="The chance of any alarm when nothing has changed.")] = 0.05,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Check whether new runs are slower than they should be.

    With --along, find where they slowed down. The exit status is 1 if they did.
    """
    (_, *data), assignments = split_arguments([model, *(data or [])])
    if along is not None:
        if fitting != Fitting():
            raise PerfcastError("--along fits no model. Drop --method, --formula, --source, --seed and --device.")
        paths = [model, *data]
        history = narrowed(model, assignments) if names_a_model(paths) or assignments else read_runs(paths, reading)
        found = shown = perfcast.check(
            history, along=along, false_alarms=false_alarms, by=grouping.by, **asdict(columns)
        )
    elif data:
        known: str | pd.DataFrame | perfcast.Model | perfcast.ModelGroup
        left = Columns(where=columns.where)  # for `check` to apply
        if names_a_model([model]):  # the reading flags and --where can then only mean the new runs
            known = obtain_model([model], Reading(), replace(columns, where=None), fitting, grouping)
        elif (columns.where, fitting, grouping) != (None, Fitting(), Grouping()):
            known = obtain_model([model], reading, columns, fitting, grouping)
        else:
            known, left = read_runs([model], reading), columns
        known = narrowed(known, assignments)
        found = perfcast.check(known, read_runs(data, reading), false_alarms=false_alarms, **asdict(left))
        shown = found.reset_index()
    else:
        raise PerfcastError("Name the new runs after the model, or a column of dates or commits with --along.")
    if len(found) or format is not Format.TABLE:
        print_table(shown, format)
    checked = pluralise(found.attrs["checked"], "run")
    if found.empty:
        say(f"No regression in {checked}.")
        return
    say(f"{pluralise(len(found), 'slowdown')} in {checked}." if along else f"Of {checked}, {_verdict(found)}.")
    raise typer.Exit(REGRESSION)


def _verdict(found: "pd.DataFrame") -> str:
    text = f"{found.attrs['slow_runs']} slower than the model allows"
    if shared := sum(slowdown["runs"] for slowdown in found.attrs["slowdowns"]):
        text = f"{shared:,} share a slowdown" + (f", with {text}" if found.attrs["slow_runs"] else "")
    failed = int(found["measured"].isna().sum())
    return text + (f", and {failed} failed" if failed else "")
