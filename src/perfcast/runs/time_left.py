"""What a run's further steps take, from those that it has timed. `eta`, `pilot` and `fit` all go by this.

benchmarks/eta.py calibrates the constants.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perfcast.runs.timeline import Timeline
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import format_duration, format_percent

WARM_UP = 0.2  # the share of the steps done that is left out
RECENT = 0.25  # the share of them that sets the cost of a step
PAUSE = 2.0  # steps that take this many times as long as their neighbours hold output or a checkpoint
LONE, NOTICEABLE = 4.0, 0.1  # a stall is so many times any other pause, and this share of the steps' own time
NEIGHBOURS = 2  # on each side; a longer rise is a change of cost
MOST_POINTS = 400  # pauses that come more often are part of every stretch's cost
FEWEST_TICKS = 10  # of the clock between two points, or its rounding would pass for pauses
BLOCKS = 4  # the stretches whose costs are compared
FEWEST_POINTS = BLOCKS  # times at which progress showed: after the warm-up's stretch, two are left to compare
FAR_LONGER = 1000  # times the steps done, where only the lasting cost of a step counts
MOST_SLOWING = 0.1  # the unsteadiness beyond which no further slowing is expected
STEADY_DRIFT = 0.98  # the correlation of the stretches' costs with their order, from which they are on a trend
SPEEDING_UP = 0.5  # runs speed up about half as much as they slow down
SHORTEST_HORIZON = 0.8  # the last steps are few, so their noise does not average out
UNTESTED = 0.1  # the scale that is added with one timed stretch, and that falls with their number


class Calibration(NamedTuple):
    slowing: float = 1.0  # the log of how much slower the rest is, per unit of unsteadiness
    scale: float = 0.02  # of the log error in the time left, for a steady run that has done a tenth


@dataclass(frozen=True)
class TimeLeft:
    """The log of the time left is Student's t with two degrees of freedom, with its own scale on each side."""

    median: float
    below: float = 0.0
    above: float = 0.0

    def quantile(self, probability: float) -> float:
        t = _t_quantile(probability)
        return self.median * math.exp(min(t * (self.above if t > 0 else self.below), 50))

    def allowing_for(self, extra: float, least: float, most: float) -> "TimeLeft":
        """With more seconds, whose 90% interval is from `least` to `most`."""
        median, t = self.median + extra, _t_quantile(0.95)
        low, high = self.quantile(0.05) + least, self.quantile(0.95) + most
        return TimeLeft(median, math.log(median / low) / t, math.log(high / median) / t)

    def probability_within(self, seconds: float) -> float:
        if seconds <= 0 or not self.median:
            return float(seconds >= self.median)
        distance = math.log(seconds) - math.log(self.median)
        t = distance / (self.above if distance > 0 else self.below)
        return 0.5 + t / (2 * math.hypot(math.sqrt(2), t))


_CALIBRATED = Calibration()


def time_left(timeline: Timeline, steps: float, calibration: Calibration = _CALIBRATED) -> tuple[TimeLeft, list[Note]]:
    done, left = timeline.steps[-1], steps - timeline.steps[-1]
    if left <= 0:
        return TimeLeft(0.0), []
    ends, seconds, tick = _points(timeline)
    lengths, costs = np.diff(ends), np.diff(seconds) / np.diff(ends)
    usual = np.median(sliding_window_view(np.pad(costs, NEIGHBOURS, mode="reflect"), 2 * NEIGHBOURS + 1), axis=1)
    ordinary = np.minimum(costs, PAUSE * usual) if len(costs) > 2 * NEIGHBOURS else costs
    # The first stretch holds the first step, which often compiles, reads or balances.
    first = min(max(int(np.searchsorted(ends, WARM_UP * done)), 1), len(costs) - 1)
    ends, lengths, costs, ordinary = ends[first:], lengths[first:], costs[first:], ordinary[first:]
    recent, pauses = ends[1:] > (1 - RECENT) * done, (costs - ordinary) * lengths
    stall, longest = 0.0, int(pauses.argmax())
    if pauses[longest] > max(LONE * np.delete(pauses, longest).max(initial=0), NOTICEABLE * ordinary @ lengths):
        ordinary[longest], pauses[longest] = usual[first + longest], 0
        stall = float((costs[longest] - ordinary[longest]) * lengths[longest])
    cost = float(np.average(ordinary[recent], weights=lengths[recent]) + pauses.sum() / lengths.sum())
    if not 0 < cost * left < math.inf:
        raise PerfcastError("its clock has not moved over the latest steps. Try again later, and check what it times.")

    middles, block_costs = _blocks(ends, ordinary)
    unsteadiness = float(np.std(block_costs) / np.mean(block_costs)) if block_costs.any() else 1.0
    horizon = math.sqrt(math.log10(1 + left / done))  # 1 when a tenth is done
    slowing = min(unsteadiness, MOST_SLOWING) if block_costs[-1] > block_costs[0] else 0  # not while it warms up
    median = cost * left * math.exp(calibration.slowing * slowing * min(horizon, 1))
    scale = math.hypot(
        (calibration.scale + unsteadiness) * max(horizon, SHORTEST_HORIZON),
        UNTESTED / len(costs),
        min(tick / (cost * lengths[recent].sum()), 1) / 2,
        min(pauses.max() / median, 1) / 2,  # one pause more or fewer
    )
    below, above, notes = SPEEDING_UP * scale, scale, list[Note]()
    if change := _drift(middles, block_costs, done + left / 2):
        # The 90% interval reaches a little past where the trend leads.
        reach = 1.2 * math.log(max(1 + change, 0.5) * cost * left / median) / _t_quantile(0.95)
        if reach > above or -reach > below:
            below, above = max(below, -reach), max(above, reach)
            share = format_percent(abs(block_costs[-1] / block_costs[0] - 1))
            verb = "risen" if change > 0 else "fallen"
            notes.append(f"The cost of a step has {verb} steadily, by {share}. The interval allows for that to go on.")
    if stall:
        # It may never recur, or as often as it has so far. The median allows for one more, if there is room for one.
        never, always = median, median + stall * left / lengths.sum()
        median += min(stall, (always - never) / 2)
        below += math.log(median / never) / _t_quantile(0.95)
        above += math.log(always / median) / _t_quantile(0.95)
        notes.append(
            f"The run paused once, for about {format_duration(stall)} before step {ends[longest + 1]:,.0f}. "
            "That may or may not recur, and the interval allows for both."
        )
    if len(costs) < BLOCKS:
        notes.append(Caution("The log has timed few steps so far, so warm-up and drift cannot be told apart."))
    return TimeLeft(median, below, above), notes


