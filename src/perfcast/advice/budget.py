"""What a campaign of runs costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from perfcast.advice.best import BestOptions
from perfcast.advice.cost import Cost
from perfcast.advice.estimates import has_failed_like
from perfcast.advice.measured import MeasuredMedians
from perfcast.advice.plan import Plan, read_plan
from perfcast.advice.room import Room
from perfcast.advice.walltime import assumed_steps, part_timed
from perfcast.machines.limits import restarts_for
from perfcast.model.model import FittedModel, normal_score
from perfcast.model.whole_run import answer
from perfcast.runs.durations import limit_seconds
from perfcast.runs.frames import beside
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

# Normal scores at which the model's error is tabulated. Its tails are heavy, so a mean needs them cut somewhere.
SCORES = np.linspace(-2.6, 2.6, 27)
IS_USUAL = np.abs(SCORES) < 1.9  # a little over the middle 90%, where a few outliers make the noise steep
DRAWS = 4000
MOST_RESAMPLED = 500  # runs of a row; the noise of more falls as the root of their count
ALWAYS_SHARED, ALIKE_WITHIN = 0.5, 2.0  # the correlation of unlike runs' errors; e-folds over which it falls to that
MOST_TOLD_APART = 500  # configurations; more are all taken as alike, which only widens the interval


@dataclass(frozen=True)
class PlanCost:
    """`perfcast.Budget` describes it."""

    total: float
    low: float
    high: float
    unit: str
    rows: pd.DataFrame
    work: Work  # of the last model's rows


def plan_budget(
    models: Mapping[FittedModel, Runs],
    goals: BestOptions,
    time_limit: float | str | None = None,
) -> tuple[PlanCost, list[Note]]:
    """Each model has its own rows of the plan, which keep their places in it as their index."""
    ends, parts, totals, notes, units = [(1 - goals.level) / 2, (1 + goals.level) / 2], [], [], [], set()
    for model, runs in models.items():
        with located(runs.origin):
            plan = read_plan(model, runs, goals)
            price = Cost.at(model.sites, plan.work, goals.cost)
            price.check_absolute()
            prediction = answer(model, plan.work, plan.points, goals.level)
        measured = MeasuredMedians.at(model, prediction.query.assumption.x)
        prediction = measured.applied_to(prediction, plan.work)
        means, draws = _costs(model, plan, measured, price, goals.level)
        low, high = np.quantile(draws, ends, axis=1)
        # A budget below what its own times add up to would look wrong, and to ask for too little costs the most.
        means = np.maximum(means, plan.counts * price(plan.points, prediction.predicted))
        results = prediction.results.assign(cost=np.clip(means, low, high), cost_low=low, cost_high=high)
        usual = model.sites.only.time_limit if model.sites.only and plan.work.seconds_per_unit else None
        if (longest := usual if time_limit is None else time_limit) is not None:
            limit = limit_seconds(longest, "time_limit") / plan.work.whole_run_seconds("The time limit")
            results["restarts"] = restarts_for(prediction.high, limit)
        results = results.join(Room.of(model, goals.level).memory(plan.points))
        parts.append(beside(plan.work.shown(plan.points), results).set_axis(runs.table.index))
        totals.append(np.sort(draws.sum(axis=0)))  # sorted, so that several models are taken to err together
        notes += plan.notes + prediction.notes + _notes(model, plan, runs.table)
        units.add(price.unit)
    if len(units) > 1:
        raise PerfcastError(f"The rows cost {' and '.join(units)}, which do not add up. Give {option('cost')}.")
    rows, (low, high) = pd.concat(parts).sort_index().reset_index(drop=True), np.quantile(sum(totals), ends).tolist()
    total, (unit,) = float(rows["cost"].sum()), units
    return PlanCost(total, min(low, total), max(high, total), unit, rows, plan.work), list(dict.fromkeys(notes))


def _costs(
    model: FittedModel, plan: Plan, measured: MeasuredMedians, price: Cost, level: float
) -> tuple[Floats, Floats]:
    """Each row's expected cost, and (rows, draws) of it: the model's error, which similar runs share, times noise."""
    rng, points, counts = np.random.default_rng(model.seed), plan.points, plan.counts
    deviations = model.dataset.repeats.deviations * plan.work.power
    noise = np.exp(deviations[np.isfinite(deviations)]) if np.isfinite(deviations).any() else np.ones(1)
    bands = [answer(model, plan.work, points, 2 * NormalDist().cdf(score) - 1) for score in SCORES[SCORES > 1e-9]]
    bands = [measured.applied_to(band, plan.work) for band in bands]
    median = bands[0].predicted[:, None]
    if median.min() <= 0:
        raise PerfcastError(f"A run of this plan is predicted a {model.target} of zero, which gives no cost.")
    values = np.column_stack([*(band.low for band in bands[::-1]), median, *(band.high for band in bands)])
    errors = np.log(np.maximum(values / median, 1e-3))
    of_noise = np.quantile(np.log(noise), [NormalDist().cdf(score) for score in SCORES], method="inverted_cdf")
    # The noise is that of all configurations. A quiet one has only as much of it as its own interval holds.
    own_width, noise_width = np.ptp(errors[:, IS_USUAL], axis=1, keepdims=True), np.ptp(of_noise[IS_USUAL])
    loudness = np.minimum(own_width / (noise_width + 1e-12), 1)
    shared = np.sign(SCORES) * np.sqrt(np.maximum(errors**2 - (loudness * of_noise) ** 2, errors**2 / 9))
    means = median * np.exp(shared) * (1 + loudness * (noise.mean() - 1))
    costs = counts[:, None] * np.column_stack([price(points, column) for column in means.T])
    density = np.exp(-(SCORES**2) / 2)
    scores = _correlated_scores(model, bands[0].query.x, rng)
    draws = np.array([np.interp(own, SCORES, row) for own, row in zip(scores, costs, strict=True)])
    draws *= 1 + loudness * _mean_deviation(noise / noise.mean() - 1, np.maximum(counts, 1), rng)
    # The model's error counts only as far as the interval reaches. Further out it is a guess, and would rule a mean.
    usual = np.clip(SCORES, -normal_score(level), normal_score(level))
    return np.array([np.interp(usual, SCORES, row) for row in costs]) @ density / density.sum(), draws


def _mean_deviation(deviations: Floats, counts: Floats, rng: np.random.Generator) -> Floats:
    """(rows, draws) of the mean over a row's runs. They are resampled, since no smooth distribution fits outliers."""
    resampled = np.minimum(counts, MOST_RESAMPLED).astype(int)
    sums = rng.choice(deviations, (resampled.max(), DRAWS)).cumsum(axis=0)
    return np.asarray(rng.permuted(sums[resampled - 1], axis=1) / np.sqrt(resampled * counts)[:, None])


