"""A queue's past, and the run times and limits that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import NamedTuple, Self

import numpy as np

from perfcast.history import past as job
from perfcast.history.calibration import LevelCalibration
from perfcast.history.likeness import KINDS, SimilarJobs, similar_jobs
from perfcast.history.network import Mixture, mixture
from perfcast.history.past import Past, places_by
from perfcast.history.precedents import Precedents, Search, Singles, changes, compare, other_program
from perfcast.machines.limits import AFTER_KILL, MARGIN
from perfcast.support.arrays import Floats, Indices

BATCH = 128  # jobs; each takes about 100 kB while its precedents are sought
WIDEST = 1000  # of the search and the network of a loaded history, which bounds the memory of a batch
LARGEST_NUMBER, LARGEST_WEIGHT = 1e30, 100.0  # in a loaded history; far above any that was fitted
MOST_SCORED, MOST_SCORED_OF_A_USER = 512, 16  # in one update

SEARCH = Search([400, 64, 128], [48, 8, 8], request_penalty=1.5, size_penalty=1.2, name_penalty=1.0, stem_penalty=2.0)


class Bounds(NamedTuple):
    """Seconds."""

    median: float  # if the job does not fail early
    quantile: float  # what it stays below with the chosen probability
    floor: float  # what time-outs of similar jobs call for, or 0


@dataclass(frozen=True, eq=False)
class FittedHistory:
    past: Past
    search: Search
    layers: dict[str, Singles]
    calibration: LevelCalibration
    seed: int
    margin: float = MARGIN
    risks: list[float] = field(default_factory=lambda: [0.2, 0.35, 0.6, 1.0, 1.4, 2.0])  # times the queue's risk
    price: float = 0.22  # the share of its request that a job gives up to avoid the queue's risk
    small_burst: float = 20.0  # jobs; a user who submits more at once risks less
    after_time_out: float = AFTER_KILL
    latest_similar_jobs: int = 10  # time-outs count if one is the last of these, or if there are two among them
    needs_similar_jobs: bool = True  # to shorten a request in `limits`; False in a file of version 2

    @classmethod
    def without_jobs(cls, seed: int = 0) -> Self:
        return cls(Past.empty(), SEARCH, shipped_layers(), LevelCalibration(np.empty((0, 3))), seed)

    def with_jobs(self, ended: Floats) -> Self:
        """Each of some of the jobs is also predicted as of its submission, to learn how often limits were short."""
        if not len(ended):
            return self
        grown = replace(self, past=self.past.with_jobs(ended))
        latest = ended[ended[:, job.END].argsort(kind="stable")][-8 * MOST_SCORED :]
        own = [
            places[:: -(-len(places) // MOST_SCORED_OF_A_USER)] for places in places_by(latest[:, job.USER]).values()
        ]
        return grown.scored_on(latest[np.sort(np.concatenate(own))[-MOST_SCORED:]])

    def scored_on(self, ended: Floats) -> Self:
        ended = ended[ended[:, job.OUTCOME] < job.FAILED]
        # The least quantile that would have given a long enough limit, with the margin and the rounding to minutes.
        minutes = np.ceil(np.fmin(ended[:, job.TIME], ended[:, job.REQUEST]) / 60) - 1
        times, levels = np.log(np.maximum(minutes / (1 + self.margin), 1e-9) / 60), np.empty(len(ended))
        for places, precedents, found in self._mixtures(ended, without_failures=True):
            # A miss on a user's first job says nothing about limits that rest on their own.
            levels[places] = np.where(
                precedents.found[:, 0], found.probability_below(times[places, None])[:, 0], np.nan
            )
        scored = ~np.isnan(levels)
        return replace(self, calibration=self.calibration.with_levels(ended[scored], levels[scored]))

    def medians(self, jobs: Floats) -> Floats:
        medians = np.empty(len(jobs))
        for places, _, found in self._mixtures(jobs):
            medians[places] = found.seconds_at(np.full((len(places), 1), 0.5))[:, 0]
        return np.fmin(medians, jobs[:, job.REQUEST])

    def bounds(self, asked: Floats, probability: float) -> Bounds:
        """For one job's row. The probability holds for this job, and without a margin."""
        level = max(probability, 1 - self._tails(asked[None], probability)[0])
        (median, quantile), floor = (part[0] for part in self._quantiles(asked[None], np.array([[0.5, level]])))
        return Bounds(float(np.fmin(median, asked[job.REQUEST])), float(quantile), float(floor))

    def bounds_from(self, similar: SimilarJobs, asked: Floats, probability: float) -> Bounds:
        """As if the user had run only these, each as this very job, and without any request."""
        rows, asked = similar.rows.copy(), asked.copy()
        asked[job.REQUEST] = np.nan
        rows[:, KINDS], rows[:, job.TIME] = asked[KINDS], similar.amounts
        return replace(self, past=Past.empty().with_jobs(rows)).bounds(asked, probability)

    def earlier_jobs(self, asked: Floats, most: int) -> Floats:
        """The user's latest, as of this one's submission."""
        return self.past.between(job.USER, asked[job.USER], asked[job.SUBMIT], asked[job.SUBMIT], most)[-most:]

    def limits(self, jobs: Floats, probability: float) -> Floats:
        """In whole minutes. The probability holds over the queue: a job risks less where safety costs little of its
        request, and more where that saves much. Only time-outs can raise a limit above the request."""
        request, risks = jobs[:, [job.REQUEST]], np.array(self.risks)
        tails = self._tails(jobs, probability)[:, None] * risks
        quantiles, floor = self._quantiles(jobs, 1 - tails.clip(max=0.5))
        if self.needs_similar_jobs:
            quantiles = np.maximum(quantiles, np.array([self._least_time(asked) for asked in jobs])[:, None])
        limits = np.fmin(60 * np.ceil(quantiles * (1 + self.margin) / 60), request)
        costs = np.where(
            np.isnan(request), np.abs(risks - 1), limits / request + self.price * risks * (limits < request)
        )
        chosen: Floats = limits[np.arange(len(jobs)), costs.argmin(axis=1)]
        return np.asarray(np.maximum(chosen, 60 * np.ceil(floor / 60)), float)

    def _least_time(self, asked: Floats) -> float:
        """Without similar jobs it is the request, if there is one."""
        own = self.earlier_jobs(asked, self.search.windows[0])
        similar = similar_jobs(asked, own[own[:, job.OUTCOME] < job.FAILED])
        return similar.least if isinstance(similar, SimilarJobs) else float(np.nan_to_num(asked[job.REQUEST]))

    def _tails(self, jobs: Floats, probability: float) -> Floats:
        """The chance that each job may run of being killed.

        The jobs of a burst are killed together, and before any of them has ended to warn of it. The spread of the
        share killed grows with the root of the bursts' size, so the risk falls by that.
        """
        tails, window = 1 - self.calibration.levels(jobs, probability), self.search.windows[0]
        for place, asked in enumerate(jobs):
            sizes = job.submission_sizes(self.earlier_jobs(asked, window))
            burst = int(sizes @ sizes) / max(int(sizes.sum()), 1)  # the mean over the jobs
            tails[place] /= np.sqrt(max(burst / self.small_burst, 1))
        return tails

    def _quantiles(self, jobs: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Those of jobs that do not fail early, and the limits that time-outs call for."""
        quantiles, floor = np.empty(levels.shape), np.empty(len(jobs))
        for places, precedents, found in self._mixtures(jobs, without_failures=True):
            quantiles[places] = found.seconds_at(levels[places])
            floor[places] = self._after_time_outs(jobs[places], precedents)
        return quantiles, floor

    def check_parts(self) -> None:
        """Of a history that was loaded. Raises whatever a prediction would."""
        rows = self.past.rows
        if not (rows[:, job.TIME] >= 1).all() or not np.isfinite(rows[:, [job.USER, job.SUBMIT, job.END]]).all():
            raise ValueError("a job has no time or no date")
        amounts = rows[:, [job.CPUS, job.NODES, job.REQUEST, job.TIME, job.ALLOCATED, job.MEMORY]]
        numbers = np.delete(rows, [job.ID, job.TASK], axis=1)
        if (amounts < 1 / LARGEST_NUMBER).any() or (np.abs(numbers) > LARGEST_NUMBER).any():
            raise ValueError("a job has an impossible size or date")
        if not all((np.abs(weights) < LARGEST_WEIGHT).all() for weights in self.layers.values()):
            raise ValueError("its network has an impossible weight")
        widths = [width for weights in self.layers.values() for width in weights.shape]
        if max(*self.search.windows, *self.search.counts, *widths, len(self.risks)) > WIDEST:
            raise ValueError("its search or its network is too wide")
        with np.errstate(all="raise", under="ignore"):
            if not np.isfinite(self.limits(np.ones((1, job.COLUMNS)), 0.95)).all():
                raise ValueError("it predicts no number")

    def _mixtures(self, jobs: Floats, without_failures: bool = False) -> Iterator[tuple[Indices, Precedents, Mixture]]:
        order = jobs[:, job.SUBMIT].argsort(kind="stable")
        for start in range(0, len(jobs), BATCH):
            places = order[start : start + BATCH]
            precedents = self.search.find(self.past, jobs[places], without_failures)
            yield places, precedents, mixture(self.layers, compare(jobs[places], precedents))

    def _after_time_outs(self, jobs: Floats, precedents: Precedents) -> Floats:
        asked, seen = jobs[:, None], precedents.rows
        similar = (
            precedents.found & (precedents.pool == 0) & ~other_program(asked, seen)[0] & (changes(asked, seen)[1] == 0)
        )
        later = np.where(similar, precedents.rank, np.inf).argsort(axis=1).argsort(axis=1)
        # A short trial that timed out says nothing about a job that asks for far more.
        in_reach = ~(self.after_time_out * seen[..., job.TIME] < asked[..., job.REQUEST])
        asks_as_much = ~(asked[..., job.REQUEST] < seen[..., job.REQUEST])
        killed = similar & (later < self.latest_similar_jobs) & (seen[..., job.OUTCOME] == job.TIMED_OUT)
        killed &= in_reach & asks_as_much
        counts = (killed.sum(axis=1) > 1) | (killed & (later == 0)).any(axis=1)
        return np.where(counts, self.after_time_out * np.where(killed, seen[..., job.TIME], 0).max(axis=1), 0)


@cache
def shipped_layers() -> dict[str, Singles]:
    """From benchmarks/train_history.py."""
    with (resources.files("perfcast.history") / "weights.npz").open("rb") as file, np.load(file) as layers:
        return dict(layers)
