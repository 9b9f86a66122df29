"""`perfcast.eta`."""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from perfcast.api.frames import from_frame
from perfcast.model.model import DEFAULT_LEVEL, check_level
from perfcast.readers.input_file import InputFile, load
from perfcast.readers.options import ReadOptions
from perfcast.readers.progress import check_options, read_timeline, timeline_in
from perfcast.runs.durations import as_seconds
from perfcast.runs.quantities import parse_number
from perfcast.runs.time_left import TimeLeft, steps_to_do, time_left
from perfcast.runs.timeline import Timeline
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, expand_home
from perfcast.support.notes import Caution, Note, announce
from perfcast.support.options import option
from perfcast.support.text import format_percent

SECONDS_BETWEEN_LOOKS = 2.0
LONGEST_SILENCE = 3600.0  # seconds without a new line, after which a job is taken to be dead
SAFE = 0.95  # the probability of ending within the limit, below which the user is warned


@dataclass(frozen=True)
class _EtaQuestion:
    steps: float | None
    limit: float | None
    level: float


def eta(
    log: PathLike | pd.DataFrame,
    steps: float | str | None = None,
    *,
    limit: float | str | None = None,
    level: float = DEFAULT_LEVEL,
    regex: Sequence[str] | str | None = None,
    input_format: str | None = None,
    follow: Callable[["pd.Series[Any]"], None] | None = None,
) -> "pd.Series[Any]":
    """When a running job will end: its `step` of `steps`, and in seconds `elapsed`, `remaining` and `total`.

    `low` and `high` bound the total. With a limit there are also `limit`, the `probability` of ending within it, and
    whether the total is `within_limit`. For a live log, `attrs["ends"]` is the date, counted from its last change.

    Args:
        log: The log of a known program, or a table of steps and elapsed time, as a file or a DataFrame.
        steps: All that this run will do, if the log does not say.
        limit: The job's time limit: seconds, or text such as "24h".
        level: Of the interval.
        regex: For a log of your own. It names `elapsed` or `each`, and may name `step` and `steps`.
        input_format: The log's format, or a TOML file that describes it, if its content does not show it.
        follow: Called with each new estimate, until the run ends or its log falls silent. The last is returned.
    """
    check_level(level)
    question = _EtaQuestion(as_steps(steps), None if limit is None else as_seconds(limit, option("limit")), level)
    options = ReadOptions(regex=regex, input_format=input_format)
    check_options(options)
    if isinstance(log, pd.DataFrame):
        file = InputFile("The table", b"")
        result, notes = _answer(file, timeline_in(from_frame(log), file), question)
    elif not isinstance(log, str | os.PathLike):
        raise PerfcastError(f"Cannot read a log from a {type(log).__name__}. Give one path, or a DataFrame.")
    elif follow is not None:
        return _follow(expand_home(log), options, question, follow)
    else:
        file = load(expand_home(log), options)
        result, notes = _answer(file, read_timeline(file), question)
    announce(notes)
    return result


def as_steps(steps: float | str | None) -> float | None:
    if steps is None:
        return None
    number = parse_number(str(steps))
    if number is None or number <= 0:
        raise PerfcastError(f"{option('steps')} must be a number above 0, such as 50000 or 2M, not {steps!r}.")
    return _tidy(number)


def _tidy(number: float) -> float:
    return int(number) if number % 1 == 0 and number < 2**53 else number


