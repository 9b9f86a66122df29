"""The fitted model that users hold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.methods.auto.form import Forecaster
from perfcast.methods.law.form import Law, UserFormula
from perfcast.methods.law.text import law_text
from perfcast.methods.transfer.record import Transfer
from perfcast.model import findings, notebook, summary, timeouts
from perfcast.model.reach import Query
from perfcast.model.validation import Validation
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Points, Schema
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, warn
from perfcast.support.files import PathLike
from perfcast.support.text import Line, as_text, listing

DEFAULT_LEVEL = 0.9


def check_level(level: float) -> None:
    if not isinstance(level, int | float | np.floating) or not 0 < level < 1 - 1e-9:
        raise PerfcastError(f"The level must lie between 0 and 1, such as 0.9 for a 90% interval, not {level!r}.")


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `perfcast.fit` and `perfcast.load` return. Points are a DataFrame or a dict of lists."""

    dataset: Dataset
    method: str
    seed: int
    form: Forecaster
    validation: Validation
    importance: dict[str, float]  # each parameter's share of the variation
    transfer: Transfer | None = None
    formula: Law | UserFormula | None = None
    formula_medape: float = float("nan")

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @property
    def target(self) -> str:
        return self.schema.target

    @property
    def params(self) -> list[str]:
        return self.schema.names

    @property
    def unit(self) -> str | None:
        return self.schema.unit

    @property
    def runs(self) -> pd.DataFrame:
        """The runs that the model was given, failed ones included."""
        return self.dataset.runs.copy()

    @property
    def law(self) -> str | None:
        """A short formula for the target. The default method's predictions do not come from it."""
        return law_text(self.formula, self.schema) if self.formula else None

    @property
    def cliffs(self) -> list[findings.Jump]:
        """Where the target changes abruptly. Each has `parameter`, `below`, `above` and a relative `change`."""
        return findings.jumps(self.form, self.schema)

    @property
    def backtests(self) -> list[findings.Hindsight]:
        """How well hidden runs were predicted. Each has `parameter`, `known_up_to`, `factor` and a relative `error`."""
        return findings.backtests(self.form, self.schema)

    def predict(self, points: Points) -> Floats:
        """The typical (median) value of the target at each point. Warns of points beyond the data."""
        query = self._query(points)
        predicted = self.form(query.x)
        self._check(query, predicted)
        return predicted

    def predict_interval(self, points: Points, level: float = DEFAULT_LEVEL) -> tuple[Floats, Floats]:
        """The bounds between which one new run lands with probability `level`."""
        query = self._query(points)
        _, low, high = self._band(query, level).T
        return low, high

    def predict_table(self, points: Points, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The parameters, then `predicted`, `low`, `high` and `beyond`: how many times outside the measured range."""
        query = self._query(points)
        results = pd.DataFrame(self._band(query, level), columns=["predicted", "low", "high"]).assign(
            beyond=query.beyond
        )
        settings = query.settings.rename(columns=lambda name: f"{name}_parameter" if name in results else name)
        return pd.concat([settings, results], axis=1)

    def save(self, path: PathLike) -> None:
        """Write the model file, atomically."""
        from perfcast.storage.file import save

        save(self, path)

    def describe(self) -> list[Line]:
        """The summary that `print` shows, as pairs of a heading and a text."""
        return summary.describe_model(self)

    def __str__(self) -> str:
        return as_text(self.describe())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return notebook.as_html(self.describe())

    def _query(self, points: Points) -> Query:
        query = Query.of(self.dataset, points)
        query.warn(self.backtests)
        for name, levels in (self.transfer.borrowed_levels if self.transfer else {}).items():
            if asked := sorted(set(levels) & set(query.settings[name])):
                warn(f"{name}={listing(asked)} ran only on the source machine; one run here would check it.")
        return query

    def _band(self, query: Query, level: float) -> Floats:
        """By point: the prediction, and the interval's ends."""
        check_level(level)
        band = self.form.quantiles(query.x, np.array([0.5, (1 - level) / 2, (1 + level) / 2]))
        band[:, 2] = np.maximum(band[:, 2], self._check(query, band[:, 0]))
        return query.widen(band)

    def _check(self, query: Query, predicted: Floats) -> Floats:
        """Warn of what the runs contradict. Returns the time-outs that exceed the predictions, and else -inf."""
        if np.any(predicted <= 0) and self.dataset.runs[self.target].min() > 0:
            warn(f"{self.method} predicts a {self.target} of zero or less, so it does not suit these points; use auto.")
        floors = timeouts.floors(self.dataset, query.x)
        contradicted = floors > np.maximum(predicted, 0)
        if contradicted.any():
            place = int(contradicted.argmax())
            warn(
                f"A run like {self.schema.describe(query.x[place])} timed out after {floors[place]:.4g}, more than the "
                f"predicted {predicted[place]:.4g}. Unless that run hung, the model is wrong there; measure it again."
            )
        return np.where(contradicted, floors, -np.inf)
