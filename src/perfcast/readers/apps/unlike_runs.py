"""Runs with the same known settings whose times fall into groups are no repeats. Their logs usually say why."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from textwrap import shorten
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from perfcast.readers.apps.statements import PRESENT, Statement, is_number, lines_of, statements_in
from perfcast.runs import vocabulary
from perfcast.runs.repeats import LONE_GAP, OUTLIER_DEVIATIONS, SHORTEST_GAP, UNLIKE_GAP, Repeats
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats, Indices, Mask
from perfcast.support.notes import Caution
from perfcast.support.options import option
from perfcast.support.text import format_measure, listing, parameter_column

EXPLAINED_GAP = 1.2  # between two groups' times: enough to look for a cause in the logs
MOST_OUTLIERS = 0.25  # of a configuration's runs
MOST_CAUSES = 4
MOST_LINES, MOST_DISTINCT_LINES = 10_000_000, 50_000  # in the heads of all the logs
LONGEST_QUOTE = 100
SHARED_LINES = 0.5  # of the longest head. One that has fewer is of another kind, so what it omits means nothing
ABSENT = "none"

Texts = npt.NDArray[np.object_]


@dataclass(frozen=True)
class _Groups:
    """Of the finished runs."""

    configuration: Indices
    logs: Floats  # of the target
    gap: float

    @cached_property
    def group(self) -> Indices:
        """For each run. The groups of one configuration have consecutive numbers, the lowest values first."""
        order = np.lexsort((self.logs, self.configuration))
        is_new = (np.diff(self.configuration[order]) != 0) | (np.diff(self.logs[order]) > np.log(self.gap))
        group = np.empty(len(order), dtype=np.intp)
        group[order] = np.cumsum(np.r_[0, is_new])
        return group

    @cached_property
    def splits(self) -> list[list[Indices]]:
        """For each configuration that has several groups, the runs of each."""
        found: dict[int, list[Indices]] = {}
        for runs in np.split(np.argsort(self.group, kind="stable"), np.cumsum(np.bincount(self.group))[:-1]):
            found.setdefault(self.configuration[runs[0]], []).append(runs)
        return [groups for groups in found.values() if len(groups) > 1]

    @cached_property
    def noise(self) -> float:
        return Repeats.of(self.group[:, None].astype(float), np.exp(self.logs)).noise or 0.0


class _Stated(NamedTuple):
    statement: Statement
    line: str
    values: Texts  # for each run, failed ones too


def with_unlike_runs_apart(runs: Runs, target: str, heads: pd.Series, files: pd.Series) -> Runs:
    """With a parameter for each line of the logs that tells groups apart, or else with one that numbers them."""
    measured = (runs.table[target] > 0).to_numpy()
    if measured.sum() < 2 or not _groups_of(runs, target, measured, EXPLAINED_GAP).splits:
        return runs
    stated = list(_differing(heads, measured))
    for _ in range(MOST_CAUSES):
        groups = _groups_of(runs, target, measured, EXPLAINED_GAP)
        scored = [(score, own) for own in stated if (score := _score(own, groups, measured))]
        if not scored:
            break
        runs = _with_cause(runs, max(scored, key=lambda pair: pair[0])[1], measured)
    return _with_groups_numbered(runs, target, measured, files)


def _settings(runs: Runs) -> list[str]:
    """A path pattern may have added a counter of repeats, of no stated kind."""
    names = runs.table.columns.drop(runs.having(ColumnKind.METRIC, ColumnKind.BOOKKEEPING))
    return [name for name in names if name in runs.kinds or not vocabulary.is_bookkeeping(name)]


def _groups_of(runs: Runs, target: str, measured: Mask, gap: float) -> _Groups:
    table = runs.table[measured]
    configuration = table.groupby(_settings(runs) or np.zeros(len(table)), dropna=False).ngroup()
    return _Groups(np.asarray(configuration, np.intp), np.log(table[target].to_numpy(float)), gap)


def _differing(heads: pd.Series, measured: Mask) -> Iterator[_Stated]:
    """What the logs do not all state alike, in the order of their lines."""
    codes, distinct = pd.factorize(heads.fillna(b""))
    logs, size = [], 0
    for head in distinct:
        logs.append(list(map(sys.intern, lines_of(head))) if head else [])
        if (size := size + len(logs[-1])) > MOST_LINES:
            return
    finished = np.unique(codes[measured])
    longest = max(len(logs[code]) for code in finished)
    whole = [code for code in finished if len(logs[code]) >= SHARED_LINES * longest]
    counts = Counter(line for code in finished for line in set(logs[code]))
    if len(counts) > MOST_DISTINCT_LINES:
        return
    in_line = {line: list(statements_in(line)) for line in counts}
    keys = {own.key for line, count in counts.items() if count < len(finished) for own in in_line[line]}
    in_line = {line: [own for own in found if own.key in keys] for line, found in in_line.items()}
    # A later line overrules an earlier one.
    said = [{own.key: (own, line) for line in lines for own in in_line.get(line, ())} for lines in logs]
    for key in dict.fromkeys(key for code in whole for key in said[code]):
        values = np.array([own[key][0].value if key in own else ABSENT for own in said], dtype=object)
        if len(set(values[whole])) > 1:
            statement, line = next(said[code][key] for code in whole if key in said[code])
            yield _Stated(statement, line, values[codes])


def _score(stated: _Stated, groups: _Groups, measured: Mask) -> tuple[int, ...] | None:
    """Highest for what separates the most groups most plainly. None for what is no cause."""
    values = stated.values[measured]
    pairs = [(a, b) for own in groups.splits for a, b in pairwise(own) if set(values[a]).isdisjoint(values[b])]
    if not pairs or (len(pairs) == 1 and _is_slight(*(groups.logs[side] for side in pairs[0]))):
        return None
    levels, divided = set(values), len(set(zip(groups.group, values, strict=True))) - groups.group.max() - 1
    if divided and not _acts_throughout(values, groups, pairs):
        return None
    is_labelled = stated.statement.is_labelled and len(levels - {ABSENT}) > 1
    return len(pairs), ABSENT not in levels, -divided, is_labelled, -len(levels)


def _acts_throughout(values: Texts, groups: _Groups, pairs: list[tuple[Indices, Indices]]) -> bool:
    """Of what also differs between runs that agree: its values recur, and nearly always have the same effect."""
    varied = pd.Series(values).groupby(groups.configuration).nunique() > 1
    clear = [a for a, b in pairs if groups.logs[b].min() - groups.logs[a].max() > OUTLIER_DEVIATIONS * groups.noise]
    acting = {groups.configuration[lower[0]] for lower in clear}
    order = {(a, b) for lower, higher in pairs for a in set(values[lower]) for b in set(values[higher])}
    is_consistent = not any((b, a) in order for a, b in order)
    return 2 * len(set(values)) <= len(values) and len(acting) >= (1 - MOST_OUTLIERS) * varied.sum() and is_consistent


def _is_slight(lower: Floats, higher: Floats) -> bool:
    """Whether it is only one run, no further from the others than noise may put it."""
    return min(len(lower), len(higher)) == 1 and bool(higher.min() - lower.max() < np.log(UNLIKE_GAP))


def _with_cause(runs: Runs, cause: _Stated, measured: Mask) -> Runs:
    name, values = parameter_column(cause.statement.name, runs.table.columns), pd.Series(cause.values, runs.table.index)
    if set(values[measured]) == {ABSENT, PRESENT}:
        values = values.replace(ABSENT, "no")
    levels, numbers = sorted(set(values[measured])), pd.to_numeric(values, errors="coerce")
    # Two numbers may as well be codes for two methods.
    is_amount = len(levels) > 2 and all(map(is_number, levels)) and np.isfinite(numbers[measured]).all()
    line = shorten(cause.line, LONGEST_QUOTE, placeholder=" ...")
    return _with_setting(runs, name, numbers if is_amount else values.astype(str)).noting(
        f"Runs with the same settings took unlike times, and their logs differ at {line!r}. "
        f"So {name} is a parameter: {listing(sorted(levels, key=float) if is_amount else levels)}."
    )


def _with_setting(runs: Runs, name: str, values: pd.Series) -> Runs:
    table = runs.table.copy()
    table.insert(max(map(list(table).index, _settings(runs)), default=-1) + 1, name, values)
    kind = ColumnKind.PARAMETER if values.dtype.kind in "iuf" else ColumnKind.CATEGORY
    return replace(runs, table=table, roles={**runs.roles, name: Role.SETTING}).with_kinds({name: kind})


def _with_groups_numbered(runs: Runs, target: str, measured: Mask, files: pd.Series) -> Runs:
    groups = _groups_of(runs, target, measured, UNLIKE_GAP)
    groups = replace(groups, gap=max(UNLIKE_GAP, np.exp(OUTLIER_DEVIATIONS * groups.noise)))
    values, shortest = np.exp(groups.logs), SHORTEST_GAP if runs.units.get(target) == "s" else 0.0
    splits = [own for own in groups.splits if _are_no_outliers(own) and np.ptp(values[np.concatenate(own)]) > shortest]
    if not splits or (sum(map(_strays, splits)) == 1 and np.ptp(groups.logs[np.r_[*splits[0]]]) < np.log(LONE_GAP)):
        return runs
    numbers = np.zeros(len(values), dtype=int)
    for own in splits:
        for number, members in enumerate(own, start=1):
            numbers[members] = number
    settings = runs.table.loc[measured, _settings(runs)].select_dtypes("number").dropna(axis=1)
    numbers[numbers == 0] = _likeliest_group(settings, groups.logs, numbers)
    column = pd.Series(numbers, runs.table.index[measured]).reindex(runs.table.index, fill_value=1).astype(str)
    name, unit = parameter_column("group", runs.table.columns), runs.units.get(target, "")
    examples = [f"{format_measure(values[own[0]])} {unit} in {files[measured].iloc[own[0]]}" for own in splits[0]]
    return _with_setting(runs, name, column).noting(
        Caution(
            f"Runs with the same settings are not repeats ({listing(examples)}), and no line of their logs says why. "
            f"They are kept apart by the parameter {name}, in which 1 has the lowest {target}. "
            f"{option('path_pattern')} can take what differs from the files' names."
        )
    )


def _strays(groups: list[Indices]) -> int:
    """The runs outside the largest group."""
    return sum(map(len, groups)) - max(map(len, groups))


def _are_no_outliers(groups: list[Indices]) -> bool:
    """The median passes over one odd run among three, and over a few among many."""
    size = sum(map(len, groups))
    return size == 2 or _strays(groups) > max(1, MOST_OUTLIERS * size)


def _likeliest_group(settings: pd.DataFrame, logs: Floats, numbers: Indices) -> int:
    """For the configurations that have only one: that with which they lie closest to a power law."""
    x = np.column_stack([np.ones(len(logs)), np.log(settings.to_numpy(float).clip(1e-9))])

    def misfit(number: int) -> float:
        rows = np.isin(numbers, (0, number))
        return round(float(np.std(logs[rows] - x[rows] @ np.linalg.lstsq(x[rows], logs[rows])[0])), 6)

    return min(range(1, numbers.max() + 1), key=misfit)