def _answer(file: InputFile, timeline: Timeline, question: _EtaQuestion) -> tuple["pd.Series[Any]", list[Note]]:
    if timeline.total is not None:
        step = steps = timeline.asked or (timeline.steps or [0.0])[-1]
        elapsed, left, notes = timeline.total, TimeLeft(0.0), ["The run has finished."]
    else:
        step, elapsed = timeline.steps[-1], timeline.elapsed[-1]
        try:
            steps, notes = steps_to_do(timeline, question.steps)
            left, cost_notes = time_left(timeline, steps)
        except PerfcastError as error:
            raise file.error(str(error)) from error
        notes += cost_notes
        if not left.median:
            notes.append("Its steps are done, but the log does not show its end. The final output may take a while.")
    answer: dict[str, Any] = {
        "step": _tidy(step),
        "steps": _tidy(steps),
        "elapsed": elapsed,
        "remaining": left.median,
        "total": elapsed + left.median,
        "low": elapsed + left.quantile((1 - question.level) / 2),
        "high": elapsed + left.quantile((1 + question.level) / 2),
    }
    if question.limit is not None:
        chance = left.probability_within(question.limit - elapsed)
        answer |= {"limit": question.limit, "probability": chance, "within_limit": answer["total"] <= question.limit}
        if chance < SAFE:
            fits = (
                f" It allows for about {step + (steps - step) * (question.limit - elapsed) / (left.median or 1):,.0f}"
            )
            advice = f"{fits} {timeline.counts}." if elapsed < question.limit < answer["total"] else ""
            verdict = "may not" if answer["within_limit"] else "is not expected to"
            notes.append(Caution(f"The run {verdict} end within its limit ({format_percent(chance)} likely).{advice}"))
    result: pd.Series[Any] = pd.Series(answer, dtype=object)
    with suppress(OSError, OverflowError, ValueError):  # no file, or no date on the calendar
        changed = Path(file.name).stat().st_mtime
        if left.median and (sign := _sign_of_death(timeline, changed)):
            notes.append(Caution(f"{sign} The estimate is of the time that it would have needed."))
        else:
            result.attrs["ends"] = datetime.fromtimestamp(math.ceil(changed + left.median))
    return result, [*dict.fromkeys(file.notes), *notes]


def _sign_of_death(timeline: Timeline, changed: float) -> str | None:
    if timeline.is_killed:
        return "The scheduler has killed this job."
    if time.time() - changed > _longest_silence(timeline):
        since = datetime.fromtimestamp(changed)
        return f"The log has not changed since {since:%Y-%m-%d %H:%M}, so the job has probably died."
    return None


def _longest_silence(timeline: Timeline) -> float:
    return max(LONGEST_SILENCE, 5 * timeline.elapsed[-1] / len(timeline.steps))


def _follow(
    name: str, options: ReadOptions, question: _EtaQuestion, follow: Callable[["pd.Series[Any]"], None]
) -> "pd.Series[Any]":
    if not callable(follow):
        raise PerfcastError("follow takes a function, such as print, which is called with each new estimate.")
    if name == "-" or not os.path.isfile(name):  # noqa: PTH113 (Path raises on a name that is too long)
        raise PerfcastError(f"{option('follow')} needs a file, and {name} is none. Wait until the job has started.")
    result, seen, said = None, None, set[str]()
    changed, patience, pause = time.monotonic(), LONGEST_SILENCE, SECONDS_BETWEEN_LOOKS
    while time.monotonic() - changed < patience:
        if (state := _state_of(name)) != seen:
            seen, changed = state, time.monotonic()
            try:
                timeline = read_timeline(file := load(name, options))
            except PerfcastError as error:  # the job may not have written enough yet
                _announce_new([f"Waiting. {error}"], said)
                continue
            latest, notes = _answer(file, timeline, question)
            _announce_new(notes, said)
            if result is None or not latest.equals(result):
                follow(result := latest)
            if not result["remaining"] or timeline.is_killed:
                return result
            patience = _longest_silence(timeline)
            pause = max(SECONDS_BETWEEN_LOOKS, 10 * (time.monotonic() - changed))  # a long log is slow to read
        time.sleep(pause)
    silence = f"{name} has not changed for {patience / 60:.0f} minutes, so the job has probably died."
    if result is None:
        raise PerfcastError(f"{silence} It timed no step.")
    announce([Caution(silence)])
    return result


def _state_of(name: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = Path(name).stat()
        return status.st_size, status.st_mtime_ns
    return None


def _announce_new(notes: list[Note], said: set[str]) -> None:
    """Notes that differ only in their numbers are said once."""
    for note in notes:
        if (words := "".join(filter(str.isalpha, note))) not in said:
            said.add(words)
            announce([note])
