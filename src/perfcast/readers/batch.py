"""Reading many files into one table."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from perfcast.readers import logs
from perfcast.readers.combine import combine
from perfcast.readers.input_file import InputFile, NoRunError, load, refusing_extremes
from perfcast.readers.options import ReadOptions
from perfcast.readers.other_exports import naming_other_exports
from perfcast.readers.profiles import thicket
from perfcast.readers.records import Records, join
from perfcast.runs.roles import ColumnKind
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike
from perfcast.support.notes import Caution, Note, Notify, Progress
from perfcast.support.options import option

if TYPE_CHECKING:
    from perfcast.readers.finding import FoundFiles

Readable = PathLike | Runs
Content = TypeVar("Content", Runs, Records)

_DEFAULTS = ReadOptions()


def read_runs(
    data: Sequence[Readable],
    options: ReadOptions = _DEFAULTS,
    progress: Progress | None = None,
    notify: Notify | None = None,
) -> Runs:
    """A row per run, or per run and region. `notify` hears of what `skip_bad` skipped."""
    tables: list[Runs] = []
    searches = []
    for item in data:
        if isinstance(item, Runs):
            tables.append(item)
        elif thicket.is_thicket(item):
            tables.append(thicket.read(item, options))
        else:
            from perfcast.readers.finding import find  # late, with every format: only files need them

            searches.append(find(item, options))
    files, notes = _distinct_files(searches)
    from_files, problems = _read_files(files, options, progress)
    if problems and not (tables or from_files):
        raise PerfcastError(f"No file could be read. {problems[0]}")
    if not (tables or from_files):
        raise PerfcastError("There is nothing to read. Name a file of runs.")
    if notify:
        notify([Caution(f"Skipped {problem}") for problem in problems])

    runs = combine(tables + from_files)
    if (options.exclusive or options.reduce != "max") and ColumnKind.REGION not in runs.kinds.values():
        both = f"{option('exclusive')} and {option('reduce')}"
        raise PerfcastError(f"{both} can change only a profiler's own files. Drop them.")
    return replace(runs, exclusive=runs.exclusive or options.exclusive, notes=[*notes, *runs.notes])


def _distinct_files(searches: list["FoundFiles"]) -> tuple[list[tuple[str, "FoundFiles"]], list[Note]]:
    """A file that is named twice is read once, since its runs would pass for repeats without noise."""
    files: dict[str, tuple[str, FoundFiles]] = {}
    notes = []
    for found in searches:
        notes += found.notes
        for name in found.files:
            if (identity := os.path.realpath(name)) in files:
                notes.append(f"Read {name} once, though it was named again.")
            files.setdefault(identity, (name, found))
    return list(files.values()), notes


def _read_files(
    files: list[tuple[str, "FoundFiles"]], options: ReadOptions, progress: Progress | None
) -> tuple[list[Runs], list[str]]:
    """The tables, and what is wrong with each file that was skipped."""
    tables, errors = [], dict[str, PerfcastError]()
    by_format: dict[str, list[tuple[InputFile, Records]]] = defaultdict(list)
    for done, (name, found) in enumerate(files, start=1):
        try:
            file = load(name, options)
            with refusing_extremes([file]):
                format, content = _read_file(file, found)
        except PerfcastError as error:
            errors[name] = error
            if not (options.skip_bad or isinstance(error, NoRunError)):
                break
        else:
            if isinstance(content, Records):  # without the bytes, since there may be thousands of profiles
                by_format[format].append((InputFile(file.name, b"", notes=file.notes), content))
            else:
                tables.append(content)
        if progress:
            progress(done, len(files))
    problems = []
    for name, found in [(name, found) for name, found in files if name in errors]:
        if isinstance(errors[name], NoRunError) and _added_as_failed(name, found, by_format):
            continue
        if not options.skip_bad:
            hint = f" {option('skip_bad', True)} skips such files." if len(files) > 1 else ""
            raise PerfcastError(f"{errors[name]}{hint}") from errors[name]
        problems.append(str(errors[name]))
    for format, parts in by_format.items():
        with refusing_extremes([file for file, _ in parts]):
            tables.append(join(parts, format))
    return tables, problems


def _added_as_failed(name: str, found: "FoundFiles", by_format: dict[str, list[tuple[InputFile, Records]]]) -> bool:
    """A file without a run that is named like the logs beside it is the log of a run that died as it started."""
    from perfcast.readers.finding import name_shape

    for parts in by_format.values():
        like = next((own for file, own in parts if name_shape(file.name) == name_shape(name)), None)
        if like and like.is_log:
            file = InputFile(name, b"", notes=["It holds no run, so it counts as one that died as it started."])
            failed = replace(like, rows=[dict.fromkeys(like.rows[0])], shared={})
            values = found.pattern and found.pattern.values(name)
            parts.append((file, _with_path_values(file, failed, values) if values else failed))
            return True
    return False


def _read_file(file: InputFile, found: "FoundFiles") -> tuple[str, Runs | Records]:
    from perfcast.readers.formats import TABLES, format_of, reader_of

    format = "log" if file.options.patterns else found.format or format_of(file)
    with naming_other_exports(file) if format in TABLES else nullcontext():
        content = logs.read(file) if file.options.patterns else reader_of(format, file.options).read(file)
    if isinstance(content, Runs):
        content = replace(content, sources=[file.name], format=format, notes=[*dict.fromkeys(file.notes)])
    elif not content.rows:
        raise NoRunError(f"{file.name}: found no run in this {format} file. Check that the run finished.")
    if found.pattern:
        if (values := found.pattern.values(file.name)) is None:
            raise file.error(f"its path does not match {found.pattern.text}. Correct the pattern.")
        content = _with_path_values(file, content, values)  # type: ignore[type-var]
    return format, content


def _with_path_values(file: InputFile, content: Content, values: dict[str, str]) -> Content:
    """The path overrules the content."""
    present = content.table.columns if isinstance(content, Runs) else content.shared | content.rows[0]
    notes = [f"Took {name} from the path, in place of the file's own." for name in values if name in present]
    if isinstance(content, Records):
        file.notes += notes
        rows = [{name: value for name, value in row.items() if name not in values} for row in content.rows]
        kinds = {name: kind for name, kind in content.kinds.items() if name not in values}
        return replace(content, rows=rows, shared=values | content.shared | values, kinds=kinds)
    typed = join([(InputFile(file.name, b""), Records([dict(values)]))], "path")
    table = content.table.assign(**{name: typed.table[name].iloc[0] for name in values})
    return content.with_table(table).noting(*notes, *typed.notes)
