"""What the listings of qstat, bjobs and `flux jobs` share: their limits, their cells, and tables under a header."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers.job_records import UNFINISHED, Job
from perfcast.readers.schedulers.job_table import LATEST_MOMENT
from perfcast.readers.schedulers.sacct_text import PREAMBLE_LINES
from perfcast.readers.tables.splitting import split_line
from perfcast.runs.quantities import parse_duration, parse_number
from perfcast.support.submission import LARGEST_LISTING
from perfcast.support.text import listing

MOST_LISTED_JOBS = 1_000_000
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
DATE = rf"(?:{'|'.join(_MONTHS)}) {{0,2}}\d\d? \d\d:\d\d(?::\d\d(?: \d{{4}})?)?"  # a year comes only after seconds
_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
_DATES = [
    re.compile(rf"(?:\w{{3}} )?(?P<month>[A-Z][a-z]{{2}}) *(?P<day>\d\d?) {_CLOCK}(?: (?P<year>\d{{4}}))?(?: [ELX])?"),
    re.compile(rf"(?:(?P<year>\d{{4}})[-/])?(?P<month>\d\d)[-/](?P<day>\d\d)[-T ]{_CLOCK}"),
]
_TIME_ZONES = 86400  # seconds by which a local date, taken as UTC, may seem to lie ahead
_HEADING = re.compile(r"(?:[A-Z%][A-Z_-]*)?")  # none after a last delimiter
_OF_SPREADSHEETS = (",", ";", "\t")  # the delimiters with which a cell may be quoted
_EARLIEST_MOMENT = 1e8  # seconds since 1970; a spreadsheet's count of days is less

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cells:
    """One job's fields. A method takes the names that a field may have, of which the first with a value counts."""

    file: InputFile
    place: str
    fields: Mapping[str, str]
    command: str  # that lists jobs in the best form

    def text(self, *names: str) -> str | None:
        return self.read(str, *names)

    def read(self, parse: Callable[[str], Value | None], *names: str) -> Value | None:
        for name in names:
            if (text := self.fields.get(name, "")) not in ("", "-"):
                if (value := parse(text)) is None:
                    raise self.file.error(f"cannot read {text!r:.60} as {name}. Run: {self.command}", self.place)
                return value
        return None

    def count(self, *names: str) -> int | None:
        return self.read(lambda text: int(text) if re.fullmatch("[0-9]{1,9}", text) else None, *names)

    def seconds(self, *names: str) -> float | None:
        return self.read(_seconds, *names)

    def moment(self, *names: str, latest: float | None = None) -> float | None:
        """Seconds since 1970. A date without a year is the last such that is not after `latest`, or after today."""
        return self.read(lambda text: _moment(text, latest or datetime.now(UTC).timestamp()), *names) or None


def _seconds(text: str) -> float | None:
    text = text.removesuffix(" second(s)")
    seconds = parse_duration(text) if (number := parse_number(text)) is None else number
    return seconds if seconds is not None and 0 <= seconds < LATEST_MOMENT else None


def _moment(text: str, latest: float) -> float | None:
    if not (date := next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)):
        number = parse_number(text)
        return number if number == 0 or _EARLIEST_MOMENT < (number or 0) < LATEST_MOMENT else None
    last_year = datetime.fromtimestamp(latest + _TIME_ZONES, UTC).year
    for year in [int(date["year"])] if date["year"] else range(last_year, last_year - 5, -1):  # back to a leap year
        with suppress(ValueError):
            month = _MONTHS.index(date["month"]) + 1 if date["month"].isalpha() else int(date["month"])
            day, hour, minute, second = (int(date[part] or 0) for part in ("day", "hour", "minute", "second"))
            moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
            if 0 <= moment <= (LATEST_MOMENT if date["year"] else latest + _TIME_ZONES):
                return moment
    return None


