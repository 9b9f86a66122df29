"""Points from text such as `ranks=2:1024:x2 size=1M,4M`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcast.runs.quantities import parse_in_unit
from perfcast.support.errors import PerfcastError

MOST_GRID_POINTS = 2_000_000
_ROUND_OFF = 1e-9  # 0.1:0.3:0.1 must reach its end
_RANGE_FORMS = "A range is START:STOP, START:STOP:STEP or START:STOP:xFACTOR"


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise PerfcastError(f"Cannot read {assignment!r}. Write NAME=VALUE, as in ranks=512 or ranks=2:1024:x2.")
        if name in found:
            raise PerfcastError(f"{name} is given twice. List its values once, as in {name}={found[name]},{text}.")
        found[name] = text
    return found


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


def grid(values: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """Every combination, with the last name changing fastest."""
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
        }
    )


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
