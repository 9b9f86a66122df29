"""JUBE's result tables: CSV that has jube_* columns, and the pretty style."""

import re
from dataclasses import replace

import pandas as pd

from perfcast.readers import delimited
from perfcast.readers.harnesses.lines import first_line, whole_lines
from perfcast.readers.options import ReadOptions
from perfcast.readers.source import Source
from perfcast.runs.attrs import attrs_of
from perfcast.support.text import listing

SUFFIXES = ()

_TITLED_TABLE = re.compile(r"^(\w+):\n(?=\| .* \|\n\|-[-|]*-\|$)", re.MULTILINE)
_OWN_COLUMN = re.compile(r"jube_(?:wp|benchmark|step|res)_\w+")
_NAME = re.compile(r'"?\w[\w .-]*(?:\[.*\])?"?')


def recognises(source: Source) -> bool:
    names = [name.strip() for name in re.split("[,;\t|]", first_line(source).strip("|"))]
    has_own_column = len(names) > 1 and all(map(_NAME.fullmatch, names)) and any(map(_OWN_COLUMN.fullmatch, names))
    return has_own_column or bool(_TITLED_TABLE.match(source.sample.lstrip()))


def read(source: Source, options: ReadOptions) -> pd.DataFrame:
    titles = _TITLED_TABLE.findall(source.text)
    if len(set(titles)) > 1:
        raise source.error(f"found several tables: {listing(titles)}. Print one with `jube result -o NAME`.")
    lines = whole_lines(source, "|" if titles or "|" in first_line(source) else ",")
    # Blank lines stand in for the titles, so that errors name the right line.
    text = "".join(lines.get(number, "") + "\n" for number in range(1, max(lines, default=0) + 1))
    table = replace(source, content=_TITLED_TABLE.sub("\n", text).encode(), encoding="utf-8")
    runs = delimited.read(table, options)
    attrs_of(runs)["roles"] = {name: "bookkeeping" for name in runs.columns if name.startswith("jube_")}
    return runs
