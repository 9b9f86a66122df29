"""Which runs failed, whatever their target says."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.quantities import parse_number
from perfcast.runs.roles import MEMORY_ROLES
from perfcast.runs.schema import EMPTY_LABEL, labels
from perfcast.runs.selection import is_numeric
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option
from perfcast.support.text import listing

_SUCCESS = r"ok|success.*|succeeded|pass(?:ed)?|complete[d]?|cd|done|finished|correct"
_FAILURE = (
    r".*(?:fail|err|crash|cancel|kill|abort|oom|out.of.mem|segv|segfault|preempt).*|running|pending|f|ca|nf|pd|false"
)
_TIMEOUT = r".*(?:time.?out|timed.?out|time.?limit).*|to|dl|deadline"
_OUT_OF_MEMORY = r".*(?:oom|out.of.mem).*"
_INTERRUPTED = r"node.?fail(?:ure)?|nf|boot.?fail|bf|pre.?empted|pr|revoked|rv|requeued|rq"
_YES, _NO = ["1", "true", "yes"], ["0", "false", "no"]
_STATUS = {"status", "state", "outcome", "result", "exit", "exitcode", "return", "returncode", "rc"}
MOST_ZEROS = 0.25  # a larger share of zeros is what the program does, not how it fails


class RunStatus(NamedTuple):
    failed: pd.Series
    timed_out: pd.Series


def outcome_of(column: pd.Series) -> RunStatus | None:
    """What a column such as `status` or `exit_code` says about each run; None for any other column."""
    words = set(vocabulary.words(str(column.name))) - {"job", "run", "code", "is", "message"}
    of_timeout, of_failure = words in ({"timed", "out"}, {"timedout"}), words in ({"failed"}, {"crashed"}, {"oom"})
    of_success = len(words) == 1 and words <= {"success", "succeeded", "ok", "completed", "passed", "valid"}
    of_error = words == {"error"} and not is_numeric(column)
    if not (of_timeout or of_failure or of_success or of_error or (words and words <= _STATUS)):
        return None
    text, never = labels(column).str.lower(), pd.Series(False, column.index)
    if of_timeout or of_failure:
        return RunStatus(text.isin(_YES), text.isin(_YES) & of_timeout)
    if of_success:
        return RunStatus(text.isin(_NO), never)
    timed_out = text.str.fullmatch(_TIMEOUT)
    if of_error:
        return RunStatus(~text.isin([EMPTY_LABEL, "", "none", "ok", *_NO]), timed_out)
    if text.str.fullmatch(r"-?\d+(?::\d+)?|\(empty\)").all():
        nonzero = text.str.contains("[1-9]")
        is_exit_code = not words <= {"status", "state", "outcome", "result"} or (
            words == {"status"} and nonzero.mean() < 0.5
        )
        return RunStatus(nonzero, never) if is_exit_code else None
    failed = text.str.fullmatch(_FAILURE) | timed_out
    return RunStatus(failed, timed_out) if (failed | text.str.fullmatch(_SUCCESS + "|true")).any() else None


def without_interruptions(runs: Runs) -> Runs:
    """A run that lost its node or was pre-empted is neither a measurement nor a failure of its configuration."""
    for name in runs.table.columns:
        if not is_numeric(column := runs.table[name]) and outcome_of(column) is not None:
            states = labels(column)
            if (interrupted := states.str.fullmatch(_INTERRUPTED, case=False)).any() and not interrupted.all():
                found = listing(states[interrupted].unique())
                note = f"Runs left out because the system interrupted them ({found}): {interrupted.sum()}."
                runs = runs.with_table(runs.table[~interrupted]).noting(note)
    return runs


def with_failures_marked(runs: Runs, target: str, *, may_be_zero: bool = False) -> Runs:
    """The target as floats, NaN wherever the run failed."""
    table, notes = runs.table.assign(**{target: _as_numbers(runs.table[target])}), []
    is_memory = (
        runs.roles.get(target) in MEMORY_ROLES or Metric.of(target, runs.units.get(target)).kind is MetricKind.MEMORY
    )
    for name in [name for name in table.columns if name != target]:
        if (outcome := outcome_of(table[name])) is None:
            continue
        measured = table[target].notna()
        stopped = _stopped(table[name], outcome) if is_memory else outcome.timed_out
        table = table.assign(**_bounds(table, table[target], stopped))
        if (failed := outcome.failed & measured).any():
            table[target] = table[target].mask(failed)
            notes.append(f"Runs that count as failed because of their {name}: {failed.sum()}.")
    unit = runs.units.get(target)
    if not may_be_zero and (vocabulary.is_duration(target, unit) or vocabulary.is_rate(target, unit)):
        for marker in _failure_markers(table[target].dropna()):
            failed = table[target] == marker
            notes.append(f"Runs that count as failed because their {target} is {marker:g}: {failed.sum()}.")
            table[target] = table[target].mask(failed)
    return runs.with_table(table).noting(*notes)


def results_in(table: pd.DataFrame, results: Mapping[str, Metric]) -> dict[str, pd.Series]:
    """These columns as numbers, empty wherever a column such as `status` says that the run failed."""
    failed = stopped = pd.Series(False, table.index)
    for _, column in table.items():
        if outcome := outcome_of(column):
            failed, stopped = failed | outcome.failed, stopped | _stopped(column, outcome)
    found = {}
    for name, metric in results.items():
        numbers = pd.to_numeric(table[name], errors="coerce")
        found[name] = numbers.mask(failed)
        found |= _bounds(table, numbers, stopped) if metric.kind is MetricKind.MEMORY else {}
    return found


def _stopped(status: pd.Series, outcome: RunStatus) -> pd.Series:
    """The runs that ran out of time or memory, and so need at least the memory that they had reached."""
    is_flag = "oom" in vocabulary.words(str(status.name))
    return outcome.timed_out | (outcome.failed & (labels(status).str.fullmatch(_OUT_OF_MEMORY, case=False) | is_flag))


def _bounds(table: pd.DataFrame, reached: pd.Series, stopped: pd.Series) -> dict[str, pd.Series]:
    """The column of lower bounds, if these runs add to it."""
    bound, stopped = lower_bound_column(str(reached.name)), stopped & reached.notna()
    return {bound: reached.where(stopped, table.get(bound, np.nan))} if stopped.any() else {}


def _failure_markers(values: pd.Series) -> list[float]:
    """Scripts write -1 or 0 for a run that gave no time. A zero next to the timer's resolution is a real one."""
    positive, negative = np.unique(values[values > 0]), np.unique(values[values < 0])
    if len(positive) < 2 or len(negative) > 1:
        return []
    zero_stands_apart = 0 < (values == 0).mean() <= MOST_ZEROS and positive[0] > 3 * _resolution(positive)
    return [*negative, *([0.0] if zero_stands_apart else [])]


def _resolution(values: Floats) -> float:
    """The timer's tick is at most the smallest gap, and at most the last decimal place in use."""
    small = values[values < 2**53]  # larger ones are whole, and rounding them can overflow
    ticks = (10.0**-places for places in range(12) if np.allclose(small, small.round(places), rtol=1e-12, atol=0))
    return min(float(np.diff(values).min()), next(ticks, 0.0))


def _as_numbers(column: pd.Series) -> pd.Series:
    if not is_numeric(column):
        numbers = pd.Series([parse_number(str(value)) for value in column], column.index, dtype=float)
        if (wrong := numbers.isna() & column.notna()).any():
            raise PerfcastError(
                f"The target {column.name} must hold numbers, but run {int(np.argmax(wrong)) + 1} has "
                f"{str(column[wrong].iloc[0])!r}. "
                f"Leave a failed run empty, or name another column with {option('target')}."
            )
        column = numbers
    values = column.to_numpy(float, na_value=np.nan)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index)
