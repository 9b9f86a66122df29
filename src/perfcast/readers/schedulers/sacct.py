"""Slurm's accounting, as `sacct -P` or `-p` prints it, with or without a header. A job and its steps become one run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import permutations, product

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Collector, Measure, Records
from perfcast.readers.schedulers.allocation import without_redundant_sizes
from perfcast.readers.schedulers.job_settings import settings_in, split_job_name, submitted_settings
from perfcast.runs.attrs import attrs_of, lower_bound_column
from perfcast.runs.quantities import parse_duration
from perfcast.support.options import option

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d+)?)([KMGTP]?)")
_SCRIPT_STEP = re.compile(r"\d\.(?:batch|extern)\|")
_MPI_DAEMON = re.compile(r"orted|prted|(?:hydra_)?(?:pmi|bstrap)_proxy")  # mpirun's steps have a task per node
_SIZES = {"nodes": ("nnodes", "allocnodes", "node"), "cpus": ("alloccpus", "ncpus", "cpu"), "gpus": ("gres/gpu",)}
_LABELS = ("cluster", "partition")
FEWEST_TO_JUDGE_NAMES = 4  # fewer jobs with as many names may well be different programs

JobFields = dict[str, str]  # by Slurm's name, in lower case

PREAMBLE_LINES = 10  # a listing copied from a terminal starts with the prompt and the command
_UNFINISHED = "PENDING|RUNNING|SUSPENDED|REQUEUED|RESIZING|COMPLETING|CONFIGURING"
_STATE = re.compile(
    r"COMPLETED|CANCELLED(?: by \S+)?|FAILED|TIMEOUT|OUT_OF_MEMORY|"
    f"NODE_FAIL|BOOT_FAIL|PREEMPTED|DEADLINE|REVOKED|{_UNFINISHED}"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_JOB_ID = re.compile(r"\d+(?:_\d+|_\[.*\]|\+\d+)?(?:\.[\w+]+)?")
_FREE_TEXT = ("submitline", "comment", "jobname", "constraints", "workdir")  # sacct does not escape a | in these
_EXAMPLE_FIELDS = "JobID,State,Elapsed,NNodes"
_REMEDY = "Run sacct -P -o JobID,JobName,State,Elapsed,NNodes,NTasks,MaxRSS"


@dataclass
class _Job:
    fields: JobFields
    steps: list[JobFields] = field(default_factory=list)

    @property
    def launches(self) -> list[JobFields]:
        """The steps that srun started, as opposed to the batch script and the container round it."""
        return [step for step in self.steps if step["jobid"].partition(".")[2][:1].isdigit()]


def recognises(file: InputFile) -> bool:
    cells = file.first_line.split("|")
    is_job = any(map(_STATE.fullmatch, cells)) and any(cell[:1].isdigit() for cell in cells)
    return bool(_header_line(file)) or (
        is_job and (any(map(_DATE.fullmatch, cells)) or bool(_SCRIPT_STEP.search(file.sample)))
    )


def read(file: InputFile) -> Records:
    runs, jobs = Collector(file), _jobs(file)
    finished = [job for job in jobs if not re.fullmatch(_UNFINISHED, job.fields["state"])]
    if len(finished) < len(jobs):
        file.notes.append("Skipped the jobs that are pending or still running.")
    for job in finished:
        _add(file, runs, job)
    file.notes.append("time is the whole job's elapsed time, to the second, without its wait in the queue.")
    runs.records.finish = _finish
    return runs.records


def _jobs(file: InputFile) -> list[_Job]:
    jobs: list[_Job] = []
    latest: dict[str, _Job] = {}
    for fields in _listed_fields(file):
        job_id, _, step = fields["jobid"].partition(".")
        if step and job_id in latest:
            latest[job_id].steps.append(fields)
            continue
        jobs.append(_Job(fields))
        if step:
            file.notes.append("Read each step whose job is not listed as a run of its own.")
        else:
            latest[job_id] = jobs[-1]
    if jobs and _stops_within(file, jobs[-1]):
        file.notes.append(f"Skipped job {jobs.pop().fields['jobid']}, since the list of its steps is cut off.")
    return jobs


def _stops_within(file: InputFile, job: _Job) -> bool:
    """Whether the text ends in part of one of the job's steps, which may have failed or used the most memory."""
    step, last = job.fields["jobid"] + ".", file.text.rpartition("\n")[2].strip()
    is_step = step.startswith(last) or any(cell.startswith(step) for cell in last.split("|"))
    return bool(last) and is_step and last not in file.whole_lines("|").values()


