"""Seeded synthetic laws, measured at 4 to 8 scales with 1 to 10% noise and predicted up to 8 times beyond."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from cases import Case

BEYOND = np.array([2.0, 4.0, 8.0])
Curve = Callable[[np.ndarray], np.ndarray]


def between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_curves(rng: np.random.Generator, top: float) -> dict[str, tuple[str, str, Curve]]:
    """By family: the axis's name, the target's name, and a law. A knee may lie inside the data or beyond it."""
    knee, early_knee = top * between(rng, 1 / 8, 8), top * between(rng, 1 / 16, 1)
    floor, growth, sharp = rng.uniform(0, 0.5), rng.choice([1 / 3, 0.5, 1]), rng.choice([1, 2, 6])
    order, share, loose = rng.choice([1, 1, 1.5, 2, 3]), between(rng, 0.1, 2), rng.uniform(0.65, 1.05)

    def soft_max(a: np.ndarray, b: float) -> np.ndarray:
        return (a**sharp + b**sharp) ** (1 / sharp)

    return {
        "Amdahl": ("ranks", "time", lambda p: knee / p + 1),
        "imperfect power": ("ranks", "time", lambda p: p**-loose),
        "surface to volume": ("ranks", "time", lambda p: knee / p + (knee / p) ** (2 / 3) + floor / 4),
        "strong, log overhead": ("ranks", "time", lambda p: knee / p + floor + np.log2(2 * p) / np.log2(2 * top)),
        "turns back up": ("ranks", "time", lambda p: knee / p + floor + (p / knee) ** growth / 2),
        "weak, logarithmic": ("ranks", "time", lambda p: 1 + share * np.log2(p) / 4),
        "weak, power": ("ranks", "time", lambda p: 1 + share * (p / top) ** growth),
        "complexity": ("size", "time", lambda n: floor + (8 * n / early_knee) ** order),
        "n log n": ("size", "time", lambda n: floor + n * np.log2(64 * n)),
        "latency, then throughput": ("size", "time", lambda n: soft_max(n / early_knee, 1)),
        "saturating time": ("size", "time", lambda n: floor + 1 / soft_max(early_knee / n, 1)),
        "saturating rate": ("size", "throughput", lambda n: 1 / soft_max(early_knee / n, 1)),
        "rate with contention": ("ranks", "throughput", lambda p: p / (1 + floor * p / knee + (p / knee) ** 2 / 2)),
    }


def measure(
    kind: str,
    family: str,
    law: Callable,
    train: pd.DataFrame,
    points: pd.DataFrame,
    target: str,
    rng: np.random.Generator,
) -> Case:
    noise = between(rng, 0.01, 0.1)
    train = train.loc[train.index.repeat(rng.choice([1, 1, 3]))].reset_index(drop=True)
    runs = train.assign(**{target: np.asarray(law(train)) * rng.lognormal(0, noise, len(train))})
    truth = np.asarray(law(points), dtype=float)
    return Case(kind, family, runs, points, truth, truth * rng.lognormal(0, noise, len(points)))


def scales(rng: np.random.Generator) -> np.ndarray:
    return 2.0 ** (rng.choice([0, 0, 1, 3, 5]) + np.arange(rng.integers(4, 9)))


def grid(**values: object) -> pd.DataFrame:
    return pd.DataFrame(itertools.product(*values.values()), columns=list(values))


def curves(count: int) -> Iterator[Case]:
    for seed, family in itertools.product(range(count), range(13)):
        rng = np.random.default_rng([seed, family])
        x = scales(rng)
        name, (axis, target, law) = list(draw_curves(rng, x[-1]).items())[family]
        train, points = pd.DataFrame({axis: x}), pd.DataFrame({axis: x[-1] * BEYOND})
        yield measure("synthetic curves", name, lambda t, law=law, axis=axis: law(t[axis]), train, points, target, rng)


def _two_axes(rng: np.random.Generator, family: str) -> Case:
    ranks, sizes = scales(rng), 1000 * 2.0 ** np.arange(rng.integers(3, 6))
    overhead, floor, order = between(rng, 0.05, 2), between(rng, 0.01, 0.5), rng.choice([1, 1, 1.5])
    growth = [np.log2, np.sqrt, np.cbrt][rng.integers(3)]

    def law(t: pd.DataFrame) -> pd.Series:
        work = (t["size"] / np.median(sizes)) ** order * ranks[-1] / t["ranks"]
        return work + floor + overhead * growth(2 * t["ranks"]) / growth(2 * ranks[-1])

    train, points = grid(ranks=ranks, size=sizes), grid(ranks=ranks[-1] * BEYOND, size=sizes)
    if family == "both axes at once":
        points = grid(ranks=ranks[-1] * BEYOND, size=sizes[-1] * BEYOND)
    if family == "scattered design":
        train = pd.DataFrame(
            {
                name: [round(between(rng, v[0], v[-1])) for _ in range(30)]
                for name, v in {"ranks": ranks, "size": sizes}.items()
            }
        )
    return measure("synthetic tables", family, law, train, points, "time", rng)


def _categories(rng: np.random.Generator, family: str) -> Case:
    x, names, which = scales(rng)[:5], list("abcdef"), rng.choice([0, 2, 3, 4, 9])
    shape = int(rng.integers(2**31))
    # The same law for every category, shifted along the axis and scaled.
    laws = {
        n: list(draw_curves(np.random.default_rng(shape), x[-1] * between(rng, 0.5, 2)).values())[which] for n in names
    }
    gains, axis = {name: between(rng, 0.3, 3) for name in names}, laws["a"][0]

    def law(t: pd.DataFrame) -> list[float]:
        return [gains[code] * laws[code][2](value) for code, value in zip(t["code"], t[axis], strict=True)]

    train, points = grid(code=names, **{axis: x}), grid(code=names, **{axis: x[-1] * BEYOND})
    return measure("synthetic tables", family, law, train, points, "time", rng)


def _domains(rng: np.random.Generator, family: str) -> Case:
    halo, floor = between(rng, 1, 10), between(rng, 100, 10_000)

    def law(t: pd.DataFrame) -> pd.Series:
        a, b, c = t["nx"] / t["px"], t["ny"] / t["py"], t["nz"] / t["pz"]
        return a * b * c + halo * (a * b + b * c + a * c) + floor * np.log2(2 * t["px"] * t["py"] * t["pz"])

    def draw(count: int, cells: list[int], processes: list[int]) -> pd.DataFrame:
        columns = {f"n{d}": rng.choice(cells, count) for d in "xyz"} | {
            f"p{d}": rng.choice(processes, count) for d in "xyz"
        }
        return pd.DataFrame(columns)

    train, points = draw(80, [100, 150, 200, 300, 400], [1, 2, 4, 8]), draw(30, [200, 400, 600, 800], [4, 8, 16])
    return measure("synthetic tables", family, law, train, points, "time", rng)


def tables(count: int) -> Iterator[Case]:
    makers = {
        "ranks by size": _two_axes,
        "both axes at once": _two_axes,
        "scattered design": _two_axes,
        "categories": _categories,
        "skewed 3-D domains": _domains,
    }
    for seed, (place, (family, make)) in itertools.product(range(count), enumerate(makers.items())):
        yield make(np.random.default_rng([seed, 100 + place]), family)
