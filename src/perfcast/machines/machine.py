"""A machine as its user describes it: a node, the queue's limits and the site's charge."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from perfcast.machines.catalogue import look_up
from perfcast.machines.processor import Processor
from perfcast.machines.writing import duration_text, size_text, toml_lines
from perfcast.support.errors import PerfcastError, located
from perfcast.support.files import PathLike, expand_home

DEFAULT_MACHINE = "PERFCAST_MACHINE"  # the environment variable that names a centre's file
LARGEST_MACHINE_FILE = 64 << 10  # bytes; one with every key has under 1 KiB
_COUNT_AND_NAME = re.compile(r"\s*(?:(\d{1,9}) ?[x×] ?)?(.*)", re.ASCII | re.DOTALL)
_AS_TEXT = {"memory_per_node": size_text, "memory_per_gpu": size_text, "time_limit": duration_text}


@dataclass(frozen=True, init=False, repr=False)
class Machine:
    """A cluster's kind of node, or a workstation. Every keyword is optional, and what is unknown is None.

    Args:
        name: What to call it.
        processor: What does the work: a name in the catalogue, or a dict of one socket's or one GPU's `type` (cpu or
            gpu), `vendor`, `year`, `cores`, `ghz`, `fp64_gflops`, `fp32_gflops`, `fp16_gflops`, `bandwidth_gbs` and
            `cache_mb`.
        processors: How many of them a node has.
        cores_per_node: Physical cores. Of CPUs, this and `processors` follow from each other.
        memory_per_node: Bytes, or text such as "256GiB". The attribute is in bytes.
        memory_per_gpu: Likewise; by default the catalogue's.
        max_nodes: The most that one job can have.
        time_limit: A job's longest time: seconds, or text such as "24h". The attribute is in seconds.
        scheduler: slurm, pbs, lsf or flux.
        cost: The site's charge for a run, as an expression such as "nodes * 128 * hours".
    """

    name: str | None
    processor: Processor | None
    processors: int | None
    cores_per_node: int | None
    memory_per_node: int | None
    memory_per_gpu: int | None
    max_nodes: int | None
    time_limit: int | None
    scheduler: str | None
    cost: str | None

    def __init__(self, /, **keys: Any) -> None:
        self._fill("Machine", keys)

    def _fill(self, place: str, keys: dict[str, Any]) -> None:
        # Imported late, since pydantic is slow to load.
        from perfcast.machines.keys import MachineKeys, ProcessorKeys
        from perfcast.support.keys import at

        processor = keys.pop("processor") if isinstance(keys.get("processor"), Processor) else None
        keys = {key: _plain(value) for key, value in keys.items()}
        with at(place):
            known = dict(MachineKeys.model_validate(keys))
            with at("processor"):
                if isinstance(given := known["processor"], str):
                    known |= _from_catalogue(given, known["processors"], known["memory_per_gpu"])
                elif given is not None:
                    known["processor"] = Processor(**dict(ProcessorKeys.model_validate(given)))
                else:  # with the figures that it has, which a later catalogue may not share
                    known["processor"] = processor
        for key, value in (known | _implied(known["processor"], known["processors"], known["cores_per_node"])).items():
            object.__setattr__(self, key, value)

    @classmethod
    def load(cls, spec: PathLike) -> Self:
        """The machine of a TOML file, or a node of a processor in the catalogue: "H100 SXM", "2x EPYC 9654"."""
        if not isinstance(spec, str | os.PathLike):
            raise PerfcastError(f'A machine is a file or a name, such as "2x EPYC 9654", not {spec!r:.60}.')
        if not isinstance(spec, str) or _is_path(spec):
            return cls._read(spec)
        count, name = _COUNT_AND_NAME.findall(spec)[0]
        return cls(processor=name, processors=int(count) if count else None)

    @classmethod
    def default(cls) -> Self | None:
        """The machine of the file that PERFCAST_MACHINE names, if it is set."""
        with located(DEFAULT_MACHINE):
            return cls._read(path) if (path := os.environ.get(DEFAULT_MACHINE)) else None

    def to_toml(self) -> str:
        """The text of a file from which `load` gives an equal machine."""
        keys = self._keys()
        table = keys.pop("processor") if isinstance(keys.get("processor"), dict) else None
        return toml_lines(keys) + ("" if table is None else f"\n[processor]\n{toml_lines(table)}")

    def __repr__(self) -> str:
        return f"Machine({', '.join(f'{key}={value!r}' for key, value in self._keys().items())})"

    def _keys(self) -> dict[str, Any]:
        """The known ones, as a user would write them."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: _AS_TEXT.get(key, _plain)(value) for key, value in values.items() if value is not None}

    @classmethod
    def _read(cls, path: PathLike) -> Self:
        keys = _document(path)
        if isinstance(keys.get("time_limit"), int | float):  # minutes to Slurm, and hours to most people
            keys["time_limit"] = str(keys["time_limit"])
        machine = cls.__new__(cls)  # so that an error names the file
        machine._fill(os.fspath(path), keys)
        return machine


def _plain(value: Any) -> Any:
    """As TOML would give it: a processor as its name or figures, and NumPy's numbers as Python's."""
    if isinstance(value, Processor):
        return value.name or value.figures
    if isinstance(value, Mapping):
        return {key: _number(figure) for key, figure in value.items()}
    return _number(value)


def _number(value: Any) -> Any:
    """A table of figures with gaps holds its counts as floats."""
    value = value.item() if getattr(value, "shape", None) == () else value
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _from_catalogue(name: str, processors: int | None, memory_per_gpu: int | None) -> dict[str, Any]:
    entry = look_up(name)
    if entry.is_half_a_card and processors and "gcd" not in name.lower():
        raise PerfcastError(
            f"one card is two GPUs, so {processors} may count either. Count the GPUs, and name them {entry.name!r}."
        )
    return {"processor": entry.processor, "memory_per_gpu": memory_per_gpu or entry.memory}


def _implied(processor: Processor | None, processors: int | None, cores_per_node: int | None) -> dict[str, int]:
    """A CPU node's cores from its sockets, or the reverse."""
    if processor is None or processor.type != "cpu" or not processor.cores:
        return {}
    if processors:
        return {"cores_per_node": cores_per_node or processors * processor.cores}
    is_whole = cores_per_node and cores_per_node % processor.cores == 0
    return {"processors": cores_per_node // processor.cores} if cores_per_node and is_whole else {}


def _is_path(spec: str) -> bool:
    """A slash alone says nothing, since AMD's tools print names such as MI250X/MI250."""
    path = expand_home(spec)
    is_file = os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 (Path raises on a long name)
    return is_file or spec.lower().endswith(".toml") or spec.startswith(("/", "./", "../", "~"))


def _document(path: PathLike) -> dict[str, Any]:
    try:
        with Path(expand_home(path)).open("rb") as file:
            content = file.read(LARGEST_MACHINE_FILE + 1)
        if len(content) <= LARGEST_MACHINE_FILE:
            return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise PerfcastError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise PerfcastError(f'{path} is not valid TOML: {error}. Text needs quotes: time_limit = "24h".') from error
    raise PerfcastError(f"{path} is larger than {LARGEST_MACHINE_FILE >> 10} KiB. Name a machine's TOML file.")
