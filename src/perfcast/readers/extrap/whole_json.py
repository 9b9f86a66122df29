"""Extra-P's two JSON formats: measurements nested by call path and metric, or the older tables joined by id."""

import json
import re
from collections.abc import Iterator
from typing import Any

from perfcast.readers.extrap.measurements import Measurement, as_records, number, numbers, point_of
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records

_NESTED = re.compile(r'"measurements"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(?:point|values)"')
_JOINED = re.compile(r'"(?:parameter_value_pairs|callpath_id)"\s*:')


def recognises(file: InputFile) -> bool:
    sample = file.sample
    return sample.lstrip().startswith(("{", "//", "```")) and bool(_NESTED.search(sample) or _JOINED.search(sample))


def read(file: InputFile) -> Records:
    try:
        document = json.loads(file.text)
    except json.JSONDecodeError as error:
        raise file.error(f"the JSON is not valid ({error.msg}). Correct it.", f"line {error.lineno}") from error
    form = _joined if isinstance(document["measurements"], list) else _nested
    return as_records(file, form(file, document))


def _nested(file: InputFile, document: dict[str, Any]) -> Iterator[Measurement]:
    for callpath, metrics in document["measurements"].items():
        for metric, entries in metrics.items():
            place = f"{metric} of {callpath}"
            for entry in entries:
                point = point_of(file, document["parameters"], entry["point"], place)
                yield Measurement(point, callpath, metric, numbers(file, entry["values"], place))


def _joined(file: InputFile, document: dict[str, Any]) -> Iterator[Measurement]:
    parameters, callpaths, metrics = (
        {entry["id"]: entry["name"] for entry in document[table]} for table in ("parameters", "callpaths", "metrics")
    )
    points = {
        entry["id"]: {
            parameters[pair["parameter_id"]]: number(file, pair["parameter_value"], f"coordinate {entry['id']}")
            for pair in entry["parameter_value_pairs"]
        }
        for entry in document["coordinates"]
    }
    tables: dict[str, dict[int, Any]] = {"coordinate_id": points, "callpath_id": callpaths, "metric_id": metrics}
    for position, entry in enumerate(document["measurements"], start=1):
        place = f"measurement {position}"
        for key, table in tables.items():
            if entry.get(key) not in table:
                raise file.error(f"its {key}, {entry.get(key)}, is not defined. Correct it.", place)
        point, callpath, metric = (table[entry[key]] for key, table in tables.items())
        yield Measurement(point, callpath, metric, numbers(file, entry["value"], place))
