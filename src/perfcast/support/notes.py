"""Sentences for the user. Internals return them, and only public functions announce them."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable

from perfcast.support.errors import PerfcastWarning
from perfcast.support.text import Line, as_text

Note = str  # what was skipped, converted or assumed
Notify = Callable[[Iterable[Note]], None]  # takes the notes of long-running code as they arise
Progress = Callable[[int, int], None]  # called with the number of steps done, and their total

log = logging.getLogger("perfcast.notes")


class Caution(Note):
    """A note that the user should see before trusting a result."""


class Detail(Note):
    """A note that only explains. An answer's few lines leave it out, unless details are asked for."""


def about(subject: str, notes: Iterable[Note]) -> list[Note]:
    return [type(note)(f"{subject}: {note}") for note in notes]


def cautions_among(notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if isinstance(note, Caution)]


def announce(notes: Iterable[Note]) -> None:
    """Cautions become warnings, at the user's own line. The other notes are logged."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("perfcast."):
        frame, depth = frame.f_back, depth + 1
    for note in notes:
        if isinstance(note, Caution):
            warnings.warn(str(note), PerfcastWarning, stacklevel=depth)
        else:
            log.log(logging.DEBUG if isinstance(note, Detail) else logging.INFO, "%s", note)


def announce_summary(describe: Callable[[], list[Line]]) -> None:
    """A detail, which takes time to work out. The command line lays the lines out for its terminal."""
    if log.isEnabledFor(logging.DEBUG):
        log.debug("%s", as_text(lines := describe()), extra={"lines": lines})
