"""`perfcast scaling` and `budget`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import model_or_file, names_a_model, narrowed, read_runs, split_arguments, target_of
from perfcast.cli.options import Columns, Fitting, Format, Reading, flag
from perfcast.cli.output import cell_text, cells_of, print_json, print_table, say
from perfcast.support.errors import PerfcastError
from perfcast.support.files import check_output

if TYPE_CHECKING:
    import pandas as pd

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "`": r"\`{}"}
_LATEX |= {
    sign: rf"\text{name}{{}}"
    for sign, name in zip("\\~^<>|", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar"], strict=True)
}


class DocumentFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"


DocumentOption = Annotated[DocumentFormat, typer.Option("--format", help="How to print the result.")]


def scaling(
    arguments: options.PointsArgument,
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    efficiency: Annotated[
        float, typer.Option(metavar="SHARE", help="Mark the largest count that stays above it.")
    ] = 0.7,
    cost: options.CostOption = None,
    weak: options.WeakOption = None,
    on: options.OnOption = None,
    level: options.LevelOption = 0.9,
    figure: Annotated[Path | None, flag("FILE", "Draw the table in a .png, .svg or .pdf file.")] = None,
    format: DocumentOption = DocumentFormat.TABLE,
) -> None:
    """How well does it scale? The table that a proposal asks for."""
    data, assignments = split_arguments(arguments)
    check_output(figure, [*data, *(fitting.source or [])])
    model = model_or_file(data, reading, columns, fitting)
    table = perfcast.scaling(
        model, assignments, efficiency=efficiency, cost=cost, level=level, figure=figure, weak=weak, on=on
    )
    attrs, marked = table.attrs, table[table["largest_efficient"]]
    if format not in (DocumentFormat.CSV, DocumentFormat.JSON):
        marks = table["largest_efficient"].map({True: f"largest above {efficiency:.0%}", False: ""})
        table = table.drop(columns="largest_efficient").assign(**{"": marks})
    _print(table, format, _units(model, table, attrs["cost"]))
    say(f"{attrs['kind'].capitalize()} scaling of {target_of(model, table)}; cost in {attrs['cost']}.")
    if len(marked) == 1:
        say(f"Efficiency stays at {efficiency:.0%} or more up to {attrs['axis']}={marked[attrs['axis']].iloc[0]}.")
    for sentence in attrs.get("growing", []):
        say(sentence)
    if figure:
        say(f"Saved {figure}")


def budget(
    arguments: Annotated[
        list[str], typer.Argument(metavar="MODEL PLAN", help="A model file or data, then a table of runs with a count.")
    ],
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    cost: options.CostOption = None,
    weak: options.WeakOption = None,
    on: options.OnOption = None,
    deadline: Annotated[str | None, flag("DURATION", "Where a row has no node count, the cheapest within it.")] = None,
    efficiency: Annotated[
        float | None, flag("SHARE", "Where a row has none, the largest that is this efficient.")
    ] = None,
    time_limit: Annotated[str | None, flag("DURATION", "The queue's longest, to count restarts: 24h.")] = None,
    level: options.LevelOption = 0.9,
    format: DocumentOption = DocumentFormat.TABLE,
) -> None:
    """What does this campaign cost?"""
    import pandas as pd

    (*data, plan), assignments = split_arguments(arguments)
    if not data:
        raise PerfcastError("Name a model file or data, and then the plan.")
    model = narrowed(model_or_file(data, reading, columns, fitting), assignments)
    # With a saved model, the only file that the reading flags can mean is the plan.
    runs = read_runs([plan], reading if names_a_model(data) else Reading())
    found = perfcast.budget(
        model,
        runs,
        cost=cost,
        deadline=deadline,
        efficiency=efficiency,
        time_limit=time_limit,
        level=level,
        weak=weak,
        on=on,
    )
    total = f"{cell_text(found.total)} {found.unit}"
    total += f"; between {cell_text(found.low)} and {cell_text(found.high)} with probability {level:g}"
    if format is DocumentFormat.JSON:
        print_json(found.to_dict())
    elif format in (DocumentFormat.MARKDOWN, DocumentFormat.LATEX):
        last = {
            found.rows.columns[0]: f"Total ({found.unit})",
            "cost": found.total,
            "cost_low": found.low,
            "cost_high": found.high,
        }
        _print(
            found.rows, format, _units(model, found.rows, found.unit), pd.DataFrame([last], columns=found.rows.columns)
        )
    else:
        print_table(found.rows, Format(format.value))
    if format is DocumentFormat.TABLE:
        print(f"\nTotal: {total}.")
    say(
        f"Predicted, low and high are {target_of(model, found.rows)}, for one run. The plan's expected cost is {total}."
    )


def _units(model: "str | perfcast.Model | perfcast.ModelGroup", table: "pd.DataFrame", cost: str) -> dict[str, str]:
    """For a document's headings, since it is read without the notes."""
    unit = table.attrs.get("unit") or perfcast.describe(model).unit
    return {"cost": cost} | ({"predicted": unit} if unit else {})


def _print(
    table: "pd.DataFrame", format: DocumentFormat, units: dict[str, str], footer: "pd.DataFrame | None" = None
) -> None:
    if format not in (DocumentFormat.MARKDOWN, DocumentFormat.LATEX):
        print_table(table, Format(format.value))
        return

    bodies = [part for part in (table, footer) if part is not None and len(part)]
    headings = [cell_text(f"{name} ({units[name]})" if name in units else name) for name in table.columns]
    rows = ([list(row) for row in zip(*(cells_of(part, name) for name in part), strict=True)] for part in bodies)
    parts = [[headings], *rows]
    is_number = [column.dtype.kind in "iuf" for _, column in table.items()]
    render = _markdown if format is DocumentFormat.MARKDOWN else _latex
    print("\n".join(render(parts, is_number)))


def _markdown(parts: list[list[list[str]]], is_number: list[bool]) -> list[str]:
    head, *rows = ([_MARKDOWN_SIGNS.sub(r"\\\g<0>", cell) for cell in row] for part in parts for row in part)
    rule = ["---:" if right else "---" for right in is_number]
    return [f"| {' | '.join(row)} |" for row in (head, rule, *rows)]


def _latex(parts: list[list[list[str]]], is_number: list[bool]) -> list[str]:
    escapes = str.maketrans(_LATEX)
    lines = [r"\begin{tabular}{" + "".join("r" if right else "l" for right in is_number) + "}", r"\hline"]
    for part in parts:
        lines += [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in part]
        lines.append(r"\hline")
    return [*lines, r"\end{tabular}"]
