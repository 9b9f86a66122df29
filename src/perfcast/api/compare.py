"""`perfcast.compare`."""

import os
from collections.abc import Mapping, Sequence

from perfcast.api.read import read
from perfcast.readers.batch import Data
from perfcast.runs.dataset import understand
from perfcast.runs.options import ColumnOptions
from perfcast.runs.selection import Names
from perfcast.studies.compare.options import MOST_ROWS, CompareOptions
from perfcast.studies.compare.plan import TrialPlan
from perfcast.studies.compare.results import Comparison
from perfcast.studies.compare.study import run_study
from perfcast.studies.journal import StudyJournal
from perfcast.studies.slurm import Slurm
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, distinct_names
from perfcast.support.notes import Progress, announce, cautions_among
from perfcast.support.options import gather


def compare(
    runs: Data | Mapping[str, Data],
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    roles: Mapping[str, str] | Sequence[str] | None = None,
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
    dask: str | Slurm | None = None,
    journal: PathLike | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Score prediction methods on runs that they were not trained on. `print(result)` ranks them.

    Args:
        runs: Anything that `read` takes. Each item of a list, or of a dict by name, is a separate data set.
        target, params, categorical, unit, where, region, roles: What the columns mean, as for `fit`.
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
        dask: The address of a Dask scheduler to run the fits on, or a `Slurm` that describes jobs to run them in.
        journal: A file that keeps each result as it arrives. The same call then resumes from it.
        progress: Called with the number of fits done, and their total.
    """
    columns, options = gather(ColumnOptions, locals()), gather(CompareOptions, locals())
    if not isinstance(runs, Mapping):
        items = runs if isinstance(runs, list | tuple) else [runs]
        paths = [item if isinstance(item, str | os.PathLike) else f"table{n}" for n, item in enumerate(items, start=1)]
        runs = dict(zip(distinct_names(paths), items, strict=True))
    if not runs:
        raise PerfcastError("There is nothing to compare on. Give at least one table of runs.")
    datasets = {str(name): understand(read(data), columns) for name, data in runs.items()}
    plan = TrialPlan.of(datasets, options)
    announce(cautions_among(note for dataset in datasets.values() for note in dataset.notes) + plan.notes)
    comparison = run_study(plan, jobs, dask, None if journal is None else StudyJournal(journal), progress, announce)
    announce(comparison.cautions)
    return comparison
