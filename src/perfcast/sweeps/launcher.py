"""What the driver asks of a way to run things. A new way is a module with a `Launcher`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from perfcast.readers.sweep import Event
from perfcast.sweeps.space import Point

OUTPUT, ERRORS, OUTCOME, SCRIPT, WARMUP = OWN_FILES = "stdout.txt", "stderr.txt", "outcome.json", "run.sh", "warmup"


@dataclass(frozen=True)
class Recipe:
    """One run, with every placeholder filled in."""

    parameters: Point
    derived: Point
    repeat: int
    launcher: list[str]
    command: list[str]
    environment: dict[str, str]
    timeout: float | None  # seconds
    warmups: int
    resources: dict[str, str] = field(default_factory=dict)  # by sbatch's option
    options: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)

    @property
    def arguments(self) -> list[str]:
        return self.launcher + self.command

    @property
    def sbatch_flags(self) -> tuple[str, ...]:
        return (*(f"--{name}={value}" for name, value in self.resources.items()), *self.options)

    @property
    def uses_srun(self) -> bool:
        """Its tasks are not its children, so its memory is not theirs."""
        return any(Path(argument).name == "srun" for argument in [*self.launcher, self.command[0]])


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None = None  # negative for a signal
    seconds: float | None = None
    max_rss: int | None = None  # bytes
    timed_out: bool = False
    problem: str | None = None  # a cause that the exit code does not show


@dataclass(frozen=True)
class Active:
    state: str  # such as "running" or "pending (Priority)"


@dataclass(frozen=True)
class Interrupted:
    reason: str


State = Outcome | Active | Interrupted


class Launcher(Protocol):
    """A run is its `started` event, which is in the journal before the run can begin."""

    capacity: int  # how many runs may be under way

    def batches(self, recipes: list[Recipe]) -> list[list[Recipe]]:
        """The runs, in groups that start together."""

    def start(self, batch: list[tuple[Event, Recipe]]) -> None: ...

    def states(self, runs: list[Event]) -> dict[int, State]:
        """By run number, also of runs that an earlier driver started."""

    def wait(self, after_change: bool) -> None:
        """Until the states are worth asking for again, or the sweep is cancelled."""

    def cancel(self, runs: list[Event]) -> None: ...

    def close(self) -> None:
        """End whatever cannot go on without a driver."""


def written_outcome(folder: Path) -> Event | None:
    """What a run left in its folder as it ended."""
    try:
        return dict(json.loads((folder / OUTCOME).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
