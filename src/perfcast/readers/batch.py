"""Reading many files into one table."""

import os
import re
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
from perfcast.support.text import listing

if TYPE_CHECKING:
    from perfcast.readers.finding import FoundFiles

Readable = PathLike | Runs
Content = TypeVar("Content", Runs, Records)
Parts = dict[str, list[tuple[InputFile, Records]]]  # by format

_DEFAULTS = ReadOptions()
_JOB_FAILED = re.compile(  # in the words of a launcher, a scheduler or the shell
    rb"(?:srun|slurmstepd\S*): error|^(?:mpirun|mpiexec|prterun) (?:noticed|detected|was unable)|MPI_A(?:BORT|bort)"
    rb"|BAD TERMINATION|PBS: job killed|TERM_[A-Z]+:|Exited with exit code|Segmentation fault|Illegal instruction"
    rb"|\bKilled\b|command not found|error while loading shared|: No such file or directory",
    re.MULTILINE,
)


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
    from_files, problems, left_out = _read_files(files, options, progress)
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
    return replace(runs, exclusive=runs.exclusive or options.exclusive, notes=[*notes, *left_out, *runs.notes])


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
) -> tuple[list[Runs], list[str], list[Note]]:
    """The tables, what is wrong with each file that was skipped, and notes."""
    tables, errors, no_runs = dict[str, Runs](), dict[str, PerfcastError](), set[str]()
    by_format: Parts = defaultdict(list)
    for done, (name, found) in enumerate(files, start=1):
        try:
            file = load(name, options)
            with refusing_extremes([file]):
                format = _format_of(file, found)
                no_runs |= {name} if _is_plain_text(name, format) else set()
                content = _read_file(file, format, found)
        except PerfcastError as error:
            errors[name] = error
            no_runs |= {name} if isinstance(error, NoRunError) else set()
            if not (options.skip_bad or name in no_runs):
                break
        else:
            if isinstance(content, Records):  # without the bytes, since there may be thousands of profiles
                by_format[format].append((InputFile(file.name, b"", notes=file.notes), content))
            else:
                tables[name] = content
        if progress:
            progress(done, len(files))
    problems, other_jobs = [], []
    for name, found in files:
        if name in no_runs and (log := _log_named_like(name, by_format)):
            format, like = log
            tables.pop(name, None)
            if _has_died(name, format, options):
                by_format[format].append(_failed_run(name, found, like))
            else:
                other_jobs.append(name)
        elif name in errors and not options.skip_bad:
            hint = f" {option('skip_bad', True)} skips such files." if len(files) > 1 else ""
            raise PerfcastError(f"{errors[name]}{hint}") from errors[name]
        elif name in errors:
            problems.append(str(errors[name]))
    joined = []
    for format, parts in by_format.items():
        with refusing_extremes([file for file, _ in parts]):
            joined.append(join(parts, format))
    notes = [f"Left out files that show no run of this program, finished or failed: {listing(other_jobs, shown=3)}."]
    return [*tables.values(), *joined], problems, notes if other_jobs else []


def _format_of(file: InputFile, found: "FoundFiles") -> str:
    from perfcast.readers.formats import format_of

    return "log" if file.options.patterns else found.format or format_of(file)


def _is_plain_text(name: str, format: str) -> bool:
    """Whether it is taken for a table only because no tool knows it."""
    from perfcast.readers.formats import is_named_like

    return format == "csv" and not is_named_like(name, format)


def _log_named_like(name: str, by_format: Parts) -> tuple[str, Records] | None:
    from perfcast.readers.finding import name_shape

    shape = name_shape(name)
    logs = ((format, file, own) for format, parts in by_format.items() for file, own in parts if own.is_log)
    return next(((format, own) for format, file, own in logs if name_shape(file.name) == shape), None)


def _has_died(name: str, format: str, options: ReadOptions) -> bool:
    """Of a file without a run, among logs. It may as well be another job's, such as one that compiled the program."""
    from perfcast.readers.formats import reader_of

    try:
        file = load(name, options)
    except NoRunError:  # it is empty
        return True
    return reader_of(format, options).recognises(file) or bool(_JOB_FAILED.search(file.content))


def _failed_run(name: str, found: "FoundFiles", like: Records) -> tuple[InputFile, Records]:
    file = InputFile(name, b"", notes=["It holds no run, so it counts as one that died as it started."])
    failed = replace(like, rows=[dict.fromkeys(like.rows[0])], shared={})
    values = found.pattern and found.pattern.values(name)
    return file, _with_path_values(file, failed, values) if values else failed


def _read_file(file: InputFile, format: str, found: "FoundFiles") -> Runs | Records:
    from perfcast.readers.formats import TABLES, reader_of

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
    return content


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
