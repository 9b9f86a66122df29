"""XGBoost's trees as a forest of plain arrays."""

import json
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from perfcast.methods.common.forest import Forest, Tree
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, optional_import


def boost(x: Floats, y: Floats, settings: dict[str, Any], *, rounds: int) -> Forest:
    """Train on one thread. `settings` must give `base_score`."""
    xgboost = _load()
    booster = xgboost.train(settings | {"nthread": 1}, xgboost.DMatrix(x, y, nthread=1), rounds)
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return Forest.of(map(_tree, trees), gain=len(trees), offset=settings["base_score"])


def _load() -> Any:
    if find_spec("xgboost") is None:
        return optional_import("xgboost", "xgboost", "xgb")
    try:
        import xgboost
        import xgboost.core  # an uninstall may leave an empty folder, which imports
    except (ImportError, OSError, ValueError) as error:  # a ValueError if its library is missing, or another release's
        cause = " ".join(str(error).split())[:200].rstrip(".")
        libomp = "`brew install libomp`, or " if sys.platform == "darwin" else ""
        raise PerfcastError(
            f"xgb needs XGBoost, which does not load: {cause}. Run {libomp}`pip install --force-reinstall --no-deps "
            "xgboost`. No other method needs it."
        ) from error
    return xgboost


def _tree(tree: dict[str, Any]) -> Tree:
    numbers = np.array(tree["split_conditions"], dtype=np.float32)  # a threshold, or a leaf's value
    just_below = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost goes left on <, a Forest on <=
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    return Tree(np.array(tree["split_indices"]), just_below, left, right, numbers)
