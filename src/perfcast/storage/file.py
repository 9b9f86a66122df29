"""The model file: a zip of a JSON manifest and NumPy arrays. Loading it runs no code from it."""

import functools
import io
import json
import os
import zipfile
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from perfcast.model.group import ModelGroup
from perfcast.model.model import Model
from perfcast.storage.stored import Flattener, rebuild
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, atomic_write
from perfcast.version import __version__

FORMAT = "perfcast model"
FORMAT_VERSION = 1
MANIFEST = "perfcast.json"
LARGEST_UNPACKED = 4 * 2**30
LARGEST_MANIFEST = 256 * 2**20
_ZIP_HEADER_SIZE = 30


def save(model: Model | ModelGroup, path: PathLike) -> None:
    flatten = Flattener()
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__, "model": flatten(model)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        _add(archive, MANIFEST, json.dumps(manifest).encode())
        for place, array in enumerate(flatten.arrays):
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            _add(archive, f"arrays/{place}.npy", buffer.getvalue())


def load(path: PathLike) -> Model | ModelGroup:
    """Read what `save` or `perfcast fit -o` wrote: a `Model`, or after a fit with `by` a `ModelGroup`."""
    if not is_model_file(path):
        raise PerfcastError(f"{path} is not a perfcast model. `perfcast fit DATA -o FILE.perfcast` makes one.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except PerfcastError:
        raise
    except Exception as error:  # damage can surface anywhere in zipfile, json, NumPy or the forms
        raise PerfcastError(f"{path} is damaged or cut off ({error}). Copy it again, or fit the model anew.") from error


def load_one(path: PathLike) -> Model:
    model = load(path)
    if isinstance(model, ModelGroup):
        raise PerfcastError(f"{path} holds a model for each {model.by}. Fit one of them, with --region or --where.")
    return model


def is_saved_model(given: object) -> TypeGuard[PathLike]:
    """Whether this argument names a model, and not runs."""
    if not isinstance(given, str | os.PathLike):
        return False
    path: str = os.fspath(given)
    return path.endswith(".perfcast") or (os.path.isfile(path) and is_model_file(path))  # noqa: PTH113


def is_model_file(path: PathLike) -> bool:
    """By the name of the first member, which also identifies a truncated file."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            head = file.read(_ZIP_HEADER_SIZE + len(MANIFEST))
    except OSError as error:
        raise PerfcastError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not head.startswith(b"PK\x03\x04"):
        return False
    if MANIFEST.encode().startswith(head[_ZIP_HEADER_SIZE:]):
        return True
    try:  # repacked by another tool
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    # A ZipInfo has a fixed date, so the same model gives the same bytes.
    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _read(archive: zipfile.ZipFile, path: PathLike) -> Model | ModelGroup:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > LARGEST_UNPACKED or archive.getinfo(MANIFEST).file_size > LARGEST_MANIFEST:
        raise PerfcastError(f"{path} unpacks to {unpacked:,} bytes, more than any model. Fit the model anew.")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT:
        raise PerfcastError(f"{path} is not a perfcast model. `perfcast fit DATA -o FILE.perfcast` makes one.")
    if manifest["version"] > FORMAT_VERSION:
        raise PerfcastError(
            f"{path} has format version {manifest['version']}, from perfcast {manifest.get('written_by')}; this is "
            f"{__version__}, which reads up to version {FORMAT_VERSION}. Upgrade perfcast to open it."
        )

    @functools.cache
    def array(place: int) -> NDArray[Any]:
        return np.lib.format.read_array(io.BytesIO(archive.read(f"arrays/{place}.npy")), allow_pickle=False)

    model = rebuild(manifest["model"], array)
    if not isinstance(model, Model | ModelGroup):
        raise ValueError("its manifest holds no model")
    # Parts that do not fit together fail here, and not in the middle of the user's job.
    for member in model.values() if isinstance(model, ModelGroup) else [model]:
        member.form.quantiles(member.validation.points[:1], np.array([0.5]))
    return model
