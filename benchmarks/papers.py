"""Rerun the studies of Malakar et al. and Bogale et al. on public data. docs/accuracy.md has the results.

    python benchmarks/papers.py DATA_FOLDER [--splits 10] [--max-rows 5000] [--output DIR]

benchmarks/README.md lists the files and where they come from. The same command resumes an interrupted run.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from synthetic_smt import smt_surface

import perfcast
from perfcast.methods.table import PAPER_METHODS

# The tables that have a process count, as the applications of Malakar et al. do.
APPLICATIONS = ["bcast_stampede2", "kripke_stampede2", "hsmgp", "relearn", "specmpi_endeavor"]
MACHINE_PAIRS = [("convolution_a100", "convolution_a4000"), ("specmpi_endeavor", "specmpi_sgi_icex")]
SURFACES = ["stencil_skylake", "relearn", "hsmgp"]


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)


def malakar(arguments: argparse.Namespace) -> None:
    def run(study: str, names: list[str], **options: object) -> pd.DataFrame:
        settings = {"methods": PAPER_METHODS, "splits": arguments.splits, "max_rows": arguments.max_rows} | options
        journal = arguments.output / f"{study}-{names[0]}.jsonl"
        data = {name: arguments.data / f"{name}.csv" for name in names}
        return perfcast.compare(data, study=study, journal=journal, **settings).fits.query("status == 'ok'")

    fits = run("splits", APPLICATIONS, methods=[*PAPER_METHODS, "gp-tuned"])
    show(
        "20/80 splits, with and without features: medians",
        fits.pivot_table(["medape", "r2"], "method", "features", "median"),
    )
    show(
        "The same: R² by application", fits.query("features == 'off'").pivot_table("r2", "method", "dataset", "median")
    )
    fits = run("size", APPLICATIONS[:3])
    show("Training size: median R²", fits.pivot_table("r2", "method", "train_share", "median"))
    fits = run("time", APPLICATIONS, splits=1)
    show(
        "Seconds per point: medians",
        fits.groupby("method")[["train_seconds_per_point", "predict_seconds_per_point"]].median(),
    )
    fits = pd.concat(run("transfer", list(pair), methods=None, max_rows=0) for pair in MACHINE_PAIRS)
    show("Transfer: medians", fits.pivot_table(["medape", "r2"], ["source", "dataset"], "method", "median"))
    fits = run("extrapolation", APPLICATIONS)
    show("Extrapolation: R²", fits.pivot_table("r2", ["method", "features"], "dataset"))


def bogale(arguments: argparse.Namespace) -> None:
    for name, runs in (
        {"synthetic_smt": smt_surface()} | {name: arguments.data / f"{name}.csv" for name in SURFACES}
    ).items():
        study = perfcast.surrogate(runs)
        show(f"{name}: by degree", study.degrees)
        show(f"{name}: polynomial against kNN", study.comparison)
    monomials = perfcast.surrogate(smt_surface(), basis="monomial")
    show("synthetic_smt: by degree, with the paper's monomials", monomials.degrees)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--max-rows", type=int, default=5000)
    parser.add_argument("--output", type=Path, default=Path("build/papers"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    bogale(arguments)
    malakar(arguments)
