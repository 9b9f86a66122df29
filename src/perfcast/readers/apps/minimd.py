"""miniMD's screen output: a header of settings, and a PERF_SUMMARY line at the end."""

import re

from perfcast.readers.apps.reports import NUMBER, Row, as_records, checked, fields, reports
from perfcast.readers.options import ReadOptions
from perfcast.readers.records import Records
from perfcast.readers.source import Source
from perfcast.runs.attrs import Role

SUFFIXES: tuple[str, ...] = ()

_PARAMETERS: dict[str, Role] = dict.fromkeys(("ranks", "threads", "atoms", "steps"), "parameter")
_PARAMETERS["force_style"] = "category"
_BANNER = re.compile(r"^# miniMD.* output \.\.\.", re.MULTILINE)
_SUMMARY = re.compile(r"^# *(MPI_proc .*)\n+#? *(\d.*) PERF_SUMMARY", re.MULTILINE)
_SETTINGS = {
    "ranks": "MPI processes",
    "threads": "OpenMP threads",
    "atoms": "Atoms",
    "force_style": "ForceStyle",
    "density": "Density",
    "force_cutoff": "Force cutoff",
    "neighbor_cutoff": "Neigh cutoff",
    "neighbor_frequency": "Neighbor frequency",
    "half_neighbor_lists": "Half neighborlists",
    "ghost_newton": "Ghost Newton",
    "float_size": "Size of float",
}
_PATTERNS = [rf"# {key}: (?P<{name}>\S+)\s" for name, key in _SETTINGS.items()]
_COLUMNS = {
    "MPI_proc": "ranks",
    "OMP_threads": "threads",
    "nsteps": "steps",
    "natoms": "atoms",
    "t_total": "time",
    "t_force": "force_time",
    "t_neigh": "neigh_time",
    "t_comm": "comm_time",
    "t_other": "other_time",
}


def recognises(source: Source) -> bool:
    return bool(_BANNER.search(source.sample) or _SUMMARY.search(source.sample))


def read(source: Source, options: ReadOptions) -> Records:
    rows = []
    for report in reports(source.lenient_text, _BANNER):
        settings = fields(report, _PATTERNS)
        summaries = [_summary(source, names, values) for names, values in _SUMMARY.findall(report)]
        rows += [checked(source, settings | summary, ("ranks", "atoms")) for summary in summaries or [{}]]
    source.notes.append("time is miniMD's t_total: all the time steps, without set-up.")
    return as_records(rows, _PARAMETERS)


def _summary(source: Source, header: str, line: str) -> Row:
    names, values = header.partition("grep_string")[0].split(), line.split()
    cells = {_COLUMNS[name]: value for name, value in zip(names, values, strict=False) if name in _COLUMNS}
    if len(names) != len(values) or not all(re.fullmatch(f"-?{NUMBER}", value) for value in cells.values()):
        raise source.error(f"the PERF_SUMMARY line does not match the names above it: {line!r:.60}. Copy it again.")
    return {name: float(value) for name, value in cells.items()}
