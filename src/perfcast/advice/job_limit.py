"""What time limit to ask for, from a user's past jobs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.evidence import described, ids_of, moment, why_too_few
from perfcast.advice.job_values import JOB_VALUES, asked_row, jobs_as_asked
from perfcast.history import past as job
from perfcast.history.forecast import FittedHistory
from perfcast.history.likeness import FEWEST_ALIKE, KINDS, LATEST, MOST_RAISED, SimilarJobs, TooFewAlike, similar_jobs
from perfcast.history.precedents import changes, other_program
from perfcast.history.rows import ended_rows, stem
from perfcast.machines.limits import AFTER_KILL, LONGEST_LIMIT, LimitPolicy, TimeLimit, clock, whole_minutes
from perfcast.model.change_points import ChangePoint, Sensitivity, find_cuts, series_of, steps_at
from perfcast.model.moments import moments_at
from perfcast.readers.schedulers.allocation import SIZES
from perfcast.readers.schedulers.job_table import NONE, job_columns
from perfcast.readers.schedulers.script import Script
from perfcast.runs.layout import Layout
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.schema import Schema, label, labels
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note, about
from perfcast.support.text import format_duration, pluralise

FEWEST_REPEATS = 6  # one user's listing with fewer is a scaling study, of which a model makes better use
MOST_RELATED = 200
# At probability 0.95, a job is taken to stay within 1 + 6/n times the longest of n repeats. An array counts as one.
BEYOND_LONGEST, FEWEST_SUBMISSIONS = 0.3, 6
OVERRUN = 1.05  # times its limit that a job may run before it is killed
CHANGE_OF_PACE = Sensitivity(0.01, 0.1, 3)


def limit_from_history(
    history: FittedHistory, asked: Floats, probability: float, policy: LimitPolicy, running: Floats | None = None
) -> tuple[TimeLimit, list[Note]]:
    """For one job's row. The limit exceeds its request only where similar jobs needed more."""
    similar, floor = (
        similar_jobs(asked, whole_jobs(history, asked, policy.time_min)),
        history.bounds(asked, probability).floor,
    )
    if isinstance(similar, SimilarJobs):
        limit, notes = _from_similar_jobs(history, asked, similar, probability, policy, running)
    elif np.isnan(asked[job.REQUEST]):
        raise PerfcastError(f"{why_too_few(similar)} There is no request to keep. Run it with a generous time first.")
    else:
        limit = policy.kept_time(asked[job.REQUEST])
        notes = [Caution(why_too_few(similar) + (f" Kept the request of {limit}." if floor <= limit.seconds else ""))]
    if floor > limit.seconds:
        killed = floor / history.after_time_out
        limit = replace(limit, seconds=whole_minutes(floor), predicted=float(np.fmax(limit.predicted, killed)))
        notes.append(
            Caution(
                f"Similar jobs timed out after {format_duration(killed)}, so the limit is {history.after_time_out:g} "
                "times that. Keep your own if the job stops at its limit by design."
            )
        )
    elif isinstance(similar, SimilarJobs) and 0 <= limit.seconds - asked[job.REQUEST] < 60:
        notes.append("The past jobs give no reason to ask for less than the request.")
    return limit, notes


def whole_jobs(history: FittedHistory, asked: Floats, time_min: float = 0.0) -> Floats:
    """The user's earlier jobs that did not fail."""
    own = jobs_as_asked(history, asked, time_min)
    return own[own[:, job.OUTCOME] < job.FAILED]


