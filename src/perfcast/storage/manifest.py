"""Turning the parts of a model into JSON and arrays, and back.

An object is `{"class": TAG, "fields": {...}}`, with a tag of `versions.py`, and an enum is its member's name.
`{"array": N}` refers to the archive's `arrays/N.npy`. A short array stands in place: `numbers`, `type` and `shape`.
"""

from collections.abc import Callable
from dataclasses import fields
from enum import Enum, EnumType
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter, ValidationError

from perfcast.runs.schema import labels
from perfcast.runs.selection import is_numeric
from perfcast.storage.classes import CLASSES
from perfcast.storage.versions import FORMAT_VERSION, MIGRATIONS, VERSIONS, EarlyTable, Record

MOST_INLINE = 128  # numbers; a member of the archive for each small array would make a thousand regions slow
INLINE_TYPES = ("float64", "int64", "int32")

_TAGS = {cls: tag for tag, cls in CLASSES.items()}


class Flattener:
    """Collects the arrays of whatever it turns into JSON. An array that several parts share is kept once."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._places: dict[int, int] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Enum):
            return value.name.lower()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            if value.size <= MOST_INLINE and value.dtype.name in INLINE_TYPES:
                return {"numbers": value.ravel().tolist(), "type": value.dtype.name, "shape": list(value.shape)}
            if id(value) not in self._places:
                self._places[id(value)] = len(self.arrays)
                self.arrays.append(value)
            return {"array": self._places[id(value)]}
        if isinstance(value, pd.DataFrame):
            return {"table": {name: self._column(column) for name, column in value.items()}}
        if isinstance(value, dict):
            return {"dict": {key: self(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        (tag,) = (_TAGS[cls] for cls in type(value).__mro__ if cls in _TAGS)
        return {"class": tag, "fields": {name: self(getattr(value, name)) for name in VERSIONS[FORMAT_VERSION][tag]}}

    def _column(self, column: pd.Series) -> dict[str, Any]:
        if is_numeric(column) and column.dtype.kind != "b":
            plain = isinstance(column.dtype, np.dtype)
            return {"values": self(column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan))}
        codes, levels = pd.factorize(labels(column))
        return {"values": self(codes.astype(np.int32)), "labels": list(levels)}


def rebuild(plain: Any, version: int, array: Callable[[int], NDArray[Any]]) -> Any:
    """Validate against the file's own version, migrate to the current one, and only then build the classes."""

    def parse(node: Any) -> Any:
        match node:
            case {"array": int(place)}:
                return _in_range(array(place))
            case {"numbers": list(numbers), "type": str(kind), "shape": list(shape)} if kind in INLINE_TYPES:
                return np.array(numbers, dtype=kind).reshape(shape)
            case {"values": values, "labels": list(texts)} if all(isinstance(text, str) for text in texts):
                return np.array(texts, dtype=object)[parse(values)]
            case {"labels": _}:
                raise ValueError("a column's labels are not text")
            case {"values": {"array": int(place)}}:  # a column of the user's may hold any number
                return array(place)
            case {"values": values}:
                return parse(values)
            case {"table": dict(columns), "attrs": dict(origin)}:
                return EarlyTable(parse({"table": columns}), origin)
            case {"table": dict(columns)}:
                return pd.DataFrame({name: parse(column) for name, column in columns.items()})
            case {"class": str(tag), "fields": dict(stored)}:
                record = _validated(version, tag, {name: parse(item) for name, item in stored.items()})
                for older in range(version, FORMAT_VERSION):
                    MIGRATIONS[older](record)
                return record
            case {"dict": dict(items)}:
                return {key: parse(item) for key, item in items.items()}
            case list():
                return [parse(item) for item in node]
            case dict():
                raise ValueError(f"an entry has the unknown keys {list(node)}")
        return node

    return _built(parse(plain))


def _in_range(array: NDArray[Any]) -> NDArray[Any]:
    """Changed bytes make numbers of any size. No fit gives one whose square overflows."""
    if array.dtype.kind == "f" and (np.abs(array[np.isfinite(array)]) > np.sqrt(np.finfo(array.dtype).max)).any():
        raise ValueError("an array holds a number that no fit gives")
    return array


def _validated(version: int, tag: str, stored: dict[str, Any]) -> Record:
    names = list(VERSIONS[version][tag])
    if stored.keys() != set(names):
        raise ValueError(f"{tag} should have the fields {names}")
    try:
        values = _validator(version, tag).validate_python(tuple(stored[name] for name in names))
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{tag}.{names[int(problem['loc'][0])]}: {problem['msg']}") from error
    return Record(tag, dict(zip(names, values, strict=True)))


@cache
def _validator(version: int, tag: str) -> TypeAdapter[Any]:
    kinds = tuple(VERSIONS[version][tag].values())
    return TypeAdapter(tuple[kinds], config=ConfigDict(strict=True))  # type: ignore[valid-type]


def _built(value: Any) -> Any:
    if isinstance(value, Record):
        cls, parts = CLASSES[value.tag], _built(value.fields)
        members = {own.name: own.type[parts[own.name].upper()] for own in fields(cls) if isinstance(own.type, EnumType)}
        return cls(**parts | members)
    if isinstance(value, dict):
        return {key: _built(item) for key, item in value.items()}
    return [_built(item) for item in value] if isinstance(value, list) else value
