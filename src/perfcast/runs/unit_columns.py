"""Tables that give each row's unit in a column of its own, or a count with its noun in each cell."""

import re
from itertools import takewhile

import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.attrs import attrs_of
from perfcast.runs.quantities import conversion, is_unit, parse_number, seconds_per
from perfcast.runs.selection import is_numeric, match_name
from perfcast.support.notes import Note
from perfcast.support.text import listing

_STATISTICS = vocabulary.TYPICAL | vocabulary.DISPERSION | {"min", "max", "error", "score"}
_COUNT = re.compile(r"(?P<count>\d[\d.,]*[kmg]?\b|\d+)[ -]?(?P<noun>[a-z]{3,})", re.IGNORECASE)
_ASSIGNED = re.compile(r"(?P<noun>[a-z_]+) ?= ?(?P<count>\d\S*)", re.IGNORECASE)
_SERIAL = ("serial", "sequential")


def with_units_applied(runs: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    """Mixed units of time become seconds, and others the commonest. Units of different kinds stay a category."""
    notes = []
    for name in runs.columns:
        if vocabulary.words(name)[-1:] not in (["unit"], ["units"]) or is_numeric(runs[name]):
            continue
        written = [str(unit) for unit in runs[name].value_counts().index]
        columns = _described_by(runs, name)
        if not (written and columns and all(map(is_unit, written))):
            continue
        unit = "s" if len(written) > 1 and seconds_per(written[0]) else written[0]
        factors = {own: 1.0 if own == unit else conversion(own, unit) for own in written}
        if None in factors.values() or (runs[name].isna() & runs[columns].notna().any(axis=1)).any():
            continue
        attrs, factor = attrs_of(runs), runs[name].map(factors).astype(float)
        runs = runs.assign(**{column: runs[column] * factor for column in columns}, **{name: unit})
        attrs_of(runs)["units"] = attrs.get("units", {}) | dict.fromkeys(columns, unit)
        attrs_of(runs)["roles"] = attrs.get("roles", {}) | {name: "bookkeeping"}
        if len(written) > 1:
            notes.append(f"Converted {listing(columns)} to {unit}, from the units in the column {name}.")
    return runs, notes


def _described_by(runs: pd.DataFrame, name: str) -> list[str]:
    """The column that `time_unit` names, else the measurements beside it, else the number before it."""
    attrs, order = attrs_of(runs), list(runs.columns)
    if name in attrs.get("roles", {}):
        return []
    bare = [column for column in order if is_numeric(runs[column]) and column not in attrs.get("units", {})]
    if named := [column for column in bare if vocabulary.words(column) == vocabulary.words(name)[:-1]]:
        return named
    unit = str(runs[name].dropna().iloc[0]) if runs[name].notna().any() else ""
    fits = vocabulary.is_duration if vocabulary.is_duration("", unit) else vocabulary.is_rate

    def is_measured(column: str) -> bool:
        return column in bare and (fits(column) or vocabulary.mentions(column, _STATISTICS))

    before, after = order[: order.index(name)][::-1], order[order.index(name) + 1 :]
    beside = [*takewhile(is_measured, before)][::-1] or [*takewhile(is_measured, after)]
    return (
        beside
        or [column for column in before[:1] + after[:1] if column in bare and not vocabulary.is_input(column)][:1]
    )


def with_counts(runs: pd.DataFrame, categories: list[str]) -> tuple[pd.DataFrame, list[Note]]:
    """Beside labels such as `4 GPUs` or `np=4`, a column of their numbers. The labels stay, and stand for them."""
    notes, roles = [], attrs_of(runs).get("roles", {})
    for name in runs.columns:
        if is_numeric(runs[name]) or name in roles or match_name(name, categories):
            continue
        noun, counts = _counts_in(runs[name])
        if counts and not match_name(noun, runs.columns) and not match_name(f"{noun}s", runs.columns):
            runs = runs.copy(deep=False)
            runs.insert(list(runs.columns).index(name) + 1, noun, runs[name].astype(str).map(counts))
            attrs_of(runs)["roles"] = roles = roles | {name: "category", noun: "parameter"}
            notes.append(f"Read cells in {name} such as {list(counts)[-1]!r} as the parameter {noun}.")
    return runs, notes


def _counts_in(column: pd.Series) -> tuple[str, dict[str, int]]:
    """What every cell counts, and the count for each text. Empty unless they all count the same input."""
    nouns, counts = set(), {}
    for text in map(str, column):
        if text in counts:
            continue
        match = _COUNT.fullmatch(text) or _ASSIGNED.fullmatch(text)
        if match and (count := parse_number(match["count"])) and count % 1 == 0 and 0 < count < 2**53:
            noun, counts[text] = match["noun"].lower(), int(count)
            nouns.add(f"{noun}s" if match.re is _COUNT and vocabulary.is_input(f"{noun}s") else noun)
        elif text.lower() in _SERIAL:
            counts[text] = 1
        else:
            return "", {}
    if len(nouns) != 1 or not vocabulary.is_input(noun := nouns.pop()) or len(set(counts.values())) < len(counts):
        return "", {}
    has_serial = any(text.lower() in _SERIAL for text in counts)
    return ("", {}) if has_serial and not vocabulary.counts_processes(noun) else (noun, counts)
