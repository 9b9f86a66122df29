"""The linear, instance-based and kernel methods of Malakar et al., with the defaults of scikit-learn 0.19."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import gaussian_process, linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from perfcast.methods.baselines.forms import Neighbours, RadialExpansion
from perfcast.methods.baselines.min_max import MinMaxRegressor, check_rows
from perfcast.methods.common.encoding import Affine
from perfcast.methods.common.forms import Chain, Form, Linear
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError

MOST_PROCESS_ROWS = 10_000  # its kernel matrix and the factor take 1.6 GB
MOST_TUNED_CELLS = (
    50_000_000  # of the kernel's gradient, rows x rows x hyperparameters: 400 MB for each of a few copies
)


class LinearRegressor(MinMaxRegressor):
    """`lm`: least squares."""

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        return _linear(linear_model.LinearRegression().fit(x, y))


@dataclass(eq=False, repr=False)
class RidgeRegressor(MinMaxRegressor):
    """`rg`: least squares with a penalty on the coefficients."""

    alpha: float = 1.0

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        return _linear(linear_model.Ridge(self.alpha).fit(x, y))


@dataclass(eq=False, repr=False)
class NeighborsRegressor(MinMaxRegressor):
    """`knn`: the mean of the nearest rows."""

    n_neighbors: int = 5

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        if not 1 <= self.n_neighbors <= len(y):
            raise PerfcastError(
                f"knn cannot take {self.n_neighbors} neighbours from {len(y)} sample(s). Use more runs."
            )
        return Neighbours(x, y, self.n_neighbors)


@dataclass(eq=False, repr=False)
class SupportVectorRegressor(MinMaxRegressor):
    """`svm`: with a radial kernel, whose `gamma` is one over the number of inputs."""

    C: float = 1.0
    epsilon: float = 0.1

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        fitted = svm.SVR(C=self.C, epsilon=self.epsilon, gamma="auto").fit(x, y)
        return RadialExpansion(
            fitted.support_vectors_, fitted.dual_coef_[0], 1 / x.shape[1], float(fitted.intercept_[0])
        )


@dataclass(eq=False, repr=False)
class GaussianProcessRegressor(MinMaxRegressor):
    """`gp`: with a fixed radial kernel of length 1, and next to no noise."""

    alpha: float = 1e-10

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        check_rows("gp", len(y), MOST_PROCESS_ROWS)
        try:
            fitted = gaussian_process.GaussianProcessRegressor(RBF(1.0, "fixed"), alpha=self.alpha).fit(x, y)
        except np.linalg.LinAlgError as error:
            raise PerfcastError("gp's kernel matrix is singular on these runs. Use another method.") from error
        return RadialExpansion(x, fitted.alpha_, gamma=0.5)


@dataclass(eq=False, repr=False)
class TunedGaussianProcessRegressor(MinMaxRegressor):
    """`gp-tuned`: `gp` as the paper describes it. The likelihood sets the amplitude, noise and each input's length."""

    optimizer: str | None = "fmin_l_bfgs_b"

    def _fit_scaled(self, x: Floats, y: Floats) -> Form:
        check_rows("gp-tuned", len(y), math.isqrt(MOST_TUNED_CELLS // (x.shape[1] + 2)))
        kernel = ConstantKernel() * RBF(np.ones(x.shape[1])) + WhiteKernel(0.01, (1e-8, 1))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # runs without noise end at a bound, and rightly
            fitted = gaussian_process.GaussianProcessRegressor(kernel, optimizer=self.optimizer).fit(x, y)
        amplitude, *lengths, _ = np.exp(fitted.kernel_.theta)
        stretch = Affine(1 / np.array(lengths), np.zeros(x.shape[1]))
        return Chain([stretch, RadialExpansion(stretch(x), amplitude * fitted.alpha_, gamma=0.5)])


def _linear(fitted: Any) -> Linear:
    return Linear(fitted.coef_, float(fitted.intercept_))
