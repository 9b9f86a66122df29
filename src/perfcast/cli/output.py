"""Printing. Results go to stdout, all else to stderr, and the user's text is never taken for markup."""

import json
import math
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from perfcast.cli.options import Format
from perfcast.support.legend import Legend
from perfcast.support.notes import Progress
from perfcast.support.sheet import Sheet, harmless
from perfcast.support.text import as_text

if TYPE_CHECKING:
    import pandas as pd

SECONDS_BETWEEN_LINES = 15  # shows that a batch job is alive, without filling its log
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def say(message: str) -> None:
    try:
        print(harmless(message), file=sys.stderr)
    except OSError:  # a log on a full disk must not cost the result, or change the exit status
        discard_output(2)


def discard_output(descriptor: int) -> None:
    """After a failed write. Python flushes the stream on its way out, which would fail again and exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def say_lines(lines: list[tuple[str, str]]) -> None:
    say(_wrapped(lines) + "\n")


def print_lines(lines: list[tuple[str, str]]) -> None:
    print_text(_wrapped(lines))


def print_text(*lines: str) -> None:
    """Flushed, so that it stays ahead of the notes where both go to one log."""
    print(harmless("\n".join(lines)), flush=True)


def legend_of(table: "pd.DataFrame") -> Legend:
    return Legend(**table.attrs["legend"])


@contextmanager
def working(activity: str) -> Iterator[None]:
    """A spinner on a terminal, and nothing in a log."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(activity)):
        yield


def print_table(table: "pd.DataFrame", format: Format) -> None:
    if format is Format.JSON:
        print_json(table.to_dict("records"))
    elif format is Format.CSV and sys.stdout.isatty():
        print(harmless(spreadsheet_safe(table).to_csv(index=False, lineterminator="\n")), end="")
    elif format is Format.CSV:
        spreadsheet_safe(table).to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        print(legend_of(table).sheet(table) if "legend" in table.attrs else Sheet.of(table))
    sys.stdout.flush()


def print_json(value: Any) -> None:
    print(json.dumps(_jsonable(value), indent=1, default=str), flush=True)


def print_facts(facts: dict[str, Any], format: Format) -> None:
    """Nested facts as JSON, or as one CSV row."""
    import pandas as pd

    if format is Format.JSON:
        print_json(facts)
    else:
        print_table(pd.json_normalize(facts), format)


def spreadsheet_safe(table: "pd.DataFrame") -> "pd.DataFrame":
    """An apostrophe before any text that a spreadsheet would run as a formula."""

    def defuse(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        # The csv module leaves a lone carriage return unquoted, where it would start a new row.
        return ("'" if cell.startswith(_FORMULA_STARTS) else "") + cell.replace("\r\n", "\n").replace("\r", "\n")

    texts = {str(name): column.map(defuse) for name, column in table.items() if column.dtype.kind not in "biuf"}
    safe = table.copy()
    for name, column in texts.items():
        safe[name] = column
    return safe.rename(columns=defuse)


def _wrapped(lines: list[tuple[str, str]]) -> str:
    return as_text(lines, shutil.get_terminal_size((120, 24)).columns)


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress(activity: str) -> Iterator[Progress]:
    """A function of (done, total), which draws a bar on a terminal and writes an occasional line in a log."""
    if not sys.stderr.isatty():
        yield _occasional_lines(activity)
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    with bars.Progress(label, *columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(harmless(activity), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _occasional_lines(activity: str) -> Progress:
    last_line = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"{activity}: {done:,} of {total:,}")

    return report
