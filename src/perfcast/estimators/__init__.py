"""Every prediction method as a scikit-learn estimator."""

from perfcast.estimators.auto import AutoRegressor

__all__ = ["AutoRegressor"]
