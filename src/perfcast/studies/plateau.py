"""Where more samples stop paying: the point at which MSE′(x) is no longer negative.

On a measured curve the first change of sign is mostly noise, and an error that only creeps down never changes
sign. So the curve is first made monotone, and its slope counts as zero once little is left to gain.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

NEGLIGIBLE_GAIN = 0.1  # the share of the MSE that all further samples may still remove: 5% of a typical error
STEEPEST_FLAT = 0.25  # as a power of the sample count; any steeper, and doubling the samples still gains a sixth
CONFIRMING_GROWTH = 1.25  # every curve is flat at its last point, so it must stay flat for this many times the samples
ERRATIC = 0.25  # as a deviation of the log error; a curve that jumps about this much shows no plateau


@dataclass(frozen=True)
class Plateau:
    samples: int  # where the curve flattens; if it never does, the largest count tried
    reached: bool
    first_rise: int | None  # the first count after which the raw curve goes up: the rule of Bogale et al. to the letter


def find_plateau(samples: ArrayLike, errors: ArrayLike, floor: float = 0.0) -> Plateau:
    """From rising sample counts and the mean error at each. Errors below `floor` count as equal."""
    counts = np.asarray(samples, dtype=int)
    limits = np.finfo(float)
    logs = np.log(
        np.clip(np.nan_to_num(np.asarray(errors, dtype=float), nan=np.inf), max(floor, limits.tiny), limits.max)
    )
    rises = np.flatnonzero(np.diff(logs) > 0)
    first_rise = int(counts[rises[0]]) if rises.size else None

    smooth = isotonic_regression(logs, increasing=False).x
    for start in np.flatnonzero(smooth - smooth[-1] <= -np.log1p(-NEGLIGIBLE_GAIN)):
        growth = counts[-1] / counts[start]
        flat = smooth[start] - smooth[-1] <= STEEPEST_FLAT * np.log(growth)
        if flat and growth >= CONFIRMING_GROWTH and np.std((logs - smooth)[start:]) < ERRATIC:
            return Plateau(int(counts[start]), True, first_rise)
    return Plateau(int(counts[-1]), False, first_rise)
