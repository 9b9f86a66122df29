"""Points from text such as `ranks=2:1024:x2 size=1M,4M`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcast.runs.quantities import parse_in_unit, parse_number
from perfcast.runs.roles import Role
from perfcast.runs.schema import Schema, listed
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.runs.work_units import conversion_of, in_billions, pace_of, split_amount, unit_of_column
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.options import parse_assignments

Values = Mapping[str, Any] | Sequence[str]  # values by name, or assignments such as "ranks=2:1024:x2"

MOST_GRID_POINTS = 2_000_000
_ROUND_OFF = 1e-9  # 0.1:0.3:0.1 must reach its end
_RANGE_FORMS = "A range is START:STOP, START:STOP:STEP or START:STOP:xFACTOR"


def values_for(values: Values | None, schema: Schema | None = None) -> dict[str, Any]:
    """A mapping as it is, and assignments parsed. Without a schema, the first value tells numbers from labels."""
    if values is None or isinstance(values, Mapping):
        return dict(values or {})
    texts = parse_assignments(values.split() if isinstance(values, str) else values)
    if schema is None:
        return {name: _plain_values(name, text) for name, text in texts.items()}
    found: dict[str, Any] = {}
    for given, text in texts.items():
        name = match_name(given, schema.settings)
        if is_work(given, schema) or (name in schema.having(Role.STEPS) and text[-1].isalpha()):
            found[name or given] = _amounts(given, text)
        elif left_out := match_name(given, schema.ignored):
            found[left_out] = text.split(",")
        elif name is None and is_ratio(given, schema):
            found[given] = parse_numbers(given, text)
        elif name is None:
            raise unknown("parameter", given, schema.names)
        elif (setting := schema.settings[name]).is_category:
            found[name] = [text] if text in setting.levels else text.split(",")
        else:
            found[name] = parse_numbers(name, text, setting.unit)
    return found


def values_as_cells(values: Values | None) -> dict[str, Any]:
    """As a table would hold them: a value with a unit, such as 500ns or 12h, stays text."""
    if values is None or isinstance(values, Mapping):
        return dict(values or {})
    texts = parse_assignments(values.split() if isinstance(values, str) else values)
    return {
        name: [text] if match_name(name, ["deadline"]) else _plain_values(name, text) for name, text in texts.items()
    }


def is_work(name: str, schema: Schema) -> bool:
    """An amount of work such as `ns`, or what converts one such as `dt`, that is none of the model's settings."""
    per = pace.per if (pace := pace_of(schema.metric)) else None
    is_named = unit_of_column(name) or conversion_of(name) or (per and match_name(name, [per.name]))
    return bool(is_named) and not match_name(name, [*schema.settings, schema.target])


def is_ratio(name: str, schema: Schema) -> bool:
    """Such as `ranks_per_node`, where the runs have ranks and nodes."""
    return "_per_" in name and name.partition("_per_")[0] in schema.names


def _amounts(name: str, text: str) -> list[Any]:
    """Those with a unit, such as 500ns, stay text."""
    items = text.split(",")
    if not any((split_amount(item) or (0, None))[1] for item in items):
        items = [text]
    return [
        own
        for item in items
        for own in ([item] if (split_amount(item) or (0, None))[1] else _plain_numbers(name, in_billions(item)))
    ]


def names_in(values: Values | None) -> list[str]:
    if values is None or isinstance(values, Mapping):
        return list(values or {})
    return list(parse_assignments(values.split() if isinstance(values, str) else values))


def _plain_values(name: str, text: str) -> list[Any]:
    if parse_number(text.split(",")[0].split(":")[0]) is None:
        return text.split(",")
    return _plain_numbers(name, text)


def _plain_numbers(name: str, text: str) -> list[Any]:
    numbers = parse_numbers(name, text)
    return [int(number) for number in numbers] if all(map(float.is_integer, numbers)) else numbers


def parse_numbers(name: str, text: str, unit: str | None = None) -> list[float]:
    """A list of numbers and ranges, with commas between them."""
    # 000 is never meant as a value of its own, so this is a thousands separator or a slip.
    if re.search(r",0\d\d(,|$)", text):
        raise PerfcastError(f"{name}={text}: commas separate values here. Write large numbers as 1e6 or 1M.")
    values = []
    for item in text.split(","):
        values += _parse_range(name, item, unit) if ":" in item else [_parse_number(name, item, unit)]
        if len(values) > MOST_GRID_POINTS:
            raise PerfcastError(f"{name} has more than {MOST_GRID_POINTS:,} values. Use fewer.")
    return values


def grid(values: Mapping[str, Any]) -> pd.DataFrame:
    """Every combination, with the last name changing fastest."""
    values = {name: listed(given) for name, given in values.items()}
    sizes = [len(column) for column in values.values()]
    if math.prod(sizes) > MOST_GRID_POINTS:
        raise PerfcastError(
            f"These values make {math.prod(sizes):,} combinations; the limit is {MOST_GRID_POINTS:,}. Use fewer."
        )
    rows = np.arange(math.prod(sizes))
    return pd.DataFrame(
        {
            name: pd.Series(column).to_numpy()[rows // math.prod(sizes[place + 1 :]) % len(column)]
            for place, (name, column) in enumerate(values.items())
        },
        range(len(rows)),
    )


def crossed(values: Mapping[str, Any], rows: Runs | None, schema: Schema) -> Runs:
    """Every combination of the values, for each of the rows."""
    for name in values:
        if not match_name(name, [*schema.settings, *schema.ignored]) and not is_work(name, schema):
            raise unknown("parameter", name, schema.names)
        if rows is not None and match_name(name, rows.table.columns):
            raise PerfcastError(f"{name} is both in the table of points and among the values. Give it once.")
    if rows is None:
        return Runs(grid(values))
    combined = grid({"": range(len(rows.table)), **values})
    points = rows.table.iloc[combined.pop("")].reset_index(drop=True)
    return rows.with_table(points.assign(**{str(name): column for name, column in combined.items()}))


def _parse_number(name: str, text: str, unit: str | None) -> float:
    number = parse_in_unit(text, unit)
    if number is None or not math.isfinite(number):
        raise PerfcastError(f"{name} needs numbers such as 512, 1e6 or 4M, not {text!r}.")
    return number


def _parse_range(name: str, text: str, unit: str | None) -> list[float]:
    parts = text.split(":")
    if len(parts) > 3:
        raise PerfcastError(f"Cannot read {name}={text}. {_RANGE_FORMS}.")
    step_text = parts[2].strip() if len(parts) == 3 else "1"
    geometric = step_text[:1] in ("x", "X", "*")
    start, stop, step = (_parse_number(name, part, unit) for part in (*parts[:2], step_text[geometric:]))
    if stop < start or (step <= 1 or start <= 0 if geometric else step <= 0):
        raise PerfcastError(f"{name}={text} never reaches its end. {_RANGE_FORMS}, from small to large.")
    steps = (math.log(stop) - math.log(start)) / math.log(step) if geometric else (stop - start) / step
    if steps >= MOST_GRID_POINTS:
        raise PerfcastError(f"{name}={text} has more than {MOST_GRID_POINTS:,} values. Use a larger step.")
    places = np.arange(int(steps + _ROUND_OFF) + 1)
    values = start * step**places if geometric else start + step * places
    return [float(f"{value:.15g}") for value in values]
