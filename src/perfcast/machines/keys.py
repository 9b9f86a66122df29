"""The keys that describe a machine, and what each may hold."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from perfcast.runs.quantities import is_ambiguous_clock, parse_duration, parse_number
from perfcast.support.keys import KeyTable

LONGEST_NAME = 200  # characters
LARGEST_COUNT = 10**9  # of cores, processors or nodes
# Less than the first is surely a count of MB or GB without its unit.
SMALLEST_MEMORY, LARGEST_MEMORY = 64 << 20, 1 << 60
SHORTEST_LIMIT = 60  # seconds; schedulers count in minutes


def _bytes(given: object) -> int:
    size = parse_number(given) if isinstance(given, str) else given
    if not isinstance(size, int | float) or not SMALLEST_MEMORY <= size <= LARGEST_MEMORY:
        raise ValueError(
            f'write a size of {SMALLEST_MEMORY >> 20} MiB or more with its unit, as in "256GiB", not {given!r:.60}'
        )
    return int(size)


def _seconds(given: object) -> int:
    if isinstance(given, str) and is_ambiguous_clock(given):
        raise ValueError(f'{given!r:.60} could be hours or minutes. Write it as "1:30:00" or "90m"')
    seconds = parse_duration(given) if isinstance(given, str) else given
    if not isinstance(seconds, int | float) or not SHORTEST_LIMIT <= seconds <= LARGEST_COUNT:
        raise ValueError(f'write a minute or more with its unit, as in "24h" or "2-00:00:00", not {given!r:.60}')
    return int(seconds)


Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
Count = Annotated[int, Field(ge=1, le=LARGEST_COUNT)]
Figure = Annotated[float, Field(gt=0, le=LARGEST_COUNT)]
Size = Annotated[int, BeforeValidator(_bytes)]


class ProcessorKeys(KeyTable):
    type: Literal["cpu", "gpu"] | None = None
    vendor: Name | None = None
    year: Annotated[int, Field(ge=1950, le=2100)] | None = None
    cores: Count | None = None
    ghz: Annotated[float, Field(gt=0, lt=100)] | None = None  # more is MHz
    fp64_gflops: Figure | None = None
    fp32_gflops: Figure | None = None
    fp16_gflops: Figure | None = None
    bandwidth_gbs: Figure | None = None
    cache_mb: Figure | None = None


class MachineKeys(KeyTable):
    name: Name | None = None
    processor: object = None
    processors: Count | None = None
    cores_per_node: Count | None = None
    memory_per_node: Size | None = None
    memory_per_gpu: Size | None = None
    max_nodes: Count | None = None
    time_limit: Annotated[int, BeforeValidator(_seconds)] | None = None
    scheduler: Literal["slurm", "pbs", "lsf", "flux"] | None = None
    cost: str | None = None

    @field_validator("processor")
    @classmethod
    def _name_or_table(cls, given: object) -> object:
        if not isinstance(given, dict | None) and not (isinstance(given, str) and len(given) <= LONGEST_NAME):
            raise ValueError(f'write a name, such as "EPYC 7742", or a table of figures, not {given!r:.60}')
        return given

    @field_validator("cost")
    @classmethod
    def _expression(cls, cost: str | None) -> str | None:
        if cost is not None:
            from perfcast.runs.expressions import Expression  # late, since it loads NumPy

            Expression(cost)
        return cost
