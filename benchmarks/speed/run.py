"""Measure perfcast's speed, each row beside its peer in the same run, on one core.

    python benchmarks/speed/run.py [DATA_FOLDER] [--extrap PYTHON] [--only WORD]

DATA_FOLDER has kripke_stampede2.csv and hsmgp.csv; without it, those rows use synthetic runs. PYTHON is that of an
environment with Extra-P, which pins an old NumPy. Times are CPU seconds. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import pandas as pd
import workloads
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.model_selection import cross_val_predict

import perfcast

HERE = Path(__file__).parent
GIGABYTE = 1e9
Row = tuple[str, bool | None]  # what was measured, and whether it meets the target


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def in_turns(ours: Callable[[], float], theirs: Callable[[], float], rounds: int) -> tuple[float, float]:
    return tuple(np.min([(ours(), theirs()) for _ in range(rounds)], axis=0))


def command_seconds(*command: object) -> float:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    return seconds(lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), children)


def in_own_process(*arguments: object) -> dict[str, float]:
    """So that its peak memory is its own."""
    command = [sys.executable, HERE / "workloads.py", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def on_logarithms(runs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    x = pd.get_dummies(runs.drop(columns="time")).astype(float)
    x = x.apply(lambda column: np.log(column) if column.min() > 0 else column)
    return ((x - x.min()) / (x.max() - x.min()).replace(0, 1)).to_numpy(), np.log(runs["time"].to_numpy())


def sample(arguments: argparse.Namespace, rows: int, name: str = "kripke_stampede2") -> pd.DataFrame:
    if arguments.data is None:
        return workloads.table(rows, 0)
    return pd.read_csv(arguments.data / f"{name}.csv").sample(rows, random_state=0)


def gaussian_process(arguments: argparse.Namespace) -> Iterator[Row]:
    """Kripke has nine settings. HSMGP has three integers and two categories, which leave the peer less to do."""
    for name in ("kripke_stampede2", "hsmgp") if arguments.data else ("synthetic",):
        for text, met in beside_the_process(sample(arguments, 600, name)):
            yield f"{name}: {text}", met


def beside_the_process(runs: pd.DataFrame) -> Iterator[Row]:
    """Fitting, then predicting with intervals; the peer gets arrays that are already encoded."""
    x, y = on_logarithms(runs)
    kernel = 1.0 * Matern(np.ones(x.shape[1]), (1e-2, 1e3), nu=2.5) + 1.0 * DotProduct() + WhiteKernel(1e-2)
    peer, models = GaussianProcessRegressor(kernel, normalize_y=True), []
    ours, theirs = seconds(lambda: models.append(perfcast.fit(runs))), seconds(lambda: peer.fit(x, y))
    yield f"fit {ours:.1f} s; scikit-learn's {theirs:.1f} s: {theirs / ours:.1f}x faster (8.7x)", theirs >= 8.7 * ours
    rng = np.random.default_rng(0)
    points = pd.DataFrame({name: rng.choice(runs[name], 100_000) for name in models[0].params})
    encoded = on_logarithms(points.assign(time=1.0))[0]
    for count, rounds, target in ((100_000, 2, 1), (1, 300, 4)):
        ours, theirs = in_turns(
            partial(seconds, partial(models[0].predict_table, points[:count])),
            partial(seconds, partial(peer.predict, encoded[:count], return_std=True)),
            rounds,
        )
        yield (
            f"{count:,} predictions {ours:.3g} s; {theirs:.3g} s: {ours / theirs:.2f} ({target})",
            ours <= target * theirs,
        )


def fit_30(arguments: argparse.Namespace) -> Iterator[Row]:
    runs, peer = sample(arguments, 30), ExtraTreesRegressor(500, random_state=0)
    x, y = on_logarithms(runs)
    ours, theirs = in_turns(
        lambda: seconds(lambda: perfcast.fit(runs)), lambda: seconds(lambda: cross_val_predict(peer, x, y, cv=5)), 3
    )
    yield f"{ours:.2f} s; five folds of 500 extra trees {theirs:.2f} s: {theirs / ours:.1f}x (1x)", ours <= theirs


def laws(arguments: argparse.Namespace) -> Iterator[Row]:
    runs = workloads.profile(1000)
    ours = seconds(lambda: perfcast.fit(runs, by="region", method="law", jobs=1))
    if arguments.extrap is None:
        yield f"{ours:.1f} s; Extra-P was not measured: pass --extrap", None
        return
    command = [arguments.extrap, HERE / "extrap_laws.py"]
    theirs = float(
        subprocess.run(command, input=runs.to_csv(index=False), text=True, capture_output=True, check=True).stdout
    )
    yield f"{ours:.1f} s; Extra-P {theirs:.0f} s: {theirs / ours:.1f}x (14x)", theirs >= 14 * ours


def cold_start(arguments: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        perfcast.fit("example:lammps").save(model := Path(folder, "m.perfcast"))
        point = ["atoms=64000", "cutoff=2.5", "steps=100", "ranks=2"]
        ours, theirs = in_turns(
            lambda: command_seconds(sys.executable, "-m", "perfcast", "predict", model, *point),
            lambda: command_seconds(sys.executable, "-c", "import pandas, sklearn.ensemble"),
            5,
        )
    yield (
        f"predict {ours:.2f} s; importing pandas and scikit-learn {theirs:.2f} s: {ours / theirs:.2f} (0.46)",
        ours <= 0.46 * theirs,
    )
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "perfcast", "--help"], capture_output=True, text=True
    )
    heavy = [name for name in ("numpy", "pandas", "scipy") if f" {name}\n" in trace.stderr]
    yield f"--help imports {', '.join(heavy) or 'no NumPy, pandas or SciPy'}", not heavy


def cold_fit(arguments: argparse.Namespace) -> Iterator[Row]:
    tables = {"2 parameters": workloads.profile(1).drop(columns="region"), "many parameters": sample(arguments, 25)}
    for name, runs in tables.items():
        with tempfile.TemporaryDirectory() as folder:
            runs.to_csv(table := Path(folder, "runs.csv"), index=False)
            point = [f"{column}={runs[column].iloc[0]}" for column in runs.columns[:-1]]
            ours, theirs = in_turns(
                partial(command_seconds, sys.executable, "-m", "perfcast", "predict", table, *point),
                partial(command_seconds, sys.executable, "-c", "import pandas"),
                5,
            )
        text = f"25 rows, {name}: {ours:.2f} s; importing pandas {theirs:.2f} s: {ours / theirs:.2f} (3)"
        yield text, ours <= 3 * theirs


def reports(arguments: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        perfcast.fit("example:lammps").save(model := Path(folder, "m.perfcast"))
        page = Path(folder, "report.html")
        ours, theirs = in_turns(
            lambda: command_seconds(sys.executable, "-m", "perfcast", "report", model, "-o", page),
            lambda: command_seconds(sys.executable, "-c", "import pandas"),
            5,
        )
        text = f"example:lammps, cold: {ours:.2f} s; importing pandas {theirs:.2f} s: {ours / theirs:.1f} (6)"
        yield text, ours <= 6 * theirs
        if arguments.data:
            models = []
            theirs = seconds(lambda: models.append(perfcast.fit(arguments.data / "kripke_stampede2.csv")))
            ours = seconds(lambda: perfcast.write_report(models[0], page))
            yield f"all of Kripke: {ours:.1f} s; its fit {theirs:.1f} s: {ours / theirs:.2f} (1)", ours <= theirs


def large_fits(arguments: argparse.Namespace) -> Iterator[Row]:
    last = {"seconds": np.inf, "error": np.inf}
    for rows in (600, 6000, 60_000, 600_000):
        now = in_own_process("fit", rows)
        text = f"{rows:,} rows: {now['seconds']:.1f} s, {now['bytes'] / GIGABYTE:.2f} GB, error {now['error']:.4f}"
        yield (
            text,
            now["seconds"] <= 10 * last["seconds"] and now["error"] < last["error"] and now["bytes"] < 2 * GIGABYTE,
        )
        last = now


def many_predictions(arguments: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        perfcast.fit(workloads.table(300, 0)).save(model := Path(folder, "m.perfcast"))
        few, many = (in_own_process("predict", points, model) for points in (100_000, 1_000_000))
    growth = many["seconds"] / few["seconds"]
    text = f"a million: {many['seconds']:.0f} s, {growth:.1f}x a tenth of them, {many['bytes'] / GIGABYTE:.2f} GB"
    yield text, growth < 12 and many["bytes"] < GIGABYTE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--extrap", type=Path)
    parser.add_argument("--only", default="", help="the rows whose name contains this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    perfcast.fit(workloads.table(12, 0))  # so that no row pays for the imports
    missed = False
    # A child's peak memory starts at its parent's, so the rows that measure memory come before the peer's 3 GB.
    for measure in (large_fits, many_predictions, gaussian_process, fit_30, laws, cold_start, cold_fit, reports):
        for text, met in measure(arguments) if arguments.only in measure.__name__ else ():
            print(f"{measure.__name__:17} {'' if met is None else 'met' if met else 'MISSED':7} {text}", flush=True)
            missed |= met is not None and not met
    sys.exit(int(missed))
