"""ReFrame's performance logs: version 4 has a header, and version 3 a line for each variable."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from perfcast.readers.harnesses.reframe_names import with_numbers_from_names
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Collector, Measure, Records
from perfcast.readers.schedulers.allocation import without_redundant_sizes

_OLD_LINE = re.compile(r"[^|]*\|reframe [^|]*\|(?P<info>[^|]*)\|jobid=(?P<jobid>[^|]*)\|(?P<rest>.*)")
_OLD_HEADER = "job_completion_time|"
_OF_VARIABLE = re.compile(r"(?:ref|lower|upper|units?|result)=")
_UNIT = re.compile(r"(?:units?=)?([^=]*)")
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
class ReframeRun:
    fields: dict[str, str]  # by ReFrame's names
    variables: dict[str, Measure]

    @property
    def test(self) -> str:
        return self.fields.get("display_name", self.fields.get("name", "")).partition(" %")[0]


def recognises(file: InputFile) -> bool:
    names = re.split("[|,]", file.first_line)
    paired = any(name.endswith("_value") and f"{name.removesuffix('value')}unit" in names for name in names)
    return _has_old_lines(file) or (paired and "job_completion_time" in names)


def _has_old_lines(file: InputFile) -> bool:
    """A site that kept its format of version 3 gets a header above such lines."""
    first, second, *_ = [*file.sample.lstrip().split("\n", 2), ""]
    return bool(_OLD_LINE.fullmatch((second if first.startswith(_OLD_HEADER) else first).strip()))


def read(file: InputFile) -> Records:
    if not recognises(file):
        raise file.error("expected a perflog, with NAME_value and NAME_unit columns or ReFrame 3's lines.", "line 1")
    delimiter = "|" if "|" in file.first_line else ","
    lines = file.whole_lines(delimiter)
    entries = _old_entries(file, lines) if _has_old_lines(file) else _new_entries(file, lines, delimiter)
    return as_records(file, _joined(entries))


def as_records(file: InputFile, entries: Iterable[ReframeRun]) -> Records:
    runs = Collector(file, target=None)
    for entry in entries:
        _add(file, runs, entry)
    file.notes.append("Each performance variable is a column, and covers whatever the test measured.")
    runs.records.finish = lambda table: with_numbers_from_names(without_redundant_sizes(table, label="test"))
    return runs.records


def _measure(file: InputFile, value: str, unit: str, line: int) -> Measure:
    try:
        return Measure(None if value in _NOTHING else float(value), None if unit in _NOTHING else unit)
    except ValueError:
        raise file.error(f"the value {value!r} is not a number. Correct the line.", f"line {line}") from None


def _old_entries(file: InputFile, lines: dict[int, str]) -> Iterator[ReframeRun]:
    for number, line in lines.items():
        if line.startswith(_OLD_HEADER):
            continue
        match = _OLD_LINE.fullmatch(line)
        cells = match["rest"].split("|") if match else []
        if not (match and (variables := _old_variables(file, cells, number))):
            raise file.error("expected ...|jobid=ID|NAME=VALUE|ref=... Correct or remove the line.", f"line {number}")
        settings = dict(re.findall(r"(?:^|[|,])(num_\w+)=(\w+)", "|".join(cells)))
        tags = dict(re.findall(r"(?:^|,)(\w+)=([^,]+)", cells[-1])) if not _OF_VARIABLE.match(cells[-1]) else {}
        tagged = "".join(f" %{tag}={text}" for tag, text in sorted(tags.items()) if tag not in _SIZES)
        yield ReframeRun({"info": match["info"], "jobid": match["jobid"], "tagged": tagged} | settings, variables)


def _old_variables(file: InputFile, cells: list[str], line: int) -> dict[str, Measure]:
    """A variable is the NAME=VALUE before a reference. Its unit is a bare cell, or units=UNIT."""
    named = [at for at, cell in enumerate(cells) if "=" in cell and not _OF_VARIABLE.match(cell)]
    variables = {}
    for start, end in pairwise([*named, len(cells)]):
        (name, _, value), others = cells[start].rpartition("="), cells[start + 1 : end]
        if name not in _SIZES and any(cell.startswith("ref=") for cell in others):
            units = (match[1] for cell in others if (match := _UNIT.fullmatch(cell)))
            variables[name] = _measure(file, value, next(units, ""), line)
    return variables


def _new_entries(file: InputFile, lines: dict[int, str], delimiter: str) -> Iterator[ReframeRun]:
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
        yield ReframeRun({name: cell for name, cell in fields.items() if cell not in _NOTHING}, variables)


def _joined(entries: Iterator[ReframeRun]) -> list[ReframeRun]:
    """The lines of one job become one run. A variable that comes again starts another, since ids get reused."""
    runs: list[ReframeRun] = []
    latest: dict[tuple[str | None, ...], ReframeRun] = {}
    for entry in entries:
        job = tuple(map(entry.fields.get, ("jobid", "info", "display_name", "name", "partition", "environ")))
        if job in latest and latest[job].variables.keys().isdisjoint(entry.variables):
            latest[job].variables |= entry.variables
        else:
            runs.append(entry)
            latest[job] = entry
    return runs


def _add(file: InputFile, runs: Collector, entry: ReframeRun) -> None:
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
