"""The default method. docs/method.md explains it."""

from perfcast.estimators.auto.regressor import AutoRegressor

__all__ = ["AutoRegressor"]
