"""`check`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from perfcast.advice.check import find_regressions, find_slower_levels
from perfcast.api.frames import Data, runs_in
from perfcast.api.legend import add_legend, announce_model
from perfcast.api.resolve import Modelled, fitted, is_fitted, resolve
from perfcast.model.group import FittedGroup
from perfcast.model.model import FitOptions, FittedModel
from perfcast.model.shifts import check_false_alarms
from perfcast.model.summary import describe_columns
from perfcast.runs import vocabulary
from perfcast.runs.dataset import Dataset, understand
from perfcast.runs.frames import plain_runs
from perfcast.runs.groups import understand_groups
from perfcast.runs.options import ColumnOptions
from perfcast.runs.roles import Role
from perfcast.runs.selection import Names, find_column
from perfcast.runs.work import Work
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import announce
from perfcast.support.options import option


def check(
    model: Modelled,
    runs: Data | None = None,
    *,
    false_alarms: float = 0.05,
    where: Names | None = None,
    along: str | None = None,
    target: str | None = None,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    region: Names | None = None,
    roles: Mapping[str, str] | Sequence[str] | None = None,
    wide: str | None = None,
    long: bool = False,
    by: str | None = None,
) -> pd.DataFrame:
    """The runs that failed, were slower than `limit`, or share a slowdown; empty if all is well.

    The index counts the runs from 1. `attrs["slowdowns"]` has the `scope`, `runs`, `slowdown`, `low` and `high` of each
    shared slowdown, and `attrs["overall"]` the same for all the runs. With a `ModelGroup`, each region or group is
    checked against its own model.

    Args:
        model: A model, a model file, or the earlier runs. With `along`, the whole history.
        runs: The new runs.
        false_alarms: The chance that anything is listed when nothing has changed, however many runs there are.
        where: Conditions that a checked run must meet.
        along: A column of dates or commits. The result is then a row for each step to a slower level, and
            `attrs["changes"]` has the steps to a faster one too.
        target, params, categorical, unit, region, roles, wide, long, by: As for `fit`, of the runs in `model`.
    """
    check_false_alarms(false_alarms)
    columns = ColumnOptions(
        target, params, categorical, unit=unit, where=where, region=region, roles=roles, wide=wide, long=long
    )
    if (runs is None) == (along is None):
        raise PerfcastError(f"Give either the new runs, or {option('along')} with a column of dates or commits.")
    if runs is not None:
        known, table = _baseline(model, replace(columns, where=None), by), runs_in(runs)
        announce_model(known)
        announce(table.notes)
        found, facts, notes = find_regressions(known, table, false_alarms, where)
        add_legend(found, known, Work(known.schema))
    else:
        found, facts, notes = find_slower_levels(*_history(model, str(along), columns, by), false_alarms)
    announce(notes)
    found.attrs.update(facts.items())
    return found


def _baseline(given: Modelled, columns: ColumnOptions, by: str | None) -> FittedModel | FittedGroup:
    """Two configurations are too few for a trend, so each is then checked against its own repeats."""
    if is_fitted(given):
        return resolve(given, columns, by=by)
    runs = runs_in(given)
    dataset = None if by else understand(runs, columns)
    if dataset and len(dataset.repeats.counts) == 2 and dataset.repeats.counts.min() > 1:
        by = dataset.schema.names[0]
        announce(["There are only two configurations, so each is compared with its own earlier runs."])
    return fitted(dataset, FitOptions()) if dataset and not by else resolve(runs, columns, by=by)


def _history(given: Modelled, along: str, columns: ColumnOptions, by: str | None) -> tuple[dict[str, Dataset], str]:
    """The runs of each group, and the name of the column that orders them."""
    if is_fitted(given):
        model = resolve(given, columns, by=by)
        members = (
            {f"{model.by}={n}": own for n, own in model.items()} if isinstance(model, FittedGroup) else {"": model}
        )
        datasets = {name: own.given for name, own in members.items()}
        first = next(iter(datasets.values()))
        if not first.moment_columns:
            raise PerfcastError(f"The model keeps no dates or commits. Give {option('along')} the runs themselves.")
        return datasets, find_column(along, first.runs[first.moment_columns])
    runs = plain_runs(runs_in(given))
    with located(runs.origin):
        along = find_column(along, runs.table)
    # A commit that explains the times would otherwise be taken for a setting, and hide the change.
    names = [] if columns.params else list(runs.table.columns)
    commits = [name for name in names if vocabulary.REVISION & set(vocabulary.words(name)[-1:])]
    columns = replace(columns, roles=dict.fromkeys(commits, Role.MOMENT) | columns.given_roles | {along: Role.MOMENT})
    if by:
        groups = understand_groups(runs, by, columns)
        overall, datasets = groups.overall, {f"{groups.by}={name}": own for name, own in groups.members.items()}
    else:
        datasets = {"": (overall := understand(runs, columns))}
    announce([*overall.notes, *(f"{heading}: {text}" for heading, text in describe_columns(overall.schema))])
    return {name: own for name, own in datasets.items() if len(own.successes)}, along
