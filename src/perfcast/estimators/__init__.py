"""Every prediction method as a scikit-learn estimator."""

from perfcast.estimators.auto import AutoRegressor
from perfcast.estimators.classical import (
    GaussianProcessRegressor,
    LinearRegressor,
    NeighborsRegressor,
    RidgeRegressor,
    SupportVectorRegressor,
)
from perfcast.estimators.hyppo import HyppoRegressor
from perfcast.estimators.law import LawRegressor
from perfcast.estimators.network import DeepNetworkRegressor
from perfcast.estimators.polynomial import PolynomialRegressor
from perfcast.estimators.trees import (
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
    XGBoostRegressor,
)

__all__ = [
    "AutoRegressor",
    "DecisionTreeRegressor",
    "DeepNetworkRegressor",
    "ExtraTreesRegressor",
    "GaussianProcessRegressor",
    "GradientBoostingRegressor",
    "HyppoRegressor",
    "LawRegressor",
    "LinearRegressor",
    "NeighborsRegressor",
    "PolynomialRegressor",
    "RandomForestRegressor",
    "RidgeRegressor",
    "SupportVectorRegressor",
    "XGBoostRegressor",
]
