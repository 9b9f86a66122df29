"""The accounting log of PBS Pro, OpenPBS and Torque. Each E record is a job that ended."""

import re
from collections.abc import Mapping

import pandas as pd

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.records import Records
from perfcast.readers.schedulers.directives.pbs import hardware_in
from perfcast.readers.schedulers.job_records import Job, as_records, memory_of
from perfcast.runs.quantities import parse_duration
from perfcast.support.schedulers import Scheduler

_RECORD = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Za-z]);([^;]*);(.*)")
_ATTRIBUTE = re.compile(r"""(?<!\S)([\w.]+)=("[^"]*"|'[^']*'|\S*)""")
_PROCESSES_PER_NODE = re.compile(r"ppn=(\d{1,9})")
_LABELS = {"user": "user", "job_name": "jobname", "partition": "queue"}
_MOMENTS = {"submit": "ctime", "start": "start", "end": "end"}
_WALLTIME_EXCEEDED, _MEMORY_EXCEEDED = "-29", "-27"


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
    return with_all_gpus(pd.DataFrame(rows).dropna(axis=1, how="all"))


def read(file: InputFile) -> Records:
    return as_records(file, read_jobs(file))


def _job(job_id: str, given: dict[str, str]) -> Job:
    time, limit = (parse_duration(given.get(f"{part}.walltime", "")) for part in ("resources_used", "Resource_List"))
    state = state_of(given.get("Exit_status", "0"), time, limit)
    return (
        {"job_id": job_id.partition(".")[0], "account": given.get("account") or given.get("group")}
        | {name: given.get(key) for name, key in _LABELS.items()}
        | request_in(given)
        | {name: _whole(given.get(key, "")) for name, key in _MOMENTS.items()}
        | {"time_limit": limit, "time": time, "state": state}
        | memory_in(given, state)
    )


def state_of(exit_status: str, time: float | None, limit: float | None) -> str:
    """A negative status is PBS's own: the job passed a limit, could not start, or lost a node."""
    if exit_status == "0":
        return "COMPLETED"
    if exit_status == _MEMORY_EXCEEDED:
        return "OUT_OF_MEMORY"
    if exit_status == _WALLTIME_EXCEEDED or (time and limit and time >= limit):
        return "TIMEOUT"
    return "NODE_FAIL" if exit_status.startswith("-") and exit_status not in ("-24", "-25", "-26", "-28") else "FAILED"


def request_in(given: Mapping[str, str]) -> Job:
    asked = {key.partition(".")[2]: text for key, text in given.items() if key.startswith("Resource_List.")}
    nodes, cpus = _whole(asked.get("nodect", "")), _whole(asked.get("ncpus", ""))
    if not cpus and (per_node := _PROCESSES_PER_NODE.search(asked.get("nodes", ""))):
        cpus = int(per_node[1]) * (nodes or 1)
    return {"nodes": nodes, "cpus": cpus, **hardware_in(asked)}


def with_all_gpus(jobs: pd.DataFrame) -> pd.DataFrame:
    """PBS lists no ngpus for a job that asked for none."""
    return jobs.fillna({"gpus": 0})


def memory_in(given: Mapping[str, str], state: str) -> Job:
    """PBS adds up both what a job's nodes used and what they were given."""
    sizes = (given.get(f"{part}.mem", "") for part in ("resources_used", "Resource_List"))
    used, allowed = (Scheduler.PBS.read_memory(size) or 0 for size in sizes)
    nodes = _whole(given.get("Resource_List.nodect", ""))
    return memory_of(state, used, allowed // nodes if nodes else 0)


def _whole(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 12 else None
