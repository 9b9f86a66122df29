"""An append-only file of JSON lines, after a header that names its format. Plain appends work on NFS too."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Journal:
    path: Path
    header: bytes  # the first line

    def read(self) -> bytes:
        """Empty if the file is missing, or ends within its header."""
        content = self.path.read_bytes() if self.path.exists() else b""
        return b"" if self.header.startswith(content) else content

    def prepare(self) -> None:
        """Complete the header, or end a last line that a crash cut off, so that the next entry has its own line."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if self.header.startswith(content):
            self._write(self.header[len(content) :])
        elif not content.endswith(b"\n"):
            self._write(b"\n")

    def append(self, *entries: object) -> None:
        self._write("".join(json.dumps(entry) + "\n" for entry in entries).encode())

    def _write(self, text: bytes) -> None:
        with self.path.open("ab") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())


def replay(content: bytes, add: Callable[[Any], None]) -> list[int]:
    """Call `add` with each entry. Returns the numbers of the lines that are not JSON, or that `add` rejects."""
    damaged = []
    for number, line in enumerate(content.splitlines()[1:], start=2):
        try:
            add(json.loads(line))
        except (ValueError, LookupError, TypeError, RecursionError):
            damaged.append(number)
    return damaged
