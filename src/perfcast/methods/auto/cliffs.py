"""Finding the values of a parameter at which the target jumps."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from perfcast.methods.auto.process.fitting import ProcessFit, condition_robustly, tune
from perfcast.methods.common.features import Features, is_power_of_two
from perfcast.methods.common.forecaster import ColumnCliff
from perfcast.methods.common.sample import Sample
from perfcast.support.arrays import Floats

FEWEST_SCALES = 7  # with fewer, a jump cannot be told from a bend
SMALLEST_JUMP = 0.07
# Squared scores, in deviations. Until it has its own term, a cliff passes for roughness, so a low score earns a trial.
PROMISING, CONVINCING = 6.5, 25.0
MEDIAN_SCORE = 0.45  # of a gap without a cliff
FEWEST_TEETH_EDGES = 6  # between powers of two and other counts
NEW_PER_ROUND, ROUNDS = 4, 2
JUMP_VARIANCE = 0.3**2
MOST_IN_SERIES, MOST_CORE_COUNTS = 8, 128

ProcessColumns = Mapping[int, float | None]  # each with the value at which it fills a node, if that is known


def find_cliffs(fit: ProcessFit, sample: Sample, slow_sign: float, process_columns: ProcessColumns) -> ProcessFit:
    """`fit`, tuned again with a step for each cliff; unchanged if there is none."""

    def refit(cliffs: list[ColumnCliff]) -> ProcessFit:
        features = replace(fit.process.kernel.features, cliffs=cliffs)
        return condition_robustly(*tune(features, sample, slow_sign), sample, slow_sign)

    if series := _series(fit, process_columns):
        trial = refit(series)
        kept = _convincing_together(trial)
        fit = trial if kept == series else refit(kept) if kept else fit
    for _ in range(ROUNDS):
        known = fit.process.kernel.features.cliffs
        candidates = _promising(fit, process_columns)
        if not candidates:
            break
        trial = refit(known + candidates)
        convincing = _convincing(trial, candidates)
        if convincing != candidates:
            # Beside false steps the curve seemed smoother than it is, so the others must convince without them.
            trial = refit(known + convincing) if convincing else fit
            return trial if _convincing(trial, convincing) == convincing else fit
        fit = trial
    return fit


def powers_of_two_differ(fit: ProcessFit, column: int) -> bool:
    """Whether counts that are powers of two stand clear of the curve through the others, as saw teeth."""
    values, whitener = fit.sample.x[:, column], fit.process.whitener
    marks = is_power_of_two(np.unique(values))
    if np.count_nonzero(np.diff(marks)) < FEWEST_TEETH_EDGES:
        return False
    teeth, left = whitener @ is_power_of_two(values), whitener @ (fit.sample.y - fit.process.mean)
    return bool((left @ teeth) ** 2 / (teeth @ teeth + 1 / JUMP_VARIANCE) > PROMISING)


def measured_cliffs(fit: ProcessFit, process_columns: ProcessColumns) -> list[ColumnCliff]:
    """The fit's cliffs, in the same order, each with its size and its likeliest place between two measured values."""
    cliffs = fit.process.kernel.features.cliffs
    jumps = [
        float(np.mean(fit.process(above) - fit.process(below))) for below, above in (_across(fit, c) for c in cliffs)
    ]
    sized = [replace(cliff, jump=jump) for cliff, jump in zip(cliffs, jumps, strict=True)]
    for column, known in process_columns.items():
        own = [c for c in sized if c.column == column and (not known or known * np.ceil(c.below / known) < c.above)]
        if cores := known or _common_period(own):
            sized = [replace(c, at=float(cores * np.ceil(c.below / cores))) if c in own else c for c in sized]
    return sized


def _common_period(cliffs: list[ColumnCliff]) -> float | None:
    """A core count with a multiple in each cliff's gap, as SMT makes them."""
    if len(cliffs) < 2:
        return None
    first = min(cliffs, key=lambda cliff: cliff.at)
    counts = np.arange(np.ceil(first.below), first.above)[:10_000]
    fitting = [cores for cores in counts if all(cores * np.ceil(c.below / cores) < c.above for c in cliffs)]
    return max(fitting, key=_roundness, default=None)


def _roundness(value: float) -> int:
    return int(value) & -int(value)  # the largest power of two that divides it


def _series(fit: ProcessFit, process_columns: ProcessColumns) -> list[ColumnCliff]:
    """Steps at each multiple of the core count that best explains the runs. One by one, they would hide each other."""
    x, whitener = fit.sample.x, fit.process.whitener
    left, best, best_score = whitener @ (fit.sample.y - fit.process.mean), [], PROMISING / 2
    for column, known in process_columns.items():
        gaps = _gaps(fit.process.kernel.features, x, column, of_processes=True)
        for cores in [known] if known else [gap.below for gap in gaps[:MOST_CORE_COUNTS]]:
            series = [gap for gap in gaps if np.ceil(gap.below / cores) < np.ceil(gap.above / cores)]
            if 1 < len(series) <= MOST_IN_SERIES and all(a.above != b.below for a, b in pairwise(series)):
                sharing = whitener @ np.log2(np.ceil(x[:, column] / cores))
                if (score := float((left @ sharing) ** 2 / (sharing @ sharing + 1 / JUMP_VARIANCE))) > best_score:
                    best, best_score = series, score
    return best


