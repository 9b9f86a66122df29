"""Where the runs disagree with each other: repeats of one configuration, or a single run with its neighbours."""

import numpy as np
import pandas as pd

from perfcast.model.findings import ODD_RATIO
from perfcast.model.model import FittedModel
from perfcast.runs.dataset import Dataset
from perfcast.support.arrays import Floats, row_places


def extremes(dataset: Dataset) -> Floats:
    """(2, configurations): the least and the most that a run gave."""
    by_configuration = dataset.successes[dataset.schema.target].astype(float).groupby(dataset.repeats.owner)
    return np.array([by_configuration.min(), by_configuration.max()])


def disagreements(model: FittedModel) -> pd.Series:
    """A clause under the place of each such configuration, the worst first."""
    if model.move:
        return pd.Series([], dtype=str)
    repeats, amount, found = model.dataset.repeats, model.schema.metric.display, {}
    if odd := model.set_aside:
        for place, measured, others in zip(
            row_places(odd.points, repeats.points), odd.measured, odd.predicted, strict=True
        ):
            text = f"the one run gave {amount(measured)}, where the others suggest {amount(others)}"
            found[place] = max(measured / others, others / measured), text
    least, most = extremes(model.dataset)
    has_outlier = np.bincount(repeats.owner, repeats.outliers) > 0
    for place in np.flatnonzero((least > 0) & ((most > ODD_RATIO * least) | has_outlier)):
        between = "and" if repeats.counts[place] == 2 else "to"
        text = f"{repeats.counts[place]} runs gave {amount(least[place])} {between} {amount(most[place])}"
        found[place] = most[place] / least[place], text
    return pd.Series({place: found[place][1] for place in sorted(found, key=lambda own: -found[own][0])}, dtype=str)