def _correlated_scores(model: FittedModel, x: Floats, rng: np.random.Generator) -> Floats:
    distinct, place = np.unique(x, axis=0, return_inverse=True)
    if len(distinct) > MOST_TOLD_APART or model.move:  # every run shares the error of the move
        return np.broadcast_to(rng.standard_normal(DRAWS), (len(x), DRAWS))
    distance = np.zeros((len(distinct), len(distinct)))
    for parameter, values in zip(model.schema.parameters, distinct.T, strict=True):
        is_amount = parameter.low > 0 and not parameter.is_category
        distance += (
            np.abs(np.log(values[:, None] / values)) if is_amount else ALIKE_WITHIN * (values[:, None] != values)
        )
    correlation = ALWAYS_SHARED + (1 - ALWAYS_SHARED) * np.exp(-distance / ALIKE_WITHIN)
    factor = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(distinct)))
    return np.asarray((factor @ rng.standard_normal((len(distinct), DRAWS)))[place.ravel()])


def _notes(model: FittedModel, plan: Plan, table: pd.DataFrame) -> list[Note]:
    stated = table[plan.work.stated].notna().any(axis=1).all()
    notes: list[Note] = [] if stated else list(map(Caution, assumed_steps(model, table.columns[table.notna().all()])))
    if (failing := np.flatnonzero(has_failed_like(model, plan.points))).size:
        notes.append(
            Caution(
                f"Runs like those of row {listing(table.index[failing] + 1)} failed. Try one before asking for them."
            )
        )
    if part := part_timed(model):
        notes.append(Caution(f"{part}, which leaves out start-up and I/O. Allow for them in the budget."))
    return notes
