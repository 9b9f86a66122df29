"""The YAML report that miniFE writes at the end of a run."""

import re
from dataclasses import replace

from perfcast.readers.apps.reports import NUMBER, as_records, checked, fields, reports
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records
from perfcast.runs.roles import Role

_PARAMETERS = ("ranks", "threads", "nx", "ny", "nz")
_BANNER = re.compile(r"^Mini-Application Name: *miniFE", re.MULTILINE)
_KEYS = {
    "ranks": "number of processors",
    "threads": "OpenMP Max Threads:?",
    "nx": "nx",
    "ny": "ny",
    "nz": "nz",
    "load_imbalance": "load_imbalance",
    "time": "Total Program Time",
    "cg_time": "Total CG Time",
    "assembly_time": "FE assembly Time",
    "matvec_time": "MATVEC Time",
    "dot_time": "DOT Time",
    "waxpy_time": "WAXPY Time",
    "memory": r"Global Max-RSS \(kB\)",
}
_PATTERNS = [
    *(rf"^\s*{key}: *(?P<{name}>{NUMBER})\s" for name, key in _KEYS.items()),
    # Without its line feed, the last number is whole only if it has all of its six digits.
    r"^Total Program Time: *(?P<time>[1-9][\d.]{6}|0\.0*[1-9]\d{5})\Z",
    r"^ *mv_overlap_comm_comp: \d \((?P<overlap>\w+)\)",
    r"^ *ScalarType: (?P<scalar_type>\w+)\s",
]


def recognises(file: InputFile) -> bool:
    return bool(_BANNER.search(file.sample))


def read(file: InputFile) -> Records:
    found = [fields(report, _PATTERNS) for report in reports(file, _BANNER)]
    file.notes.append("time is miniFE's Total Program Time; cg_time is the solver's part of it.")
    records = as_records([checked(file, row, ("ranks", "nz")) for row in found], _PARAMETERS, {"memory": "KiB"})
    return replace(records, roles={"memory": Role.RANK_MEMORY} if "memory" in records.units else {})
