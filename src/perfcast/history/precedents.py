"""The past jobs that a job is predicted from, and how each of them differs from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perfcast.history import past as job
from perfcast.history.past import Past, places_by
from perfcast.support.arrays import Floats, Mask

Singles = NDArray[np.float32]

POOLS = (job.USER, job.ACCOUNT, None)  # the user's own jobs, other users' on the account, and other users' at the site
HOUR = np.log(3600.0)


@dataclass(frozen=True, eq=False)
class Precedents:
    """Arrays of (jobs, precedents, ...). Within each pool, the most similar comes first."""

    rows: Floats
    found: Mask  # False where there are too few
    rank: Floats  # how many jobs of the pool ended later
    distance: Floats
    pool: NDArray[np.intp]  # (precedents,)


@dataclass(frozen=True)
class Search:
    """The distance of a past job is ln(1 + rank), plus a penalty for each way in which it differs."""

    windows: list[int]  # by pool: how many of the latest jobs are looked at
    counts: list[int]  # and how many of those are taken
    request_penalty: float
    size_penalty: float
    name_penalty: float
    stem_penalty: float

    def find(self, past: Past, jobs: Floats, without_failures: bool = False) -> Precedents:
        pool = np.repeat(np.arange(len(POOLS)), self.counts)
        rows = np.full((len(jobs), len(pool), job.COLUMNS), np.nan)
        rank, distance = np.zeros(rows.shape[:2]), np.full(rows.shape[:2], np.inf)
        for number, (column, window, count) in enumerate(zip(POOLS, self.windows, self.counts, strict=True)):
            start = sum(self.counts[:number])
            for key, places in places_by(np.zeros(len(jobs)) if column is None else jobs[:, column]).items():
                asked = jobs[places]
                ended = past.between(column, key, asked[:, job.SUBMIT].min(), asked[:, job.SUBMIT].max(), window)
                if not len(ended):
                    continue
                known = ended[:, job.END].searchsorted(asked[:, job.SUBMIT], "right")
                latest = known[:, None] - 1 - np.arange(min(window, len(ended)))
                seen = ended[latest.clip(0)]
                distances = self._distances(asked[:, None], seen)
                distances[latest < 0] = np.inf
                if column != job.USER:
                    distances[seen[..., job.USER] == asked[:, None, job.USER]] = np.inf
                if without_failures:
                    distances[_failed_early(asked[:, None], seen, np.isfinite(distances))] = np.inf
                nearest = distances.argsort(axis=1)[:, :count]
                each, slots = np.arange(len(asked))[:, None], slice(start, start + nearest.shape[1])
                rows[places, slots], distance[places, slots] = seen[each, nearest], distances[each, nearest]
                rank[places, slots] = nearest
        return Precedents(rows, np.isfinite(distance), rank, distance, pool)

    def _distances(self, asked: Floats, seen: Floats) -> Floats:
        request, size = (np.abs(change) for change in changes(asked, seen))
        other_name, other_stem = other_program(asked, seen)
        distances: Floats = (
            np.log1p(np.arange(seen.shape[1]))
            + self.request_penalty * ((request > 0) + request.clip(max=2) / 2)
            + self.size_penalty * ((size > 0) + size.clip(max=2) / 2)
            + self.name_penalty * other_name
            + self.stem_penalty * other_stem
        )
        return distances


def changes(asked: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """The logarithms of the ratios of the requests and of the sizes; 0 where unknown."""
    request, cpus, nodes = (asked[..., column] / seen[..., column] for column in (job.REQUEST, job.CPUS, job.NODES))
    size = np.where(np.isnan(cpus), nodes, cpus)
    return np.log(np.where(np.isnan(request), 1, request)), np.log(np.where(np.isnan(size), 1, size))


def other_program(asked: Floats, seen: Floats) -> tuple[Mask, Mask]:
    """Whether the names differ, and whether they do without their numbers. Other hardware counts as another name."""

    def differs(*columns: int) -> Mask:
        return np.logical_or.reduce([np.abs(asked[..., column] - seen[..., column]) > 0 for column in columns])  # type: ignore[no-any-return]

    hardware = differs(job.GPUS, job.GPU_TYPE, job.RESOURCES, job.CLUSTER)
    return hardware | differs(job.NAME, job.PARTITION), hardware | differs(job.STEM)


def _failed_early(asked: Floats, seen: Floats, usable: Mask) -> Mask:
    """A job that failed tells how long its program needs only if it ran for longer than those that did not."""
    failed, times = seen[..., job.OUTCOME] >= job.FAILED, np.log(seen[..., job.TIME])
    whole = usable & ~failed & ~other_program(asked, seen)[1]
    count = whole.sum(axis=1, keepdims=True)
    early: Mask = failed & (times * count <= (times * whole).sum(axis=1, keepdims=True))
    return early


@dataclass(frozen=True, eq=False)
class Comparisons:
    """What the network reads, as (jobs, precedents, ...). Times are the logarithms of hours."""

    features: Singles
    time: Singles
    request_change: Singles
    size_change: Singles
    distance: Singles  # very large where there is no precedent
    request: Singles  # (jobs, 1); 0 where unknown


def compare(jobs: Floats, precedents: Precedents) -> Comparisons:
    asked, seen, found = jobs[:, None], precedents.rows, precedents.found
    own = found & (precedents.pool == 0)
    request_change, size_change = changes(asked, seen)
    other_name, other_stem = other_program(asked, seen)
    same = own & (request_change == 0) & (size_change == 0) & ~other_name
    time, request = np.log(seen[..., job.TIME]) - HOUR, np.log(asked[..., job.REQUEST]) - HOUR
    used = np.log(seen[..., job.TIME] / seen[..., job.REQUEST])
    since_end = np.log1p(np.abs(asked[..., job.SUBMIT] - seen[..., job.END]))
    since_submit = np.log1p(np.abs(asked[..., job.SUBMIT] - seen[..., job.SUBMIT]))
    latest_submit = np.where(own, since_submit, 20).min(axis=1, keepdims=True)
    from_first, from_next = np.abs(time - time[:, :1]), np.abs(time - np.roll(time, -1, axis=1))
    columns = [
        precedents.pool == 1,
        precedents.pool == 2,
        np.log1p(precedents.rank) / 2 - 1,
        precedents.distance / 3 - 1,
        np.log1p(np.arange(found.shape[1])) / 2 - 1,
        (since_end - 9) / 3,
        (since_submit - 9) / 3,
        (since_submit - latest_submit).clip(0, 6) / 3,
        (since_submit - HOUR - time).clip(0, 6) / 3,  # near 0, only short jobs of its burst can have ended yet
        request_change.clip(-4, 4) / 2,
        np.abs(request_change).clip(max=4) / 2,
        request_change == 0,
        size_change.clip(-4, 4) / 2,
        np.abs(size_change).clip(max=4) / 2,
        size_change == 0,
        other_name,
        other_stem,
        same,
        time / 3,
        used.clip(-9, 0) / 3,
        (used > -0.01) | (seen[..., job.OUTCOME] == job.TIMED_OUT),
        (time - request).clip(-9, 2) / 3,
        np.log(from_first + 0.02) / 2,
        np.log(from_next + 0.02) / 2,
        request.clip(-5, 6) / 2,
        np.isnan(request),
        np.log1p(same.sum(axis=1, keepdims=True)) / 2,
        np.log1p(own.sum(axis=1, keepdims=True)) / 2 - 1,
        (latest_submit - 9) / 3,
    ]
    features = np.empty((len(columns), *found.shape), np.float32)
    for feature, column in zip(features, columns, strict=True):
        feature[:] = column
    features[~(np.isfinite(features) & found)] = 0

    def known(values: Floats, otherwise: float = 0.0) -> Singles:
        return np.where(found, values, otherwise).astype(np.float32)

    return Comparisons(
        np.ascontiguousarray(features.transpose(1, 2, 0)),
        known(time),
        known(request_change),
        known(size_change),
        known(precedents.distance, 1e4),
        np.where(np.isnan(request), 0, request).astype(np.float32),
    )
