"""Turning the parts of a model into JSON and arrays, and back. Only the classes listed here can be built."""

import dataclasses
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Union, cast, get_args, get_origin

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfcast.methods.auto import form as forecast
from perfcast.methods.auto.extrapolation import form as laws
from perfcast.methods.auto.process import form as process
from perfcast.methods.baselines import forms as instances
from perfcast.methods.baselines import forms as network
from perfcast.methods.common import band, features, forest, scale
from perfcast.methods.common import encoding as scaling
from perfcast.methods.common import forms as basic
from perfcast.methods.law import form as formula
from perfcast.methods.polynomial import form as polynomial
from perfcast.methods.transfer import record as transfer
from perfcast.model.group import ModelGroup
from perfcast.model.model import Model
from perfcast.model.validation import Validation
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Parameter, Schema, labels
from perfcast.runs.selection import is_numeric
from perfcast.runs.ties import Tie

STORED_CLASSES: dict[str, type] = {
    cls.__name__: cls
    for cls in (
        Model,
        ModelGroup,
        Dataset,
        Schema,
        Parameter,
        Tie,
        Validation,
        band.Banded,
        basic.Chain,
        basic.Linear,
        basic.WeightedSum,
        features.Axis,
        features.Cliff,
        features.Features,
        features.TreeFeatures,
        forecast.Forecast,
        forecast.Narrowed,
        forecast.Quantiles,
        forest.Forest,
        formula.Law,
        formula.Multipliers,
        formula.UserFormula,
        formula.Variables,
        instances.Neighbours,
        instances.RadialExpansion,
        laws.Backtest,
        laws.Continuation,
        laws.LawInputs,
        laws.Laws,
        network.DenseLayers,
        polynomial.LocalPolynomial,
        polynomial.Polynomial,
        polynomial.Terms,
        process.GaussianProcess,
        process.Kernel,
        scale.TargetScale,
        scaling.Affine,
        scaling.OneHot,
        *transfer.STORED,
    )
}


MOST_INLINE = 128  # numbers; a member of the archive for each small array would make a thousand regions slow
INLINE_TYPES = ("float64", "int64", "int32")


class Flattener:
    """Collects the arrays of whatever it turns into JSON. An array that several parts share is kept once."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._places: dict[int, int] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.size <= MOST_INLINE and value.dtype.name in INLINE_TYPES:
                return {"numbers": value.ravel().tolist(), "type": value.dtype.name, "shape": list(value.shape)}
            if id(value) not in self._places:
                self._places[id(value)] = len(self.arrays)
                self.arrays.append(value)
            return {"array": self._places[id(value)]}
        if isinstance(value, pd.DataFrame):
            columns = {name: self._column(column) for name, column in value.items()}
            return {"table": columns, "attrs": {key: value.attrs[key] for key in _KEPT_ATTRS if key in value.attrs}}
        if dataclasses.is_dataclass(value) and STORED_CLASSES.get(type(value).__name__) is type(value):
            fields = {field.name: self(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"class": type(value).__name__, "fields": fields}
        if isinstance(value, dict):
            return {"dict": {key: self(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"{type(value).__name__} is not in STORED_CLASSES")

    def _column(self, column: pd.Series) -> dict[str, Any]:
        if is_numeric(column) and column.dtype.kind != "b":
            plain = isinstance(column.dtype, np.dtype)
            return {"values": self(column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan))}
        codes, levels = pd.factorize(labels(column))
        return {"values": self(codes.astype(np.int32)), "labels": list(levels)}


_KEPT_ATTRS = ("sources", "format", "units")
_WIDEST_INTEGER = 1000  # bits; it must convert to a float


def rebuild(plain: Any, array: Callable[[int], NDArray[Any]]) -> Any:
    match plain:
        case {"array": int(place)}:
            return array(place)
        case {"numbers": list(numbers), "type": str(kind), "shape": list(shape)} if kind in INLINE_TYPES:
            return np.array(numbers, dtype=kind).reshape(shape)
        case {"table": dict(columns), "attrs": dict(attrs)}:
            table = pd.DataFrame({name: _column(column, array) for name, column in columns.items()})
            table.attrs.update(attrs)
            return table
        case {"class": str(name), "fields": dict(fields)}:
            return _built(STORED_CLASSES[name], {key: rebuild(item, array) for key, item in fields.items()})
        case {"dict": dict(items)}:
            return {key: rebuild(item, array) for key, item in items.items()}
        case list():
            return [rebuild(item, array) for item in plain]
        case dict():
            raise ValueError(f"an entry has the unknown keys {list(plain)}")
    return plain


def _built(cls: type, fields: dict[str, Any]) -> Any:
    for field in dataclasses.fields(cls):
        if field.name in fields and not _fits(fields[field.name], field.type):
            raise ValueError(f"{cls.__name__}.{field.name} has the wrong type")
    return cls(**fields)


def _fits(value: Any, annotation: Any) -> bool:
    """As far as JSON can tell: a tuple comes back as a list, and a protocol stands for any stored class."""
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is dict:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if kind in (list, tuple):
        return isinstance(value, list) and all(any(_fits(item, part) for part in parts) for item in value)
    if kind in (int, float):
        return isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= _WIDEST_INTEGER)
    if kind in (str, NoneType, np.ndarray, pd.DataFrame) or dataclasses.is_dataclass(kind):
        return isinstance(value, cast(type, kind))
    return kind is not ... and (dataclasses.is_dataclass(value) or not getattr(kind, "_is_protocol", False))


def _column(column: dict[str, Any], array: Callable[[int], NDArray[Any]]) -> Any:
    values = rebuild(column["values"], array)
    return np.array(column["labels"], dtype=object)[values] if "labels" in column else values
