"""`perfcast show`."""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from perfcast.cli.groups import print_laws
from perfcast.cli.inputs import is_saved_model, read_runs, say_notes
from perfcast.cli.options import DataArgument, Format, Meaning, Reading, with_option_groups
from perfcast.cli.output import print_lines, print_table, say
from perfcast.support.errors import PerfcastError

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 10


class Export(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    EXTRAP = "extrap-jsonl"


@with_option_groups
def show(
    data: DataArgument,
    meaning: Meaning,
    reading: Reading,
    format: Annotated[Export, typer.Option("--format", help="How to print the result.")] = Export.TABLE,
) -> None:
    """What did you read? With another --format, the whole tidy table."""
    from perfcast.model.group import ModelGroup
    from perfcast.runs.regions import matching, regions_of
    from perfcast.runs.selection import select_rows
    from perfcast.storage.file import load

    model = load(data[0]) if is_saved_model(data) else None
    everything = model.runs if model is not None else read_runs(data, reading)
    runs = select_rows(everything, meaning.where)
    if meaning.region:
        chosen = matching(regions_of(runs), meaning.region)
        runs = runs[runs["region"].isin(chosen)]
    if format is not Export.TABLE:
        say_notes(runs.attrs.get("notes", []))
        _export(runs, meaning, format)
    elif isinstance(model, ModelGroup):
        print_laws(model, Format.TABLE)
    else:
        lines = model.describe() if model else _choices(runs, meaning)
        if lines:
            print_lines(lines)
            print()
        print_table(_with_units(runs.head(PREVIEW_ROWS)), Format.TABLE)
        if len(runs) > PREVIEW_ROWS:
            print(f"... and {len(runs) - PREVIEW_ROWS:,} more; --format csv prints them all.")


def _choices(runs: "pd.DataFrame", meaning: Meaning) -> list[tuple[str, str]]:
    from perfcast.model.summary import describe_choices
    from perfcast.runs.dataset import understand

    try:
        dataset = understand(runs, **asdict(meaning))
    except PerfcastError as error:
        if meaning != Meaning(where=meaning.where):
            raise
        # Seeing the table is how the user finds the flag that it needs.
        say_notes(runs.attrs.get("notes", []))
        say(f"warning: {error}")
        return []
    say_notes(dataset.notes)
    return describe_choices(dataset)


def _export(runs: "pd.DataFrame", meaning: Meaning, format: Export) -> None:
    if format is not Export.EXTRAP:
        roles = runs.attrs.get("roles", {})
        if settings := [name for name in runs.columns if roles.get(name) in ("parameter", "category")]:
            say(f"note: This table does not keep the columns' roles. To fit it, pass --params {','.join(settings)}")
        print_table(_with_units(runs) if format is Export.CSV else runs, Format(format.value))
        return
    from perfcast.readers.extrap.export import as_json_lines
    from perfcast.runs.dataset import understand
    from perfcast.runs.failures import with_failures_marked
    from perfcast.support.notes import announce

    schema = understand(runs, **asdict(meaning)).schema
    runs = with_failures_marked(runs, schema.target, may_be_zero=bool(schema.region))[0]
    lines, notes = as_json_lines(runs, schema.names, [schema.target])
    announce(notes)
    for line in lines:
        print(line.rstrip("\n"))


def _with_units(runs: "pd.DataFrame") -> "pd.DataFrame":
    return runs.rename(columns={name: f"{name} [{unit}]" for name, unit in runs.attrs.get("units", {}).items()})
