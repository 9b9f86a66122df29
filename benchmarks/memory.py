"""Predict the peak memory of real studies for a larger problem, on more processes, and on fewer.

python benchmarks/memory.py memory.csv
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.optimize import nnls

import perfcast

FEWEST_KNOWN, MOST_CONFIGURATIONS, FURTHEST = 3, 60, 33
TARGETS = {"rank": "memory_per_rank", "node": "memory_per_node", "total": "total_memory"}
CUTS = {"a larger problem": ("size", 1), "more processes": ("ranks", 1), "fewer processes": ("ranks", -1)}
SET_ASIDE = 4  # sources, drawn with seed 0. Compare variants of the method on the others only.


def some(runs: pd.DataFrame, seed: int) -> pd.DataFrame:
    configuration = runs.groupby(list(runs.columns[:-1])).ngroup()
    kept = np.random.default_rng(seed).permutation(configuration.max() + 1)[:MOST_CONFIGURATIONS]
    return runs[configuration.isin(kept)]


def cuts(study: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Known and hidden runs. A cut hides a factor of 4, or of 2 in a short study, or else a quarter of the values."""
    target = TARGETS[study["scope"].iloc[0]]
    runs = study[["size", "processes", "memory_mb"]].set_axis(["size", "ranks", target], axis=1)
    runs = runs.dropna(axis=1, how="all").dropna()
    runs = runs[(runs > 0).all(axis=1)]
    for name, (axis, power) in CUTS.items():
        if axis not in runs or runs[axis].nunique() <= FEWEST_KNOWN:
            continue
        values = np.unique(x := runs[axis].astype(float) ** power)
        edges = [values[-1] / 3.9, values[-1] / 1.9, values[max(FEWEST_KNOWN, 3 * len(values) // 4) - 1]]
        enough = max(FEWEST_KNOWN, len(values) // 4)
        edge = next(below[-1] for edge in edges if len(below := values[values <= edge]) >= enough)
        known = some(runs[x <= edge], 0)
        known = known[[column for column in known if known[column].nunique() > 1 or column == target]]
        if len(hidden := runs.loc[x.between(1.05 * edge, FURTHEST * edge), known.columns]):
            yield name, known, some(hidden, 1)


def peer(known: pd.DataFrame, points: pd.DataFrame) -> np.ndarray:
    """A fixed part, a divided one, a replicated one and buffers, none negative, fitted on relative errors."""

    def terms(table: pd.DataFrame) -> np.ndarray:
        ones = np.ones(len(table))
        size, ranks = (table[name] / known[name].max() if name in known else ones for name in ("size", "ranks"))
        return np.column_stack([ones, size / ranks, size, ranks])

    return terms(points) @ nnls(terms(known) / known.iloc[:, [-1]].to_numpy(), np.ones(len(known)))[0]


def score(known: pd.DataFrame, hidden: pd.DataFrame) -> dict[str, float]:
    *params, target = known.columns
    truth = hidden.groupby(params)[target].agg(["median", "last"]).reset_index()
    table = perfcast.fit(known, target, params=params, unit="MB").predict_table(truth[params])
    return {
        "error": np.abs(np.log(table["predicted"] / truth["median"])).mean(),
        "peer": np.abs(np.log(peer(known, truth) / truth["median"])).mean(),
        "ran_out": np.mean(truth["last"] > 1.01 * table["high"]),
        "headroom": np.maximum(np.log(table["high"] / truth["last"]), 0).mean(),
    }


def by_source(cases: pd.DataFrame) -> pd.Series:
    return cases.groupby("source").mean(numeric_only=True).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    studies = pd.read_csv(sys.argv[1])
    cases = pd.DataFrame(
        {"source": source, "cut": cut, **score(known, hidden)}
        for (source, *_), study in studies.groupby(["source", "study", "scope"])
        for cut, known, hidden in cuts(study)
    )
    aside = cases["source"].isin(np.random.default_rng(0).permutation(sorted(set(studies["source"])))[:SET_ASIDE])
    parts = {"all": cases, **dict(list(cases.groupby("cut"))), "set aside": cases[aside], "the others": cases[~aside]}
    rows = {name: {"cases": len(own), **by_source(own)} for name, own in parts.items()}
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())
