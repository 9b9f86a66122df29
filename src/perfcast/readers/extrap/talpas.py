"""TaLPas: JSON Lines but for a `;` between the fields."""

import re

from perfcast.readers.extrap import lines
from perfcast.readers.extrap.measurements import as_records
from perfcast.readers.options import ReadOptions
from perfcast.readers.records import Records
from perfcast.readers.source import Source

SUFFIXES: tuple[str, ...] = ()

_STRING_OR_SEPARATOR = re.compile(r'("(?:[^"\\]|\\.)*"?)|;')  # a name may hold a semicolon


def recognises(source: Source) -> bool:
    line = lines.first_line(source)
    record = lines.record_in(_as_json(line), "parameters") if line.startswith("{") else None
    return record is not None and "callpath" in record


def read(source: Source, options: ReadOptions) -> Records:
    as_json = [_as_json(line) for line in source.text.split("\n")]
    return as_records(source, options, lines.measurements(source, as_json, "parameters"))


def _as_json(line: str) -> str:
    return _STRING_OR_SEPARATOR.sub(lambda match: match[1] or ",", line)
