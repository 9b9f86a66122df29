"""Reading accounting as a table of jobs, in which a job that failed keeps its time."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

import pandas as pd

from perfcast.readers.batch import Readable
from perfcast.readers.finding import find
from perfcast.readers.formats import TABLES, format_of
from perfcast.readers.input_file import InputFile, load, refusing_extremes
from perfcast.readers.options import ReadOptions
from perfcast.readers.other_exports import naming_other_exports
from perfcast.readers.schedulers import bjobs, flux_jobs, pbs, qstat, sacct, swf
from perfcast.readers.schedulers.job_table import job_columns
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError

SCHEDULERS = {"sacct": sacct.read_jobs, "pbs": pbs.read_jobs, "swf": swf.read_jobs}
SCHEDULERS |= {"qstat": qstat.read_jobs, "bjobs": bjobs.read_jobs, "flux": flux_jobs.read_jobs}

_DEFAULTS = ReadOptions()


def read_jobs(data: Sequence[Readable], options: ReadOptions = _DEFAULTS) -> Runs:
    """A row per job, with the columns of `job_table.SPELLINGS` that the files have."""
    tables, sources, notes = [], [], []
    for item in data:
        if isinstance(item, Runs):
            tables.append(pd.DataFrame(job_columns(item)))
            continue
        found = find(item, options)
        notes += found.notes
        for name in found.files:
            file = load(name, options)
            tables.append(jobs_in(file, found.format))
            sources.append(file.name)
            notes += file.notes
    if not tables:
        raise PerfcastError("There is nothing to read. Name a file of jobs.")
    jobs = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    return Runs(jobs, sources, notes=list(dict.fromkeys(notes)))


def jobs_in(file: InputFile, format: str | None = None) -> pd.DataFrame:
    format = format or format_of(file)
    if format not in SCHEDULERS and format not in TABLES:
        raise file.error(f"it is {format} output, not jobs. Give a scheduler's listing or log, or a table.")
    with refusing_extremes([file]), naming_other_exports(file) if format in TABLES else nullcontext():
        jobs = Runs(SCHEDULERS[format](file)) if format in SCHEDULERS else cast(Runs, TABLES[format].reader.read(file))
    try:
        return pd.DataFrame(job_columns(jobs))
    except PerfcastError as error:
        raise file.error(str(error)) from error
