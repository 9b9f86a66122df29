"""Score `walltime` and `check` on public measurements.

    python benchmarks/scheduling.py DATA_FOLDER

walltime: fit at most 100 configurations, and ask for a limit for 200 other runs, at random or beyond the data.
Limits are taken before rounding up to minutes, since most of these runs last seconds.
check: fit half of SPARTA's repeats, and check 200 nights of one other repeat of each configuration.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import perfcast

AXES = {
    "bcast_stampede2": "nodes",
    "hsmgp": "cores",
    "kripke_stampede2": "groups",
    "lammps_clouds": "nodes",
    "opensbli_archer2": "nodes",
    "rajaperf_h100": "problem_size",
    "relearn": "ranks",
    "specmpi_endeavor": "ranks",
    "specmpi_sgi_icex": "ranks",
    "syr2k": "tile3",
}


def limits(runs: pd.DataFrame, axis: str, beyond: bool) -> dict[str, float]:
    ids = runs.groupby(list(runs.columns[:-1])).ngroup()
    offered = ids[runs[axis] <= runs[axis].max() / 3] if beyond else ids
    chosen = offered.drop_duplicates().sample(frac=1 if beyond else 0.6, random_state=0)[:100]
    train, test = runs[ids.isin(chosen)], runs[~ids.isin(offered if beyond else chosen)]
    for name in runs.select_dtypes(exclude="number"):
        test = test[test[name].isin(train[name])]
    test, model = test.sample(frac=1, random_state=0)[:200], perfcast.fit(train, "time", unit="s")
    asked = [perfcast.walltime(model, test[place : place + 1]) for place in range(len(test))]
    rules = {"perfcast": [a.quantile + a.margin for a in asked], "twice": [2 * a.predicted for a in asked]}
    scores = {}
    for rule, limit in rules.items():
        ratio = np.array(limit) / test["time"].to_numpy()
        scores[f"{rule}: killed"], scores[f"{rule}: over-requested"] = np.mean(ratio < 1), np.median(ratio - 1)
    return scores


def alarms(runs: pd.DataFrame, slowdown: float) -> float:
    """The share of nights with an alarm, when one configuration is this much slower."""
    runs, rng = runs.sample(frac=1, random_state=0), np.random.default_rng(0)
    keys = list(runs.columns[:-1])
    old = runs.groupby(keys).cumcount() % 2 == 0
    model, found = perfcast.fit(runs[old]), []
    for night in range(200):
        new = runs[~old].groupby(keys).sample(1, random_state=night)
        new.iloc[rng.integers(len(new)), -1] /= 1 + slowdown
        found.append(len(perfcast.check(model, new)) > 0)
    return float(np.mean(found))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    sparta = pd.read_csv(folder / "sparta_crossroads.csv")
    print("Nights with an alarm, by slowdown:", {share: alarms(sparta, share) for share in (0, 0.05, 0.1, 0.2)})
    for beyond in (False, True):
        rows = {name: limits(pd.read_csv(folder / f"{name}.csv").dropna(), axis, beyond) for name, axis in AXES.items()}
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        print(f"\n{'Beyond' if beyond else 'Within'} the data\n{table.round(3).to_string()}")
