"""Recognising and loading the JSON that a tool wrote, and checking the shape that its reader relies on."""

import json
import re
from types import UnionType
from typing import Any

from perfcast.readers.input_file import InputFile

# A type; [item] for a list; {str: value} for any keys; or {"key": value, "optional key?": value}.
Shape = type | UnionType | list[Any] | dict[Any, Any]

_KINDS: dict[object, str] = {list: "a list", dict: "an object", str: "text", int: "an integer"}


def has_keys(file: InputFile, *keys: str) -> bool:
    return file.sample.lstrip().startswith("{") and all(re.search(rf'"{key}"\s*:', file.sample) for key in keys)


def load_json(file: InputFile, shape: Shape = object) -> Any:
    text, remedy = file.text, "Copy the file again, or let the tool finish writing it."
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise file.error(f"the JSON is not valid ({error.msg}). {remedy}", f"line {error.lineno}") from error
    except ValueError as error:
        raise file.error(f"a number has too many digits. {remedy}") from error
    return with_shape(file, document, shape)


def with_shape(file: InputFile, value: Any, shape: Shape, place: str = "") -> Any:
    """`value`, or an error that says where it departs from `shape`. An optional key that holds null is removed."""
    kind: Any = type(shape) if isinstance(shape, list | dict) else shape
    if not isinstance(value, kind):
        raise file.error(f"expected {_KINDS.get(kind, 'another type')}, not {value!r:.40}. Correct it.", place)
    if isinstance(shape, list):
        for index, item in enumerate(value):
            with_shape(file, item, shape[0], f"{place}[{index}]")
    elif isinstance(shape, dict) and str in shape:
        for key, item in value.items():
            with_shape(file, item, shape[str], f"{place}[{key!r}]")
    elif isinstance(shape, dict):
        for marked, inner in shape.items():
            if (key := marked.removesuffix("?")) != marked and value.get(key) is None:
                value.pop(key, None)
            elif key not in value:
                raise file.error(f"the key {key!r} is missing. Check that this is the tool's own file.", place)
            else:
                with_shape(file, value[key], inner, f"{place}.{key}" if place else key)
    return value
