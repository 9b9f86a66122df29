"""From the runs in applications' logs to one table, in which a run that was logged twice counts once."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from perfcast.readers.apps.reports import RunValues
from perfcast.readers.apps.unlike_runs import with_unlike_runs_apart
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records
from perfcast.runs.phases import phase_column
from perfcast.runs.roles import LEFT_OUT_ROLES, PROCESS_ROLES, ColumnKind, Role
from perfcast.runs.schema import labels
from perfcast.runs.table import STEPS_DONE, Runs, lower_bound_column, startup_column
from perfcast.runs.time_left import startup_share
from perfcast.runs.timeline import Timeline
from perfcast.support.notes import Caution, Detail
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

UNFINISHED = "A run did not finish, so it counts as failed: it died, or is still running."
GPU_ROLES = (Role.GPUS, Role.GPUS_PER_NODE)
UNCOUNTED = -1.0  # as a count of GPUs: the run used some, and does not say how many
GPU_USE = "gpu_use"
MOST_PHASES, SMALLEST_PHASE = 20, 0.001  # the latter is a share of some run; smaller ones would only fill the models
# Columns until the files are joined. No user's name starts with a space.
_IDENTITY, _ASIDE, _HEAD, _FILE, _TIMERS = _HIDDEN = [" identity", " aside", " head", " file", " timers"]


class LoggedRun(NamedTuple):
    values: RunValues
    identity: str | None = None  # what only reports of this very run share
    aside: str | None = None  # why it is read only if there is nothing else
    head: bytes | None = None  # what its log states before the work begins, packed
    timers: Mapping[str, float] | None = None  # seconds, by region


def of_finished_run(timeline: Timeline, values: RunValues, target: str) -> RunValues:
    return {startup_column(target): startup_share(timeline, values.get("steps") or 0, values[target])}


def of_run_cut_short(timeline: Timeline, target: str) -> RunValues:
    if not timeline.has_begun or not (seconds := timeline.elapsed[-1]):
        return {}
    done = {STEPS_DONE: timeline.steps[-1]} if timeline.measures_steps else {}
    share = startup_share(timeline, timeline.steps[-1], seconds)
    return {lower_bound_column(target): seconds, startup_column(target): share} | done


def as_table(
    file: InputFile,
    runs: list[LoggedRun],
    target: str,
    kinds: Mapping[str, ColumnKind],
    units: Mapping[str, str],
    roles: Mapping[str, Role],
) -> Records:
    """`kinds` names every column but those that a timeline gives. A minor setting is bookkeeping."""
    bound = lower_bound_column(target)
    all_kinds = {**kinds, bound: ColumnKind.METRIC} | dict.fromkeys(_of_timeline(target), ColumnKind.BOOKKEEPING)
    place = {ColumnKind.PARAMETER: 0, ColumnKind.CATEGORY: 0, ColumnKind.METRIC: 1, ColumnKind.BOOKKEEPING: 2}
    order = sorted(all_kinds, key=lambda name: (place[all_kinds[name]], name != target))
    rows = [
        {name: run.values.get(name) for name in order}
        | {_IDENTITY: run.identity, _ASIDE: run.aside, _HEAD: run.head, _FILE: file.name, _TIMERS: run.timers}
        for run in runs
    ]
    return Records(
        rows,
        units={**units, bound: units[target]} if target in units else dict(units),
        kinds=all_kinds | dict.fromkeys(_HIDDEN, ColumnKind.BOOKKEEPING),
        roles=dict(roles),
        target=target,
        finish=partial(_finish, target=target),
        is_log=True,
    )


def _of_timeline(target: str) -> tuple[str, str]:
    return STEPS_DONE, startup_column(target)


def _finish(runs: Runs, target: str) -> Runs:
    runs = _without_copies(_without_those_aside(runs), target)
    table = runs.table.reset_index(drop=True)
    hidden, table = table[_HIDDEN], table.drop(columns=_HIDDEN)
    table = table.drop(columns=[name for name in table.columns if name != target and table[name].isna().all()])
    timed = table[[name for name in (target, STEPS_DONE) if name in table]].notna().any(axis=1)
    runs = _with_gaps_settled(runs.narrowed_to(table), timed)
    numbers = runs.table[runs.having(ColumnKind.PARAMETER)].select_dtypes("float")
    whole = {name: "int64" for name, own in numbers.items() if (own % 1 == 0).all() and own.abs().max() < 2**53}
    runs = _with_varied_settings(runs.with_table(runs.table.astype(whole)), timed, target)
    runs = with_unlike_runs_apart(runs, target, hidden[_HEAD], hidden[_FILE])
    return _with_timers(runs, target, hidden[_TIMERS].dropna())


def _with_timers(runs: Runs, target: str, timers: pd.Series) -> Runs:
    """A column for each of the phases that take most."""
    shares: dict[str, float] = {}
    for own, total in zip(timers, runs.table[target][timers.index], strict=True):
        shares |= {region: max(time / total, shares.get(region, 0.0)) for region, time in own.items() if total > 0}
    largest = [region for region in sorted(shares, key=lambda own: -shares[own]) if shares[region] >= SMALLEST_PHASE]
    columns = {phase_column(target, region): [own.get(region) for own in timers] for region in largest[:MOST_PHASES]}
    return replace(
        runs,
        table=runs.table.join(pd.DataFrame(columns, timers.index, dtype=float)) if columns else runs.table,
        units={**runs.units, **dict.fromkeys(columns, "s")},
        roles={**runs.roles, **dict.fromkeys(columns, Role.PHASE)},
    ).with_kinds(dict.fromkeys(columns, ColumnKind.METRIC))


def _without_those_aside(runs: Runs) -> Runs:
    if (aside := runs.table[_ASIDE]).notna().all():
        return runs
    notes = [f"Left out {reason}: {count:,}." for reason, count in aside.value_counts().items()]
    return runs.with_table(runs.table[aside.isna()]).noting(*notes)


def _without_copies(logged: Runs, target: str) -> Runs:
    """Of a log and the same run's screen output, the one that says more is kept."""
    runs, kinds, bound = logged.table, logged.kinds, lower_bound_column(target)
    # The screen shows the steps asked for where the log has those done.
    passed_over = ("steps", *_of_timeline(target), _HEAD, _FILE, _TIMERS)
    settings = [name for name in runs.columns if kinds.get(name) is not ColumnKind.METRIC and name not in passed_over]
    rank = runs.assign(**{" known": runs.notna().sum(axis=1)}).sort_values([bound, " known"], ascending=False)
    known = {
        place: {name: value for name, value in row.items() if not pd.isna(value)}
        for place, row in rank[settings].to_dict("index").items()
    }
    untimed = set(runs.index[runs[target].isna() & runs[bound].isna()])
    failed = [known[place] for place in runs.index[runs[target].isna()]]
    kept: dict[str, list[dict[Any, Any]]] = defaultdict(list)
    copies = []
    for place, own in known.items():
        if _IDENTITY in own:
            alike = kept[own[_IDENTITY]]
            # Reports of one kind must agree. Those of two kinds may count differently, as GPUs of a node or in all.
            if any(own == other or own.keys() != other.keys() for other in alike):
                copies.append(place)
            else:
                alike.append(own)
        elif place in untimed and own and any(own.items() < other.items() for other in failed):
            copies.append(place)
    if copies:
        logged = logged.noting(
            f"Skipped {pluralise(len(copies), 'report')} of a run that another describes too, as screen output does."
        )
    return logged.with_table(runs.drop(index=copies))


