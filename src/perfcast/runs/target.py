"""Which column is the measurement."""

from collections.abc import Collection
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from perfcast.runs import evidence, vocabulary
from perfcast.runs.clues import CLOSE, Clue, Clues, from_name, holding, names_a_result, score
from perfcast.runs.evidence import Column, Table, determine, is_computed, is_ideal_line, is_power_law, smooth_fit, trend
from perfcast.runs.failures import outcome_of
from perfcast.runs.parameters import Kinds, bookkeeping, left_out, own_clues
from perfcast.runs.roles import SIZE_ROLES, ColumnKind, ColumnRole, Reason, Role
from perfcast.runs.setting_roles import process_counts, role_by_name
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

MOST_RIVALS = 12  # of the best named columns, whose values are compared
MINOR = 0.25  # of the target; a kernel's set-up below this hardly changes the run's time
CLEAR_SLOPE = 0.4  # on log scales
ROUNDING = 0.03  # the log error of a figure that was computed from rounded ones
WALL_CLOCK = vocabulary.WHOLE_RUN & vocabulary.DURATION


class TargetChoice(NamedTuple):
    name: str
    role: ColumnRole
    rivals: list[str]  # nearly as likely, and no mere restatement of it


def choose_target(runs: Runs, barred: Collection[str] = ()) -> TargetChoice:
    if runs.target and runs.target in runs.table and runs.target not in barred:
        return TargetChoice(runs.target, ColumnRole(Role.RESULT, Reason.BY_FORMAT), [])
    columns = evidence.columns_of(runs)
    if not (clues := _candidates(columns, runs.kinds, barred)):
        remedy = f"Name a numeric one with {option('target')}: {listing(columns)}."
        raise PerfcastError(f"No column looks like a measurement. {remedy}")
    settings = likely_settings(columns, runs.kinds, barred) if len(clues) > 1 else []
    rivals = sorted([c for c in clues if c not in settings][:MOST_RIVALS], key=lambda column: column.place)
    by_name, compared = next(iter(clues)), _compared(rivals, settings) if len(rivals) > 1 else {}
    clues = {column: clues[column] + compared.get(column, []) for column in rivals}
    target, *others = sorted(rivals, key=lambda column: -score(clues[column]).target)
    overruled = by_name if Clue.PLAIN_TIME in clues[by_name] and not names_a_result(target) else None
    close = [c for c in others if c is overruled or score(clues[target]).target - score(clues[c]).target < CLOSE]
    why = listing(clue.text for clue in clues[target] if clue.weights.target > 0) or "the likeliest measurement"
    role = ColumnRole(Role.RESULT, Reason.IN_WORDS, [why])
    return TargetChoice(target.name, role, [c.name for c in close if not _restates(c, target, settings)])


def likely_settings(table: Table, stated: Kinds, barred: Collection[str] = ()) -> list[Column]:
    """Before the target is known, the likeliest stands in for it."""
    target = next(iter(_candidates(table, stated, barred)), None)
    ruled_out = left_out(table, target, stated, [])[0] if target else table
    return [c for c in table.values() if c.name not in ruled_out and c.varies and c is not target]


def _candidates(table: Table, stated: Kinds, barred: Collection[str]) -> dict[Column, Clues]:
    """The columns that could be the target, with their own clues, the likeliest first."""
    excluded = {*barred, *map(lower_bound_column, table), *(n for n in stated if stated[n] is not ColumnKind.METRIC)}
    found = {
        c: clues
        for c, clues in own_clues(table.values()).items()
        if c.is_number and c.name not in excluded and (c.filled or vocabulary.is_measurement(c.name, c.unit))
        if not (bookkeeping(c) or outcome_of(c.series) or ({Clue.PROCESSES, Clue.AMOUNT} & set(clues) and c.is_regular))
    }
    return dict(sorted(found.items(), key=lambda item: -score(item[1]).target))


def doubts(choice: TargetChoice, target: Column, unused: list[Column]) -> list[Note]:
    """Cautions for an inferred target. The `unused` columns are no settings, and the user gave them no role."""
    confirms = f"{option('target', target.name)} confirms."
    if rivals := [name for name in choice.rivals if any(column.name == name for column in unused)]:
        said = f"Took {target.name} as the target, but it could be {listing(rivals)}."
        return [Caution(f"{said} {option('target', rivals[0])} picks that, and {confirms}")]
    named = {c: set(vocabulary.words(c.name)) - vocabulary.DURATION - {"t", "s"} for c in (target, *unused)}
    timers = [c for c, words in named.items() if c.is_positive and words and words <= vocabulary.PHASES | {"mpi"}]
    phases = [c for c in timers[1:] if target in timers and (c.is_time, c.seconds) == (target.is_time, target.seconds)]
    if choice.role.is_stated or not np.any(np.nansum([c.values for c in phases], 0) > MINOR * abs(target.values)):
        return []
    said = f"Took {target.name} as the target, but it looks like one phase, beside {listing(c.name for c in phases)}."
    return [Caution(f"{said} To predict the whole run, add a column with their total; if not, {confirms}")]


