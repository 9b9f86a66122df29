"""From what a trial's watcher noted to the time of the whole run, or to why that is unknown."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from perfcast.model.model import normal_score
from perfcast.model.trials import TRIAL_LEVEL
from perfcast.pilots.watcher import FAILURES, LARGEST_LOG, RECORD, REQUEST
from perfcast.readers.apps import lammps, lammps_input
from perfcast.readers.formats import TABLES, format_named, format_of, reader_of
from perfcast.readers.input_file import InputFile
from perfcast.readers.options import ReadOptions
from perfcast.readers.progress import watched_timeline
from perfcast.readers.records import Records
from perfcast.readers.sweep import OK, Event
from perfcast.runs.roles import Role
from perfcast.runs.time_left import BLOCKS, FEWEST_POINTS, TimeLeft, startup_share, steps_to_do, time_left
from perfcast.runs.timeline import Timeline
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import format_measure, format_percent, pluralise
from perfcast.sweeps.launchers.base import ERRORS, OUTPUT, RunOutcome
from perfcast.sweeps.results import status_of

WANTED_STRETCHES = 2 * BLOCKS  # between such times, when a longer trial is proposed
LONGEST_SILENCE, SILENT_SHARE = 3, 0.25  # times the longest stretch, and of the trial; beyond both the run has stalled
RUN_TO_RUN = 0.05  # the deviation of the log time between two runs, on other nodes and days, which no one trial shows
# pw.x writes all of its steps so far to this file after each, at about this rate. The cost of a step so rises without
# end, and too slowly to be seen in a trial.
ALL_STEPS, XML_BYTES_A_SECOND = "data-file-schema.xml", 7e6
XML_RATE_DOUBT = 2.0  # that rate was measured on one machine, so the interval holds half of it and twice it
LAST_BYTES = 4000  # of the output, in which a failure is looked for

_FAILURE = re.compile(
    r"^.*(?:command not found|No such file|Permission denied|Segmentation fault|srun: error|MPI_ABORT|"
    r"mpi\w+ (?:detected|noticed|was unable)|not enough slots|\bERROR[: ]|\wError:|Error in routine|Fatal error).*",
    re.MULTILINE,
)


class _Unusable(Exception):
    """The arguments are the cause, in a few words, and the remedy."""


@dataclass(frozen=True)
class _Log:
    file: InputFile
    format: str
    timeline: Timeline
    is_rewritten: bool  # it holds only the latest step, as AMBER's mdinfo does


@dataclass(frozen=True)
class TrialReading:
    """How trials are read. A change of it needs no new trial."""

    options: ReadOptions
    steps: float | None

    def result(self, folder: Path, outcome: RunOutcome) -> Event:
        """What the trial's `finished` event adds to its `started` one."""
        request, record = _loaded(folder / REQUEST), _loaded(folder / RECORD)
        trial = {"seconds": request.get("seconds", 0), "is_stopped": record.get("is_stopped", False)}
        event: Event = {"status": OK, "metrics": {}, "notes": [], "trial": trial, "roles": {"memory": Role.NODE_MEMORY}}
        event["units"] = {"time": "s", "trial_time": "s", "memory": "B"}
        try:
            if (status := status_of(outcome)) != OK or not record:
                cause = status.removeprefix("failed: ") if status.startswith("failed") else "its job ended too soon"
                raise _Unusable(cause, _last_words(folder))
            logs = list(self._logs(folder, record))
            log = self._running(logs, record) if record["is_stopped"] else self._finished(logs, folder)
            steps, elapsed, left, notes = self._whole_run(log, logs, record, request)
        except _Unusable as problem:
            return event | {"status": f"failed: {problem.args[0]}", "trial": trial | {"remedy": problem.args[1]}}
        has_seen_ranks = request["sees_ranks"] and record["processes"] >= request["ranks_per_node"]
        event["metrics"] = {"time": elapsed + left.median, "memory": record["memory"] if has_seen_ranks else None}
        event["metrics"] |= {"trial_time": record["seconds"]}
        event["settings"] = request["settings"] | ({"steps": round(steps)} if steps else {})
        event["interval"], trial["layout"] = _interval(elapsed, left), _layout(log)
        if log and (share := startup_share(log.timeline, max(log.timeline.steps, default=0), elapsed)) is not None:
            event["startup_share"] = share * elapsed / (elapsed + left.median)
        trial["memory_growth"] = _growth(record) * left.median
        trial["cautions"] = [note for note in notes if isinstance(note, Caution)]
        trial["notes"] = [note for note in notes if not isinstance(note, Caution)]
        return event

    def _logs(self, folder: Path, record: Event) -> Iterator[_Log]:
        for name, growth in record["files"].items():
            path = folder / name
            is_rewritten = len(growth) > FEWEST_POINTS and len({size for _, size in growth[1:]}) == 1
            # What came all at once may be a copy of an earlier run's log.
            has_grown = len({size for _, size in growth}) > 2 or is_rewritten
            if (record["is_stopped"] and not has_grown) or not 0 < growth[-1][1] <= LARGEST_LOG:
                continue
            with suppress(PerfcastError, OSError), path.open("rb") as stream:
                file = InputFile(str(path), stream.read(growth[-1][1]), self.options)
                if b"\0" not in file.content[:LAST_BYTES]:
                    chosen = self.options.input_format
                    format = "log" if self.options.patterns else format_named(chosen) if chosen else format_of(file)
                    yield _Log(file, format, watched_timeline(file, growth), is_rewritten)

    def _running(self, logs: list[_Log], record: Event) -> _Log:
        """The log that shows most of the run that was stopped."""
        seconds = record["seconds"]
        running = [log for log in logs if log.timeline.total is None and (log.timeline.steps or log.format != "log")]
        if not running and any(log.timeline.total is not None for log in logs):
            raise _Unusable(
                "stopped after its run", f"The run had ended, and the script had not. {_longer(2 * seconds)}"
            )
        if not running:
            remedy = f"Compare {option('regex')} with its output" if self.options.patterns else _show_lines()
            raise _Unusable("no progress shown", f"{remedy}. If it starts slowly: {_longer(4 * seconds)}")
        log = max(running, key=lambda log: (log.format not in TABLES, len(log.timeline.steps)))
        times = log.timeline.elapsed
        gaps, silence = np.diff(times), seconds - (times or [0])[-1]
        if len(times) < FEWEST_POINTS and not (log.is_rewritten and log.timeline.has_begun and times[-1]):
            stretch, start = (gaps.mean(), times[0]) if len(gaps) else (max(silence, seconds - silence), 0)
            shown = f"It showed its progress {pluralise(len(times), 'time')} in {format_measure(round(seconds))} s."
            raise _Unusable(
                "too little progress", f"{shown} {_longer(start + WANTED_STRETCHES * max(stretch, silence))}"
            )
        if silence > max(LONGEST_SILENCE * gaps.max(initial=0), SILENT_SHARE * seconds) and not log.is_rewritten:
            stalled = f"{Path(log.file.name).name} shows no step after {format_measure(times[-1])} s."
            raise _Unusable("stalled", f"{stalled} Unless it hung: {_longer(WANTED_STRETCHES * silence)}")
        return log

    def _finished(self, logs: list[_Log], folder: Path) -> _Log | None:
        """A script's exit code is only that of its last command, so the logs have to agree."""
        known = [log for log in logs if log.format not in ("log", *TABLES)]
        finished = [log for log in known if log.timeline.total is not None]
        if finished and (len(finished) == len(known) or not _last_words(folder)):
            return finished[0]
        if known:
            raise _Unusable("its run did not finish", _last_words(folder))
        log = max((log for log in logs if log.timeline.has_begun), key=lambda log: log.timeline.steps[-1], default=None)
        if log is None and self.options.patterns:
            raise _Unusable("no progress shown", _last_words(folder) or f"Compare {option('regex')} with its output.")
        is_whole = log and log.timeline.steps[-1] >= (log.timeline.asked or math.inf)
        request = _loaded(folder / REQUEST)
        if not (is_whole or request["is_command"]) and (words := _last_words(folder) or _failed_run(folder, request)):
            raise _Unusable("its run did not finish", words)
        return log

    def _whole_run(
        self, log: _Log | None, logs: list[_Log], record: Event, request: Event
    ) -> tuple[float | None, float, TimeLeft, list[Note]]:
        """Its steps, the seconds that the trial covers, and the rest."""
        timeline = log.timeline if log else Timeline()
        if not record["is_stopped"]:
            done = timeline.asked if timeline.total is not None else max(timeline.steps, default=None)
            if not (done and self.steps and self.steps > done and request["is_one_run"]):
                return done, record["seconds"], TimeLeft(0.0), []
            if len(timeline.steps) < FEWEST_POINTS:
                timeline = Timeline([done], [timeline.total or record["seconds"]])
            left, notes = time_left(timeline, timeline.steps[-1] + self.steps - done)
            return self.steps, record["seconds"], left, notes
        assert log
        try:
            timeline, unread = (
                (timeline, []) if self.steps else _with_all_steps(log, logs, record, Path(request["folder"]))
            )
            steps, notes = steps_to_do(timeline, self.steps)
            left, more = time_left(timeline, steps)
        except PerfcastError as error:
            raise _Unusable("its steps are unknown", f"{Path(log.file.name).name}: {error}") from error
        if not left.median:
            raise _Unusable("stopped after its run", f"Its steps were done. {_longer(2 * record['seconds'])}")
        left, slowing = _with_rewriting(left, record, timeline.steps[-1], steps)
        return steps, timeline.elapsed[-1], left, unread + notes + more + slowing


