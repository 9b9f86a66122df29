"""Starting runs and recording them. Whenever it dies, the journal and the runs' folders hold enough to go on."""

import uuid
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from perfcast.readers.sweep import OK, Event, History, folder_of, key_of
from perfcast.support.errors import warn
from perfcast.sweeps import results
from perfcast.sweeps.file import Sweep
from perfcast.sweeps.journal import Journal, is_cancelled
from perfcast.sweeps.launcher import Active, Launcher, Outcome, Recipe
from perfcast.sweeps.recipes import prepare_folder
from perfcast.sweeps.space import described

Progress = Callable[[int, int], None]
_ORDINARY_WAITS = ("pending (Priority)", "pending (Resources)")


def due(recipes: list[Recipe], history: History, retried: set[int]) -> list[Recipe]:
    """Those that are neither recorded nor under way."""
    taken = {key for key, run in history.finished.items() if run["run"] not in retried}
    taken |= {key_of(run["parameters"], run["repeat"]) for run in history.open.values()}
    return [recipe for recipe in recipes if key_of(recipe.parameters, recipe.repeat) not in taken]


@dataclass
class Driver:
    sweep: Sweep
    journal: Journal
    launcher: Launcher
    progress: Progress
    detach: bool = False
    retried: set[int] = field(default_factory=set)  # failed runs that are to be run again
    _said: set[str] = field(default_factory=set)

    def complete(self, recipes: list[Recipe], may_start: Callable[[], bool] = lambda: True) -> bool:
        """Run those that have no result. Returns whether that was seen through."""
        history = self.journal.history
        waiting = deque(due(recipes, history, self.retried))
        lost, changed = 0, 1
        while history.open or (waiting and may_start()):
            if is_cancelled(self.journal.folder):
                self.launcher.cancel(list(history.open.values()))
                self.collect()
                return False
            room = self.launcher.capacity - len(history.open) if may_start() else 0
            for batch in self.launcher.batches([waiting.popleft() for _ in range(min(room, len(waiting)))]):
                self._start(batch)
            self.progress(max(len(recipes) - len(waiting) - len(history.open), 0), len(recipes))
            if self.detach:
                return False
            self.launcher.wait(after_change=changed > 0)
            changed, reasons = len(history.open), self.collect()
            changed, lost = changed - len(history.open), lost + len(reasons)
            for reason, count in Counter(reasons).items():
                warn(f"Runs interrupted, as {reason}: {count}. The same command runs them again.")
        self.progress(len(recipes) - len(waiting), len(recipes))
        return not lost

    def collect(self) -> list[str]:
        """Record the runs that have ended. Returns why each interrupted one was."""
        runs, reasons = dict(self.journal.history.open), []
        for number, state in self.launcher.states(list(runs.values())).items():
            if isinstance(state, Outcome):
                self.record(runs[number], state)
            elif not isinstance(state, Active):
                self.journal.add({"event": "interrupted", "run": number, "reason": state.reason})
                reasons.append(state.reason)
            elif state.state.startswith("pending (") and state.state not in _ORDINARY_WAITS:
                self._warn_once(
                    state.state, f"A job is {state.state}. If that cannot change, --cancel and correct [slurm]."
                )
        return reasons

    def record(self, run: Event, outcome: Outcome) -> None:
        event = results.finished(self.sweep, self.journal.folder, run, outcome)
        self.journal.add(event)
        if event["status"] != OK:
            place = self.journal.folder / folder_of(run["run"])
            self._warn_once(event["status"], f"{described(run['parameters'])}: {event['status']}. See {place}.")
        for note in event["notes"]:
            self._warn_once(note, note)

    def _start(self, recipes: list[Recipe]) -> None:
        name, number, batch = f"perfcast-{uuid.uuid4().hex[:12]}", self.journal.history.last_run, []
        for index, recipe in enumerate(recipes):
            number += 1
            while (self.journal.folder / folder_of(number)).exists():  # left by a driver that died just here
                number += 1
            prepare_folder(self.sweep, recipe, self.journal.folder / folder_of(number))
            batch.append((results.started(recipe, number) | {"batch": name, "index": index}, recipe))
        self.journal.add(*(run for run, _ in batch))
        self.launcher.start(batch)

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            warn(message)
