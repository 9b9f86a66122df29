"""The preprocessing that Malakar et al. give every method."""

from abc import abstractmethod

from perfcast.methods.common.encoding import Affine
from perfcast.methods.common.forms import Chain, Form
from perfcast.methods.common.regressor import FormRegressor
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option


class MinMaxRegressor(FormRegressor):
    """Scales each input and the output to 0 … 1 by the training rows, and the prediction back."""

    def _fit_form(self, x: Floats, y: Floats) -> Form:
        inputs, output = self._input_scaling(x), Affine.min_max(y)
        return Chain([inputs, self._fit_scaled(inputs(x), output(y)), output.inverse])

    def _input_scaling(self, x: Floats) -> Form:
        return Affine.min_max(x)

    @abstractmethod
    def _fit_scaled(self, x: Floats, y: Floats) -> Form: ...


def check_rows(method: str, rows: int, most: int) -> None:
    if rows > most:
        raise PerfcastError(
            f"{method} would need too much memory for {rows:,} rows; its limit is {most:,}. "
            f"Use fewer rows ({option('where')}), or another method."
        )
