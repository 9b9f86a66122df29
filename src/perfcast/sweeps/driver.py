"""Starting runs and recording them. If the driver dies, the journal and the runs' folders hold enough to go on."""

import hashlib
import shutil
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path

import pandas as pd

from perfcast.readers.sweep import OK, Event, SweepState, folder_of, key_of
from perfcast.support.notes import Caution
from perfcast.support.text import listing
from perfcast.sweeps.file import SweepFile
from perfcast.sweeps.folder import FolderLock, is_cancelled, journal_in
from perfcast.sweeps.launchers.base import WARMUP, Deferred, Interrupted, Launcher, Recipe, RunOutcome
from perfcast.sweeps.planning import SweepOptions, due, is_redefined
from perfcast.sweeps.space import described, points_of

_RANK_FLAGS = ("-n", "-np", "--np", "--ntasks")


@dataclass
class Driver:
    sweep: SweepFile
    folder: Path
    lock: FolderLock
    state: SweepState
    launcher: Launcher
    options: SweepOptions
    retried: set[int] = field(default_factory=set)  # failed runs that are to be run again
    _said: set[str] = field(default_factory=set)

    def add(self, *events: Event) -> None:
        self.lock.check()
        journal_in(self.folder).append(*events)
        for event in events:
            self.state.add(event)

    def update_journal(self, programs: list[str], planned: int | None) -> None:
        """Record the sweep file as it is now, and measure earlier runs again if its metrics have changed."""
        sweep, state, keys = self.sweep, self.state, self.sweep.launcher_keys
        if is_redefined(sweep, state, self.folder):
            self._warn(f"{sweep.path} has changed and no run had succeeded, so the sweep starts afresh.")
            self.add({"event": "restarted"})
        # Unlike the definition, these may change without affecting the times.
        now: Event = {program: _digest(Path(program)) for program in programs} | {"warmups": sweep.keys.warmups}
        now |= {f"{sweep.launcher}.{key}": getattr(keys, key) for key in keys.influential}
        before = state.sweep.get("circumstances", {})
        if state.successes and (changed := listing(name for name in now if before.get(name, now[name]) != now[name])):
            self._warn(f"{changed} changed since the earlier runs. If that affects the times, use a new folder.")
        event: Event = {"event": "sweep", "definition": sweep.definition(), "circumstances": now}
        event |= {"target": sweep.keys.target, "notes": [sweep.time_note()], "planned": planned}
        event["counts_cores"] = state.counts_cores
        if event != state.sweep:
            self.add(event)
        self._measure_again()

    def _measure_again(self) -> None:
        sweep, rules = self.sweep, self.sweep.rules()
        for run in [run for run in self.state.finished.values() if run.get("rules") != rules]:
            is_upgrade = str(run.get("rules")).partition("+")[0] == rules.partition("+")[0]
            if not (self.folder / folder_of(run["run"])).is_dir():
                if not is_upgrade:
                    self._warn(
                        "The metrics have changed, but the folders of some runs are gone, so those keep their old "
                        "values."
                    )
                continue
            point = points_of(sweep.space.with_derived(pd.DataFrame([run["parameters"]])))[0]
            derived = {name: point[name] for name in sweep.keys.derived}
            event = self._finished(run | {"derived": derived}, RunOutcome(**run["outcome"]))
            if not is_upgrade:
                self._record(event)
            elif event["metrics"].keys() >= run["metrics"].keys():  # or else its output was deleted
                self.add(event)
                if event["metrics"] != run["metrics"]:
                    self._warn("An earlier release misread the unit of some runs' times. They are now corrected.")

    def complete(self, recipes: list[Recipe], may_start: Callable[[], bool] = lambda: True) -> bool:
        """Run those that have no result. Returns False if it detached, was cancelled, or a run was interrupted."""
        state, launcher = self.state, self.launcher
        waiting = deque(due(recipes, state, self.retried))
        capacity, lost, changed = self.options.jobs or self.sweep.launcher_keys.capacity(), 0, 1
        progress = self.options.progress or (lambda done, total: None)
        while state.open or (waiting and may_start()):
            if is_cancelled(self.folder):
                launcher.cancel(list(state.open.values()))
                self.collect(launcher)
                return False
            if may_start():
                self._start_some(waiting, capacity - len(state.open))
            progress(max(len(recipes) - len(waiting) - len(state.open), 0), len(recipes))
            if self.options.detach:
                return False
            launcher.wait(after_change=changed > 0)
            under_way, reasons, again = dict(state.open), Counter[str](), set()
            for number, interruption in self.collect(launcher).items():
                if interruption.never_began:
                    again.add(key_of(under_way[number]["parameters"], under_way[number]["repeat"]))
                else:
                    reasons[interruption.reason] += 1
            if again:
                waiting.extendleft(one for one in reversed(recipes) if key_of(one.parameters, one.repeat) in again)
            changed, lost = len(under_way) - len(state.open), lost + reasons.total()
            for reason, count in reasons.items():
                launcher.notify([Caution(f"Runs interrupted, as {reason}: {count}. The same command runs them again.")])
        progress(len(recipes) - len(waiting), len(recipes))
        return not lost

    def collect(self, launcher: Launcher) -> dict[int, Interrupted]:
        """Record the runs that have ended. Returns those that were interrupted, by number."""
        runs, interrupted = dict(self.state.open), {}
        for number, found in launcher.states(list(runs.values())).items():
            if isinstance(found, RunOutcome):
                self._record(self._finished(runs[number], found))
            elif isinstance(found, Interrupted):
                self.add({"event": "interrupted", "run": number, "reason": found.reason})
                interrupted[number] = found
            elif found.caution:
                self._warn(found.caution)
        return interrupted

    def _finished(self, run: Event, outcome: RunOutcome) -> Event:
        """`run` is its `started` event, or an earlier `finished` one whose metrics are taken again."""
        result = self.sweep.result_of(run, self.folder / folder_of(run["run"]), outcome)
        return run | {"event": "finished", **result, "outcome": asdict(outcome), "rules": self.sweep.rules()}

    def _record(self, event: Event) -> None:
        self.add(event)
        if (status := event["status"]) != OK and self.sweep.warns_of_failures:
            self._warn(
                f"{described(event['parameters'])}: {status}. See {self.folder / folder_of(event['run'])}.", status
            )
        for note in event["notes"]:
            self._warn(note)

    def _start_some(self, waiting: deque[Recipe], count: int) -> None:
        """Of the first `count`. Those that the batch system has no room for keep their place."""
        first = [waiting.popleft() for _ in range(min(count, len(waiting)))]
        alike, held = defaultdict(list), set[int]()
        for recipe in first:
            alike[recipe.job.flags, recipe.job.directives].append(recipe)
        for same in alike.values():
            # Once the queue is full, it is not asked again about each other kind of job.
            while same and not held and (room := self.launcher.room(same)) and self._start(same[:room]):
                del same[:room]
            held |= set(map(id, same))
        waiting.extendleft(recipe for recipe in reversed(first) if id(recipe) in held)

    def _start(self, recipes: list[Recipe]) -> bool:
        name, number = f"perfcast-{uuid.uuid4().hex[:12]}", self.state.last_run
        batch: list[tuple[Event, Recipe]] = []
        for index, recipe in enumerate(recipes):
            number += 1
            while (self.folder / folder_of(number)).exists():  # made by a driver that died before recording the start
                number += 1
            self._make_folder(recipe, self.folder / folder_of(number))
            run = {"event": "started", "run": number, "parameters": recipe.parameters, "derived": recipe.derived}
            run |= {"repeat": recipe.repeat, "ranks": _ranks(recipe), "warmups": recipe.warmups}
            batch.append((run | {"srun": recipe.uses_srun, "batch": name, "index": index}, recipe))
        self.add(*(run for run, _ in batch))
        try:
            self.launcher.start(batch)
        except Deferred as reason:
            self.add(*({"event": "interrupted", "run": run["run"], "reason": str(reason)} for run, _ in batch))
            for event, _ in batch:
                shutil.rmtree(self.folder / folder_of(event["run"]))
            return False
        return True

    def _make_folder(self, recipe: Recipe, folder: Path) -> None:
        """Warm-ups get a folder of their own, so that their files are not taken for the run's."""
        for place in [folder, folder / WARMUP] if recipe.warmups else [folder]:
            place.mkdir(parents=True)
            self.sweep.fill_folder(recipe, place)

    def _warn(self, message: str, topic: str | None = None) -> None:
        """Once for each topic, which by default is the message."""
        if (topic or message) not in self._said:
            self._said.add(topic or message)
            self.options.notify([Caution(message)])


def _ranks(recipe: Recipe) -> int:
    """How many mpirun or the like was asked for."""
    words = [word for argument in recipe.launcher or recipe.command for word in argument.split("=")]
    counts = [count for flag, count in pairwise(words) if flag in _RANK_FLAGS and count.isdecimal()]
    return int(counts[0] if counts else recipe.job.tasks) if recipe.is_launched else 1


def _digest(program: Path) -> str | None:
    try:
        with program.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except PermissionError:  # a site may let a program be run but not read
        return None
