"""What all estimators share: they fit a form, and the form predicts."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from perfcast.methods.common.calibration import with_band
from perfcast.methods.common.encoding import OneHot
from perfcast.methods.common.forecaster import MethodFit
from perfcast.methods.common.forms import Chain, Form
from perfcast.methods.common.sample import folds
from perfcast.runs.repeats import Repeats
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note, announce

FOLDS = 5
ENOUGH_CHECKED = 1000  # configurations; further folds would cost time and add nothing


class FormRegressor(RegressorMixin, BaseEstimator, ABC):
    """After `fit`, `form_` holds the whole fitted state as plain arrays."""

    is_formula: ClassVar[bool] = False
    form_: Form
    notes_: list[Note]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        announce(self.train(X, y).notes_)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "form_")
        return self.form_(np.asarray(validate_data(self, X, dtype=np.float64, reset=False)))

    def train(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`fit`, with its notes left in `notes_`."""
        points, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.notes_ = []
        self.form_ = self._fit_form(points, values.astype(np.float64))
        return self

    def train_copy(self, x: Floats, y: Floats, categorical: tuple[int, ...]) -> tuple[Form, Self]:
        """On one-hot categories, unless the estimator knows what categories are."""
        copy = clone(self)
        with threadpool_limits(1):
            if "categorical" in copy.get_params():
                return copy.train(x, y).form_, copy
            encoding = OneHot.of(x, categorical)
            return Chain([encoding, copy.train(encoding(x), y).form_]), copy

    def fit_validated(self, x: Floats, y: Floats, schema: Schema, seed: int) -> MethodFit:
        """With intervals from cross-validation, for a method that has none of its own."""
        categorical = schema.category_columns
        form, fitted = self.train_copy(x, y, categorical)
        repeats, held_out, checked = Repeats.of(x, y), np.full(len(y), np.nan), 0
        for configurations in folds(len(repeats.values), FOLDS, np.random.default_rng(seed)):
            hidden = configurations[repeats.owner]
            try:
                held_out[hidden] = self.train_copy(x[~hidden], y[~hidden], categorical)[0](x[hidden])
            except PerfcastError as error:
                raise PerfcastError(f"With a fifth of the runs held out for validation: {error}") from error
            if (checked := checked + int(configurations.sum())) >= ENOUGH_CHECKED:
                break
        banded = with_band(form, x, y, held_out, checked, schema, is_formula=self.is_formula)
        return MethodFit(banded, held_out, fitted.notes_, form if self.is_formula else None)

    @abstractmethod
    def _fit_form(self, x: Floats, y: Floats) -> Form: ...
