"""LAMMPS logs and screen output: a row for each `run` or `minimize` command."""

import math
import re
from collections.abc import Iterator

from perfcast.readers.apps.reports import NUMBER, RunValues, as_records, checked, fields, reports
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records

_PARAMETERS = ("ranks", "threads", "atoms", "steps")
_BANNER = re.compile(r"^LAMMPS \(\d+ \w+ \d{4}", re.MULTILINE)
_LOOP = re.compile(rf"^Loop time of ({NUMBER}) on (\d+) procs.*? for (\d+) steps with (\d+) atoms", re.MULTILINE)
_SECTION = re.compile(rf"^(\w+) *\|[^|\n]*\| *({NUMBER}) *\|", re.MULTILINE)  # its average over the ranks
_STARTED = re.compile(
    r"^(?:Setting up .*\.\.\.|Per MPI rank memory|Memory usage per|(?:run|minimize)[ \t]+[\d$]|ERROR[: ])", re.MULTILINE
)
_GRID = re.compile(r"(\d+) by (\d+) by (\d+) MPI processor grid")
_THREADS = re.compile(r"(?:using|set) ([1-9]\d*) OpenMP thread")
_ATOMS = re.compile(r"^Created (\d+) atoms|^ +(\d+) atoms\n|^Deleted \d+ atoms, new total = (\d+)\n", re.MULTILINE)
_PAIR_STYLE = r"^ +\(\d+\) pair (?P<pair_style>[^\s,]+),"
_MEMORY = rf"^Per MPI rank memory allocation .*\| (?P<memory>{NUMBER}) Mbytes"
_STEPS_ASKED = r"^run[ \t]+(?P<steps>\d+)(?![^\n]*upto)\s"
_CPU_USE = r"CPU use with (?P<ranks>\d+) MPI tasks x (?:(?P<threads>[1-9]\d*)|no) OpenMP"


def recognises(file: InputFile) -> bool:
    return bool(_BANNER.search(file.sample) or _LOOP.search(file.sample))


def read(file: InputFile) -> Records:
    rows = [row for log in reports(file.lenient_text, _BANNER) for row in _blocks(file, log)]
    file.notes.append("time is the loop time of one run or minimize command, without start-up and reading the input.")
    if stepless := [row for row in rows if row.get("steps") == 0 and row["time"] is not None]:
        file.notes.append("Skipped commands that ran no steps.")
        rows = [row for row in rows if row not in stepless]
    if len(rows) > 1:
        file.notes.append("A log holds several run or minimize commands: each is a row.")
    # The log file and the screen output of one run have the same timers.
    timers = [value for row in rows for name, value in row.items() if name.endswith("time")]
    is_distinctive = len(set(timers) - {None}) > 1
    return as_records(rows, _PARAMETERS, {"memory": "MiB"}, str(timers) if is_distinctive else None)


def _blocks(file: InputFile, log: str) -> Iterator[RunValues]:
    loops = list(_LOOP.finditer(log))
    between = _LOOP.split(log)[:: _LOOP.groups + 1]
    state: RunValues = {"ranks": None, "threads": 1, "atoms": None}
    for loop, before, after in zip(loops, between, between[1:], strict=False):
        time, processors, steps, atoms = map(float, loop.groups())
        state = _updated(state, before)
        state |= {"ranks": processors // state["threads"], "atoms": atoms} | fields(after, [_CPU_USE])
        sections = {f"{name.lower()}_time": float(average) for name, average in _SECTION.findall(after)}
        command = "minimize" if "Minimization stats" in after else "run"
        yield state | {"steps": steps, "time": time, "command": command} | sections | fields(before, [_MEMORY])
    if not loops or (_STARTED.search(between[-1]) and "Total wall time" not in between[-1]):
        yield checked(file, _updated(state, between[-1]) | fields(between[-1], [_STEPS_ASKED]), ("ranks", "atoms"))


def _updated(state: RunValues, text: str) -> RunValues:
    """The settings after the commands in `text`."""
    state = state | fields(text, [_PAIR_STYLE])
    for grid in _GRID.findall(text):
        state["ranks"] = math.prod(map(float, grid))
    for threads in _THREADS.findall(text):
        state["threads"] = float(threads)
    for created, total, left in _ATOMS.findall(text):
        state["atoms"] = (state["atoms"] or 0) + float(created) if created else float(total or left)
    return state
