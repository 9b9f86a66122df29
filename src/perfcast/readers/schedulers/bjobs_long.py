"""The sentences of `bjobs -l`, and of `bhist -l` and `bacct -l`, as the fields that `bjobs -o` would print."""

import re
from collections.abc import Iterator
from itertools import compress

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers.listed_jobs import DATE, Cells, check_size, near_top

MOST_BLANKS = 4  # that are put back at the end of a line

_JOB = re.compile(r"^(?=Job <\d+(?:\[\d+\])?>, )", re.MULTILINE)
_INDENT = " " * 21  # of a line that continues the one before
_EVENT = re.compile(rf"^\w{{3}} ({DATE}): (?:\[\d+\] )?(.*)", re.MULTILINE)
_START = re.compile(r"[Ss]tarted|[Dd]ispatched")
_END = re.compile(r"Done successfully|Exited|Completed <")
_LABELS = {"JOB_NAME": "Job Name", "USER": "User", "PROJ_NAME": "Project", "STAT": "Status", "QUEUE": "Queue"}
_IN_SUBMISSION = {"QUEUE": r", to Queue <(\S*?)>", "NREQ_SLOT": r", (\d+) (?:Task\(s\)|Processors Requested)"}
_IN_START = {
    "SLOTS": r"\b(\d+) (?:Slot\(s\)|Hosts/Processors)",
    "EFFECTIVE_RESREQ": r"^(?>.*?Effective RES_REQ <)(.*?)>[,;]",
}
_BELOW = {
    "RUNTIMELIMIT": r"^ *RUNLIMIT *\n *([\d.]+) min",
    "MAX_MEM": r"^ *MAX MEM: ([\d.]+ \w+);",
    "COMBINED_RESREQ": r"^ *Combined: (.*)",
}


def starts(file: InputFile) -> bool:
    return any(map(_JOB.match, near_top(file)))


def is_listing(file: InputFile) -> bool:
    """A job's output may start with its own entry, in which it has not ended."""
    return starts(file) and bool(_END.search(file.sample))


def rows(file: InputFile, command: str) -> Iterator[Cells]:
    check_size(file, b"Job <")
    _, *entries = _JOB.split(file.text)
    for entry in map(_unwrapped, entries):
        job_id = re.split(r"\D", entry.removeprefix("Job <"), maxsplit=1)[0]
        fields = {"JOBID": job_id} | _fields(entry[: entry.rfind("\n") + 1])
        if "FINISH_TIME" in fields or fields.get("STAT") not in ("DONE", "EXIT"):
            yield Cells(file, f"job {job_id:.60}", fields, command)
        else:
            file.notes.append(f"Skipped job {job_id:.60}, since its entry is cut off.")


def _unwrapped(entry: str) -> str:
    """LSF breaks a line at a fixed width, even after a blank. A terminal or an editor may add or remove such blanks."""
    lines = [line.rstrip() for line in entry.split("\n")]
    are_broken = [following.startswith(_INDENT) for following in lines[1:]]
    width = max(map(len, compress(lines, are_broken)), default=0)
    ends = [
        " " * min(width - len(line), MOST_BLANKS) if is_broken else "\n"
        for line, is_broken in zip(lines, are_broken, strict=False)
    ]
    return "".join(line.removeprefix(_INDENT) + end for line, end in zip(lines, [*ends, ""], strict=True))


def _fields(entry: str) -> dict[str, str]:
    """Of a job that was started again, the last attempt. Its command is a script, which may hold any words."""
    head = entry.partition("\n")[0].partition(", Command <")[0] + ","
    fields = _found({name: rf", {label} <(.{{0,4096}}?)>," for name, label in _LABELS.items()}, head)
    fields |= _found(_BELOW, entry)
    attempt: dict[str, str] = {}
    for date, event in _EVENT.findall(entry):
        if event.startswith("Submitted"):
            fields = _found(_IN_SUBMISSION, event) | fields | {"SUBMIT_TIME": date}
        elif _START.match(event):
            hosts = re.findall(r"<([^<>]*)>", event.partition(",")[0])
            attempt = _found(_IN_START, event) | {"START_TIME": date, "EXEC_HOST": ":".join(hosts)}
        elif _END.match(event):
            state = "DONE" if event.startswith(("Done", "Completed <done>")) else "EXIT"
            attempt = {"FINISH_TIME": date, "STAT": state} | attempt | {"EXIT_REASON": event}
    return {"STAT": "RUN" if attempt else "PEND"} | attempt | fields


def _found(patterns: dict[str, str], text: str) -> dict[str, str]:
    matches = {name: re.search(pattern, text, re.MULTILINE) for name, pattern in patterns.items()}
    return {name: match[1] for name, match in matches.items() if match}
