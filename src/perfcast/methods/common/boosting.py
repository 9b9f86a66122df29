"""XGBoost's trees as a forest of plain arrays."""

import json
from typing import Any

import numpy as np

from perfcast.methods.common.forest import Forest, Tree
from perfcast.support.arrays import Floats

PATIENCE = 20  # rounds without a gain


def boost(
    x: Floats, y: Floats, settings: dict[str, Any], *, rounds: int, stopping: tuple[Floats, Floats] | None = None
) -> Forest:
    """Train on one thread. `settings` must give `base_score`; `stopping` is data that ends the training early."""
    import xgboost

    booster = xgboost.train(
        settings | {"nthread": 1},
        xgboost.DMatrix(x, y, nthread=1),
        rounds,
        evals=[(xgboost.DMatrix(*stopping, nthread=1), "stopping")] if stopping else None,
        early_stopping_rounds=PATIENCE if stopping else None,
        verbose_eval=False,
    )
    if stopping:
        booster = booster[: booster.best_iteration + 1]
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return Forest.of(map(_tree, trees), gain=len(trees), offset=settings["base_score"])


def _tree(tree: dict[str, Any]) -> Tree:
    numbers = np.array(tree["split_conditions"], dtype=np.float32)  # a threshold, or a leaf's value
    just_below = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost goes left on <, a Forest on <=
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    return Tree(np.array(tree["split_indices"]), just_below, left, right, numbers)
