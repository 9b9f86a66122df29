"""Caliper's json-split files: a table whose cells may point into a list of nodes."""

import json
import re
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.profiles.caliper import PATH, Record, profile
from perfcast.readers.profiles.timers import describe
from perfcast.readers.records import Records

_STRUCTURE = ("data", "columns", "column_metadata", "nodes")
_COLUMN_METADATA = re.compile(rb'"column_metadata"\s*:\s*\[\s*\{[^{}]*"is_value"')


def recognises(file: InputFile) -> bool:
    # In a large profile the column metadata lies between the rows and the nodes, outside the sample.
    return file.sample.lstrip().startswith("{") and any(
        _COLUMN_METADATA.search(content) for content in (file.sample.encode(), file.content)
    )


def read(file: InputFile) -> Records:
    try:
        document = json.loads(file.lenient_text)
    except json.JSONDecodeError as error:
        raise file.error("the JSON is damaged or cut off. Copy the file again.", f"line {error.lineno}") from error
    rows, names, descriptions, nodes = (document[key] for key in _STRUCTURE)
    described = dict(zip(names, descriptions, strict=True))
    references = [name for name, about in described.items() if not about["is_value"]]
    nested = {node.get("column") for node in nodes if "parent" in node}
    hierarchy = max(references, key=lambda name: (name == PATH, name in nested), default=PATH)
    paths = _paths(nodes)

    records: list[Record] = []
    for row in rows:
        record = dict(zip(names, row, strict=True))
        records.append(record | {PATH: None if (node := record.get(hierarchy)) is None else paths[node]})
    columns = [
        describe(name, about.get("attribute.alias"), about.get("attribute.unit"))
        for name, about in described.items()
        if about["is_value"] and not any(isinstance(record[name], str) for record in records)
    ]
    metadata = {name: value for name, value in document.items() if name not in _STRUCTURE}
    return profile(file, records, columns, metadata)


def _paths(nodes: list[dict[str, Any]]) -> dict[int, list[str]]:
    """Caliper writes a node after its parent."""
    paths: dict[int, list[str]] = {}
    for index, node in enumerate(nodes):
        paths[index] = [*(paths[node["parent"]] if "parent" in node else []), str(node["label"])]
    return paths
