"""The lines that sacct prints: in fixed widths or with any delimiter, with or without a header."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, permutations, product

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.runs.quantities import parse_duration
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

JobFields = dict[str, str]  # by Slurm's name, in lower case

PREAMBLE_LINES = 10  # a listing copied from a terminal starts with the prompt and the command
UNFINISHED = "PENDING|RUNNING|SUSPENDED|REQUEUED|RESIZING|COMPLETING|CONFIGURING"
_STATE = re.compile(
    r"COMPLETED|CANCELLED(?: by \S+)?|FAILED|TIMEOUT|OUT_OF_MEMORY|"
    f"NODE_FAIL|BOOT_FAIL|PREEMPTED|DEADLINE|REVOKED|{UNFINISHED}"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_JOB_ID = re.compile(r"\d+(?:_\d+|_\[.*\]|\+\d+)?(?:\.[\w+]+)?")
_FREE_TEXT = ("submitline", "comment", "jobname", "constraints", "workdir")  # sacct does not escape a | in these
_EXAMPLE_FIELDS = "JobID,State,Elapsed,NNodes"
_REMEDY = "Run sacct -P -o JobID,User,JobName,State,Submit,End,Elapsed,Timelimit,NNodes,NTasks,MaxRSS"
_SCRIPT_STEP = re.compile(r"\d\.(?:batch|extern)\b")
_PART = re.compile(r"(?<![\w.:+-])\d+(?:_\d+)?(?:\.(?:batch|extern)|\+[01])\b")  # of a job
_RULE = re.compile(r"-+(?: -+)+ *")
_TABLE_DELIMITERS = (",", ";", "\t")
_LONG_STATES = ("CANCELLED", "OUT_OF_MEMORY", "CONFIGURING")  # the default width cuts these off
MOST_GUESSES = 20_000  # at which fields of a listing without a header are its times; all of sacct's make fewer
MOST_LINES_IN_A_FIELD = 200  # sbatch --wrap can put a whole script in the submit line


def is_listing(file: InputFile) -> bool:
    """With commas or tabs, and a line for each job, it is an ordinary table."""
    top, delimiter = _header(file)
    if top:
        is_quoted = f'{delimiter}"' in file.sample  # by another program, since sacct quotes nothing
        return delimiter not in _TABLE_DELIMITERS or (bool(_PART.search(file.sample)) and not is_quoted)
    cells = file.first_line.split(delimiter or "|")
    is_job = any(map(_STATE.fullmatch, cells)) and any(cell[:1].isdigit() for cell in cells)
    is_marked = any(map(_DATE.fullmatch, cells)) or bool(_SCRIPT_STEP.search(file.sample))
    return is_job and is_marked and (delimiter not in _TABLE_DELIMITERS or "JobID" in file.options.column_names)


def _header(file: InputFile) -> tuple[int, str | None]:
    """The header's line, or 0, and the delimiter, which is None for fixed widths."""
    lines = file.sample.split("\n", PREAMBLE_LINES + 1)[: PREAMBLE_LINES + 1]
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), start=1):
        if "JobID" not in line:
            continue
        if _RULE.fullmatch(below) and ({"State", "JobName"} & {*line.split()}) and _is_header(line.split()):
            return number, None
        between = re.search(r"[^A-Za-z]+", line.strip())
        delimiter = _given_delimiter(file) or (between[0].strip(" ") if between else "") or "|"
        if _is_header(line.strip().split(delimiter)):
            return number, delimiter
    return 0, _given_delimiter(file) or "|"


def _given_delimiter(file: InputFile) -> str | None:
    return "\t" if file.options.delimiter in ("\\t", "tab") else file.options.delimiter


def _is_header(cells: list[str]) -> bool:
    cells = [cell.strip() for cell in cells]
    return (
        ("JobID" in cells or "JobIDRaw" in cells)
        and bool({*cells} & {"State", "Elapsed", "ElapsedRaw"})
        and all(re.fullmatch(r"(?:[A-Z][A-Za-z]+)?", name) for name in cells)
    )


def listed_fields(file: InputFile) -> Iterator[JobFields]:
    """Those of each job and of each step."""
    top, delimiter = _header(file)
    widest = max(len(line.split(delimiter)) for line in file.sample.split("\n", top + 1)[: max(top, 1)])
    check_table_size(file, file.content.count(b"\n"), widest)
    lines = file.whole_lines(delimiter) if delimiter else _fixed_lines(file)
    file.note_skipped("what stands above the header", [number for number in lines if number < top])
    lines = {number: line for number, line in lines.items() if number >= top} or lines
    if not lines:
        return
    if not delimiter:
        yield from _fixed_fields(file, lines)
        return
    first = next(iter(lines.values())).split(delimiter)
    if _is_header(first):
        names = first
    elif file.options.column_names:
        names = file.options.column_names
        if len(first) == len(names) + 1 and not first[-1]:  # sacct -p ends each line with the delimiter
            names = [*names, ""]
    else:
        names = _inferred_names(file, [line.split(delimiter) for line in lines.values()])
    names, rest = _checked_names(file, names), iter(lines.items())
    for number, line in rest:
        cells = line.split(delimiter)
        if _is_header(cells):
            names = _checked_names(file, cells)
            continue
        if delimiter.isspace():  # stripping the line took its empty last cells
            cells += [""] * (len(names) - len(cells))
        is_cut = len(cells) < len(names) and names[len(cells) - 1] in ("submitline", "comment")
        continued = islice(rest, MOST_LINES_IN_A_FIELD if is_cut else 0)
        while not (fields := _fields(names, line.split(delimiter) if is_cut else cells, delimiter)):
            if not (more := next(continued, None)):
                raise _bad_line(file, names, number)
            line += " " + more[1]
        yield fields