def _add(file: InputFile, runs: Collector, job: _Job) -> None:
    fields, state = job.fields, job.fields["state"].split()[0]
    if state == "COMPLETED" and any(step["state"] != "COMPLETED" for step in job.launches):
        state = "STEP_FAILED"
        file.notes.append("A job counts as failed if a step did, whatever its script returned; sacct -X hides steps.")
    metrics = {"time": Measure(None, "s")} | (_metrics(job) if state == "COMPLETED" else {})
    if state == "TIMEOUT":
        metrics[lower_bound_column("time")] = Measure(_elapsed(fields), "s")
    name, named = split_job_name(fields.get("jobname", ""))
    settings = submitted_settings(fields.get("submitline", "")) | settings_in(fields.get("comment", "")) | named
    sizes = _sizes(file, job)
    runs.add(
        {size: value for size, value in sizes.items() if size not in settings},
        metrics,
        categories=({"job_name": name} if name else {})
        | {label: fields[label] for label in _LABELS if label in fields},
        bookkeeping={"state": state, "job_id": fields["jobid"]},
        undecided=settings,
    )


def _amount(text: str, step: int = 1024) -> float | None:
    match = _AMOUNT.fullmatch(text)
    return float(match[1]) * step ** " KMGTP".index(match[2] or " ") if match else None


def _elapsed(fields: JobFields) -> float | None:
    if "elapsed" in fields:
        return parse_duration(fields["elapsed"])
    return _amount(fields["elapsedraw"]) if "elapsedraw" in fields else _seconds_between(fields["start"], fields["end"])


def _sizes(file: InputFile, job: _Job) -> dict[str, int]:
    fields = dict(re.findall(r"([^,=]+)=([^,]+)", job.fields.get("alloctres", ""))) | job.fields
    programs = [step for step in job.launches if not _MPI_DAEMON.fullmatch(step.get("jobname", ""))]
    longest = max(programs, key=lambda step: _elapsed(step) or 0, default=fields)
    texts = {"ranks": longest.get("ntasks", "")} | {
        size: next(filter(None, map(fields.get, names)), "") for size, names in _SIZES.items()
    }
    if any("." in text for text in texts.values()):
        file.notes.append("Counts such as 1.46K are rounded; sacct --noconvert prints them in full.")
    return {size: round(count) for size, text in texts.items() if (count := _amount(text))}


def _metrics(job: _Job) -> dict[str, Measure]:
    fields = job.fields
    peaks = [_amount(part.get("maxrss", "")) or 0 for part in (fields, *job.steps)]
    extras = {
        "max_rss": Measure(max(peaks), "B"),
        "cpu_time": Measure(parse_duration(fields.get("totalcpu", "")), "s"),
        "energy": Measure(_amount(fields.get("consumedenergyraw", fields.get("consumedenergy", "")), 1000), "J"),
    }
    # Slurm prints 0 for what it did not gather.
    return {"time": Measure(_elapsed(fields), "s")} | {name: extra for name, extra in extras.items() if extra.value}


def _finish(runs: pd.DataFrame) -> pd.DataFrame:
    if (again := runs.duplicated()).any():
        runs = runs[~again].reset_index(drop=True)
        attrs_of(runs)["notes"].append(f"Jobs that are listed twice, and count once: {again.sum()}.")
    runs = without_redundant_sizes(runs, "job_name")
    if "job_name" in runs and len(runs) >= FEWEST_TO_JUDGE_NAMES and runs["job_name"].is_unique:
        attrs_of(runs)["roles"]["job_name"] = "bookkeeping"
        attrs_of(runs)["notes"].append("Every job has a name of its own, so the jobs were taken to run one program.")
    return runs


def _header_line(file: InputFile) -> int | None:
    lines = file.sample.split("\n", PREAMBLE_LINES)[:PREAMBLE_LINES]
    return next((number for number, line in enumerate(lines, start=1) if _is_header(line.strip().split("|"))), None)


def _is_header(cells: list[str]) -> bool:
    names = set(cells)
    return (
        bool(names & {"JobID", "JobIDRaw"})
        and bool(names & {"State", "Elapsed", "ElapsedRaw"})
        and all(re.fullmatch(r"(?:[A-Z][A-Za-z]+)?", name) for name in names)
    )


