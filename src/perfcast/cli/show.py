"""`perfcast show`."""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.fit import print_laws
from perfcast.cli.inputs import names_a_model, narrowed, read_runs, say_notes, split_arguments
from perfcast.cli.options import Columns, Format, Reading
from perfcast.cli.output import print_lines, print_table, say
from perfcast.support.errors import PerfcastError
from perfcast.support.files import is_saved_model

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 10


class Export(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    EXTRAP = "extrap-jsonl"


def show(
    data: options.DataArgument,
    columns: Columns,
    reading: Reading,
    format: Annotated[Export, typer.Option("--format", help="How to print the result.")] = Export.TABLE,
) -> None:
    """Show how your files were understood.

    With another --format, print the whole tidy table.
    """
    data, assignments = split_arguments(data) if is_saved_model(data[0]) else (data, [])
    model = perfcast.load(data[0]) if names_a_model(data) else None
    if isinstance(model, perfcast.History):
        print(model)
        return
    if model is not None and columns.target:
        model = perfcast.fit(data[0], columns.target)
    model = model and narrowed(model, assignments)
    layout = {name: getattr(columns, name) for name in ("target", "params", "where", "region", "wide", "long")}
    runs = perfcast.show(read_runs(data, reading) if model is None else model, **layout)
    if format is Export.EXTRAP:
        print(perfcast.describe(runs, **asdict(columns)).to_extrap(), end="")
    elif format is not Export.TABLE:
        say_notes(runs)
        if settings := _settings_to_name(runs):
            say(f"note: This table does not keep the columns' roles. To fit it, pass --params {','.join(settings)}")
        print_table(_with_units(runs) if format is Export.CSV else runs, Format(format.value))
    elif isinstance(model, perfcast.ModelGroup):
        print_laws(model, Format.TABLE)
    else:
        if lines := model.describe() if model else _choices(runs, columns):
            print_lines(lines)
            print()
        # A preview does not ask for the names of a queue's users.
        private = ["user"] if runs.attrs.get("roles", {}).get("user") == "bookkeeping" else []
        phases = [name for name, role in runs.attrs.get("setting_roles", {}).items() if role == "phase"]
        print_table(_with_units(runs.head(PREVIEW_ROWS).drop(columns=private + phases, errors="ignore")), Format.TABLE)
        if len(runs) > PREVIEW_ROWS:
            print(f"... and {len(runs) - PREVIEW_ROWS:,} more; --format csv prints them all.")


def _settings_to_name(runs: "pd.DataFrame") -> list[str]:
    """Those that the format states, unless the list would leave out a column that may be one too."""
    roles = runs.attrs.get("roles", {})
    undecided = [name for name in runs.columns if name not in roles and name != runs.attrs.get("target")]
    if any(runs[name].nunique() > 1 for name in undecided):
        return []
    return [name for name in runs.columns if roles.get(name) in ("parameter", "category")]


def _choices(runs: "pd.DataFrame", columns: Columns) -> list[tuple[str, str]]:
    try:
        return perfcast.describe(runs, **asdict(columns)).describe()
    except PerfcastError as error:
        if columns != Columns(where=columns.where):
            raise
        # Seeing the table is how the user finds the flag that it needs.
        say_notes(runs)
        say(f"warning: {error}")
        return []


def _with_units(runs: "pd.DataFrame") -> "pd.DataFrame":
    return runs.rename(columns={name: f"{name} [{unit}]" for name, unit in runs.attrs.get("units", {}).items()})
