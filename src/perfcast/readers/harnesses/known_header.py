"""Finding the header of a tool's CSV, also after a spreadsheet has saved it."""

from typing import NamedTuple

from perfcast.readers.input_file import InputFile
from perfcast.readers.tables.grid import Rows
from perfcast.readers.tables.splitting import split_line, split_rows

MOST_LINES_ABOVE = 50


class KnownHeader(NamedTuple):
    line: int
    delimiter: str
    names: list[str]  # in lower case, where they are known ones

    def rows_below(self, file: InputFile) -> Rows:
        """Without the header, which comes again where files were joined."""
        lines = file.text.split("\n")
        rows = split_rows(file, [""] * (self.line - 1) + lines[self.line - 1 :], self.delimiter)
        return {line: row for line, row in rows.items() if row != rows[self.line]}


def find_header(text: str, names: set[str]) -> KnownHeader | None:
    """The first line that has all these names."""
    for number, line in enumerate(text.split("\n", MOST_LINES_ABOVE)[:MOST_LINES_ABOVE], start=1):
        if all(name in line.lower() for name in names):
            for delimiter in ",;\t":
                cells = [cell.lower() if cell.lower() in names else cell for cell in split_line(line, delimiter)]
                if names.issubset(cells):
                    return KnownHeader(number, delimiter, cells)
    return None
