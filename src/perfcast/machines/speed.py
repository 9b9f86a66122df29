"""An application's time on a processor where it has never run, from its times on others and the published figures.

    log speed[m] = level + exponents · log peaks[m] + misfit[m]

`peaks[m]` are the memory bandwidth and the flops of a whole node of machine m. The level is the application's own, and
drops out of differences between machines. The exponents have a prior, which the known machines update, and each misfit
is independent. One unknown factor scales all these variances, since some codes follow the figures far better than
others. That makes the answer a Student's t, which is wider after known machines that fit the rule badly.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from perfcast.machines.machine import Machine
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import listing, pluralise

PEAKS = ("bandwidth_gbs", "fp32_gflops", "fp64_gflops", "cores")
# The figures to go by, best first. Each choice has a prior of its own, which is wider where they say less.
# Beside bandwidth, fp64_gflops added nothing: many GPU codes do not use it.
CHOICES = [("bandwidth_gbs", "fp32_gflops"), *((peak,) for peak in PEAKS)]
PRIORS_FILE = Path(__file__).with_name("priors.json")  # written by benchmarks/processors.py
SURE = 0.9  # the probability from which a sentence names one bound
LEAST_RESPONSE = 0.5  # exponents that sum to less say that the code gains little from either figure


@dataclass(frozen=True)
class SpeedPrior:
    """What applications in general do. The spreads are scales of Student's t with `degrees` of freedom."""

    figures: Sequence[str]
    exponents: Sequence[float]
    trade_spread: float  # of exponents that move against each other: bound by memory, or by arithmetic
    total_spread: float  # of their sum
    misfit: float  # of one machine's log speed
    degrees: float

    def covariance(self) -> Floats:
        count = len(self.figures)
        return self.trade_spread**2 * (np.eye(count) - 1 / count) + (self.total_spread / count) ** 2

    def updated(self, log_peaks: Floats, log_times: Floats) -> tuple[Floats, Floats, Floats]:
        """The exponents, their covariance, and the factor on every variance.

        `log_peaks` is (..., machines, figures), and `log_times` (..., machines).
        """
        x = log_peaks - log_peaks.mean(axis=-2, keepdims=True)
        residuals = log_times.mean(axis=-1, keepdims=True) - log_times - x @ np.array(self.exponents)
        covariance = np.linalg.inv(np.linalg.inv(self.covariance()) + x.mT @ x / self.misfit**2)
        pull = np.einsum("...mf,...m->...f", x, residuals) / self.misfit**2
        step = np.einsum("...fg,...g->...f", covariance, pull)
        surprise = (residuals**2).sum(axis=-1) / self.misfit**2 - (pull * step).sum(axis=-1)
        return np.array(self.exponents) + step, covariance, (self.degrees + surprise) / self.degrees_after(x.shape[-2])

    def degrees_after(self, machines: int) -> float:
        return self.degrees + machines - 1

    def forecast(self, log_peaks: Floats, log_times: Floats, new: Floats) -> tuple[Floats, Floats]:
        """The log time on a machine with the log peaks `new` (..., figures), and the scale of its error."""
        exponents, covariance, factor = self.updated(log_peaks, log_times)
        distance = new - log_peaks.mean(axis=-2)
        of_exponents = np.einsum("...f,...fg,...g->...", distance, covariance, distance)
        variance = of_exponents + self.misfit**2 * (1 + 1 / log_times.shape[-1])
        return log_times.mean(axis=-1) - (exponents * distance).sum(axis=-1), np.sqrt(factor * variance)


@dataclass(frozen=True)
class TimeRatio:
    """The log of the time on a new machine over that on a known one. Its error follows Student's t."""

    log_ratio: float
    scale: float
    degrees: float
    notes: tuple[Note, ...]  # what was assumed or left out

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """Of the log ratio."""
        reach = self.scale * student_quantile((1 + level) / 2, self.degrees)
        return self.log_ratio - reach, self.log_ratio + reach


