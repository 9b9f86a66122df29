"""Telling the settings of a run from its results, labels and bookkeeping."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.evidence import (
    ENOUGH_ROWS,
    EXACT,
    FEW_LEVELS,
    Column,
    cells,
    combinations_of,
    determine,
    is_sweep,
    parts_of,
    smooth_fit,
)
from perfcast.runs.failures import outcome_of
from perfcast.runs.results import EXPLAINED, MEASURED, as_result, is_harness_count, is_named_input, is_named_result
from perfcast.runs.roles import PROCESS_ROLES, ColumnKind, ColumnRole, Reason, Role
from perfcast.runs.selection import is_numeric
from perfcast.runs.setting_roles import role_by_name, role_in_company
from perfcast.runs.table import lower_bound_column
from perfcast.runs.wide_headers import kind_of_variant
from perfcast.runs.work_units import is_time_step
from perfcast.support.arrays import Floats, Indices

COUNTER = ColumnRole(Role.REPEAT, Reason.COUNTER)
IDENTIFIER = ColumnRole(Role.LABEL, Reason.BOOKKEEPING)
REVISION = ColumnRole(Role.MOMENT, Reason.REVISION)
PROCESSOR = ColumnRole(Role.LABEL, Reason.METADATA)

SMALLEST_SWAY = 0.15  # as a log ratio; like nodes differ by less
_DATE = (
    r"\d{4}(?:[-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}(?: .*)?"
    r"|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d{4}.*"
)
_COMMIT = r"(?=.*\d)(?=.*[a-f])[0-9a-f]{7,64}"


def left_out(
    columns: Mapping[str, Column], target: Column, stated: Mapping[str, ColumnKind], kept: Collection[str]
) -> dict[str, ColumnRole]:
    """Each column that is not a setting, and why. The columns hold successful runs only; those `kept` are settings."""
    others = [column for column in columns.values() if column is not target]
    found = {c.name: own for c in others if c.name not in kept and (own := _at_sight(c, target, stated.get(c.name)))}
    open_columns = [column for column in others if column.name not in found]
    found |= {name: PROCESSOR for name in idle_processors(open_columns) if name not in kept}
    varied = [column for column in others if column.name not in found and column.varies]
    unsure = [column for column in varied if column.name not in stated and column.name not in kept]
    found |= _results_among(unsure, [column for column in varied if column not in unsure], target)
    settings = [column for column in varied if column.name not in found]
    for column in [column for column in settings if column in unsure]:
        rest = [other for other in settings if other is not column]
        if rest and (own := _as_counter(column, rest, target) or _as_label(column, rest, target)):
            found[column.name], settings = own, rest
    for column in others:
        if found.get(column.name) in (IDENTIFIER, REVISION) and _sways(column, settings, target):
            del found[column.name]  # such as input_file
    found |= _fixed_grid([column for column in settings if column in unsure], settings)
    found |= _copies([column for column in settings if column in unsure])
    return {name: found[name] for name in columns if name in found}


def idle_processors(settings: list[Column]) -> list[str]:
    """The columns of processors' names that tell no runs apart, or only those that a column such as `machine` does."""
    models = [column for column in settings if column.name in vocabulary.PROCESSOR_MODELS]
    idle = [column for column in models if column.count < 2]
    for column in [column for column in models if column not in idle]:
        texts = [other for other in settings if not other.is_number and other not in (column, *idle)]
        machines = [other for other in texts if vocabulary.mentions(other.name, vocabulary.MACHINE)]
        idle += [column] if any(determine([machine], column) for machine in machines) else []
    return [column.name for column in idle]


def _copies(settings: list[Column]) -> dict[str, ColumnRole]:
    """Switches and names that always equal an earlier one. Positive numbers get a relation instead."""
    firsts: dict[bytes, Column] = {}
    found = {}
    for column in [column for column in settings if not column.is_positive and len(column.codes) >= 2 * FEW_LEVELS]:
        first = firsts.setdefault(column.codes.tobytes(), column)
        if first is not column and first.series.equals(column.series):
            found[column.name] = ColumnRole(Role.LABEL, Reason.COPY, [first.name])
    return found


