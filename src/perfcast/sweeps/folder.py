"""A sweep's folder: its journal, the lock that keeps out a second driver, and the mark that cancels the first."""

import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from perfcast.readers.input_file import InputFile
from perfcast.readers.sweep import HEADER, JOURNAL, SweepState
from perfcast.support.errors import PerfcastError
from perfcast.support.journal import Journal
from perfcast.support.notes import Caution, Notify
from perfcast.support.options import option

LOCK, CANCEL, JOBS = "lock", "cancel", "jobs"
SECONDS_FOR_THE_LOCK = 5  # a dead driver's children hold it until its runs have ended and its submission is answered


def journal_in(folder: Path) -> Journal:
    return Journal(folder / JOURNAL, HEADER)


def state_of(folder: Path) -> SweepState:
    """Takes no lock. The state of a missing folder is empty."""
    content = journal_in(folder).read()
    return SweepState.of(InputFile(str(folder / JOURNAL), content)) if content else SweepState()


@contextmanager
def locked(folder: Path, notify: Notify) -> Iterator[int]:
    """The lock's descriptor, which children may inherit. The system drops the lock when its holders die."""
    if not (folder / JOURNAL).exists() and any((folder / name).exists() for name in ("runs", JOBS, CANCEL)):
        raise PerfcastError(
            f"{folder} has other files where a sweep keeps its own. Name a new folder with {folder_option()}."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("a+b", buffering=0) as file:
        deadline = time.monotonic() + SECONDS_FOR_THE_LOCK
        while not _try_lock(file.fileno(), folder, notify):
            if time.monotonic() > deadline:
                holder = (folder / LOCK).read_text(errors="replace").strip()
                raise PerfcastError(
                    f"Another perfcast run ({holder}) is using {folder}. Wait, or use {action('cancel')}."
                )
            time.sleep(0.05)
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}\n".encode())
        yield file.fileno()


def has_driver(folder: Path) -> bool:
    with suppress(OSError), (folder / LOCK).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_cancelled(folder: Path) -> bool:
    return (folder / CANCEL).exists()


def action(name: str) -> str:
    return option(name, in_python=f"Sweep.{name}()")


def folder_option() -> str:
    return option("o", in_python="Sweep(folder=...)")


def _try_lock(descriptor: int, folder: Path, notify: Notify) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        problem = f"The file system of {folder} has no locks, so a second driver would go unnoticed"
        notify([Caution(f"{problem}. Start only one.")])
    return True
