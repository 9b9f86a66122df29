"""Jobs as rows of numbers, and the ended ones, indexed by user and by account."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from perfcast.support.arrays import Floats, Indices

# The columns of a job's row. Text is a digest, moments and durations are seconds, memory is a node's bytes,
# and NaN is unknown.
COLUMNS = 23
USER, ACCOUNT, NAME, STEM, PARTITION, CPUS, NODES, GPUS, REQUEST, SUBMIT, END, TIME, OUTCOME, ID, TASK = range(15)
CLUSTER, GPU_TYPE, RESOURCES, ALLOCATED, MEMORY = range(15, 20)
NUMBERS = slice(20, COLUMNS)  # those in the name, unless it has more
COMPLETED, TIMED_OUT, FAILED, OUT_OF_MEMORY = range(4)  # the values of OUTCOME; from FAILED on, the job failed
NOBODY = 0.0  # the USER of a job that names none

WITHIN_A_SUBMISSION = 600  # seconds from one job to the next
MOST_RECENT = 4096  # an update copies no more rows than this, until it has to index them


@dataclass(frozen=True, eq=False)
class IndexedJobs:
    rows: Floats  # in the order in which they ended

    @cached_property
    def _groups(self) -> dict[int | None, dict[float, tuple[Indices, Floats]]]:
        """By column and value: the places of those jobs, and their ends."""
        ends = self.rows[:, END].copy()
        groups: dict[int | None, dict[float, tuple[Indices, Floats]]] = {None: {0.0: (np.arange(len(ends)), ends)}}
        for column in (USER, ACCOUNT):
            groups[column] = {key: (places, ends[places]) for key, places in places_by(self.rows[:, column]).items()}
        return groups

    def between(self, column: int | None, key: float, first: float, last: float, before: int) -> Floats:
        if key not in self._groups[column]:
            return self.rows[:0]
        places, ends = self._groups[column][key]
        start, stop = ends.searchsorted([first, last], "right")
        return self.rows[places[max(start - before, 0) : stop]]


@dataclass(frozen=True, eq=False)
class Past:
    indexed: IndexedJobs
    recent: Floats

    @classmethod
    def empty(cls) -> "Past":
        return cls(IndexedJobs(np.empty((0, COLUMNS))), np.empty((0, COLUMNS)))

    def __len__(self) -> int:
        return len(self.indexed.rows) + len(self.recent)

    @property
    def rows(self) -> Floats:
        return _by_end(self.indexed.rows, self.recent)

    @property
    def latest_end(self) -> float:
        return float(np.r_[self.indexed.rows[-1:, END], self.recent[-1:, END]].max()) if len(self) else 0.0

    def with_jobs(self, jobs: Floats) -> "Past":
        if len(self.recent) + len(jobs) <= MOST_RECENT:
            return Past(self.indexed, _by_end(self.recent, jobs))
        return Past(IndexedJobs(_by_end(self.indexed.rows, self.recent, jobs)), np.empty((0, COLUMNS)))

    def between(self, column: int | None, key: float, first: float, last: float, before: int = 0) -> Floats:
        """The jobs with `key` in `column` (None: all) that ended in (first, last], and at least `before` earlier."""
        recent = self.recent if column is None else self.recent[self.recent[:, column] == key]
        start, stop = recent[:, END].searchsorted([first, last], "right")
        return _by_end(self.indexed.between(column, key, first, last, before), recent[max(start - before, 0) : stop])


def places_by(keys: Floats) -> dict[float, Indices]:
    if len(keys) == 1:
        return {float(keys[0]): np.zeros(1, np.intp)}
    codes, distinct = pd.factorize(keys, use_na_sentinel=False)
    places = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(zip(distinct.tolist(), places, strict=False))


def submission_sizes(rows: Floats) -> Indices:
    """How many of these jobs, of one user, each array or loop of sbatch submitted."""
    moments = np.sort(rows[:, SUBMIT])
    return np.bincount(np.cumsum(np.diff(moments, prepend=moments[:1]) > WITHIN_A_SUBMISSION))


def _by_end(*parts: Floats) -> Floats:
    rows = np.concatenate(parts)
    return rows[rows[:, END].argsort(kind="stable")] if (np.diff(rows[:, END]) < 0).any() else rows
