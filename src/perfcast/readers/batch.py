"""Reading many files into one table."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence

import pandas as pd

from perfcast.readers import logs
from perfcast.readers.combine import combine
from perfcast.readers.finding import Found, find
from perfcast.readers.formats import FORMATS, format_of
from perfcast.readers.input_file import InputFile, load
from perfcast.readers.options import ReadOptions
from perfcast.readers.profiles import thicket
from perfcast.readers.records import Records, join
from perfcast.runs.attrs import attrs_of
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike
from perfcast.support.notes import Caution
from perfcast.support.text import listing

# What a reader raises when a damaged file lacks the keys or the types that its format promises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

Data = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]
Progress = Callable[[int, int], None]  # called with the number of files read, and their total

_DEFAULTS = ReadOptions()


def read_runs(data: Data, options: ReadOptions = _DEFAULTS, progress: Progress | None = None) -> pd.DataFrame:
    """A row per run, or per run and region. Every note, cautions included, is in `attrs["notes"]`."""
    batch = Batch(options)
    for item in data if isinstance(data, list | tuple) else [data]:
        if isinstance(item, pd.DataFrame):
            batch.add_table(item.copy())
        elif thicket.is_thicket(item):
            batch.add_table(thicket.read(item, options))
        else:
            batch.add_files(find(_name_of(item), options))
    return batch.read(progress or (lambda done, total: None))


def files_of(names: Sequence[str]) -> list[str]:
    """The files that `read` might open."""
    return [file for name in names for file in find(_name_of(name), ReadOptions(regex="(?P<any>)")).files]


def _name_of(item: object) -> str:
    if not isinstance(item, str | os.PathLike):
        raise PerfcastError(f"Cannot read runs from a {type(item).__name__}. Give a path, a DataFrame or a list.")
    name = os.fsdecode(item)
    if not name or "\0" in name:
        raise PerfcastError(f"{name!r} is not a file name. Name a file of runs.")
    return name


class Batch:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._tables: list[pd.DataFrame] = []
        self._files: dict[str, tuple[str, Found]] = {}
        self._notes: list[str] = []

    def add_table(self, table: pd.DataFrame) -> None:
        self._tables.append(table)

    def add_files(self, found: Found) -> None:
        self._notes += found.notes
        for file in found.files:
            if (identity := os.path.realpath(file)) in self._files:  # its runs would pass for repeats without noise
                self._notes.append(f"Read {file} once, though it was named again.")
            self._files.setdefault(identity, (file, found))

    def read(self, progress: Callable[[int, int], None]) -> pd.DataFrame:
        by_format: dict[str, list[tuple[InputFile, Records]]] = defaultdict(list)
        problems = []
        for done, (file, found) in enumerate(self._files.values(), start=1):
            try:
                source, format, content = self._read_file(file, found)
            except PerfcastError as error:
                if not self._options.skip_bad:
                    raise PerfcastError(f"{error}{' --skip-bad skips such files.' * (len(self._files) > 1)}") from error
                problems.append(str(error))
            else:
                if isinstance(content, Records):
                    by_format[format].append((source, content))
                else:
                    self._tables.append(content)
            progress(done, len(self._files))
        tables = self._tables + [_joined(files, format) for format, files in by_format.items()]
        if not tables:
            raise PerfcastError(
                f"No file could be read. {problems[0]}"
                if problems
                else "There is nothing to read. Name a file of runs."
            )
        self._notes += [Caution(f"Skipped {problem}") for problem in problems]
        return self._annotated(combine(tables))

    def _annotated(self, runs: pd.DataFrame) -> pd.DataFrame:
        attrs = attrs_of(runs)
        if (self._options.exclusive or self._options.reduce != "max") and "region" not in attrs.get(
            "roles", {}
        ).values():
            raise PerfcastError("--exclusive and --reduce can change only a profiler's own files. Drop them.")
        if self._options.exclusive:
            attrs["exclusive"] = True
        if self._notes:
            attrs["notes"] = [*self._notes, *attrs.get("notes", [])]
        return runs

    def _read_file(self, file: str, found: Found) -> tuple[InputFile, str, pd.DataFrame | Records]:
        options = self._options
        source = load(file, options)
        format = "log" if options.patterns else found.format or format_of(source)
        try:
            content = logs.read(source) if options.patterns else FORMATS[format].reader.read(source)
        except PerfcastError:
            raise
        except MALFORMED as error:
            problem = f"this is not valid {format} data ({error!r:.80}). Copy it again, or name its --input-format."
            raise source.error(problem) from error
        if isinstance(content, Records) and not content.rows:
            raise source.error(f"found no run in this {format} file. Check that the run finished.")
        if isinstance(content, pd.DataFrame):
            attrs_of(content).update(
                {"sources": [source.name], "format": format, "notes": [*dict.fromkeys(source.notes)]}
            )
        if found.pattern:
            if (values := found.pattern.values(file)) is None:
                raise source.error(f"its path does not match {found.pattern.text}. Correct the pattern.")
            _add_path_values(source, content, values)
        # A profile's content is no longer needed, and there may be thousands.
        return InputFile(source.name, b"", notes=source.notes), format, content


def _joined(files: list[tuple[InputFile, Records]], format: str) -> pd.DataFrame:
    try:
        return join(files, format)
    except PerfcastError:
        raise
    except MALFORMED as error:
        names = listing(source.name for source, _ in files)
        raise PerfcastError(f"{names}: a value is not valid {format} data ({error!r:.80}). Correct it.") from error


def _add_path_values(source: InputFile, content: pd.DataFrame | Records, values: dict[str, str]) -> None:
    """The path overrules the content."""
    present = content.columns if isinstance(content, pd.DataFrame) else content.shared | content.rows[0]
    notes = [f"Took {name} from the path, in place of the file's own." for name in values if name in present]
    if isinstance(content, Records):
        source.notes += notes
        content.shared = values | content.shared | values
        content.rows = [{name: value for name, value in row.items() if name not in values} for row in content.rows]
        content.roles = {name: role for name, role in content.roles.items() if name not in values}
        return
    typed = join([(InputFile(source.name, b""), Records([dict(values)]))], "path")
    for name in values:
        content[name] = typed[name].iloc[0]
    attrs_of(content)["notes"] += notes + attrs_of(typed)["notes"]
