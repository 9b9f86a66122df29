"""The fields of each line that `sacct -P` or `-p` printed, with or without a header."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import permutations, product

from perfcast.readers.input_file import InputFile
from perfcast.runs.quantities import parse_duration
from perfcast.support.options import option

Fields = dict[str, str]  # by Slurm's name, in lower case

PREAMBLE_LINES = 10  # a listing copied from a terminal starts with the prompt and the command
UNFINISHED = "PENDING|RUNNING|SUSPENDED|REQUEUED|RESIZING|COMPLETING|CONFIGURING"
STATE = re.compile(
    r"COMPLETED|CANCELLED(?: by \S+)?|FAILED|TIMEOUT|OUT_OF_MEMORY|"
    f"NODE_FAIL|BOOT_FAIL|PREEMPTED|DEADLINE|REVOKED|{UNFINISHED}"
)
DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_JOB_ID = re.compile(r"\d+(?:_\d+|_\[.*\]|\+\d+)?(?:\.[\w+]+)?")
_FREE_TEXT = ("submitline", "comment", "jobname", "constraints", "workdir")  # sacct does not escape a | in these
_EXAMPLE_FIELDS = "JobID,State,Elapsed,NNodes"
_REMEDY = "Run sacct -P -o JobID,JobName,State,Elapsed,NNodes,NTasks,MaxRSS"


def header_line(file: InputFile) -> int | None:
    lines = file.sample.split("\n", PREAMBLE_LINES)[:PREAMBLE_LINES]
    return next((number for number, line in enumerate(lines, start=1) if _is_header(line.strip().split("|"))), None)


def _is_header(cells: list[str]) -> bool:
    names = set(cells)
    return (
        bool(names & {"JobID", "JobIDRaw"})
        and bool(names & {"State", "Elapsed", "ElapsedRaw"})
        and all(re.fullmatch(r"(?:[A-Z][A-Za-z]+)?", name) for name in names)
    )


def listed_fields(file: InputFile) -> Iterator[Fields]:
    rows = {number: line.split("|") for number, line in file.whole_lines("|").items()}
    if not rows:
        return
    top = header_line(file) or 0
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


def _fields(file: InputFile, names: list[str], cells: list[str], line: int) -> Fields:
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
        if _JOB_ID.fullmatch(fields["jobid"]) and STATE.fullmatch(fields["state"]) and has_clock:
            return fields
    problem = f"expected {len(names)} fields, among them a job's id, state and time. Correct or remove the line."
    raise file.error(problem, f"line {line}")


def seconds_between(start: str, end: str) -> float | None:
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
        "State": next((at for at, column in enumerate(columns) if all(map(STATE.fullmatch, column))), None),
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
    dated = max(([at for at, cell in enumerate(row) if DATE.fullmatch(cell)] for row in rows), key=len)
    rows = [row for row in rows if all(DATE.fullmatch(row[at]) for at in dated)]
    clocks = [at for at, cell in enumerate(rows[0]) if ":" in cell and parse_duration(cell) is not None]
    counts = [at for at in range(len(rows[0])) if all(row[at].isdecimal() for row in rows)]
    for count, (start, end), clock in product([None, *counts], permutations(dated, 2), clocks):
        spans = (
            (seconds_between(row[start], row[end]) or 0) * (1 if count is None else float(row[count])) for row in rows
        )
        if any(parse_duration(row[clock]) for row in rows) and all(
            span == parse_duration(row[clock]) for span, row in zip(spans, rows, strict=True)
        ):
            return {"Start": start, "End": end} | ({"Elapsed": clock} if count is None else {"NCPUS": count})
    return {}
