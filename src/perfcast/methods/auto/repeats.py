"""What repeated runs show: how noisy each configuration is, and which departures from a smooth surface are real."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.features import Features, stack
from perfcast.methods.common.forecaster import Quantiles
from perfcast.methods.common.forms import Form
from perfcast.runs.repeats import MAD_TO_DEVIATION, QUIETEST, Repeats
from perfcast.support.arrays import Floats, row_places

TREND_WIDTH, OWN_WIDTH = 1.0, 0.5  # of the priors on a log noise: of a parameter's effect, and of a configuration's own
FEWEST_FOR_OWN_NOISE = 5  # runs
REAL_DEPARTURE, SMALLEST_DEPARTURE = 3.0, 0.05  # in deviations of the repeats, and as a log ratio
MOST_DEPARTURES = 200


@dataclass(frozen=True)
class RunNoise:
    """The relative deviation of one run: log-linear in the parameters, and its own where a configuration ran often."""

    features: Features
    level: float
    weights: Floats
    points: Floats
    effects: Floats  # at those points; the last is 0, for any other
    shape: Quantiles  # of single runs, in that deviation. It keeps a slow mode.

    def __call__(self, x: Floats) -> Floats:
        own = self.effects[row_places(x, self.points)] if len(self.points) else 0.0
        return np.asarray(np.exp(self.level + stack(self.features.coordinates(x)) @ self.weights + own))

    def typical(self, x: Floats) -> Floats:
        """As a standard deviation that outliers do not disturb."""
        return self(x) * np.ptp(self.shape.at(np.array([0.25, 0.75]))) / 2 * MAD_TO_DEVIATION


def fit_noise(features: Features, repeats: Repeats) -> RunNoise | None:
    """Ridge regression of each configuration's log deviation, whose sampling variance is 1 / (2 · (runs - 1))."""
    from perfcast.methods.common.calibration import calibrate

    if not (known := np.isfinite(repeats.deviations)).any():
        return None
    owner, deviations = repeats.owner[known], repeats.deviations[known]
    repeated, place = np.unique(owner, return_inverse=True)
    y = np.log(np.bincount(place, np.abs(deviations)) / np.bincount(place) + QUIETEST)
    points, sampling = repeats.points[repeated], 1 / (2 * (repeats.counts[repeated] - 1))
    design, precision = stack(features.coordinates(points)), 1 / (2 * sampling + OWN_WIDTH**2)
    centre, level = np.average(design, axis=0, weights=precision), np.average(y, weights=precision)
    design = design - centre
    gram = design.T * precision @ design + np.eye(len(centre)) / TREND_WIDTH**2
    weights = np.linalg.solve(gram, design.T * precision @ (y - level))
    often = repeats.counts[repeated] >= FEWEST_FOR_OWN_NOISE
    effects = (y - level - design @ weights) * OWN_WIDTH**2 * precision * often
    standard = deviations / np.exp(level + design @ weights + effects)[place]
    # Each side has its own scale, or a slow mode would widen the fast side too.
    sides = (np.r_[0, side, -side] for side in (standard[standard < 0], standard[standard > 0]))
    fast, slow = (calibrate(side, len(side)) for side in sides)
    shape = Quantiles(fast.normal_scores, np.where(fast.normal_scores < 0, fast.errors, slow.errors))
    return RunNoise(
        features, float(level - centre @ weights), weights, points[often], np.append(effects[often], 0), shape
    )


@dataclass(frozen=True)
class Departures:
    """Added to a surface, it passes through these configurations. Each fades out at the next measured values."""

    points: Floats  # (departures, parameters), as are the next two
    below: Floats
    above: Floats  # infinite where no larger run shows that it ends
    sizes: Floats

    def __call__(self, x: Floats) -> Floats:
        shares = np.ones((len(x), len(self.sizes)))
        for values, own, below, above in zip(x.T[..., None], self.points.T, self.below.T, self.above.T, strict=True):
            shares *= np.maximum(1 - np.maximum((own - values) / (own - below), (values - own) / (above - own)), 0)
        return shares @ self.sizes


def find_departures(features: Features, repeats: Repeats, y: Floats, surface: Form) -> Departures | None:
    """Repeats that agree are no outlier, however far from the surface they lie. `y` has the medians, on its scale."""
    if (noise := repeats.noise) is None:
        return None
    rows = np.flatnonzero(repeats.counts > 1)
    sizes = np.zeros(len(y))
    sizes[rows] = y[rows] - surface(repeats.points[rows])
    agreeing = np.bincount(repeats.owner, np.abs(np.nan_to_num(repeats.scatter)) < np.abs(sizes[repeats.owner]) / 3)
    least = np.maximum(REAL_DEPARTURE * noise / np.sqrt(repeats.counts), SMALLEST_DEPARTURE)
    real = np.flatnonzero((np.abs(sizes) > least) & (agreeing > np.maximum(repeats.counts / 2, 1)))
    if not len(real := real[np.argsort(-np.abs(sizes[real]))[:MOST_DEPARTURES]]):
        return None
    points = repeats.points[real]
    below, above = points - 1, points + 1  # a category's code is no amount
    for column in [column for column, axis in enumerate(features.axes) if not axis.is_category]:
        values = np.r_[-np.inf, np.unique(repeats.points[:, column]), np.inf]
        place = np.searchsorted(values, points[:, column])
        below[:, column], above[:, column] = values[place - 1], values[place + 1]
        others = np.delete(repeats.points, column, axis=1)
        for row, point in enumerate(real):
            line = repeats.points[(others == others[point]).all(axis=1), column]
            if len(line) > 2 and line.max() == points[row, column]:
                above[row, column] = np.inf
    return Departures(points, below, above, sizes[real])
