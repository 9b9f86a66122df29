"""`perfcast check`."""

from dataclasses import replace
from typing import Annotated

import typer

from perfcast.cli.inputs import is_saved_model, obtain_models, read_runs, say_notes
from perfcast.cli.options import (
    DataArgument,
    Fitting,
    Format,
    FormatOption,
    Grouping,
    Meaning,
    Reading,
    with_option_groups,
)
from perfcast.cli.output import print_table, say

REGRESSION = 1


@with_option_groups
def check(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or the earlier runs.")],
    data: DataArgument,
    meaning: Meaning,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    false_alarms: Annotated[float, typer.Option(help="The chance of any alarm when nothing has changed.")] = 0.05,
    format: FormatOption = Format.TABLE,
) -> None:
    """Are these new runs slower than they should be? Exits with 1 if so."""
    from perfcast.advice.check import check
    from perfcast.support.text import pluralise

    # With a saved model, the reading flags and --where can only mean the new runs.
    saved = is_saved_model([model])
    known = obtain_models(
        [model], Reading() if saved else reading, replace(meaning, where=None) if saved else meaning, fitting, grouping
    )
    runs = read_runs(data, reading)
    say_notes(runs.attrs.get("notes", []))
    found = check(known, runs, false_alarms=false_alarms, where=meaning.where)
    if len(found) or format is not Format.TABLE:
        print_table(found.reset_index(), format)
    failed, checked = int(found["measured"].isna().sum()), pluralise(found.attrs["checked"], "run")
    if found.empty:
        say(f"No regression in {checked}.")
        return
    say(
        f"Of {checked}, {len(found) - failed} slower than the model allows"
        + f", and {failed} failed" * bool(failed)
        + "."
    )
    raise typer.Exit(REGRESSION)
