"""Results saved as they arrive, so that an interrupted study resumes. Plain appends work on NFS too."""

import json
import os
from pathlib import Path
from typing import Any

from perfcast.support.errors import PerfcastError, warn
from perfcast.support.files import PathLike, check_writable
from perfcast.support.text import listing

Record = dict[str, Any]
HEADER = b'{"perfcast_journal": 1}\n'


class Journal:
    """A JSON line per result, under a key that stands for everything the result depends on."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.records: dict[str, Record] = {}
        check_writable(path)
        if self.path.exists() and not self.path.is_file():
            raise PerfcastError(f"Cannot keep a journal in {path}: it is a device or a pipe. Name a file.")
        try:
            content = self.path.read_bytes() if self.path.exists() else b""
        except OSError as error:
            raise PerfcastError(f"Cannot read {path}: {error.strerror}. Choose another place.") from error
        if HEADER.startswith(content):  # new, or cut off within its first line
            self._append(HEADER[len(content) :])
        elif content.startswith(HEADER):
            self._load(content)
        else:
            raise PerfcastError(f"{path} is not a journal of perfcast's, so it was left alone. Choose another place.")

    def add(self, key: str, record: Record) -> None:
        self._append(json.dumps({"key": key, "record": record}).encode() + b"\n")
        self.records[key] = record

    def _load(self, content: bytes) -> None:
        damaged = []
        for number, line in enumerate(content.splitlines()[1:], start=2):
            try:
                entry = json.loads(line)
                self.records[entry["key"]] = dict(entry["record"])
            except (ValueError, KeyError, TypeError):
                damaged.append(number)
        if damaged:
            warn(f"{self.path}: passed over line {listing(damaged)}, cut off or damaged. Missing results are redone.")
        if not content.endswith(b"\n"):
            self._append(b"\n")

    def _append(self, text: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise PerfcastError(f"Cannot write {self.path}: {error.strerror}. Earlier results are intact.") from error
