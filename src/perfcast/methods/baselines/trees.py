"""The tree methods of Malakar et al., with the defaults of scikit-learn 0.19 and the XGBoost of its day."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn import ensemble, tree

from perfcast.methods.baselines.min_max import MinMaxRegressor, check_rows
from perfcast.methods.baselines.xgboost_trees import boost
from perfcast.methods.common.forest import Forest, Tree
from perfcast.methods.common.forms import Form
from perfcast.support.arrays import Floats

MOST_LEAVES = 20_000_000  # rows x trees; scikit-learn needs 2.6 GB for them


@dataclass(eq=False, repr=False)
class DecisionTreeRegressor(MinMaxRegressor):
    """`dt`: one fully grown tree."""

    random_state: int | None = 0

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        return Forest.of([Tree.of_scikit(tree.DecisionTreeRegressor(random_state=self.random_state).fit(x, y))])


@dataclass(eq=False, repr=False)
class _BaggedRegressor(MinMaxRegressor):
    _grower: ClassVar[Any]

    n_estimators: int = 1000
    random_state: int | None = 0

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        check_rows(f"A forest of {self.n_estimators:,} trees", len(y), MOST_LEAVES // max(self.n_estimators, 1))
        fitted = self._grower(self.n_estimators, random_state=self.random_state).fit(x, y)
        return Forest.of(map(Tree.of_scikit, fitted.estimators_))


class RandomForestRegressor(_BaggedRegressor):
    """`rfr`: trees on bootstrap samples."""

    _grower = ensemble.RandomForestRegressor


class ExtraTreesRegressor(_BaggedRegressor):
    """`etr`: trees with random thresholds."""

    _grower = ensemble.ExtraTreesRegressor


@dataclass(eq=False, repr=False)
class _BoostedRegressor(MinMaxRegressor):
    n_estimators: int = 100
    max_depth: int = 3
    learning_rate: float = 0.1
    random_state: int | None = 0


class GradientBoostingRegressor(_BoostedRegressor):
    """`gbr`: 100 boosted trees."""

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        stages = ensemble.GradientBoostingRegressor(**self.get_params()).fit(x, y).estimators_[:, 0]
        return Forest.of(map(Tree.of_scikit, stages), gain=self.learning_rate * len(stages), offset=float(np.mean(y)))


@dataclass(eq=False, repr=False)
class XGBoostRegressor(_BoostedRegressor):
    """`xgb`: 1,000 boosted trees with exact splits, starting from 0.5. Needs XGBoost."""

    n_estimators: int = 1000

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        settings = {"max_depth": self.max_depth, "eta": self.learning_rate, "tree_method": "exact", "base_score": 0.5}
        return boost(x, y, settings | {"seed": self.random_state or 0}, rounds=self.n_estimators)
