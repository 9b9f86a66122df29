"""ReFrame's performance logs: version 4 has a header, and version 3 a line for each variable."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Collector, Measure, Records
from perfcast.readers.schedulers.allocation import without_redundant_sizes

_OLD_LINE = re.compile(r"[^|]*\|reframe [^|]*\|(?P<info>[^|]*)\|jobid=(?P<jobid>[^|]*)\|(?P<rest>.*)")
_OLD_INFO = re.compile(r"(?P<name>.+) on (?P<system>[^:\s]+):(?P<partition>\S+) using (?P<environ>\S+)")
_NEW_INFO = re.compile(r"(?P<name>.+?)(?: /\w+)? @(?P<system>[^:\s]+):(?P<partition>[^+\s]+)\+(?P<environ>\S+)")
_SIZES = {
    "num_tasks": "ranks",
    "num_procs": "ranks",
    "num_cpus_per_task": "threads",
    "num_nodes": "nodes",
    "num_tasks_per_node": "ranks_per_node",
    "num_gpus_per_node": "gpus_per_node",
}
_NOTHING = ("", "null", "None", "<undefined>")


@dataclass
class _Entry:
    fields: dict[str, str]  # by ReFrame's names
    variables: dict[str, Measure]


def recognises(file: InputFile) -> bool:
    line = file.first_line
    names = re.split("[|,]", line)
    paired = any(name.endswith("_value") and f"{name.removesuffix('value')}unit" in names for name in names)
    return bool(_OLD_LINE.fullmatch(line)) or (paired and "job_completion_time" in names)


def read(file: InputFile) -> Records:
    if not recognises(file):
        raise file.error("expected a perflog, with NAME_value and NAME_unit columns or ReFrame 3's lines.", "line 1")
    delimiter = "|" if "|" in file.first_line else ","
    lines = file.whole_lines(delimiter)
    is_old = _OLD_LINE.fullmatch(file.first_line)
    runs = Collector(file, target=None)
    for entry in _joined(_old_entries(file, lines) if is_old else _new_entries(file, lines, delimiter)):
        _add(file, runs, entry)
    file.notes.append("Each performance variable is a column, and covers whatever the test measured.")
    runs.records.finish = partial(without_redundant_sizes, label="test")
    return runs.records


def _measure(file: InputFile, value: str, unit: str, line: int) -> Measure:
    try:
        return Measure(None if value in _NOTHING else float(value), None if unit in _NOTHING else unit)
    except ValueError:
        raise file.error(f"the value {value!r} is not a number. Correct the line.", f"line {line}") from None


def _old_entries(file: InputFile, lines: dict[int, str]) -> Iterator[_Entry]:
    for number, line in lines.items():
        match = _OLD_LINE.fullmatch(line)
        cells = match["rest"].split("|") if match else []
        references = [cell for cell in cells if cell.startswith("ref=")]
        settings = dict(re.findall(r"(?:^|[|,])(num_\w+)=(\w+)", "|".join(cells)))
        variable = next((cell for cell in cells if "=" in cell and cell.partition("=")[0] not in _SIZES), None)
        if not (match and references and variable):
            raise file.error("expected ...|jobid=ID|NAME=VALUE|ref=... Correct or remove the line.", f"line {number}")
        name, _, value = variable.rpartition("=")
        unit = next((cell for cell in cells[cells.index(variable) :][:3] if "=" not in cell), "")
        tags = dict(re.findall(r"(?:^|,)(\w+)=([^,]+)", cells[-1])) if cells[-1] not in references else {}
        tagged = "".join(f" %{tag}={text}" for tag, text in sorted(tags.items()) if tag not in _SIZES)
        fields = {"info": match["info"], "jobid": match["jobid"], "tagged": tagged} | settings
        yield _Entry(fields, {name: _measure(file, value, unit, number)})


def _new_entries(file: InputFile, lines: dict[int, str], delimiter: str) -> Iterator[_Entry]:
    header: list[str] = []
    for number, line in lines.items():
        cells = [cell.strip() for cell in line.split(delimiter)]
        if "job_completion_time" in cells:
            header = cells
            continue
        if len(cells) != len(header):
            problem = f"expected {len(header)} cells, as in the header, but found {len(cells)}. Correct the line."
            raise file.error(problem, f"line {number}")
        fields = dict(zip(header, cells, strict=True))
        stems = [name.removesuffix("_value") for name in header if name.endswith("_value")]
        variables = {
            fields.get(f"{stem}_var", stem): _measure(file, fields[f"{stem}_value"], fields[f"{stem}_unit"], number)
            for stem in stems
            if f"{stem}_unit" in fields
        }
        yield _Entry({name: cell for name, cell in fields.items() if cell not in _NOTHING}, variables)


def _joined(entries: Iterator[_Entry]) -> list[_Entry]:
    """The lines of one job become one run. A variable that comes again starts another, since ids get reused."""
    runs: list[_Entry] = []
    latest: dict[tuple[str | None, ...], _Entry] = {}
    for entry in entries:
        job = tuple(map(entry.fields.get, ("jobid", "info", "display_name", "name", "partition", "environ")))
        if job in latest and latest[job].variables.keys().isdisjoint(entry.variables):
            latest[job].variables |= entry.variables
        else:
            runs.append(entry)
            latest[job] = entry
    return runs


def _add(file: InputFile, runs: Collector, entry: _Entry) -> None:
    info = entry.fields.get("info", "")
    described = _OLD_INFO.fullmatch(info) or _NEW_INFO.fullmatch(info)
    fields = (described.groupdict() if described else {"name": info}) | entry.fields
    test, *assignments = (fields.get("display_name", fields["name"]) + fields.get("tagged", "")).split(" %")
    sizes = {column: fields[name] for name, column in _SIZES.items() if fields.get(name, "") not in _NOTHING}
    parameters = sizes | {name: value for name, _, value in (text.partition("=") for text in assignments)}
    variables = entry.variables
    if fields.get("result", "pass") != "pass":
        if fields.get("fail_phase", "performance") != "performance":
            variables = {name: Measure(None, measure.unit) for name, measure in variables.items()}
        elif any(measure.value is not None for measure in variables.values()):
            file.notes.append("Kept the runs that only missed their performance reference: they are measurements.")
    runs.add(
        parameters,
        variables,
        categories={"test": test}
        | {name: fields[name] for name in ("system", "partition", "environ") if name in fields},
        bookkeeping={"job_id": fields.get("jobid")},
    )
