"""Caliper's json-split files: a table whose cells may point into a list of nodes."""

import re

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import load_json
from perfcast.readers.profiles.caliper import PATH, Snapshot, describe_column, profile
from perfcast.readers.records import Records

_SHAPE = {
    "data": [list],
    "columns": [str],
    "column_metadata": [{"is_value": object, "attribute.alias?": str, "attribute.unit?": str}],
    "nodes": [{"label": object, "column?": str}],
}
_COLUMN_METADATA = re.compile(rb'"column_metadata"\s*:\s*\[\s*\{[^{}]*"is_value"')


def recognises(file: InputFile) -> bool:
    # In a large profile the column metadata lies between the rows and the nodes, outside the sample.
    return file.sample.lstrip().startswith("{") and any(
        _COLUMN_METADATA.search(content) for content in (file.sample.encode(), file.content)
    )


def read(file: InputFile) -> Records:
    document = load_json(file, _SHAPE)
    rows, names, descriptions, nodes = (document[key] for key in _SHAPE)
    if any(len(row) != len(names) for row in (descriptions, *rows)):
        raise file.error(f"expected a value for each of its {len(names)} columns in every row. Copy the file again.")
    described = dict(zip(names, descriptions, strict=True))
    references = [name for name, about in described.items() if not about["is_value"]]
    nested = {node.get("column") for node in nodes if "parent" in node}
    hierarchy = max(references, key=lambda name: (name == PATH, name in nested), default=PATH)
    paths: list[list[str]] = []
    for node in nodes:  # Caliper writes a node after its parent
        paths.append([*_path_of(file, paths, node.get("parent")), str(node["label"])])

    records: list[Snapshot] = []
    for row in rows:
        record = dict(zip(names, row, strict=True))
        labels = {name: path[-1] for name in references if (path := _path_of(file, paths, record[name]))}
        records.append(record | labels | {PATH: _path_of(file, paths, record.get(hierarchy))})
    columns = [
        describe_column(name, about.get("attribute.alias"), about.get("attribute.unit"))
        for name, about in described.items()
        if about["is_value"] and not any(isinstance(record[name], str) for record in records)
    ]
    metadata = {name: value for name, value in document.items() if name not in _SHAPE}
    return profile(file, records, columns, metadata)


def _path_of(file: InputFile, paths: list[list[str]], node: object) -> list[str]:
    if node is not None and not (isinstance(node, int) and 0 <= node < len(paths)):
        raise file.error(f"the node {node!r:.40} is not defined. Copy the file again.")
    return [] if node is None else paths[node]
