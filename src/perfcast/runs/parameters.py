"""Telling the settings of a run from its bookkeeping and its other measurements."""

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.attrs import attrs_of, lower_bound_column
from perfcast.runs.failures import outcome_of
from perfcast.runs.schema import labels
from perfcast.runs.selection import is_numeric
from perfcast.support.arrays import Floats

BOOKKEEPING = "bookkeeping"
MEASURED = "another measurement"
METADATA = "metadata"
COUNTER = "repeat counter"
UNIQUE = "different in every run"

EXPLAINED = 0.8  # a column that the settings explain this well (adjusted R²) follows from them
MIRRORS_TARGET = 0.995  # a correlation that no mere setting reaches beside other settings
SMALLEST_SWAY = 0.15  # as a log ratio; like nodes differ by less
MOST_CODES = 12  # an integer column with more values than this is a quantity, whatever its name
ENOUGH_ROWS = 5000  # to judge a column by
_DATE = (
    r"\d{4}(?:[-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}(?: .*)?"
    r"|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d{4}.*"
)


def reasons_to_ignore(runs: pd.DataFrame, target: str) -> dict[str, str]:
    """Each column that is not a setting, and why. `runs` holds successful runs only."""
    roles = attrs_of(runs).get("roles", {})
    units = attrs_of(runs).get("units", {})
    others = [name for name in runs.columns if name != target]
    reasons = {name: reason for name in others if (reason := _plain_reason(runs, name, target))}
    varied = [name for name in others if name not in reasons and runs[name].nunique(dropna=False) > 1]
    unsure = [name for name in varied if name not in roles]

    named = [name for name in unsure if is_numeric(runs[name]) and vocabulary.is_measurement(name, units.get(name))]
    noisy = [name for name in unsure if name not in named and _looks_noisy(runs[name])]
    settings = [name for name in varied if name not in named + noisy]
    for name in [name for name in settings if name in unsure]:
        rest = [other for other in settings if other != name]
        if reason := _counting_reason(runs, name, rest, target, alone=len(varied) == 1):
            reasons[name] = reason
            settings = rest
    # A column that is named like bookkeeping but sways the target, such as input_file, is a setting after all.
    for name in [name for name, reason in reasons.items() if reason == BOOKKEEPING and name not in roles]:
        if not vocabulary.mentions(name, vocabulary.COUNTER | {"seed"}) and _sways(runs, name, settings, target):
            del reasons[name]
    reasons |= {name: MEASURED for name in named if not _was_chosen(runs, name, settings)}
    reasons |= {name: MEASURED for name in noisy if settings and _follows(runs, name, settings, target)}
    return reasons


def is_code(column: pd.Series) -> bool:
    """Small whole numbers under a name such as `algorithm` stand for choices, not amounts."""
    parts = vocabulary.words(str(column.name))
    named = bool(parts) and parts[-1] in vocabulary.CHOICE
    return named and is_numeric(column) and column.nunique() <= MOST_CODES and bool((column % 1 == 0).all())


def _plain_reason(runs: pd.DataFrame, name: str, target: str) -> str | None:
    column, role = runs[name], attrs_of(runs).get("roles", {}).get(name)
    if name == lower_bound_column(target):
        return "lower bounds of timed-out runs"
    if column.isna().all():
        return "empty"
    if role:
        return {"metric": MEASURED, "bookkeeping": METADATA}.get(role)
    if outcome_of(column) is not None:
        return "outcome of the run"
    if vocabulary.is_bookkeeping(name) or column.dtype.kind == "M":
        return BOOKKEEPING
    if not is_numeric(column) and labels(column.dropna().head(ENOUGH_ROWS)).str.fullmatch(_DATE).all():
        return "dates"
    return None


def _looks_noisy(column: pd.Series) -> bool:
    """People choose round values and reuse them; instruments do neither."""
    if not is_numeric(column) or vocabulary.is_input(str(column.name)):
        return False
    return column.nunique() > 0.6 * column.count() and not is_round(column)


def is_round(column: pd.Series) -> bool:
    values = column.dropna().head(ENOUGH_ROWS).to_numpy(float)
    two_digits = np.array([float(f"{value:.2g}") for value in values]) == values
    power_of_two = np.abs(np.frexp(values)[0]) == 0.5
    return bool(np.mean(two_digits | power_of_two) > 0.9)