def _fixed_grid(unsure: list[Column], settings: list[Column]) -> dict[str, ColumnRole]:
    """The sides of a process grid tell nothing, if each number of processes was laid out in one way only."""
    names = {setting.name.lower() for setting in settings}
    sides = [setting for setting in settings if role_in_company(setting, names) is Role.GRID]
    if len(sides) > 1 and all(side in unsure for side in sides):
        for total in [setting for setting in settings if setting not in sides and setting.is_number]:
            is_product = np.array_equal(total.numbers, np.prod([side.numbers for side in sides], axis=0))
            if is_product and all(determine([total], side) for side in sides):
                return {side.name: ColumnRole(Role.RESULT, Reason.FOLLOWS, [total.name]) for side in sides}
    return {}


def _results_among(unsure: list[Column], known: list[Column], target: Column) -> dict[str, ColumnRole]:
    """The likeliest settings are judged first, and each column against the settings that were found before it."""
    timers = [column for column in unsure if not column.is_regular and not is_named_input(column)]
    found = {part.name: ColumnRole(Role.RESULT, Reason.PART, [target.name]) for part in parts_of(target, timers)}
    unique = [column for column in unsure if not column.is_number and column.count == len(column.codes) > 3]
    first_result = min([target.place, *(column.place for column in timers if is_named_result(column))])
    settings = list(known)
    for column in sorted(
        (c for c in unsure if c not in unique and c.name not in found), key=lambda c: _doubt(c, target)
    ):
        is_late = any(s.place < result < column.place for s in settings for result in (first_result, target.place))
        if (settings or unique) and is_harness_count(column, target):
            found[column.name] = ColumnRole(Role.RESULT, Reason.HARNESS_COUNT, [target.name])
        elif own := as_result(column, settings, target, is_late=is_late):
            found[column.name] = own
        else:
            settings.append(column)
    # Unique text names what was compared, if all else stands after a result and accounts for nothing.
    late = [column for column in settings if column not in known and column.place > first_result]
    strays = [column for column in late if role_by_name(column) in (Role.SETTING, Role.STEPS)]
    if unique and settings == strays and not _account_for(target, strays):
        found, unique = found | {c.name: MEASURED for c in strays}, unique[1:]
    return found | {column.name: ColumnRole(Role.LABEL, Reason.UNIQUE) for column in unique}


def _account_for(target: Column, settings: list[Column]) -> bool:
    if not is_sweep(settings):
        return False
    return combinations_of(settings) == len(target.codes) or smooth_fit(target, settings).explained > EXPLAINED


def likely_settings(columns: Collection[Column], stated: Mapping[str, ColumnKind]) -> list[Column]:
    """Those that look chosen before the target is known."""
    varied = [column for column in columns if column.varies and not column.has_gaps]
    return [
        column
        for column in varied
        if stated.get(column.name) in (ColumnKind.PARAMETER, ColumnKind.CATEGORY)
        or (column.name not in stated and _looks_chosen(column) and not _bookkeeping(column))
    ]


def is_code(column: pd.Series) -> bool:
    """Small whole numbers under a name such as `algorithm` stand for choices, not amounts."""
    parts = vocabulary.words(str(column.name))
    named = bool(parts) and parts[-1] in vocabulary.CHOICE
    return named and is_numeric(column) and column.nunique() <= FEW_LEVELS and bool((column % 1 == 0).all())


def _looks_chosen(column: Column) -> bool:
    if not column.is_number:
        return column.count < len(column.codes)
    if is_named_input(column):
        return column.is_regular or role_by_name(column) is not Role.STEPS
    return (
        column.is_regular and not is_named_result(column) and (column.is_reused or column.is_whole or column.place == 0)
    )


