"""Prediction by a short law alone."""

from collections.abc import Sequence

from perfcast.methods.common.forecaster import MethodFit
from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.law.form import Law
from perfcast.methods.law.search import find_law
from perfcast.runs.repeats import Repeats
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats


class LawRegressor(FormRegressor):
    """A sum of up to four terms, each a product of simple powers and logarithms of the parameters.

    Args:
        categorical: The columns that hold codes of categories.
        rate: Whether the target is a rate, which is the reciprocal of such a sum.
        steps: The columns that count steps, which the target is expected to be linear in.
    """

    is_formula = True

    def __init__(self, categorical: Sequence[int] = (), rate: bool = False, steps: Sequence[int] = ()) -> None:
        self.categorical = categorical
        self.rate = rate
        self.steps = steps

    def fit_validated(self, x: Floats, y: Floats, schema: Schema, seed: int) -> MethodFit:
        self.steps = schema.step_columns
        return super().fit_validated(x, y, schema, seed)

    def _fit_form(self, x: Floats, y: Floats) -> Law:
        repeats = Repeats.of(x, y)
        return find_law(repeats.points, repeats.values, self.categorical, self.rate, self.steps)[0]
