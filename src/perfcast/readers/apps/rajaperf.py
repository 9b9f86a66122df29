"""RAJAPerf's CSV reports. One run writes several, which share the start of their names."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from perfcast.readers.input_file import PACKED_SUFFIXES, InputFile, load, unpacked_name
from perfcast.readers.records import Records
from perfcast.runs.roles import ColumnKind
from perfcast.runs.table import Runs

_TIMING = re.compile(r"\s*(Mean|Min|Max)\w* Runtime Report \(sec\.\)")
_KERNELS = re.compile(r"\s*Kernels run (?:without MPI|on (\d+) MPI ranks?)[ ,]*\nKernels? *,( *Variant *,)?")
_REPORT_NAME = re.compile(r"-(?:timing(?:-[A-Z][a-z]+)?|kernels|kernel-details|kernel-run-data)\.csv$")
_TIMED_REPORTS = ("kernel-run-data", "timing-Average", "timing")  # the most informative first
_KERNEL_REPORTS = ("kernel-details", "kernels")
_HEADINGS = ("Kernel", "Variant", "Tuning")
_RATES = {  # by heading: the column and its unit
    "Mean Bandwidth (GiB per sec.)": ("bandwidth", "GiB/s"),
    "Mean flops (gigaFLOP per sec.)": ("flop_rate", "GFLOP/s"),
}
_KINDS = {
    "kernel": ColumnKind.CATEGORY,
    "variant": ColumnKind.CATEGORY,
    "tuning": ColumnKind.CATEGORY,
    "time": ColumnKind.METRIC,
    "bandwidth": ColumnKind.METRIC,
    "flop_rate": ColumnKind.METRIC,
}

NumberedLine = tuple[int, list[str]]


def recognises(file: InputFile) -> bool:
    return bool(_TIMING.match(file.sample) or _KERNELS.match(file.sample))


def read(file: InputFile) -> Records:
    report = file
    if (kernels := _KERNELS.match(file.text)) and not kernels[2]:
        if not (timed := _sibling(file, _TIMED_REPORTS)):
            raise file.error("it describes kernels but holds no times. Keep the run's *-timing-Average.csv beside it.")
        report = timed
    details = _sibling(file, _KERNEL_REPORTS)
    if title := _TIMING.match(report.text):
        rows, preference = list(_timing_rows(report)), 0 if title[1] == "Mean" else -1
        coverage = f"time is for all repetitions of a kernel: the {title[1].lower()} over passes."
    elif _KERNELS.match(report.text):
        rows, preference = list(_run_data_rows(report)), 1
        coverage = "time is for one repetition of a kernel: the mean over passes."
    else:
        raise report.error("this is no RAJAPerf report. Give a *-timing-Average.csv or *-kernel-run-data.csv.")
    file.notes = [*report.notes, coverage]
    if title and not details:
        file.notes.append("There is no size: keep the run's *-kernels.csv or *-kernel-details.csv beside it.")

    settings = _settings_by_kernel(details) if details else {}
    if details and (missing := [row["kernel"] for row in rows if row["kernel"] not in settings]):
        raise details.error(f"it lacks the kernel {missing[0]}. Copy the file again.")
    heading = _KERNELS.match((details or report).text)
    return Records(
        [row | settings.get(row["kernel"], {}) | row for row in rows],
        shared={"ranks": float(heading[1] or 1)} if heading else {},
        units={"time": "s"} | {name: unit for name, unit in _RATES.values() if rows and name in rows[0]},
        kinds={name: kind for name, kind in _KINDS.items() if rows and name in rows[0]},
        target="time",
        identity=_REPORT_NAME.sub("", unpacked_name(str(Path(file.name).resolve()))),
        preference=preference,
        coverage=coverage,
        finish=partial(_finish, all_repetitions=bool(title)),
    )


def _sibling(file: InputFile, reports: tuple[str, ...]) -> InputFile | None:
    prefix, named = _REPORT_NAME.subn("", unpacked_name(file.name))
    names = (f"{prefix}-{report}.csv{ending}" for report in reports for ending in ("", *PACKED_SUFFIXES))
    return next((load(name, file.options) for name in names if named and Path(name).is_file()), None)


def _lines(report: InputFile) -> list[NumberedLine]:
    """The cells below the title. Columns are padded to one width, so a short last line was cut off."""
    texts = report.text.split("\n")
    if len(texts) > 1 and 0 < len(texts[-1]) < len(texts[-2]):
        report.note_skipped("a cut-off last line", [len(texts)])
        texts.pop()
    lines = [(n, [cell.strip() for cell in text.split(",")]) for n, text in enumerate(texts, 1) if text.strip(" ,")][1:]
    for number, cells in lines:
        if len(cells) != len(lines[0][1]):
            problem = f"expected {len(lines[0][1])} cells but found {len(cells)}. Copy the file again."
            raise report.error(problem, f"line {number}")
    return lines


def _by_heading(report: InputFile, needed: list[str]) -> list[tuple[int, dict[str, str]]]:
    lines = _lines(report)
    headings = ["Kernel", *lines[0][1][1:]] if lines else []
    if lacking := [heading for heading in needed if heading not in headings]:
        raise report.error(f"it lacks the column {lacking[0]!r}. Copy the file again.")
    return [(number, dict(zip(headings, cells, strict=True))) for number, cells in lines[1:]]


def _number(report: InputFile, text: str, line: int) -> float:
    try:
        return float(text)
    except ValueError:
        raise report.error(f"expected a number but found {text!r}. Copy the file again.", f"line {line}") from None


def _timing_rows(report: InputFile) -> Iterator[dict[str, Any]]:
    """A column for each variant and tuning. The oldest reports have no row of tunings."""
    lines = _lines(report)
    headings = [cells[1:] for _, cells in lines if cells[0] in _HEADINGS]
    for number, (kernel, *cells) in lines[len(headings) :]:
        for text, *labels in zip(cells, *headings, strict=True):
            if text.lower() == "not run":
                report.notes.append("Left out the variants that are marked 'Not run'.")
            else:
                choice = dict(zip(("variant", "tuning"), labels, strict=False))
                yield {"kernel": kernel, **choice, "time": _number(report, text, number)}


def _run_data_rows(report: InputFile) -> Iterator[dict[str, Any]]:
    for number, cells in _by_heading(report, [*_HEADINGS, "Problem size", "Mean time per rep (sec.)"]):
        row: dict[str, Any] = {heading.lower(): cells[heading] for heading in _HEADINGS}
        row["size"] = _number(report, cells["Problem size"], number)
        measured = {"time": cells["Mean time per rep (sec.)"]}
        measured |= {name: cells[heading] for heading, (name, _) in _RATES.items() if heading in cells}
        if failed := cells.get("Checksum") == "FAILED":
            report.notes.append("A kernel whose checksum failed counts as a failed run.")
        yield row | {name: None if failed else _number(report, text, number) for name, text in measured.items()}


def _settings_by_kernel(details: InputFile) -> dict[str, dict[str, float]]:
    return {
        cells["Kernel"]: {
            "size": _number(details, cells["Problem size"], number),
            "reps": _number(details, cells["Reps"], number),
        }
        for number, cells in _by_heading(details, ["Problem size", "Reps"])
    }


def _finish(runs: Runs, all_repetitions: bool) -> Runs:
    table = runs.table
    if "reps" in table:
        matters = all_repetitions and table.groupby("kernel")["reps"].nunique().max() > 1
        runs = runs.with_kinds({"reps": ColumnKind.PARAMETER if matters else ColumnKind.BOOKKEEPING})
    return runs.with_table(table[sorted(table.columns, key=lambda name: _KINDS.get(name) is ColumnKind.METRIC)])
