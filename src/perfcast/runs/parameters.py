"""Which columns the user chose. The others are results, labels and bookkeeping."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from perfcast.runs import evidence, vocabulary
from perfcast.runs.clues import CLOSE, RESULTS, Clue, Clues, from_name, holding, names_a_result, score
from perfcast.runs.derived import idle_processors
from perfcast.runs.evidence import EXACT, FEW_LEVELS, Column, Table, among_repeats, determine, is_planned, smooth_fit
from perfcast.runs.failures import outcome_of
from perfcast.runs.relations import TIGHT_SLACK
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, TOTAL_ROLES, ColumnKind, ColumnRole, Reason, Role
from perfcast.runs.selection import is_numeric
from perfcast.runs.setting_roles import role_by_name, role_in_company
from perfcast.runs.table import lower_bound_column, qualifying_columns
from perfcast.runs.wide_headers import kind_of_variant
from perfcast.runs.work_units import is_time_step
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

Kinds = Mapping[str, ColumnKind]
Roles = dict[str, ColumnRole]

MEASURED = ColumnRole(Role.RESULT, Reason.MEASURED)
COUNTER = ColumnRole(Role.REPEAT, Reason.COUNTER)
IDENTIFIER = ColumnRole(Role.LABEL, Reason.BOOKKEEPING)
REVISION = ColumnRole(Role.MOMENT, Reason.REVISION)
DATES = ColumnRole(Role.MOMENT, Reason.DATES)

EXPLAINED = 0.8  # a column that the settings explain this well (adjusted R²) follows from them
STARTED = 0.8  # the share of the configurations that have a counter's first value
SMALLEST_EFFECT = 0.15  # as a log ratio; like nodes differ by less
SURELY_A_RESULT = -5  # no clue from the settings outweighs this, and beside many those take long
FEWEST_REPEATS = 4  # runs with the settings of another; fewer may agree by chance
CHANCE = 0.05  # that a column would go with a setting if its values were drawn at random
UNLIKE = 0.25  # the log scatter of runs that are no repeats
_DATE = (
    r"\d{4}(?:[-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}(?: .*)?"
    r"|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d{4}.*"
)
_COMMIT = r"(?=.*\d)(?=.*[a-f])[0-9a-f]{7,64}"


def own_clues(columns: Collection[Column], target: Column | None = None) -> dict[Column, Clues]:
    """What each column's name, values and place say, whatever the settings are."""
    varied = [column for column in columns if column.varies and not bookkeeping(column)]
    results = [c for c in varied if c is target or (names_a_result(c) and not c.is_regular)]
    late = results[0].place if results and results[0] is not varied[0] else np.inf  # people write their choices first
    names, found = {column.name.lower() for column in columns}, {}
    for c in columns:
        role, is_input = role_in_company(c, names), not names_a_result(c)
        is_count = is_input and (c.is_whole or c.is_regular or c.is_reused)
        is_choice = is_count and c.mentions(vocabulary.KNOB if c.is_number else vocabulary.CHOICE | vocabulary.MACHINE)
        is_counter = c.is_whole and role in (Role.SETTING, Role.STEPS) and c.mentions(vocabulary.COUNTER)
        is_vague = role in TOTAL_ROLES and (c.name.lower() == "rank" or not vocabulary.counts_processes(c.name))
        labels = [] if c.is_number else c.series.head(evidence.ENOUGH_ROWS).unique()[:FEW_LEVELS]
        tests = {
            Clue.PROCESSES: role in PROCESS_ROLES and role is not Role.GRID and not is_vague,
            Clue.SIDE: role is Role.GRID,
            Clue.AMOUNT: is_count and (role in SIZE_ROLES or (role is Role.STEPS and c.is_regular and not is_counter)),
            Clue.CHOICE: is_vague or (is_choice and role is Role.SETTING),
            Clue.COUNTER: is_counter and not is_choice,
            Clue.TEXT: not c.is_number,
            Clue.VARIANTS: not c.is_number and kind_of_variant([tuple(vocabulary.words(str(own))) for own in labels]),
            Clue.UNIQUE: not c.is_number and c.count > max(3, 0.9 * c.filled),
            Clue.ROUND: c.is_number and c.is_regular,
            Clue.FRACTIONS: not c.is_regular and not c.is_whole,
            Clue.REUSED: c.is_reused,
            Clue.STEADY: c.filled > 1 and c.is_positive and c.span < 5 * EXACT,
            Clue.FIRST: c in varied[:1] and (is_input or c.is_regular),
            Clue.LATE: c.place > late,
            Clue.LAST: c in varied[-1:] and is_input,
        }
        found[c] = [*(from_name(c.name, c.unit) if c.is_number else ()), *holding(tests)]
    return found


