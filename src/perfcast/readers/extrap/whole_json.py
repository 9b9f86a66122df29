"""Extra-P's two JSON formats: measurements nested by call path and metric, or the older tables joined by id."""

import json
import re
from collections.abc import Iterator
from typing import Any

from perfcast.readers.extrap.measurements import Measurement, as_records, number, numbers, point_of
from perfcast.readers.options import ReadOptions
from perfcast.readers.records import Records
from perfcast.readers.source import Source

SUFFIXES: tuple[str, ...] = ()

_NESTED = re.compile(r'"measurements"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(?:point|values)"')
_JOINED = re.compile(r'"(?:parameter_value_pairs|callpath_id)"\s*:')


def recognises(source: Source) -> bool:
    sample = source.sample
    return sample.lstrip().startswith(("{", "//", "```")) and bool(_NESTED.search(sample) or _JOINED.search(sample))


def read(source: Source, options: ReadOptions) -> Records:
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise source.error(f"the JSON is not valid ({error.msg}). Correct it.", f"line {error.lineno}") from error
    form = _joined if isinstance(document["measurements"], list) else _nested
    return as_records(source, options, form(source, document))


def _nested(source: Source, document: dict[str, Any]) -> Iterator[Measurement]:
    for callpath, metrics in document["measurements"].items():
        for metric, entries in metrics.items():
            place = f"{metric} of {callpath}"
            for entry in entries:
                point = point_of(source, document["parameters"], entry["point"], place)
                yield Measurement(point, callpath, metric, numbers(source, entry["values"], place))


def _joined(source: Source, document: dict[str, Any]) -> Iterator[Measurement]:
    parameters, callpaths, metrics = (
        {entry["id"]: entry["name"] for entry in document[table]} for table in ("parameters", "callpaths", "metrics")
    )
    points = {
        entry["id"]: {
            parameters[pair["parameter_id"]]: number(source, pair["parameter_value"], f"coordinate {entry['id']}")
            for pair in entry["parameter_value_pairs"]
        }
        for entry in document["coordinates"]
    }
    tables: dict[str, dict[int, Any]] = {"coordinate_id": points, "callpath_id": callpaths, "metric_id": metrics}
    for position, entry in enumerate(document["measurements"], start=1):
        place = f"measurement {position}"
        for key, table in tables.items():
            if entry.get(key) not in table:
                raise source.error(f"its {key}, {entry.get(key)}, is not defined. Correct it.", place)
        point, callpath, metric = (table[entry[key]] for key, table in tables.items())
        yield Measurement(point, callpath, metric, numbers(source, entry["value"], place))
