"""What the columns of a campaign's plan mean, and the runs that its rows stand for."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.advice.best import BestOptions, find_best
from perfcast.advice.efficiency import USUAL_EFFICIENCY, check_counts
from perfcast.advice.room import Room
from perfcast.model.model import FittedModel
from perfcast.runs import vocabulary
from perfcast.runs.layout import Layout
from perfcast.runs.quantities import parse_number, seconds_per
from perfcast.runs.roles import TOTAL_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.runs.selection import is_numeric, match_name
from perfcast.runs.series import ScalingSeries
from perfcast.runs.setting_roles import setting_roles
from perfcast.runs.table import Runs
from perfcast.runs.work import Work, hidden
from perfcast.runs.work_units import split_amount
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

MOST_ROWS, MOST_CHOICES = 10_000, 200
LARGEST_COUNT = 10**12
FURTHER_COUNTS = np.array([1.5, 2, 3, 4, 6, 8])  # times the largest measured, for a row that leaves its count open
GOALS = ("deadline", "efficiency")
_COPIES = vocabulary.word_set(
    "count counts quantity qty runs jobs replicas replicates repeats repetitions reps copies members seeds simulations "
    "sims trials windows walkers realisations realizations trajectories cases ensemble nruns njobs nreplicas"
)
_LENGTH = vocabulary.word_set("work length period span duration sim simulated")
_NUMBER_OF = vocabulary.word_set("n no nr num number total")


@dataclass(frozen=True)
class Plan:
    work: Work
    points: pd.DataFrame  # with the plan's other columns
    counts: Floats  # of the runs of each row
    notes: list[Note]


def read_plan(model: FittedModel, runs: Runs, goals: BestOptions) -> Plan:
    """`goals` choose the count of processes for a row that has neither a count nor a goal of its own.

    A plan with no such column and no goal at all takes the usual efficiency.
    """
    schema = model.schema
    if not 0 < len(runs.table) <= MOST_ROWS:
        raise PerfcastError(
            f"A plan has 1 to {MOST_ROWS:,} rows, not {len(runs.table):,}. Merge similar runs with `count`."
        )
    check_counts(schema, runs.table.columns)
    names = {name: match_name(name, schema.settings) or str(name) for name in runs.table}
    table = runs.table.rename(columns=names)
    runs = replace(runs, table=table, units={names.get(name, name): unit for name, unit in runs.units.items()})
    work = Work.of(model.dataset, dict(table.items()), runs.units, needs_time=True)  # type: ignore[arg-type]
    others = [
        name for name in table.columns if name not in [*schema.settings, *work.stated] and not match_name(name, GOALS)
    ]
    counted = _count_column(others)
    unused = runs.with_table(table[[name for name in others if name != counted]])
    if not work.asked:
        _check_no_work_in_words(unused.table)
    notes = _unused(schema, unused, has_count=bool(counted))
    for constant in [own for own in schema.constants if own.name in table and own.name not in work.stated]:
        column = table[constant.name].astype(object)
        usual = constant.decode(np.array([constant.low]))[0]
        table = table.assign(**{constant.name: column.where(column.notna(), usual).infer_objects()})
    has_goal = goals.deadline or goals.efficiency or any(match_name(name, GOALS) for name in table.columns)
    if not has_goal and (axis := Layout(schema).axis({})) and not _has_count(schema, axis, table):
        goals = replace(goals, efficiency=USUAL_EFFICIENCY)
        notes.append(f"It takes the most {axis} that are {USUAL_EFFICIENCY:.0%} efficient. Give {axis}=N for others.")
    points, choices = _completed(model, work, runs.with_table(table), goals)
    room = Room.of(model, goals.level)
    points, unfit = room.made_to_fit(points)
    counts = _counts(table[counted]) if counted else np.ones(len(table))
    if (totals := [name for name in work.asked if "total" in vocabulary.words(name)]) and counts.max() > 1:
        raise PerfcastError(
            f"{totals[0]} may be the work of one run, or of all its {counted}. Give that of one run, without `total`."
        )
    is_counted = counted or match_name("count", points.columns)
    return Plan(work, points if is_counted else points.assign(count=1), counts, notes + choices + room.notes + unfit)


def _has_count(schema: Schema, axis: str, table: pd.DataFrame) -> bool:
    given = [name for name in schema.names if name in table]
    return axis in schema.determined_by(given) or any(schema.role(name) in TOTAL_ROLES for name in given)


def _count_column(names: list[str]) -> str | None:
    """Such as `count`, `replicas` or `Number of runs`."""
    allowed = _COPIES | _NUMBER_OF | {"of", "size", "run", "job", "replica", "independent"}
    found = [
        name for name in names if vocabulary.mentions(name, _COPIES) and allowed.issuperset(vocabulary.words(name))
    ]
    if len(found) > 1:
        raise PerfcastError(f"{' and '.join(found)} each look like the number of runs. Merge them into one, count.")
    return found[0] if found else None


def _counts(column: pd.Series) -> Floats:
    counts = np.where(column.isna(), 1, pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))
    if (wrong := ~((counts >= 0) & (counts <= LARGEST_COUNT) & (counts == np.floor(counts)))).any():
        row = int(wrong.argmax())
        rule = f"{column.name} must be a whole number from 0 to {LARGEST_COUNT:,}"
        raise PerfcastError(f"{rule}, but row {column.index[row] + 1} has {column.iloc[row]}.")
    return counts


def _check_no_work_in_words(others: pd.DataFrame) -> None:
    """Such as `period` with the cell `30 years`."""
    for name in [name for name in others.columns if not is_numeric(others[name])]:
        for cell in map(str, others[name].dropna().unique()):
            unit = (split_amount(cell) or (0, None))[1]
            is_named = cell[:1].isdigit() and vocabulary.mentions(name, _LENGTH)
            if (is_named or (unit and unit.counts != "bytes")) and not vocabulary.mentions(name, vocabulary.WHOLE_RUN):
                raise PerfcastError(
                    f"{name} holds {cell!r}, which looks like an amount of work. "
                    "Name the column by its unit, such as ns, years or steps; or leave it out."
                )


def _unused(schema: Schema, unused: Runs, *, has_count: bool) -> list[Note]:
    """A column that would change the total, had the model known it, is refused."""
    others = unused.table
    numbers = others[[name for name in others if is_numeric(others[name]) and others[name].notna().any()]]
    settings = f"Its settings are {listing(schema.settings)}."
    for name, own in setting_roles(Runs(numbers)).items():
        is_count = vocabulary.mentions(name, _COPIES | _NUMBER_OF - {"no", "nr", "total"})
        is_span = seconds_per(unused.units.get(name) or name) or vocabulary.mentions(name, _LENGTH | {"time", "hours"})
        is_work = is_span and not (
            vocabulary.mentions(name, vocabulary.SETTING | vocabulary.WHOLE_RUN) or vocabulary.is_charge(name)
        )
        if own.role is not Role.SETTING or is_work or (is_count and not vocabulary.is_bookkeeping(name)):
            raise PerfcastError(
                f"{name} looks like an amount of work, a size or a count, but the model does not depend on it. "
                f"{settings} Name it as one of those, as a unit of work such as ns, or as count; or leave it out."
            )
    if numbers.empty:
        return []
    said = f"The model does not depend on {listing(numbers)}. {settings}"
    return [said if has_count else Caution(f"{said} Each row is one run, unless a column named count says how many.")]


def _completed(model: FittedModel, work: Work, runs: Runs, goals: BestOptions) -> tuple[pd.DataFrame, list[Note]]:
    """The plan with every parameter. Rows are completed in groups that leave the same cells blank."""
    schema, plan, parts, notes, choices = model.schema, runs.table, [], list[Note](), 0
    names = [name for name in schema.names if name in plan and name not in work.stated]
    for _, rows in plan.groupby(pd.Series(list(map(tuple, plan[names].isna().to_numpy())), plan.index)):
        rows = rows.drop(columns=[name for name in names if rows[name].isna().all()])
        known = schema.determined_by(rows.columns) | set(schema.having(Role.STEPS))
        if (is_open := [name for name in schema.names if name not in known]) and schema.process_columns:
            if (choices := choices + len(rows)) > MOST_CHOICES:
                raise PerfcastError(f"More than {MOST_CHOICES} rows leave their layout open. Fill some in.")
            chosen = []
            for place in rows.index:
                row = runs.with_table(rows.loc[[place]])
                with located(f"Row {place + 1}"):
                    point, said = _chosen(model, work, row, _goals_of(row, goals))
                chosen.append(point)
                notes += said
            rows = rows.assign(**{name: pd.concat(chosen)[name].to_numpy() for name in is_open})
        parts.append(work.completed(runs.with_table(rows)).set_axis(rows.index))
    points = pd.concat(parts).sort_index().reset_index(drop=True)
    order = [name if name in points else hidden(name) for name in plan.columns]
    return points[[*(name for name in order if name in points), *(n for n in points if n not in order)]], notes


def _chosen(model: FittedModel, work: Work, row: Runs, goals: BestOptions) -> tuple[pd.DataFrame, list[Note]]:
    """The layout of a row: the cheapest within its deadline, the largest that is efficient, or the best measured."""
    schema, given = (
        model.schema,
        [name for name in model.schema.settings if name in row.table and name not in work.stated],
    )
    totals = [name for name in given if name in schema.names and schema.role(name) in TOTAL_ROLES]
    axis = str(Layout(schema).axis({}))
    axis = axis if axis in schema.determined_by(given) or not totals else totals[0]
    series = ScalingSeries.along(model.dataset, axis, given, weak=bool(goals.weak))
    stand_ins = {
        name: series.runs[name].iloc[0] for name in set(schema.names) - schema.determined_by(row.table.columns)
    }
    point = work.completed(row.with_table(row.table.assign(**stand_ins)))  # in the model's units
    values = {name: point[name].tolist() for name in given}
    counts, held = series.counts_among(values)
    key, notes = series.only(held)
    if counts and goals.deadline is None:
        return series.at(key.assign(**{axis: counts})), notes
    if goals.deadline is None and goals.efficiency is None:
        flags = f"{option('deadline')} or {option('efficiency')}"
        raise PerfcastError(
            f"It has no {axis}. Fill it in, or add a column deadline or efficiency. A budget also takes {flags}."
        )
    measured = np.unique(series.runs[axis])
    values |= {} if counts else {axis: np.r_[measured, np.round(measured[-1] * FURTHER_COUNTS)].tolist()}
    values |= {name: key[name].tolist() for name in series.held if name not in [*series.filling, *work.stated]}
    values |= {name: point[hidden(name)].tolist() for name in work.stated}
    found = find_best(model, values, replace(goals, efficiency=None) if counts else goals, {}, work)
    return found.points[:1], []


def _goals_of(planned: Runs, usual: BestOptions) -> BestOptions:
    """A row's own deadline or efficiency comes first."""
    row, units, deadline, efficiency = planned.table, planned.units, None, None
    if (name := match_name("deadline", row.columns)) and pd.notna(cell := row[name].iloc[0]):
        if is_numeric(row[name]) and not seconds_per(units.get(name, "")):
            raise PerfcastError("The deadline has no unit. Write it as 90m, 2h or 1:30:00.")
        deadline = f"{cell} {units[name]}" if is_numeric(row[name]) else cell
    if (name := match_name("efficiency", row.columns)) and pd.notna(cell := row[name].iloc[0]):
        if (efficiency := parse_number(str(cell).removesuffix("%"))) is None:
            raise PerfcastError(f"Cannot read the efficiency {str(cell)!r}. Write it as 0.7 or 70%.")
        if units.get(name) == "%" or str(cell).endswith("%"):
            efficiency /= 100
    return (
        usual if deadline is None and efficiency is None else replace(usual, deadline=deadline, efficiency=efficiency)
    )
