"""ReFrame's run report, as `--report-file` writes it."""

from typing import Any

from perfcast.readers.harnesses.reframe import ReframeRun, as_records
from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.records import Measure, Records
from perfcast.support.text import pluralise

_CASE = {"name": str, "perfvalues?": {str: list}, "perfvars?": [{"name": str, "value": object, "unit?": str}]}
_VALUE, _UNIT = 0, 4  # between them are the reference and its two thresholds


def recognises(file: InputFile) -> bool:
    return has_keys(file, "session_info", "runs", "testcases")


def read(file: InputFile) -> Records:
    return as_records(file, _runs(file, load_json(file, {"runs": [{"testcases": [_CASE]}]})["runs"]))


def _runs(file: InputFile, attempts: list[Any]) -> list[ReframeRun]:
    """A retry is another run."""
    cases = [_run(file, case) for attempt in attempts for case in attempt["testcases"]]
    measuring = {case.test for case in cases if case.variables}
    runs = [case for case in cases if case.test in measuring and not case.fields.get("result", "").startswith("skip")]
    if len(runs) < len(cases):
        file.notes.append(f"Skipped {pluralise(len(cases) - len(runs), 'test case')}: not run, or measuring nothing.")
    return runs


def _run(file: InputFile, case: dict[str, Any]) -> ReframeRun:
    variables = {entry["name"]: Measure(entry["value"], entry.get("unit")) for entry in case.get("perfvars", [])}
    for name, values in case.get("perfvalues", {}).items():
        if len(values) <= _UNIT:
            raise file.error(f"{name} lacks its unit. Check that this is ReFrame's own report.", case["name"])
        variables[name.rpartition(":")[2]] = Measure(values[_VALUE], values[_UNIT])
    fields = {name: str(value) for name, value in case.items() if isinstance(value, str | int)}
    if "environment" in fields:  # version 3
        system, _, partition = fields.get("system", "").partition(":")
        fields |= {"system": system, "partition": partition, "environ": fields["environment"]}
        fields["result"] = fields.get("result", "").replace("success", "pass")
    return ReframeRun(fields, variables)
