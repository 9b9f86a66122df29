"""Files with a measurement on each line, as a JSON object."""

import json
from collections.abc import Iterator
from typing import Any

from perfcast.readers.extrap.measurements import NO_CALLPATH, NO_METRIC, Measurement, numbers
from perfcast.readers.source import Source


def first_line(source: Source) -> str:
    return source.sample.lstrip().partition("\n")[0]


def record_in(line: str, point_key: str) -> dict[str, Any] | None:
    """The line's object, if it has a point and a value."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    is_measurement = isinstance(record, dict) and isinstance(record.get(point_key), dict) and "value" in record
    return record if is_measurement else None


def measurements(source: Source, lines: list[str], point_key: str) -> Iterator[Measurement]:
    names = None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        record, place = record_in(line, point_key), f"line {number}"
        if record is None:
            if names is not None and number == len(lines):
                source.note_skipped("a last record that is cut off", [number])
                break
            raise source.error(f'expected a whole record, with "{point_key}" and "value". Correct it.', place)
        point = record[point_key]
        names = names or point.keys()
        if point.keys() != names or not all(isinstance(value, int | float | str) for value in point.values()):
            raise source.error(f"expected one value for each of {', '.join(names)}, and no others. Correct it.", place)
        callpath, metric = record.get("callpath") or NO_CALLPATH, record.get("metric") or NO_METRIC
        yield Measurement(point, str(callpath), str(metric), numbers(source, record["value"], place))
