"""Measured scaling curves, cut into what is known and what is hidden."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

NEAREST, FARTHEST = 1.4, 33.0  # times beyond the known runs, for a hidden run to be scored
SYNTHETIC = "synthetic"
LEVEL = 0.9
BAND = np.array([0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2])


@dataclass(frozen=True)
class Cut:
    source: str
    curve: str
    kind: str
    known: pd.DataFrame  # the axis, then `time` or `rate`
    x: np.ndarray
    median: np.ndarray  # of each hidden point's repeats
    one_run: np.ndarray
    is_scored: bool

    def by_ruler(self) -> np.ndarray:
        """The peer: from the last run, along the line through the last three on logarithmic axes."""
        last = self.known.groupby(self.known.columns[0]).median().tail(3)
        x, y = np.log(last.index.to_numpy(float)), np.log(last.to_numpy().ravel())
        return np.exp(y[-1] + np.polyfit(x, y, 1)[0] * (np.log(self.x) - x[-1]))


def read_curves(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "curves.csv")


def cuts(curves: pd.DataFrame, extra_per_source: int = 0) -> Iterator[Cut]:
    """Each curve cut 4 and 16 times below its largest run (2 times, if it is short), and at random for training."""
    rng, counts = np.random.default_rng(0), curves.groupby("source")["curve"].nunique()
    for (source, curve), runs in curves.groupby(["source", "curve"], sort=False):
        scales, first = np.unique(runs["x"]), runs.iloc[0]
        below = {factor: int((scales <= scales[-1] / factor).sum()) for factor in (1.9, 3.9, 15.9)}
        ends = {below[factor] for factor in (3.9, 15.9) if below[factor] >= 4} or {below[1.9]}
        scored = [(0, end) for end in sorted(ends) if end >= 4]
        windows = {(start, end) for end in range(3, len(scales)) for start in (0, max(end - 4, 0), max(end - 6, 0))}
        others = sorted(windows - set(scored))
        extra = int(np.clip(extra_per_source / counts[source], 1, 10)) if extra_per_source else 0
        for start, end in scored + [others[place] for place in rng.permutation(len(others))[:extra]]:
            edge = scales[end - 1]
            hidden = runs[(runs["x"] > edge) & (runs["x"] <= FARTHEST * edge)].groupby("x")["y"]
            known = runs.loc[runs["x"].between(scales[start], edge), ["x", "y"]]
            if len(median := hidden.median()):
                yield Cut(
                    source,
                    curve,
                    first["kind"],
                    known.set_axis([first["axis"], first["measure"]], axis=1),
                    median.index.to_numpy(float),
                    median.to_numpy(),
                    hidden.last().to_numpy(),
                    (start, end) in scored and median.index.max() >= NEAREST * edge,
                )


def figures(band: np.ndarray, median: np.ndarray, one_run: np.ndarray) -> dict[str, float]:
    """`band` has a row of predicted, low and high for each point."""
    (predicted, low, high), run = np.log(band).T, np.log(one_run)
    outside = np.maximum(low - run, 0) + np.maximum(run - high, 0)
    return {
        "error": np.abs(predicted - np.log(median)).mean(),
        "coverage": np.mean(outside == 0),
        "interval_score": np.mean(high - low + 2 / (1 - LEVEL) * outside),
    }


def smooth_cuts(count: int) -> Iterator[Cut]:
    """Synthetic, for training only: long curves on one law, of which the measured ones have too few to learn from.

    Each has bent already, and beyond the known runs its slope drifts a little. Whether ideal scaling goes on is left
    to the measured curves.
    """
    rng = np.random.default_rng(0)
    for place in range(count):
        known, kind = rng.integers(7, 11), rng.choice(["strong", "strong", "weak", "size"])
        x = 2.0 ** np.arange(known + 4)
        relative, growth = x / x[known - 1], rng.choice([0, 0.25, 0.5, 1])
        main, overhead = {"strong": (1 / relative, relative**growth), "weak": (1, np.log(2 * x) / np.log(x[-1]))}.get(
            kind, (relative ** rng.choice([1, 1.5, 2]), 0.02)
        )
        drift = np.maximum(relative, 1) ** (0.07 * rng.standard_t(4))
        y = (main + np.exp(rng.uniform(0, 3)) * overhead) * drift * rng.lognormal(0, rng.uniform(0.002, 0.012), len(x))
        runs = pd.DataFrame({"size" if kind == "size" else "ranks": x[:known], "time": y[:known]})
        yield Cut(SYNTHETIC, str(place), kind, runs, x[known:], y[known:], y[known:], is_scored=False)
