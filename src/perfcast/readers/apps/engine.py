"""The one reader behind every log format that a TOML file describes."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfcast.readers.apps.logged_runs import (
    GPU_ROLES,
    UNCOUNTED,
    UNFINISHED,
    LoggedRun,
    as_table,
    of_finished_run,
    of_run_cut_short,
)
from perfcast.readers.apps.reports import RunValues, of_each_run, readings, reports, with_plain_spaces
from perfcast.readers.apps.searching import matches, occurs, whole_matches
from perfcast.readers.apps.statements import LONGEST_HEAD, packed_head
from perfcast.readers.apps.timeline import Arrival, as_they_arrived, has_clock, number_in, timeline_of
from perfcast.readers.apps.timers import timers_in
from perfcast.readers.apps.unlike_runs import SHARED_LINES
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records
from perfcast.runs.expressions import Expression
from perfcast.runs.quantities import seconds_per
from perfcast.runs.roles import LEFT_OUT_ROLES, RESULT_ROLES, ColumnKind, Role
from perfcast.runs.selection import as_list
from perfcast.runs.table import lower_bound_column
from perfcast.runs.timeline import Timeline
from perfcast.support.descriptions import description_in, site_descriptions
from perfcast.support.errors import PerfcastError
from perfcast.support.files import expand_home
from perfcast.support.notes import Detail

if TYPE_CHECKING:
    from perfcast.readers.apps.description import LogDescription, ProgressKeys, ValueKeys

SITE_FORMATS = "PERFCAST_LOG_FORMATS"  # the environment variable that lists descriptions, or folders of them


class DescribedFormat:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _keys(self) -> dict[str, Any]:
        return description_in(self.path)

    @cached_property
    def description(self) -> "LogDescription":
        # Imported late, since pydantic is slow to load and most files are no log.
        from perfcast.readers.apps.description import LogDescription
        from perfcast.support.keys import at

        keys = self._keys
        with at(self.path):
            return LogDescription.model_validate(keys)

    def recognises(self, file: InputFile) -> bool:
        """Anywhere in the file, since a job may print much before and after the program."""
        words, sample = self._keys["contains"], with_plain_spaces(file.sample)
        if any(word in sample or word.encode() in file.content for word in as_list(words)):
            with suppress(PerfcastError):
                return self._holds_a_run(self._text_of(file))
        return False

    def read(self, file: InputFile) -> Records:
        description = self.description
        runs, fullest = list[LoggedRun](), ""
        for report in self._reports(file):
            # A restart that appends does not state its input again.
            is_brief = len(own := report.head) < SHARED_LINES * len(fullest)
            runs += report.runs(packed_head(fullest + own if is_brief else own, file.name))
            fullest = fullest if is_brief else own
        if description.note:
            file.notes.append(Detail(description.note))
        columns = {name: value for name, value in description.values.items() if value.role}
        return as_table(
            file,
            runs,
            description.target,
            {name: _kind(value) for name, value in columns.items()},
            {name: "s" if seconds_per(value.unit) else value.unit for name, value in columns.items() if value.unit},
            {name: value.role for name, value in columns.items() if value.role and value.role is not Role.RESULT},
        )

    def timeline(self, file: InputFile, arrival: Arrival | None = None) -> Timeline:
        """Of the last run in the file. With `arrival`, the lines need no clock."""
        reports = self._reports(file)
        if not reports:
            raise file.error(f"found no run of {self.path.stem}. If the job has only just started, try again.")
        timeline = reports[-1].timeline(arrival)
        if not timeline.has_begun and timeline.total is None:
            if (begins := self.description.begins) and not occurs(begins, reports[-1].text):
                file.notes.append(f"This {self.path.stem} run has not reached its first step: it is starting, or died.")
            elif self.description.no_progress:
                file.notes.append(self.description.no_progress)
        return timeline

    def _text_of(self, file: InputFile) -> str:
        """Without the ranks' labels if more is found so, since a description may expect them."""
        description, texts = self.description, readings(file, file.lenient_text)
        patterns = [*description.recognise, *(find for value in description.values.values() for find in value.find)]
        patterns += [description.rows] if description.rows else []
        return max(texts, key=lambda text: sum(occurs(own, text) for own in patterns)) if texts[1:] else texts[0]

    def _holds_a_run(self, text: str) -> bool:
        return all(occurs(pattern, text) for pattern in self.description.recognise)

    def _reports(self, file: InputFile) -> list["_Report"]:
        description, text = self.description, self._text_of(file)
        if not any(word in text for word in description.contains):
            return []
        found, earlier = [], dict[str, Any]()
        for part in reports(file, text, description.start) if description.start else [text]:
            if self._holds_a_run(part):
                found.append(_Report(file, description, part, dict(earlier)))
            for name, value in description.values.items():
                if value.inherit and (own := _found(file, name, value, part)) is not None:
                    earlier[name] = own
        return found


