"""Predict how long a run will take, and how far to trust the answer, from a few measured runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from perfcast.support.errors import PerfcastError, PerfcastWarning
from perfcast.version import __version__

if TYPE_CHECKING:
    from perfcast.advice.walltime import TimeLimit
    from perfcast.api.advice import best, check, split, walltime
    from perfcast.api.compare import compare
    from perfcast.api.describe import Description, describe, show
    from perfcast.api.fit import fit, load, predict
    from perfcast.api.model import Model, ModelGroup
    from perfcast.api.read import read
    from perfcast.api.report import figures, write_report
    from perfcast.api.suggest import suggest
    from perfcast.api.surrogate import Surrogate, surrogate
    from perfcast.api.sweep import Sweep, run
    from perfcast.runs.regions import is_profile
    from perfcast.studies.compare.results import Comparison
    from perfcast.studies.slurm import Slurm

__all__ = [
    "Comparison",
    "Description",
    "Model",
    "ModelGroup",
    "PerfcastError",
    "PerfcastWarning",
    "Slurm",
    "Surrogate",
    "Sweep",
    "TimeLimit",
    "__version__",
    "best",
    "check",
    "compare",
    "describe",
    "figures",
    "fit",
    "is_profile",
    "load",
    "predict",
    "read",
    "run",
    "show",
    "split",
    "suggest",
    "surrogate",
    "walltime",
    "write_report",
]

# Imported on first use, so that `perfcast --help` does not wait for NumPy and pandas.
_NAMES = {
    "advice.walltime": "TimeLimit",
    "api.advice": "best check split walltime",
    "api.compare": "compare",
    "api.describe": "Description describe show",
    "api.fit": "fit load predict",
    "api.model": "Model ModelGroup",
    "api.read": "read",
    "api.report": "figures write_report",
    "api.suggest": "suggest",
    "api.surrogate": "Surrogate surrogate",
    "api.sweep": "Sweep run",
    "runs.regions": "is_profile",
    "studies.compare.results": "Comparison",
    "studies.slurm": "Slurm",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names.split():
                return getattr(import_module(f"perfcast.{module}"), name)
        raise AttributeError(f"module 'perfcast' has no attribute {name!r}")
