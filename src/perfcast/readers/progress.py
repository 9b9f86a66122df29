"""The timed steps of a job: from a known program's log, from the user's patterns, or from a table."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import pandas as pd

from perfcast.readers import logs
from perfcast.readers.apps import lammps
from perfcast.readers.apps.engine import DescribedFormat
from perfcast.readers.apps.searching import whole_matches
from perfcast.readers.apps.timeline import CLOCKS, Arrival, as_they_arrived, number_in, timeline_of
from perfcast.readers.formats import TABLES, format_named, format_of, reader_of
from perfcast.readers.input_file import InputFile
from perfcast.readers.options import ReadOptions
from perfcast.runs import vocabulary
from perfcast.runs.quantities import EARLIEST_DATE, seconds_per
from perfcast.runs.table import Runs
from perfcast.runs.timeline import Timeline
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option
from perfcast.support.text import listing

_STEP_WORDS = {"step", "steps", "timestep", "iteration", "iterations", "iter", "epoch", "cycle"}
_ASKED_WORDS = {"total", "max", "asked"}
_CLOCK_WORDS = ("elapsed", "wall", "walltime", "clock", "runtime", "cpu", "seconds", "timestamp", "time")  # best first
_KILLED = re.compile(rb"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT |=>> PBS: job killed")
LAST_BYTES = 2000  # of a log, where a scheduler's last words are
_OWN_PATTERN = r"step (?P<step>\d+).* (?P<elapsed>[\d.]+) s"
_STEP_PATTERN = "step (?P<step>[0-9]+) of (?P<steps>[0-9]+)"


Growth = Sequence[tuple[float, int]]  # the seconds at which a file was seen to have changed, and its bytes then


def check_options(options: ReadOptions, is_watched: bool = False) -> None:
    if options.input_format:
        format_named(options.input_format)
    if not options.patterns or _has_own_clock(options):
        return
    if not is_watched:
        raise PerfcastError(
            f"{option('regex')} must name the time so far (elapsed), or that of one step (each). "
            f"It may name the step and all the steps too: {option('regex', _OWN_PATTERN)}."
        )
    if not any("step" in pattern.groupindex for pattern in options.patterns):
        raise PerfcastError(f"{option('regex')} must name the step, and may name all the steps: {_STEP_PATTERN!r}.")


def read_timeline(file: InputFile) -> Timeline:
    """It has a step done, or is that of a finished run."""
    if file.options.patterns:
        timeline = _by_patterns(file)
    else:
        format = format_named(file.options.input_format) if file.options.input_format else format_of(file)
        reader = reader_of(format, file.options)
        if format in TABLES:
            timeline = _by_table_file(file, format)
        elif isinstance(reader, DescribedFormat) and reader.description.progress:
            timeline = reader.timeline(file)
        elif reader is lammps:
            timeline = lammps.timeline(file)
        else:
            raise file.error(f"{format} output times no steps. If this one does, show how with {option('regex')}.")
    timeline.is_killed = bool(_KILLED.search(file.content[-LAST_BYTES:]))
    return _checked(file, timeline)


def watched_timeline(file: InputFile, growth: Growth) -> Timeline:
    """Of a log that was watched as it grew, so that it needs no clock. The seconds are the watcher's."""
    file, arrival = _arrivals(file, growth)
    if file.options.patterns:
        timeline = _by_patterns(file, None if _has_own_clock(file.options) else arrival)
        return timeline.ending_at(arrival(0)) if _has_own_clock(file.options) else timeline
    format = format_named(file.options.input_format) if file.options.input_format else format_of(file)
    if (reader := reader_of(format, file.options)) is lammps:
        return lammps.watched_timeline(file, arrival)
    if isinstance(reader, DescribedFormat):
        return reader.timeline(file, arrival)
    timeline = read_timeline(file)
    if not (arrival(0) - growth[1][0]) / 2 < timeline.elapsed[-1] - timeline.elapsed[0] < arrival(0) + 1:
        raise file.error("its times are not those of the clock, and may be simulated ones.")
    return timeline.ending_at(arrival(0))


def timeline_in(table: Runs, file: InputFile) -> Timeline:
    """`file` names the table, and takes the notes."""
    return _checked(file, _by_table(file, table))


def _checked(file: InputFile, timeline: Timeline) -> Timeline:
    if timeline.restarts > max(len(timeline.steps), 2):
        raise file.error("its steps or times keep going back. Give one run's steps, with the time since its start.")
    if not timeline.has_begun and timeline.total is None:
        raise file.error(" ".join(["it has timed no step yet.", *(file.notes[-1:] or ["Try again later."])]))
    if timeline.restarts:
        file.notes.append("The steps or the clock start over on the way, so only the last stretch was used.")
    return timeline


