"""Which files a path, folder or glob stands for."""

import glob
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from perfcast.readers.formats import TABLES, format_named, format_of, is_named_like, reader_of, tool_of, tools
from perfcast.readers.input_file import EXAMPLES, example_files, load, refusing_extremes
from perfcast.readers.options import ReadOptions
from perfcast.readers.other_exports import other_export
from perfcast.readers.path_patterns import PathPattern
from perfcast.readers.sweep import JOURNAL
from perfcast.runs.dataset import understand
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError
from perfcast.support.files import expand_home
from perfcast.support.options import option
from perfcast.support.text import listing

LARGEST_SNIFFED = 256 << 20  # bytes; in a run's folder, a larger file is a checkpoint or a core dump
MOST_TRIED, LARGEST_TRIED = 20, 16 << 20  # files and bytes, in the search for a table of runs among logs


@dataclass
class FoundFiles:
    files: list[str]
    format: str | None = None  # None leaves it to each file's content
    pattern: PathPattern | None = None
    notes: list[str] = field(default_factory=list)


def find(item: object, options: ReadOptions) -> FoundFiles:
    if not isinstance(item, str | os.PathLike):
        raise PerfcastError(f"Cannot read runs from a {type(item).__name__}. Give a path, a DataFrame or a list.")
    if not (name := os.fsdecode(item)) or "\0" in name:
        raise PerfcastError(f"{name!r} is not a file name. Name a file of runs.")
    format = format_named(options.input_format) if options.input_format else None
    pattern = PathPattern(options.path_pattern) if options.path_pattern else None
    if name in EXAMPLES:
        return FoundFiles(sorted(example_files(name)), format)
    if name == "-" or name.startswith("example:"):
        return FoundFiles([name], format)
    path = expand_home(name)
    if os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
        return _choose(f"The folder {path}", _files_under(path, format, options), format, pattern, options)
    if os.path.lexists(path):
        return FoundFiles([path], format, pattern)
    notes: list[str] = []
    if pattern is None and PathPattern.has_fields(path):
        pattern = PathPattern(path)
        nearby = _matches(pattern.glob)
        matches = [match for match in nearby if pattern.values(match) is not None]
        holding = {os.path.dirname(match) for match in nearby}  # noqa: PTH120
        empty = [folder for folder in _matches(os.path.dirname(pattern.glob)) if Path(folder).is_dir()]  # noqa: PTH120
        if missed := sorted(set(nearby) - set(matches) | set(empty) - holding):
            notes.append(f"Skipped what does not match {name}: {listing(missed, shown=3)}.")
    elif re.search(r"[*?\[]", path):
        matches = _matches(path)
    else:
        return FoundFiles([path], format, pattern)
    if not matches:
        raise PerfcastError(f"No file matches {name}. Check the pattern and the working folder.")
    if files := [match for match in matches if Path(match).is_file()]:
        return FoundFiles(files, format, pattern, notes)
    files = [file for folder in matches for file in _files_under(folder, format, options)]
    return _choose(name, files, format, pattern, options)


def _matches(pattern: str) -> list[str]:
    matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    # Excel keeps a lock file called ~$name beside an open workbook.
    return sorted(match for match in matches if not match.rpartition(os.sep)[2].startswith("~$"))


def _files_under(folder: str, format: str | None, options: ReadOptions) -> list[str]:
    """A sweep's journal stands for its folder, unless the user asks for what the runs wrote."""
    journal = str(Path(folder, JOURNAL))
    if format in (None, "sweep") and not options.patterns and _sniff(journal, options) == "sweep":
        return [journal]
    return list(filter(os.path.isfile, _matches(str(Path(glob.escape(folder), "**", "*")))))


def _choose(
    place: str, files: list[str], format: str | None, pattern: PathPattern | None, options: ReadOptions
) -> FoundFiles:
    """A tool's files where there are any, and otherwise those named like tables. A table of runs goes before logs."""
    matching = [file for file in files if pattern is None or pattern.values(file) is not None]
    if pattern and not matching:
        raise PerfcastError(f"{place} has no file that matches {pattern.text}. It has {listing(files[:5]) or 'none'}.")
    found = FoundFiles(matching, format, pattern)
    if not options.patterns:
        by_tool = {} if format in TABLES else _by_tool(matching, options)
        claimed = set(_with_lookalikes([file for own in by_tool.values() for file in own], matching))
        tables = [file for file in matching if file not in claimed and any(is_named_like(file, t) for t in TABLES)]
        known = tools(options)
        only_logs = by_tool and all(known[tool].is_log for tool in by_tool)
        if not format and not (only_logs and any(_is_table_of_runs(file, options) for file in tables[:MOST_TRIED])):
            found.format = next(iter(by_tool), None)
        if found.format in known:
            found.files = _with_lookalikes(by_tool.pop(found.format, []), matching) or matching
        else:
            found.files = tables
        found.notes = [f"There are {tool} files too; {option('input_format', tool)} reads those." for tool in by_tool]
    if not found.files:
        _refuse_other_exports(matching[:MOST_TRIED])
        endings = listing(suffix for format in TABLES.values() for suffix in format.suffixes)
        raise PerfcastError(
            f"{place} has no file ending in {endings}, and none that a known tool wrote. "
            f"Name the files, or give {option('regex')} to read logs of your own."
        )
    if skipped := sorted(set(files) - set(found.files)):
        found.notes.append(
            f"Skipped files that do not look like {found.format or 'runs'}: {listing(skipped, shown=3)}."
        )
    return found


def _refuse_other_exports(files: list[str]) -> None:
    for name in files:
        try:
            file = load(name, ReadOptions()) if Path(name).stat().st_size <= LARGEST_SNIFFED else None
        except (PerfcastError, OSError):
            continue
        if file and (export := other_export(file)):
            raise export.refusal(file)


def _by_tool(files: list[str], options: ReadOptions) -> dict[str, list[str]]:
    known = tools(options)
    by_suffix = {suffix: tool for tool, format in known.items() for suffix in format.suffixes}
    found = defaultdict(list)
    for file in files:
        found[by_suffix.get("." + file.rpartition(".")[2]) or _sniff(file, options)].append(file)
    return {tool: found[tool] for tool in known if tool in found}


def _sniff(file: str, options: ReadOptions) -> str | None:
    plain = ReadOptions(input_format=options.input_format)
    try:
        return tool_of(load(file, plain)) if Path(file).stat().st_size <= LARGEST_SNIFFED else None
    except (PerfcastError, OSError):
        return None


def _is_table_of_runs(name: str, options: ReadOptions) -> bool:
    """A program's own files, such as HPL.dat or a series of forces over time, are named like tables too."""
    try:
        if Path(name).stat().st_size > LARGEST_TRIED:
            return False
        file = load(name, options)
        with refusing_extremes([file]):
            runs = reader_of(format_of(file), options).read(file)
            if not isinstance(runs, Runs):
                return False
            schema, table = understand(runs).schema, runs.table
    except (PerfcastError, OSError):
        return False
    is_series = schema.target == table.columns[0] and table[schema.target].is_monotonic_increasing
    return bool(schema.parameters) and schema.metric.measures_speed and not is_series


def _with_lookalikes(recognised: list[str], files: list[str]) -> list[str]:
    """A file named like the recognised ones is probably that of a run that died, which the user must hear of."""
    shapes = set(map(name_shape, recognised))
    return [file for file in files if name_shape(file) in shapes]


def name_shape(file: str) -> str:
    return re.sub(r"\d+", "0", file.rpartition(os.sep)[2])