def left_out(table: Table, target: Column, stated: Kinds, kept: Collection[str]) -> tuple[Roles, list[Note]]:
    """Each column that is not a setting and why, and the close calls. Those `kept` are settings.

    The likeliest settings are judged first, and each column beside the settings that were found before it.
    """
    others = [column for column in table.values() if column is not target and column.name not in kept]
    found = {c.name: role for c in others if (role := _ruled_out(c, target, stated.get(c.name)))}
    idle = idle_processors([c for c in table.values() if c.name not in found and not bookkeeping(c)])
    found |= {name: ColumnRole(Role.LABEL, Reason.METADATA) for name in idle if name not in kept}
    own = own_clues([column for column in table.values() if column.name not in found], target)
    unsure = [column for column in others if column in own and column.varies and column.name not in stated]
    settings, close = [c for c in own if c.varies and c is not target and c not in unsure], []
    parts = evidence.parts_of(target, [c for c in unsure if not c.is_regular and score(own[c]).chosen < 2])
    for column in _in_turn(unsure, own):
        if role := bookkeeping(column):
            matters = role in (IDENTIFIER, REVISION) and _explains_repeat_scatter(column, settings, target)
            clues = holding({Clue.BOOKKEEPING: True, Clue.EXPLAINS: matters})
        else:
            is_open = column.is_reused or score(own[column]).chosen > SURELY_A_RESULT or len(settings) < 5
            clues = own[column] + holding({Clue.PART: column in parts})
            clues += _beside(column, own[column], settings, target) if is_open else []
        close += [column] if abs(score(clues).chosen) < CLOSE else []
        if score(clues).chosen > 0:
            settings.append(column)
        else:
            found[column.name] = role or _role_of(column, clues, settings, target)
    notes: list[Note] = []
    for column in [c for c in close if not determine([s for s in settings if s is not c], c)][:2]:
        name, (taken, other) = column.name, ("setting", "result") if column in settings else ("result", "setting")
        remedy = f"{option('roles', f'{name}={other}')} picks that, and {option('roles', f'{name}={taken}')} confirms."
        notes.append(Caution(f"Took {name} as a {taken}, but it could be a {other}. {remedy}"))
    return {name: found[name] for name in table if name in found}, notes


def _in_turn(columns: list[Column], own: Mapping[Column, Clues]) -> list[Column]:
    """Round numbers go first. Series and counters show no effect only beside those, and the rest only beside both."""
    chosen = {column: score(own[column]).chosen for column in columns if not bookkeeping(column)}
    early = [c for c in chosen if Clue.PROCESSES in own[c] or (Clue.LATE not in own[c] and chosen[c] > 0)]
    rounds = [c for c in chosen if Clue.ROUND in own[c] and (c in early or is_planned(c, []))]

    def turn(c: Column) -> tuple[int, float]:
        if c in rounds:
            is_counter = (_counts_up(c) and chosen[c] < 5) or role_by_name(c) is Role.STEPS
            return int(is_counter or Clue.SIDE in own[c]), c.place
        if c.is_number or not c.is_reused:
            return (3, -chosen[c]) if c in chosen else (4, 0)
        if Clue.LATE in own[c] and not is_planned(c, []):  # such as the winner of each row
            return 4, 0
        is_crossed = any(is_planned(c, [r]) for r in rounds) and not any(determine([r], c) for r in rounds)
        return (2 if c not in chosen else 0 if is_crossed else 1), c.place

    return sorted(columns, key=turn)