def startup_share(timeline: Timeline, steps: float, seconds: float) -> float | None:
    """What a run of these steps and seconds spent beyond the pace of a far longer one. Below 0, its steps slow down."""
    if not (timeline.measures_steps and len(timeline.steps) >= FEWEST_POINTS and steps and seconds):
        return None
    further = FAR_LONGER * timeline.steps[-1]
    try:
        left, _ = time_left(timeline, timeline.steps[-1] + further)
    except PerfcastError:  # its clock stood still
        return None
    return round(1 - left.median / further * steps / seconds, 6)


def steps_to_do(timeline: Timeline, steps: float | None) -> tuple[float, list[Note]]:
    """The user's number, or else the log's."""
    notes = [] if timeline.counts == "steps" else [f"The steps are {timeline.counts}, since the run has no others."]
    if steps is None:
        if timeline.asked is None:
            raise PerfcastError(
                f"it does not say how many {timeline.counts} the run will do. "
                f"Give them with {option('steps')}; it has done {timeline.steps[-1]:g}."
            )
        if timeline.is_ceiling:
            notes.append(
                Caution(
                    f"The run stops when it converges, or after {timeline.asked:g} {timeline.counts}, which this is "
                    f"for. Give the number that you expect with {option('steps')}."
                )
            )
    elif steps < timeline.steps[-1]:
        raise PerfcastError(
            f"the run has done {timeline.steps[-1]:g} {timeline.counts}, more than {option('steps', steps)}. "
            "Give all that this run will do, with those done."
        )
    return max(steps or timeline.asked or 0.0, timeline.steps[-1]), notes


def _points(timeline: Timeline) -> tuple[Floats, Floats, float]:
    """At least two steps, their times, and the tick of the clock where it is coarse enough to matter."""
    steps, seconds = np.array(timeline.steps), np.array(timeline.elapsed)
    if len(steps) == 1:
        steps, seconds = np.array([0.0, *steps]), np.array([0.0, *seconds])
    gaps, tick, count = np.diff(seconds), 0.0, min(len(steps), MOST_POINTS)
    if gaps.any() and (timeline.is_in_whole_seconds or not gaps.all()):
        tick = 1.0 if timeline.is_in_whole_seconds else float(gaps[gaps > 0].min())
        count = int(min(count, max(3, gaps.sum() / (FEWEST_TICKS * tick))))
    kept = np.linspace(0, len(steps) - 1, count).round().astype(int)
    return steps[kept], seconds[kept], tick


def _blocks(ends: Floats, costs: Floats) -> tuple[Floats, Floats]:
    """The middle step and the mean cost of equally long stretches."""
    edges = np.linspace(ends[0], ends[-1], min(BLOCKS, len(costs)) + 1)
    seconds = np.concatenate([[0.0], np.cumsum(costs * np.diff(ends))])
    return (edges[:-1] + edges[1:]) / 2, np.diff(np.interp(edges, ends, seconds)) / np.diff(edges)


def _drift(middles: Floats, costs: Floats, step: float) -> float:
    """The share by which the cost will have changed at `step` if it is on a steady trend; otherwise 0."""
    if len(costs) < BLOCKS or not costs.all() or np.ptp(costs) < 1e-9 * costs.max():
        return 0.0
    order, relative = np.arange(BLOCKS), costs / costs[-1]
    if abs(np.corrcoef(order, relative)[0, 1]) < STEADY_DRIFT:
        return 0.0
    return float(np.polyfit(order, relative, 1)[0] * (step - middles[-1]) / (middles[1] - middles[0]))


def _t_quantile(probability: float) -> float:
    return (2 * probability - 1) / math.sqrt(2 * probability * (1 - probability))
