"""`perfcast scaling` and `budget`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfcast
from perfcast.cli import documents, options
from perfcast.cli.bars import MOST_BARS, scaling_bars
from perfcast.cli.inputs import model_or_file, names_a_model, narrowed, read_runs, split_arguments
from perfcast.cli.options import Columns, Fitting, Format, Reading, flag
from perfcast.cli.output import legend_of, print_json, print_table, print_text, say
from perfcast.support.errors import PerfcastError
from perfcast.support.files import check_output
from perfcast.support.legend import Legend, setting_text
from perfcast.support.sheet import Sheet
from perfcast.support.text import joined, listing, pluralise

if TYPE_CHECKING:
    import pandas as pd

MOST_IN_A_SENTENCE = 6  # settings, or series


class DocumentFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"


DocumentOption = Annotated[DocumentFormat, typer.Option("--format", help="How to print the result.")]
_WRITERS = {DocumentFormat.MARKDOWN: documents.markdown, DocumentFormat.LATEX: documents.latex}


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
    """Show how well the code scales, as the table that a proposal asks for."""
    data, assignments = split_arguments(arguments)
    check_output(figure, [*data, *(fitting.source or [])])
    model = model_or_file(data, reading, columns, fitting)
    table = perfcast.scaling(
        model, assignments, efficiency=efficiency, cost=cost, level=level, figure=figure, weak=weak, on=on
    )
    legend, axis, for_document = legend_of(table), table.attrs["axis"], format in _WRITERS
    settings = table.loc[:, :"predicted"].columns.drop(["predicted", *legend.implied], errors="ignore")
    held = [name for name in settings if name != axis and table[name].nunique() == 1]
    each = table.groupby(_series_numbers(table[axis]))
    series = [name for name in settings if name not in [axis, *held] and each[name].nunique().max() == 1]
    subject = _subject(legend, {name: table[name].tolist()[0] for name in held}, for_document)
    title = f"{table.attrs['kind'].capitalize()} scaling{subject}."
    verdict = _verdict(table, series, efficiency, for_document)
    sheet = legend.sheet(table.drop(columns=[*held, "largest_efficient"]), for_document=for_document)
    if for_document:
        print_text(_WRITERS[format](sheet, " ".join([title, *verdict, *_scaling_method(table, series)])))
    elif format is DocumentFormat.TABLE:
        print_text(" ".join([title, *verdict]), "", str(sheet), "", _chart(table, [*series, axis], efficiency), "")
    else:
        print_table(table, Format(format.value))
        say(" ".join([title, *verdict, f"The cost is in {legend.cost}."]))
    for sentence in table.attrs.get("growing", []):
        say(sentence)
    if figure:
        say(f"Saved {figure}")


def _series_numbers(counts: "pd.Series[Any]") -> "pd.Series[int]":
    """Each series has rising counts."""
    return (counts.diff() <= 0).astype(int).cumsum()


def _subject(legend: Legend, held: dict[str, Any], for_document: bool) -> str:
    """Such as " of 500 ns with atoms=1403180, on 2x EPYC 7742"."""
    fixed = {name: own for name, own in (legend.problem | held).items() if name not in legend.implied}
    work = {name: fixed.pop(name) for name in legend.work if name in fixed}
    amounts = (f"{setting_text(own, for_document=for_document)} {name}" for name, own in work.items())
    parts = {" of a run of": joined(amounts), " with": _values(legend, fixed, for_document), ", on": legend.machine}
    return "".join(f"{word} {text}" for word, text in parts.items() if text)


def _values(legend: Legend, values: dict[Any, Any], for_document: bool) -> str:
    def text(name: str, value: Any) -> str:
        shown = setting_text(value, for_document=for_document)
        if not for_document:
            return f"{name}={shown}"
        if name in legend.units or isinstance(value, str) or not (name.isalpha() and name.endswith("s")):
            return f"{name.replace('_', ' ')} = {shown} {legend.units.get(name, '')}".strip()
        noun = name.removesuffix("s") if value == 1 else name
        return f"{shown} {noun.replace('gpu', 'GPU')}" + " per rank" * (name == "threads")

    texts = [text(name, value) for name, value in values.items()]
    return joined(texts) if len(texts) <= MOST_IN_A_SENTENCE else listing(texts, MOST_IN_A_SENTENCE)


def _verdict(table: "pd.DataFrame", series: list[str], efficiency: float, for_document: bool) -> list[str]:
    legend, axis = legend_of(table), table.attrs["axis"]
    ends = [
        _values(legend, {axis: row[axis]}, for_document)
        + (f" for {_values(legend, {name: row[name] for name in series}, for_document)}" if series else "")
        for row in table[table["largest_efficient"]].to_dict("records")
    ]
    said = listing(ends, MOST_IN_A_SENTENCE) if len(ends) > MOST_IN_A_SENTENCE else joined(ends)
    return [f"Efficiency stays at {efficiency:.0%} or more up to {said}."] if ends else []


def _is_measured(table: "pd.DataFrame") -> "pd.Series[bool]":
    return (table["basis"] == "measured") | table.index.isin(legend_of(table).scaled)


def _scaling_method(table: "pd.DataFrame", series: list[str]) -> list[str]:
    """For a reader who has only the table."""
    legend, axis = legend_of(table), table.attrs["axis"]
    base = "the first row of each series" if series else _values(legend, {axis: table[axis].tolist()[0]}, True)
    steps = _values(legend, {name: own for name, own in legend.problem.items() if name in legend.steps}, True)
    sentences = {
        f"Speed-up and efficiency are relative to {base}.": True,
        "A measured row is the median of its runs.": (table["basis"] == "measured").any(),
        f"Measured speeds come from runs of {steps or 'another length'}, whose times are scaled.": legend.scaled,
        f"Predicted rows come from a model of {pluralise(legend.runs, 'run')}.": not _is_measured(table).all(),
        f"One run falls within the interval with a probability of {100 * legend.level:g}%.": True,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _chart(table: "pd.DataFrame", labels: list[str], efficiency: float) -> str:
    """Of the first series alone, if all would be too long."""
    rows = table if len(table) <= MOST_BARS else table[_series_numbers(table[labels[-1]]) == 0]
    speedups, efficiencies = rows["speedup"].tolist(), rows["efficiency"].tolist()
    return scaling_bars(Legend().sheet(rows[labels]), speedups, efficiencies, _is_measured(rows).tolist(), efficiency)


def budget(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL PLAN|NAME=VALUES...",
            help="A model file or data, then a table of runs with a count, or values such as ns=500 count=3.",
        ),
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
    """Work out what a run or a whole campaign costs."""
    paths, assignments = split_arguments(arguments)
    data, plan = paths[:-1] or paths, paths[1:][-1:]
    if not plan and not assignments:
        raise PerfcastError("After the model file or data, name the plan, or give values such as ns=500.")
    if plan and assignments and not names_a_model(data):
        raise PerfcastError(
            f"With {assignments[0]} in place of a plan, name one file or folder, or a quoted glob. "
            f"If {plan[0]} is the plan, give it a column for each value."
        )
    model = narrowed(model_or_file(data, reading, columns, fitting), assignments if plan else [])
    # With a saved model, the only file that the reading flags can mean is the plan.
    runs = read_runs(plan, reading if names_a_model(data) else Reading()) if plan else None
    found = perfcast.budget(
        model,
        runs,
        None if plan else assignments,
        cost=cost,
        deadline=deadline,
        efficiency=efficiency,
        time_limit=time_limit,
        level=level,
        weak=weak,
        on=on,
    )
    if format is DocumentFormat.TABLE:
        print_text(str(found), "")
        return
    if format in _WRITERS:
        print_text(_WRITERS[format](*_budget_document(found)))
    elif format is DocumentFormat.JSON:
        print_json(found.to_dict())
    else:
        print_table(found.rows, Format.CSV)
    say(f"Total: {legend_of(found.rows).total_in_words(found.total, found.low, found.high)}.")


def _budget_document(found: "perfcast.Budget") -> tuple[Sheet, str, list[str] | None]:
    """The table, its caption and its total."""
    legend, rows = legend_of(found.rows), found.rows
    # The one interval is that of the cost.
    each = replace(legend, quantity=f"{legend.quantity} per run", left_out=[*legend.left_out, "low"])
    sheet = each.sheet(rows, for_document=True)
    place = [column.heading for column in sheet.columns].index(legend.interval)
    total = legend.total(found.total, found.low, found.high)
    footer = ["Total", *[""] * (place - 2), *total, *[""] * (len(sheet.columns) - place - 1)]
    problem = {name: own for name, own in legend.problem.items() if name not in rows}
    caption = (
        f"Cost of the planned runs{_subject(replace(legend, problem=problem), {}, True)}: "
        f"{legend.total_in_words(found.total, found.low, found.high)}. "
        f"Times and costs are predicted from {pluralise(legend.runs, 'measured run')}, and rounded."
    )
    return sheet, caption, footer if len(rows) > 1 else None
