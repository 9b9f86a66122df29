"""Extra-P's JSON Lines: `{"params": {"p": 4}, "callpath": "main", "metric": "time", "value": 1.5}`."""

import json
from collections.abc import Iterator
from typing import Any

from perfcast.readers.extrap.measurements import NO_CALLPATH, NO_METRIC, Measurement, as_records, numbers
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records


def recognises(file: InputFile) -> bool:
    record = record_in(file.first_line, "params")
    # Other keys with neither a call path nor a metric are the columns of somebody's own table.
    return record is not None and (len(record) == 2 or "callpath" in record or "metric" in record)


def read(file: InputFile) -> Records:
    return as_records(file, measurements(file, file.text.split("\n"), "params"))


def record_in(line: str, point_key: str) -> dict[str, Any] | None:
    """The line's object, if it has a point and a value."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    is_measurement = isinstance(record, dict) and isinstance(record.get(point_key), dict) and "value" in record
    return record if is_measurement else None


def measurements(file: InputFile, lines: list[str], point_key: str) -> Iterator[Measurement]:
    names = None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        record, place = record_in(line, point_key), f"line {number}"
        if record is None:
            if names is not None and number == len(lines):
                file.note_skipped("a last record that is cut off", [number])
                break
            raise file.error(f'expected a whole record, with "{point_key}" and "value". Correct it.', place)
        point = record[point_key]
        names = names or point.keys()
        if point.keys() != names or not all(isinstance(value, int | float | str) for value in point.values()):
            raise file.error(f"expected one value for each of {', '.join(names)}, and no others. Correct it.", place)
        callpath, metric = record.get("callpath") or NO_CALLPATH, record.get("metric") or NO_METRIC
        yield Measurement(point, str(callpath), str(metric), numbers(file, record["value"], place))
