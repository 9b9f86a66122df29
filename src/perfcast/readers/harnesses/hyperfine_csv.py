"""What `hyperfine --export-csv` writes: a row of statistics for each command, in seconds."""

import re

import pandas as pd

from perfcast.readers.harnesses.hyperfine import commands_as_typed
from perfcast.readers.input_file import InputFile
from perfcast.readers.tables import delimited
from perfcast.readers.tables.splitting import split_rows
from perfcast.runs.attrs import StatedRole, attrs_of

_TIMES = ("mean", "stddev", "median", "user", "system", "min", "max")
_HEADER = re.compile(r"command,mean,stddev,(?:median,)?user,system,min,max(?:,parameter(?:_[^,]+)?)*")


def recognises(file: InputFile) -> bool:
    return bool(_HEADER.fullmatch(file.first_line)) and not file.options.describes_a_table


def read(file: InputFile) -> pd.DataFrame:
    if not _HEADER.fullmatch(file.first_line):
        raise file.error("expected command,mean,stddev,... Give what hyperfine --export-csv writes.", "line 1")
    runs = delimited.read(file)
    header, *rows = split_rows(file, file.text.split("\n"), ",").values()
    # The values as they were written into the commands: 0.10 is not 0.1 there.
    scanned = {name.removeprefix("parameter_"): at for at, name in enumerate(header) if name.startswith("parameter")}
    rows = [row for row in rows if len(row) == len(header) and row != header]
    roles: dict[str, StatedRole] = {name: "metric" for name in _TIMES if name in runs}
    attrs_of(runs).update({"units": attrs_of(runs).get("units", {}) | dict.fromkeys(roles, "s"), "target": "mean"})
    if scanned and len(rows) == len(runs):
        runs["command"] = commands_as_typed([(row[0], {key: row[at] for key, at in scanned.items()}) for row in rows])
    roles |= {name: "parameter" for name in runs.columns if name.startswith("parameter")}
    attrs_of(runs)["roles"] = roles | {"command": "category"}
    file.notes.append("Each command's mean is one run, failed runs included. --export-json keeps each run.")
    return runs
