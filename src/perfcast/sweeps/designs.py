"""Which points to run, and in which order."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from perfcast.readers.sweep import key_of
from perfcast.support.errors import warn
from perfcast.sweeps.keys import Design
from perfcast.sweeps.space import Point, Space, points_of

DRAWN_AT_ONCE = 1024  # a power of two, which keeps a Sobol sequence balanced
MOST_DRAWS = 1 << 18


def choose(space: Space, design: Design, seed: int, earlier: Iterable[Point] = ()) -> list[Point]:
    """A sample keeps the `earlier` points, so that more values or more `points` waste nothing."""
    if design.points is None or design.points >= space.size:
        return points_of(space.everything())
    chosen = {key_of(space.free(point)): point for point in completed(space, earlier)}
    for table in draws(space, design.kind, seed):
        for point in points_of(table):
            if len(chosen) >= design.points:
                return list(chosen.values())
            chosen.setdefault(key_of(space.free(point)), point)
    if len(chosen) < design.points:
        warn(f"Found only {len(chosen)} of the {design.points} points wanted; the constraints exclude the rest.")
    return list(chosen.values())


def completed(space: Space, free: Iterable[Point]) -> list[Point]:
    """Those of the points that the space still holds, with their derived values."""
    values = {name: set(column) for name, column in space.values.items()}
    kept = [p for p in free if p.keys() == values.keys() and all(p[name] in values[name] for name in values)]
    return points_of(space.allowed(pd.DataFrame(kept))) if kept else []


def draws(space: Space, kind: str, seed: int) -> Iterator[pd.DataFrame]:
    """Allowed points, without listing a space that may be vast. Each value of a parameter is equally likely."""
    rng, sobol = np.random.default_rng(seed), None
    if kind == "sobol":
        from scipy.stats import qmc

        sobol = qmc.Sobol(len(space.values), seed=seed)
    columns = {name: pd.Series(values).to_numpy() for name, values in space.values.items()}
    for _ in range(MOST_DRAWS // DRAWN_AT_ONCE):
        shares = sobol.random(DRAWN_AT_ONCE) if sobol else rng.random((DRAWN_AT_ONCE, len(columns)))
        pairs = zip(columns.items(), shares.T, strict=True)
        drawn = pd.DataFrame({name: values[(share * len(values)).astype(int)] for (name, values), share in pairs})
        yield space.allowed(drawn.drop_duplicates())


def shuffled(space: Space, points: list[Point], repeats: int, seed: int) -> list[tuple[Point, int]]:
    """Every point once before any is repeated, so that a sweep cut short still covers the space."""

    def rank(point: Point, repeat: int) -> tuple[int, bytes]:
        return repeat, hashlib.sha256(f"{seed}{key_of(space.free(point), repeat)}".encode()).digest()

    return sorted(((point, repeat) for point in points for repeat in range(1, repeats + 1)), key=lambda run: rank(*run))
