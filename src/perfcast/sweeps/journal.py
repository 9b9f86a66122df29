"""Writing a sweep's folder. Plain appends work on NFS too, and a lock keeps out a second driver."""

import errno
import fcntl
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perfcast.readers.input_file import InputFile
from perfcast.readers.sweep import HEADER, JOURNAL, Event, History
from perfcast.support.errors import PerfcastError, warn

LOCK, CANCEL, JOBS = "lock", "cancel", "jobs"
SECONDS_FOR_THE_LOCK = 5  # a dead driver's children hold it until its runs have ended and its sbatch has answered


@dataclass
class Journal:
    folder: Path
    history: History
    lock: int  # a descriptor; a child that inherits it holds the lock too

    def add(self, *events: Event) -> None:
        _append(self.folder, "".join(json.dumps(event) + "\n" for event in events).encode())
        for event in events:
            self.history.add(event)


def history_in(folder: Path) -> History:
    """Without a lock or a change. A folder that does not exist has no history."""
    path = folder / JOURNAL
    content = path.read_bytes() if path.exists() else b""
    return History() if HEADER.startswith(content) else History.of(InputFile(str(path), content))


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    path = folder / JOURNAL
    if not path.exists() and any((folder / name).exists() for name in ("runs", JOBS, CANCEL)):
        raise PerfcastError(f"{folder} has other files where a sweep keeps its own. Name a new folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder) as lock:
        history, content = history_in(folder), path.read_bytes() if path.exists() else b""
        if HEADER.startswith(content):
            _append(folder, HEADER[len(content) :])
        elif not content.endswith(b"\n"):
            _append(folder, b"\n")
        (folder / CANCEL).unlink(missing_ok=True)
        yield Journal(folder.absolute(), history, lock)


def has_driver(folder: Path) -> bool:
    with suppress(OSError), (folder / LOCK).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_cancelled(folder: Path) -> bool:
    return (folder / CANCEL).exists()


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """The system drops the lock when its holders die, so there is never a stale one to remove."""
    with (folder / LOCK).open("a+b", buffering=0) as file:
        deadline = time.monotonic() + SECONDS_FOR_THE_LOCK
        while not _try_lock(file.fileno(), folder):
            if time.monotonic() > deadline:
                holder = (folder / LOCK).read_text(errors="replace").strip()
                raise PerfcastError(f"Another perfcast run ({holder}) is using {folder}. Wait, or use --cancel.")
            time.sleep(0.05)
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}\n".encode())
        yield file.fileno()


def _try_lock(descriptor: int, folder: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        warn(f"The file system of {folder} has no locks, so a second driver would go unnoticed. Start only one.")
    return True


def _append(folder: Path, text: bytes) -> None:
    with (folder / JOURNAL).open("ab") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
