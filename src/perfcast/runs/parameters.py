"""Telling the settings of a run from its results and its bookkeeping."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.attrs import Role as StatedRole
from perfcast.runs.attrs import lower_bound_column
from perfcast.runs.evidence import (
    ENOUGH_ROWS,
    EXACT,
    FEW_LEVELS,
    Column,
    cells,
    combinations_of,
    determine,
    is_crossed,
    is_ideal_line,
    is_power_law,
    is_sweep,
    parts_of,
    smooth_fit,
)
from perfcast.runs.failures import outcome_of
from perfcast.runs.relations import TIGHT_SLACK
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, ColumnRole
from perfcast.runs.selection import is_numeric
from perfcast.runs.setting_roles import role_by_name
from perfcast.support.arrays import Floats, Indices
from perfcast.support.text import listing

UNIQUE = "different in every run"
MEASURED = ColumnRole("result", "another measurement")
COUNTER = ColumnRole("repeat", "repeat counter")
IDENTIFIER = ColumnRole("label", "bookkeeping")
REVISION = ColumnRole("moment", "a version of the code")

EXPLAINED = 0.8  # a column that the settings explain this well (adjusted R²) follows from them
SMALLEST_SWAY = 0.15  # as a log ratio; like nodes differ by less
TUNING_SPACE = 8  # among this many settings, nearly every run is unique, which says nothing about the next column
_DATE = (
    r"\d{4}(?:[-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}(?: .*)?"
    r"|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d{4}.*"
)
_COMMIT = r"(?=.*\d)(?=.*[a-f])[0-9a-f]{7,64}"


def left_out(
    columns: Mapping[str, Column], target: Column, stated: Mapping[str, StatedRole], kept: Collection[str]
) -> dict[str, ColumnRole]:
    """Each column that is not a setting, and why. The columns hold successful runs only; those `kept` are settings."""
    others = [column for column in columns.values() if column is not target]
    found = {c.name: own for c in others if c.name not in kept and (own := _at_sight(c, target, stated.get(c.name)))}
    varied = [column for column in others if column.name not in found and column.varies]
    settings = [column for column in varied if column.name in stated or column.name in kept]
    unsure = sorted((column for column in varied if column not in settings), key=lambda c: _doubt(c, target))
    timers = [column for column in unsure if not column.is_regular and not is_named_input(column)]
    found |= {part.name: ColumnRole("result", f"a part of {target.name}") for part in parts_of(target, timers)}
    unsure = [column for column in unsure if column.name not in found]
    unique = [column for column in unsure if not column.is_number and column.count == len(column.codes) > 3]
    first_result = min([target.place, *(c.place for c in unsure if is_named_result(c) and not c.is_regular)])
    for column in [column for column in unsure if column not in unique]:
        # People write inputs first, then outputs.
        is_late = column.place > first_result and any(setting.place < first_result for setting in settings)
        if (settings or unique) and _is_harness_count(column, target):
            found[column.name] = ColumnRole("result", f"the fewer, the longer {target.name} is")
        elif own := _as_result(column, settings, target, is_late=is_late):
            found[column.name] = own
        else:
            settings.append(column)
    # Where nothing else accounts for the target, the first unique text names what was compared.
    if unique and unique[0].place < first_result and all(_is_stray(column, first_result) for column in settings):
        if (
            settings
            and all(column in unsure for column in settings)
            and not (is_sweep(settings) and combinations_of(settings) == unique[0].count)
        ):
            found |= {column.name: MEASURED for column in settings}
            settings = []
    found |= {column.name: ColumnRole("label", UNIQUE) for column in (unique if settings else unique[1:])}
    for column in [column for column in settings if column in unsure]:
        rest = [other for other in settings if other is not column]
        if rest and (own := _as_counter(column, rest, target) or _as_label(column, rest, target)):
            found[column.name], settings = own, rest
    for column in others:
        if found.get(column.name) in (IDENTIFIER, REVISION) and _sways(column, settings, target):
            del found[column.name]  # such as input_file
        elif column.name not in {*found, *stated, *kept} and not column.varies and _is_fixed_result(column):
            found[column.name] = MEASURED
    return {name: found[name] for name in columns if name in found}


def likely_settings(columns: Collection[Column], stated: Mapping[str, StatedRole]) -> list[Column]:
    """Those that look chosen before the target is known."""
    varied = [column for column in columns if column.varies and not column.has_gaps]
    return [
        column
        for column in varied
        if stated.get(column.name) in ("parameter", "category")
        or (column.name not in stated and _looks_chosen(column) and not _bookkeeping(column))
    ]


def is_code(column: pd.Series) -> bool:
    """Small whole numbers under a name such as `algorithm` stand for choices, not amounts."""
    parts = vocabulary.words(str(column.name))
    named = bool(parts) and parts[-1] in vocabulary.CHOICE
    return named and is_numeric(column) and column.nunique() <= FEW_LEVELS and bool((column % 1 == 0).all())


def is_named_input(column: Column) -> bool:
    if not column.is_number or is_named_result(column):
        return False
    named = vocabulary.is_input(column.name, column.unit) or role_by_name(column) != "setting"
    return named and (column.is_whole or column.is_regular or column.is_reused)


def is_named_result(column: Column) -> bool:
    if not column.is_number:
        return False
    name, parts = column.name, set(vocabulary.words(column.name))
    if vocabulary.is_measurement(name, column.unit) or "+/-" in name or "±" in name:
        return True
    statistics = vocabulary.TYPICAL | vocabulary.EXTREME | vocabulary.WHOLE_RUN | vocabulary.REFERENCE
    bare = bool(parts) and parts <= statistics | vocabulary.OBSERVED | vocabulary.RELATIVE
    figure = bool(parts & (statistics | vocabulary.RELATIVE | vocabulary.NOT_THE_RUN)) or column.unit == "%"
    return (bare and parts != {"model"}) or (
        figure and not column.is_regular and (not column.is_whole or bool(parts & vocabulary.RELATIVE))
    )


def _looks_chosen(column: Column) -> bool:
    if not column.is_number:
        return column.count < len(column.codes)
    if is_named_input(column):
        return column.is_regular or role_by_name(column) != "steps"
    return (
        column.is_regular and not is_named_result(column) and (column.is_reused or column.is_whole or column.place == 0)
    )


def _is_fixed_result(column: Column) -> bool:
    return is_named_result(column) and not column.is_regular


def _at_sight(column: Column, target: Column, stated: StatedRole | None) -> ColumnRole | None:
    if column.name == lower_bound_column(target.name):
        return ColumnRole("result", "lower bounds of timed-out runs")
    if not column.filled:
        return ColumnRole("label", "empty")
    if stated == "bookkeeping":
        own = _bookkeeping(column)
        return ColumnRole(own.role if own else "label", "metadata")
    if stated:
        return MEASURED if stated == "metric" else None
    if outcome_of(column.series) is not None:
        return ColumnRole("result", "outcome of the run")
    return _bookkeeping(column)


def is_bookkeeping(column: Column) -> bool:
    return _bookkeeping(column) not in (None, MEASURED)


def _bookkeeping(column: Column) -> ColumnRole | None:
    name, last = column.name, "".join(vocabulary.words(column.name)[-1:])
    if column.series.dtype.kind == "M" or _all_match(column, _DATE):
        return ColumnRole("moment", "dates")
    if last in vocabulary.REVISION or (column.varies and _all_match(column, _COMMIT)):
        return REVISION
    # A compiler's version is a choice, and so is a `version` called serial or omp.
    if name.lower() in vocabulary.VERSION and column.varies and _all_match(column, r"v?\d+\.\d+\.\d.*"):
        return REVISION
    if not vocabulary.is_bookkeeping(name):
        return None
    if last in vocabulary.DATE or vocabulary.mentions(name, vocabulary.MOMENT):
        return ColumnRole("moment", "dates")
    if column.is_number and not column.is_whole and not column.is_regular:
        return MEASURED  # such as the `user` time
    return COUNTER if vocabulary.mentions(name, vocabulary.COUNTER | {"seed", "replicate", "attempt"}) else IDENTIFIER


def _all_match(column: Column, pattern: str) -> bool:
    if column.is_number or not column.filled:
        return False
    texts = column.series.head(ENOUGH_ROWS).dropna().unique()
    return len(texts) > 0 and all(re.fullmatch(pattern, str(text)) for text in texts)


def _doubt(column: Column, target: Column) -> tuple[int, int]:
    """The order in which columns are judged, each against the settings that were found before it."""
    named, role = is_named_input(column), role_by_name(column)
    if is_named_result(column):
        return (3 if column.is_regular and column.is_reused and column.place < target.place else 6), column.place
    if named and (role in PROCESS_ROLES or (column.is_regular and role != "steps")):
        return 0, column.place
    if column.is_regular and column.place < target.place:
        return (1 if not column.is_number else 2), column.place
    if column.is_regular and (column.is_reused or column.is_whole or not column.is_number):
        return 3, column.place
    return (4 if named or column.is_regular else 5), column.place


def _is_stray(column: Column, first_result: int) -> bool:
    return column.place > first_result and not is_named_input(column)


def _is_harness_count(column: Column, target: Column) -> bool:
    """A harness repeats a short kernel more often than a long one."""
    counted = vocabulary.mentions(column.name, vocabulary.STEPS | vocabulary.COUNTER)
    if not (counted and column.is_whole and column.count > 3 and vocabulary.is_duration(target.name, target.unit)):
        return False
    known = np.isfinite(column.logs + target.logs)
    x, y = column.logs[known], target.logs[known]
    return bool(len(x) > 3 and np.ptp(x) > 2 and np.std(x + y) < 0.5 * np.std(x))


def _as_result(column: Column, settings: list[Column], target: Column, *, is_late: bool) -> ColumnRole | None:
    """Why the user cannot have chosen this column as well as the settings."""
    if is_named_result(column):
        return None if _was_chosen(column, settings, target) else MEASURED
    role = role_by_name(column)
    if not settings or (role in PROCESS_ROLES and column.is_whole) or (len(settings) > TUNING_SPACE and not is_late):
        return None
    is_free = not determine(settings, column)
    if not column.is_number:
        is_choice = vocabulary.mentions(column.name, vocabulary.CHOICE | vocabulary.MACHINE)
        is_outcome = is_late and not is_free and not is_choice and len(settings) > 1 and is_sweep(settings)
        return (
            _following(column, settings) if is_outcome and not any(determine([s], column) for s in settings) else None
        )
    named = is_named_input(column)
    if not named and is_ideal_line(column, target, settings):
        return ColumnRole("result", "an ideal line")
    if is_late and column.has_gaps:
        return MEASURED
    if (
        is_free
        and column.is_reused
        and (is_crossed(column, settings, 0.85) or (column.is_regular and (named or not is_late)))
    ):
        return None
    if not is_free and role == "steps" and column.span < np.log(2) and is_sweep(settings):
        return _following(column, settings)  # as a solver's iterations do
    if (
        not is_free
        and (named or (column.is_whole and not is_late))
        and is_power_law(column, settings, TIGHT_SLACK / 2 if named else EXACT)
    ):
        return None  # a derived setting, such as cells per rank
    if column.is_regular:
        if is_late and not named and is_free:
            return None if _explains_target(column, settings, target) else MEASURED
        if is_late and not named:
            return _following(column, settings) if is_sweep(settings) else None
        is_amount = role in SIZE_ROLES or (role == "steps" and column.count < 5)
        return None if is_free or is_amount or not _steps_with_one(column, settings) else _following(column, settings)
    if is_late and not (named and column.is_whole and is_free):
        return MEASURED
    return _as_irregular_result(column, settings, target, is_free)


def _as_irregular_result(column: Column, settings: list[Column], target: Column, is_free: bool) -> ColumnRole | None:
    """A sampled setting is independent of the other settings, and explains what they leave of the target."""
    reason = MEASURED if is_free or not column.is_whole else _following(column, settings)
    is_size = column.is_whole and role_by_name(column) in SIZE_ROLES
    if not is_free and column.is_reused and is_sweep(settings):
        has_size = any(role_by_name(setting) in SIZE_ROLES for setting in settings)
        causes = [setting for setting in settings if determine([setting], column)]
        is_count = is_size and any(not cause.is_number or role_by_name(cause) in PROCESS_ROLES for cause in causes)
        return None if is_count and not has_size else _following(column, settings)
    if is_size and (is_free or all(not s.is_number or role_by_name(s) in PROCESS_ROLES for s in settings)):
        return None
    own, before = smooth_fit(column, settings), smooth_fit(target, settings)
    if own.spare < 1 or own.explained > EXPLAINED:
        return reason
    if is_size or _explains_target(column, settings, target):
        return None
    # A planned sweep has the same number of runs in each configuration, and no room for another setting.
    repeats = np.bincount(cells(settings, len(column.codes)))
    is_complete = is_sweep(settings) and len(repeats) > 2 and np.mean(repeats == np.median(repeats)) > 0.8
    if is_complete or (vocabulary.mentions(column.name, vocabulary.STEPS) and before.explained > 0.9 and not is_free):
        return reason
    # What is left of it mirrors what is left of the target, as speed-up or core-hours would.
    return MEASURED if smooth_fit(target, [*settings, column]).scatter < 0.1 * before.scatter else None


def _explains_target(column: Column, settings: list[Column], target: Column) -> bool:
    """Whether the settings leave more of the target open than noise would, and the column accounts for some."""
    before, after = smooth_fit(target, settings), smooth_fit(target, [*settings, column])
    return (before.explained < 0.9 or before.scatter > 0.1) and after.scatter < 0.8 * before.scatter


def _was_chosen(column: Column, settings: list[Column], target: Column) -> bool:
    """A requested `memory` of 4, 8 or 16, tried across the other settings, is a setting despite its name."""
    if not column.is_regular or column.has_gaps or vocabulary.mentions(column.name, vocabulary.DISPERSION):
        return False
    if not settings:
        return column.place < target.place or column.is_reused
    if column.count > column.filled / 2:
        return False
    return is_crossed(column, settings) and (column.place < target.place or column.is_whole)


def _steps_with_one(column: Column, settings: list[Column]) -> bool:
    """Whether it only ever rises, or only falls, along one setting, as a benchmark's repetitions do along the size."""
    for setting in settings:
        if setting.is_number and column.count > 4 and is_named_input(setting) and determine([setting], column):
            steps = np.diff(column.values[np.argsort(setting.values)])
            if (steps <= 0).all() or (steps >= 0).all():
                return column.count < setting.count
    return False


