"""Whether the process that left a file on a shared file system is still running."""

import hashlib
import os
import socket
from contextlib import suppress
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
