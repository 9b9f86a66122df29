"""Google Benchmark's CSV output. Its own columns stay, beside the parameters that the names hold."""

import re

import pandas as pd

from perfcast.readers.harnesses.google_benchmark import UNKNOWN_VERSION, measured, split_name
from perfcast.readers.input_file import InputFile
from perfcast.readers.tables.splitting import split_rows
from perfcast.readers.tables.typed import typed_table
from perfcast.runs.attrs import StatedRole, attrs_of
from perfcast.support.text import parameter_column

_HEADER = re.compile(
    r"^name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,"
    r"error_message(?=,|$)",
    re.MULTILINE,
)
_BOOKKEEPING = ("name", "iterations", "label", "error_occurred", "error_message", "status")


def recognises(file: InputFile) -> bool:
    return bool(_HEADER.search(file.sample)) and not file.options.describes_a_table


def read(file: InputFile) -> pd.DataFrame:
    header, rows = _header_and_rows(file)
    chosen = measured(file, [{"name": row[0], "line": line} for line, row in rows.items()])
    if not chosen:
        raise file.error("found no benchmark below the header. Check that the run finished.")
    lines = [entry["line"] for _, entry in chosen]
    columns = list(zip(*(rows[line] for line in lines), strict=True))
    runs = typed_table(file, header, columns, lambda run: f"line {lines[run]}", usual_decimal=".")
    # time_unit gets no role, so that it gives the times their unit as in any table.
    roles: dict[str, StatedRole] = {name: "metric" for name in runs.columns if name != "time_unit"}
    reasons = runs["error_message"].astype(object).where(runs["error_message"].notna(), "no time recorded")
    runs["status"] = ("failed: " + reasons.map(str)).where(runs["real_time"].isna(), "ok")
    names = [split_name(name, {}) for name, _ in chosen]
    settings = pd.DataFrame([{"benchmark": benchmark} | parameters for benchmark, parameters in names])
    if (settings["threads"] > 1).any():
        file.notes.append(UNKNOWN_VERSION)
    for place, name in enumerate(settings.columns):
        runs.insert(place, column := parameter_column(name, runs.columns), settings[name].to_numpy())
        roles[column] = "parameter" if place else "category"
    attrs_of(runs).update({"roles": roles | dict.fromkeys(_BOOKKEEPING, "bookkeeping"), "target": "real_time"})
    file.notes.append("real_time is that of one iteration of the benchmark's loop.")
    return runs


def _header_and_rows(file: InputFile) -> tuple[tuple[str, ...], dict[int, tuple[str, ...]]]:
    """The machine's description may stand above the header. The row of an error stops before the counters."""
    if not (start := _HEADER.search(file.text)):
        raise file.error("found no header of Google Benchmark. Give what --benchmark_format=csv prints.")
    above, lines = file.text.count("\n", 0, start.start()), file.text.split("\n")
    rows = split_rows(file, [""] * above + lines[above:], ",")
    header = rows.pop(above + 1)
    for line, row in rows.items():
        if len(row) != len(header) and not (len(row) == header.index("error_message") + 1 and not row[2]):
            raise file.error(f"expected {len(header)} cells, but found {len(row)}. Correct the line.", f"line {line}")
    return header, {line: row + ("",) * (len(header) - len(row)) for line, row in rows.items() if row != header}
