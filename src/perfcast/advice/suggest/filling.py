"""A first design, before there is anything to model."""

import numpy as np
from scipy.stats import qmc

from perfcast.advice.suggest.space import SearchSpace
from perfcast.support.arrays import Floats, Indices, squared_distances

ATTEMPTS = 12


def spread_out(space: SearchSpace, pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Of several Latin hypercubes moved to the nearest candidates, the one farthest from itself and earlier runs."""
    ranks = _ranks(np.vstack([space.candidates[pool], space.tried]))
    offered, tried = ranks[: len(pool)], np.unique(ranks[len(pool) :], axis=0)
    sampler = qmc.LatinHypercube(ranks.shape[1], seed=rng)

    def crowding(design: list[int]) -> float:
        distances = squared_distances(offered[design], np.vstack([offered[design], tried]))
        np.fill_diagonal(distances, np.inf)
        return float((1 / (distances + 1e-9)).sum())

    designs = [_nearest(offered, sampler.random(min(count, len(pool)))) for _ in range(ATTEMPTS)]
    return pool[min(designs, key=crowding)]


def _ranks(x: Floats) -> Floats:
    """Each distinct value gets an equal stretch of 0 … 1, so a list that doubles is covered as evenly as any."""
    places = [np.unique(column, return_inverse=True)[1] for column in x.T]
    return np.column_stack([(place + 0.5) / (place.max() + 1) for place in places])


def _nearest(offered: Floats, wanted: Floats) -> list[int]:
    chosen: list[int] = []
    for point in wanted:
        distances = ((offered - point) ** 2).sum(axis=1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return chosen
