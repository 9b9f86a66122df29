"""Extra-P's two JSON formats: measurements nested by call path and metric, or the older tables joined by id."""

import re
from collections.abc import Iterator
from typing import Any

from perfcast.readers.extrap.measurements import Measurement, as_records, numbers, point_of
from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import load_json, with_shape
from perfcast.readers.records import Records

_BY_CALLPATH = re.compile(r'"measurements"\s*:\s*\{\s*"[^"]*"\s*:\s*\{')
_POINT = re.compile(r'\[\s*\{\s*"(?:point|values)"\s*:')
_JOINED = re.compile(r'"(?:parameter_value_pairs|callpath_id)"\s*:')
_NESTED_SHAPE = {"parameters": [str], "measurements": {str: {str: [{"point": object, "values": object}]}}}
_ID = int | float | str
_JOINED_SHAPE = {table: [{"id": _ID, "name": str}] for table in ("parameters", "callpaths", "metrics")} | {
    "coordinates": [{"id": _ID, "parameter_value_pairs": [{"parameter_id": _ID, "parameter_value": object}]}],
    "measurements": [{"coordinate_id": _ID, "callpath_id": _ID, "metric_id": _ID, "value": object}],
}


def recognises(file: InputFile) -> bool:
    sample = file.sample
    if not sample.lstrip().startswith(("{", "//", "```")):
        return False
    return bool((_BY_CALLPATH.search(sample) and _POINT.search(sample)) or _JOINED.search(sample))


def read(file: InputFile) -> Records:
    document = load_json(file, {"measurements": object})
    if isinstance(document["measurements"], list):
        return as_records(file, _joined(file, with_shape(file, document, _JOINED_SHAPE)))
    return as_records(file, _nested(file, with_shape(file, document, _NESTED_SHAPE)))


def _nested(file: InputFile, document: dict[str, Any]) -> Iterator[Measurement]:
    for callpath, metrics in document["measurements"].items():
        for metric, entries in metrics.items():
            place = f"{metric} of {callpath}"
            for entry in entries:
                point = point_of(file, document["parameters"], entry["point"], place)
                yield Measurement(point, callpath, metric, numbers(file, entry["values"], place))


def _joined(file: InputFile, document: dict[str, Any]) -> Iterator[Measurement]:
    def defined(key: str, entry: dict[str, Any], place: str) -> Any:
        if entry[key] not in tables[key]:
            raise file.error(f"its {key}, {entry[key]}, is not defined. Correct it.", place)
        return tables[key][entry[key]]

    tables = {
        f"{kind}_id": {entry["id"]: entry["name"] for entry in document[f"{kind}s"]}
        for kind in ("parameter", "callpath", "metric")
    }
    points = tables["coordinate_id"] = {}
    for entry in document["coordinates"]:
        place, pairs = f"coordinate {entry['id']}", entry["parameter_value_pairs"]
        names = [defined("parameter_id", pair, place) for pair in pairs]
        points[entry["id"]] = point_of(file, names, [pair["parameter_value"] for pair in pairs], place)
    for position, entry in enumerate(document["measurements"], start=1):
        place = f"measurement {position}"
        point, callpath, metric = (defined(key, entry, place) for key in ("coordinate_id", "callpath_id", "metric_id"))
        yield Measurement(point, callpath, metric, numbers(file, entry["value"], place))
