"""The table of formats. A new one is a module that satisfies `Reader`, and a line in `FORMATS`."""

from typing import Protocol

import pandas as pd

from perfcast.errors import unknown
from perfcast.readers import delimited, excel, json_records, parquet
from perfcast.readers.options import Options
from perfcast.readers.source import Source


class Reader(Protocol):
    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The endings of the files to take from a folder."""

    def recognises(self, source: Source) -> bool:
        """Whether the content is in this format."""

    def read(self, source: Source, options: Options) -> pd.DataFrame:
        """A row per run. Notes go to `source.notes`; units, roles and the target to the table's attrs."""


# The first that recognises a file reads it. So binary formats lead, and special cases precede JSON and CSV.
FORMATS: dict[str, Reader] = {
    "parquet": parquet,
    "xlsx": excel,
    "json": json_records,
    "csv": delimited,
}
_ALIASES = {"jsonl": "json", "tsv": "csv"}


def known_suffixes() -> list[str]:
    return [suffix for reader in FORMATS.values() for suffix in reader.SUFFIXES]


def format_of(source: Source, chosen: str | None) -> str:
    if chosen is None:
        return next(name for name, reader in FORMATS.items() if reader.recognises(source))
    name = _ALIASES.get(chosen.lower(), chosen.lower())
    if name not in FORMATS:
        raise unknown("--input-format", chosen, [*FORMATS, *_ALIASES])
    return name
