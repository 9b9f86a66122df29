"""From the runs in applications' logs to one table, in which a run that was logged twice counts once."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from perfcast.readers.apps.reports import RunValues, with_varied_settings
from perfcast.readers.records import Records
from perfcast.runs.attrs import STEPS_DONE, StatedRole, attrs_of, lower_bound_column
from perfcast.runs.roles import PROCESS_ROLES, Role
from perfcast.support.notes import Caution
from perfcast.support.options import option
from perfcast.support.text import pluralise

_IDENTITY, _ASIDE = " identity", " aside"  # columns until the files are joined; no user's name starts with a space


class LoggedRun(NamedTuple):
    values: RunValues
    identity: str | None = None  # what only reports of this very run share
    aside: str | None = None  # why it is read only if there is nothing else


def as_table(
    runs: list[LoggedRun],
    target: str,
    kinds: Mapping[str, StatedRole],
    units: Mapping[str, str],
    roles: Mapping[str, Role],
) -> Records:
    """`kinds` names every column but those of a run that was cut short. A minor setting is bookkeeping."""
    bound = lower_bound_column(target)
    all_kinds: dict[str, StatedRole] = {**kinds, bound: "metric", STEPS_DONE: "bookkeeping"}
    place = {"parameter": 0, "category": 0, "metric": 1, "bookkeeping": 2}
    order = sorted(all_kinds, key=lambda name: (place[all_kinds[name]], name != target))
    rows = [
        {name: run.values.get(name) for name in order} | {_IDENTITY: run.identity, _ASIDE: run.aside} for run in runs
    ]
    return Records(
        rows,
        units={**units, bound: units[target]} if target in units else dict(units),
        roles=all_kinds | {_IDENTITY: "bookkeeping", _ASIDE: "bookkeeping"},
        setting_roles=dict(roles),
        target=target,
        finish=partial(_finish, target=target),
    )


def _finish(runs: pd.DataFrame, target: str) -> pd.DataFrame:
    runs = _without_copies(_without_those_aside(runs), target)
    runs = runs.drop(columns=[_IDENTITY, _ASIDE]).reset_index(drop=True)
    runs = runs.drop(columns=[name for name in runs.columns if name != target and runs[name].isna().all()])
    attrs = attrs_of(runs)
    attrs["units"] = {name: unit for name, unit in attrs["units"].items() if name in runs}
    attrs["roles"] = {name: kind for name, kind in attrs["roles"].items() if name in runs}
    attrs["setting_roles"] = {name: role for name, role in attrs.get("setting_roles", {}).items() if name in runs}
    timed = runs[[name for name in (target, STEPS_DONE) if name in runs]].notna().any(axis=1)
    _settle_gaps(runs, timed)
    for name in runs.select_dtypes("float").columns:
        if attrs["roles"].get(name) == "parameter" and (runs[name] % 1 == 0).all() and runs[name].abs().max() < 2**53:
            runs[name] = runs[name].astype("int64")
    return with_varied_settings(runs, timed)


def _without_those_aside(runs: pd.DataFrame) -> pd.DataFrame:
    if runs[_ASIDE].notna().all():
        return runs
    for reason, count in runs[_ASIDE].value_counts().items():
        attrs_of(runs)["notes"].append(f"Left out {reason}: {count:,}.")
    return runs[runs[_ASIDE].isna()]


def _without_copies(runs: pd.DataFrame, target: str) -> pd.DataFrame:
    """Of a log and the same run's screen output, the one that says more is kept."""
    kinds, bound = attrs_of(runs)["roles"], lower_bound_column(target)
    # The screen shows the steps asked for where the log has those done.
    settings = [name for name in runs.columns if kinds.get(name) != "metric" and name not in ("steps", STEPS_DONE)]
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
        elif place in untimed and any(own.items() < other.items() for other in failed):
            copies.append(place)
    if copies:
        attrs_of(runs)["notes"].append(
            f"Skipped {pluralise(len(copies), 'report')} of a run that another describes too, as screen output does."
        )
    return runs.drop(index=copies)


def _settle_gaps(runs: pd.DataFrame, timed: pd.Series) -> None:
    """Versions of a program differ in what they print."""
    attrs = attrs_of(runs)
    for name in [name for name in runs.columns if attrs["roles"].get(name) == "parameter"]:
        role, lacking = attrs["setting_roles"].get(name), int(runs.loc[timed, name].isna().sum())
        if name == "gpus" or role in ("gpus", "gpus_per_node"):
            runs[name] = runs[name].fillna(0)  # a log that names no GPU used none
        elif lacking and (role in PROCESS_ROLES or (role != "steps" and runs[name].nunique() == 1)):
            attrs["roles"][name] = "bookkeeping"
            attrs["notes"].append(
                Caution(
                    f"The log of {pluralise(lacking, 'run')} does not give {name}, so it is no parameter. "
                    f"{option('path_pattern')} can take it from the files' names."
                )
            )
