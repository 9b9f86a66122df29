"""Carry a curve to another machine from its one smallest run there, and learn how far the two curves part.

    python benchmarks/curves/anchored.py FOLDER

FOLDER holds curves.csv. The drift that all sources teach is `DRIFT` in model/move.py.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cases import LEVEL, figures, read_curves
from transfer import pairs

import perfcast
from perfcast.api.handles import unwrapped

DRIFTS = np.arange(0.04, 0.31, 0.02).round(2)


def score_pair(old: pd.DataFrame, new: pd.DataFrame) -> list[dict[str, float]]:
    """For each drift."""
    axis, measure = new.columns
    known = new[axis] == new[axis].min()
    hidden = new[~known].groupby(axis)[measure]
    model, points = unwrapped(perfcast.fit(new[known][:1], source=old)), {axis: hidden.median().index.tolist()}
    rows = []
    for drift in DRIFTS:
        own = replace(model, move=replace(model.move, drift=drift))
        band = own.band(own.query(points), LEVEL)
        rows.append({"drift": drift, **figures(band, hidden.median().to_numpy(), hidden.last().to_numpy())})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    found = list(pairs(read_curves(parser.parse_args().folder)))
    rows = pd.DataFrame({"source": source, **row} for source, old, new in found for row in score_pair(old, new))
    scores = rows.groupby(["source", "drift"]).mean()

    def learnt(table: pd.DataFrame) -> float:
        return (table["coverage"].groupby("drift").mean() - LEVEL).abs().idxmin()

    left_out = scores.loc[[(source, learnt(scores.drop(source))) for source in rows["source"].unique()]]
    print(f"{len(found)} pairs of machines; all sources teach a drift of {learnt(scores)}. With each left out:")
    print(left_out.round(3).to_string(), left_out.mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
