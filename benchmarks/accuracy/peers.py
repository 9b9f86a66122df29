"""What a careful analyst would write with scikit-learn: a regressor on logarithms."""

import numpy as np
import pandas as pd
from cases import Case
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.linear_model import Ridge

PEERS = {
    "power law": lambda inputs: Ridge(1e-4),
    "extra trees": lambda inputs: ExtraTreesRegressor(100, random_state=0),
    "Gaussian process": lambda inputs: GaussianProcessRegressor(
        1.0 * Matern(np.ones(inputs), (1e-2, 1e3), nu=2.5) + 1.0 * DotProduct() + WhiteKernel(1e-2), normalize_y=True
    ),
}


def predictions(case: Case) -> dict[str, np.ndarray]:
    """With a source, its prediction by extra trees is both an offset and an input."""
    frames = {"train": case.train, "points": case.points, "source": case.source}
    table = pd.get_dummies(pd.concat(frames).drop(columns=case.target)).astype(float)
    table = table.apply(lambda column: np.log(column) if column.min() > 0 else column)
    seen = table.drop(index="points", level=0)
    table = (table - seen.min()) / (seen.max() - seen.min()).replace(0, 1)
    train, points, y = table.loc["train"].to_numpy(), table.loc["points"].to_numpy(), np.log(case.train[case.target])
    offset = np.zeros(len(points))
    if case.source is not None:
        known = PEERS["extra trees"](0).fit(table.loc["source"].to_numpy(), np.log(case.source[case.target]))
        before, offset = known.predict(train), known.predict(points)
        spread = np.ptp(before) or 1.0
        train, points, y = (
            np.column_stack([train, before / spread]),
            np.column_stack([points, offset / spread]),
            y - before,
        )
    return {name: np.exp(make(train.shape[1]).fit(train, y).predict(points) + offset) for name, make in PEERS.items()}
