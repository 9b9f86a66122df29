"""Tables in Markdown, which stand among prose and may be emphasised."""

import re
from itertools import takewhile

from perfcast.readers.input_file import InputFile
from perfcast.readers.tables.cells import is_number
from perfcast.readers.tables.grid import SAMPLED_ROWS
from perfcast.support.options import option
from perfcast.support.text import listing

_RULE = re.compile(r"\|? *:?-+:? *(?:\| *:?-+:? *)+\|?")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3}|`+|~~)(?=\S)([^|]{1,200}?)(?<=\S)\1(?![\w*])")
_LINK = re.compile(r"\[([^\[\]|]+)\]\([^()|]*[./#][^()|]*\)")
_BREAK = re.compile(r"<br ?/?>|&nbsp;")


def isolate_table(file: InputFile, lines: list[str]) -> int | None:
    """Turn all but the table into comments, in place, and give its header's line. None if this is no Markdown."""
    rules = [n for n, line in enumerate(lines) if n and "|" in line and "-" in line and _RULE.fullmatch(line.strip())]
    headers = [n for n in rules if "|" in lines[n - 1] and (n < 2 or "|" not in lines[n - 2])]  # counted from 1
    if not headers:
        return None
    lines[:] = map(_plain, lines)
    names = {n: "".join(lines[n - 1].split()).lower() for n in headers}
    measured = [n for n in headers if _holds_runs(lines[n + 1 :])] or headers
    chosen = file.options.header_row or measured[0]
    if len({names[n] for n in measured}) > 1 and chosen not in (headers if file.options.header_row else ()):
        problem = f"it holds tables with different columns. Choose one with {option('header_row')}"
        raise file.error(f"{problem}: {listing(measured)}.")
    wanted = True
    for number, line in enumerate(lines, start=1):
        if number in names:
            wanted = names[number] == names.get(chosen, names[number])
        if line.strip() and not (wanted and "|" in line):
            lines[number - 1] = f"# {line.lstrip('# ')}"
    return chosen


def _holds_runs(lines: list[str]) -> bool:
    """Whether the table that starts here has a column of numbers beside its first. A page's other tables are prose."""
    rows = [
        line.strip().strip("|").split("|")[1:] for line in takewhile(lambda line: "|" in line, lines[:SAMPLED_ROWS])
    ]
    return any(2 * sum(is_number(cell.strip()) for cell in column) > len(rows) for column in zip(*rows, strict=False))


def _plain(line: str) -> str:
    line = _BREAK.sub(" ", _LINK.sub(r"\1", line))
    return _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", line))  # twice, for **`name`**
