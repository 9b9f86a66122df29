"""From what the user named to the bytes and the text of each file."""

import codecs
import glob
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import resources
from pathlib import Path

from perfcast.errors import PerfcastError, listing, unknown

UNPACKED_LIMIT = 1 << 30  # bytes; far above any table of runs, and it stops a small archive from filling the memory
EXAMPLES = {"example:lammps": "lammps.csv"}

_GZIP_MAGIC = b"\x1f\x8b"
_BYTE_ORDER_MARKS = {  # UTF-32 first, since its little-endian mark starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SNIFFED_BYTES = 4096
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")
_INVISIBLE = re.compile(r"[\ufeff\u200b]|\x1b\[[0-9;]*m|\x1a\Z")  # inner BOMs (from cat), colours, DOS's end mark
_LISTED_LINES = 5


@dataclass
class Source:
    """One file's content, and the notes that gather while it is read."""

    name: str
    content: bytes
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)

    def error(self, problem: str, place: str | None = None) -> PerfcastError:
        return PerfcastError(f"{self.name}, {place}: {problem}" if place else f"{self.name}: {problem}")

    def note_skipped(self, what: str, lines: Sequence[int], line_word: str = "line") -> None:
        if lines:
            more = f" and {len(lines) - _LISTED_LINES} more" if len(lines) > _LISTED_LINES else ""
            plural = "s" if len(lines) > 1 else ""
            self.notes.append(f"Skipped {what}: {line_word}{plural} {listing(lines[:_LISTED_LINES])}{more}.")

    @cached_property
    def text(self) -> str:
        """The content decoded, with every line ending as a line feed."""
        text = _INVISIBLE.sub("", self._decode()).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if control := _CONTROL_CHARACTER.search(text):
            line = text.count("\n", 0, control.start()) + 1
            raise self.error(
                "found binary data, not a table. Export the runs as CSV; if this is text, name its --encoding.",
                f"line {line}",
            )
        return text

    def _decode(self) -> str:
        declared = self.encoding or _wide_encoding(self.content)
        try:
            return self.content.decode(declared or "utf-8")
        except (UnicodeError, LookupError):
            if declared:
                raise self.error(f"this is not valid {declared} text. Name the right --encoding.") from None
        self.notes.append("The text is not UTF-8, so it was read as cp1252; --encoding overrides that.")
        return self.content.decode("cp1252", errors="replace")


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:_SNIFFED_BYTES]
    for offset, encoding in enumerate(("utf-16-be", "utf-16-le")):
        # In UTF-16 every other byte of Latin text is zero.
        if head[offset::2].count(0) > len(head) / 3 and not head[1 - offset :: 2].count(0):
            return encoding
    return None


def expand(name: str, suffixes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files that a path, folder or glob stands for, and those in a folder that lack a known suffix."""
    if name == "-" or name.startswith("example:"):
        return [name], []
    path = os.path.expanduser(name)  # noqa: PTH111 (Path would tidy the name that messages quote)
    if os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
        found = _files(str(Path(glob.escape(path), "**", "*")))
        tables = [file for file in found if file.lower().removesuffix(".gz").endswith(tuple(suffixes))]
        if not tables:
            raise PerfcastError(f"The folder {name} has no file ending in {listing(suffixes)}. Name the files.")
        return tables, sorted(set(found) - set(tables))
    if os.path.lexists(path) or not re.search(r"[*?\[]", path):
        return [path], []
    if matches := _files(path):
        return matches, []
    raise PerfcastError(f"No file matches {name}. Check the pattern and the working folder.")


def _files(pattern: str) -> list[str]:
    matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    # Excel keeps a lock file called ~$name beside an open workbook.
    return sorted(match for match in matches if Path(match).is_file() and not Path(match).name.startswith("~$"))


def load(name: str, encoding: str | None) -> Source:
    source = Source("standard input" if name == "-" else name, _content(name), encoding)
    if source.content.startswith(_GZIP_MAGIC):
        try:
            source.content = gzip.GzipFile(fileobj=io.BytesIO(source.content)).read(UNPACKED_LIMIT + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise source.error(f"the gzip data is damaged or cut off ({error}). Copy the file again.") from error
        check_unpacked_size(source, len(source.content))
    if not source.content.strip():
        raise source.error("it is empty. Give a table with a header and a row per run.")
    return source


def check_unpacked_size(source: Source, size: int) -> None:
    if size > UNPACKED_LIMIT:
        raise source.error(f"it unpacks to more than {UNPACKED_LIMIT >> 20} MiB. Give the runs as a plain CSV file.")


def _content(name: str) -> bytes:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise PerfcastError("'-' reads standard input, but nothing is piped in. Pipe a table, or name a file.")
        return sys.stdin.buffer.read() if hasattr(sys.stdin, "buffer") else sys.stdin.read().encode()
    if name.startswith("example:"):
        if name not in EXAMPLES:
            raise unknown("example", name, EXAMPLES)
        return (resources.files("perfcast") / "data" / EXAMPLES[name]).read_bytes()
    try:
        return Path(name).read_bytes()
    except FileNotFoundError:
        raise PerfcastError(f"{name} does not exist. Check the name and the working folder.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise PerfcastError(f"Cannot read {name}: {reason}. Check the name and its permissions.") from error
