"""What `hyperfine --export-csv` writes: a row of statistics for each command, in seconds."""

import pandas as pd

from perfcast.readers.harnesses.hyperfine import commands_as_typed
from perfcast.readers.harnesses.known_header import find_header
from perfcast.readers.input_file import InputFile
from perfcast.readers.tables import delimited
from perfcast.runs.attrs import StatedRole, attrs_of

_TIMES = ("mean", "stddev", "median", "user", "system", "min", "max")
_NAMES = {"command", *_TIMES} - {"median"}  # which early releases lack


def recognises(file: InputFile) -> bool:
    return find_header(file.sample, _NAMES) is not None and not file.options.describes_a_table


def read(file: InputFile) -> pd.DataFrame:
    if not (header := find_header(file.text, _NAMES)):
        raise file.error("found no header such as command,mean,stddev. Give what hyperfine --export-csv writes.")
    runs = delimited.read(file)
    attrs = attrs_of(runs)
    roles: dict[str, StatedRole] = {name: "metric" for name in _TIMES if name in runs}
    attrs["units"] = dict.fromkeys(roles, "s") | attrs.get("units", {})
    roles |= {name: "parameter" for name in runs.columns if name.startswith("parameter")}
    attrs.update({"roles": roles, "target": "mean"})
    # The values as they were written into the commands: 0.10 is not 0.1 there.
    rows = [dict(zip(header.names, row, strict=False)) for row in header.rows_below(file).values()]
    commands = [(row.get("command", ""), _scanned(row)) for row in rows]
    if "command" in runs and [command for command, _ in commands] == runs["command"].tolist():
        runs["command"] = commands_as_typed(commands)
    file.notes.append("Each command's mean is one run, failed runs included. --export-json keeps each run.")
    return runs


def _scanned(row: dict[str, str]) -> dict[str, str]:
    return {name.removeprefix("parameter_"): cell for name, cell in row.items() if name.lower().startswith("parameter")}