def _compared(rivals: list[Column], settings: list[Column]) -> dict[Column, Clues]:
    """What the values of each result say, beside those of the others."""
    named = {column: set(from_name(column.name, column.unit)) for column in rivals}
    aside = {Clue.SIDE_RESULT, Clue.NOT_THE_RUN, Clue.RELATIVE, Clue.EXTREME}
    speeds = [column for column in rivals if not named[column] & aside and column.count > 1]
    processes = process_counts(settings, [column for column in speeds if not column.is_rate])[:1]
    ideal = [c for c in rivals if any(is_ideal_line(c, other, settings) for other in speeds)]
    ideal += [c for c in rivals if c.is_whole and not named[c] and is_power_law(c, settings)]
    relative = [c for c in rivals if not (c.is_time or c.is_rate) and _is_speedup(c, speeds, processes)]
    speeds = [column for column in speeds if column not in ideal + relative]
    total, parts = evidence.total_and_parts(spans := [column for column in speeds if not column.is_rate])
    total = None if total and Clue.PHASE in named[total] else total  # as a CPU time is of user and system
    parts = parts or [column for column in spans if column is not total] if total else []
    plain = [c for c in speeds if not named[c] & {Clue.REFERENCE, Clue.PHASE, Clue.PRODUCED} and c not in parts]
    slopes = {c: own.first for c in rivals if processes and (own := trend(c, processes[0], settings))}
    gaining = [column for column in speeds if slopes.get(column, 0) * (1 if column.is_rate else -1) > CLEAR_SLOPE]
    sizes = [setting for setting in settings if role_by_name(setting) in SIZE_ROLES]
    # In weak scaling a time is meant to stay put.
    is_strong = set(gaining) & set(plain) and not any(determine(processes, size) for size in sizes)
    still = [column for column in rivals if is_strong and column is not total and abs(slopes.get(column, 1)) < 0.15]
    # A wall clock that stays put while a part of it falls is a run that does not scale.
    if all(column.is_time and not column.mentions(WALL_CLOCK) for column in gaining):
        still = [column for column in still if not column.mentions(WALL_CLOCK)]
    timers, found = [column for column in plain if column.is_time and column not in still], {}
    for c in rivals:
        leads = [evidence.ratio(t, c) + np.log(t.seconds / c.seconds) for t in timers if c.is_time and c not in parts]
        lead = max((np.median(own) for own in leads if len(own)), default=0)
        tests = {
            Clue.TOTAL: c is total,
            Clue.PART: c in parts,
            Clue.SHORTER: 0 < lead <= np.log(10),
            Clue.MINOR: lead > np.log(10),
            Clue.SPEEDUP: c in relative,
            Clue.IDEAL_LINE: c in ideal,
            Clue.COMPUTED: not named[c] and any(is_computed(c, s, settings) for s in speeds if s.place < c.place),
            Clue.GAINS: c in gaining,
            Clue.IGNORES: c in still or any(_ran_for_set_time(c, rate, settings, sizes) for rate in plain),
            Clue.UNEQUAL_WORK: c.is_time and not sizes and any(_is_work(*own, c) for own in permutations(rivals, 2)),
            Clue.CLOCK: c.name.lower() == "time" and c.is_clock and any(s.is_time and s is not c for s in plain),
        }
        found[c] = holding(tests)
    return found


def _is_speedup(column: Column, times: list[Column], processes: list[Column]) -> bool:
    """Whether it is one earlier column over another, or one run's time over each run's, perhaps for each process."""
    earlier = [(a, b) for a, b in combinations(times, 2) if b.place < column.place and a.is_time == b.is_time]
    errors = [np.abs(a.logs - b.logs) - np.abs(column.logs) for a, b in earlier]
    is_base = np.isin(column.values, [1, 100, *(count.levels[0] for count in processes)])
    others = [time for time in times if time is not column and (time.values[is_base] != 1).all()]
    for time in others if 0 < is_base.mean() <= 0.5 else []:
        for count, sign in product([0 * time.logs, *(count.logs for count in processes)], (1, -1)):
            base = column.logs + count + sign * time.logs  # the same throughout a series
            errors.append(np.abs(base[:, None] - base[is_base][:50]).min(axis=1))
    return any(np.mean(np.abs(own) < ROUNDING) > 0.8 for own in errors)


def _is_work(count: Column, rate: Column, time: Column) -> bool:
    """Whether the count differs between the runs, and is the rate times the time."""
    is_count = rate.is_rate and count.is_whole and count.span > 0.5 and count is not time
    return is_count and bool(np.std(count.logs - rate.logs - time.logs) < ROUNDING)


def _ran_for_set_time(time: Column, rate: Column, settings: list[Column], sizes: list[Column]) -> bool:
    """A harness that repeats the work until its time is up leaves a time that says nothing, and a rate that does."""
    is_narrow = time.is_time and rate.is_rate and time.span < 0.3 * max([rate.span, *(size.span for size in sizes)])
    if not is_narrow or is_power_law(rate, [time, *(sizes if time.span < 0.1 else settings)], 0.1):
        return False
    return time.span < 0.1 or smooth_fit(time, [setting for setting in settings if setting.is_number]).explained < 0.9


def _restates(rival: Column, target: Column, settings: list[Column]) -> bool:
    """Whether the choice between the two hardly matters: one is computed from the other, or is another statistic."""
    statistics = vocabulary.TYPICAL | vocabulary.EXTREME
    stems = [set(vocabulary.words(column.name)) - statistics for column in (rival, target)]
    is_other_view = (stems[0] == stems[1] and target.mentions(statistics)) or rival.is_rate != target.is_rate
    return names_a_result(rival) and names_a_result(target) and (is_other_view or is_computed(rival, target, settings))
