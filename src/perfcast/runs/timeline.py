"""How far a run has come: the steps that its log has timed."""

import math
from dataclasses import dataclass, field, replace

SHORTEST_IN_WHOLE_SECONDS = 20  # a shorter time, read off a clock without fractions, is off by over 5%
DISTINCTIVE_POINTS = 3  # no two runs share this many times with fractions


@dataclass
class Timeline:
    steps: list[float] = field(default_factory=list)  # done since this run began, rising
    elapsed: list[float] = field(default_factory=list)  # seconds, never falling
    asked: float | None = None
    is_ceiling: bool = False  # the run may converge before the steps asked for
    counts: str = "steps"
    restarts: int = 0  # how often the steps or the clock went back
    dips: int = 0  # how often the steps went on, and the clock fell too little to have started again
    is_killed: bool = False  # by the scheduler
    total: float | None = None  # the time, once the run has finished

    def add(self, step: float, elapsed: float) -> None:
        """Where the count or the clock goes back, another run has begun."""
        if not (0 <= step < math.inf and 0 <= elapsed < math.inf):
            return
        if self.steps and (step < self.steps[-1] or elapsed < self.elapsed[-1]):
            self.dips += step > self.steps[-1] and elapsed > self.elapsed[-1] / 2
            self.steps, self.elapsed, self.restarts = [], [], self.restarts + 1
        if self.steps and step == self.steps[-1]:
            self.elapsed[-1] = elapsed
        else:
            self.steps.append(step)
            self.elapsed.append(elapsed)

    def ending_at(self, seconds: float) -> "Timeline":
        """With the time before the program's own clock started, if the last step was timed by this moment."""
        delay = max(seconds - self.elapsed[-1], 0) if self.elapsed else 0
        delay = math.ceil(delay) if self.is_in_whole_seconds else delay  # so that it is still known to be coarse
        return replace(self, elapsed=[elapsed + delay for elapsed in self.elapsed])

    @property
    def has_begun(self) -> bool:
        return bool(self.steps) and self.steps[-1] > 0

    @property
    def is_in_whole_seconds(self) -> bool:
        return all(seconds % 1 == 0 for seconds in self.elapsed)

    @property
    def measures_steps(self) -> bool:
        """Whether it counts the run's own steps, by a clock that is fine enough."""
        is_precise = not self.is_in_whole_seconds or max(self.elapsed, default=0) >= SHORTEST_IN_WHOLE_SECONDS
        return self.counts == "steps" and is_precise

    @property
    def identity(self) -> str | None:
        """The same in two copies of a log, even if one was written further."""
        shown = len(self.elapsed) if self.is_in_whole_seconds else DISTINCTIVE_POINTS
        return str([self.steps[:shown], self.elapsed[:shown]]) if self.has_begun else None
