"""`perfcast.surrogate`."""

from collections.abc import Mapping, Sequence

from perfcast.api.model import Model, public
from perfcast.api.read import read
from perfcast.methods.polynomial.regressor import HIGHEST_DEGREE
from perfcast.model.fitting import fit_dataset
from perfcast.model.model import FitOptions
from perfcast.readers.batch import Data
from perfcast.runs.dataset import understand
from perfcast.runs.options import ColumnOptions
from perfcast.runs.selection import Names
from perfcast.studies.surrogate.protocol import MODELS, SurrogateOptions, study_surrogate
from perfcast.studies.surrogate.result import SurrogateResult
from perfcast.support.notes import Progress, announce
from perfcast.support.options import gather


class Surrogate(SurrogateResult):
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

    def fit(self) -> Model:
        """The polynomial of the chosen degree, fitted to every run."""
        chosen: dict[str, int | str] = {"degree": self.degree, "basis": self.basis}
        model = fit_dataset(self.dataset, FitOptions("sbm", seed=self.seed, device=self.device, hyperparameters=chosen))
        announce(model.notes)
        return public(model)


def surrogate(
    runs: Data,
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    roles: Mapping[str, str] | Sequence[str] | None = None,
    max_degree: int = HIGHEST_DEGREE,
    basis: str = "legendre",
    models: int = MODELS,
    seed: int = 0,
    device: str = "auto",
    axes: Names | None = None,
    progress: Progress | None = None,
) -> Surrogate:
    """Which polynomial degree describes the runs, and from how many samples? (Bogale et al., 2025)

    Args:
        runs: A table with a row per run, or anything that `read` takes. The next five are as in `fit`.
        max_degree: The highest total degree to try.
        basis: "legendre", or the paper's "monomial", which spans the same polynomials and loses digits.
        models: The size of the ensemble. Each shuffle of 10-fold cross-validation gives ten.
        seed: The same data and seed give the same result.
        device: Where to solve: auto, cpu, cuda or cuda:N.
        axes: The one or two parameters that surfaces span. By default the numeric ones with the most values.
        progress: Called with the steps done and their total.
    """
    columns, options = gather(ColumnOptions, locals()), gather(SurrogateOptions, locals())
    dataset = understand(read(runs), columns)
    announce(dataset.notes)
    return Surrogate(**vars(study_surrogate(dataset, options, progress, announce)))
