"""miniMD's screen output: a header of settings, and a PERF_SUMMARY line at the end."""

import re

from perfcast.readers.apps.reports import NUMBER, RunValues, as_records, checked, fields, reports
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records

_PARAMETERS = ("ranks", "threads", "atoms", "steps", "force_style")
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


def recognises(file: InputFile) -> bool:
    return bool(_BANNER.search(file.sample) or _SUMMARY.search(file.sample))


def read(file: InputFile) -> Records:
    rows = []
    for report in reports(file, _BANNER):
        settings = fields(report, _PATTERNS)
        summaries = [_summary(file, names, values) for names, values in _SUMMARY.findall(report)]
        rows += [checked(file, settings | summary, ("ranks", "atoms")) for summary in summaries or [{}]]
    file.notes.append("time is miniMD's t_total: all the time steps, without set-up.")
    return as_records(rows, _PARAMETERS)


def _summary(file: InputFile, header: str, line: str) -> RunValues:
    names, values = header.partition("grep_string")[0].split(), line.split()
    cells = {_COLUMNS[name]: value for name, value in zip(names, values, strict=False) if name in _COLUMNS}
    if len(names) != len(values) or not all(re.fullmatch(f"-?{NUMBER}", value) for value in cells.values()):
        raise file.error(f"the PERF_SUMMARY line does not match the names above it: {line!r:.60}. Copy it again.")
    return {name: float(value) for name, value in cells.items()}
