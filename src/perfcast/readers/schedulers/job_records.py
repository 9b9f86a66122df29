"""The jobs of PBS, LSF or Flux as runs."""

from typing import Any

import pandas as pd

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.records import Records
from perfcast.readers.schedulers.allocation import SIZES, without_redundant_sizes
from perfcast.readers.schedulers.job_settings import split_job_name
from perfcast.readers.schedulers.job_table import as_runs
from perfcast.runs.roles import ColumnKind
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.runs.vocabulary import ALLOCATED
from perfcast.support.text import parameter_column

Job = dict[str, str | float | None]  # by the columns of the table of jobs, with Slurm's names for states

UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED")
_USED, _AT_LEAST = "total_memory", lower_bound_column("total_memory")
_MEMORY_COLUMNS = {_USED: ColumnKind.METRIC, _AT_LEAST: ColumnKind.METRIC, ALLOCATED: ColumnKind.BOOKKEEPING}


def memory_of(state: str, used: float, on_a_node: float = 0) -> Job:
    """`used` is summed over the job's nodes. A job that ran out of time or memory gives a lower bound."""
    reached = {"TIMEOUT": used, "OUT_OF_MEMORY": max(used, on_a_node)}.get(state, 0)
    figures = {_USED: used if state == "COMPLETED" else 0, _AT_LEAST: reached, ALLOCATED: on_a_node}
    return {name: float(size) or None for name, size in figures.items()}


def as_records(file: InputFile, jobs: pd.DataFrame) -> Records:
    if "time" not in jobs:
        return Records([])
    if (unfinished := jobs["state"].isin(UNFINISHED)).any():
        file.notes.append("Skipped the jobs that are pending or still running.")
    runs = as_runs(file, jobs[~unfinished])
    memory = {name: kind for name, kind in _MEMORY_COLUMNS.items() if name in runs.table}
    kinds = {**runs.kinds, **memory} | {size: ColumnKind.PARAMETER for size in SIZES if size in runs.table}
    rows = [_row(file, job) for job in runs.table.to_dict("records")]
    check_table_size(file, len(rows), len({name for row in rows for name in row}))
    return Records(rows, units={**runs.units, **dict.fromkeys(memory, "B")}, kinds=kinds, target="time", finish=_finish)


def _row(file: InputFile, job: dict[Any, Any]) -> dict[str, Any]:
    """With the settings in the job's name, which may restate a size."""
    row = {name: cell for name, cell in job.items() if pd.notna(cell)}
    program, settings = split_job_name(row.get("job_name", ""))
    for name, value in settings.items():
        if (column := name if name in SIZES else parameter_column(name, job)) != name:
            file.notes.append(f"The name {name} is taken, so that parameter is called {column}.")
        row[column] = value
    return row | ({"job_name": program} if settings else {})


def _finish(runs: Runs) -> Runs:
    if (again := runs.table.duplicated()).any():
        runs = runs.with_table(runs.table[~again].reset_index(drop=True))
        runs = runs.noting(f"Jobs that are listed twice, and count once: {again.sum()}.")
    return without_redundant_sizes(runs, "job_name")
