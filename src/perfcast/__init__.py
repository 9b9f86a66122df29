"""Predict how long a run will take, and how far to trust the answer, from a few measured runs."""

# ruff: noqa: I001 ("name as name" marks a public name for type checkers, and sorting would give each a line)
from importlib import import_module
from typing import TYPE_CHECKING, Any

from perfcast.support.errors import PerfcastError as PerfcastError, PerfcastWarning as PerfcastWarning
from perfcast.version import __version__ as __version__

if TYPE_CHECKING:
    from perfcast.machines.limits import MemoryLimit as MemoryLimit, TimeLimit as TimeLimit
    from perfcast.api.advice import best as best, split as split
    from perfcast.api.check import check as check
    from perfcast.api.describe import Description as Description, describe as describe, show as show
    from perfcast.api.eta import eta as eta
    from perfcast.api.fit import fit as fit, load as load, predict as predict
    from perfcast.api.history import History as History, backtest as backtest, fit_history as fit_history
    from perfcast.api.machine import machine as machine
    from perfcast.api.model import Model as Model, ModelGroup as ModelGroup
    from perfcast.api.pilot import Pilot as Pilot, pilot as pilot
    from perfcast.api.proposal import Budget as Budget, budget as budget, scaling as scaling
    from perfcast.api.read import is_profile as is_profile, read as read
    from perfcast.api.report import figures as figures, write_report as write_report
    from perfcast.api.studies import Surrogate as Surrogate, compare as compare, surrogate as surrogate
    from perfcast.api.suggest import suggest as suggest
    from perfcast.api.sweep import Sweep as Sweep, run as run
    from perfcast.api.walltime import walltime as walltime
    from perfcast.machines.machine import Machine as Machine
    from perfcast.studies.compare.results import Comparison as Comparison
    from perfcast.studies.slurm import Slurm as Slurm

# Imported on first use, so that `perfcast --help` does not wait for NumPy and pandas.
_NAMES = {
    "api.advice": "best split",
    "api.check": "check",
    "api.describe": "Description describe show",
    "api.eta": "eta",
    "api.fit": "fit load predict",
    "api.history": "History backtest fit_history",
    "api.machine": "machine",
    "api.model": "Model ModelGroup",
    "api.pilot": "Pilot pilot",
    "api.proposal": "Budget budget scaling",
    "api.read": "is_profile read",
    "api.report": "figures write_report",
    "api.studies": "Surrogate compare surrogate",
    "api.suggest": "suggest",
    "api.sweep": "Sweep run",
    "api.walltime": "walltime",
    "machines.limits": "MemoryLimit TimeLimit",
    "machines.machine": "Machine",
    "studies.compare.results": "Comparison",
    "studies.slurm": "Slurm",
}

if not TYPE_CHECKING:
    __all__ = ["PerfcastError", "PerfcastWarning", "__version__", *" ".join(_NAMES.values()).split()]

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names.split():
                return getattr(import_module(f"perfcast.{module}"), name)
        raise AttributeError(f"module 'perfcast' has no attribute {name!r}")
