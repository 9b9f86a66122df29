"""Synthetic runs for run.py, and the work that it measures in a process of its own."""

import json
import resource
import sys
import time
import warnings

import numpy as np
import pandas as pd

import perfcast


def table(rows: int, seed: int, noise: float = 0.03) -> pd.DataFrame:
    """Six parameters, with a cache cliff, a rough response to the tile, and load imbalance."""
    rng = np.random.default_rng(seed)
    ranks, size = (np.exp(rng.uniform(*np.log(span), rows)).round() for span in ((1, 1024), (1e4, 1e8)))
    tile, threads, order = rng.integers(1, 65, rows), 2 ** rng.integers(0, 5, rows), rng.integers(1, 7, rows)
    solver = rng.integers(0, 4, rows)
    work = size / ranks * order**1.5 / threads**0.85 * np.where(size / ranks * order > 3e5, 1.6, 1)
    fit_of_tile = 1 + 0.25 * (tile % 8 != 0) + 0.15 * np.sin(tile * (solver + 1) / 5 + order)
    imbalance = np.ceil(ranks / 48) * 48 / (ranks + 24)
    seconds = 1e-5 * work * fit_of_tile * imbalance + 0.02 * (1 + solver) * np.log2(2 * ranks)
    columns = {"ranks": ranks, "size": size, "tile": tile, "threads": threads, "order": order}
    runs = pd.DataFrame(columns).assign(solver=np.array(["cg", "gmres", "amg", "bicg"])[solver])
    return runs.assign(time=seconds * rng.lognormal(0, noise, rows))


def profile(regions: int) -> pd.DataFrame:
    """25 points for each region. The laws rise with the ranks, so that Extra-P's default terms can follow them."""
    rng = np.random.default_rng(0)
    ranks, size = (axis.ravel() for axis in np.meshgrid(2.0 ** np.arange(5, 10), 1000.0 * np.arange(1, 6)))
    growths = [np.log2(ranks), np.sqrt(ranks), ranks]
    parts = []
    for region in range(regions):
        work, growth = (size / 1000) ** rng.choice([1, 1.5, 2]), growths[rng.integers(3)]
        law = 1 + (work * growth if region % 2 else work + growth / growth.mean())
        times = rng.uniform(0.1, 10) * law * rng.lognormal(0, 0.02, len(law))
        parts.append(
            pd.DataFrame(
                {"region": f"main/r{region}" if region else "main", "ranks": ranks, "size": size, "time": times}
            )
        )
    return pd.concat(parts, ignore_index=True)


def timed_fit(rows: int) -> dict[str, float]:
    runs, test, fit = table(rows, 0), table(5000, 1, noise=0), perfcast.fit
    start = time.process_time()
    model = fit(runs)
    seconds = time.process_time() - start
    return {"seconds": seconds, "error": np.abs(np.log(model.predict(test) / test["time"])).mean()}


def timed_predictions(points: int, path: str) -> dict[str, float]:
    model, test = perfcast.load(path), table(points, 1)
    start = time.process_time()
    model.predict_table(test)
    return {"seconds": time.process_time() - start}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    work, count, *rest = sys.argv[1:]
    result = {"fit": timed_fit, "predict": timed_predictions}[work](int(count), *rest)
    unit = 1 if sys.platform == "darwin" else 1024
    print(json.dumps(result | {"bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit}))
