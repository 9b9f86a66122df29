"""The lines of a log that a tool appends to, and may still be writing."""

import re

from perfcast.readers.source import Source

_CANNOT_GO_ON = re.compile(r".*\d\d:\d\d:\d\d|[\d.]+[KMGT]")  # a clock, a date or a size


def first_line(source: Source) -> str:
    return source.sample.lstrip().partition("\n")[0].strip()


def whole_lines(source: Source, delimiter: str) -> dict[int, str]:
    """The lines that hold something, by number. A last one with no line break counts only if it is plainly whole."""
    lines = source.text.split("\n")
    numbered = {number: line.strip() for number, line in enumerate(lines, start=1) if line.strip()}
    if lines[-1].strip() and not _is_whole(list(numbered.values()), delimiter):
        del numbered[len(lines)]
        source.note_skipped("a last line that may be cut off (if it is whole, add a line break)", [len(lines)])
    return numbered


def _is_whole(lines: list[str], delimiter: str) -> bool:
    *earlier, last = (line.split(delimiter) for line in lines)
    ending, endings = last[-1], {cells[-1] for cells in earlier if len(cells) == len(last)}
    return bool(endings and (_CANNOT_GO_ON.fullmatch(ending) or (ending in endings and not ending[-1:].isdigit())))
