"""A sweep's folder: its journal, the lock that keeps out a second driver, and the mark that cancels the first."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perfcast.readers.input_file import InputFile
from perfcast.readers.sweep import HEADER, JOURNAL, SweepState
from perfcast.support.errors import PerfcastError
from perfcast.support.journal import Journal
from perfcast.support.lease import SECONDS_TO_LAPSE, Holder, Lease
from perfcast.support.options import option

LOCK, LEASE, CANCEL, JOBS = "lock", "lock.lease", "cancel", "jobs"
SECONDS_FOR_THE_LOCK = 5  # a dead driver's children hold it until its runs have ended and its submission is answered


def journal_in(folder: Path) -> Journal:
    return Journal(folder / JOURNAL, HEADER)


def state_of(folder: Path) -> SweepState:
    """Takes no lock. The state of a missing folder is empty."""
    content = journal_in(folder).read()
    return SweepState.of(InputFile(str(folder / JOURNAL), content)) if content else SweepState()


@dataclass(frozen=True)
class FolderLock:
    """`flock` keeps out drivers on this machine, and ends with its holders. The lease keeps out those elsewhere."""

    descriptor: int  # children may inherit it
    lease: Lease

    def check(self) -> None:
        if not self.lease.is_held():
            raise PerfcastError(
                f"Another perfcast run took over {self.lease.path.parent} while this one was stopped. "
                f"See how far it is with {action('status')}."
            )


@contextmanager
def locked(folder: Path) -> Iterator[FolderLock]:
    if not (folder / JOURNAL).exists() and any((folder / name).exists() for name in ("runs", JOBS, CANCEL)):
        raise PerfcastError(
            f"{folder} has other files where a sweep keeps its own. Name a new folder with {folder_option()}."
        )
    folder.mkdir(parents=True, exist_ok=True)
    lease, deadline = Lease(folder.absolute() / LEASE), time.monotonic() + SECONDS_FOR_THE_LOCK
    with (folder / LOCK).open("a+b") as file:
        while not _try_both(file.fileno(), lease):
            if time.monotonic() > deadline:
                raise _in_use(folder, lease.holder())
            time.sleep(0.05)
        with lease.renewed():
            yield FolderLock(file.fileno(), lease)


def has_driver(folder: Path) -> bool:
    with suppress(OSError), (folder / LOCK).open("rb") as file:
        is_free = _flock(file.fileno(), fcntl.LOCK_SH)
        return is_free is False or _is_at_work(Lease(folder / LEASE).holder(), is_free)
    return False


def is_cancelled(folder: Path) -> bool:
    return (folder / CANCEL).exists()


def action(name: str) -> str:
    return option(name, in_python=f"Sweep.{name}()")


def folder_option() -> str:
    return option("o", in_python="Sweep(folder=...)")


def _flock(descriptor: int, kind: int) -> bool | None:
    """Whether the lock was free. None without locks, which file systems report in many ways (Cray's DVS as 524)."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _try_both(descriptor: int, lease: Lease) -> bool:
    if (is_free := _flock(descriptor, fcntl.LOCK_EX)) is False:
        return False
    if (holder := lease.holder()) and not _is_at_work(holder, is_free):
        lease.path.unlink(missing_ok=True)
    return lease.take()


def _is_at_work(holder: Holder | None, is_lock_free: bool | None) -> bool:
    """A free lock proves that a holder on this machine has died."""
    return holder is not None and holder.is_alive and not (holder.is_here and is_lock_free)


def _in_use(folder: Path, holder: Holder | None) -> PerfcastError:
    who, lapse = f" ({holder})" if holder else "", ""
    if holder and holder.is_alive and not holder.is_here:
        lapse = f" If it has died, the folder is free in {SECONDS_TO_LAPSE - holder.idle:.0f} s."
    return PerfcastError(f"Another perfcast run{who} is using {folder}. Wait, or use {action('cancel')}.{lapse}")
