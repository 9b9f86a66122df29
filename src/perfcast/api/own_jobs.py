"""The user's latest jobs, as their scheduler lists them."""

import os
import re
import shutil

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers import bjobs, flux_jobs, qstat
from perfcast.readers.schedulers.reading import jobs_in
from perfcast.support import slurm
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, announce
from perfcast.support.options import option
from perfcast.support.schedulers import Scheduler
from perfcast.support.submission import SECONDS_AT_A_PROMPT, NoAnswer, answer_of

PERIODS = (90, 14)  # days to ask sacct for; a site may refuse the longer one

_LISTINGS = {  # the format, and the shell's command
    Scheduler.PBS: ("qstat", qstat.COMMAND),
    Scheduler.LSF: ("bjobs", bjobs.COMMAND),
    Scheduler.FLUX: ("flux", flux_jobs.COMMAND),
}
_HARMLESS = re.compile(r"Unknown Job Id|No \w* ?job found")  # PBS may forget a job between qselect and qstat


def own_jobs(scheduler: Scheduler, clusters: str | None, with_steps: bool) -> pd.DataFrame:
    """Where a script's scheduler is not installed, Slurm is asked, since sbatch takes #PBS and #BSUB lines too."""
    if scheduler in _LISTINGS and shutil.which(_LISTINGS[scheduler][1].split()[0]):
        (format, command), period = _LISTINGS[scheduler], ""
        try:
            text = answer_of(command, [], os.environ, _HARMLESS, SECONDS_AT_A_PROMPT)
        except NoAnswer as error:
            raise _unlisted(str(error)) from error
    else:
        format, (text, period) = "sacct", _from_sacct(clusters, with_steps)
    file = InputFile(f"{format}'s answer", text.encode())
    jobs = jobs_in(file, format) if text.strip() else pd.DataFrame()
    announce(dict.fromkeys(file.notes) if len(jobs) else [Caution(f"{format} lists no job of yours{period}.")])
    return jobs.drop(columns="user", errors="ignore")


def _from_sacct(clusters: str | None, with_steps: bool) -> tuple[str, str]:
    """Its listing, which is empty if there is no job, and the period in words."""
    for days in PERIODS:
        try:
            text = slurm.own_jobs(days, clusters, with_steps)
            break
        except slurm.SlurmError as error:
            if days == PERIODS[-1] or error.is_silence:  # a second try would not mend that
                raise _unlisted(str(error)) from error
    return text if len(text.strip().splitlines()) > 1 else "", f" in the last {days} days"


def _unlisted(problem: str) -> PerfcastError:
    remedy = f"Run this on a login node, or give the scheduler's listing or log as {option('history')}."
    return PerfcastError(f"Cannot list your past jobs ({problem}). {remedy}")
