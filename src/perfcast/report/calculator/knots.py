"""The knots of one parameter: fixed steps on a logarithmic axis and both sides of each cliff, less those not needed."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.common.scale import TargetScale
from perfcast.report.calculator.grid import Function, GridAxis, errors, packed
from perfcast.report.focus import thin_out
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Parameter
from perfcast.support.arrays import Floats

# In doublings beyond the runs. The steps start small, since an interval widens fastest at the edge.
FURTHER = np.r_[2.0 ** np.arange(-5, -1), 0.5, 0.75, np.arange(1, 4, 0.5), np.arange(4, 17), 21, 26]
REACH_OF_SETTINGS, REACH_OF_AMOUNTS, REACH_OF_STEPS = (1, 1), (4, 16), (4, 26)  # below the runs, and above them
STEPS_INSIDE, MOST_MEASURED, MOST_STEPPED = 32, 200, 32
STEPS_IN_A_GAP, MOST_GAPS = 8, 20  # between measured values, where an interval swells
HAIR = 1e-6  # relative: how far beside a cliff its other knot lies
LINES_FOR_CLIFFS, TESTS = 3, 18
SHARES_OF_AN_AXIS = (0.45, 0.25, 0.12)  # of the accepted error, since those of several axes may add up


def log_steps(parameter: Parameter, role: Role, measured: Floats, *, reaches_far: bool = False) -> GridAxis:
    """Every knot that the parameter may get, but for those at cliffs."""
    name, low, high = parameter.name, parameter.low, parameter.high
    if parameter.is_category:
        return GridAxis(name, measured, measured, is_stepped=True)
    is_amount = reaches_far or role in (*PROCESS_ROLES, *SIZE_ROLES)
    reach = REACH_OF_STEPS if role is Role.STEPS else REACH_OF_AMOUNTS if is_amount else REACH_OF_SETTINGS
    below, above = (2 ** FURTHER[most >= FURTHER] for most in reach)
    if low > 0:
        steps = np.r_[low / below, np.geomspace(low, high, STEPS_INSIDE + 1)[1:-1], high * above]
    else:
        less = low - (high - low) * (below - 1) * (low < 0)
        steps = np.r_[less, np.linspace(low, high, STEPS_INSIDE + 1), high + (high - low) * (above - 1)]
    gaps = thin_out(measured, MOST_GAPS + 1)
    steps = np.r_[
        steps, (np.geomspace if low > 0 else np.linspace)(gaps[:-1], gaps[1:], STEPS_IN_A_GAP + 1)[1:-1].ravel()
    ]
    steps = np.array([float(f"{step:.6g}") for step in steps])  # so that equal steps are one knot
    is_count = parameter.kind == "integer" and role in (*PROCESS_ROLES, Role.STEPS)
    if is_count:
        steps = np.ceil(np.r_[steps, np.arange(low, high)[: 4 * STEPS_INSIDE * (high - low <= 4 * STEPS_INSIDE)]])
    measured = thin_out(measured, MOST_MEASURED)
    return GridAxis(name, np.union1d(steps, measured), measured, low > 0, is_count)


class Lines:
    """A function along one axis, through some points."""

    def __init__(self, function: Function, scale: TargetScale, points: Floats, column: int) -> None:
        self.function, self.scale, self.points, self.column = function, scale, points, column

    def at(self, values: Floats, count: int | None = None) -> Floats:
        """(values, lines, 3), packed."""
        lines = self.points[:count]
        points = np.tile(lines, (len(values), 1))
        points[:, self.column] = np.repeat(values, len(lines))
        return packed(self.function(points), self.scale).reshape(len(values), len(lines), 3)

    def with_cliffs(self, axis: GridAxis, suspects: Floats) -> GridAxis:
        """With a knot at each suspect where the function jumps, and one just beside it."""
        values = np.union1d(suspects, axis.measured)
        values = values[(axis.knots[0] <= values) & (values <= axis.knots[-1])]
        sides = np.array([-1, 0, 1])[:, None]
        near = values + sides * HAIR * np.abs(values)
        found = self.at(near.ravel(), LINES_FOR_CLIFFS).reshape(3, len(values), -1, 3)
        jumps = np.maximum(errors(found, found[1]), errors(found[1], found)).max(axis=-1) > SHARES_OF_AN_AXIS[1]
        knots = np.r_[values[jumps.any(axis=0)], (values + sides if axis.is_count else near)[jumps]]
        knots = np.union1d(axis.knots, knots.clip(axis.knots[0], axis.knots[-1]))
        return replace(axis, knots=knots, lone=tuple(values[jumps[0] & jumps[2]]))

    def sampled(self, axis: GridAxis, rng: np.random.Generator) -> "Samples":
        tests = axis.drawn(TESTS, rng)
        values = np.setdiff1d(np.r_[axis.knots, tests[axis.is_inside(tests)]], axis.lone)
        return Samples(axis, values, self.at(values))


@dataclass(frozen=True)
class Samples:
    """The lines at every knot of an axis, and at some random values between them."""

    axis: GridAxis
    values: Floats
    found: Floats

    def thinned(self, share: float) -> GridAxis:
        """Only the knots at which the lines bend. An axis that is rougher than its steps keeps its measured values."""
        axis, values, found = self.axis, self.values, self.found
        is_knot = np.isin(values, axis.knots)
        kept = np.isin(values, [*values[is_knot][[0, -1]], *axis.measured[[0, -1]]])
        while True:  # each round adds the worst knot of every stretch that is too far off
            lower, upper, shares = replace(axis, knots=values[kept]).cells(values)
            between = found[kept][lower] + shares[:, None, None] * (found[kept][upper] - found[kept][lower])
            lost = np.isnan(between[..., 0]) & ~np.isnan(found[..., 0])
            off = np.maximum(errors(between, found), lost).max(axis=1)
            if not (wanted := np.flatnonzero(is_knot & ~kept & (off > share))).size:
                break
            wanted = wanted[np.argsort(-off[wanted], kind="stable")]
            kept[wanted[np.unique(lower[wanted], return_index=True)[1]]] = True
        axis = replace(axis, knots=np.union1d(values[kept], axis.lone))
        return stepped(axis) if off.max() > 1 else axis


def stepped(axis: GridAxis) -> GridAxis:
    """With only the measured values within their range."""
    knots = np.union1d(axis.knots[~axis.is_inside(axis.knots)], thin_out(axis.measured, MOST_STEPPED))
    return replace(axis, knots=knots, is_stepped=True, lone=())
