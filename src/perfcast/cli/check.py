"""`perfcast check`."""

from dataclasses import replace
from typing import Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import (
    names_a_model,
    obtain_model,
    read_runs,
)
from perfcast.cli.options import Columns, Fitting, Format, Grouping, Reading
from perfcast.cli.output import print_table, say
from perfcast.support.text import pluralise

REGRESSION = 1


def check(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or the earlier runs.")],
    data: options.DataArgument,
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    false_alarms: Annotated[float, typer.Option(help="The chance of any alarm when nothing has changed.")] = 0.05,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Are these new runs slower than they should be? Exits with 1 if so."""
    # With a saved model, the reading flags and --where can only mean the new runs.
    own = (Reading(), replace(columns, where=None)) if names_a_model([model]) else (reading, columns)
    known = obtain_model([model], *own, fitting, grouping)
    found = perfcast.check(known, read_runs(data, reading), false_alarms=false_alarms, where=columns.where)
    if len(found) or format is not Format.TABLE:
        print_table(found.reset_index(), format)
    failed, checked = int(found["measured"].isna().sum()), pluralise(found.attrs["checked"], "run")
    if found.empty:
        say(f"No regression in {checked}.")
        return
    also = f", and {failed} failed" if failed else ""
    say(f"Of {checked}, {len(found) - failed} slower than the model allows{also}.")
    raise typer.Exit(REGRESSION)
