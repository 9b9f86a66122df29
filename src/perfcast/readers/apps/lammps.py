"""LAMMPS logs and screen output: a row for each `run` or `minimize` command."""

import math
import re
from collections.abc import Iterator
from itertools import repeat

from perfcast.readers.apps.logged_runs import (
    UNCOUNTED,
    UNFINISHED,
    LoggedRun,
    as_table,
    of_finished_run,
    of_run_cut_short,
)
from perfcast.readers.apps.reports import NUMBER, RunValues, fields, of_each_run, readings, reports
from perfcast.readers.apps.statements import packed_head
from perfcast.readers.apps.timeline import Arrival, with_lines_after
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.timeline import Timeline
from perfcast.support.notes import Detail

MOST_HEADS = 100  # later run commands are taken to state what this one did

_ROLES = {
    "ranks": Role.RANKS,
    "threads": Role.THREADS,
    "atoms": Role.SIZE,
    "steps": Role.STEPS,
    "dt_fs": Role.TIME_STEP,
    "memory": Role.RANK_MEMORY,
}
_KINDS = {
    **dict.fromkeys(("ranks", "threads", "gpus", "atoms", "steps"), ColumnKind.PARAMETER),
    "command": ColumnKind.CATEGORY,
    "pair_style": ColumnKind.BOOKKEEPING,
    "ranks_per_gpu": ColumnKind.BOOKKEEPING,
    "dt_fs": ColumnKind.BOOKKEEPING,
}
_BANNER = re.compile(r"^LAMMPS \(\d+ \w+ \d{4}", re.MULTILINE)
_LOOP = re.compile(rf"^Loop time of ({NUMBER}) on (\d+) procs.*? for (\d+) steps with (\d+) atoms", re.MULTILINE)
_SECTION = re.compile(rf"^(\w+) *\|[^|\n]*\| *({NUMBER}) *\|", re.MULTILINE)  # its average over the ranks
_STARTED = re.compile(
    r"^(?:Setting up .*\.\.\.|Per MPI rank memory|Memory usage per|(?:run|minimize)[ \t]+[\d$]|ERROR[: ])", re.MULTILINE
)
_BEGUN = re.compile(r"^(?:Per MPI rank memory|Memory usage per| *Step |keywords: )", re.MULTILINE)
_SUMMARY = re.compile(r"\A[\s\S]*?^Neighbor list builds.*(?:\nDangerous builds.*)?", re.MULTILINE)
_GRID = re.compile(r"(\d+) by (\d+) by (\d+) MPI processor grid")
_THREADS = re.compile(r"(?:using|set) ([1-9]\d*) OpenMP thread")
_ATOMS = re.compile(r"^Created (\d+) atoms|^ +(\d+) atoms\n|^Deleted \d+ atoms, new total = (\d+)\n", re.MULTILINE)
_PAIR_STYLE = r"^ +\(\d+\) pair (?P<pair_style>[^\s,]+),"
_MEMORY = rf"^(?:Per MPI rank memory allocation .*\||Memory usage per processor =) (?P<memory>{NUMBER}) Mbytes"
_RUN = re.compile(r"^run[ \t]+(\d+)([^#\n]*).*\n", re.MULTILINE)
_MINIMIZE = re.compile(r"^minimize[ \t]+\S+[ \t]+\S+[ \t]+(\d+)\s|^Setting up .*minimization", re.MULTILINE)
_GPUS_PER_NODE = re.compile(r"will use up to (\d+) GPU\(s\) per node|^package[ \t]+gpu[ \t]+(\d+)\s", re.MULTILINE)
_RANKS_PER_GPU = re.compile(r"^- +with ([1-9]\d*) proc\(s\) per device", re.MULTILINE)
_TIMING = re.compile(
    rf"^(?:units[ \t]+|  Unit style +: )(\w+)|^(?:timestep[ \t]+|  Time step +: )({NUMBER})\s", re.MULTILINE
)
# For each style of units with a real time: the femtoseconds in its unit of time, and its default step.
_CLOCKS = {"real": (1, 1), "metal": (1e3, 1e-3), "electron": (1, 1e-3), "nano": (1e6, 4.5e-4), "micro": (1e9, 2)}
_CLOCKS |= dict.fromkeys(("si", "cgs"), (1e15, 1e-8))
_THERMO_HEADER = re.compile(r"^ *(?:[\w/\[\]]+ +)*Step(?: +[\w/\[\]]+)* *$", re.MULTILINE)
_CLOCKED = re.compile(r"^(?=.*CPU).*Step", re.MULTILINE)
_YAML_ROW = re.compile(r"^(?:keywords:|  -) \[(.*)\]$", re.MULTILINE)
_THERMO_MULTI = re.compile(rf"^-+ Step +(\d+) -+ CPU = +({NUMBER}) \(sec\)", re.MULTILINE)
_CPU_USE = r"CPU use with (?P<ranks>\d+) MPI tasks x (?:(?P<threads>[1-9]\d*)|no) OpenMP"