def stops_within(file: InputFile, job_id: str) -> bool:
    """Whether the text ends in part of one of the job's steps, which may have failed or used the most memory."""
    step, last, delimiter = job_id + ".", file.text.rpartition("\n")[2].strip(), _header(file)[1]
    is_step = step.startswith(last) or any(cell.startswith(step) for cell in last.split(delimiter))
    if not (last and is_step):
        return False
    lines = file.whole_lines(delimiter) if delimiter else _fixed_lines(file)
    return last not in map(str.strip, lines.values())


def _fixed_lines(file: InputFile) -> dict[int, str]:
    lines = file.text.split("\n")
    width = next((len(line.rstrip()) for line in lines if _RULE.fullmatch(line)), 0)
    if lines[-1].strip() and len(lines[-1]) < width:
        file.note_skipped("a last line that may be cut off (if it is whole, add a line break)", [len(lines)])
        lines.pop()
    return {number: line for number, line in enumerate(lines, start=1) if line.strip()}


def _fixed_fields(file: InputFile, lines: dict[int, str]) -> Iterator[JobFields]:
    """The dashes under the header give the widths. sacct ends a value that is too long in +."""
    names: list[str] = []
    spans: list[tuple[int, int]] = []
    for number, line in lines.items():
        if _RULE.fullmatch(line):
            spans = [dashes.span() for dashes in re.finditer("-+", line)]
        elif _is_header(line.split()):
            names = _checked_names(file, line.split())
        else:
            cells = [line[start:end].strip() for start, end in spans]
            whole = [_uncut(file, name, cell, number) for name, cell in zip(names, cells, strict=False)]
            if not (fields := _fields(names, whole, " ")):
                raise _bad_line(file, names, number)
            yield fields


def _uncut(file: InputFile, name: str, cell: str, line: int) -> str:
    if not cell.endswith("+") or (name == "jobid" and "." in cell):
        return cell
    if name == "state":
        return next((state for state in _LONG_STATES if state.startswith(cell[:-1].split(" ")[0])), cell)
    if name == "jobid" and "[" in cell:
        return cell + "]"
    if name in ("jobid", "jobidraw", "elapsedraw"):
        raise file.error(f"sacct cut off {cell!r}. {_REMEDY}.", f"line {line}")
    file.notes.append("sacct cut off some values, which end in +; sacct -P prints them in full.")
    if name in ("elapsed", "timelimit") and (kept := re.match(r"\d+-\d\d:\d\d", cell)):
        return kept[0]
    return cell


def _checked_names(file: InputFile, header: list[str]) -> list[str]:
    names = [name.strip().lower() for name in header]
    has_time = {"elapsed", "elapsedraw"} & {*names} or {"start", "end"} <= {*names}
    if not ({"jobid", "jobidraw"} & {*names} and "state" in names and has_time):
        raise file.error(f"JobID, State and Elapsed are needed to tell which jobs are measurements. {_REMEDY}.")
    return names


def _fields(names: list[str], cells: list[str], delimiter: str) -> JobFields | None:
    extra = len(cells) - len(names)
    places = [names.index(name) for name in _FREE_TEXT if name in names] if extra > 0 else []
    rejoined = [[*cells[:at], delimiter.join(cells[at : at + extra + 1]), *cells[at + extra + 1 :]] for at in places]
    for candidate in rejoined if extra else [cells]:
        fields = dict(zip(names, map(str.strip, candidate), strict=True))
        fields.setdefault("jobid", fields.get("jobidraw", ""))
        has_clock = "elapsed" not in fields or _is_elapsed(fields["elapsed"])
        if _JOB_ID.fullmatch(fields["jobid"]) and _STATE.fullmatch(fields["state"]) and has_clock:
            return fields
    return None


def _is_elapsed(text: str) -> bool:
    """A job whose node's clock was wrong has a negative time, or INVALID."""
    return text == "INVALID" or parse_duration(text.removeprefix("-")) is not None


def _bad_line(file: InputFile, names: list[str], line: int) -> PerfcastError:
    problem = f"expected {len(names)} fields, among them a job's id, state and time. Correct or remove the line."
    return file.error(problem, f"line {line}")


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
    clocks = [at for at in clocks if any(parse_duration(row[at]) for row in rows)]
    counts = [at for at in range(len(rows[0])) if all(row[at].isdecimal() for row in rows)]
    candidates = product([None, *counts], permutations(dated, 2), clocks)
    for count, (start, end), clock in islice(candidates, MOST_GUESSES):
        spans = (
            (seconds_between(row[start], row[end]) or 0) * (1 if count is None else float(row[count])) for row in rows
        )
        if all(span == parse_duration(row[clock]) for span, row in zip(spans, rows, strict=True)):
            return {"Start": start, "End": end} | ({"Elapsed": clock} if count is None else {"NCPUS": count})
    return {}
