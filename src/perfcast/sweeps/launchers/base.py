"""What a launcher provides: the keys of its table in the sweep file, and a way to start and follow runs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from perfcast.readers.sweep import Event
from perfcast.support.keys import KeyTable
from perfcast.support.notes import Notify
from perfcast.sweeps.space import Point

OUTPUT, ERRORS, OUTCOME, SCRIPT, WARMUP = OWN_FILES = "stdout.txt", "stderr.txt", "outcome.json", "run.sh", "warmup"
_MPI_LAUNCHERS = ("mpirun", "mpiexec", "srun", "jsrun", "lrun", "aprun", "flux")


@dataclass(frozen=True)
class JobRequest:
    """What a run asks of a batch system."""

    flags: tuple[str, ...] = ()  # of the command that submits it
    setup: tuple[str, ...] = ()  # lines of bash before the run
    tasks: int = 1
    minutes: int = 0  # the job's limit, or 0 for the site's default
    directives: tuple[str, ...] = ()  # comment lines of the user's own script, which the scheduler reads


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
    job: JobRequest

    @property
    def arguments(self) -> list[str]:
        return self.launcher + self.command

    @property
    def uses_srun(self) -> bool:
        """The tasks of srun are not its children, so its peak memory says nothing about theirs."""
        return any(Path(argument).name == "srun" for argument in [*self.launcher, self.command[0]])

    @property
    def is_launched(self) -> bool:
        """Whether mpirun or the like starts the program."""
        return bool(self.launcher) or Path(self.command[0]).name.startswith(_MPI_LAUNCHERS)


@dataclass(frozen=True)
class RunOutcome:
    exit_code: int | None = None  # negative for a signal
    seconds: float | None = None
    max_rss: int | None = None  # bytes
    timed_out: bool = False
    problem: str | None = None  # a cause that the exit code does not show


@dataclass(frozen=True)
class Active:
    state: str  # such as "running" or "pending (Priority)"
    caution: str | None = None  # if the run may never leave this state


@dataclass(frozen=True)
class Interrupted:
    reason: str
    never_began: bool = False  # and never will, so the driver starts it again at once


SUSPENDED = Interrupted("they were suspended, which their times would include")


class Deferred(Exception):
    """The batch system took none of a batch, but may later."""


RunState = RunOutcome | Active | Interrupted


class LauncherKeys(KeyTable):
    """Any text may hold placeholders."""

    defining: ClassVar[tuple[str, ...]] = ()  # keys whose change makes old and new runs incomparable
    influential: ClassVar[tuple[str, ...]] = ()  # keys whose change gets a warning
    checked: ClassVar[tuple[str, ...]] = ()  # keys of which an adaptive sweep checks every combination first

    def capacity(self) -> int:
        """How many runs may be under way, unless the user says otherwise."""
        return 1

    def script(self) -> str | None:
        """The template whose directives a job takes."""
        return None

    def request(self, values: Point, seconds: float | None) -> JobRequest:
        """`values` fill the placeholders. `seconds` is the longest that the run and its warm-ups may take."""
        return JobRequest()


@dataclass
class Launcher(ABC):
    """A run is given as its `started` event, which is in the journal before the run can begin."""

    folder: Path
    environment: Mapping[str, str]
    notify: Notify
    lock: int | None = None  # the descriptor of the folder's lock; None outside a driver
    origin: str | None = None  # where the user stated the request, if not in a sweep file

    keys: ClassVar[type[LauncherKeys]] = LauncherKeys
    submit_command: ClassVar[str | None] = None  # of a batch system, whose jobs go on without a driver

    def check(self, recipes: list[Recipe]) -> None:  # noqa: B027 (optional)
        """Refuse what cannot run, before anything is written."""

    def room(self, alike: list[Recipe]) -> int:
        """How many of these runs, whose flags and directives are equal, `start` can take as one batch now."""
        return 1

    @abstractmethod
    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        """May raise `Deferred`."""

    @abstractmethod
    def states(self, runs: list[Event]) -> dict[int, RunState]:
        """By run number, also of runs that another process started."""

    @abstractmethod
    def wait(self, after_change: bool) -> None:
        """Until the states are worth asking for again, or the sweep is cancelled."""

    @abstractmethod
    def cancel(self, runs: list[Event]) -> None: ...

    def close(self) -> None:  # noqa: B027 (optional)
        """End whatever cannot go on without a driver."""


def written_outcome(folder: Path) -> Event | None:
    """What a run left in its folder as it ended."""
    try:
        return dict(json.loads((folder / OUTCOME).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
