"""Showing how far long work has got."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from perfcast.cli.output import harmless, say

SECONDS_BETWEEN_LINES = 15  # shows that a batch job is alive, without filling its log


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """A function of (done, total), which draws a bar on a terminal and writes an occasional line in a log."""
    if not sys.stderr.isatty():
        yield _occasional_lines(activity)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(harmless(activity), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _occasional_lines(activity: str) -> Callable[[int, int], None]:
    last_line = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"{activity}: {done:,} of {total:,}")

    return report