def recognises(file: InputFile) -> bool:
    return any(_BANNER.search(text) or _LOOP.search(text) for text in readings(file, file.sample))


def read(file: InputFile) -> Records:
    runs = [run for log in _logs(file) for run in _blocks(file, log)]
    file.notes.append(
        Detail("time is the loop time of one run or minimize command, without start-up and reading the input.")
    )
    stepped = [run for run in runs if run.values.get("steps") != 0 or run.values["time"] is None]
    if runs and not stepped:
        file.notes.append("The run finished, but has only commands of 0 steps, which time nothing.")
        runs = [runs[0]._replace(aside="logs with only commands of 0 steps")]
    elif len(stepped) < len(runs):
        file.notes.append("Skipped commands that ran no steps.")
        runs = stepped
    if len(runs) > 1:
        file.notes.append("A log holds several run or minimize commands: each is a row.")
    roles = _ROLES
    if any(run.values.get("gpus_are_per_node") for run in runs):
        file.notes.append("LAMMPS gives the GPUs of a node but not the nodes, so gpus counts those of one node.")
        roles = roles | {"gpus": Role.GPUS_PER_NODE}
    units = {name: "s" for run in runs for name in run.values if name.endswith("time")} | {"memory": "MiB"}
    roles = roles | {name: Role.PHASE for name in units if name.endswith("_time")}
    return as_table(file, runs, "time", _KINDS | dict.fromkeys(units, ColumnKind.METRIC), units, roles)


def timeline(file: InputFile) -> Timeline:
    """Of the last run or minimize command."""
    log = _logs(file)[-1]
    loops, between = list(_LOOP.finditer(log)), _LOOP.split(log)[:: _LOOP.groups + 1]
    if loops and not _is_unfinished(between[-1]):
        if len(loops) > 1 or "Total wall time" not in between[-1]:
            file.notes.append("This is for the latest run or minimize command alone.")
        return Timeline(asked=float(loops[-1][3]), total=float(loops[-1][1]))
    found = _timeline(between[-1])
    if not found.has_begun:
        file.notes.append(
            "LAMMPS times its steps only if thermo_style has cpu, as in `thermo_style custom step temp cpu`, "
            "and writes them at once only with `thermo_modify flush yes`."
        )
    elif loops:
        file.notes.append("This is for the current run or minimize command alone.")
    return found