def _at_sight(column: Column, target: Column, stated: ColumnKind | None) -> ColumnRole | None:
    if column.name == lower_bound_column(target.name):
        return ColumnRole(Role.RESULT, Reason.LOWER_BOUNDS)
    if not column.filled:
        is_bound = column.name.endswith(lower_bound_column(""))  # only failed runs have one
        return ColumnRole(Role.LABEL, Reason.LOWER_BOUNDS if is_bound else Reason.EMPTY)
    if stated is ColumnKind.BOOKKEEPING:
        if column.is_number and is_time_step(column.name):
            return ColumnRole(Role.TIME_STEP, Reason.BY_FORMAT)
        own = _bookkeeping(column)
        return ColumnRole(own.role if own else Role.LABEL, Reason.METADATA)
    if stated:
        return MEASURED if stated is ColumnKind.METRIC else None
    if outcome_of(column.series) is not None:
        return ColumnRole(Role.RESULT, Reason.OUTCOME)
    may_be_chosen = column.is_regular and not vocabulary.is_memory_used(column.name)
    is_fixed_result = not column.varies and is_named_result(column) and not may_be_chosen
    return _bookkeeping(column) or (MEASURED if is_fixed_result else None)


def is_bookkeeping(column: Column) -> bool:
    return _bookkeeping(column) not in (None, MEASURED)


def _bookkeeping(column: Column) -> ColumnRole | None:
    name, last = column.name, "".join(vocabulary.words(column.name)[-1:])
    if column.series.dtype.kind == "M" or _all_match(column, _DATE):
        return ColumnRole(Role.MOMENT, Reason.DATES)
    if last in vocabulary.REVISION or (column.varies and _all_match(column, _COMMIT)):
        return REVISION
    # A compiler's version is a choice, and so is a `version` called serial or omp.
    if name.lower() in vocabulary.VERSION and column.varies and _all_match(column, r"v?\d+\.\d+\.\d.*"):
        return REVISION
    if not vocabulary.is_bookkeeping(name):
        return None
    if last in vocabulary.DATE or vocabulary.mentions(name, vocabulary.MOMENT):
        return ColumnRole(Role.MOMENT, Reason.DATES)
    if column.is_number and not column.is_whole and not column.is_regular:
        return MEASURED  # such as the `user` time
    return COUNTER if vocabulary.mentions(name, vocabulary.COUNTER | {"seed", "replicate", "attempt"}) else IDENTIFIER


def _all_match(column: Column, pattern: str) -> bool:
    if column.is_number or not column.filled:
        return False
    texts = column.series.head(ENOUGH_ROWS).dropna().unique()
    return len(texts) > 0 and all(re.fullmatch(pattern, str(text)) for text in texts)


def _doubt(column: Column, target: Column) -> tuple[int, int]:
    """Lowest for what is surely a setting."""
    named, role = is_named_input(column), role_by_name(column)
    if is_named_result(column):
        return (3 if column.is_regular and column.is_reused and column.place < target.place else 6), column.place
    if named and (role in PROCESS_ROLES or (column.is_regular and role is not Role.STEPS)):
        return 0, column.place
    if column.is_regular and column.place < target.place:
        return (1 if not column.is_number else 2), column.place
    if column.is_regular and (column.is_reused or column.is_whole or not column.is_number):
        return 3, column.place
    is_tried = column.is_whole and column.is_reused and column.place < target.place
    return (4 if named or column.is_regular or is_tried else 5), column.place


def _as_counter(column: Column, settings: list[Column], target: Column) -> ColumnRole | None:
    if not column.is_whole or column.levels[0] not in (0, 1) or vocabulary.is_input(column.name):
        return None
    unlike_a_sweep = column.count > FEW_LEVELS or set(vocabulary.words(column.name)) <= vocabulary.NUMBERING
    if column.count == len(column.codes) and unlike_a_sweep and column.levels[-1] < 1.25 * column.count:
        return ColumnRole(Role.LABEL, Reason.ROW_NUMBER) if role_by_name(column) is Role.SETTING else None
    if not vocabulary.mentions(column.name, vocabulary.COUNTER) or column.levels[-1] > column.count:
        return None
    # `iteration` 1, 2, 3 may be a real amount of work: then the target follows it.
    if determine(settings, column):
        return (
            None
            if smooth_fit(target, [*settings, column]).scatter < 0.8 * smooth_fit(target, settings).scatter
            else COUNTER
        )
    effects = _means(_among_repeats(target, settings), column.codes)
    return COUNTER if np.ptp(effects) < np.log(1.5) else None


