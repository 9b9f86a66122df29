"""`sacct --json`, as the fields that `sacct -P` would print. Slurm 23.02 and later wrap numbers and list states."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.schedulers.job_table import LATEST_MOMENT
from perfcast.readers.schedulers.sacct_text import JobFields

LARGEST_DOCUMENT = 256 << 20  # bytes; parsed, it takes about eight times as much

_TEXTS = {"user": "user", "account": "account", "partition": "partition", "cluster": "cluster", "jobname": "name"}
_TEXTS |= {"comment": "comment.job", "submitline": "submit_line", "reqcpus": "required.CPUs"}
_TEXTS |= {"timelimitraw": "time.limit", "nnodes": "allocation_nodes", "constraints": "constraints"}
_MOMENTS = {"submit": "time.submission", "start": "time.start", "end": "time.end"}


def is_listing(file: InputFile) -> bool:
    return has_keys(file, "jobs") and (has_keys(file, "meta", "[Ss]lurm") or has_keys(file, "derived_exit_code"))


def listed_fields(file: InputFile) -> Iterator[JobFields]:
    if len(file.content) > LARGEST_DOCUMENT:
        raise file.error(f"it is larger than {LARGEST_DOCUMENT >> 20} MiB. Use sacct -P, or a shorter period.")
    document = load_json(file, {"jobs": [{"job_id": int, "time": dict, "steps?": [dict]}], "errors?": [dict]})
    for error in document.get("errors", []):
        problem = f"sacct failed: {_text(error, 'description') or _text(error, 'error'):.200}"
        if not document["jobs"]:
            raise file.error(f"{problem}. Run it again.")
        file.notes.append(f"{problem}, so jobs may be missing.")
    for place, job in enumerate(document["jobs"]):
        job_id, fields = _job_id(job), _timing(file, job, "state.current", f"jobs[{place}]")
        fields |= {name: _text(job, path) for name, path in _TEXTS.items() if _at(job, path) is not None}
        fields |= {name: _date(_at(job, path)) for name, path in _MOMENTS.items()}
        allocated = _resources(_at(job, "tres.allocated"))
        if "node" in allocated:
            fields["nnodes"] = allocated["node"]
        listed = {"alloctres": allocated, "reqtres": _resources(_at(job, "tres.requested"))}
        fields |= {name: ",".join(map("=".join, items.items())) for name, items in listed.items()}
        yield fields | {"jobid": job_id}
        for step in job.get("steps", []):
            number = _text(step, "step.id.step_id") or _text(step, "step.id").rpartition(".")[2]
            yield _timing(file, step, "state", f"jobs[{place}].steps") | {
                "jobid": f"{job_id}.{number or 'unknown'}",
                "jobname": _text(step, "step.name"),
                "ntasks": _text(step, "tasks.count"),
                "maxrss": _resources(_at(step, "tres.requested.max")).get("mem", ""),
            }


def _at(node: Any, path: str) -> str | int | list[Any] | None:
    for key in path.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    if isinstance(node, dict):
        node = node.get("number") if node.get("set") and not node.get("infinite") else None
    return node if isinstance(node, str | int | list) else None


def _text(node: Any, path: str) -> str:
    value = _at(node, path)
    value = next(iter(value), None) if isinstance(value, list) else value
    return "" if value is None else str(value).strip()


def _timing(file: InputFile, node: Any, state: str, place: str) -> JobFields:
    fields = {"state": _text(node, state), "elapsedraw": _text(node, "time.elapsed")}
    if not (fields["state"] and fields["elapsedraw"].isdecimal()):
        raise file.error(f"{state} and time.elapsed are needed. Check that sacct --json wrote this file.", place)
    return fields


def _job_id(job: Any) -> str:
    if _at(job, "het.job_id"):
        return f"{_text(job, 'het.job_id')}+{_text(job, 'het.job_offset') or 0}"
    if _at(job, "array.job_id") and _text(job, "array.task_id"):
        return f"{_text(job, 'array.job_id')}_{_text(job, 'array.task_id')}"
    return str(job["job_id"])


def _date(seconds: object) -> str:
    if not isinstance(seconds, int) or not 0 < seconds < LATEST_MOMENT:
        return "Unknown"
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def _resources(listed: object) -> dict[str, str]:
    """Such as {"cpu": "8", "gres/gpu": "1"}."""
    return {
        "/".join(filter(None, [_text(item, "type"), _text(item, "name")])): _text(item, "count")
        for item in (listed if isinstance(listed, list) else [])
    }
