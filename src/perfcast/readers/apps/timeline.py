"""From the lines in which a log times its steps to a timeline."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from perfcast.readers.input_file import InputFile
from perfcast.runs.quantities import EARLIEST_DATE, parse_duration, parse_number
from perfcast.runs.timeline import Timeline
from perfcast.support.errors import PerfcastError

MOST_TIMED_STEPS = 5_000_000
CLOCKS = ("elapsed", "each")  # the seconds so far, or per step since the line before
_FORTRAN_DAY = re.compile(r"(\d\d?)([A-Z][a-z]{2})(\d{4})")  # in `4Mar2025 at  9: 0: 5`

Arrival = Callable[[int], float]  # when the line appeared that has so many after it, in seconds since the start


def check_progress_pattern(pattern: re.Pattern[str]) -> None:
    if len(pattern.groupindex.keys() & CLOCKS) != 1 and list(pattern.groupindex) != ["step"]:
        raise PerfcastError(
            "a pattern for progress names either the time so far, (?P<elapsed>...), or that of one step, "
            "(?P<each>...), or else only the step, (?P<step>...)"
        )


def has_clock(pattern: re.Pattern[str]) -> bool:
    return bool(pattern.groupindex.keys() & CLOCKS)


def with_lines_after(matches: Iterable[re.Match[str]]) -> Iterator[tuple[re.Match[str], int]]:
    at, following = 0, None
    for match in matches:
        following = match.string.count("\n") if following is None else following
        end = max(match.end() - 1, at)  # a match may take in its own line break
        following, at = following - match.string.count("\n", at, end), end
        yield match, following


def as_they_arrived(matches: Iterable[re.Match[str]], arrival: Arrival) -> list[dict[str, str | None]]:
    """Lines with a clock, from those with only a step. Of lines that came at once, only the last was written then."""
    steps = {arrival(following): match["step"] for match, following in with_lines_after(matches) if match["step"]}
    return [{"step": step, "elapsed": str(seconds)} for seconds, step in steps.items()]


def timeline_of(
    file: InputFile, lines: Iterable[Mapping[str, str | None]], first: float | None = None, offset: float = 0.0
) -> Timeline:
    """From the groups of a pattern's matches. `first` is the number of the step at which the run began."""
    timeline, step, seconds = Timeline(), 0.0, 0.0
    for count, line in enumerate(lines):
        if count == MOST_TIMED_STEPS:
            raise file.error(f"it times too many steps; the limit is {MOST_TIMED_STEPS:,}. Keep every tenth line.")
        numbers = {name: number_in(file, name, text) for name in ("step", *CLOCKS) if (text := line.get(name))}
        if not numbers.keys() & CLOCKS:
            continue
        before, step = step, numbers["step"] - (first or 0.0) if "step" in numbers else step + 1
        if step < before:
            before, seconds = 0.0, 0.0
        seconds = numbers["elapsed"] if "elapsed" in numbers else seconds + numbers["each"] * (step - before)
        if "elapsed" in numbers and seconds > EARLIEST_DATE and not offset:
            offset = -seconds  # dates count from the first
        timeline.add(step, round(seconds + offset, 9))
    return timeline


def number_in(file: InputFile, name: str, text: str) -> float:
    """A number, or a duration or a date as seconds."""
    text = text.strip()
    for parse in (float, parse_duration, parse_number, _date_as_seconds):
        with suppress(ValueError, OverflowError):
            if (number := parse(text)) is not None and math.isfinite(number):
                return number
    raise file.error(f"{name} is {text!r:.60}, which is no number, duration or date. Correct the log or the pattern.")


def _date_as_seconds(text: str) -> float:
    """Only differences are used, so a date without a zone may as well be in UTC."""
    if day := _FORTRAN_DAY.search(text):
        clock = re.sub(r"[^\d:]", "", text.replace(day[0], ""))
        text = f"{' '.join(day.groups())} {clock}"
    date = datetime.fromisoformat(text) if text[:4].isdigit() else parsedate_to_datetime(text)
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