def _as_label(column: Column, settings: list[Column], target: Column) -> ColumnRole | None:
    if column.is_number or not any(setting.is_number for setting in settings):
        return None
    configurations, with_it = combinations_of(settings), combinations_of([*settings, column])
    if 5 < column.count == configurations == with_it:
        return ColumnRole(Role.LABEL, Reason.CONFIGURATION)
    if vocabulary.mentions(column.name, vocabulary.CHOICE | vocabulary.MACHINE) or len(settings) > 4:
        return None
    # Choices are compared at the same settings. Series share few configurations, and agree where they do.
    is_series = vocabulary.mentions(column.name, vocabulary.SERIES) or with_it < 1.3 * configurations
    if not is_series or any(determine([s], column) and s.count == column.count for s in settings):
        return None
    if with_it > configurations:
        differs = np.ptp(_means(_among_repeats(target, settings), column.codes)) * len(column.codes) / 2
        shared = np.count_nonzero(np.bincount(found := cells(settings, len(column.codes)))[found] > 1)
        if differs / shared > SMALLEST_SWAY / 2:
            return None
    elif _is_confounded_choice(column, settings):  # its effect would be put down to the others
        return None
    without, with_label = smooth_fit(target, settings), smooth_fit(target, [*settings, column])
    is_range = any(determine([setting], column) for setting in settings)  # then it soaks up any misfit of the curve
    is_idle = with_label.spare > 0 and without.scatter < max(1.3 * with_label.scatter, 0.07 if is_range else 0.03)
    reason = Reason.NO_EFFECT if with_it > configurations else Reason.SERIES  # only a comparison shows that
    return ColumnRole(Role.LABEL, reason) if is_idle and without.explained > 0.95 else None


def _is_confounded_choice(text: Column, settings: list[Column]) -> bool:
    """Whether its values are known ways to do the work, such as fp16, or it sets a knob or scales a number."""
    kind = kind_of_variant([tuple(vocabulary.words(str(level))) for level in text.series.unique()[:FEW_LEVELS]])
    if kind in ("precision", "compiler", "optimization", "implementation"):
        return True
    for number in [setting for setting in settings if setting.is_positive]:
        others = [setting for setting in settings if setting is not number]
        is_scaled = smooth_fit(number, [*others, text]).scatter < EXACT < smooth_fit(number, others).scatter
        if is_scaled or (vocabulary.mentions(number.name, vocabulary.TUNED) and determine([number], text)):
            return True
    return False


def _sways(column: Column, settings: list[Column], target: Column) -> bool:
    """Whether the column explains most of the scatter among what would otherwise be repeats."""
    rows, is_input = len(column.codes), vocabulary.mentions(column.name, vocabulary.INPUT_FILE)
    if not 1 < column.count <= (rows / 2 if is_input else min(rows / 3, FEW_LEVELS)) or not (settings or is_input):
        return False
    within = _among_repeats(target, settings)
    effects = _means(within, column.codes)
    needed = EXPLAINED
    if is_input:  # inputs are meant to differ, so it is enough to explain far more than chance would
        by_chance = (column.count - 1) / max(rows - combinations_of(settings), 1)
        needed = min(EXPLAINED, 4 * by_chance)
    return bool(np.ptp(effects) > SMALLEST_SWAY and (effects**2).sum() > needed * (within**2).sum())


def _among_repeats(target: Column, settings: list[Column]) -> Floats:
    """How far each run lies from the mean of its configuration, as a log ratio where that exists."""
    values = np.log(target.numbers) if target.is_positive else target.numbers / (np.abs(target.levels).max() or 1.0)
    return np.asarray(values - _means(values, cells(settings, len(values))))


def _means(values: Floats, groups: Indices) -> Floats:
    """For each row, the mean of its group."""
    return np.asarray(np.bincount(groups, values)[groups] / np.bincount(groups)[groups])
