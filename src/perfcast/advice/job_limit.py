"""What time limit to ask for, from a user's past jobs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from perfcast.history import past as job
from perfcast.history.forecast import FittedHistory
from perfcast.history.precedents import changes, other_program
from perfcast.history.rows import asked_rows, ended_rows, stem
from perfcast.machines.limits import AFTER_KILL, LimitPolicy, TimeLimit, clock, whole_minutes
from perfcast.model.change_points import ChangePoint, Sensitivity, find_cuts, series_of, steps_at
from perfcast.model.moments import moments_at
from perfcast.readers.schedulers.allocation import SIZES
from perfcast.readers.schedulers.job_table import job_columns
from perfcast.readers.schedulers.script import Script
from perfcast.runs.layout import Layout
from perfcast.runs.quantities import EARLIEST_DATE
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.schema import Schema, label, labels
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note, about
from perfcast.support.text import listing, pluralise

FEWEST_RELATED = 3  # with fewer, a script keeps its request
FEWEST_REPEATS = 6  # one user's listing with fewer is a scaling study, of which a model makes better use
MOST_RELATED, MOST_DESCRIBED = 200, 20
# At probability 0.95, a job is taken to stay within 1 + 6/n times the longest of n repeats. An array counts as one.
BEYOND_LONGEST = 0.3
CHANGE_OF_PACE = Sensitivity(0.01, 0.1, 3)


def related_jobs(history: FittedHistory, asked: Floats) -> Floats:
    """The user's latest jobs with this name, but for its numbers, that did not fail."""
    own = history.past.between(job.USER, asked[job.USER], -np.inf, asked[job.SUBMIT])
    related: Floats = own[~other_program(asked, own)[1] & (own[:, job.OUTCOME] != job.FAILED)]
    return related[-MOST_RELATED:]


def limit_from_history(
    history: FittedHistory, asked: Floats, probability: float, policy: LimitPolicy, running: Floats | None = None
) -> tuple[TimeLimit, list[Note]]:
    """For one job's row. The limit exceeds its request only where like jobs needed more."""
    request, related = asked[job.REQUEST], related_jobs(history, asked)
    median, quantile, floor = history.bounds(asked, probability)
    if len(related) < FEWEST_RELATED:
        return _kept_request(request, len(related), policy)
    like, are_repeats = _most_alike(asked, related)
    notes = [_described(like, len(history.past))]
    if changes(asked, like)[1].any():
        notes.append(Caution("No such job had this size. To go far from the sizes that ran, fit a model to the jobs."))
    times, completed = like[:, job.TIME], related[related[:, job.OUTCOME] == job.COMPLETED]
    if step := _latest_step(completed):
        factor, first = step.shift.ratios[0], completed[step.since]
        notes.append(
            f"The latest {len(completed) - step.since} jobs, since {_moment(first[job.SUBMIT])}, are "
            f"{'slower' if factor > 1 else 'faster'}: they take {factor:.2g} times as long."
        )
        times = np.where(like[:, job.END] < first[job.END], max(factor, 1) * times, times)
    if are_repeats:
        # A job overruns its limit a little before it is killed.
        if np.median(like[-FEWEST_RELATED:, job.TIME]) > 1.05 * request:
            asked, request = np.where(np.arange(job.COLUMNS) == job.REQUEST, np.nan, asked), np.nan
            median, quantile, floor = history.bounds(asked, probability)
        longest = float(times.max() * (1 + BEYOND_LONGEST / ((1 - probability) * len(job.submission_sizes(like)))))
        quantile = max(float(np.median(times[-FEWEST_RELATED:])), min(quantile, longest))
        median = min(max(median, float(times[-FEWEST_RELATED:].min())), float(times.max()), quantile)
    if running is not None and len(overdue := _overdue(asked, running, related, quantile)):
        quantile = AFTER_KILL * float(overdue[:, job.TIME].max())
        notes.append(
            Caution(
                f"Still running, after up to {clock(overdue[:, job.TIME].max())}: {pluralise(len(overdue), 'job')} "
                f"like this one{_ids(overdue)}. Allowed for {AFTER_KILL:g} times that, within the request."
            )
        )
    limit = policy.time_limit(median, quantile)
    seconds = float(np.fmin(limit.seconds, request))
    if floor > seconds:
        seconds = floor
        notes.append(
            Caution(
                f"Like jobs timed out after {clock(floor / history.after_time_out)}, so the limit is "
                f"{history.after_time_out:g} times that. Keep your own if the job stops at its limit by design."
            )
        )
    elif seconds == request:
        notes.append("The past jobs give no reason to ask for less than the request.")
    return replace(limit, seconds=whole_minutes(seconds)), notes


def _latest_step(completed: Floats) -> ChangePoint | None:
    """Each job is compared with those of its name and size."""
    if len(completed) < 2 * CHANGE_OF_PACE.fewest_runs:
        return None
    kinds = np.nan_to_num(completed[:, [job.NAME, job.CPUS, job.NODES]])
    configuration = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    series = series_of(completed[:, job.TIME], configuration, moments_at("end", completed[:, job.END]))
    cuts = find_cuts(series, CHANGE_OF_PACE, evenly=False)
    return max(steps_at(series, cuts, CHANGE_OF_PACE.smallest), key=lambda step: step.place, default=None)


def _overdue(asked: Floats, running: Floats, related: Floats, allowed: float) -> Floats:
    """The like jobs that are still running after the allowed time. A single one counts only if it is the latest."""
    like = (running[:, job.USER] == asked[job.USER]) & ~other_program(asked, running)[1]
    overdue: Floats = running[like & (changes(asked, running)[1] == 0) & (running[:, job.TIME] > allowed)]
    is_hang = len(overdue) == 1 and overdue[0, job.SUBMIT] < related[:, job.SUBMIT].max()
    return overdue[:0] if is_hang else overdue