def _beside(column: Column, own: Clues, settings: list[Column], target: Column) -> Clues:
    """What the column adds to the settings."""
    role, is_named = role_by_name(column), Clue.AMOUNT in own or Clue.PROCESSES in own
    correlation = evidence.correlation(column, target)
    is_plain = not (is_named or Clue.CHOICE in own or Clue.VARIANTS in own)
    is_explained = not column.is_regular and smooth_fit(column, settings).explained > EXPLAINED
    is_free = not (is_explained or column.has_gaps or names_a_result(column) or (Clue.LATE in own and not is_named))
    is_simulated = re.search("step|epoch|sim", column.name.lower())  # people give large problems fewer, too
    looks_chosen = (Clue.ROUND in own or is_named) and Clue.LATE not in own
    tests: dict[Clue, object] = {
        Clue.NO_EFFECT: is_plain and not column.is_number and _is_series(column, settings, target),
        Clue.COUNTS_UP: is_plain and _counts_up(column) and _counts_repeats(column, settings, target),
        Clue.HARNESS: role is Role.STEPS and not (target.is_rate or is_simulated) and correlation < -0.5,
    }
    if not determine(settings, column):
        spare = len(target.codes) - evidence.combinations_of(settings)  # a run without a repeat shows no scatter
        scatter = np.linalg.norm(among_repeats(target, settings)) / np.sqrt(spare)
        agree = settings and scatter < max(UNLIKE, 0.4 * pd.Series(target.scaled).std())
        was_even, is_even = (not np.ptp(evidence.repeats_of([*settings, *more], target)) for more in ([], [column]))
        is_even = is_even and (column.is_regular or column.is_reused)
        tests[Clue.PLANNED] = planned = is_planned(column, settings)
        tests[Clue.NEEDED] = is_free and not (planned or agree)
        # Whatever its name or place: the width of a halo, or a cutoff that was noted after the times.
        may_matter = planned or (
            Clue.ROUND in own and (looks_chosen or Clue.PRODUCED in own) and role is not Role.STEPS
        )
        tests[Clue.EXPLAINS] = may_matter and not names_a_result(column) and _explains(column, settings, target)
        tests[Clue.SPLITS] = not planned and (agree or column.has_gaps)
        recurs = column.is_reused or column.mentions(vocabulary.WORKLOADS)  # a small sample seldom repeats a workload
        is_erratic = was_even and not is_even if column.is_number else not recurs
        is_erratic = is_erratic and spare >= FEWEST_REPEATS
        return holding(tests | {Clue.WANDERS: agree and is_erratic and not (looks_chosen and Clue.CHOICE in own)})
    causes = [s for s in settings if s.is_reused and determine([s], column)]
    causes = [s for s in causes if float(column.count) ** (s.count - s.filled) < CHANCE]
    numbers = [setting for setting in settings if setting.is_number]
    by_formula = evidence.is_power_law(column, numbers, TIGHT_SLACK if is_named else EXACT)
    # Where sampled settings make every run unique, they determine any column, and that says nothing.
    explains = _explains(column, settings, target) and correlation < 0.5  # and is no variant of the target
    is_sampled = not evidence.is_sweep(settings, 0.8 if looks_chosen or Clue.TEXT in own else 0.2)
    is_sampled |= explains and (Clue.TEXT in own or (Clue.FRACTIONS in own and is_free))
    tests[Clue.FOLLOWS] = follows = not is_sampled or is_explained or by_formula or bool(causes) or Clue.UNIQUE in own
    tests[Clue.NEEDED] = is_free and not follows
    tests[Clue.TIED] = by_formula or any(not cause.is_number or cause.count == column.count > 2 for cause in causes)
    tests[Clue.NARROW] = column.is_positive and column.span < np.log(1.5) and role not in PROCESS_ROLES
    totals = [setting for setting in settings if role_by_name(setting) in TOTAL_ROLES]
    tests[Clue.LAID_OUT] = Clue.SIDE in own and any(determine([total], column) for total in totals)
    return holding(tests | {Clue.IDEAL_LINE: not is_named and evidence.is_ideal_line(column, target, settings)})