def _interval(elapsed: float, left: TimeLeft) -> list[float]:
    """As factors on the time of the whole run."""
    ends = np.array([elapsed + left.quantile(0.5 + side * TRIAL_LEVEL / 2) for side in (-1, 1)])
    reach = np.hypot(np.log(ends / (elapsed + left.median)), RUN_TO_RUN * normal_score(TRIAL_LEVEL))
    return list(map(float, np.exp(reach * [-1, 1])))


def _with_rewriting(left: TimeLeft, record: Event, done: float, steps: float) -> tuple[TimeLeft, list[Note]]:
    """The file's mean size over the steps to come exceeds its present one by that of half of them."""
    sizes = [size for name, growth in record["files"].items() if name.endswith(ALL_STEPS) for _, size in growth[1:]]
    if len(sizes) < FEWEST_POINTS or done < FEWEST_POINTS:
        return left, []
    # A look may come while it is being written, so each half's largest counts.
    half = len(sizes) // 2
    per_step = max(max(sizes[half:]) - max(sizes[:half]), 0) / (done / 2)
    extra = per_step * (steps - done) ** 2 / 2 / XML_BYTES_A_SECOND
    share = extra / (left.median + extra)
    note = (
        f"pw.x rewrites all its steps in {ALL_STEPS} after each, so later ones are slower. "
        f"That makes up {format_percent(share)} of the time."
    )
    longer = left.allowing_for(extra, extra / XML_RATE_DOUBT, extra * XML_RATE_DOUBT)
    return longer, [note] if share > RUN_TO_RUN else []