class _Report:
    """The part of a file that one run of the program wrote."""

    def __init__(self, file: InputFile, description: "LogDescription", text: str, earlier: RunValues) -> None:
        self.file, self.description, self.text, self.earlier = file, description, text, earlier

    def runs(self, head: bytes) -> Iterator[LoggedRun]:
        description = self.description
        found = of_each_run(self.file, whole_matches(description.rows, self.text)) if description.rows else []
        rows = [self._values(match.groupdict()) for match in found] or [self._values({})]
        marks = hash(str([[row.get(name) for name in description.identity] for row in rows]))
        aside = next((reason for reason, pattern in description.aside.items() if occurs(pattern, self.text)), None)
        for place, row in enumerate(rows):
            if self._is_finished(row):
                timers = (
                    timers_in(self.file, description.phases, self.text)
                    if description.phases and len(rows) == 1
                    else None
                )
                if len(rows) == 1 and "steps" in row and seconds_per(description.values[description.target].unit or ""):
                    with suppress(PerfcastError):  # the time is good without it
                        row |= of_finished_run(self._timeline(row), row, description.target)
                yield LoggedRun(row, f"{place} of {marks}" if description.identity else None, aside, head, timers)
                continue
            self.file.notes.append(self._why_unfinished)
            timeline = self._timeline(row, or_any=True)
            if not timeline.has_begun and description.target not in row:  # it may have died before it stated them
                row = self._values(found[place].groupdict() if found else {}, with_defaults=False)
            yield LoggedRun(self._unfinished(row, timeline), timeline.identity, aside, head)

    @property
    def head(self) -> str:
        """Up to where the work begins, or else to the first step or result."""
        description, text = self.description, self.text[:LONGEST_HEAD]
        if description.begins and (match := next(matches(description.begins, text), None)):
            return text[: match.start()]
        results = [
            find for own in description.values.values() if own.role in (Role.RESULT, Role.PHASE) for find in own.find
        ]
        for pattern in filter(None, [description.rows, *results, *(way.find for way in description.progress)]):
            if match := next(matches(pattern, text), None):
                text = text[: text.rfind("\n", 0, match.start()) + 1]
        return text

    def timeline(self, arrival: Arrival | None) -> Timeline:
        values = self._values({})
        timeline = self._timeline(values)
        if arrival:
            ways = [way for way in self.description.progress if not has_clock(way.find) and way.applies_to(self.text)]
            found = [timeline.ending_at(arrival(0)), *(self._timeline_by(way, values, arrival) for way in ways)]
            timeline = max(found, key=lambda one: len(one.steps))
        if self._is_finished(values) and seconds_per(self.description.values[self.description.target].unit or ""):
            timeline.total = values[self.description.target]
            timeline.asked = values.get(timeline.counts)
        return timeline

    def _unfinished(self, values: RunValues, timeline: Timeline) -> RunValues:
        """Its settings and counts. No time or rate of it is a measurement, and its steps are those asked for."""
        keys, target = self.description.values, self.description.target
        kept = {
            name: value for name, value in values.items() if keys[name].role not in RESULT_ROLES or not keys[name].unit
        }
        if self.description.progress:
            kept["steps"] = timeline.asked if timeline.counts == "steps" and not timeline.is_ceiling else None
        if seconds_per(keys[target].unit or ""):
            kept |= {lower_bound_column(target): values.get(target) or None} | of_run_cut_short(timeline, target)
        return kept | {target: None}

    @cached_property
    def _why_unfinished(self) -> str:
        failure = self.description.failed and next(matches(self.description.failed, self.text), None)
        if failure and (said := failure[0].strip(" .")) and "\n" not in said:
            return f"A run counts as failed, since its log says {said!r:.80}."
        return UNFINISHED

    def _is_finished(self, values: RunValues) -> bool:
        return self.description.target in values and self._has_ended_well

    @cached_property
    def _has_ended_well(self) -> bool:
        description = self.description
        if description.failed and occurs(description.failed, self.text):
            return False
        if not description.finished:
            return True
        steps = (match.end() for progress in description.progress for match in matches(progress.find, self.text))
        return bool(description.finished.search(self.text, max(steps, default=0)))

    def _timeline(self, values: RunValues, *, or_any: bool = False) -> Timeline:
        """By the first way to count that applies. With `or_any`, another will do for a lower bound."""
        ways = [way for way in self.description.progress if has_clock(way.find)]
        chosen = next((way for way in ways if way.applies_to(self.text)), None)
        timeline = self._timeline_by(chosen, values) if chosen else Timeline()
        if or_any and not timeline.has_begun:
            others = (self._timeline_by(way, values) for way in ways if way.counts != timeline.counts)
            if other := next((other for other in others if other.has_begun), None):
                # Its steps are of another kind, so only the time is kept.
                timeline.steps, timeline.elapsed, timeline.counts = other.steps, other.elapsed, other.counts
        return timeline

    def _timeline_by(self, way: "ProgressKeys", values: RunValues, arrival: Arrival | None = None) -> Timeline:
        offset = _calculated(way.offset, values) if way.offset else 0.0
        found = whole_matches(way.find, self.text) if offset is not None else []
        lines = as_they_arrived(found, arrival) if arrival else (match.groupdict() for match in found)
        timeline = timeline_of(self.file, lines, _calculated(way.first, values), offset or 0.0)
        asked = _calculated(way.asked, values)
        timeline.asked = asked if asked and asked > 0 else None
        timeline.is_ceiling, timeline.counts = way.ceiling, way.counts
        return timeline

    @cached_property
    def _searched(self) -> RunValues:
        """What the patterns find, or None, for each value that applies to this run."""
        return {
            name: _found(self.file, name, value, self.text)
            for name, value in self.description.values.items()
            if value.applies_to(self.text)
        }

    def _values(self, cells: dict[str, str | None], *, with_defaults: bool = True) -> RunValues:
        """The values that are known, with durations in seconds. `cells` are those of one row of a table."""
        values: RunValues = {
            name: _parsed(self.file, name, self.description.values[name], cell) for name, cell in cells.items() if cell
        }
        for name, found in self._searched.items():
            keys = self.description.values[name]
            given = (values.get(name), found, self.earlier.get(name), _calculated(keys.formula, values))
            value = next((value for value in given if value is not None), None)
            if value is not None and keys.note:
                self.file.notes.append(keys.note)
            if value is None and (with_defaults or keys.role in RESULT_ROLES or not keys.role):
                value = keys.default
            if value is None and keys.when and keys.role in GPU_ROLES:
                value = UNCOUNTED
            if value is not None:
                values[name] = value
        return values