def _explains(column: Column, settings: list[Column], target: Column) -> bool:
    """Whether it accounts for most of what the settings leave open."""
    before, after = (smooth_fit(target, [*settings, *more]).scatter for more in ([], [column]))
    return before > max(0.1, 2 * after)


def _counts_up(column: Column) -> bool:
    is_long = column.count > 2 or column.mentions(vocabulary.COUNTER)
    return column.is_whole and is_long and column.levels[0] in (0, 1) and column.levels[-1] < 1.25 * column.count


def _counts_repeats(column: Column, settings: list[Column], target: Column) -> bool:
    """Or rows. `iteration` 1, 2, 3 may be a real amount of work: then the target follows it."""
    if column.count == len(column.codes):
        return bool(settings) and column.count > FEW_LEVELS
    is_named = column.mentions(vocabulary.COUNTER)
    # Nearly every configuration has a first run. In a sample of a grid few have, and their repeats show no effect.
    if not is_named and np.sum(column.numbers == column.levels[0]) < STARTED * evidence.combinations_of(settings):
        return False
    effect = np.log(1.5) if is_named else SMALLEST_EFFECT
    return not determine(settings, column) and bool(np.ptp(among_repeats(target, settings, column)) < effect)


def _is_series(text: Column, settings: list[Column], target: Column) -> bool:
    """Choices are compared at the same settings. Series share few configurations, and one curve fits them all."""
    numbers = [setting for setting in settings if setting.is_positive]
    added = evidence.combinations_of([*settings, text]) / evidence.combinations_of(settings)
    # If it sets a knob or scales a number, its effect would be put down to that.
    sets_knob = any(number.mentions(vocabulary.TUNED) and determine([number], text) for number in numbers)
    scales = any(evidence.is_power_law(n, [text, *(m for m in numbers if m is not n)]) for n in numbers)
    without, with_it = smooth_fit(target, settings), smooth_fit(target, [*settings, text])
    is_idle = without.scatter < max(1.3 * with_it.scatter, 0.07 if added == 1 else 0.03) and without.explained > 0.95
    return bool(numbers) and added <= 1.3 and is_idle and not (text.is_reused and (sets_knob or scales))


def _explains_repeat_scatter(column: Column, settings: list[Column], target: Column) -> bool:
    """Whether the column explains most of the scatter among what would otherwise be repeats."""
    rows, is_input = len(column.codes), column.mentions(vocabulary.INPUT_FILE)
    if not 1 < column.count <= (rows / 2 if is_input else min(rows / 3, FEW_LEVELS)) or not (settings or is_input):
        return False
    by_chance = (column.count - 1) / max(rows - evidence.combinations_of(settings), 1)
    needed = min(EXPLAINED, 4 * by_chance) if is_input else EXPLAINED  # inputs are meant to differ
    effects = among_repeats(target, settings, column)
    return bool(
        np.ptp(effects) > SMALLEST_EFFECT and np.var(effects) > needed * np.var(among_repeats(target, settings))
    )


