"""The bytes and the text of one file, within limits on its size."""

import bz2
import gzip
import io
import lzma
import math
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO

from perfcast.readers.options import ReadOptions
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.options import option
from perfcast.support.text import listing

UNPACKED_LIMIT = 1 << 30  # bytes; far above any table of runs, and it stops a small archive from filling the memory
LARGEST_FILE = 1 << 30  # bytes; a larger one is a checkpoint or a core dump
MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 5_000_000, 10_000, 50_000_000  # a cell is a Python object while it is read
EXAMPLES = {"example:lammps": "lammps.csv", "example:logs": "logs", "example:running": "running.log"}

PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_PACKINGS = {gzip: rb"\x1f\x8b", bz2: rb"BZh[1-9](?:1AY&SY|\x17rE8P)", lzma: rb"\xfd7zXZ\x00"}  # how each begins
_NARROW_ENCODINGS = ["utf_8", "cp1252", "latin_1"]  # any bytes are valid in the last
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
SAMPLED_BYTES = 1 << 16
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1b\[[0-9;]*m|\x1a\Z")  # inner BOMs (from cat), colours, DOS's end mark
_COMPLETE_VALUE = re.compile(r".*\d\d:\d\d:\d\d|[\d.]+[KMGT]")  # a clock, a date or a size
_CHUNK = 1 << 20


class NoRunError(PerfcastError):
    """The file could be read, and holds no run."""


@dataclass
class InputFile:
    """One file's content, and the notes that gather while it is read."""

    name: str
    content: bytes
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: list[str] = field(default_factory=list)

    def error(self, problem: str, place: str | None = None) -> PerfcastError:
        return PerfcastError(f"{self.name}, {place}: {problem}" if place else f"{self.name}: {problem}")

    def note_skipped(self, what: str, lines: Sequence[int], line_word: str = "line") -> None:
        if lines:
            plural = "s" if len(lines) > 1 else ""
            self.notes.append(f"Skipped {what}: {line_word}{plural} {listing(lines, shown=5)}.")

    @contextmanager
    def parsing(self, problem: str) -> Iterator[None]:
        """Around calls of a library's parser only, since damaged input makes those raise nearly anything."""
        try:
            yield
        except (PerfcastError, MemoryError):
            raise
        except Exception as error:
            raise self.error(problem.format(error=error)) from error

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        if self.content.isascii() and b"\0" not in self.content:  # nearly every file, and far quicker than detection
            return "utf_8"
        from charset_normalizer import from_bytes

        # A table in UTF-16 or UTF-32 has zero bytes. Tables look like noise beside prose, so no match is too messy.
        among = _NARROW_ENCODINGS + _WIDE_ENCODINGS if b"\0" in self.content else _NARROW_ENCODINGS
        return from_bytes(self.content, cp_isolation=among, threshold=math.inf, preemptive_behaviour=False)[0].encoding

    @cached_property
    def sample(self) -> str:
        """The start and the end as text, whatever the content is: enough to recognise a format by."""
        content = self.content
        if len(content) > 2 * SAMPLED_BYTES:
            content = content[:SAMPLED_BYTES] + content[-SAMPLED_BYTES - len(content) % 4 :]
        return _tidied(content.decode(self.encoding, errors="replace"))

    @cached_property
    def lenient_text(self) -> str:
        """The content decoded, with every line ending as a line feed. A log may hold stray bytes."""
        if self.encoding in _NARROW_ENCODINGS[1:] and not self.options.encoding:
            self.notes.append(
                f"The text is not UTF-8, so it was read as {self.encoding}; {option('encoding')} overrides that."
            )
        try:
            return _tidied(self.content.decode(self.encoding, "strict" if self.options.encoding else "replace"))
        except UnicodeError:
            raise self.error(f"this is not valid {self.encoding} text. Name the right {option('encoding')}.") from None

    @cached_property
    def text(self) -> str:
        text = self.lenient_text
        if control := _CONTROL_CHARACTER.search(text):
            line = text.count("\n", 0, control.start()) + 1
            remedy = f"Export the runs as CSV; if this is text, name its {option('encoding')}."
            raise self.error(f"found binary data, not a table. {remedy}", f"line {line}")
        return text

    @property
    def first_line(self) -> str:
        return self.sample.lstrip().partition("\n")[0].strip()

    def whole_lines(self, delimiter: str) -> dict[int, str]:
        """The non-blank lines, by number, of a log that a tool may still be writing."""
        lines = self.text.split("\n")
        numbered = {number: line.strip() for number, line in enumerate(lines, start=1) if line.strip()}
        if lines[-1].strip() and not _is_whole(list(numbered.values()), delimiter):
            del numbered[len(lines)]
            self.note_skipped("a last line that may be cut off (if it is whole, add a line break)", [len(lines)])
        return numbered


def _is_whole(lines: list[str], delimiter: str) -> bool:
    """Whether the last line ends in a complete value, or in a word that ends another line as wide."""
    *earlier, last = (line.split(delimiter) for line in lines)
    ending, endings = last[-1], {cells[-1] for cells in earlier if len(cells) == len(last)}
    return bool(endings and (_COMPLETE_VALUE.fullmatch(ending) or (ending in endings and not ending[-1:].isdigit())))


def _tidied(text: str) -> str:
    if not text.isascii() or "\x1b" in text or "\x1a" in text:  # far quicker than the search
        text = _INVISIBLE.sub("", text)
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def load(name: str, options: ReadOptions) -> InputFile:
    file = InputFile("standard input" if name == "-" else name, _content(name), options)
    _check_size(file.name, len(file.content))
    with file.parsing("the compressed data is damaged or cut off ({error}). Copy the file again."):
        file.content = unpacked(packed := file.content)
    if file.content is not packed:
        check_unpacked_size(file, len(file.content))
    if not (options.patterns or file.content.strip()):
        raise NoRunError(f"{file.name}: it is empty. Give a file that holds runs.")
    return file


@contextmanager
def refusing_extremes(files: list[InputFile]) -> Iterator[None]:
    """Well-formed input can still hold a number beyond a float, endless nesting, or half a Unicode character."""
    try:
        yield
    except (OverflowError, RecursionError, UnicodeEncodeError) as error:
        names = listing(file.name for file in files)
        raise PerfcastError(f"{names}: a value is out of range ({error!s:.80}). Correct it.") from error


def check_unpacked_size(file: InputFile, size: int) -> None:
    if size > UNPACKED_LIMIT:
        raise file.error(f"it unpacks to more than {UNPACKED_LIMIT >> 20} MiB. Keep only the runs that you need.")


def check_table_size(file: InputFile, rows: int, columns: int) -> None:
    sizes = {"rows": (rows, MOST_ROWS), "columns": (columns, MOST_COLUMNS), "cells": (rows * columns, MOST_CELLS)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise file.error(f"it has {size:,} {what}; the limit is {limit:,}. Keep only those that you need.")


def unpacked(content: bytes) -> bytes:
    """What gzip, bzip2 or xz packed, up to a little past the limit. Anything else stays as it is."""
    for module, magic in _PACKINGS.items():
        if re.match(magic, content):
            return read_past(UNPACKED_LIMIT, module.open(io.BytesIO(content)))
    return content


def unpacked_name(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(PACKED_SUFFIXES) else name


def read_past(limit: int, stream: IO[bytes] | io.BufferedIOBase) -> bytes:
    """Everything, or a little more than `limit`. One `read(limit)` would reserve that much even for a small file."""
    content = io.BytesIO()
    while content.tell() <= limit and (chunk := stream.read(_CHUNK)):
        content.write(chunk)
    return content.getvalue()


def _check_size(name: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise PerfcastError(f"{name} is larger than {LARGEST_FILE >> 20} MiB. Keep only the runs that you need.")


def example_files(example: str) -> dict[str, Traversable]:
    """Those of a folder are named like example:logs/FILE."""
    if example not in EXAMPLES:
        raise unknown("example", example, EXAMPLES)
    path = resources.files("perfcast") / "data" / EXAMPLES[example]
    return {f"{example}/{file.name}": file for file in path.iterdir()} if path.is_dir() else {example: path}


def _content(name: str) -> bytes:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise PerfcastError("'-' reads standard input, but nothing is piped in. Pipe a table, or name a file.")
        return read_past(LARGEST_FILE, getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode()))
    if name.startswith("example:"):
        if name not in (files := example_files(name.partition("/")[0])):
            raise unknown("example", name, files)
        return files[name].read_bytes()
    try:
        with Path(name).open("rb") as stream:
            _check_size(name, Path(name).stat().st_size)
            return read_past(LARGEST_FILE, stream)  # a pipe or a device has no size
    except PerfcastError:
        raise
    except FileNotFoundError:
        raise PerfcastError(f"{name} does not exist. Check the name and the working folder.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise PerfcastError(f"Cannot read {name}: {reason}. Check the name and its permissions.") from error
