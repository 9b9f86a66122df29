"""Predict how long a run will take, and how far to trust the answer, from a few measured runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from perfcast.support.errors import PerfcastError, PerfcastWarning
from perfcast.version import __version__

if TYPE_CHECKING:
    from perfcast.advice.best import best
    from perfcast.advice.check import check
    from perfcast.advice.split import split
    from perfcast.advice.suggest.plan import suggest
    from perfcast.advice.walltime import TimeLimit, walltime
    from perfcast.api.compare import compare
    from perfcast.api.fit import fit
    from perfcast.api.read import read
    from perfcast.api.report import figures, write_report
    from perfcast.api.surrogate import Surrogate, surrogate
    from perfcast.api.sweep import Sweep, run
    from perfcast.model.group import ModelGroup
    from perfcast.model.model import Model
    from perfcast.storage.file import load
    from perfcast.studies.compare.results import Comparison
    from perfcast.studies.slurm import Slurm

__all__ = [
    "Comparison",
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
    "figures",
    "fit",
    "load",
    "read",
    "run",
    "split",
    "suggest",
    "surrogate",
    "walltime",
    "write_report",
]

# Imported on first use, so that `perfcast --help` does not wait for NumPy and pandas.
_HOMES = {
    "Comparison": "perfcast.studies.compare.results",
    "Model": "perfcast.model.model",
    "ModelGroup": "perfcast.model.group",
    "Slurm": "perfcast.studies.slurm",
    "Surrogate": "perfcast.api.surrogate",
    "Sweep": "perfcast.api.sweep",
    "TimeLimit": "perfcast.advice.walltime",
    "best": "perfcast.advice.best",
    "check": "perfcast.advice.check",
    "compare": "perfcast.api.compare",
    "figures": "perfcast.api.report",
    "fit": "perfcast.api.fit",
    "load": "perfcast.storage.file",
    "read": "perfcast.api.read",
    "run": "perfcast.api.sweep",
    "split": "perfcast.advice.split",
    "suggest": "perfcast.advice.suggest.plan",
    "surrogate": "perfcast.api.surrogate",
    "walltime": "perfcast.advice.walltime",
    "write_report": "perfcast.api.report",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'perfcast' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
