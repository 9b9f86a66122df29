"""The journal in a sweep's folder: a header, then a JSON line per event. docs/sweeps.md describes the format."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import UnionType
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Collector, Measure, Records, is_number
from perfcast.runs.roles import MEMORY_ROLES, Role
from perfcast.runs.table import interval_columns, lower_bound_column, startup_column
from perfcast.support.journal import replay
from perfcast.support.options import option
from perfcast.support.text import listing

JOURNAL = "journal.jsonl"
VERSION = 1
HEADER = b'{"perfcast_sweep": %d}\n' % VERSION
OK, TIMEOUT = "ok", "timeout"

Event = dict[str, Any]
_HEADER = re.compile(rb'\{"perfcast_sweep": (\d{1,9})\}\r?\n')
_RUN = {"run", "parameters", "derived", "repeat"}
_REQUIRED = {
    "sweep": {"definition", "target", "notes"},
    "started": _RUN,
    "finished": _RUN | {"status", "outcome", "metrics", "units", "notes"},
    "interrupted": {"run"},
    "round": {"points"},
    "restarted": set(),
}
_TYPES: dict[str, type | UnionType] = {
    **dict.fromkeys(["run", "repeat", "ranks"], int),
    **dict.fromkeys(["status", "target"], str),
    **dict.fromkeys(["parameters", "derived", "outcome", "metrics", "units", "roles", "settings", "definition"], dict),
    **dict.fromkeys(["notes", "points", "interval"], list),
    "planned": int | None,
    "counts_cores": bool,
}


def key_of(parameters: Mapping[str, Any], repeat: int = 0) -> str:
    """Two runs with one key are attempts at the same row."""
    return json.dumps([parameters, repeat], sort_keys=True)


def folder_of(run: int) -> str:
    return f"runs/{run:05d}"


@dataclass
class SweepState:
    """The result of replaying the events."""

    sweep: Event = field(default_factory=dict)  # the latest description
    open: dict[int, Event] = field(default_factory=dict)  # by run number: started, but neither finished nor interrupted
    finished: dict[str, Event] = field(default_factory=dict)  # by key; a retry replaces the failure
    rounds: list[Event] = field(default_factory=list)
    last_run: int = 0

    @classmethod
    def of(cls, source: InputFile) -> "SweepState":
        header = _HEADER.match(source.content)
        if header is None:
            raise source.error("this is not the journal of a sweep. Name a folder that `perfcast run` wrote.")
        if int(header[1]) != VERSION:
            raise source.error(f"the journal has format {int(header[1])}, and {VERSION} is known. Upgrade perfcast.")
        state = cls()
        source.note_skipped("what was cut off or damaged", replay(source.content, state.add))
        return state

    def add(self, event: Event) -> None:
        if lacking := _REQUIRED[event["event"]] - set(event):
            raise KeyError(lacking)
        if not all(isinstance(event[key], kind) for key, kind in _TYPES.items() if key in event):
            raise TypeError(event)
        if not all(isinstance(note, str) for note in event.get("notes", [])):
            raise TypeError(event)
        self.last_run = max(self.last_run, event.get("run", 0))
        match event["event"]:
            case "sweep":
                self.sweep = event
            case "started":
                self.open[event["run"]] = event
            case "finished":
                self.finished[key_of(event["parameters"], event["repeat"])] = event
                self.open.pop(event["run"], None)
            case "interrupted":
                self.open.pop(event["run"], None)
            case "round":
                self.rounds.append(event)
            case "restarted":
                self.finished, self.rounds = {}, []

    @property
    def counts_cores(self) -> bool:
        """Whether the budget is in core-hours even beside nodes, as it was when the folder was begun."""
        return bool(self.sweep) and self.sweep.get("counts_cores", True)

    @property
    def runs(self) -> list[Event]:
        """The table's rows, in its order."""
        return sorted(self.finished.values(), key=lambda run: run["run"])

    @property
    def successes(self) -> list[Event]:
        return [run for run in self.finished.values() if run["status"] == OK]


def recognises(source: InputFile) -> bool:
    return bool(_HEADER.match(source.content))


def read(source: InputFile) -> Records:
    state = SweepState.of(source)
    if not state.finished:
        raise source.error("no run is recorded yet. `perfcast run` with the sweep file records those that have ended.")
    target = state.sweep.get("target", "time")
    runs, finished = Collector(source, target), state.runs
    names = dict.fromkeys([target, *(name for run in finished for name in run["metrics"])])
    adds_ranks, shared = _lacks_ranks(finished), _shared_settings(state.successes)
    for run in finished:
        metrics = {name: Measure(run["metrics"].get(name), run["units"].get(name)) for name in names}
        if run["status"] == TIMEOUT:
            metrics[lower_bound_column("time")] = Measure(run["outcome"].get("seconds"), "s")
        # Derived values add nothing to what a model knows, and `predict` would demand each of them.
        bookkeeping = run["derived"] | {"repeat": run["repeat"], "status": run["status"]}
        bookkeeping["folder"] = folder_of(run["run"])
        bookkeeping |= {"ranks": run.get("ranks")} if adds_ranks else {}
        bookkeeping |= dict(zip(interval_columns(target), filter(is_number, run.get("interval", [])), strict=False))
        bookkeeping |= {startup_column(target): share} if is_number(share := run.get("startup_share")) else {}
        runs.records.roles |= {name: Role(role) for name, role in run.get("roles", {}).items() if role in MEMORY_ROLES}
        texts = {name: value for name, value in run["parameters"].items() if isinstance(value, str)}  # "1.10" is no 1.1
        others = {name: value for name, value in run["parameters"].items() if name not in texts}
        runs.add(others | shared, metrics, categories=texts, bookkeeping=bookkeeping)
        source.notes += run["notes"]
    source.notes += state.sweep.get("notes", [])
    if derived := finished[0]["derived"]:
        source.notes.append(
            f"Derived from the parameters, so left out of a fit unless in {option('params')}: {listing(derived)}."
        )
    if state.open:
        source.notes.append(f"Runs started but not yet recorded: {len(state.open)}. `perfcast run` records them.")
    return runs.records


def _shared_settings(runs: list[Event]) -> dict[str, Any]:
    """Those that were only found out by running, such as a pilot's steps, where all the runs agree on them."""
    first, *others = [run.get("settings", {}) for run in runs] or [{}]
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _lacks_ranks(runs: list[Event]) -> bool:
    """Whether several were launched, as by a fixed `mpirun -np 4`, and no column counts them."""
    rows = [(run["parameters"] | run["derived"] | run["metrics"], run.get("ranks", 1)) for run in runs]
    is_counted = any(name == "ranks" or all(row.get(name) == ranks for row, ranks in rows) for name in rows[0][0])
    return not is_counted and any(ranks != 1 for _, ranks in rows)
