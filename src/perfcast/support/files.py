"""Writing files so that a crash or a full disk leaves the earlier version whole."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from perfcast.support.errors import PerfcastError

PathLike = str | os.PathLike[str]


def distinct_names(paths: Iterable[PathLike]) -> list[str]:
    """Each path's stem, or the whole paths if two stems are equal."""
    whole = [os.fspath(path) for path in paths]
    for names in ([Path(path).stem or path for path in whole], whole):
        if len(set(names)) == len(names):
            return names
    raise PerfcastError(f"{max(whole, key=whole.count)} is given twice. Name each data set once.")


def check_writable(path: PathLike) -> None:
    """Fail before any compute is spent on a result that could not be saved."""
    folder = Path(path).absolute().parent
    if Path(path).is_dir():
        raise PerfcastError(f"Cannot write {path}: it is a folder. Name a file.")
    if not folder.is_dir():
        raise PerfcastError(f"Cannot write {path}: the folder {folder} does not exist. Create it first.")
    if not os.access(folder, os.W_OK):
        raise PerfcastError(f"Cannot write {path}: the folder {folder} is read-only. Choose another place.")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete."""
    check_writable(path)
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise PerfcastError(f"Cannot write {path}: it is a device or a pipe. Name a file.")
    draft = final.with_name(f".perfcast-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        raise PerfcastError(f"Cannot write {path}: {error.strerror or error}. Any earlier file is intact.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
