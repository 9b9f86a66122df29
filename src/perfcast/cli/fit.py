"""`perfcast fit` and `predict`, and how they print a group of models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import fit_runs, names_a_model, obtain_model, read_runs, split_arguments
from perfcast.cli.options import Columns, Fitting, Format, Grouping, Reading, flag
from perfcast.cli.output import print_facts, print_lines, print_table, print_text, say, working
from perfcast.support.files import check_output, is_saved_model
from perfcast.support.text import format_percent

if TYPE_CHECKING:
    import pandas as pd


SHOWN = 20


def fit(
    data: options.DataArgument,
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model here.")] = None,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Fit a model, and say how far to trust it.

    After a model file, DATA is added to its runs.
    """
    old, more = (data[0], data[1:]) if is_saved_model(data[0]) else (None, data)
    check_output(output, [*more, *(fitting.source or [])])
    model = fit_runs(old or read_runs(more, reading), columns, fitting, grouping)
    if old and more:
        with working("Fitting"):
            model = model.update(read_runs(more, reading))
    if output:
        model.save(output)
    if isinstance(model, perfcast.ModelGroup):
        print_laws(model, format)
    elif format is Format.TABLE:
        print_lines(model.describe())
    else:
        print_facts(model.to_dict(), format)
    if output:
        say(f"Saved {output}")


def predict(
    arguments: options.PointsArgument,
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    points: Annotated[str | None, flag("FILE", "A table with a row per point.")] = None,
    relative_to: Annotated[list[str] | None, flag("NAME=VALUE", "Give the speed-up over it: machine=a.")] = None,
    on: options.OnOption = None,
    level: options.LevelOption = 0.9,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Predict how long a run takes.

    With --by, rank the regions or other groups by what they will take.
    """
    data, assignments = split_arguments(arguments)
    model = obtain_model(data, reading, columns, fitting, grouping)
    # With a saved model, the only file that the reading flags can mean is that of the points.
    rows = read_runs([points], reading if names_a_model(data) else Reading()) if points else None
    results = perfcast.predict(model, assignments, points=rows, level=level, relative_to=relative_to, on=on)
    if isinstance(model, perfcast.ModelGroup) and format is Format.TABLE and not relative_to:
        print_ranking(model, results)
    else:
        print_table(results, format)


def print_laws(group: "perfcast.ModelGroup", format: Format) -> None:
    if format is not Format.TABLE:
        print_table(group.laws, format)
        return
    print_lines(group.describe())
    print()
    laws = group.laws.head(SHOWN)
    _print_some(group, laws.assign(medape=laws["medape"].map("{:.1f}%".format, na_action="ignore")), len(group))


def print_ranking(group: "perfcast.ModelGroup", table: "pd.DataFrame") -> None:
    """For each point, the largest groups and every one whose share grows."""
    settings = table.loc[:, :"predicted"].columns.drop([group.by, "predicted"])
    count = table[group.by].nunique()  # the question may have picked some of the groups
    for start in range(0, len(table), count):
        rows = table.iloc[start : start + count].reset_index(drop=True)
        point = ", ".join(f"{name}={str(rows[name].iloc[0]).removesuffix('.0')}" for name in settings)
        print_text(("\n" if start else "") + f"At {point}:")
        rows = rows[(rows.index < SHOWN) | rows["grows"]]
        shown = rows[[group.by, "predicted", "low", "high", *rows.loc[:, "law":].columns[1:]]].assign(
            share=rows["share"].map(format_percent, na_action="ignore"),
            trend=("GROWS from " + rows["share_before"].fillna(0).map(format_percent)).where(rows["grows"], ""),
            law=rows["law"],
        )
        _print_some(group, shown, count)


def _print_some(group: "perfcast.ModelGroup", table: "pd.DataFrame", total: int) -> None:
    print_table(table.assign(**{group.by: table[group.by].map(group.short_names)}), Format.TABLE)
    if total > len(table):
        print(f"... and {total - len(table):,} smaller; --format csv prints them all.")