def _from_similar_jobs(
    history: FittedHistory,
    asked: Floats,
    similar: SimilarJobs,
    probability: float,
    policy: LimitPolicy,
    running: Floats | None,
) -> tuple[TimeLimit, list[Note]]:
    """All of the past jobs may lengthen what the similar ones alone call for."""
    latest, times = similar.rows[-LATEST:], similar.amounts[-LATEST:]
    notes = described(similar, asked, job.TIME, len(history.past))
    if step := _latest_step(completed := _completed_alike(history, asked)):
        factor, first = step.shift.ratios[0], completed[step.since]
        notes.append(
            f"The latest {len(completed) - step.since} jobs, since {moment(first[job.SUBMIT])}, are "
            f"{'slower' if factor > 1 else 'faster'}: they take {factor:.2g} times as long."
        )
        times = np.where(latest[:, job.END] < first[job.END], max(factor, 1) * times, times)
    if similar.are_repeats and np.median(latest[-FEWEST_ALIKE:, job.TIME]) > OVERRUN * asked[job.REQUEST]:
        asked = np.where(np.arange(job.COLUMNS) == job.REQUEST, np.nan, asked)
    overall, alone = history.bounds(asked, probability), history.bounds_from(similar, asked, probability)
    quantile = max(overall.quantile, alone.quantile)
    submissions = len(job.submission_sizes(latest))
    is_burst = len(latest) == LATEST and submissions < FEWEST_SUBMISSIONS
    if similar.are_repeats and not is_burst:  # a burst's short jobs end first, so its longest so far says little
        quantile = min(quantile, times.max() * (1 + BEYOND_LONGEST / ((1 - probability) * submissions)))
    quantile = float(max(quantile, similar.least, np.median(times[-FEWEST_ALIKE:])))
    median = float(min(max(overall.median, times[-FEWEST_ALIKE:].min()), times.max(), quantile))
    if running is not None and len(overdue := _overdue(asked, running, similar.rows, quantile)):
        longest = float(overdue[:, job.TIME].max())
        quantile = AFTER_KILL * longest
        notes.append(
            Caution(
                f"Still running, after up to {format_duration(longest)}: "
                f"{pluralise(len(overdue), 'job')} like this one{ids_of(overdue)}. "
                f"Allowed for {AFTER_KILL:g} times that, within the request."
            )
        )
    if alone.floor > quantile and alone.floor > overall.floor:
        quantile = alone.floor
        notes.append(
            Caution(f"Similar jobs timed out. Allowed for {AFTER_KILL:g} times their time, within the request.")
        )
    is_prediction = similar.are_repeats and quantile < LONGEST_LIMIT / 2  # and no worst case, or utter doubt
    if quantile >= asked[job.REQUEST] and not is_prediction:
        return policy.kept_time(asked[job.REQUEST]), notes
    limit = policy.time_limit(median, quantile)
    return replace(limit, seconds=whole_minutes(np.fmin(limit.seconds, asked[job.REQUEST]))), notes


def _completed_alike(history: FittedHistory, asked: Floats) -> Floats:
    """The user's latest with this name, but for its numbers, on such hardware."""
    own = whole_jobs(history, asked)
    completed: Floats = own[~other_program(asked, own)[1] & (own[:, job.OUTCOME] == job.COMPLETED)]
    return completed[-MOST_RELATED:]


def _latest_step(completed: Floats) -> ChangePoint | None:
    """Each job is compared with those of its name, size, request and hardware."""
    if len(completed) < 2 * CHANGE_OF_PACE.fewest_runs:
        return None
    kinds = np.nan_to_num(completed[:, KINDS])
    configuration = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    series = series_of(completed[:, job.TIME], configuration, moments_at("end", completed[:, job.END]))
    cuts = find_cuts(series, CHANGE_OF_PACE, evenly=False)
    return max(steps_at(series, cuts, CHANGE_OF_PACE.smallest), key=lambda step: step.place, default=None)


def _overdue(asked: Floats, running: Floats, related: Floats, allowed: float) -> Floats:
    """The similar jobs that are still running after the allowed time. A single one counts only if it is the latest."""
    similar = (running[:, job.USER] == asked[job.USER]) & ~other_program(asked, running)[1]
    overdue: Floats = running[similar & (changes(asked, running)[1] == 0) & (running[:, job.TIME] > allowed)]
    is_hang = len(overdue) == 1 and overdue[0, job.SUBMIT] < related[:, job.SUBMIT].max()
    return overdue[:0] if is_hang else overdue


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
    limits, notes, fewest = {}, list[Note](), FEWEST_ALIKE if users.nunique() > 1 else FEWEST_REPEATS
    for user in sorted(repeats.index[repeats >= fewest]):
        similar = chosen & (users == user).to_numpy()
        if len(settings[similar].drop_duplicates()) > 1:
            return None
        program = settings.drop(columns=list(SIZES), errors="ignore")
        own = runs[(program == program[similar].iloc[0]).all(axis=1) & (users == user)]
        history = FittedHistory.without_jobs().with_jobs(
            ended_rows(job_columns(jobs.with_table(own)), len(own), 0.0)[0]
        )
        known = [name for name in JOB_VALUES if name in runs and name != "time_limit"]
        asked = asked_row(history, {name: runs[name][similar].iloc[-1] for name in known})
        if isinstance(similar_jobs(asked, whole_jobs(history, asked)), TooFewAlike):
            return None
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
        "gpu_type": script.gpu_type or (None if "gpus" in script.sizes else NONE),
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


def unless_another_job(limit: TimeLimit, jobs: Runs, policy: LimitPolicy) -> tuple[TimeLimit, list[Note]]:
    """A model of accounting knows nothing of the input. A request that it does not explain is a sign of another."""
    most = np.fmax.reduce(job_columns(jobs).get("time_limit", np.empty(0)), initial=np.nan)
    if policy.request is None or not limit.predicted < most < policy.request / MOST_RAISED:
        return limit, []
    kept = policy.kept_time(policy.request)
    problem = f"These jobs asked for at most {clock(most)}, so this is another job"
    return kept, [Caution(f"{problem}. Kept the request of {kept}; without the script, the model answers.")]
