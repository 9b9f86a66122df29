"""What all estimators share: they fit a form, and the form predicts."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from perfcast.methods.common.forms import Form
from perfcast.support.arrays import Floats


class FormRegressor(RegressorMixin, BaseEstimator, ABC):
    """After `fit`, `form_` holds the whole fitted state as plain arrays."""

    form_: Form

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.form_ = self._fit_form(points, values.astype(np.float64))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return self._fitted_form()(self._points(X))

    @abstractmethod
    def _fit_form(self, x: Floats, y: Floats) -> Form: ...

    def _fitted_form(self) -> Form:
        check_is_fitted(self, "form_")
        return self.form_

    def _points(self, X: ArrayLike) -> Floats:
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
