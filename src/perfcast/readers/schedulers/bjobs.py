"""What LSF's `bjobs` prints with -json, -o, -W or -l."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.records import Records
from perfcast.readers.schedulers import bjobs_long, listed_jobs
from perfcast.readers.schedulers.directives.lsf import READINGS
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.schedulers.directives.words import Option, Word, read_option
from perfcast.readers.schedulers.job_records import UNFINISHED, Job, as_records, memory_of
from perfcast.readers.schedulers.job_table import NONE, joined
from perfcast.readers.schedulers.listed_jobs import DATE, Cells, TableForm, as_texts, check_size, header_in, near_top
from perfcast.runs.quantities import parse_duration
from perfcast.support.schedulers import Scheduler

_ASKED = (
    "jobid user proj_name job_name queue stat exit_reason submit_time start_time finish_time run_time runtimelimit "
    "nreq_slot nexec_host max_mem gpu_num combined_resreq"
)
COMMAND = f'bjobs -a -json -o "{_ASKED}"'

_STATES = (
    dict.fromkeys(["PEND", "PSUSP", "WAIT", "PROV"], "PENDING")
    | dict.fromkeys(["RUN", "UNKWN"], "RUNNING")
    | dict.fromkeys(["USUSP", "SSUSP"], "SUSPENDED")
    | {"DONE": "COMPLETED", "EXIT": "FAILED", "ZOMBI": "NODE_FAIL"}
)
_REASONS = {  # some releases print the words without the name
    "TIMEOUT": "TERM_RUNLIMIT|run ?time limit",
    "OUT_OF_MEMORY": "TERM_MEMLIMIT|memory usage limit",
    "PREEMPTED": "TERM_PREEMPT|TERM_REQUEUE|preempt|requeued",
    "NODE_FAIL": "TERM_ZOMBIE|TERM_HOST",
    "CANCELLED": "TERM_(?:FORCE_)?(?:OWNER|ADMIN)|killed by",
}
_SLOTS = ("NREQ_SLOT", "MIN_REQ_PROC", "SLOTS", "NALLOC_SLOT")  # what a script asks for comes first
_REQUIREMENTS = ("COMBINED_RESREQ", "EFFECTIVE_RESREQ")
_UNIT = r"second\(s\)|[KMGTP](?:bytes)?|[ELX]"  # the last mark a time as estimated, limited or exceeded
_REASON = r"(?:TERM_\w+:|job killed)(?: (?:[a-z]+|LSF|CPU))*"
_TABLE = TableForm(
    COMMAND,
    needed=(["STAT"], ["RUN_TIME", "START_TIME"], ["RUN_TIME", "FINISH_TIME"]),
    states=_STATES,
    word=re.compile(rf"(?:(?:{DATE}|\d\S*)(?: (?:{_UNIT}))?|{_REASON}|\S+)(?!\S)"),
    used=[*_ASKED.upper().split(), *_SLOTS, *_REQUIREMENTS, "EXEC_HOST"],
    free_text=["JOB_NAME", "COMMAND", "JOB_DESCRIPTION", "PEND_REASON", "DEPENDENCY", *_REQUIREMENTS],
)
_TASK = re.compile(r"(.*?)(\[\d+\])?", re.DOTALL)  # an array's task has its index in its name
_GPUS = re.compile(r"ngpus_(?:physical|shared|excl_[pt])=(\d{1,6})(?:\.0*)?(/task)?")
_ADDED_BY_LSF = re.compile(r"order\[[^\[\]]*\]|(?<=\d)(?:\.0+(?!\d))?(?:/host|/task|/job)?")
_SELECTION = re.compile(r"select\[([^\[\]]*)\]")
_USUAL_CONDITION = re.compile(r"type ?== ?(?:local|any)|ngpus ?> ?0")
LONGEST_REQUIREMENT = 10_000  # characters


def recognises(file: InputFile) -> bool:
    if has_keys(file, "COMMAND", "RECORDS"):
        return '"bjobs"' in file.sample
    headers = filter(None, map(header_in, near_top(file)))
    return bjobs_long.is_listing(file) or any(_TABLE.fits(headings) for headings, _ in headers)


def read_jobs(file: InputFile) -> pd.DataFrame:
    if file.sample.lstrip().startswith("{"):
        rows = _from_json(file)
    else:
        rows = bjobs_long.rows(file, COMMAND) if bjobs_long.starts(file) else _TABLE.rows(file)
    return listed_jobs.table_of(file, map(_job, rows))


def read(file: InputFile) -> Records:
    return as_records(file, read_jobs(file))


def _from_json(file: InputFile) -> Iterator[Cells]:
    check_size(file, b'"JOBID"')
    for place, record in enumerate(load_json(file, {"RECORDS": [dict]})["RECORDS"]):
        if "ERROR" in record:
            file.notes.append("Skipped the jobs that bjobs did not find.")
        elif record.get("JOBID") and record.get("STAT") and _TABLE.fits(record):
            yield Cells(file, f"RECORDS[{place}]", as_texts(record), COMMAND)
        else:
            raise file.error(f"JOBID, STAT and RUN_TIME are needed. Run: {COMMAND}", f"RECORDS[{place}]")


def _job(cells: Cells) -> Job:
    state = cells.read(_STATES.get, "STAT") or "PENDING"
    end = None if state in UNFINISHED else cells.moment("FINISH_TIME")  # until then it is an estimate
    start = None if state == "PENDING" else cells.moment("START_TIME", latest=end)
    submit, limit = cells.moment("SUBMIT_TIME", latest=start or end), cells.read(_limit, "RUNTIMELIMIT")
    time = cells.seconds("RUN_TIME") if "RUN_TIME" in cells.fields else _time_between(cells, start, end)
    state = state if state in UNFINISHED else _ending(cells, state, bool(time and limit and time >= limit))
    if submit and not re.search(r"\d{4}", cells.fields["SUBMIT_TIME"]):
        cells.file.notes.append("The dates have no year, so each was taken to be the last such date.")
    if (name := cells.text("JOB_NAME") or "").startswith("*"):
        cells.file.notes.append("Some job names are cut short; give job_name no width, or add -json.")
    name, index = _TASK.fullmatch(name).groups("")  # type: ignore[union-attr]
    cpus = cells.count(*_SLOTS)
    nodes = cells.count("NEXEC_HOST") or _hosts(cells)
    return (
        {"job_id": f"{cells.text('JOBID')}{index}", "account": cells.text("PROJ_NAME"), "user": cells.text("USER")}
        | {"job_name": name or None, "partition": cells.text("QUEUE")}
        | {"nodes": nodes, "cpus": cpus, "gpus": _gpus(cells, nodes, cpus)}
        | {"resources": _resources(text) if (text := cells.text(*_REQUIREMENTS)) else None}
        | {"submit": submit, "start": start, "end": end, "time_limit": limit, "time": time, "state": state}
        | memory_of(state, cells.read(_bytes, "MAX_MEM") or 0)
    )


def _time_between(cells: Cells, start: float | None, end: float | None) -> float | None:
    if not (start and end):
        return None
    if cells.fields["START_TIME"].count(":") < 2 or end < start:
        raise cells.file.error(f"its dates do not give its run time to the second. Run: {COMMAND}", cells.place)
    cells.file.notes.append("Without RUN_TIME, time is from a job's start to its end, and includes any suspension.")
    return end - start


def _ending(cells: Cells, state: str, is_at_limit: bool) -> str:
    """A program may catch the signal at its limit, and return 0."""
    reason = cells.text("EXIT_REASON") or ""
    found = next((ending for ending, pattern in _REASONS.items() if re.search(pattern, reason)), None)
    return found or ("TIMEOUT" if is_at_limit and state == "FAILED" else state)


def _limit(text: str) -> float | None:
    """Minutes, or with LSB_HMS_TIME_FORMAT a clock, perhaps before /HOST."""
    return parse_duration(text.partition("/")[0]) if text.count(":") == 2 else Scheduler.LSF.read_time(text)


def _bytes(text: str) -> float | None:
    return 0 if text == "0" else Scheduler.LSF.read_memory(text.replace(" ", "").removesuffix("ytes"))


def _hosts(cells: Cells) -> int | None:
    """From a list such as 4*a:4*b or a:a:b:b. One that a width has cut short lacks some of the slots."""
    slots = Counter[str]()
    for count, host in re.findall(r"(?:(\d{1,9})\*)?([^:]+)", cells.text("EXEC_HOST") or ""):
        slots[host] += int(count or 1)
    return len(slots) if slots and slots.total() >= (cells.count(*reversed(_SLOTS)) or 0) else None


def _gpus(cells: Cells, nodes: int | None, cpus: int | None) -> int | None:
    """Those that it was given, or else those that it asked for. None where the listing would not show either."""
    if given := cells.count("GPU_NUM"):
        return given
    if asked := _GPUS.search(cells.text(*_REQUIREMENTS) or ""):
        return int(asked[1]) * holders if (holders := cpus if asked[2] else nodes) else None
    return 0 if cells.fields.keys() & {"GPU_NUM", *_REQUIREMENTS} else None


@lru_cache(maxsize=4096)
def _resources(requirement: str) -> str:
    """Those that perfcast does not understand, as they would be read from the job's script."""

    def as_asked(selection: re.Match[str]) -> str:
        conditions = (condition.strip(" ()") for condition in selection[1].split("&&"))
        own = " && ".join(condition for condition in conditions if not _USUAL_CONDITION.fullmatch(condition))
        return f"select[{own}]" if own else ""

    if len(requirement) > LONGEST_REQUIREMENT:
        return "unread"  # like no script's
    text = _SELECTION.sub(as_asked, _ADDED_BY_LSF.sub("", requirement))
    directives = read_option(Option("R", Word.from_text(text), 0, (0, 0)), READINGS)
    return joined(one.value for one in directives if one.meaning is Meaning.RESOURCE) or NONE
