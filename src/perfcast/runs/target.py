"""Which column is the measurement, and which of its runs failed."""

import numpy as np
import pandas as pd

from perfcast.errors import PerfcastError, listing
from perfcast.runs import vocabulary
from perfcast.runs.attrs import attrs_of, lower_bound_column
from perfcast.runs.quantities import parse_number
from perfcast.runs.schema import TargetKind, labels
from perfcast.runs.selection import is_numeric

_FAILURE = r"fail|err|crash|cancel|kill|abort|oom|out.of.mem|segv|segfault|running|pending|preempt"
_TIMEOUT = r"time.?out|timed.?out|time.?limit"


def choose_target(runs: pd.DataFrame) -> str:
    """The format's own measurement, else the whole run's time, else a rate, else the last number."""
    attrs = attrs_of(runs)
    if attrs.get("target") in runs.columns:
        return attrs["target"]
    units, roles = attrs.get("units", {}), attrs.get("roles", {})
    bounds = {lower_bound_column(name) for name in runs.columns}
    candidates = [
        name
        for name in runs.columns
        if roles.get(name, "metric") == "metric"
        and name not in bounds
        and not vocabulary.is_bookkeeping(name)
        and not vocabulary.mentions(name, vocabulary.DISPERSION)
        and not is_outcome(name)
    ]
    if exact := [name for name in candidates if name.lower() == "time" and _holds_numbers(runs[name])]:
        return exact[0]
    numbers = [name for name in candidates if _holds_numbers(runs[name])]
    varied = [name for name in numbers if runs[name].nunique() > 1] or numbers
    if durations := [name for name in varied if vocabulary.is_duration(name, units.get(name))]:
        return str(max((runs[name] for name in durations), key=_rank_as_whole_run).name)
    if rates := [name for name in varied if vocabulary.is_rate(name, units.get(name))]:
        return rates[0]
    measured = [name for name in numbers if vocabulary.is_measurement(name, units.get(name))]
    if others := measured or [name for name in numbers if not vocabulary.is_input(name)]:
        return others[-1]
    raise PerfcastError(
        f"No column looks like a measurement. Name a numeric one with --target: {listing(runs.columns)}."
    )


def target_kind(target: str, unit: str | None) -> TargetKind:
    if vocabulary.is_rate(target, unit):
        return "rate"
    return "time" if vocabulary.is_duration(target, unit) else "quantity"


def is_outcome(name: str) -> bool:
    return set(vocabulary.words(name)) - {"job", "run", "code"} in ({word} for word in [*vocabulary.OUTCOME, "return"])


def with_failures_marked(runs: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[str]]:
    """The target as floats, NaN wherever the run failed, and notes on what that changed."""
    runs = runs.assign(**{target: _as_numbers(runs[target])})
    notes = []
    for name in [name for name in runs.columns if is_outcome(name) and name != target]:
        outcome = labels(runs[name]).str.lower()
        timed_out = outcome.str.contains(_TIMEOUT) & runs[target].notna()
        failed = (timed_out | _says_failed(name, outcome)) & runs[target].notna()
        if timed_out.any():
            bound = lower_bound_column(target)
            runs[bound] = runs[target].where(timed_out, runs.get(bound, np.nan))
        if failed.any():
            runs[target] = runs[target].mask(failed)
            notes.append(f"{failed.sum()} runs count as failed because of their {name}.")
    return runs, notes


def _says_failed(name: str, outcome: pd.Series) -> pd.Series:
    if vocabulary.mentions(name, frozenset({"failed"})):
        return outcome.isin(["1", "true", "yes"])
    if vocabulary.mentions(name, frozenset({"success", "succeeded", "ok"})):
        return outcome.isin(["0", "false", "no"])
    if vocabulary.mentions(name, frozenset({"exit", "exitcode", "return", "returncode", "rc"})):
        return outcome.str.contains("[1-9]")
    return outcome.str.contains(_FAILURE)


def _holds_numbers(column: pd.Series) -> bool:
    if is_numeric(column):
        return column.dtype.kind != "b"
    return all(parse_number(str(value)) is not None for value in column.dropna().head(100))


def _rank_as_whole_run(column: pd.Series) -> tuple[bool, bool, bool, float]:
    """A total beats its parts, and a typical value beats an extreme."""
    name = str(column.name)
    return (
        not vocabulary.mentions(name, frozenset({"cpu", "cputime", "user", "sys", "core", "node", "queue", "wait"})),
        vocabulary.mentions(name, vocabulary.WHOLE_RUN),
        vocabulary.mentions(name, frozenset({"mean", "avg", "average", "median"})),
        float(np.nan_to_num(pd.to_numeric(column, errors="coerce").median())),
    )


def _as_numbers(column: pd.Series) -> pd.Series:
    if not is_numeric(column):
        numbers = pd.Series([parse_number(str(value)) for value in column], column.index, dtype=float)
        if (wrong := numbers.isna() & column.notna()).any():
            raise PerfcastError(
                f"The target {column.name} must hold numbers, but run {int(np.argmax(wrong)) + 1} has "
                f"{str(column[wrong].iloc[0])!r}. Leave a failed run empty, or name another column with --target."
            )
        column = numbers
    values = column.to_numpy(float, na_value=np.nan)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index)