def _with_all_steps(log: _Log, logs: list[_Log], record: Event, copy: Path) -> tuple[Timeline, list[Note]]:
    timeline = log.timeline
    if log.format != "lammps":
        alike = [other.timeline for other in logs if other.format == log.format and other.timeline.total is None]
        return replace(timeline, asked=next((one.asked for one in [timeline, *alike] if one.asked), None)), []
    remedy = f"Give all the steps of its run commands with {option('steps')}."
    # The program itself comes after its launcher, and a launcher's arguments hold the program's.
    named = [command for command in record["commands"] if lammps_input.input_of(command["arguments"])]
    piped = [command for command in record["commands"] if re.search("lmp|lammps", " ".join(command["arguments"]))]
    for command in [*reversed(named), *piped]:
        folder = Path(command["folder"]) if Path(command["folder"]).is_dir() else copy
        if (path := folder / (lammps_input.input_of(command["arguments"]) or command["input"])).is_file():
            try:
                steps = lammps_input.steps_asked(path, folder, command["arguments"], lammps.first_step(log.file))
            except PerfcastError as error:
                raise PerfcastError(f"the steps to come are unknown, as {error}. {remedy}") from error
            if timeline.is_ceiling and steps:
                raise _Unusable("too little progress", f"It was still minimising. {_longer(4 * record['seconds'])}")
            return timeline if timeline.is_ceiling else replace(timeline, asked=steps or None), []
    asked = [other.timeline.asked for other in logs if other.format == log.format and other.timeline.asked]
    if asked and not timeline.is_ceiling and not any(_is_lammps(command["arguments"]) for command in piped):
        note = f"No input of LAMMPS was found, so this is for the one run command in its log. If more follow: {remedy}"
        return replace(timeline, asked=asked[0]), [Caution(note)]
    raise PerfcastError(f"the steps to come are unknown, as its input was not found. {remedy}")


def _is_lammps(arguments: list[str]) -> bool:
    """And no program that calls it as a library."""
    return Path(arguments[0]).name.startswith(("lmp", "lammps"))


def _growth(record: Event) -> float:
    """The bytes a second that the peak gained in each of the last two quarters. A single rise is no trend."""
    quarter = record["seconds"] / 4
    peaks = [max(size for seconds, size in record["peaks"] if seconds <= part * quarter) for part in (2, 3, 4)]
    return float(min(np.diff(peaks)) / quarter)


def _layout(log: _Log | None) -> list[Any] | None:
    """The ranks and threads that the program itself reports."""
    if log and log.format not in ("log", *TABLES):
        with suppress(PerfcastError):
            runs = reader_of(log.format, log.file.options).read(log.file)
            if isinstance(runs, Records) and runs.rows and runs.rows[-1].get("ranks"):
                return [runs.rows[-1]["ranks"], runs.rows[-1].get("threads")]
    return None


def _last_words(folder: Path) -> str:
    """The first line near the end of the output that tells of a failure."""
    for name in (OUTPUT, ERRORS):
        with suppress(OSError), (folder / name).open("rb") as file:
            file.seek(max((folder / name).stat().st_size - LAST_BYTES, 0))
            if found := _FAILURE.search(file.read(LAST_BYTES).decode(errors="replace")):
                return f"{name} says: {found[0].strip()[:200]}"
    return ""


def _failed_run(folder: Path, request: Event) -> str:
    with suppress(OSError):
        for line, code in re.findall(r"(\d{1,9}) (\d+)\n", (folder / FAILURES).read_text(errors="replace")):
            if int(line) in request.get("lines_of_runs", []):
                return f"Line {line} of the script failed with exit code {code}"
    return ""


def _longer(seconds: float) -> str:
    length = f"{math.ceil(seconds / 60)}m" if seconds > 60 else f"{math.ceil(seconds)}s"
    return f"A trial needs {option('for', length, in_python=f'seconds={length!r}')} or more."


def _show_lines() -> str:
    return f"Show a line of its progress with {option('regex', 'step (?P<step>[0-9]+) of (?P<steps>[0-9]+)')}"


def _loaded(path: Path) -> Event:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