def watched_timeline(file: InputFile, arrival: Arrival) -> Timeline:
    """Of all the run commands so far, or of a minimisation under way. Only a first command has `asked`."""
    log, found, done = _logs(file)[-1], Timeline(), 0.0
    loops, later = list(_LOOP.finditer(log)), log.count("\n")
    for start, loop in zip([0, *(loop.end() for loop in loops)], [*loops, None], strict=True):
        text = log[start : loop.start() if loop else None]
        later -= text.count("\n")
        rows = [(row, arrival(later + following)) for row, following in _thermo_rows(text)]
        if _MINIMIZE.search(text):
            if loop:
                continue
            found, done = Timeline(asked=_timeline(text).asked, is_ceiling=True), 0.0
        if rows and "CPU" in rows[0][0]:
            began = min(seconds - row["CPU"] for row, seconds in rows)
            times = {began + row["CPU"]: row["Step"] for row, _ in rows}
        else:  # of lines that came at once, only the last was written then
            times = {seconds: row["Step"] for row, seconds in rows}
        for seconds, step in times.items():
            if found.elapsed and seconds <= found.elapsed[-1]:
                del found.steps[-1], found.elapsed[-1]
            found.add(done + step - rows[0][0]["Step"], max([seconds, *found.elapsed[-1:]]))
        if not (loop or done or found.is_ceiling):
            found.asked = _timeline(text).asked
        done += float(loop[3]) if loop else 0
    if "\nTotal wall time" in log:
        found.total, found.asked = sum(float(loop[1]) for loop in loops), done or None
    return found


def first_step(file: InputFile) -> float | None:
    """The number of the step at which the first run command began."""
    texts = _LOOP.split(_logs(file)[-1])[:: _LOOP.groups + 1]
    return next((row["Step"] for text in texts if not _MINIMIZE.search(text) for row, _ in _thermo_rows(text)), None)


def _logs(file: InputFile) -> list[str]:
    return reports(file, readings(file, file.lenient_text)[-1], _BANNER)


