"""From what a job needs to what it asks its queue for: the margin, time-outs, the maxima and the scheduler's format."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perfcast.runs.durations import as_seconds
from perfcast.runs.quantities import parse_number
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.schedulers import Scheduler
from perfcast.support.text import as_html, format_bytes, format_duration, format_percent, pluralise

MARGIN = 0.1  # of a time
USUAL_MARGIN = f"{MARGIN:.0%}"
USUAL_MEMORY_MARGIN = "20%+256MiB"  # sampling misses short peaks, and the job's script and MPI's daemon count too
AFTER_KILL = 2.0  # times as much is allowed for, since a job that ran out of time or memory hid how much it needed
LONGEST_LIMIT, LARGEST_MEMORY = 365 * 86400, 1 << 50


@dataclass(frozen=True)
class TimeLimit:
    """As text, it is what the scheduler takes, as in `sbatch -t`. Times are seconds, and NaN was not predicted."""

    seconds: int  # whole minutes, since schedulers round up to them
    predicted: float
    quantile: float  # what the run stays below with the chosen probability
    margin: float
    scheduler: Scheduler = Scheduler.SLURM
    restarts: int = 0  # how many more jobs of this limit the run needs
    by_user: dict[str, "TimeLimit"] = field(default_factory=dict, hash=False)  # of several users, it is the longest

    def __str__(self) -> str:
        return self.scheduler.time_text(self.seconds)

    def _repr_html_(self) -> str:
        return _as_html(self, "Time limit", format_duration)


@dataclass(frozen=True)
class MemoryLimit:
    """As text, it is what the scheduler takes, as in `sbatch --mem`. Sizes are a node's bytes, or NaN."""

    bytes: int  # whole MiB
    predicted: float
    quantile: float  # what the run stays below with the chosen probability
    margin: float
    scheduler: Scheduler = Scheduler.SLURM

    def __str__(self) -> str:
        return self.scheduler.memory_text(self.bytes)

    def _repr_html_(self) -> str:
        return _as_html(self, "Memory of a node", format_bytes)


def _as_html(limit: TimeLimit | MemoryLimit, heading: str, amount: Callable[[float], str]) -> str:
    parts = {"Predicted": limit.predicted, "Probably at most": limit.quantile, "Margin": limit.margin}
    return as_html([(heading, str(limit)), *((name, amount(own)) for name, own in parts.items() if own > 0)])


