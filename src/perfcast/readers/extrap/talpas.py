"""TaLPas: JSON Lines but for a `;` between the fields."""

import re

from perfcast.readers.extrap.json_lines import measurements, record_in
from perfcast.readers.extrap.measurements import as_records
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records

_STRING_OR_SEPARATOR = re.compile(r'("(?:[^"\\]|\\.)*"?)|;')  # a name may hold a semicolon


def recognises(file: InputFile) -> bool:
    line = file.first_line
    record = record_in(_as_json(line), "parameters") if line.startswith("{") else None
    return record is not None and "callpath" in record


def read(file: InputFile) -> Records:
    as_json = [_as_json(line) for line in file.text.split("\n")]
    return as_records(file, measurements(file, as_json, "parameters"))


def _as_json(line: str) -> str:
    return _STRING_OR_SEPARATOR.sub(lambda match: match[1] or ",", line)
