"""JUBE's result tables: CSV that has jube_* columns, and the pretty style."""

import re
from dataclasses import replace

import pandas as pd

from perfcast.readers.input_file import InputFile
from perfcast.readers.tables import delimited
from perfcast.runs.attrs import attrs_of
from perfcast.support.text import listing

_TITLED_TABLE = re.compile(r"^(\w+):\n(?=\| .* \|\n\|-[-|]*-\|$)", re.MULTILINE)
_OWN_COLUMN = re.compile(r"jube_(?:wp|benchmark|step|res)_\w+")
_NAME = re.compile(r'"?\w[\w .-]*(?:\[.*\])?"?')


def recognises(file: InputFile) -> bool:
    names = [name.strip() for name in re.split("[,;\t|]", file.first_line.strip("|"))]
    has_own_column = len(names) > 1 and all(map(_NAME.fullmatch, names)) and any(map(_OWN_COLUMN.fullmatch, names))
    return has_own_column or bool(_TITLED_TABLE.match(file.sample.lstrip()))


def read(file: InputFile) -> pd.DataFrame:
    titles = _TITLED_TABLE.findall(file.text)
    if len(set(titles)) > 1:
        raise file.error(f"found several tables: {listing(titles)}. Print one with `jube result -o NAME`.")
    lines = file.whole_lines("|" if titles or "|" in file.first_line else ",")
    # Blank lines stand in for the titles, so that errors name the right line.
    text = "".join(lines.get(number, "") + "\n" for number in range(1, max(lines, default=0) + 1))
    options = replace(file.options, encoding="utf-8")
    runs = delimited.read(replace(file, content=_TITLED_TABLE.sub("\n", text).encode(), options=options))
    attrs_of(runs)["roles"] = {name: "bookkeeping" for name in runs.columns if name.startswith("jube_")}
    return runs
