"""What the surrogate study found."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from perfcast.methods.polynomial.form import Terms
from perfcast.methods.polynomial.regressor import PolynomialRegressor
from perfcast.model.fitting import fit_estimator
from perfcast.model.model import Model
from perfcast.model.summary import describe_choices
from perfcast.runs.dataset import Dataset
from perfcast.runs.selection import Names
from perfcast.studies.plateau import NEGLIGIBLE_GAIN
from perfcast.studies.surrogate.surfaces import Surfaces, choose_axes, make_surfaces
from perfcast.support.text import as_text, pluralise

POOR_R2 = 0.9  # the paper's polynomials reach 0.96 and its kNN about 0.9


@dataclass(frozen=True)
class Surrogate:
    """`print` it for a summary. Each table has the mean and deviation (`_std`) of `mse` and `r2` over the models.

    Attributes:
        degree: The degree with the least mean error.
        samples: How many configurations that degree needs; if its curve never flattens, the most that were tried.
        mse: The mean squared error at that degree and sample count.
        r2: R² there.
        flattened: Whether the error stopped falling.
        degrees: A row per degree tried (the paper's Table 1).
        left_out: The degrees that were not tried, and why.
        comparison: The best polynomial beside the best kNN (its Table 2).
        neighbors: A row per k of kNN.
        curves: A row per method and sample count; `slope` is MSE′(x) up to the next count.
    """

    degree: int
    samples: int
    mse: float
    r2: float
    flattened: bool
    basis: str
    models: int
    seed: int
    device: str
    degrees: pd.DataFrame = field(repr=False)
    left_out: dict[int, str] = field(repr=False)
    comparison: pd.DataFrame = field(repr=False)
    neighbors: pd.DataFrame = field(repr=False)
    curves: pd.DataFrame = field(repr=False)
    _dataset: Dataset = field(repr=False)
    _terms: Terms = field(repr=False)

    def fit(self) -> Model:
        """The polynomial of the chosen degree, fitted to every run."""
        estimator = PolynomialRegressor(self.degree, self.basis, self.device, self.seed)
        return fit_estimator(self._dataset, "sbm", estimator, self.seed)

    def surfaces(self, axes: Names | None = None) -> Surfaces:
        """Grids over one or two parameters; by default, the numeric ones with the most values."""
        places = choose_axes(self._dataset.schema, axes)
        return make_surfaces(self._dataset, self._terms, self.degree, self.samples, self.seed, places)

    def tidy(self) -> pd.DataFrame:
        """All four tables in one; the column `table` says which a row is from."""
        parts = {
            "comparison": self.comparison,
            "degrees": self.degrees.assign(method="sbm"),
            "neighbors": self.neighbors.assign(method="knn"),
            "curves": self.curves,
        }
        table = pd.concat(parts, names=["table"]).reset_index("table").reset_index(drop=True)
        return table.astype(dict.fromkeys(["degree", "k", "samples", "terms", "first_rise"], "Int64"))

    def to_dict(self) -> dict[str, Any]:
        scalars = ("degree", "samples", "mse", "r2", "flattened", "basis", "models", "seed", "device")
        tables = ("degrees", "comparison", "neighbors", "curves")
        return {
            **{name: getattr(self, name) for name in scalars},
            "target": self._dataset.schema.target,
            "parameters": self._dataset.schema.names,
            "configurations": len(self._dataset.repeats.values),
            "left_out": [{"degree": degree, "reason": reason} for degree, reason in self.left_out.items()],
            **{name: getattr(self, name).to_dict("records") for name in tables},
        }

    def __str__(self) -> str:
        return as_text(describe_surrogate(self), 120)


def describe_surrogate(study: Surrogate) -> list[tuple[str, str]]:
    repeats, tried = study._dataset.repeats, len(study.degrees)
    merged = ", each at the median of its runs" if repeats.counts.max() > 1 else ""
    at_edge = "; the highest that was tried" if study.degree == tried else ""
    if study.flattened:
        share = study.samples / len(repeats.values)
        enough = f"{share:.0%} of the configurations. More lower the MSE by less than {NEGLIGIBLE_GAIN:.0%}"
    else:
        enough = "the most that were tried. The error had not levelled off, so more configurations may help"
    lines = [
        *describe_choices(study._dataset),
        ("Validation", f"{study.models} models on shuffled folds of {len(repeats.values):,} configurations{merged}"),
        (
            "Degree",
            f"{study.degree}, with {pluralise(study._terms.count(study.degree), f'{study.basis} term')}{at_edge}",
        ),
    ]
    if study.left_out:
        first, last = min(study.left_out), max(study.left_out)
        span = f"degree {first}" if first == last else f"degrees {first} to {last}"
        lines.append(("Not tried", f"{span}: {study.left_out[first]}"))
    lines += [("Samples", f"{study.samples:,}: {enough}"), ("Error", f"MSE {study.mse:.4g}, R² {study.r2:.4f}")]
    if study.r2 < POOR_R2:
        lines.append(("Caution", "No polynomial describes this data well. `perfcast compare` tries other methods."))
    return lines
