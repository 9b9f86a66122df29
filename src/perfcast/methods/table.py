"""The named methods. A new one is an estimator and a line in METHODS."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import cast

from perfcast.methods.auto.regressor import AutoRegressor
from perfcast.methods.baselines import classical, network, trees
from perfcast.methods.common.forms import Chain, Form
from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.law.regressor import LawRegressor
from perfcast.methods.polynomial.hyppo import HyppoRegressor
from perfcast.methods.polynomial.regressor import PolynomialRegressor
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats
from perfcast.support.errors import install_command, unknown

METHODS: dict[str, Callable[[], FormRegressor]] = {
    "auto": AutoRegressor,
    "law": LawRegressor,
    "lm": classical.LinearRegressor,
    "rg": classical.RidgeRegressor,
    "knn": classical.NeighborsRegressor,
    "svm": classical.SupportVectorRegressor,
    "gp": classical.GaussianProcessRegressor,
    "gp-tuned": classical.TunedGaussianProcessRegressor,
    "dt": trees.DecisionTreeRegressor,
    "rfr": trees.RandomForestRegressor,
    "etr": trees.ExtraTreesRegressor,
    "gbr": trees.GradientBoostingRegressor,
    "xgb": trees.XGBoostRegressor,
    "dnn": network.DeepNetworkRegressor,
    "sbm": PolynomialRegressor,
    "hyppo": HyppoRegressor,
}
PAPER_METHODS = ("lm", "rg", "knn", "svm", "gp", "dt", "rfr", "etr", "gbr", "xgb", "dnn")
EXTRAS = {"dnn": "torch", "xgb": "xgboost"}  # that fitting needs; each is named after its module


@dataclass(frozen=True)
class Settings:
    """What a method may need to know beside the numbers."""

    categorical: tuple[int, ...] = ()
    rate: bool = False
    seed: int = 0
    device: str = "auto"
    process_counts: tuple[int, ...] = ()

    @classmethod
    def of(cls, schema: Schema, seed: int = 0, device: str = "auto") -> "Settings":
        return cls(schema.category_columns, schema.metric.higher_is_better, seed, device, schema.process_columns)


def missing_requirement(method: str) -> str | None:
    if (extra := EXTRAS.get(method)) and find_spec(extra) is None:
        return f"{method} needs {extra}. Run {install_command(extra)}."
    return None


def make_estimator(method: str, settings: Settings) -> FormRegressor:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    estimator = METHODS[method]()
    offered = {
        "categorical": settings.categorical,
        "process_counts": settings.process_counts,
        "rate": settings.rate,
        "random_state": settings.seed,
        "device": settings.device,
    }
    estimator.set_params(**{name: value for name, value in offered.items() if name in estimator.get_params()})
    return estimator


def fit_form(
    method: str, x: Floats, y: Floats, settings: Settings, *, pretrained: Form | None = None
) -> tuple[Form, FormRegressor]:
    """Fit without validating. `pretrained` is the form of `dnn` on another machine."""
    estimator = make_estimator(method, settings)
    if pretrained is None:
        return estimator.train_copy(x, y, settings.categorical)
    encoding, layers = cast(Chain, pretrained).steps
    return Chain([encoding, estimator.set_params(pretrained=layers).train(encoding(x), y).form_]), estimator
