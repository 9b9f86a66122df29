"""What a directive means, whichever scheduler it is for, and where it stands in its script."""

from dataclasses import dataclass
from enum import StrEnum, auto

Span = tuple[int, int]  # the start and the end in the script's text


class Meaning(StrEnum):
    JOB_NAME = auto()
    ACCOUNT = auto()
    PARTITION = auto()
    QOS = auto()
    CLUSTERS = auto()
    TIME = auto()
    TIME_MIN = auto()
    SIGNAL = auto()  # a warning before the time limit

    NODES = auto()
    RANKS = auto()
    RANKS_PER_NODE = auto()
    RANKS_PER_GPU = auto()
    THREADS = auto()  # of a rank
    CPUS = auto()
    CPUS_PER_NODE = auto()
    CPUS_PER_GPU = auto()
    GPUS = auto()
    GPUS_PER_NODE = auto()
    GPUS_PER_RANK = auto()
    GPU_TYPE = auto()
    MEMORY = auto()  # of the whole job
    MEMORY_PER_NODE = auto()
    MEMORY_PER_CPU = auto()
    MEMORY_PER_GPU = auto()
    RESOURCE = auto()  # any other, or an unknown option: it may change the run time in an unknown way

    ARRAY = auto()
    DEPENDENCY = auto()
    MAIL = auto()
    OUTPUT = auto()  # where the job's output or errors go, or files that are copied and commands that are run for it
    INPUT = auto()
    FOLDER = auto()  # the working one
    START = auto()  # a hold, a date to start or end by, or a submission that waits for the job
    ENVIRONMENT = auto()
    OTHER = auto()  # known, and no resource


@dataclass(frozen=True)
class Directive:
    """An option, or one item of an option that holds several, such as `ncpus=8` in `-l select=2:ncpus=8`."""

    meaning: Meaning
    option: str  # the long name, or else the letter; for PBS's -l and -W, the resource or attribute
    value: str  # without quotes; of a RESOURCE, NAME=VALUE as the accounting has it
    line: int
    span: Span  # without this text, the script lacks just this option or item
    value_span: Span  # empty where the value is implied, as the 1 of --gres=gpu is
    part: int = 0  # the component of a heterogeneous job, or PBS's chunk
    in_force: bool = True  # False where another line or a variable overrides it
