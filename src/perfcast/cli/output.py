"""Printing. Results go to stdout, all else to stderr, and the user's text is never taken for markup."""

import json
import math
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from perfcast.cli.options import Format
from perfcast.support.notes import Progress
from perfcast.support.text import as_text, format_bytes

if TYPE_CHECKING:
    import pandas as pd

SIGNIFICANT_DIGITS = 4
SECONDS_BETWEEN_LINES = 15  # shows that a batch job is alive, without filling its log
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def harmless(text: str) -> str:
    """Control characters spelt out, so that data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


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
    print(harmless(_wrapped(lines)))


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
        print(_aligned(table))


def print_json(value: Any) -> None:
    print(json.dumps(_jsonable(value), indent=1, default=str))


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


def cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else harmless(str(value)).replace("\n", "\\n")
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 10**SIGNIFICANT_DIGITS <= abs(value) < 1e12 else f"{value:.{SIGNIFICANT_DIGITS}g}"


def cells_of(table: "pd.DataFrame", name: Any) -> list[str]:
    """A column as people read it. Memory and its upper bound are in bytes."""
    stem = str(name).removesuffix("_high")
    is_bytes = stem in ("memory", "gpu_memory") and {stem, f"{stem}_high"} <= set(table.columns)
    is_bytes = is_bytes and table[name].dtype.kind == "f"
    return [
        format_bytes(cell) if is_bytes and math.isfinite(cell) else cell_text(cell) for cell in table[name].tolist()
    ]


def _aligned(table: "pd.DataFrame") -> str:
    """Never wrapped or cut to the terminal's width, since a cut number misleads."""
    columns = []
    for name, column in table.items():
        cells = [cell_text(name), *cells_of(table, name)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if column.dtype.kind in "iuf" else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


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