@dataclass(frozen=True)
class SpeedRule:
    """One application on the machines where it ran. The fields hold all that a prediction depends on."""

    labels: tuple[str, ...]
    uncounted: tuple[str, ...]  # the labels of machines that do not say how many processors a node has
    types: tuple[str, ...]  # cpu, gpu, or empty if unknown
    log_peaks: Floats  # (machines, PEAKS), NaN where unknown
    log_times: Floats  # of the same work on one whole node
    priors: Sequence[SpeedPrior]

    @classmethod
    def of(cls, machines: Mapping[str, Machine], times: Mapping[str, float], priors: Sequence[SpeedPrior] = ()) -> Self:
        """From a time for each machine's label, in any one unit."""
        if not machines or not all(0 < times.get(label, 0) < np.inf for label in machines):
            raise PerfcastError("Another machine's time needs a time above 0 on each described machine. Give one.")
        return cls(
            tuple(machines),
            tuple(label for label, machine in machines.items() if not machine.processors),
            tuple(map(_type, machines.values())),
            np.array([node_log_peaks(machine) for machine in machines.values()]),
            np.log([times[label] for label in machines]),
            priors or shipped_priors(),
        )

    def ratio(self, new: Machine, to: str | None = None) -> TimeRatio:
        """The time on `new` over that on the machine labelled `to`, by default the first."""
        peaks, alike = node_log_peaks(new), self._of_type(_type(new))
        prior, columns, used = self._choice(alike, np.isfinite(peaks))
        notes = self._assumptions(new, prior, alike, used)
        # Where the same hardware ran, its time outweighs any rule.
        same = used & np.isclose(self.log_peaks, peaks, equal_nan=True).all(axis=1)
        rows = same if same.any() else used
        log_time, scale = prior.forecast(self.log_peaks[rows][:, columns], self.log_times[rows], peaks[columns])
        reference = self.log_times[0 if to is None else self.labels.index(to)]
        return TimeRatio(float(log_time - reference), float(scale), prior.degrees_after(rows.sum()), tuple(notes))

    def bound(self, type: str = "") -> str:
        """A sentence on what limits the application's speed, on the machines of this type or of the first one's."""
        alike = self._of_type(type or next(filter(None, self.types), ""))
        prior, columns, used = self._choice(alike, np.ones(len(PEAKS), bool))
        exponents, covariance, factor = prior.updated(self.log_peaks[used][:, columns], self.log_times[used])
        law = " × ".join(f"{_word(figure)}^{power:.2f}" for figure, power in zip(prior.figures, exponents, strict=True))
        machines = pluralise(int(used.sum()), "machine")
        if used.sum() > 1 and exponents.sum() < LEAST_RESPONSE:
            return f"On {machines}, this code gains little from a faster processor: its speed goes as {law}."
        if used.sum() > 1 and len(columns) == 2:
            contrast = np.array([1, -1])
            lead = exponents @ contrast / np.sqrt(factor * contrast @ covariance @ contrast)
            if abs(lead) > student_quantile(SURE, prior.degrees_after(used.sum())):
                limit = "memory bandwidth" if lead > 0 else "arithmetic"
                return f"On {machines}, this code is bound mostly by {limit}: its speed goes as {law}."
        return f"The runs on {machines} do not show what bounds this code. Its speed is taken to go as {law}."

    def _of_type(self, type: str) -> Mask:
        """The machines to learn from. A code's versions for CPUs and for GPUs say nothing of each other."""
        ran = set(self.types) - {""}
        if not type and len(ran) > 1:
            raise PerfcastError("The runs are from CPUs and GPUs. Give the new processor's type: cpu or gpu.")
        if type and ran and type not in ran:
            raise PerfcastError(
                f"The runs are from {ran.pop().upper()}s, and published figures do not tell how fast a code is "
                f"on a {type.upper()}. Add a run on any {type.upper()} machine."
            )
        return np.array([len(ran) < 2 or own == type for own in self.types])

    def _choice(self, alike: Mask, available: Mask) -> tuple[SpeedPrior, list[int], Mask]:
        """The best figures that are `available` and that a known machine has: their prior, columns and machines."""
        for prior in self.priors:
            columns = [PEAKS.index(figure) for figure in prior.figures]
            used = alike & np.isfinite(self.log_peaks[:, columns]).all(axis=1)
            if available[columns].all() and used.any():
                return prior, columns, used
        raise PerfcastError(
            "The machines have no figure in common to compare them by. "
            f"Name each one's processor, or give all of them one of {listing(PEAKS)}."
        )

    def _assumptions(self, new: Machine, prior: SpeedPrior, alike: Mask, used: Mask) -> list[Note]:
        notes: list[Note] = []
        if len(prior.figures) == 1:
            notes.append(Caution(f"The machines are compared by {prior.figures[0]} alone. Give {listing(PEAKS[:2])}."))
        if left_out := [label for label, out in zip(self.labels, alike & ~used, strict=True) if out]:
            notes.append(f"For want of {' or '.join(prior.figures)}, these are left out: {listing(left_out)}.")
        if not _type(new) or not all(np.array(self.types)[used]):
            notes.append("A processor has no type, so the machines are taken to be all CPUs or all GPUs.")
        if uncounted := [*self.uncounted, *([] if new.processors else [new.name or "the new machine"])]:
            notes.append(f"A node is taken to have one processor, since processors is not given: {listing(uncounted)}.")
        return notes


def node_log_peaks(machine: Machine) -> Floats:
    """The logarithm of each of PEAKS for a whole node, or NaN."""
    figures = machine.processor.figures if machine.processor else {}
    if _type(machine) == "cpu":  # a vector register holds twice as many numbers of half the size
        fp64 = figures.get("fp64_gflops", figures.get("fp32_gflops", np.nan) / 2)
        figures = {"fp64_gflops": fp64, "fp32_gflops": 2 * fp64} | figures
    return np.log([figures.get(peak, np.nan) * (machine.processors or 1) for peak in PEAKS])


@cache
def shipped_priors() -> tuple[SpeedPrior, ...]:
    stored = json.loads(PRIORS_FILE.read_bytes())
    return tuple(SpeedPrior(**own) for own in stored)


def _type(machine: Machine) -> str:
    return (machine.processor and machine.processor.type) or ""


def _word(figure: str) -> str:
    return "flops" if figure.endswith("flops") else figure.removesuffix("_gbs")


@lru_cache
def student_quantile(probability: float, degrees: float) -> float:
    """Without SciPy. Where t = sqrt(degrees) tan(angle), the angle's density is cos(angle)^(degrees - 1)."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 4001)
    mass = np.cumsum(np.r_[0, np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1)])
    return float(np.sqrt(degrees) * np.tan(np.interp(probability, mass / mass[-1], angles)))
