"""Score perfcast beside three peers on synthetic laws and, given a data folder, on cuts of public measurements.

    python benchmarks/accuracy/run.py [DATA_FOLDER] [--only WORD] [--families]

`error` is the mean of |ln(predicted / truth)|. `vs` columns are perfcast's error over a peer's, below 1 being better;
`vs best` takes the best peer of each family in hindsight. All are geometric means over families.
"""

import argparse
import warnings
from contextlib import suppress
from pathlib import Path

import measured
import numpy as np
import pandas as pd
import peers
import synthetic
from cases import Case
from joblib import Parallel, delayed

import perfcast

SOURCES: dict[str, perfcast.Model] = {}


def all_cases(folder: Path | None) -> list[Case]:
    cases = [*synthetic.curves(20), *synthetic.tables(10)]
    for make in (
        (measured.curves, measured.tables, measured.smaller, measured.inside, measured.transfers) if folder else ()
    ):
        cases += make(folder)
    return cases


def source_model(runs: pd.DataFrame, target: str) -> perfcast.Model:
    """Several cases share a source."""
    key = runs.to_csv()
    if key not in SOURCES:
        SOURCES[key] = perfcast.fit(runs, target)
    return SOURCES[key]


def score(case: Case) -> dict[str, object]:
    warnings.simplefilter("ignore")
    source = None if case.source is None else source_model(case.source, case.target)
    table = perfcast.fit(case.train, case.target, source=source).predict_table(case.points)
    errors = {name: case.error(predicted) for name, predicted in peers.predictions(case).items()}
    if case.source is not None:
        with suppress(perfcast.PerfcastError):  # alone, it may never have seen a category
            errors["no source"] = case.error(perfcast.fit(case.train, case.target).predict(case.points))
            errors["with source"] = case.error(table["predicted"].to_numpy())
    return errors | {
        "kind": case.kind,
        "family": case.family,
        "error": case.error(table["predicted"].to_numpy()),
        "coverage": np.mean((table["low"] <= case.one_run) & (case.one_run <= table["high"])),
        "width": np.median(np.log(table["high"] / table["low"])),
    }


def by_family(scores: pd.DataFrame) -> pd.DataFrame:
    groups = scores.groupby(["kind", "family"], sort=False)
    means = groups.mean()
    table = pd.DataFrame({"cases": groups.size(), "error": means["error"]})
    for name in peers.PEERS:
        table[f"vs {name}"] = means["error"] / means[name]
    table["vs best"] = table.filter(like="vs ").max(axis=1)
    if "no source" in means:
        table["vs no source"] = means["with source"] / means["no source"]
    return table.assign(coverage=means["coverage"], width_per_error=means["width"] / means["error"])


def by_kind(families: pd.DataFrame) -> pd.DataFrame:
    groups = families.groupby("kind", sort=False)
    ratios = np.exp(np.log(families.filter(regex="^vs |^error")).groupby("kind", sort=False).mean())
    extras = {"cases": "sum", "vs best": "max", "coverage": "mean", "width_per_error": "median"}
    return ratios.join(groups.agg(extras).rename(columns={"vs best": "worst"}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", default="", help="the kinds whose name contains this")
    parser.add_argument("--families", action="store_true", help="also print a row per family")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    cases = [case for case in all_cases(arguments.data) if arguments.only in case.kind]
    families = by_family(pd.DataFrame(Parallel(arguments.jobs)(map(delayed(score), cases))))
    if arguments.families:
        print(families.round(3).to_string(), end="\n\n")
    print(by_kind(families).round(3).to_string())
