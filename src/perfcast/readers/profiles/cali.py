"""Caliper's own `.cali` files, one run each."""

import re
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.profiles.caliper import PATH, CaliperColumn, Snapshot, describe_column, profile
from perfcast.readers.records import Records

_NUMERIC_TYPES = ("int", "uint", "double")
_CALL_STACK = "source.function#callpath.address"  # a sampled profile's call path
# The metadata is written last, and names the node just before it. That shows it whole without a line ending.
_WHOLE_END = re.compile(r"__rec=node,id=(\d+),.*\n__rec=globals,ref=(?:\d+=)*\1")
_LIBRARIES = re.compile(r"__rec=node,id=(\d+),attr=8,data=libraries,")


def recognises(file: InputFile) -> bool:
    return file.sample.lstrip().startswith("__rec=node,")


def read(file: InputFile) -> Records:
    from caliperreader import CaliperStreamReader
    from caliperreader.readererror import ReaderError

    text, reader = _without_libraries(file.lenient_text), CaliperStreamReader()
    lines = text.split("\n")
    records: list[Snapshot] = []
    unread, import_node = iter(lines), reader.db.import_node

    def import_acyclic(node: int, attribute: int, data: str, parent: int) -> None:
        if parent == node:  # caliper-reader would follow it for ever
            raise ValueError(parent)
        import_node(node, attribute, data, parent)

    reader.db.import_node = import_acyclic
    try:
        reader.read(filter(str.strip, unread), records.append)
    except (ReaderError, StopIteration, AttributeError, LookupError, TypeError, ValueError) as error:
        place = f"line {len(lines) - len(list(unread))}"
        raise file.error("this Caliper record is damaged or cut off. Copy the file again.", place) from error
    if "\n__rec=globals" not in text or (lines[-1].strip() and not _WHOLE_END.fullmatch("\n".join(lines[-2:]))):
        raise file.error(
            "the profile ends before the run's metadata does. Copy the file again, or repeat the run.",
            f"line {len(lines) - (not lines[-1])}",
        )
    if _CALL_STACK in reader.attributes():
        records = [{**record, PATH: _as_list(record.get(_CALL_STACK))} for record in records]
    return profile(file, records, _columns(file, reader, set().union(*records)), reader.globals)


def _without_libraries(text: str) -> str:
    """The list of shared libraries is no parameter, and takes much of the time to parse."""
    if not (attribute := _LIBRARIES.search(text)):
        return text
    before, marker, after = text.partition(f",attr={attribute[1]},data=")
    line, ending, rest = after.partition("\n")
    return before + marker + "".join(re.findall(r",parent=\d+$", line)) + ending + rest


def _columns(file: InputFile, reader: Any, used: set[str]) -> list[CaliperColumn | None]:
    with file.parsing("the description of a Caliper attribute is damaged. Copy the file again."):
        attributes = {name: reader.attribute(name) for name in reader.attributes() if name in used}
        described = [
            (name, attribute.get("attribute.alias"), attribute.get("attribute.unit"))
            for name, attribute in attributes.items()
            if attribute.is_value() and attribute.attribute_type() in _NUMERIC_TYPES
        ]
    return [describe_column(*description) for description in described]


def _as_list(names: list[str] | str | None) -> list[str] | None:
    return [names] if isinstance(names, str) else names