def _role_of(column: Column, clues: Clues, settings: list[Column], target: Column) -> ColumnRole:
    """Of a column that was not chosen, by the first of these clues that it has."""
    causes = [setting for setting in settings if setting.is_reused and determine([setting], column)][:1] or settings
    roles = {
        Clue.PART: ColumnRole(Role.RESULT, Reason.PART, [target.name]),
        Clue.COUNTS_UP: COUNTER if column.is_reused else ColumnRole(Role.LABEL, Reason.ROW_NUMBER),
        Clue.UNIQUE: ColumnRole(Role.LABEL, Reason.UNIQUE) if column.count == len(column.codes) else IDENTIFIER,
        Clue.NO_EFFECT: ColumnRole(Role.LABEL, Reason.SERIES),
        Clue.IDEAL_LINE: ColumnRole(Role.RESULT, Reason.IDEAL_LINE),
        **dict.fromkeys([Clue.FRACTIONS, *RESULTS], MEASURED),
        Clue.FOLLOWS: ColumnRole(Role.RESULT, Reason.FOLLOWS, [listing(cause.name for cause in causes)]),
    }
    return next((role for clue, role in roles.items() if clue in clues), MEASURED)


def _ruled_out(column: Column, target: Column, stated: ColumnKind | None) -> ColumnRole | None:
    """The role of a column that is no setting by the file's format, by how runs fail, or since it never varies."""
    if (is_own := column.name == lower_bound_column(target.name)) or not column.filled:  # only failed runs have bounds
        reason = Reason.LOWER_BOUNDS if column.name.endswith(lower_bound_column("")) else Reason.EMPTY
        return ColumnRole(Role.RESULT if is_own else Role.LABEL, reason)
    if stated is ColumnKind.BOOKKEEPING or column.name in qualifying_columns(target.name):
        if column.is_number and is_time_step(column.name):
            return ColumnRole(Role.TIME_STEP, Reason.BY_FORMAT)
        return ColumnRole((bookkeeping(column) or IDENTIFIER).role, Reason.METADATA)
    if stated:
        return MEASURED if stated is ColumnKind.METRIC else None
    if outcome_of(column.series) is not None:
        return ColumnRole(Role.RESULT, Reason.OUTCOME)
    is_result = names_a_result(column) and (not column.is_regular or vocabulary.is_memory_used(column.name))
    return None if column.varies else bookkeeping(column) or (MEASURED if is_result else None)


def bookkeeping(column: Column) -> ColumnRole | None:
    """The role of a column that only keeps track of the runs."""
    texts = [] if column.is_number else column.series.array[: evidence.ENOUGH_ROWS].dropna().unique()

    def all_match(pattern: str) -> bool:
        return len(texts) > 0 and all(re.fullmatch(pattern, str(text)) for text in texts)

    name, last = column.name, "".join(vocabulary.words(column.name)[-1:])
    is_unix_time = column.is_clock and column.span < EXACT and 1e9 < column.levels[0] < 2e9
    if column.series.dtype.kind == "M" or all_match(_DATE) or is_unix_time:
        return DATES
    # A compiler's version is a choice, and so is a `version` called serial or omp.
    is_release = name.lower() in ("version", "release") and all_match(r"v?\d+\.\d+\.\d.*")
    if last in vocabulary.REVISION or (column.varies and (is_release or all_match(_COMMIT))):
        return REVISION
    is_dated = last in vocabulary.DATE or column.mentions(vocabulary.MOMENT)
    if not vocabulary.is_bookkeeping(name) or not (is_dated or column.is_whole or column.is_regular):  # `user` time
        return None
    return DATES if is_dated else COUNTER if column.mentions(vocabulary.COUNTER | {"seed"}) else IDENTIFIER


def is_code(column: pd.Series) -> bool:
    """Small whole numbers under a name such as `algorithm` stand for choices, not amounts."""
    named = not vocabulary.CHOICE.isdisjoint(vocabulary.words(str(column.name))[-1:])
    return named and is_numeric(column) and column.nunique() <= FEW_LEVELS and bool((column % 1 == 0).all())
