"""Bringing a user's own DataFrame into the shape that the readers give."""

from collections.abc import Collection

import pandas as pd

from perfcast.runs.attrs import attrs_of
from perfcast.runs.quantities import parse_number, split_header
from perfcast.runs.schema import labels
from perfcast.runs.selection import is_numeric
from perfcast.support.errors import PerfcastError
from perfcast.support.text import parameter_column


def plain_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Text names, a plain index, and columns of numbers, dates or text. Names keep their spelling."""
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    runs = (frame.reset_index(named_levels) if named_levels else frame).rename(columns=str).reset_index(drop=True)
    if runs.columns.has_duplicates:
        raise PerfcastError(f"Two columns are called {runs.columns[runs.columns.duplicated()][0]!r}. Rename one.")
    if runs.empty:
        raise PerfcastError("There are no runs.")
    runs = runs.infer_objects()
    units = {name: unit for name in runs.columns if (unit := split_header(name)[1])} | attrs_of(runs).get("units", {})
    for name in runs.columns:
        column = runs[name]
        if column.dtype.kind == "m":
            runs[name], units[name] = column.dt.total_seconds(), "s"
        elif column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype):
            runs[name] = labels(column).where(column.notna())
        elif not is_numeric(column) and column.dtype.kind != "M" and name not in attrs_of(runs).get("roles", {}):
            runs[name] = _numbers_or_text(column)
    attrs_of(runs)["units"] = units
    return runs


def _numbers_or_text(column: pd.Series) -> pd.Series:
    text = column.map(str, na_action="ignore")
    numbers = {}
    for value in text.dropna().unique():
        numbers[value] = parse_number(value)
        if numbers[value] is None:
            return text
    return text.map(numbers).astype(float)


def beside(settings: pd.DataFrame, results: pd.DataFrame, taken: Collection[str] = ()) -> pd.DataFrame:
    """Settings, then results. A setting that is named like a result, or like one of `taken`, is NAME_parameter."""
    renamed = settings.rename(columns=lambda name: parameter_column(name, {*results.columns, *taken}))
    return pd.concat([renamed, results], axis=1)