def _counting_reason(runs: pd.DataFrame, name: str, settings: list[str], target: str, *, alone: bool) -> str | None:
    column = runs[name]
    if alone or (vocabulary.is_input(name) and is_numeric(column)):
        return None
    if not is_numeric(column):
        if column.nunique() > 3 and column.is_unique:
            return UNIQUE
        return (
            "a name for the other settings" if column.nunique() > 5 and _names_settings(runs, name, settings) else None
        )
    values = np.unique(column.to_numpy(float))
    if values[0] not in (0, 1) or np.any(values % 1):
        return None
    unlike_a_sweep = len(values) > MOST_CODES or set(vocabulary.words(name)) <= vocabulary.NUMBERING
    if settings and column.is_unique and unlike_a_sweep and values[-1] < 1.25 * len(values):
        return "row number"
    if not vocabulary.mentions(name, vocabulary.COUNTER) or values[-1] > len(values):
        return None
    # `iterations` 1, 2, 3 may be a real amount of work: then the target follows it.
    logs = pd.Series(_spread_out(runs[target]), runs.index)
    within = logs - (logs.groupby([runs[s] for s in settings], dropna=False).transform("median") if settings else 0)
    return COUNTER if np.ptp(within.groupby(column).median().to_numpy()) < np.log(1.5) else None


def _names_settings(runs: pd.DataFrame, name: str, settings: list[str]) -> bool:
    """Whether there is exactly one label per configuration, as with `p4_n100`."""
    if not any(is_numeric(runs[setting]) for setting in settings):
        return False
    return (
        runs[name].nunique() == len(runs[settings].drop_duplicates()) == len(runs[[name, *settings]].drop_duplicates())
    )


def _sways(runs: pd.DataFrame, name: str, settings: list[str], target: str) -> bool:
    """Whether the column explains most of the scatter among what would otherwise be repeats."""
    if not settings or not 1 < runs[name].nunique() <= min(len(runs) / 3, MOST_CODES):
        return False
    logs = pd.Series(_spread_out(runs[target]), runs.index)
    within = logs - logs.groupby([runs[setting] for setting in settings], dropna=False).transform("mean")
    effect = within.groupby(runs[name], dropna=False).transform("mean")
    return bool(effect.max() - effect.min() > SMALLEST_SWAY and (effect**2).sum() > EXPLAINED * (within**2).sum())


def _was_chosen(runs: pd.DataFrame, name: str, settings: list[str]) -> bool:
    """A requested `memory` of 4, 8 or 16, tried across the other settings, is a setting despite its name."""
    column = runs[name]
    if not settings:
        return is_round(column)
    if not is_round(column) or column.nunique() > len(column) / 2:
        return False
    tried = runs.groupby(settings, dropna=False)[name].nunique()
    return bool(tried.mean() > max(1, 0.6 * column.nunique()))


def _follows(runs: pd.DataFrame, name: str, settings: list[str], target: str) -> bool:
    """A sampled setting is independent of the other settings; a measurement depends on them."""
    order = list(runs.columns)
    if order.index(name) > order.index(target) > min(map(order.index, settings)):
        return True  # inputs first, then outputs
    if (runs[name] % 1 == 0).all() and order.index(name) < order.index(target):
        return False  # a derived size, such as elements per rank
    runs = runs.dropna(subset=[name]).sort_values([*settings, name])
    runs = runs.iloc[:: max(1, len(runs) // ENOUGH_ROWS)]
    values, measured = _spread_out(runs[name]), _spread_out(runs[target])
    columns = [np.ones((len(runs), 1))]
    for setting in settings:
        column = runs[setting]
        few = column.nunique() <= min(MOST_CODES, len(runs) / 4)
        if few or not is_numeric(column):
            columns.append(pd.get_dummies(column).to_numpy(float))
        else:
            columns.append(np.nan_to_num(_spread_out(column))[:, None])
    design = np.hstack(columns)
    solution, _, rank, _ = np.linalg.lstsq(design, np.column_stack([values, measured]))
    spare = len(runs) - rank
    if spare < 1 or not np.ptp(values):
        return True
    left, target_left = (np.column_stack([values, measured]) - design @ solution).T
    if left @ left / spare < (1 - EXPLAINED) * values.var(ddof=1):
        return True
    # What is left of it mirrors what is left of the target, as speed-up or core-hours would.
    mirrors = abs(left @ target_left) > MIRRORS_TARGET * np.linalg.norm(left) * np.linalg.norm(target_left)
    return bool(mirrors and np.isclose(np.linalg.norm(left), np.linalg.norm(target_left), rtol=1e-3))


def _spread_out(column: pd.Series) -> Floats:
    values: Floats = np.asarray(column.to_numpy(float, na_value=np.nan))
    return np.log(values) if np.nanmin(values) > 0 else values / float(np.nanmax(np.abs(values)) or 1.0)