def _following(column: Column, settings: list[Column]) -> ColumnRole:
    causes = [setting for setting in settings if setting.is_reused and determine([setting], column)][:1] or settings
    return ColumnRole("result", f"follows from {listing(setting.name for setting in causes)}")


def _as_counter(column: Column, settings: list[Column], target: Column) -> ColumnRole | None:
    if not column.is_whole or column.levels[0] not in (0, 1) or vocabulary.is_input(column.name):
        return None
    unlike_a_sweep = column.count > FEW_LEVELS or set(vocabulary.words(column.name)) <= vocabulary.NUMBERING
    if column.count == len(column.codes) and unlike_a_sweep and column.levels[-1] < 1.25 * column.count:
        return ColumnRole("label", "row number") if role_by_name(column) == "setting" else None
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
        return ColumnRole("label", "a name for the other settings")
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
    without, with_label = smooth_fit(target, settings), smooth_fit(target, [*settings, column])
    is_range = any(determine([setting], column) for setting in settings)  # then it soaks up any misfit of the curve
    is_idle = with_label.spare > 0 and without.scatter < max(1.3 * with_label.scatter, 0.07 if is_range else 0.03)
    return ColumnRole("label", "it has no effect") if is_idle and without.explained > 0.95 else None


def _sways(column: Column, settings: list[Column], target: Column) -> bool:
    """Whether the column explains most of the scatter among what would otherwise be repeats."""
    most = len(column.codes) / 2 if vocabulary.mentions(column.name, vocabulary.INPUT_FILE) else FEW_LEVELS
    if not settings or not 1 < column.count <= min(len(column.codes) / 3, most):
        return False
    within = _among_repeats(target, settings)
    effects = _means(within, column.codes)
    return bool(np.ptp(effects) > SMALLEST_SWAY and (effects**2).sum() > EXPLAINED * (within**2).sum())


def _among_repeats(target: Column, settings: list[Column]) -> Floats:
    """How far each run lies from the mean of its configuration, as a log ratio where that exists."""
    values = np.log(target.numbers) if target.is_positive else target.numbers / (np.abs(target.levels).max() or 1.0)
    return np.asarray(values - _means(values, cells(settings, len(values))))


def _means(values: Floats, groups: Indices) -> Floats:
    """For each row, the mean of its group."""
    return np.asarray(np.bincount(groups, values)[groups] / np.bincount(groups)[groups])
