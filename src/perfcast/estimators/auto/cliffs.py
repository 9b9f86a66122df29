"""Finding the values of a parameter at which the target jumps."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from perfcast.arrays import Floats
from perfcast.estimators.auto.process import ProcessFit, condition_robustly, tune
from perfcast.estimators.auto.sample import Sample
from perfcast.forms.features import Cliff, Features

FEWEST_SCALES = 7  # with fewer, a jump cannot be told from a bend
SMALLEST_JUMP = 0.07
# Squared scores, in deviations. Until it has its own term, a cliff passes for roughness, so a low score earns a trial.
PROMISING, CONVINCING = 6.5, 25.0
NEW_PER_ROUND, ROUNDS = 4, 2
JUMP_VARIANCE = 0.3**2


def find_cliffs(fit: ProcessFit, sample: Sample, slow_sign: float, process_columns: list[int]) -> ProcessFit:
    """`fit`, tuned again with a step for each cliff; unchanged if there is none."""

    def refit(cliffs: list[Cliff]) -> ProcessFit:
        features = replace(fit.process.kernel.features, cliffs=cliffs)
        return condition_robustly(*tune(features, sample, slow_sign), sample, slow_sign)

    for _ in range(ROUNDS):
        known = fit.process.kernel.features.cliffs
        candidates = _promising(fit, process_columns)
        if not candidates:
            break
        trial = refit(known + candidates)
        convincing = _convincing(trial)
        if len(convincing) <= len(known):
            break
        fit = trial if len(convincing) == len(known + candidates) else refit(convincing)
    return fit


def measured_cliffs(fit: ProcessFit, process_columns: list[int]) -> list[Cliff]:
    """The fit's cliffs, in the same order, each with its size and its likeliest place between two measured values."""
    cliffs = fit.process.kernel.features.cliffs
    jumps = [
        float(np.mean(fit.process(above) - fit.process(below))) for below, above in (_across(fit, c) for c in cliffs)
    ]
    sized = [replace(cliff, jump=jump) for cliff, jump in zip(cliffs, jumps, strict=True)]
    for column in process_columns:
        own = [cliff for cliff in sized if cliff.column == column]
        if cores := _common_period(own):
            sized = [replace(c, at=float(cores * np.ceil(c.below / cores))) if c in own else c for c in sized]
    return sized


def _common_period(cliffs: list[Cliff]) -> float | None:
    """A core count with a multiple in each cliff's gap, as SMT makes them."""
    if len(cliffs) < 2:
        return None
    first = min(cliffs, key=lambda cliff: cliff.at)
    counts = np.arange(np.ceil(first.below), first.above)[:10_000]
    fitting = [cores for cores in counts if all(cores * np.ceil(c.below / cores) < c.above for c in cliffs)]
    return max(fitting, key=_roundness, default=None)


def _roundness(value: float) -> int:
    return int(value) & -int(value)  # the largest power of two that divides it


def _promising(fit: ProcessFit, process_columns: list[int]) -> list[Cliff]:
    """Forward selection of steps against the process's covariance, which needs no refit."""
    features, x = fit.process.kernel.features, fit.sample.x
    candidates = [
        cliff for column in range(x.shape[1]) for cliff in _gaps(features, x, column, column in process_columns)
    ]
    if not candidates:
        return []
    steps = fit.process.whitener @ np.column_stack([x[:, cliff.column] > cliff.at for cliff in candidates])
    left = fit.process.whitener @ (fit.sample.y - fit.process.mean)
    chosen = []
    for _ in range(NEW_PER_ROUND):
        precision = (steps**2).sum(axis=0) + 1 / JUMP_VARIANCE
        jumps = left @ steps / precision
        scores = np.where(np.abs(jumps) > SMALLEST_JUMP / 2, jumps**2 * precision, 0)
        best = int(scores.argmax())
        if scores[best] < PROMISING:
            break
        chosen.append(candidates.pop(best))
        step, steps = steps[:, best], np.delete(steps, best, axis=1)
        left = left - jumps[best] * step
        steps = steps - np.outer(step, step @ steps / precision[best])
        if not candidates:
            break
    return chosen


def _gaps(features: Features, x: Floats, column: int, of_processes: bool) -> list[Cliff]:
    """A possible cliff between each two measured values that have two more on either side."""
    values = np.unique(x[:, column])
    if features.axes[column].is_category or len(values) < FEWEST_SCALES:
        return []
    taken = {cliff.below for cliff in features.cliffs if cliff.column == column}
    gaps = [(float(low), float(high)) for low, high in pairwise(values[1:-1]) if low not in taken]
    # Processes fill a socket or a node exactly, and the next one pays.
    return [Cliff(column, low, high, low if of_processes else (low + high) / 2) for low, high in gaps]


def _convincing(fit: ProcessFit) -> list[Cliff]:
    cliffs = fit.process.kernel.features.cliffs
    return [cliff for cliff in cliffs if _score(fit, cliff) > CONVINCING and _is_abrupt(fit, cliff)]


def _across(fit: ProcessFit, cliff: Cliff) -> tuple[Floats, Floats]:
    """Measured settings of the other parameters, a hair's breadth on either side of the cliff."""
    below = fit.sample.x[:: max(1, len(fit.sample) // 30)].copy()
    above, hair = below.copy(), 1e-6 * (cliff.above - cliff.below)
    below[:, cliff.column], above[:, cliff.column] = cliff.at - hair, cliff.at + hair
    return below, above


def _score(fit: ProcessFit, cliff: Cliff) -> float:
    """The squared mean jump over its posterior variance; zero for a small jump."""
    process, points = fit.process, np.vstack(_across(fit, cliff))
    contrast = np.repeat([-2, 2], len(points) // 2) / len(points)
    covariance = contrast @ process.kernel(points, process.points)
    jump = covariance @ process.weights
    variance = contrast @ process.kernel(points, points) @ contrast - np.sum((process.whitener @ covariance) ** 2)
    return float(jump**2 / max(variance, 1e-12)) if abs(jump) > SMALLEST_JUMP else 0.0


def _is_abrupt(fit: ProcessFit, cliff: Cliff) -> bool:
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