def _promising(fit: ProcessFit, process_columns: ProcessColumns) -> list[ColumnCliff]:
    """Forward selection of steps against the process's covariance, which needs no refit."""
    features, x = fit.process.kernel.features, fit.sample.x
    candidates = [
        cliff for column in range(x.shape[1]) for cliff in _gaps(features, x, column, column in process_columns)
    ]
    if not candidates:
        return []
    steps = fit.process.whitener @ np.column_stack([x[:, cliff.column] > cliff.at for cliff in candidates])
    left = fit.process.whitener @ (fit.sample.y - fit.process.mean)
    # Cliffs make the whole curve seem rough. The other gaps then score too low, and show by how much.
    usual = np.median((left @ steps) ** 2 / ((steps**2).sum(axis=0) + 1 / JUMP_VARIANCE))
    promising, chosen = PROMISING * np.clip(usual / MEDIAN_SCORE, 0.4, 1), []
    for _ in range(NEW_PER_ROUND):
        precision = (steps**2).sum(axis=0) + 1 / JUMP_VARIANCE
        jumps = left @ steps / precision
        scores = np.where(np.abs(jumps) > SMALLEST_JUMP / 2, jumps**2 * precision, 0)
        best = int(scores.argmax())
        if scores[best] < promising:
            break
        chosen.append(candidates.pop(best))
        step, steps = steps[:, best], np.delete(steps, best, axis=1)
        left = left - jumps[best] * step
        steps = steps - np.outer(step, step @ steps / precision[best])
        if not candidates:
            break
    return chosen


def _gaps(features: Features, x: Floats, column: int, of_processes: bool) -> list[ColumnCliff]:
    """A possible cliff between each two measured values that have two more on either side."""
    values = np.unique(x[:, column])
    if features.axes[column].is_category or len(values) < FEWEST_SCALES:
        return []
    taken = {cliff.below for cliff in features.cliffs if cliff.column == column}
    gaps = [(float(low), float(high)) for low, high in pairwise(values[1:-1]) if low not in taken]
    # Processes fill a socket or a node exactly, and the next one pays.
    return [ColumnCliff(column, low, high, low if of_processes else (low + high) / 2) for low, high in gaps]


def _convincing(fit: ProcessFit, cliffs: list[ColumnCliff]) -> list[ColumnCliff]:
    """The first must allow for chance, which grows with the number of places that were tried."""
    scores = {cliff: _score(fit, cliff) for cliff in cliffs}
    kept = [cliff for cliff in cliffs if scores[cliff] > CONVINCING and _is_abrupt(fit, cliff)]
    multiple_tests = {cliff: 3 * np.log(len(np.unique(fit.sample.x[:, cliff.column]))) for cliff in kept}
    return kept if any(scores[cliff] > CONVINCING + multiple_tests[cliff] for cliff in kept) else []


def _convincing_together(fit: ProcessFit) -> list[ColumnCliff]:
    """Each of a series needs less evidence, since its place was not free."""
    scores = {cliff: _score(fit, cliff) for cliff in fit.process.kernel.features.cliffs}
    kept = [cliff for cliff, score in scores.items() if score > PROMISING]
    return kept if len(kept) > 1 and sum(sorted(scores[cliff] for cliff in kept)[:-1]) > CONVINCING else []


def _across(fit: ProcessFit, cliff: ColumnCliff) -> tuple[Floats, Floats]:
    """Measured settings of the other parameters, a hair's breadth on either side of the cliff."""
    below = fit.sample.x[:: max(1, len(fit.sample) // 30)].copy()
    above, hair = below.copy(), 1e-6 * (cliff.above - cliff.below)
    below[:, cliff.column], above[:, cliff.column] = cliff.at - hair, cliff.at + hair
    return below, above


def _score(fit: ProcessFit, cliff: ColumnCliff) -> float:
    """The squared mean jump over its posterior variance; zero for a small jump."""
    process, points = fit.process, np.vstack(_across(fit, cliff))
    contrast = np.repeat([-2, 2], len(points) // 2) / len(points)
    covariance = contrast @ process.kernel(points, process.points)
    jump = covariance @ process.weights
    variance = contrast @ process.kernel(points, points) @ contrast - np.sum((process.whitener @ covariance) ** 2)
    return float(jump**2 / max(variance, 1e-12)) if abs(jump) > SMALLEST_JUMP else 0.0


def _is_abrupt(fit: ProcessFit, cliff: ColumnCliff) -> bool:
    """Whether the slope across the gap stands clear of both neighbours', which a knee's or a lone spike's does not."""
    axis, values = fit.process.kernel.features.axes[cliff.column], np.unique(fit.sample.x[:, cliff.column])
    place = int(np.searchsorted(values, cliff.below))
    around = values[[max(place - 3, 0), place, place + 1, min(place + 4, len(values) - 1)]]
    points = np.tile(_across(fit, cliff)[0], (len(around), 1, 1))
    points[:, :, cliff.column] = around[:, None]
    gaps = np.maximum(np.diff(axis.warp(around)), 1e-12)
    before, across, after = np.diff([fit.process(rows).mean() for rows in points]) / gaps
    excess = max(across - max(before, after), min(before, after) - across)
    return bool(excess > abs(before - after) / 2 and excess * gaps[1] > SMALLEST_JUMP)
