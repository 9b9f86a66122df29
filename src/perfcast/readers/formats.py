"""The table of formats. A new one is a module that satisfies `Reader` or a description, and a line in `TOOLS`."""

from pathlib import Path
from typing import NamedTuple, Protocol

from perfcast.readers import sweep
from perfcast.readers.apps import lammps, rajaperf
from perfcast.readers.apps.engine import DescribedFormat, is_description, own_formats, shipped
from perfcast.readers.extrap import experiment, json_lines, talpas, text, whole_json
from perfcast.readers.harnesses import (
    google_benchmark,
    google_benchmark_csv,
    gptune,
    hyperfine,
    hyperfine_csv,
    jube,
    kernel_tuner,
    reframe,
    reframe_report,
    t4,
)
from perfcast.readers.input_file import InputFile, unpacked_name
from perfcast.readers.options import ReadOptions
from perfcast.readers.profiles import cali, caliper_json, caliper_report, cube
from perfcast.readers.records import Records
from perfcast.readers.schedulers import bjobs, flux_jobs, pbs, qstat, sacct, swf
from perfcast.readers.tables import delimited, excel, json_records, parquet
from perfcast.runs.table import Runs
from perfcast.support.errors import unknown
from perfcast.support.options import option


class Reader(Protocol):
    def recognises(self, file: InputFile) -> bool:
        """Whether the content is in this format. It must be quick, and must not raise."""

    def read(self, file: InputFile) -> Runs | Records:
        """A row per run, or per run and region. What was skipped, converted or assumed goes to `file.notes`."""


class InputFormat(NamedTuple):
    reader: Reader
    suffixes: tuple[str, ...] = ()  # file endings that select the format even if the content is not recognised

    @property
    def is_log(self) -> bool:
        """A job's output gives way to a table of runs, which the user may well have made from it."""
        return isinstance(self.reader, DescribedFormat) or self.reader is caliper_report


# The first that recognises a file reads it. From a folder that holds several, the first is taken.
TOOLS = {
    "sweep": InputFormat(sweep),
    "caliper": InputFormat(cali, (".cali",)),
    "caliper-json": InputFormat(caliper_json),
    "cube": InputFormat(cube, (".cubex",)),
    "rajaperf": InputFormat(rajaperf),
    "extrap-experiment": InputFormat(experiment, (".extra-p",)),
    "extrap-json": InputFormat(whole_json),
    "talpas": InputFormat(talpas),
    "extrap-jsonl": InputFormat(json_lines),
    "extrap-text": InputFormat(text),
    "kernel-tuner": InputFormat(kernel_tuner),
    "t4": InputFormat(t4),
    "gptune": InputFormat(gptune),
    "hyperfine": InputFormat(hyperfine),
    "google-benchmark": InputFormat(google_benchmark),
    "reframe": InputFormat(reframe),
    "reframe-report": InputFormat(reframe_report),
    "hyperfine-csv": InputFormat(hyperfine_csv),
    "google-benchmark-csv": InputFormat(google_benchmark_csv),
    "minife": InputFormat(shipped("minife")),
    "minimd": InputFormat(shipped("minimd")),
    "miniamr": InputFormat(shipped("miniamr")),
    "lammps": InputFormat(lammps),
    "sacct": InputFormat(sacct),
    "pbs": InputFormat(pbs),
    "swf": InputFormat(swf, (".swf",)),
    "jube": InputFormat(jube),
    "gromacs": InputFormat(shipped("gromacs")),
    "vasp": InputFormat(shipped("vasp")),
    "espresso": InputFormat(shipped("espresso")),
    "cp2k": InputFormat(shipped("cp2k")),
    "castep": InputFormat(shipped("castep")),
    "namd": InputFormat(shipped("namd")),
    "amber": InputFormat(shipped("amber")),
    "openfoam": InputFormat(shipped("openfoam")),
    "wrf": InputFormat(shipped("wrf")),
    "hpl": InputFormat(shipped("hpl")),
    "osu": InputFormat(shipped("osu")),
    "osu-collective": InputFormat(shipped("osu-collective")),
    "osu-bandwidth": InputFormat(shipped("osu-bandwidth")),
    "caliper-report": InputFormat(caliper_report),
    "gnu-time": InputFormat(shipped("gnu-time")),
    # After the logs, since a job's script may print a listing before its program starts.
    "qstat": InputFormat(qstat),
    "bjobs": InputFormat(bjobs),
    "flux": InputFormat(flux_jobs),
}
TABLES = {
    "parquet": InputFormat(parquet, (".parquet", ".pq")),
    "xlsx": InputFormat(excel, excel.SUFFIXES),
    "json": InputFormat(json_records, json_records.SUFFIXES),
    "csv": InputFormat(delimited, (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat")),
}
FORMATS = TOOLS | TABLES
_ALIASES = {"jsonl": "json", "tsv": "csv"}


def tools(options: ReadOptions) -> dict[str, InputFormat]:
    """`TOOLS`, after the user's and the site's descriptions. One of those replaces a format of the same name."""
    if options.describes_a_table and not options.input_format:
        return {name: format for name, format in TOOLS.items() if not format.is_log}
    own = {name: InputFormat(reader) for name, reader in own_formats(options.input_format).items()}
    return own | TOOLS | own if own else TOOLS


def reader_of(format: str, options: ReadOptions) -> Reader:
    return (TABLES | tools(options))[format].reader


def format_named(chosen: str) -> str:
    own = own_formats(chosen)
    if is_description(chosen):
        return Path(chosen).stem.lower()
    name = _ALIASES.get(chosen.lower(), chosen.lower())
    if name not in FORMATS and name not in own:
        raise unknown(option("input_format"), chosen, [*own, *FORMATS, *_ALIASES])
    return name


def tool_of(file: InputFile) -> str | None:
    recognised = (name for name, format in tools(file.options).items() if format.reader.recognises(file))
    return next(recognised, None) or next((name for name in TOOLS if is_named_like(file.name, name)), None)


def format_of(file: InputFile) -> str:
    return tool_of(file) or next(name for name, format in TABLES.items() if format.reader.recognises(file))


def is_named_like(name: str, format: str) -> bool:
    return unpacked_name(name.lower()).endswith(FORMATS[format].suffixes)
