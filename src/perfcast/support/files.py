"""Writing files so that a crash or a full disk leaves the earlier version whole, and telling models from runs."""

import glob
import os
import re
import shutil
import time
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeGuard

from perfcast.support.errors import PerfcastError
from perfcast.support.processes import has_ended, machine_tag

PathLike = str | os.PathLike[str]

IMAGE_FORMATS = ("png", "svg", "pdf")
DOTS_PER_INCH = 150
MODEL_MANIFEST = "perfcast.json"
SECONDS_TO_ABANDON = 86400  # far longer than any save, or than clocks differ
_DRAFT = re.compile(r"\.perfcast-(?:(?P<machine>[0-9a-f]{12})-(?P<pid>[0-9]{1,10})-)?[0-9a-f]{32}\.tmp")
_ZIP_HEADER_SIZE = 30
_SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".pbs", ".bsub")


def expand_home(path: PathLike) -> str:
    """As a shell does. Path's method would tidy the name that messages quote, and raise on an unknown user."""
    return os.path.expanduser(path)  # noqa: PTH111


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
    _remove_abandoned_drafts(final.parent)
    draft = final.with_name(f".perfcast-{machine_tag()}-{os.getpid()}-{uuid.uuid4().hex}.tmp")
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


def _remove_abandoned_drafts(folder: Path) -> None:
    """Those of saves that were killed. A writer on another machine can be judged only by its file's age."""
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (a folder of runs may hold millions of files)
            if draft := _DRAFT.fullmatch(name):
                with suppress(OSError):
                    is_old = time.time() - (folder / name).stat().st_mtime > SECONDS_TO_ABANDON
                    if is_old or has_ended(draft["machine"] or "", int(draft["pid"] or 0)):
                        (folder / name).unlink()


def is_saved_model(given: object) -> TypeGuard[PathLike]:
    """Whether this argument names a model, and not runs."""
    if not isinstance(given, str | os.PathLike):
        return False
    path: str = os.fspath(given)
    return path.endswith(".perfcast") or (os.path.isfile(path) and is_model_file(path))  # noqa: PTH113


def is_script(given: object) -> TypeGuard[PathLike]:
    """Whether this argument names a batch script."""
    if not isinstance(given, str | os.PathLike):
        return False
    if (name := os.fsdecode(given)).endswith(_SCRIPT_SUFFIXES) and "=" not in name:
        return True
    try:
        if not Path(name).is_file():  # reading from a pipe would use it up
            return False
        with Path(name).open("rb") as stream:
            return bool(re.match(rb"#! ?/|#(?:SBATCH|PBS|BSUB)\b|# ?(?:flux|FLUX):", stream.read(16)))
    except (OSError, ValueError):
        return False


def is_model_file(path: PathLike) -> bool:
    """By the name of the first member, which also identifies a truncated file."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            head = file.read(_ZIP_HEADER_SIZE + len(MODEL_MANIFEST))
    except OSError as error:
        raise PerfcastError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not head.startswith(b"PK\x03\x04"):
        return False
    if MODEL_MANIFEST.encode().startswith(head[_ZIP_HEADER_SIZE:]):
        return True
    try:  # repacked by another tool
        with zipfile.ZipFile(path) as archive:
            return MODEL_MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False


def check_output(output: PathLike | None, inputs: Iterable[PathLike]) -> None:
    """Before any work: the result can be saved, and not over its own input."""
    if output is None:
        return
    check_writable(output)
    if Path(output).exists() and any(os.path.realpath(output) == os.path.realpath(file) for file in _files_in(inputs)):
        raise PerfcastError(f"{output} is an input, and would be overwritten. Choose another name.")


def _files_in(inputs: Iterable[PathLike]) -> Iterator[str]:
    """Every file that reading these paths, folders, globs and path patterns might open, whatever the options."""
    for path in map(expand_home, inputs):
        matches = [path] if os.path.lexists(path) else glob.glob(re.sub(r"\{\w+\}", "*", path), recursive=True)  # noqa: PTH207
        files = list(filter(os.path.isfile, matches))
        yield from files
        for folder in [] if files else matches:
            yield from glob.glob(f"{glob.escape(folder)}/**", recursive=True)  # noqa: PTH207


def save_figure(figure: Any, path: PathLike) -> None:
    """A Matplotlib figure, in the format that the name's ending says."""
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix.lower()[1:], dpi=DOTS_PER_INCH)
