"""Holding a folder against processes on other machines, where `flock` may reach no further than one."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perfcast.support.processes import has_ended, machine_tag

SECONDS_BETWEEN_RENEWALS = 10
SECONDS_TO_LAPSE = 120  # twice the time for which NFS may cache a file's date


@dataclass(frozen=True)
class Holder:
    host: str
    machine: str
    pid: int
    idle: float  # seconds since it last renewed its lease

    @property
    def is_here(self) -> bool:
        return self.machine == machine_tag()

    @property
    def is_alive(self) -> bool:
        return self.idle < SECONDS_TO_LAPSE and not has_ended(self.machine, self.pid)

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}" if self.host else "just starting"


class Lease:
    """A file that only one process can create, and whose date it renews. Every file system makes that atomic."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = f"{socket.gethostname()} {machine_tag()} {os.getpid()} {uuid.uuid4().hex}\n".encode()

    def holder(self) -> Holder | None:
        try:
            with self.path.open("rb") as file:  # opening it makes NFS fetch the date afresh
                text, idle = file.read(1000).decode(errors="replace"), time.time() - os.fstat(file.fileno()).st_mtime
        except FileNotFoundError:
            return None
        host, machine, pid, *_ = [*text.split(), "", "", ""]
        return Holder(host, machine, int(pid), idle) if pid.isdecimal() else Holder("", "", 0, idle)

    def take(self) -> bool:
        """False if the file exists."""
        try:
            self.path.touch(exist_ok=False)
        except FileExistsError:
            return False
        try:
            self.path.write_bytes(self._text)
        except OSError:
            self.path.unlink()
            raise
        return True

    def is_held(self) -> bool:
        """No longer, if this process was stopped for so long that another took over."""
        try:
            return self.path.read_bytes() == self._text
        except FileNotFoundError:
            return False

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keep a lease that was taken, and give it up on leaving."""
        leaving = threading.Event()

        def renew() -> None:
            while True:
                with suppress(OSError):
                    if self.is_held():
                        os.utime(self.path, (time.time(),) * 2)  # by this clock, since the file server's may be off
                if leaving.wait(SECONDS_BETWEEN_RENEWALS):
                    return

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            leaving.set()
            thread.join()
            with suppress(OSError):
                if self.is_held():
                    self.path.unlink()
