"""Score `walltime` and `check` on public measurements.

    python benchmarks/scheduling.py DATA_FOLDER

walltime: fit at most 100 configurations, and ask for a limit for 200 other runs, at random or beyond the data.
Limits are taken before rounding up to minutes, since most of these runs last seconds.
check: fit half of SPARTA's repeats, and check 40 nights of one other repeat of each configuration; 5 times.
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


def alarms(runs: pd.DataFrame) -> pd.Series:
    """The share of nights with an alarm, when one configuration or all of them are slower."""
    keys, rng, nights = list(runs.columns[:-1]), np.random.default_rng(0), []
    for seed in range(5):
        runs = runs.sample(frac=1, random_state=seed)
        old = runs.groupby(keys).cumcount() % 2 == 0
        model = perfcast.fit(runs[old])
        for _ in range(40):
            new = runs[~old].groupby(keys).sample(1, random_state=rng)
            one = np.arange(len(new)) == rng.integers(len(new))
            cases = {"unchanged": 0, "one by 5%": 0.05 * one, "one by 10%": 0.1 * one, "all by 2%": 0.02}
            slowed = {name: new.assign(fom=new["fom"] / (1 + share)) for name, share in cases.items()}
            nights.append({name: len(perfcast.check(model, night)) > 0 for name, night in slowed.items()})
    return pd.DataFrame(nights).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    sparta = pd.read_csv(folder / "sparta_crossroads.csv")
    print(f"Nights with an alarm, by slowdown\n{alarms(sparta).to_string()}")
    for beyond in (False, True):
        rows = {name: limits(pd.read_csv(folder / f"{name}.csv").dropna(), axis, beyond) for name, axis in AXES.items()}
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        print(f"\n{'Beyond' if beyond else 'Within'} the data\n{table.round(3).to_string()}")
