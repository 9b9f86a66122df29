"""How well `eta` foretells a run's total from its first steps: python benchmarks/eta.py progress.csv

The file has the columns run (CASE/VARIANT), step, steps_total and elapsed_s. Every figure is a mean over cases. The
two calibrated constants are chosen without the case that they are tried on.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from perfcast.runs.time_left import Calibration, time_left
from perfcast.runs.timeline import Timeline

SHARES = (0.05, 0.1, 0.25, 0.5, 0.9)
CANDIDATES = [Calibration(*pair) for pair in product((0, 0.5, 1, 1.5, 2), (0.01, 0.015, 0.02, 0.03, 0.04, 0.06))]
LEVEL = 0.9


def scores(progress, share):
    """A row per run and calibration."""
    for name, run in progress.groupby("run"):
        steps, total = run["steps_total"].iloc[0], run["elapsed_s"].iloc[-1]
        seen = run[run["step"] <= share * steps].astype({"step": float})
        timeline = Timeline(seen["step"].tolist(), seen["elapsed_s"].tolist())
        done, elapsed = timeline.steps[-1], timeline.elapsed[-1]
        half = seen[seen["step"] >= done / 2].iloc[0]
        rate = (elapsed - half["elapsed_s"]) / (done - half["step"])
        for place, calibration in enumerate(CANDIDATES):
            left = time_left(timeline, steps, calibration)[0]
            low, middle, high = (np.log((elapsed + left.quantile(p)) / total) for p in (0.05, 0.5, 0.95))
            yield {
                "case": name.split("/")[0],
                "calibration": place,
                "proportion": abs(np.log(elapsed * steps / done / total)),
                "latter half": abs(np.log((elapsed + rate * (steps - done)) / total)),
                "error": abs(middle),
                "coverage": low <= 0 <= high,
                "width": high - low,
            }


def chosen(by_case):
    """The slowing with the least error, and then the scale whose coverage is nearest to the level."""
    means = by_case.groupby("calibration").mean()
    return means.assign(miss=(means["coverage"] - LEVEL).abs()).round(9).sort_values(["error", "miss"]).index[0]


def measure(progress, shares=SHARES):
    by_share = {
        share: pd.DataFrame(scores(progress, share)).groupby(["case", "calibration"]).mean() for share in shares
    }
    tenth = by_share[0.1]
    held_out = [(case, chosen(tenth.drop(index=case))) for case in tenth.index.unique("case")]
    table = pd.DataFrame({share: by_case.loc[held_out].mean() for share, by_case in by_share.items()}).T
    shipped = CANDIDATES.index(Calibration())
    for column in ("error", "coverage"):
        table[f"shipped {column}"] = [by_case.xs(shipped, level=1)[column].mean() for by_case in by_share.values()]
    return table.rename_axis("seen"), CANDIDATES[chosen(tenth)]


if __name__ == "__main__":
    table, calibration = measure(pd.read_csv(sys.argv[1]))
    print(table.round(4).to_string(), f"\nFrom all the cases: {calibration}")
