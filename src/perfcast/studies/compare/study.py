"""`perfcast.compare`."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from perfcast.methods.common.devices import describe_device
from perfcast.methods.table import missing_requirement
from perfcast.readers.batch import Data, read_runs
from perfcast.runs.dataset import understand
from perfcast.runs.selection import Names
from perfcast.studies.compare.options import MOST_ROWS, CompareOptions
from perfcast.studies.compare.plan import TrialPlan
from perfcast.studies.compare.results import Comparison, tidy
from perfcast.studies.compare.trials import Trial, run_trial
from perfcast.studies.execution import Lost, as_they_finish
from perfcast.studies.journal import Record, StudyJournal
from perfcast.studies.slurm import Slurm
from perfcast.support.errors import PerfcastError, warn
from perfcast.support.files import PathLike
from perfcast.support.notes import announce
from perfcast.support.text import pluralise

log = logging.getLogger("perfcast")
Progress = Callable[[int, int], None]


def compare(
    runs: Data | Mapping[str, Data],
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    study: str = "splits",
    methods: Names | None = None,
    features: str | None = None,
    size: str | None = None,
    processes: str | None = None,
    splits: int = 10,
    train_share: float | None = None,
    train_up_to: float | None = None,
    max_rows: int = MOST_ROWS,
    seed: int = 0,
    device: str = "auto",
    hardware: str | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    journal: PathLike | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Score prediction methods on runs that they were not trained on. `print(result)` ranks them.

    Args:
        runs: Anything that `read` takes. Each item of a list, or of a dict by name, is a separate data set.
        target, params, categorical, unit, where, region: What the columns mean, as for `fit`.
        study: "splits", "size", "time", "transfer" or "extrapolation".
        methods: The names of the methods. By default all.
        features: Whether to add the engineered inputs: "on", "off" or "both". By default as in the paper's study.
        size, processes: A column, or a product such as "nx*ny*nz". By default found from the names.
        splits: How many random splits.
        train_share: The share of the configurations to train on. By default 0.2, and 0.01 for transfer.
        train_up_to: For extrapolation, the largest process count to train on.
        max_rows: A larger data set is sampled down to this many runs, with a warning. 0 keeps them all.
        seed: The same data and seed give the same scores.
        device: Where `dnn` trains: "auto", "cpu", "cuda" or "cuda:N".
        hardware: A label for this machine. By default the processor's name.
        jobs: How many cores to use. By default all, but one for the time study.
        dask: The address of a Dask scheduler to run the fits on.
        journal: A file that keeps each result as it arrives. The same call then resumes from it.
        progress: Called with the number of fits done, and their total.
    """
    options = CompareOptions(
        study, methods, features, size, processes, splits, train_share, train_up_to, max_rows, seed, device, hardware
    )
    if not isinstance(runs, Mapping):
        runs = by_name(runs if isinstance(runs, list | tuple) else [runs])
    if not runs:
        raise PerfcastError("There is nothing to compare on. Give at least one table of runs.")
    datasets = {
        str(name): understand(
            read_runs(data),
            target=target,
            params=params,
            categorical=categorical,
            unit=unit,
            where=where,
            region=region,
        )
        for name, data in runs.items()
    }
    for name, dataset in datasets.items():
        if 0 < max_rows < len(dataset.successes):
            warn(f"{name}: using a random {max_rows:,} of {len(dataset.successes):,} runs. max_rows=0 uses them all.")
    plan = TrialPlan.of(datasets, options)
    for note in plan.notes:
        log.info("%s", note)
    comparison = carry_out(plan, jobs, dask, None if journal is None else StudyJournal(journal), progress)
    for line in describe_failures(comparison):
        warn(line)
    return comparison


def by_name(items: Sequence[Data]) -> dict[str, Data]:
    """Each data set under its file's stem, or under its whole path where the stems are alike."""
    paths = [os.fspath(i) if isinstance(i, str | os.PathLike) else f"table{n}" for n, i in enumerate(items, start=1)]
    for names in ([Path(path).stem or path for path in paths], paths):
        if len(set(names)) == len(items):
            return dict(zip(names, items, strict=True))
    raise PerfcastError(f"{max(paths, key=paths.count)} is given twice. Name each data set once.")


def carry_out(
    plan: TrialPlan, jobs: int | None, dask: str | Slurm | None, journal: StudyJournal | None, progress: Progress | None
) -> Comparison:
    options = plan.options
    if jobs is not None and dask is not None:
        raise PerfcastError("--jobs counts this machine's cores, which a cluster does not use. Leave it out.")
    if jobs is None and options.study == "time":
        jobs = 1  # fits side by side compete for memory bandwidth
    # A cluster's workers may have a GPU, or PyTorch, where this machine has none.
    absent = {} if dask else {method: missing_requirement(method) for method in options.method_names}
    if "dnn" in absent and not absent["dnn"] and options.device != "auto":
        describe_device(options.device)  # refuses a wrong one before any work is done

    keys = [trial.key() for _, trial in plan.entries]
    trials = {key: trial for key, (_, trial) in zip(keys, plan.entries, strict=True)}
    records = _resumed(journal, trials) if journal else {}
    for key, trial in trials.items():
        if key not in records and (reason := absent.get(trial.method) or trial.obstacle()):
            records[key] = {"status": "skipped", "reason": reason}
    pending = [key for key in trials if key not in records]
    # joblib restarts a worker that grows after its first task, as one does on importing PyTorch.
    pending.sort(key=lambda key: trials[key].method != "dnn")
    report = progress or (lambda done, total: None)
    report(len(records), len(trials))
    with closing(as_they_finish(run_trial, [trials[key] for key in pending], announce, jobs, dask)) as results:
        for place, result in results:
            key = pending[place]
            records[key] = {"status": "failed", "reason": result.reason} if isinstance(result, Lost) else result
            if journal and records[key]["status"] == "ok":  # a failure may pass, so it is tried again
                journal.add(key, records[key])
            report(len(records), len(trials))

    fits = tidy([labels | records[key] for key, (labels, _) in zip(keys, plan.entries, strict=True)])
    ran_on = fits["hardware"][fits["hardware"] != ""]
    usual = ran_on.mode().iloc[0] if len(ran_on) else describe_device("cpu")
    fits["hardware"] = options.hardware or fits["hardware"].replace("", usual)
    return Comparison(fits, plan.notes)


def describe_failures(comparison: Comparison) -> list[str]:
    """A line per cause, however many methods it stopped."""
    causes = comparison.failures.groupby(["dataset", "status", "reason"], sort=False)
    return [
        f"{dataset}: {pluralise(int(rows['fits'].sum()), 'fit')} of {', '.join(rows['method'])} {status}: {reason}"
        for (dataset, status, reason), rows in causes
    ]


def _resumed(journal: StudyJournal, trials: dict[str, Trial]) -> dict[str, Record]:
    announce(journal.notes)
    records = {key: record for key, record in journal.records.items() if key in trials}
    if others := len(journal.records) - len(records):
        warn(
            f"{journal.path} holds {pluralise(others, 'fit')} from other data or settings. "
            f"They are kept, but not used: "
            f"{len(records):,} of this study's {len(trials):,} were found there."
        )
    return records
