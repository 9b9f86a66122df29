"""The table of formats. A new one is a module that satisfies `Reader`, and a line in `TOOLS`."""

from typing import NamedTuple, Protocol

import pandas as pd

from perfcast.readers import sweep
from perfcast.readers.apps import lammps, miniamr, minife, minimd, rajaperf
from perfcast.readers.extrap import experiment, json_lines, talpas, text, whole_json
from perfcast.readers.harnesses import google_benchmark, gptune, hyperfine, jube, kernel_tuner, reframe, t4
from perfcast.readers.input_file import InputFile
from perfcast.readers.profiles import cali, caliper_json, cube
from perfcast.readers.records import Records
from perfcast.readers.schedulers import sacct
from perfcast.readers.tables import delimited, excel, json_records, parquet
from perfcast.support.errors import unknown
from perfcast.support.options import option


class Reader(Protocol):
    def recognises(self, file: InputFile) -> bool:
        """Whether the content is in this format. It must be quick, and must not raise."""

    def read(self, file: InputFile) -> pd.DataFrame | Records:
        """A row per run, or per run and region. What was skipped, converted or assumed goes to `file.notes`."""


class Format(NamedTuple):
    reader: Reader
    suffixes: tuple[str, ...] = ()  # file endings that select the format even if the content is not recognised


# The first that recognises a file reads it. From a folder that holds several, the first is taken.
TOOLS = {
    "sweep": Format(sweep),
    "caliper": Format(cali, (".cali",)),
    "caliper-json": Format(caliper_json),
    "cube": Format(cube, (".cubex",)),
    "rajaperf": Format(rajaperf),
    "extrap-experiment": Format(experiment, (".extra-p",)),
    "extrap-json": Format(whole_json),
    "talpas": Format(talpas),
    "extrap-jsonl": Format(json_lines),
    "extrap-text": Format(text),
    "kernel-tuner": Format(kernel_tuner),
    "t4": Format(t4),
    "gptune": Format(gptune),
    "hyperfine": Format(hyperfine),
    "google-benchmark": Format(google_benchmark),
    "reframe": Format(reframe),
    "minife": Format(minife),
    "minimd": Format(minimd),
    "miniamr": Format(miniamr),
    "lammps": Format(lammps),
    "sacct": Format(sacct),
    "jube": Format(jube),
}
TABLES = {
    "parquet": Format(parquet, (".parquet", ".pq")),
    "xlsx": Format(excel, excel.SUFFIXES),
    "json": Format(json_records, json_records.SUFFIXES),
    "csv": Format(delimited, (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat")),
}
FORMATS = TOOLS | TABLES
_ALIASES = {"jsonl": "json", "tsv": "csv"}


def format_named(chosen: str) -> str:
    name = _ALIASES.get(chosen.lower(), chosen.lower())
    if name not in FORMATS:
        raise unknown(option("input_format"), chosen, [*FORMATS, *_ALIASES])
    return name


def tool_of(file: InputFile) -> str | None:
    recognised = (name for name, format in TOOLS.items() if format.reader.recognises(file))
    return next(recognised, None) or next((name for name in TOOLS if is_named_like(file.name, name)), None)


def format_of(file: InputFile) -> str:
    return tool_of(file) or next(name for name, format in TABLES.items() if format.reader.recognises(file))


def is_named_like(name: str, format: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(FORMATS[format].suffixes)
