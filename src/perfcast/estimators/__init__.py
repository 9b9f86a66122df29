"""Every prediction method as a scikit-learn estimator."""

from perfcast.methods.auto.regressor import AutoRegressor
from perfcast.methods.baselines.classical import (
    GaussianProcessRegressor,
    LinearRegressor,
    NeighborsRegressor,
    RidgeRegressor,
    SupportVectorRegressor,
    TunedGaussianProcessRegressor,
)
from perfcast.methods.baselines.network import DeepNetworkRegressor
from perfcast.methods.baselines.trees import (
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
    XGBoostRegressor,
)
from perfcast.methods.law.regressor import LawRegressor
from perfcast.methods.polynomial.hyppo import HyppoRegressor
from perfcast.methods.polynomial.regressor import PolynomialRegressor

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
    "TunedGaussianProcessRegressor",
    "XGBoostRegressor",
]