def _arrivals(file: InputFile, growth: Growth) -> tuple[InputFile, Arrival]:
    """The file as it was last seen. Where it shrank on the way, what had stood there was written anew."""
    sizes = list(accumulate((size for _, size in reversed(growth)), min))[::-1]
    starts, options = [0, *sizes], replace(file.options, encoding="ascii")
    content = re.sub(rb"[\x80-\xff]", b"?", file.content[: sizes[-1]])
    pieces = [
        InputFile("", content[start:end], options).lenient_text for start, end in zip(starts, sizes, strict=False)
    ]
    ends = list(accumulate(map(len, pieces)))
    text = "".join(pieces)
    line_ends = [*(match.start() for match in re.finditer("\n", text)), len(text)]

    def arrival(following: int) -> float:
        return growth[bisect_left(ends, line_ends[max(len(line_ends) - 1 - following, 0)])][0]

    return InputFile(file.name, text.encode(), file.options, file.notes), arrival


def _has_own_clock(options: ReadOptions) -> bool:
    return any(pattern.groupindex.keys() & {*CLOCKS, "time"} for pattern in options.patterns)


def _by_patterns(file: InputFile, arrival: Arrival | None = None) -> Timeline:
    rows = logs.read(replace(file, notes=[])).rows
    if arrival:
        pattern = next(pattern for pattern in file.options.patterns if "step" in pattern.groupindex)
        lines = as_they_arrived(whole_matches(pattern, file.lenient_text), arrival)
    else:
        lines = [{"elapsed": row.get("time")} | row for row in rows if row.get("step", "counted") is not None]
    timeline = timeline_of(file, lines)
    if asked := [row["steps"] for row in rows if row.get("steps")]:
        timeline.asked = number_in(file, "steps", asked[-1])
    if not timeline.has_begun:
        file.notes.append(f"Compare {option('regex')} with its lines.")
    return timeline


def _by_table_file(file: InputFile, format: str) -> Timeline:
    """A last line without its line break may be half written. It is used unless it fails to follow the others."""

    def read(part: InputFile) -> Timeline:
        try:
            table = TABLES[format].reader.read(part)
        except PerfcastError as error:
            raise PerfcastError(f"{error} For a log of your own, give {option('regex', _OWN_PATTERN)}.") from error
        return _by_table(part, table if isinstance(table, Runs) else Runs(pd.DataFrame(table.rows)))

    whole, line_break, rest = file.content.rpartition(b"\n")
    if not (line_break and rest.strip()) or format not in ("csv", "json") or b"\0" in rest:
        return read(file)
    with suppress(PerfcastError):
        if len((timeline := read(file)).steps) > 1:
            return timeline
    return read(replace(file, content=whole + line_break))


def _by_table(file: InputFile, runs: Runs) -> Timeline:
    table = runs.table
    words = {name: set(vocabulary.words(str(name))) for name in table.columns}
    counting = [name for name, own in words.items() if own & _STEP_WORDS and not own & set(_CLOCK_WORDS) - {"time"}]
    asked = [name for name in counting if words[name] & _ASKED_WORDS or (len(counting) > 1 and name == "steps")]
    step = next((name for name in counting if name not in asked), None)
    clocks = [name for word in _CLOCK_WORDS for name in words if word in words[name] and name not in counting]
    if step is None or not clocks or not table.columns.is_unique:
        raise file.error(
            f"found no known log, nor one column of steps and one of elapsed time among {listing(table.columns, 6)}. "
            f"Name them step and elapsed, or give {option('regex', _OWN_PATTERN)}."
        )
    clock = clocks[0]
    if len(set(clocks)) > 1:
        file.notes.append(f"Took {clock} as the time so far.")
    factor = seconds_per(runs.units.get(clock) or vocabulary.words(str(clock))[-1]) or 1.0
    cells = table[[step, clock]].dropna().astype(str)
    steps, times = ([number_in(file, str(name), cell) for cell in cells[name]] for name in (step, clock))
    if times and times[0] > EARLIEST_DATE and factor == 1:
        times = [time - times[0] for time in times]
        file.notes.append("The times count from the first line's.")
    timeline = Timeline()
    for number, time in zip(steps, times, strict=True):
        timeline.add(number, time * factor)
    if timeline.dips:
        raise file.error(
            f"its times keep going back, so {clock} may be each step's own. "
            "Add a column named elapsed, with their sum so far."
        )
    if asked and (totals := table[asked[0]].dropna().tolist()):
        timeline.asked = number_in(file, str(asked[0]), str(totals[-1]))
    return timeline
