"""miniAMR's report: on the screen, in results.txt, or in results.yaml, which is not valid YAML."""

import re

from perfcast.readers.apps.reports import NUMBER, as_records, checked, fields, reports
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records

_PARAMETERS = ("ranks", "nx", "ny", "nz", "steps")
_BANNER = re.compile(r"^(?:code: miniAMR| +Mantevo miniAMR) *$", re.MULTILINE)
_SUMMARY = re.compile(
    rf"^Summary: ranks (?P<ranks>\d+) (?:threads (?P<threads>\d+) )?ts (?P<steps>\d+) time (?P<mean_time>{NUMBER}) "
    rf"calc (?P<compute_time>{NUMBER}) comm (?P<comm_time>{NUMBER}) ",
    re.MULTILINE,
)
_YAML_KEYS = {
    "ranks": "ranks",
    "threads": "threads",
    "nx": "x_block_size",
    "ny": "y_block_size",
    "nz": "z_block_size",
    "steps": "num_tsteps",
    "init_x": "init_block_x",
    "init_y": "init_block_y",
    "init_z": "init_block_z",
    "stages": "stages_per_timestep",
    "refine_levels": "num_refine",
    "refine_frequency": "refine_freq",
    "objects": "num_objects",
    "variables": "num_vars",
    "stencil": "stencil",
    "time": "total_time_max",
    "mean_time": "total_time_ave",
    "compute_time": "compute_time_ave",
    "comm_time": "total_comm_ave",
}
_PATTERNS = [
    r"^Run on (?P<ranks>\d+) ranks",
    r"^Threads per rank (?P<threads>\d+)\s",
    r"^block size (?P<nx>\d+) x (?P<ny>\d+) x (?P<nz>\d+)\s",
    r"^Number of timesteps is (?P<steps>\d+)\s",
    r"^initial blocks per rank (?P<init_x>\d+) x (?P<init_y>\d+) x (?P<init_z>\d+)\s",
    r"stages per timestep is (?P<stages>\d+)\s",
    r"^Number of levels of refinement is (?P<refine_levels>\d+)\s",
    r"^Will refine every (?P<refine_frequency>\d+) ",
    r"^Blocks will be refined by (?P<objects>\d+) ",
    r"^Calculate on (?P<variables>\d+) variables with (?P<stencil>\d+) point",
    rf"^Total time for test: .*\(sec\): (?P<mean_time>{NUMBER}) \S+ \S+ (?P<time>{NUMBER})\s",
    rf"Computational Performance[-\s]+Time: .*\(sec\): (?P<compute_time>{NUMBER}) ",
    rf"Interblock communication[-\s]+Time: .*\(sec\): (?P<comm_time>{NUMBER}) ",
    *(rf"^{key}: (?P<{name}>{NUMBER})\s" for name, key in _YAML_KEYS.items()),
]


def recognises(file: InputFile) -> bool:
    return bool(_BANNER.search(file.sample) or _SUMMARY.search(file.sample))


def read(file: InputFile) -> Records:
    text = file.lenient_text
    if not _BANNER.search(text) and _SUMMARY.search(text):
        summaries = [fields(match[0], [_SUMMARY.pattern]) for match in _SUMMARY.finditer(text)]
        rows = [row | {"time": row["mean_time"]} for row in summaries]
        file.notes.append("A Summary line gives only the ranks' mean time, and no block size; results.yaml has both.")
    else:
        rows = [checked(file, fields(report, _PATTERNS), ("ranks", "nz")) for report in reports(file, _BANNER)]
        file.notes.append("time is the slowest rank's, for all the time steps. A run's several reports count once.")
    timers = [[row.get(name) for name in ("ranks", "mean_time", "compute_time", "comm_time")] for row in rows]
    return as_records(rows, _PARAMETERS, identity=str(timers) if any(row["time"] for row in rows) else None)