@dataclass(frozen=True)
class LimitPolicy:
    """Times are seconds. `advice/queue.py` makes the policy of a script."""

    margin: str | None = None  # the user's, of whichever limit is asked for
    scheduler: Scheduler = Scheduler.SLURM
    maxima: Mapping[str, float] = field(default_factory=dict)  # the queue's, by what sets each
    at_most: float = math.inf  # the user's own maximum, at which the job may stop
    request: float | None = None  # the script's own
    time_min: float = 0.0
    signal_time: float = 0.0  # how long before its limit the job is told to stop
    memory_per_node: float = math.inf

    def time_limit(self, predicted: float, quantile: float) -> TimeLimit:
        """What the run needs, with the margin. `in_queue` or `in_one_job` then fits that to the queue."""
        extra = _margin(USUAL_MARGIN if self.margin is None else self.margin, quantile, _extra_seconds)
        if not 0 < quantile + extra < LONGEST_LIMIT:
            raise PerfcastError(
                f"The runs allow for {quantile:.3g} s, which is no usable limit. Check their unit, or measure nearer "
                "this point."
            )
        return TimeLimit(whole_minutes(quantile + extra), float(predicted), float(quantile), extra, self.scheduler)

    def kept_time(self, request: float) -> TimeLimit:
        self.time_limit(1, 1)  # a wrong margin is an error, even where it is not used
        return TimeLimit(whole_minutes(request), math.nan, math.nan, 0.0, self.scheduler)

    def in_queue(self, limit: TimeLimit) -> tuple[TimeLimit, list[Note]]:
        """Long enough for the job to end before its signal, and within the maxima, perhaps with restarts."""
        seconds, notes = self._for_script(limit.seconds)
        reason, most = self._maximum
        fitted = replace(limit, seconds=min(seconds, most) if most else seconds)
        fitted = replace(fitted, by_user={user: self.in_queue(own)[0] for user, own in limit.by_user.items()})
        if fitted.seconds == seconds:
            return fitted, notes
        if (usable := most - self.signal_time) <= 0 or self.time_min > most:
            problem = "its signal would come before it starts" if usable <= 0 else "its time-min is longer"
            raise PerfcastError(f"The script cannot run where {reason} is {fitted}: {problem}. Shorten that.")
        if limit.predicted >= usable:
            fitted = replace(fitted, restarts=int(restarts_for(limit.seconds, usable)))
            return fitted, [*notes, Caution(self._restarts_text(fitted))]
        remedy = "Use more nodes, another partition or QOS, or checkpoints."
        return fitted, [
            *notes,
            Caution(f"The job may not fit: it calls for {limit}, and {reason} is {fitted}. {remedy}"),
        ]

    def in_one_job(self, limit: TimeLimit) -> tuple[TimeLimit, list[Note]]:
        """As `in_queue`, but a job that the queue would kill is refused, unless it is meant to stop early."""
        fitted, notes = self.in_queue(limit)
        if fitted.restarts and not self.signal_time and self.at_most >= fitted.seconds + 60:
            raise PerfcastError(
                f"{self._restarts_text(fitted)} Use more nodes, or another partition or QOS. If it writes checkpoints, "
                f"give {option('at_most', f'{fitted.seconds // 60}m')}."
            )
        return fitted, notes

    def beside_request(self, limit: TimeLimit) -> Note:
        if self.request is None:
            return "The script asks for no time of its own."
        asked = f"The script asks for {clock(self.request)}"
        if limit.seconds < self.request:
            return f"{asked}, and this is {format_percent(limit.seconds / self.request)} of that."
        if limit.seconds > whole_minutes(self.request):
            return Caution(f"{asked}, which may be too little.")
        return f"{asked}, as this does."

    def memory_limit(self, predicted: float, quantile: float) -> tuple[MemoryLimit, list[Note]]:
        """From the bytes that the run needs on its fullest node."""
        extra = _margin(USUAL_MEMORY_MARGIN if self.margin is None else self.margin, quantile, _extra_bytes)
        if not 0 < quantile + extra < LARGEST_MEMORY:
            raise PerfcastError(f"The runs allow for {quantile:.3g} bytes, which is no usable limit. Check their unit.")
        limit = MemoryLimit(_round_up(quantile + extra), float(predicted), float(quantile), extra, self.scheduler)
        if limit.bytes <= self.memory_per_node:
            return limit, []
        capacity = f"a node has {format_bytes(self.memory_per_node)}. Use more nodes, or larger ones."
        if predicted >= self.memory_per_node:
            raise PerfcastError(f"The job needs about {format_bytes(predicted)} on a node, and {capacity}")
        note = Caution(f"The job may not fit: it may need {format_bytes(quantile)}, and {capacity}")
        cut = note if quantile > self.memory_per_node else "That is all of a node's memory, which leaves less margin."
        return replace(limit, bytes=int(self.memory_per_node) >> 20 << 20), [cut]

    def kept_memory(self, request: float) -> MemoryLimit:
        replace(self, memory_per_node=math.inf).memory_limit(1, 1)  # as for a time
        return MemoryLimit(math.ceil(request / 2**20) << 20, math.nan, math.nan, 0.0, self.scheduler)

    @property
    def _maximum(self) -> tuple[str, int]:
        """What sets the lowest, and that in whole minutes; 0 if there is none."""
        maxima = {option("at_most").rstrip("="): self.at_most, **self.maxima}
        reason = min(maxima, key=maxima.__getitem__)
        return reason, 60 * int(maxima[reason] // 60) if maxima[reason] < math.inf else 0

    def _for_script(self, needed: int) -> tuple[int, list[Note]]:
        seconds, notes = needed + self.signal_time, list[Note]()
        if self.request and needed <= whole_minutes(self.request):  # the request already allows for the signal
            seconds = min(seconds, self.request)
        if seconds > needed:
            notes.append(
                f"The limit allows for the script's signal, which comes up to {clock(self.signal_time)} early."
            )
        if self.time_min > seconds:
            seconds = self.time_min
            notes.append(f"Raised it to the script's time-min of {clock(seconds)}, below which a limit is refused.")
        return whole_minutes(seconds), notes

    def _restarts_text(self, fitted: TimeLimit) -> str:
        return (
            f"The job needs {format_duration(fitted.predicted)} or more, and {self._maximum[0]} is {fitted}, "
            f"so it takes {pluralise(fitted.restarts, 'restart')} from checkpoints to finish."
        )


def explained(limit: TimeLimit | MemoryLimit, probability: float) -> list[Note]:
    if math.isnan(limit.quantile) or (isinstance(limit, TimeLimit) and limit.by_user):
        return []
    text = format_duration if isinstance(limit, TimeLimit) else format_bytes
    return [
        f"Predicted {text(limit.predicted)}, and within {text(limit.quantile)} with probability {probability:g}. "
        f"Added a margin of {text(limit.margin)}."
    ]


def check_probability(probability: float) -> None:
    if not (isinstance(probability, Real) and 0.5 < probability < 1 - 1e-9):
        raise PerfcastError(f"The probability must lie between 0.5 and 1, such as 0.95, not {probability!r}.")


def restarts_for(needed: ArrayLike, limit: float) -> NDArray[np.int_]:
    return np.asarray(np.ceil(np.divide(needed, limit)) - 1, int)


def whole_minutes(seconds: float) -> int:
    return 60 * math.ceil(seconds / 60)


def clock(seconds: float) -> str:
    days, rest = divmod(round(seconds), 86400)
    return (f"{days}-" if days else "") + f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def _round_up(size: float) -> int:
    """Up to a round number, by at most a sixteenth."""
    step = 1 << max(int(size).bit_length() - 5, 20)
    return step * math.ceil(size / step)


def _margin(margin: str, amount: float, extra: Callable[[str], float]) -> float:
    total = 0.0
    for part in map(str.strip, str(margin).split("+")):
        if re.fullmatch(r"[\d.]+", part) and part.strip("0."):
            raise PerfcastError(f"The margin {part} needs a unit, as in 10%, 5m of time or 1GiB of memory.")
        share = parse_number(part[:-1]) if part.endswith("%") else None
        total += amount * share / 100 if share is not None and share >= 0 else extra(part)
    return total


def _extra_seconds(text: str) -> float:
    return as_seconds(text, "The margin")


def _extra_bytes(text: str) -> float:
    if (size := Scheduler.SLURM.read_memory(text)) is None:
        raise PerfcastError(f"The margin of memory must be a share or a size, such as 20% or 1GiB, not {text!r}.")
    return size