def _kept_request(request: float, related: int, policy: LimitPolicy) -> tuple[TimeLimit, list[Note]]:
    problem = f"There is too little history: {pluralise(related, 'job')} of this user and name ran to an end"
    if np.isnan(request):
        raise PerfcastError(f"{problem}, and there is no request to keep. Run it with a generous --time first.")
    kept = policy.kept_time(request)
    return kept, [Caution(f"{problem}, and {FEWEST_RELATED} are needed. Kept the request of {kept}.")]


def _most_alike(asked: Floats, related: Floats) -> tuple[Floats, bool]:
    """The latest of the nearest size, and whether they are repeats: several, of this very name and size."""
    difference = np.abs(changes(asked, related)[1])
    like = related[difference == difference.min()]
    named = like[~other_program(asked, like)[0]]
    if len(named) < FEWEST_RELATED:
        return like[-MOST_DESCRIBED:], False
    return named[-MOST_DESCRIBED:], not difference.min()


def _described(like: Floats, total: int) -> Note:
    ends, times = map(_moment, like[[0, -1], job.END]), map(clock, np.sort(like[:, job.TIME])[[0, -1]])
    return (
        f"Of {pluralise(total, 'past job')}, it rests most on the latest {len(like)} like this one{_ids(like)}, which "
        f"ended {' to '.join(dict.fromkeys(ends))} and took {' to '.join(dict.fromkeys(times))}."
    )


def _ids(jobs: Floats) -> str:
    """The latest first."""
    known = [(number, task) for number, task in jobs[::-1, [job.ID, job.TASK]] if number >= 0]
    ids = [f"{number:.0f}" + (f"_{task:.0f}" if task >= 0 else "") for number, task in known]
    return f" ({listing(ids, shown=3)})" if ids else ""


def _moment(seconds: float) -> str:
    is_date = EARLIEST_DATE < seconds < 100 * EARLIEST_DATE
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}" if is_date else f"day {seconds // 86400 + 1:,.0f}"


def asked_row(history: FittedHistory, values: Mapping[str, Any]) -> Floats:
    row: Floats = asked_rows(job_columns(Runs(pd.DataFrame([values]))), 1, history.past.latest_end)[0]
    return row


def limit_from_repeats(
    jobs: Runs, point: Mapping[str, Any], probability: float, policy: LimitPolicy
) -> tuple[TimeLimit, list[Note]] | None:
    """From a scheduler's runs, for each user who ran this one configuration often. None if nobody did."""
    runs = jobs.table
    given = {match_name(name, runs.columns): np.ravel(values) for name, values in point.items()}
    if None in given or any(len(values) != 1 for values in given.values()):
        return None
    chosen = np.ones(len(runs), bool)
    for name, (value,) in given.items():
        chosen &= (labels(runs[name]) == label(value)).to_numpy()
    settings = runs.drop(columns=jobs.having(ColumnKind.BOOKKEEPING, ColumnKind.METRIC)).apply(labels)
    if "job_name" in settings:
        settings["job_name"] = settings["job_name"].map(stem)
    users = labels(runs["user"]) if "user" in runs else pd.Series("", runs.index)
    repeats = users[chosen & runs["time"].notna()].value_counts()
    limits, notes, fewest = {}, list[Note](), FEWEST_RELATED if users.nunique() > 1 else FEWEST_REPEATS
    for user in sorted(repeats.index[repeats >= fewest]):
        like = chosen & (users == user).to_numpy()
        if len(settings[like].drop_duplicates()) > 1:
            return None
        program = settings.drop(columns=list(SIZES), errors="ignore")
        own = runs[(program == program[like].iloc[0]).all(axis=1) & (users == user)]
        history = FittedHistory.without_jobs().with_jobs(
            ended_rows(job_columns(jobs.with_table(own)), len(own), 0.0)[0]
        )
        known = [name for name in ("user", "account", "job_name", "partition", "cpus", "nodes", "gpus") if name in runs]
        asked = asked_row(history, {name: runs[name][like].iloc[-1] for name in known})
        limits[user], own_notes = limit_from_history(history, asked, probability, policy)
        notes += about(user, own_notes) if (repeats >= fewest).sum() > 1 else own_notes
    if not limits:
        return None
    if few := len(repeats) - len(limits):
        notes.append(Caution(f"Left out {pluralise(few, 'user')} with fewer than {fewest} such jobs."))
    longest = max(limits.values(), key=lambda limit: limit.seconds)
    return replace(longest, by_user=limits if len(limits) > 1 else {}), notes


def settings_from(script: Script, schema: Schema, given: Mapping[str, Any]) -> dict[str, Any]:
    """The script's values for the parameters that count processes, and for those that a scheduler names."""
    known = script.sizes | {
        "cores": script.sizes.get("cpus"),
        "job_name": script.job_name,
        "partition": script.partition,
    }
    if (gpus := script.sizes.get("gpus")) and (nodes := script.sizes.get("nodes")):
        known.setdefault(Role.GPUS_PER_NODE, math.ceil(gpus / nodes))
    found, layout = {}, Layout(schema)
    for name in schema.settings:
        role = name if name in known or name not in schema.roles else schema.roles[name].role
        role = Role.GPUS_PER_NODE if name in layout.gpus and layout.is_per_node(name) else role
        if known.get(role) and not match_name(name, given) and (name in schema.names or role in script.sizes):
            found[name] = known[role]
    return found