def _blocks(file: InputFile, log: str) -> Iterator[LoggedRun]:
    loops = of_each_run(file, _LOOP.finditer(log))
    between = _LOOP.split(log)[:: _LOOP.groups + 1]
    state: RunValues = {"ranks": None, "threads": 1, "atoms": None}
    # The log file and the screen output of one run have the same timers. A lone one could match by chance.
    timers = hash(tuple(loop[1] for loop in loops))
    is_distinctive = len(loops) > 1 or bool(_SECTION.search(between[-1]))
    heads = _heads(file, between)
    for loop, before, after in zip(loops, between, between[1:], strict=False):
        time, processors, steps, atoms = map(float, loop.groups())
        state = _updated(state, before)
        state |= {"ranks": processors // state["threads"], "atoms": atoms} | fields(after, [_CPU_USE])
        sections = {f"{name.lower()}_time": float(average) for name, average in _SECTION.findall(after)}
        command = "minimize" if "Minimization stats" in after else "run"
        values = state | _gpus(state) | {"steps": steps, "time": time, "command": command} | sections
        values |= of_finished_run(_timeline(before), values, "time") if _CLOCKED.search(before) else {}
        identity = str([time, timers, *sections.values()]) if is_distinctive else None
        yield LoggedRun(values | fields(before, [_MEMORY]), identity, head=next(heads))
    if _is_unfinished(between[-1]) or (not loops and _BANNER.search(log)):
        state, found = _updated(state, between[-1]), _timeline(between[-1])
        command = "minimize" if found.is_ceiling else "run"
        values = state | _gpus(state) | {"steps": None if found.is_ceiling else found.asked, "command": command}
        file.notes.append(UNFINISHED)
        yield LoggedRun(values | {"time": None} | of_run_cut_short(found, "time"), found.identity, head=next(heads))


def _heads(file: InputFile, between: list[str]) -> Iterator[bytes]:
    """For each run, the commands so far, without the thermodynamic output and the summaries between them."""
    commands, head = "", b""
    for text in between[:MOST_HEADS]:
        text = _SUMMARY.sub("", text) if commands else text
        commands += _BEGUN.split(text, maxsplit=1)[0]
        yield (head := packed_head(commands, file.name))
    yield from repeat(head)


def _is_unfinished(rest: str) -> bool:
    """`rest` follows the last loop time."""
    return bool(_STARTED.search(rest)) and "Total wall time" not in rest


def _gpus(state: RunValues) -> RunValues:
    """A rank drives one GPU at most."""
    ranks = state["ranks"]
    if ranks and "ranks_per_gpu" in state:
        return {"gpus": math.ceil(ranks / state["ranks_per_gpu"])}
    if ranks and "gpus_per_node" in state:
        if not state["gpus_per_node"]:  # the GPU package's way to ask for all of a node's
            return {"gpus": 1 if ranks == 1 else UNCOUNTED}
        return {"gpus": min(ranks, state["gpus_per_node"]), "gpus_are_per_node": ranks > state["gpus_per_node"]}
    return {}


def _timeline(text: str) -> Timeline:
    """`text` is the output of one command."""
    found, points = Timeline(), _timed_steps(text)
    first = points[0][0] if points else None
    for step, elapsed in points:
        found.add(step - points[0][0], elapsed)
    if minimize := _MINIMIZE.findall(text):
        found.is_ceiling, found.asked = True, max(float(most or 0) for most in minimize) or None
    elif runs := _RUN.findall(text):
        steps, keywords = runs[-1]
        if "upto" not in keywords:
            found.asked = float(steps)
        elif first is not None:
            found.asked = float(steps) - first
    return found


def _timed_steps(text: str) -> list[tuple[float, float]]:
    """The step and the seconds so far, from each line of thermodynamic output."""
    points: list[tuple[float, float]] = []
    for row, _ in _thermo_rows(text):
        if "CPU" in row:
            points.append((row["Step"], row["CPU"]))
        elif "S/CPU" in row and not points:
            points.append((row["Step"], 0.0))
        elif row.get("S/CPU"):
            points.append((row["Step"], points[-1][1] + (row["Step"] - points[-1][0]) / row["S/CPU"]))
    return points


def _thermo_rows(text: str) -> Iterator[tuple[dict[str, float], int]]:
    """Each line of one command's thermodynamic output, and how many lines follow it."""
    if "keywords: [" in text:
        text = _YAML_ROW.sub(lambda row: re.sub("[',]", " ", row[1]), text)
    if not (headers := list(_THERMO_HEADER.finditer(text))):
        for row, following in with_lines_after(_THERMO_MULTI.finditer(text)):
            yield {"Step": float(row[1]), "CPU": float(row[2])}, following
        return
    names, lines = headers[-1][0].split(), text[headers[-1].end() :].split("\n")[:-1]  # the last may be cut off
    for place, line in enumerate(lines):
        try:
            yield dict(zip(names, map(float, line.split()), strict=True)), len(lines) - place
        except ValueError:
            continue  # a warning, or what a fix prints


def _updated(state: RunValues, text: str) -> RunValues:
    """The settings after the commands in `text`."""
    state = state | fields(text, [_PAIR_STYLE])
    for grid in _GRID.findall(text):
        state["ranks"] = math.prod(map(float, grid))
    for threads in _THREADS.findall(text):
        state["threads"] = float(threads)
    for created, total, left in _ATOMS.findall(text):
        state["atoms"] = (state["atoms"] or 0) + float(created) if created else float(total or left)
    for kokkos, package in _GPUS_PER_NODE.findall(text):
        if package or float(kokkos):
            state["gpus_per_node"] = float(kokkos or package)
    for ranks in _RANKS_PER_GPU.findall(text):
        state["ranks_per_gpu"] = float(ranks)
    for style, step in _TIMING.findall(text):
        if style and style != state.get("units"):
            state["units"], step = style, _CLOCKS.get(style, (0, ""))[1]
        if step and state.get("units") in _CLOCKS:
            state["dt_fs"] = float(f"{float(step) * _CLOCKS[state['units']][0]:.9g}")
    if "dt/reset" in text:  # the step then changes as the run goes
        state["units"], state["dt_fs"] = None, None
    return state
