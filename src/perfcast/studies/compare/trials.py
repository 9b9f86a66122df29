"""One method fitted and scored on one split."""

import hashlib
import threading
import time
import warnings
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from perfcast.methods.common.devices import GpuFailure, describe_device
from perfcast.methods.table import Settings, fit_form
from perfcast.model import metrics
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS
from perfcast.support.arrays import Floats, Indices
from perfcast.support.options import option
from perfcast.support.text import pluralise
from perfcast.version import __version__

TrialRecord = dict[str, Any]  # a row of results, or a part of one

MOST_GP_ROWS = 6000  # its kernel matrix is then 290 MB, and every worker holds a few copies
WARM_UP_ROWS = 20

# PyTorch's random state belongs to the process, and a Dask worker may run several threads.
_ONE_NETWORK_AT_A_TIME = threading.Lock()
_warmed_up: set[str] = set()


@dataclass(frozen=True, eq=False)
class TrialRows:
    """Some rows of a table. All the trials on a table share its arrays."""

    all_x: Floats
    all_y: Floats
    chosen: Indices

    @property
    def x(self) -> Floats:
        return self.all_x[self.chosen]

    @property
    def y(self) -> Floats:
        return self.all_y[self.chosen]

    def __len__(self) -> int:
        return len(self.chosen)


@dataclass(frozen=True, eq=False)
class Trial:
    method: str
    settings: Settings
    train: TrialRows
    test: TrialRows
    pretrain: TrialRows | None = None  # another machine's runs
    timed_on: str | None = None  # the hardware, in the time study

    def key(self) -> str:
        """Changes with anything that could change the result."""
        digest = hashlib.sha256(repr((__version__, self.method, self.settings, self.timed_on)).encode())
        for rows in (self.train, self.test, self.pretrain):
            if rows is not None:
                digest.update(repr(rows.x.shape).encode() + rows.x.tobytes() + rows.y.tobytes())
        return digest.hexdigest()

    def reason_to_skip(self) -> str | None:
        for rows in (self.train, self.pretrain):
            if rows is not None and (distinct := len(np.unique(rows.x, axis=0))) < FEWEST_CONFIGURATIONS:
                return f"only {pluralise(distinct, 'configuration')} to train on, of the {FEWEST_CONFIGURATIONS} needed"
        if not self.test:
            return "no run is left to test on"
        if self.method == "gp" and len(self.train) > MOST_GP_ROWS:
            return f"its memory grows too fast to train on more than {MOST_GP_ROWS:,} runs; lower {option('max_rows')}"
        return None


def run_trial(trial: Trial) -> TrialRecord:
    with _ONE_NETWORK_AT_A_TIME if trial.method == "dnn" else nullcontext(), warnings.catch_warnings():
        # scikit-learn would warn of slow convergence in hundreds of fits, and the score already shows its effect.
        warnings.filterwarnings("ignore", module=r"sklearn\.")
        try:
            with np.errstate(all="ignore"):  # an overflow is reported as a failed fit
                return _scored(trial)
        except Exception as error:  # one method's failure must not end the study
            return {"status": "failed", "reason": str(error).strip().partition("\n")[0] or type(error).__name__}


def _scored(trial: Trial) -> TrialRecord:
    method, settings = trial.method, trial.settings
    x, y, test_x, test_y = trial.train.x, trial.train.y, trial.test.x, trial.test.y
    if trial.timed_on and method not in _warmed_up:  # the first fit also pays for imports and for starting a GPU
        with suppress(Exception):
            fit_form(method, x[:WARM_UP_ROWS], y[:WARM_UP_ROWS], settings)[0](x[:1])
        _warmed_up.add(method)
    source = None if trial.pretrain is None else fit_form(method, trial.pretrain.x, trial.pretrain.y, settings)[0]
    started = time.perf_counter()
    form, estimator = fit_form(method, x, y, settings, pretrained=source)
    fitted = time.perf_counter()
    predicted = form(test_x)
    finished = time.perf_counter()
    if not np.isfinite(predicted).all():
        return {"status": "failed", "reason": "it predicted values that are not finite"}
    return {
        "status": "ok",
        "medape": metrics.medape(test_y, predicted),
        "r2": metrics.r2(test_y, predicted),
        "train_seconds_per_point": (fitted - started) / len(y),
        "predict_seconds_per_point": (finished - fitted) / len(test_y),
        "hardware": describe_device("cpu"),
        "device": describe_device(getattr(estimator, "device_", "cpu")),
        "notes": [str(note) for note in estimator.notes_ if isinstance(note, GpuFailure)],
    }
