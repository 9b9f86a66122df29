"""The table of formats. A new one is a module that satisfies `Reader`, and a line in `TOOLS`."""

from typing import Protocol

import pandas as pd

from perfcast.readers import delimited, excel, json_records, parquet, sweep
from perfcast.readers.apps import lammps, miniamr, minife, minimd, rajaperf
from perfcast.readers.extrap import experiment, json_lines, talpas, text, whole_json
from perfcast.readers.harnesses import google_benchmark, gptune, hyperfine, jube, kernel_tuner, reframe, sacct, t4
from perfcast.readers.options import ReadOptions
from perfcast.readers.profiles import cali, caliper_json, cube
from perfcast.readers.records import Records
from perfcast.readers.source import Source
from perfcast.support.errors import unknown


class Reader(Protocol):
    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The endings that say a file is in this format, even if it is too damaged to be recognised."""

    def recognises(self, source: Source) -> bool:
        """Whether the content is in this format. It must be quick, and must not raise."""

    def read(self, source: Source, options: ReadOptions) -> pd.DataFrame | Records:
        """A row per run, or per run and region. What was skipped, converted or assumed goes to `source.notes`."""


# The first that recognises a file reads it. From a folder that holds several, the first is taken.
TOOLS: dict[str, Reader] = {
    "sweep": sweep,
    "caliper": cali,
    "caliper-json": caliper_json,
    "cube": cube,
    "rajaperf": rajaperf,
    "extrap-experiment": experiment,
    "extrap-json": whole_json,
    "talpas": talpas,
    "extrap-jsonl": json_lines,
    "extrap-text": text,
    "kernel-tuner": kernel_tuner,
    "t4": t4,
    "gptune": gptune,
    "hyperfine": hyperfine,
    "google-benchmark": google_benchmark,
    "reframe": reframe,
    "minife": minife,
    "minimd": minimd,
    "miniamr": miniamr,
    "lammps": lammps,
    "sacct": sacct,
    "jube": jube,
}
TABLES: dict[str, Reader] = {"parquet": parquet, "xlsx": excel, "json": json_records, "csv": delimited}
FORMATS = TOOLS | TABLES
_ALIASES = {"jsonl": "json", "tsv": "csv"}


def format_named(chosen: str) -> str:
    name = _ALIASES.get(chosen.lower(), chosen.lower())
    if name not in FORMATS:
        raise unknown("--input-format", chosen, [*FORMATS, *_ALIASES])
    return name


def tool_of(source: Source) -> str | None:
    recognised = (name for name, reader in TOOLS.items() if reader.recognises(source))
    return next(recognised, None) or next((name for name in TOOLS if is_named_like(source.name, name)), None)


def format_of(source: Source) -> str:
    return tool_of(source) or next(name for name, reader in TABLES.items() if reader.recognises(source))


def is_named_like(file: str, format: str) -> bool:
    return file.lower().removesuffix(".gz").endswith(FORMATS[format].SUFFIXES)
