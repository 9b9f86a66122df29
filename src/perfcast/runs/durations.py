"""Deadlines, margins and limits as seconds."""

import math

from perfcast.runs.quantities import is_ambiguous_clock, parse_duration, parse_number
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option


def as_seconds(duration: float | str, purpose: str) -> float:
    seconds: float | str | None = duration
    if isinstance(duration, str):
        if is_ambiguous_clock(duration):
            raise PerfcastError(f"{purpose} {duration!r} could be hours or minutes. Write it as 1:30:00 or 90m.")
        parsed = parse_duration(duration)
        seconds = parsed if parsed is not None else parse_number(duration) if duration[-1:].isdigit() else None
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise PerfcastError(f"{purpose} must be a duration, such as 90m, 2h or 1:30:00, not {duration!r}.")
    return float(seconds)


def limit_seconds(limit: float | str, keyword: str) -> float:
    """A queue's limit. A bare number is minutes to Slurm, and hours to most people."""
    seconds = as_seconds(limit, option(keyword).rstrip("="))
    if seconds < 60 or (isinstance(limit, str) and limit.replace(".", "").isdecimal()):
        raise PerfcastError(f"{option(keyword, limit)} must be a minute or more, with a unit, as in 90m or 24h.")
    return seconds
