"""What `flux jobs` prints: with --json, or in any format that has a header."""

import re
from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json, with_shape
from perfcast.readers.records import Records
from perfcast.readers.schedulers.job_records import Job, as_records
from perfcast.readers.schedulers.listed_jobs import (
    DATE,
    Cells,
    TableForm,
    as_texts,
    check_size,
    header_in,
    near_top,
    table_of,
)

COMMAND = "flux jobs -a --json"

_STATES = {
    word: state
    for state, words in {
        "COMPLETED": "COMPLETED CD",
        "FAILED": "FAILED F",
        "CANCELLED": "CANCELED CANCELLED CA",
        "TIMEOUT": "TIMEOUT TO",
        "RUNNING": "RUN RUNNING R CLEANUP C",
        "PENDING": "NEW N DEPEND D PRIORITY P SCHED S PENDING PD",
    }.items()
    for word in words.split()
}
_EXCEPTIONS = {"NODE_FAIL": "node-failure", "PREEMPTED": "preempt", "OUT_OF_MEMORY": r"\boom\b|out of memory"}
_STATE_HEADINGS = ("STATUS", "ST", "RESULT", "RS")
# The headings by their keys in JSON, where they differ by more than their case.
_HEADINGS = {"id": "JOBID", "username": "USER", "exception.type": "EXCEPTION-TYPE", "exception.note": "EXCEPTION-NOTE"}
_USED = "NAME QUEUE BANK PROJECT NTASKS NCORES NNODES DURATION RUNTIME TIME T_SUBMIT T_RUN T_CLEANUP T_INACTIVE URI"
_TABLE = TableForm(
    COMMAND,
    needed=(_STATE_HEADINGS, ["RUNTIME", "TIME"]),
    states=_STATES,
    word=re.compile(rf"(?:{DATE}|\d+ days?, \S+|\S+)(?!\S)"),
    used=[*_HEADINGS.values(), *_STATE_HEADINGS, *_USED.split()],
    free_text=["NAME", "CWD", "EXCEPTION-NOTE", "INACTIVE-REASON", "ANNOTATIONS", "REASON"],
)
_JOB_ID = re.compile(r"(?<![\w.])(?:[fƒ][1-9A-HJ-NP-Za-km-z]{4,11}|\d{9,20}|0x[0-9a-f]+|(?:\w{4}\.){3}\w{4})(?![\w.])")


def recognises(file: InputFile) -> bool:
    """By its ids too, since anyone's table may have such a header."""
    if has_keys(file, "t_submit", "userid", "urgency"):
        return True
    headers = {below: header_in(line) for line, below in pairwise(near_top(file))}
    return any(header and _TABLE.fits(header[0]) and _JOB_ID.search(below) for below, header in headers.items())


def read_jobs(file: InputFile) -> pd.DataFrame:
    """From the oldest, where Flux starts with the latest."""
    rows = _from_json(file) if file.sample.lstrip().startswith("{") else _TABLE.rows(file)
    jobs = table_of(file, reversed(list(map(_job, rows))))
    if {"ranks", "nodes"} <= {*jobs} and (jobs["ranks"] == jobs["nodes"])[jobs["nodes"].notna()].all():
        return jobs.drop(columns="ranks")  # a batch job's tasks are Flux's own, one on each node
    return jobs


def read(file: InputFile) -> Records:
    return as_records(file, read_jobs(file)[::-1])


def _from_json(file: InputFile) -> Iterator[Cells]:
    """Flux prints one job, asked for by its id, on its own."""
    check_size(file, b'"t_submit"')
    document = load_json(file, dict)
    jobs = with_shape(file, document.get("jobs", [document]), [{"id": int | str, "status": str}], "jobs")
    for place, job in enumerate(jobs):
        fields = {_HEADINGS.get(key, key.upper()): text for key, text in as_texts(job).items()}
        yield Cells(file, f"jobs[{place}]", fields, COMMAND)


def _job(cells: Cells) -> Job:
    state = cells.read(_STATES.get, *_STATE_HEADINGS) or "PENDING"
    if state in ("FAILED", "CANCELLED"):
        exception = f"{cells.text('EXCEPTION-TYPE')} {cells.text('EXCEPTION-NOTE')}".lower()
        state = next((ending for ending, pattern in _EXCEPTIONS.items() if re.search(pattern, exception)), state)
    if (name := cells.text("NAME")) and name.endswith("+"):
        cells.file.notes.append(f"Some job names are cut short; {COMMAND} gives them whole.")
    end = cells.moment("T_CLEANUP", "T_INACTIVE")
    start = cells.moment("T_RUN", latest=end)
    time = None if state == "PENDING" else cells.seconds("RUNTIME", "TIME")  # until then, TIME is the limit
    return (
        {"job_id": cells.text("JOBID"), "account": cells.text("BANK", "PROJECT"), "user": cells.text("USER")}
        | {"job_name": name, "partition": cells.text("QUEUE")}
        | {"ranks": None if cells.text("URI") else cells.count("NTASKS")}  # only a batch job has a URI
        | {"nodes": cells.count("NNODES"), "cpus": cells.count("NCORES")}
        | {"submit": cells.moment("T_SUBMIT", latest=start or end), "start": start, "end": end}
        | {"time_limit": cells.seconds("DURATION") or None, "time": time, "state": state}
    )
