"""What PBS's `qstat -x -f` prints: as text, as JSON, or with -F dsv."""

import re
from collections.abc import Iterator

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.records import Records
from perfcast.readers.schedulers import pbs
from perfcast.readers.schedulers.job_records import Job, as_records
from perfcast.readers.schedulers.listed_jobs import Cells, as_texts, check_size, near_top, table_of

COMMAND = 'qselect -x -u "$(id -un)" | tail -n 1000 | xargs -r qstat -x -f -t'  # qstat -u would undo -f

_ENDED = "FXC"  # X is for an array's tasks, and C is Torque's
_UNFINISHED = dict.fromkeys("QWHT", "PENDING") | dict.fromkeys("RE", "RUNNING") | dict.fromkeys("SU", "SUSPENDED")
_MOVED = "M"
_JOB_ID = re.compile(r"^Job Id: (?=\S)", re.MULTILINE)
_ATTRIBUTE = re.compile(r"^ +([\w.-]+) = (.*)", re.MULTILINE)


def recognises(file: InputFile) -> bool:
    """A job's output may start with its own entry, in which it has not ended."""
    if has_keys(file, "pbs_version", "pbs_server"):
        return True
    return any(map(_JOB_ID.match, near_top(file))) and bool(re.search(rf"job_state = [{_ENDED}]\b", file.sample))


def read_jobs(file: InputFile) -> pd.DataFrame:
    check_size(file, b"job_state")
    listed = list(_from_json(file) if file.sample.lstrip().startswith("{") else _from_text(file))
    with_tasks = {job_id.partition("[")[0] for job_id, _ in listed if "[]" not in job_id}
    if any("[]" in job_id and job_id.partition("[")[0] not in with_tasks for job_id, _ in listed):
        file.notes.append("Skipped the arrays, whose tasks only qstat -t lists.")
    jobs = (_job(job_id, cells) for job_id, cells in listed if "[]" not in job_id)
    return pbs.with_all_gpus(table_of(file, filter(None, jobs)))


def read(file: InputFile) -> Records:
    return as_records(file, read_jobs(file))


def _from_json(file: InputFile) -> Iterator[tuple[str, Cells]]:
    for job_id, attributes in load_json(file, {"pbs_version": object, "Jobs?": {str: dict}}).get("Jobs", {}).items():
        yield job_id, Cells(file, f"job {job_id:.60}", as_texts(attributes), COMMAND)


def _from_text(file: InputFile) -> Iterator[tuple[str, Cells]]:
    """A long value goes on after a tab, and an entry ends in an empty line."""
    above, *entries = _JOB_ID.split(file.text.replace("\n\t", ""))
    if not entries:
        raise file.error(f"found no line that starts with Job Id:. Run: {COMMAND}")
    if above.strip():
        file.notes.append("Skipped what stands above the first job.")
    for number, entry in enumerate(entries, start=1):
        if "|" in (first_line := entry.partition("\n")[0]):
            entry = re.sub(r"(?<!\\)\|", "\n ", first_line) + "\n\n" * ("\n" in entry)
        job_id, attributes = entry.split(maxsplit=1)[0], _ATTRIBUTE.findall(entry[: entry.rfind("\n") + 1])
        fields = {name: text.strip() for name, text in reversed(attributes)}  # a variable's lines may look like more
        if number == len(entries) and not (entry.endswith("\n\n") or "Exit_status" in fields):
            file.notes.append(f"Skipped job {job_id:.60}, which may be cut off (if it is whole, add an empty line).")
        else:
            yield job_id, Cells(file, f"job {job_id:.60}", fields, COMMAND)


def _job(job_id: str, cells: Cells) -> Job | None:
    letter = cells.read(lambda text: text if text in [*_ENDED, *_UNFINISHED, _MOVED] else None, "job_state")
    if letter is None:
        raise cells.file.error(f"job_state is missing. Run: {COMMAND}", cells.place)
    status = cells.read(lambda text: text if re.fullmatch(r"-?\d+", text) else None, "Exit_status", "exit_status")
    time = cells.seconds("resources_used.walltime")
    if letter == _MOVED:
        cells.file.notes.append("Skipped the jobs that moved to another server.")
        return None
    if letter in _ENDED and status and time is None:
        cells.file.notes.append("Skipped the jobs without resources_used.walltime.")
        return None
    start, limit = cells.moment("stime", "start_time"), cells.seconds("Resource_List.walltime")
    state = _UNFINISHED.get(letter) or (pbs.state_of(status, time, limit) if status else "CANCELLED")
    return (
        {"job_id": job_id.partition(".")[0], "account": cells.text("Account_Name", "egroup")}
        | {"user": (cells.text("Job_Owner") or "").partition("@")[0] or None}
        | {"job_name": cells.text("Job_Name"), "partition": cells.text("queue")}
        | pbs.request_in(cells.fields)
        | {"submit": cells.moment("ctime"), "start": start}
        | {"end": start + time if start and time is not None and letter in _ENDED else None}
        | {"time_limit": limit, "time": time, "state": state}
        | pbs.memory_in(cells.fields, state)
    )
