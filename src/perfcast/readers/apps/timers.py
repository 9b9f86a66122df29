"""A log's table of timers, as the time of each phase."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from perfcast.readers.apps.searching import matches, whole_matches
from perfcast.readers.apps.timeline import number_in
from perfcast.readers.input_file import InputFile
from perfcast.runs.calltree import call_path
from perfcast.runs.quantities import seconds_per

if TYPE_CHECKING:
    from perfcast.readers.apps.description import PhaseKeys

MOST_TIMERS = 1000  # of one run
LONGEST_NAME = 60


def timers_in(file: InputFile, keys: "PhaseKeys", text: str) -> dict[str, float]:
    """Seconds by call path. Those of one name add up, and those under the heading of an unknown phase are skipped."""
    if keys.after:
        text = text[max((match.end() for match in matches(keys.after, text)), default=len(text)) :]
    times: dict[tuple[str, ...], float] = {}
    outer: tuple[str, ...] | None = ()
    for match in whole_matches(keys.find, text):
        if not (match["name"] and match["time"]):
            within = match.groupdict().get("within")
            outer = next((path for path in times if fnmatchcase(path[-1], within)), None) if within else ()
        elif outer is not None:
            path = (*outer, " ".join(match["name"].split())[:LONGEST_NAME])
            times[path] = times.get(path, 0.0) + number_in(file, path[-1], match["time"])
            if len(times) > MOST_TIMERS:
                raise file.error(f"a run has too many timers; the limit is {MOST_TIMERS:,}. Narrow phases.find.")
    return {call_path(path): round(time * (seconds_per(keys.unit) or 1), 9) for path, time in times.items()}
