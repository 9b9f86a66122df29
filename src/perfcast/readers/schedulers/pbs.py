"""The accounting log of PBS Pro, OpenPBS and Torque. Each E record is a job that ended."""

import re

import pandas as pd

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.records import Records
from perfcast.readers.schedulers.allocation import without_redundant_sizes
from perfcast.readers.schedulers.job_table import as_runs
from perfcast.runs.quantities import parse_duration
from perfcast.runs.roles import ColumnKind
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.runs.vocabulary import ALLOCATED

_RECORD = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Za-z]);([^;]*);(.*)")
_ATTRIBUTE = re.compile(r"""(?<!\S)([\w.]+)=("[^"]*"|'[^']*'|\S*)""")
_PROCESSES_PER_NODE = re.compile(r"ppn=(\d{1,9})")
_LABELS = {"user": "user", "job_name": "jobname", "partition": "queue"}
_COUNTS = {"nodes": "Resource_List.nodect", "cpus": "Resource_List.ncpus", "gpus": "Resource_List.ngpus"}
_COUNTS |= {"submit": "ctime", "start": "start", "end": "end"}
_WALLTIME_EXCEEDED, _MEMORY_EXCEEDED = "-29", "-27"
_SIZE = re.compile(r"(\d{1,20})([kmgtp]?)b", re.IGNORECASE)
_USED, _AT_LEAST = "total_memory", lower_bound_column("total_memory")
_MEMORY_COLUMNS = {_USED: ColumnKind.METRIC, _AT_LEAST: ColumnKind.METRIC, ALLOCATED: ColumnKind.BOOKKEEPING}


def recognises(file: InputFile) -> bool:
    return bool(_RECORD.match(file.first_line))


def read_jobs(file: InputFile) -> pd.DataFrame:
    check_table_size(file, file.content.count(b"\n"), 1)
    *lines, last = file.text.split("\n")
    file.note_skipped(
        "a last line that may be cut off (if it is whole, add a line break)", [len(lines) + 1] if last else []
    )
    rows, untimed = [], []
    for number, line in enumerate(lines, start=1):
        if not (record := _RECORD.match(line.strip())):
            if line.strip():
                raise file.error("expected DATE TIME;TYPE;JOB;ATTRIBUTES. Correct or remove it.", f"line {number}")
        elif record[1] == "E" and "[]" not in record[2]:  # an array's tasks have their own records
            rows.append(_job(record[2], {name: text.strip("\"'") for name, text in _ATTRIBUTE.findall(record[3])}))
            if rows[-1]["time"] is None:
                untimed.append(number)
                rows.pop()
    file.note_skipped("jobs without resources_used.walltime", untimed)
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def read(file: InputFile) -> Records:
    jobs = read_jobs(file)
    if jobs.empty:
        return Records([])
    runs = as_runs(file, jobs)
    rows = [{str(name): cell for name, cell in row.items() if pd.notna(cell)} for row in runs.table.to_dict("records")]
    sizes = {name: kind for name, kind in _MEMORY_COLUMNS.items() if name in runs.table}
    units = {**runs.units, **dict.fromkeys(sizes, "B")}
    return Records(rows, units=units, kinds={**runs.kinds, **sizes}, target="time", finish=_finish)


def _finish(runs: Runs) -> Runs:
    return without_redundant_sizes(runs, "job_name")


def _job(job_id: str, given: dict[str, str]) -> dict[str, str | float | None]:
    texts = {name: given.get(key, "") for name, key in _COUNTS.items()}
    counts = {name: int(text) if text.isdecimal() and len(text) < 12 else None for name, text in texts.items()}
    if not counts["cpus"] and (per_node := _PROCESSES_PER_NODE.search(given.get("Resource_List.nodes", ""))):
        counts["cpus"] = int(per_node[1]) * (counts["nodes"] or 1)
    time, limit = (parse_duration(given.get(f"{part}.walltime", "")) for part in ("resources_used", "Resource_List"))
    status = given.get("Exit_status", "0")
    if status == "0":
        state = "COMPLETED"
    elif status == _MEMORY_EXCEEDED:
        state = "OUT_OF_MEMORY"
    elif status == _WALLTIME_EXCEEDED or (time and limit and time >= limit):
        state = "TIMEOUT"
    else:  # a negative status is PBS's own: the job could not start, or lost a node
        state = "NODE_FAIL" if status.startswith("-") and status not in ("-24", "-25", "-26", "-28") else "FAILED"
    return (
        {"job_id": job_id.partition(".")[0], "account": given.get("account") or given.get("group")}
        | {name: given.get(key) for name, key in _LABELS.items()}
        | counts
        | {"time_limit": limit, "time": time, "state": state}
        | _memory(given, state, counts["nodes"])
    )


def _memory(given: dict[str, str], state: str, nodes: int | None) -> dict[str, float | None]:
    """PBS adds up both what a job's nodes used and what they were given."""
    used, allowed = (_bytes(given.get(f"{part}.mem", "")) for part in ("resources_used", "Resource_List"))
    on_a_node = allowed // nodes if nodes else 0
    reached = {"TIMEOUT": used, "OUT_OF_MEMORY": max(used, on_a_node)}.get(state, 0)
    figures = {_USED: used if state == "COMPLETED" else 0, _AT_LEAST: reached, ALLOCATED: on_a_node}
    return {name: float(size) or None for name, size in figures.items()}


def _bytes(text: str) -> int:
    size = _SIZE.fullmatch(text)
    return int(size[1]) << 10 * " kmgtp".index(size[2].lower() or " ") if size else 0
