"""A study's results, saved as they arrive, so that an interrupted study resumes."""

from pathlib import Path
from typing import Any

from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, check_writable
from perfcast.support.journal import Journal, replay
from perfcast.support.notes import Caution, Note
from perfcast.support.text import listing

Record = dict[str, Any]
HEADER = b'{"perfcast_journal": 1}\n'


class StudyJournal:
    """A record for each result, under a key that covers everything that the result depends on."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._file = Path(path), Journal(Path(path), HEADER)
        self.records: dict[str, Record] = {}
        self.notes: list[Note] = []  # on what the file held when it was opened
        check_writable(path)
        if self.path.exists() and not self.path.is_file():
            raise PerfcastError(f"Cannot keep a journal in {path}: it is a device or a pipe. Name a file.")
        try:
            content = self._file.read()
            if content and not content.startswith(HEADER):
                raise PerfcastError(
                    f"{path} is not a journal of perfcast's, so it was left alone. Choose another place."
                )
            self._file.prepare()
        except OSError as error:
            raise PerfcastError(f"Cannot use {path}: {error.strerror}. Choose another place.") from error
        if damaged := replay(content, lambda entry: self.records.update({entry["key"]: dict(entry["record"])})):
            problem = f"passed over line {listing(damaged)}, cut off or damaged"
            self.notes.append(Caution(f"{self.path}: {problem}. Missing results are redone."))

    def add(self, key: str, record: Record) -> None:
        try:
            self._file.append({"key": key, "record": record})
        except OSError as error:
            raise PerfcastError(f"Cannot write {self.path}: {error.strerror}. Earlier results are intact.") from error
        self.records[key] = record
