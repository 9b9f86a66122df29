"""The part that a column plays in a run. It is decided once, and every command goes by it."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto


class ColumnKind(StrEnum):
    """What a file's format says that a column is."""

    PARAMETER = auto()
    CATEGORY = auto()
    METRIC = auto()
    BOOKKEEPING = auto()
    REGION = auto()


class Role(StrEnum):
    NODES = auto()
    RANKS = auto()  # processes, in all
    RANKS_PER_NODE = auto()
    THREADS = auto()  # of one process
    CORES = auto()  # in all
    GPUS = auto()  # in all
    GPUS_PER_NODE = auto()
    GRID = auto()  # one side of a grid of processes
    SIZE = auto()  # of the whole problem, as a count; several multiply
    LOCAL_SIZE = auto()  # the same, for one process
    EDGE = auto()  # the whole problem's length along a side; several multiply
    LOCAL_EDGE = auto()
    STEPS = auto()  # iterations, time steps, simulated time, epochs
    SETTING = auto()  # anything else that the user chose
    LABEL = auto()  # names a run or a series, and has no effect
    REPEAT = auto()
    MOMENT = auto()  # a date or a version
    TIME_STEP = auto()  # the simulated time of a step, where it is no parameter
    RESULT = auto()
    PHASE = auto()  # a result: the time of a part of the run
    RANK_MEMORY = auto()  # a result: the peak of the largest process
    NODE_MEMORY = auto()  # of the fullest node
    TOTAL_MEMORY = auto()  # of all nodes together
    GPU_MEMORY = auto()  # of the fullest GPU


class MemoryScope(Enum):
    """What a figure of memory covers. The value is the role that says so."""

    RANK = Role.RANK_MEMORY
    NODE = Role.NODE_MEMORY
    TOTAL = Role.TOTAL_MEMORY
    GPU = Role.GPU_MEMORY


PER_NODE_ROLES = (Role.RANKS_PER_NODE, Role.GPUS_PER_NODE, Role.THREADS)  # a node's hardware bounds them
TOTAL_ROLES = (Role.NODES, Role.RANKS, Role.CORES, Role.GPUS)
PROCESS_ROLES = (*TOTAL_ROLES, Role.GRID, *PER_NODE_ROLES)
LOCAL_ROLES = (Role.LOCAL_SIZE, Role.LOCAL_EDGE)
SIZE_ROLES = (Role.SIZE, Role.EDGE, *LOCAL_ROLES)
MEMORY_ROLES = tuple(scope.value for scope in MemoryScope)
RESULT_ROLES = (Role.RESULT, Role.PHASE, *MEMORY_ROLES)
LEFT_OUT_ROLES = (Role.LABEL, Role.REPEAT, Role.MOMENT, Role.TIME_STEP, *RESULT_ROLES)  # never a parameter


class Reason(Enum):
    """Why a column has its role. Model files store the name, so the sentence can be reworded."""

    AS_GIVEN = "as given"
    BY_FORMAT = "by the file's format"
    BY_NAME = "by its name"
    IN_WORDS = "{}"  # the clues to a target, or what an older model file says
    # Of settings
    VARIED = "it was varied"
    CONSTANT = "the same in every run"
    CHOICES = "its values name choices"
    TEXT = "it holds text"
    NOT_POSITIVE = "it has values of 0 or less"
    GROWS = "{} grows with it"
    PROPORTIONAL = "{} grows in step with it"
    POWER = "{} grows as {}^{}"
    INVERSE = "{} falls as 1/{}"
    # Of results
    MEASURED = "another measurement"
    OUTCOME = "outcome of the run"
    LOWER_BOUNDS = "lower bounds of unfinished runs"
    FOLLOWS = "follows from {}"
    PART = "a part of {}"
    IDEAL_LINE = "an ideal line"
    # Of other columns that are left out
    NOT_CHOSEN = "not in {}"
    GROUPS = "it names the groups"
    EMPTY = "empty"
    METADATA = "metadata"
    BOOKKEEPING = "bookkeeping"
    DATES = "dates"
    REVISION = "a version of the code"
    COUNTER = "repeat counter"
    ROW_NUMBER = "row number"
    UNIQUE = "different in every run"
    LABEL = "a label of {}"
    SERIES = "it names a series"


@dataclass(frozen=True)
class ColumnRole:
    role: Role
    reason: Reason
    details: list[str] = field(default_factory=list)  # what the reason's sentence leaves open, such as a column

    @property
    def why(self) -> str:
        return self.reason.value.format(*self.details)

    @property
    def is_stated(self) -> bool:
        """By the user or the file's format, and so no guess."""
        return self.reason in (Reason.AS_GIVEN, Reason.BY_FORMAT)
