"""Whether the process that left a file on a shared file system is still running, and ending this one in order."""

import hashlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def machine_tag() -> str:
    """Equal for processes that see each other's ids. Containers, and careless sites' nodes, may share a host name."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def has_ended(machine: str, pid: int) -> bool:
    """False where that cannot be told, as on another machine."""
    if machine != machine_tag() or os.name != "posix":  # on Windows, os.kill has no signal that only asks
        return False
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return True
    except PermissionError:  # another user's
        pass
    return False


@contextmanager
def cleaning_up_on_kill() -> Iterator[None]:
    """`kill` or a closed terminal raises SystemExit, so that workers and their jobs are ended as after Ctrl-C.

    A signal that the caller handles or ignores, as under nohup, is left alone.
    """
    can_handle = os.name == "posix" and threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGTERM, signal.SIGHUP] if can_handle else []
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]

    def handle_with(handler: Callable[[int, object], None] | signal.Handlers) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def leave(number: int, _: object) -> None:
        handle_with(lambda *_: None)  # timeout and shells send a second signal, which would cut the clean-up short
        sys.exit(128 + number)

    handle_with(leave)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)