def as_texts(record: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    """A record of JSON, with dots between the keys of an object within it."""
    texts: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            texts |= as_texts(value, f"{prefix}{key}.")
        elif value is not None:
            texts[prefix + key] = str(value).strip()
    return texts


def check_size(file: InputFile, marker: bytes) -> None:
    """`marker` occurs once for each job."""
    if len(file.content) > LARGEST_LISTING or file.content.count(marker) > MOST_LISTED_JOBS:
        limits = f"{LARGEST_LISTING >> 20} MiB or {MOST_LISTED_JOBS:,} jobs"
        raise file.error(f"it has over {limits}. List a shorter period.")


def table_of(file: InputFile, jobs: Iterable[Job]) -> pd.DataFrame:
    """Schedulers forget jobs, so people join listings. Of a job that is in several, the latest state counts."""
    distinct: dict[object, Job] = {}
    for job in jobs:
        earlier = distinct.setdefault(key := (job["job_id"], job["submit"]), job)
        if earlier is not job:
            file.notes.append("A job that is listed again counts once.")
            distinct[key] = job if earlier["state"] in UNFINISHED else earlier
    return pd.DataFrame(distinct.values()).dropna(axis=1, how="all")


def near_top(file: InputFile) -> list[str]:
    """The lines in which a listing may start, after a prompt and the command."""
    return file.sample.lstrip("\n").split("\n", PREAMBLE_LINES + 1)[: PREAMBLE_LINES + 1]


def header_in(line: str) -> tuple[list[str], str] | None:
    """The headings and what separates them, which is a blank for any number of blanks."""
    if "JOBID" not in line:
        return None
    delimiter = between[0] if (between := re.search(r'[^A-Z%_ "-]', line)) else " "
    headings = _split(line, delimiter, re.compile(r"\S+"))
    return (headings, delimiter) if "JOBID" in headings and all(map(_HEADING.fullmatch, headings)) else None


def _split(line: str, delimiter: str, word: re.Pattern[str]) -> list[str]:
    if delimiter == " ":
        return word.findall(line)
    return list(split_line(line, delimiter) if delimiter in _OF_SPREADSHEETS else map(str.strip, line.split(delimiter)))


@dataclass(frozen=True)
class TableForm:
    """Neither bjobs nor Flux quotes a cell, so a row may have more words than there are headings."""

    command: str
    needed: tuple[Collection[str], ...]  # a header has one heading of each; the first are the state's
    states: Collection[str]
    word: re.Pattern[str]  # a cell between blanks, which may hold some, as a date does
    used: Collection[str]
    free_text: Collection[str]  # the headings of cells that may hold anything

    def fits(self, headings: Collection[str]) -> bool:
        return all({*headings} & {*choices} for choices in self.needed)

    def rows(self, file: InputFile) -> Iterator[Cells]:
        check_size(file, b"\n")
        if not (header := next(filter(None, map(header_in, near_top(file))), None)):
            raise file.error(f"found no header with JOBID. Run: {self.command}")
        headings, delimiter = list[str](), header[1]
        for number, line in file.whole_lines(delimiter).items():
            if header := header_in(line):
                headings, delimiter = self._checked(file, header[0]), header[1]
            elif not headings:
                file.notes.append("Skipped what stands above the header.")
            elif fields := self._fields(headings, _split(line, delimiter, self.word), delimiter):
                yield Cells(file, f"line {number}", fields, self.command)
            elif line.strip(delimiter):
                problem = f"cannot match the cells to {listing(headings, shown=4)}"
                raise file.error(f"{problem}. Run: {self.command}", f"line {number}")

    def _checked(self, file: InputFile, headings: list[str]) -> list[str]:
        if not self.fits(headings):
            raise file.error(f"it does not say how long each job ran, and how it ended. Run: {self.command}")
        if unused := [heading for heading in headings if heading and heading not in self.used]:
            file.notes.append(f"Skipped the fields {listing(unused)}.")
        return headings

    def _fields(self, headings: list[str], cells: list[str], delimiter: str) -> dict[str, str] | None:
        """Between blanks, the last cell may be empty. A known state shows that the cells are in their places."""
        may_be_empty = delimiter.isspace() and headings[-1] not in [*self.used, *self.free_text]
        for names in (headings, headings[:-1])[: 1 + may_be_empty]:
            free, surplus = [at for at, name in enumerate(names) if name in self.free_text], len(cells) - len(names)
            at = free[0] if free else 0
            if surplus == 0 or (surplus > 0 and len(free) == 1):
                joined = [*cells[:at], delimiter.join(cells[at : at + surplus + 1]), *cells[at + surplus + 1 :]]
                fields = dict(zip(names, joined, strict=True))
                if any(fields.get(name) in self.states for name in self.needed[0]):
                    return fields
        return None