def _found(file: InputFile, name: str, keys: "ValueKeys", text: str) -> float | str | None:
    """By the first pattern that matches."""
    for pattern in keys.find:
        found = whole_matches(pattern, text)
        if keys.take == "count":
            if count := sum(1 for _ in found):
                return float(count)
            continue
        if not (cells := list(islice((match[1] for match in found if match[1]), 1 if keys.take == "first" else None))):
            continue
        if keys.take == "distinct":
            return float(len(set(cells)))
        if keys.take == "sum":
            return round(sum(float(_parsed(file, name, keys, cell)) for cell in cells), 9)
        return _parsed(file, name, keys, cells[-1])
    return None


def _parsed(file: InputFile, name: str, keys: "ValueKeys", cell: str) -> float | str:
    if keys.text:
        return cell.strip()
    number, factor = number_in(file, name, cell), seconds_per(keys.unit or "")
    is_bare = not re.search(r":|[a-z]\s*$", cell)  # 2m37s and 1:02:03 are in seconds already
    return float(f"{number * factor:.15g}") if factor and is_bare else number


def _calculated(formulas: list[Expression], values: RunValues) -> float | None:
    """By the first formula whose values are all known."""
    for formula in formulas:
        if all(name in values for name in formula.names) and math.isfinite(number := float(formula(values))):
            return round(number, 9)
    return None


def _kind(value: "ValueKeys") -> ColumnKind:
    if value.role in RESULT_ROLES:
        return ColumnKind.METRIC
    if value.minor or value.role in LEFT_OUT_ROLES:
        return ColumnKind.BOOKKEEPING
    return ColumnKind.CATEGORY if value.text else ColumnKind.PARAMETER


def shipped(name: str) -> DescribedFormat:
    return DescribedFormat(Path(__file__).with_name("descriptions") / f"{name}.toml")


def own_formats(chosen: str | None) -> dict[str, DescribedFormat]:
    """The description that the user has chosen, if `chosen` names a file, and then the site's. Each is checked."""
    paths = [Path(expand_home(chosen))] if chosen and is_description(chosen) else []
    paths += site_descriptions(SITE_FORMATS)
    formats: dict[str, DescribedFormat] = {}
    for path in paths:
        changed = path.stat().st_mtime_ns if os.path.exists(path) else None  # noqa: PTH110 (Path raises on a long name)
        formats.setdefault(path.stem.lower(), _checked(path.absolute(), changed))
    return formats


def is_description(name: str) -> bool:
    return name.lower().endswith(".toml")


@lru_cache(maxsize=256)
def _checked(path: Path, changed: int | None) -> DescribedFormat:
    """A description is read again once it has changed."""
    format = DescribedFormat(path)
    _ = format.description
    return format