def _listed_fields(file: InputFile) -> Iterator[JobFields]:
    rows = {number: line.split("|") for number, line in file.whole_lines("|").items()}
    if not rows:
        return
    top = _header_line(file) or 0
    file.note_skipped("what stands above the header", [number for number in rows if number < top])
    rows = {number: cells for number, cells in rows.items() if number >= top} or rows
    first = next(iter(rows.values()))
    if _is_header(first):
        names = first
    elif file.options.column_names:
        names = file.options.column_names
        if len(first) == len(names) + 1 and not first[-1]:  # sacct -p ends each line with |
            names = [*names, ""]
    else:
        names = _inferred_names(file, list(rows.values()))
    for number, cells in rows.items():
        if _is_header(cells):
            names = cells
        else:
            yield _fields(file, [name.lower() for name in names], cells, number)


def _fields(file: InputFile, names: list[str], cells: list[str], line: int) -> JobFields:
    has_time = {"elapsed", "elapsedraw"} & {*names} or {"start", "end"} <= {*names}
    if not ({"jobid", "jobidraw"} & {*names} and "state" in names and has_time):
        raise file.error(f"JobID, State and Elapsed are needed to tell which jobs are measurements. {_REMEDY}.")
    extra = len(cells) - len(names)
    places = [names.index(name) for name in _FREE_TEXT if name in names] if extra > 0 else []
    rejoined = [[*cells[:at], "|".join(cells[at : at + extra + 1]), *cells[at + extra + 1 :]] for at in places]
    for candidate in rejoined if extra else [cells]:
        fields = dict(zip(names, map(str.strip, candidate), strict=True))
        fields.setdefault("jobid", fields.get("jobidraw", ""))
        has_clock = "elapsed" not in fields or parse_duration(fields["elapsed"]) is not None
        if _JOB_ID.fullmatch(fields["jobid"]) and _STATE.fullmatch(fields["state"]) and has_clock:
            return fields
    problem = f"expected {len(names)} fields, among them a job's id, state and time. Correct or remove the line."
    raise file.error(problem, f"line {line}")


def _seconds_between(start: str, end: str) -> float | None:
    try:
        return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    except (ValueError, TypeError):  # None, Unknown, or a time zone on only one of them
        return None


def _inferred_names(file: InputFile, rows: list[list[str]]) -> list[str]:
    """Name only the fields that their values identify. Clocks and counts mostly look alike, so they stay unnamed."""
    width = min(map(len, rows))
    rows = [row for row in rows if len(row) == width]
    columns = list(zip(*rows, strict=True))
    ids = [at for at, column in enumerate(columns) if all(map(_JOB_ID.fullmatch, column))]
    with_steps = [at for at in ids if any("." in cell for cell in columns[at])]
    places = {
        "JobID": next(iter(with_steps or [at for at in ids if len({*columns[at]}) == len(rows)]), None),
        "JobName": next(
            (at for at, column in enumerate(columns) if "batch" in column and with_steps and all(column)), None
        ),
        "State": next((at for at, column in enumerate(columns) if all(map(_STATE.fullmatch, column))), None),
    } | _timing_places(rows)
    named = {at: name for name, at in reversed(places.items()) if at is not None}
    if not {"JobID", "State", "Start"} <= {*named.values()}:
        raise file.error(
            "there is no header, and the values do not show which field is which. "
            f"Pass the list that sacct's -o had as {option('columns')}, such as {option('columns', _EXAMPLE_FIELDS)}."
        )
    file.notes.append(
        f"There is no header, so only {', '.join(named[at] for at in sorted(named))} were recognised; "
        f"{option('columns')} names all the fields."
    )
    return [named.get(at, "") for at in range(width)]


def _timing_places(rows: list[list[str]]) -> dict[str, int]:
    """Start and End are the dates that differ by Elapsed, or by CPUTime over the count of CPUs."""
    dated = max(([at for at, cell in enumerate(row) if _DATE.fullmatch(cell)] for row in rows), key=len)
    rows = [row for row in rows if all(_DATE.fullmatch(row[at]) for at in dated)]
    clocks = [at for at, cell in enumerate(rows[0]) if ":" in cell and parse_duration(cell) is not None]
    counts = [at for at in range(len(rows[0])) if all(row[at].isdecimal() for row in rows)]
    for count, (start, end), clock in product([None, *counts], permutations(dated, 2), clocks):
        spans = (
            (_seconds_between(row[start], row[end]) or 0) * (1 if count is None else float(row[count])) for row in rows
        )
        if any(parse_duration(row[clock]) for row in rows) and all(
            span == parse_duration(row[clock]) for span, row in zip(spans, rows, strict=True)
        ):
            return {"Start": start, "End": end} | ({"Elapsed": clock} if count is None else {"NCPUS": count})
    return {}
