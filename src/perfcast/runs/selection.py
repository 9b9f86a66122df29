"""Finding the columns and rows that the user names."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcast.runs.expressions import Expression
from perfcast.runs.quantities import parse_number, split_header
from perfcast.support.arrays import Mask
from perfcast.support.errors import PerfcastError, unknown

Names = str | Sequence[str]
# `machine=aws-eks` or `ranks=2,4`: the common case needs no quotes.
_CHOICE = re.compile(r"\s*([\w.]+)\s*(!=|==?)\s*([\w.+/:,-]+)\s*")

# The sacct reader renames these fields, which users may still call by their headings.
_SLURM_NAMES = {"nnodes": "nodes", "ncpus": "cpus", "alloccpus": "cpus", "ntasks": "ranks", "jobname": "job_name"}


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def as_list(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def match_name(name: object, names: Iterable[str]) -> str | None:
    """`name` as it is spelt among `names`. Case and a unit suffix do not matter unless they tell two apart."""
    names = list(names)
    if name in names:
        return str(name)
    alike = [other for other in names if split_header(other)[0] == split_header(str(name))[0]]
    if not alike and (ours := _SLURM_NAMES.get(str(name).lower())) in names:
        return ours
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, runs: pd.DataFrame) -> str:
    found = match_name(name, runs.columns)
    if found is None:
        raise unknown("column", name, runs.columns)
    return found


def find_columns(names: Names, runs: pd.DataFrame) -> list[str]:
    """From a list, or from text with commas."""
    if isinstance(names, str):
        names = [names] if names in runs else [name.strip() for name in names.split(",") if name.strip()]
    return list(dict.fromkeys(find_column(name, runs) for name in names))


def select_rows(runs: pd.DataFrame, where: Names | None) -> pd.DataFrame:
    """The rows that meet every condition."""
    for condition in as_list(where):
        kept = runs[rows_where(runs, condition)]
        if kept.empty:
            raise PerfcastError(f"No run meets the condition {condition!r}. `perfcast show` lists the values.")
        runs = kept
    return runs


def rows_where(table: pd.DataFrame, condition: str) -> Mask:
    choice = _CHOICE.fullmatch(condition)
    if choice and (name := match_name(choice[1], table.columns)):
        found = _rows_among(table[name], choice[3].split(","), table.columns)
        if found is not None:
            return ~found if choice[2] == "!=" else found
    result = np.asarray(evaluate(Expression(condition), table))
    if result.dtype != bool:
        raise PerfcastError(f"{condition!r} is not a condition. Compare it with something, as in ranks <= 128.")
    return np.broadcast_to(result, len(table))


def evaluate(expression: Expression, table: pd.DataFrame) -> Any:
    values = {str(name): _as_array(column) for name, column in table.items()}
    respelt = {name: values[found] for name in expression.names if (found := match_name(name, values))}
    return expression(values | respelt)


def _rows_among(column: pd.Series, choices: list[str], columns: Iterable[str]) -> Mask | None:
    """None where the choices are not plain values, as in `px=py`."""
    if is_numeric(column):
        numbers = [parse_number(choice) for choice in choices]
        return None if None in numbers else column.isin(numbers).to_numpy()
    seen = set(column.dropna().astype(str))
    for choice in choices:
        if choice not in seen:
            if choice in columns:
                return None
            raise unknown(f"value of {column.name}", choice, sorted(seen))
    return column.astype(str).isin(choices).to_numpy()


def _as_array(column: pd.Series) -> Any:
    if is_numeric(column):
        return column.to_numpy(float, na_value=np.nan)
    return column.astype(str).to_numpy(object, na_value="")
