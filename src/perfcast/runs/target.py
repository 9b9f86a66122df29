"""Which column is the measurement."""

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.attrs import attrs_of, lower_bound_column
from perfcast.runs.failures import outcome_of
from perfcast.runs.parameters import is_round
from perfcast.runs.quantities import seconds_per
from perfcast.runs.schema import TargetKind
from perfcast.runs.selection import is_numeric
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option
from perfcast.support.text import listing

YEAR_2001 = 1e9  # in Unix time


def choose_target(runs: pd.DataFrame) -> str:
    """The format's own measurement, else the whole run's time, else a rate, else the last number."""
    attrs = attrs_of(runs)
    if attrs.get("target") in runs.columns:
        return attrs["target"]
    units, roles = attrs.get("units", {}), attrs.get("roles", {})
    bounds = {lower_bound_column(name) for name in runs.columns}
    numbers = [
        name
        for name in runs.columns
        if roles.get(name, "metric") == "metric"
        and name not in bounds
        and is_numeric(runs[name])
        and (runs[name].notna().any() or vocabulary.is_measurement(name, units.get(name)))
        and not vocabulary.is_bookkeeping(name)
        and not vocabulary.mentions(name, vocabulary.DISPERSION)
        and not vocabulary.is_input(name, units.get(name))
        and outcome_of(runs[name]) is None
    ]
    durations = [name for name in numbers if vocabulary.is_duration(name, units.get(name))]
    clocks = [name for name in durations if name.lower() == "time" and _is_clock(runs[name], len(durations) > 1)]
    numbers = [name for name in numbers if name not in clocks]
    if exact := [name for name in numbers if name.lower() == "time"]:
        return exact[0]
    # A constant, or a few round values used again and again, is a setting even if it is called sim_time.
    numbers = [name for name in numbers if not _looks_set(runs[name])] or numbers
    if durations := [name for name in numbers if name in durations]:
        return str(max((runs[name] for name in durations), key=_rank_as_whole_run).name)
    rates = [name for name in numbers if vocabulary.is_rate(name, units.get(name))]
    typical = [name for name in rates or numbers if vocabulary.mentions(name, vocabulary.TYPICAL)]
    measured = [name for name in numbers if vocabulary.is_measurement(name, units.get(name))]
    if choices := typical or rates or measured[::-1] or numbers[::-1]:
        return choices[0]
    raise PerfcastError(
        f"No column looks like a measurement. Name a numeric one with {option('target')}: {listing(runs.columns)}."
    )


def target_kind(target: str, unit: str | None) -> TargetKind:
    if vocabulary.is_rate(target, unit):
        return "rate"
    return "time" if vocabulary.is_duration(target, unit) else "quantity"


def _is_clock(column: pd.Series, has_rival: bool) -> bool:
    """A time of day or a Unix time rises down the table, and by little against its size."""
    values = column.dropna()
    narrow = len(values) > 2 and values.is_monotonic_increasing and values.max() < 2.5 * values.min()
    return bool(has_rival and (narrow or values.min() > YEAR_2001))


def _looks_set(column: pd.Series) -> bool:
    return column.nunique() == 1 or (0 < column.nunique() <= column.count() / 3 and is_round(column))


def _rank_as_whole_run(column: pd.Series) -> tuple[bool, bool, bool, float]:
    """A total beats its parts, and a typical value beats an extreme."""
    name = str(column.name)
    seconds = seconds_per((vocabulary.words(name) or [""])[-1]) or 1.0
    return (
        not vocabulary.mentions(name, vocabulary.NOT_WHOLE_RUN),
        vocabulary.mentions(name, vocabulary.WHOLE_RUN),
        vocabulary.mentions(name, vocabulary.TYPICAL),
        float(np.nan_to_num(column.median())) * seconds,
    )
