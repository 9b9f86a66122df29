"""Tasks cut from public measurements. benchmarks/README.md lists the files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cases import Case

AXES = {
    "bcast_stampede2": ["message_bytes", "nodes", "ppn"],
    "convolution_a4000": ["block_size_x"],
    "hsmgp": ["cores", "pre"],
    "kripke_stampede2": ["groups", "directions", "dirsets", "groupsets"],
    "lammps_clouds": ["nodes"],
    "miniem_crossroads": ["ranks"],
    "opensbli_archer2": ["nodes", "threads"],
    "opensbli_archer_wide": ["nodes"],
    "rajaperf_h100": ["problem_size"],
    "relearn": ["ranks", "neurons_per_rank", "theta"],
    "sparta_crossroads": ["ranks"],
    "specmpi_endeavor": ["ranks"],
    "specmpi_sgi_icex": ["ranks"],
    "stencil_broadwell": ["n"],
    "stencil_skylake": ["n"],
    "syr2k": ["tile3"],
}
MACHINES = [
    ["convolution_a100", "convolution_a4000", "convolution_mi250x"],
    ["specmpi_endeavor", "specmpi_sgi_icex"],
    ["stencil_broadwell", "stencil_skylake"],
]
# One table whose column stands for the machine: the column, and the runs on the new one.
SLICES = {
    "syr2k": ("m", 40),
    "lammps_clouds": ("machine", 3),
    "rajaperf_h100": ("variant", 15),
    "hsmgp": ("smoother", 12),
    "bcast_stampede2": ("ppn", 8),
    "kripke_stampede2": ("solver", 25),
    "relearn": ("theta", 4),
}
FARTHEST = 32  # times the largest run
MOST_TRAINING, MOST_POINTS, MOST_SOURCE = 200, 300, 500  # configurations


def load(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(folder / f"{name}.csv").dropna()


def sample(runs: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """All repeats of `count` random configurations."""
    ids = runs.groupby(list(runs.columns[:-1])).ngroup()
    return runs[ids.isin(rng.permutation(ids.max() + 1)[:count])]


def make_case(
    kind: str,
    family: str,
    train: pd.DataFrame,
    rest: pd.DataFrame,
    rng: np.random.Generator,
    source: pd.DataFrame | None = None,
) -> Iterator[Case]:
    """Nothing, if no point is left whose categories were all seen."""
    seen = pd.concat([train, source])
    for name in train.select_dtypes(exclude="number"):
        rest = rest[rest[name].isin(seen[name])]
    if len(rest):
        groups = sample(rest, MOST_POINTS, rng).groupby(list(rest.columns[:-1]), as_index=False)
        typical, last = groups.median(), groups.last()
        yield Case(
            kind,
            family,
            train,
            typical.iloc[:, :-1],
            typical.iloc[:, -1].to_numpy(),
            last.iloc[:, -1].to_numpy(),
            source,
        )


def cuts(values: pd.Series, most: int) -> np.ndarray:
    """Limits that leave at least three scales below them and one above."""
    scales = np.unique(values)
    possible = scales[2:-1]
    if len(possible) <= most:
        return possible
    wanted = np.geomspace(
        max(possible[0], scales[0] * (scales[-1] / scales[0]) ** 0.4), min(possible[-1], scales[-1] / 2), most
    )
    return np.unique(possible[np.abs(np.log(possible[:, None] / wanted)).argmin(axis=0)])


def beyond(runs: pd.DataFrame, axis: str, limit: float) -> pd.DataFrame:
    return runs[(runs[axis] > 1.1 * limit) & (runs[axis] <= FARTHEST * limit)]


def tables(folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for name, axes in AXES.items():
        runs = load(folder, name)
        for axis in axes if runs.shape[1] > 2 else []:
            for limit in cuts(runs[axis][runs[axis] > 0], 3):
                train = sample(runs[runs[axis] <= limit], MOST_TRAINING, rng)
                yield from make_case("measured tables", f"{name}: {axis}", train, beyond(runs, axis, limit), rng)


def smaller(folder: Path) -> Iterator[Case]:
    """Below the smallest run."""
    rng = np.random.default_rng(1)
    for name, (axis, *_) in AXES.items():
        runs = load(folder, name)
        limit = min(4 * runs[axis].min(), np.unique(runs[axis])[-3])
        train = sample(runs[runs[axis] >= limit], MOST_TRAINING // 2, rng)
        yield from make_case("measured, smaller", f"{name}: {axis}", train, runs[runs[axis] < limit], rng)


def curves(folder: Path) -> Iterator[Case]:
    """One parameter varies; of a dense curve, 4 to 8 scales are kept."""
    rng = np.random.default_rng(2)
    for name, axes in AXES.items():
        runs = load(folder, name)
        for axis in axes:
            others = [column for column in runs.columns[:-1] if column != axis]
            groups = [group for _, group in runs.groupby(others)] if 0 < len(others) < 7 else [runs] * (not others)
            groups = [group[[axis, runs.columns[-1]]] for group in groups if group[axis].nunique() >= 4]
            for place in rng.permutation(len(groups))[:8]:
                curve = groups[place]
                for limit in cuts(curve[axis][curve[axis] > 0], 2 if len(groups) > 2 else 6):
                    known = np.unique(curve[axis][curve[axis] <= limit])
                    if len(known) > 8:
                        wanted = np.geomspace(known[0], known[-1], rng.integers(4, 9))
                        known = known[np.abs(np.log(known[:, None] / wanted)).argmin(axis=0)]
                    train = curve[curve[axis].isin(known)]
                    yield from make_case("measured curves", f"{name}: {axis}", train, beyond(curve, axis, limit), rng)


def inside(folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(3)
    for name in [*AXES, "convolution_mi250x"]:
        runs = load(folder, name)
        total = len(runs.iloc[:, :-1].drop_duplicates())
        for count in (min(40, total // 2), min(150, 2 * total // 3)):
            train = sample(runs, count, rng)
            yield from make_case("measured, inside", name, train, runs.drop(train.index), rng)


def transfers(folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(4)
    pairs = []
    for names in MACHINES:
        for old, new in zip(names, [*names[1:], names[0]], strict=True):
            runs = load(folder, new)
            pairs.append((f"{old} to {new}", load(folder, old), runs, 40 if len(runs) > 1000 else 10))
    for name, (column, count) in SLICES.items():
        parts = [part.drop(columns=column) for _, part in load(folder, name).groupby(column)]
        pairs += [(f"{name}: another {column}", parts[old], parts[new], count) for old, new in ((0, 1), (-1, 0))]
    for family, old, new, count in pairs:
        source = sample(old, MOST_SOURCE, rng)
        for few in (count, count, max(3, count // 3)):
            train = sample(new, few, rng)
            yield from make_case("transfer", family, train, new.drop(train.index), rng, source)
        shuffled = source.assign(**{source.columns[-1]: rng.permutation(source.iloc[:, -1].to_numpy())})
        train = sample(new, count, rng)
        yield from make_case("transfer, unrelated", family, train, new.drop(train.index), rng, shuffled)
