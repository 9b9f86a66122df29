"""Carry a curve to another machine from its 2 or 4 smallest runs there, beside scaling the old curve by a constant.

Each machine of an application takes the next one's longest curve as its source.
"""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
from cases import BAND, figures

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.methods.auto.trend import reach

MOST_PER_SOURCE = 14


def pairs(curves: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    for source, own in curves.groupby("source"):
        found = []
        for (_, _, axis, measure), runs in own.groupby(["application", "kind", "axis", "measure"]):
            longest = [
                max((curve for _, curve in machine.groupby("curve")), key=lambda curve: curve["x"].nunique())
                for _, machine in runs.groupby("machine")
            ]
            tables = [curve[["x", "y"]].set_axis([axis, measure], axis=1) for curve in longest]
            for old, new in zip(tables, [*tables[1:], tables[0]], strict=True):
                shared = new[new[axis].between(old[axis].min(), old[axis].max())]
                if len(tables) > 1 and shared[axis].nunique() > 4:
                    found.append((source, old, shared))
        yield from (found[place] for place in np.random.default_rng(0).permutation(len(found))[:MOST_PER_SOURCE])


def score_pair(old: pd.DataFrame, new: pd.DataFrame, count: int) -> dict[str, float]:
    axis, measure = new.columns
    known = new[axis] <= np.unique(new[axis])[count - 1]
    hidden = new[~known].groupby(axis)[measure]
    x, median = hidden.median().index.to_numpy(float), hidden.median().to_numpy()
    unit = "1/s" if measure == "rate" else "s"  # without it, a time that grows steeply is read as a rate
    band = unwrapped(perfcast.fit(new[known], unit=unit, source=perfcast.fit(old, unit=unit))).form.quantiles(
        x[:, None], BAND
    )
    curve, here = (np.log(runs.groupby(axis)[measure].median()) for runs in (old, new[known]))

    def there(x: np.ndarray) -> np.ndarray:
        return np.interp(np.log(x), np.log(curve.index.to_numpy(float)), curve)

    scaled = there(x) + np.mean(here - there(here.index.to_numpy(float)))
    return figures(band, median, hidden.last().to_numpy()) | {
        "constant's error": np.abs(scaled - np.log(median)).mean()
    }


def score(curves: pd.DataFrame, gains: dict[str, reach.Gains]) -> pd.DataFrame:
    rows = []
    for source, old, new in pairs(curves):
        with patch.object(reach, "LEARNT", gains[source]):
            rows += [{"runs": count, "source": source, **score_pair(old, new, count)} for count in (2, 4)]
    return pd.DataFrame(rows).groupby(["runs", "source"]).mean()