def _with_gaps_settled(runs: Runs, timed: pd.Series) -> Runs:
    """Versions of a program differ in what they print."""
    for name in runs.having(ColumnKind.PARAMETER):
        role, column = runs.roles.get(name), runs.table[name]
        lacking = int(column[timed].isna().sum())
        if name == "gpus" or role in GPU_ROLES:
            runs = _with_gpus_settled(runs, name, timed)
        elif lacking and (role in PROCESS_ROLES or (role is not Role.STEPS and column.nunique() == 1)):
            runs = _left_out(runs, name, lacking)
    return runs


def _with_gpus_settled(runs: Runs, name: str, timed: pd.Series) -> Runs:
    """A log that names no GPU used none, unless it ended before it could say."""
    table = runs.table
    has_begun = timed | table.filter(like=lower_bound_column("")).notna().any(axis=1)
    counts = table[name].mask(table[name].isna() & has_begun, 0)
    is_uncounted = counts == UNCOUNTED
    runs = runs.with_table(table.assign(**{name: counts.mask(is_uncounted)}))
    if not (lacking := int((is_uncounted & timed).sum())):
        return runs
    runs = _left_out(replace(runs, roles={**runs.roles, name: Role.LABEL}), name, lacking)
    use = labels(counts).mask(is_uncounted, "unknown").where(counts.notna())
    return runs.with_table(runs.table.assign(**{GPU_USE: use})).with_kinds({GPU_USE: ColumnKind.CATEGORY})


def _left_out(runs: Runs, name: str, lacking: int) -> Runs:
    said = f"The log of {pluralise(lacking, 'run')} does not give {name}, so it is no parameter."
    caution = Caution(f"{said} {option('path_pattern')} can take it from the files' names.")
    return runs.with_kinds({name: ColumnKind.BOOKKEEPING}).noting(caution)


def _with_varied_settings(runs: Runs, timed: pd.Series, target: str) -> Runs:
    """A minor setting becomes a parameter where it tells apart runs that would otherwise pass for repeats."""
    finished = runs.table[timed]
    minor = [
        n
        for n in runs.having(ColumnKind.BOOKKEEPING)
        if n not in _of_timeline(target) and runs.roles.get(n) not in LEFT_OUT_ROLES
    ]
    for name in minor:
        settings = list(finished.columns.drop(runs.having(ColumnKind.METRIC, ColumnKind.BOOKKEEPING)))
        known = finished[finished[name].notna()]
        configurations = len(known[settings].drop_duplicates()) if settings else 1
        if len(known[[*settings, name]].drop_duplicates()) > configurations:
            is_amount = len(known) == len(finished) and known[name].dtype.kind in "iuf"
            runs = runs.with_kinds({name: ColumnKind.PARAMETER if is_amount else ColumnKind.CATEGORY})
    if tied := [name for name in minor if runs.kinds[name] is ColumnKind.BOOKKEEPING and finished[name].nunique() > 1]:
        return runs.noting(Detail(f"Left out settings that change only when a parameter does: {listing(tied)}."))
    return runs
