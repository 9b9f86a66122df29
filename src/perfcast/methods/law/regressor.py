"""Prediction by a short law alone."""

from collections.abc import Sequence

from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.law.form import Law
from perfcast.methods.law.search import find_law
from perfcast.runs.repeats import Repeats
from perfcast.support.arrays import Floats


class LawRegressor(FormRegressor):
    """A sum of up to four terms, each a product of simple powers and logarithms of the parameters.

    Args:
        categorical: The columns that hold codes of categories.
        rate: Whether the target is a rate, which is the reciprocal of such a sum.
    """

    is_formula = True

    def __init__(self, categorical: Sequence[int] = (), rate: bool = False) -> None:
        self.categorical = categorical
        self.rate = rate

    def _fit_form(self, x: Floats, y: Floats) -> Law:
        repeats = Repeats.of(x, y)
        return find_law(repeats.points, repeats.values, self.categorical, self.rate)[0]
