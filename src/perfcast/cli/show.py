"""`perfcast show`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from perfcast.cli.inputs import is_saved_model, read_runs, say_notes
from perfcast.cli.options import DataArgument, Format, FormatOption, Meaning, Reading, with_option_groups
from perfcast.cli.output import print_lines, print_table, say
from perfcast.errors import PerfcastError

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 10


@with_option_groups
def show(data: DataArgument, meaning: Meaning, reading: Reading, format: FormatOption = Format.TABLE) -> None:
    """What did you read? With --format csv or json, the whole tidy table."""
    from perfcast.model.file import load
    from perfcast.model.summary import describe_choices, describe_model
    from perfcast.runs.dataset import understand
    from perfcast.runs.selection import select_rows

    model = load(data[0]) if is_saved_model(data) else None
    runs = select_rows(model.runs if model else read_runs(data, reading), meaning.where)
    if format is not Format.TABLE:
        say_notes(runs.attrs.get("notes", []))
        print_table(_with_units(runs) if format is Format.CSV else runs, format)
        return
    try:
        dataset = model.dataset if model else understand(runs, **asdict(meaning))
    except PerfcastError as error:
        if meaning != Meaning(where=meaning.where):
            raise
        # Seeing the table is how the user finds the flag that it needs.
        say_notes(runs.attrs.get("notes", []))
        say(f"warning: {error}")
    else:
        say_notes(dataset.notes)
        print_lines(describe_model(model) if model else describe_choices(dataset))
        print()
    print_table(_with_units(runs.head(PREVIEW_ROWS)), format)
    if len(runs) > PREVIEW_ROWS:
        print(f"... and {len(runs) - PREVIEW_ROWS:,} more; --format csv prints them all.")


def _with_units(runs: "pd.DataFrame") -> "pd.DataFrame":
    return runs.rename(columns={name: f"{name} [{unit}]" for name, unit in runs.attrs.get("units", {}).items()})
