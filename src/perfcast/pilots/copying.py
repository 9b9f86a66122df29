"""A trial's own copy of the original folder. No link in it leads to anything that a trial could change unasked."""

import glob
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perfcast.pilots.places import Original
from perfcast.readers.sweep import JOURNAL
from perfcast.support.errors import PerfcastError, located
from perfcast.support.files import expand_home
from perfcast.support.options import option
from perfcast.support.text import format_bytes, listing

LARGEST_COPY, MOST_COPIED = 1 << 30, 10_000  # bytes, and files and folders, for each trial
LARGEST_TEXT = 1 << 20  # bytes of an input that is searched for paths
WORK = "work"  # in a trial's folder

_UPWARDS = re.compile(r"(?<![\w.])\.\.(?![\w.])(?:/[\w./+@%-]*)?")
_FILE_NAME = re.compile(r"[\w.+@%-]+")
_LOG_NAME = re.compile(r".*\.(?:log|out)|log\..*")


@dataclass
class FolderCopy:
    """What goes into each copy, by the path of its original. With the folder go the neighbours that the job names."""

    original: Original
    links: set[Path]  # those that the user has named
    skipped: set[Path]
    levels: int = 0  # of the folders above, which the copy repeats so that `..` stays within it
    folders: set[Path] = field(default_factory=set)
    files: dict[Path, int] = field(default_factory=dict)  # with their bytes
    inner_links: dict[Path, Path] = field(default_factory=dict)
    outer_links: dict[Path, Path] = field(default_factory=dict)
    named: dict[Path, str | None] = field(default_factory=dict)  # by the job; with the text of those that have one
    size: int = 0

    @classmethod
    def of(cls, original: Original, link: Sequence[str], skip: Sequence[str]) -> "FolderCopy":
        copy = cls(original, _matching(original, link, "link"), _matching(original, skip, "skip"))
        if outside := [path for path in copy.links if original.folder.is_relative_to(path)]:
            raise PerfcastError(f"{option('link')} would share all of {outside[0]} with the trials. Name the inputs.")
        for path in [original.folder, *sorted(copy.links)]:
            copy._add_neighbour(path)
        return copy

    def take_named(self, texts: Iterable[str], outputs: set[str]) -> None:
        """The files that these texts name, and those that such files name in turn."""
        waiting, names = list(texts), set[str]()
        while waiting:
            text = "\n".join(waiting)
            for path in sorted(set(_UPWARDS.findall(text))):
                self.levels = max(self.levels, Path(path).parts.count(".."))
                self._add_neighbour(Path(os.path.normpath(self.original.folder / path)))
            names |= set(_FILE_NAME.findall(text)) - outputs
            found = [
                path
                for path in self.files.keys() - self.named.keys()
                if path.name in names and not _LOG_NAME.fullmatch(path.name)
            ]
            self.named |= {path: _text_of(path) if self.files[path] <= LARGEST_TEXT else None for path in found}
            waiting = list(filter(None, map(self.named.get, found)))

    def digests(self) -> dict[str, str]:
        """Of the named files, to tell whether old trials were of the same job."""

        def digest(path: Path) -> str:
            if self.files[path] > LARGEST_TEXT:
                return f"{self.files[path]} bytes at {path.stat().st_mtime_ns}"
            return hashlib.sha256(path.read_bytes()).hexdigest()[:16]

        return {os.path.relpath(path, self.original.folder): digest(path) for path in sorted(self.named)}

    def place_in(self, trial: Path, path: Path | None = None) -> Path:
        """Of the original folder, or of another path."""
        folders = [self.original.folder, *self.original.folder.parents]
        return trial / WORK / (path or folders[0]).relative_to(folders[min(self.levels, len(folders) - 1)])

    def relocated_texts(self, trial: Path, variables: Mapping[str, str]) -> dict[Path, str]:
        """The named files that would lead a trial into the original folder, as the copy has them."""
        changed = {}
        for path, text in self.named.items():
            with located(path):
                if text and (new := self.original.relocated(text, self.place_in(trial), variables)) != text:
                    changed[path] = new
        return changed

    def make(self, trial: Path, texts: Mapping[Path, str]) -> None:
        """`texts` replace those of some files."""
        for path in self.folders | {path.parent for path in [*self.files, *self.outer_links, *self.inner_links]}:
            self.place_in(trial, path).mkdir(parents=True, exist_ok=True)
        for path in self.files:
            if path in texts:
                self.place_in(trial, path).write_bytes(os.fsencode(texts[path]))
                shutil.copystat(path, self.place_in(trial, path))
            else:
                shutil.copy2(path, self.place_in(trial, path))
        inner = {path: self.place_in(trial, target) for path, target in self.inner_links.items()}
        for path, target in (inner | self.outer_links).items():
            self.place_in(trial, path).symlink_to(target)

    def _add_neighbour(self, path: Path) -> None:
        is_above = path in self.original.folder.parents
        is_known = any(self._has(part) or part in self.skipped for part in [path, *path.parents])
        if not is_above and not is_known and os.path.exists(path):  # noqa: PTH110 (Path raises on a long name)
            self.levels = max(self.levels, Path(os.path.relpath(path, self.original.folder)).parts.count(".."))
            self._add(path, ())

    def _has(self, path: Path) -> bool:
        return any(path in kind for kind in (self.folders, self.files, self.inner_links, self.outer_links))

    def _add(self, path: Path, above: tuple[Path, ...]) -> None:
        """`above` are the real folders on the way here, to which a link may lead back."""
        if self._has(path) or path in self.skipped or path.name == ".git":
            return
        real, original = Path(os.path.realpath(path)), self.original
        if path in self.links or (path.is_symlink() and _is_program(real) and not original.holds(str(real))):
            self.outer_links[path] = real
        elif path.is_symlink() and real.is_relative_to(original.folder):
            self.inner_links[path] = real
        elif real.is_file():
            self.files[path] = real.stat().st_size
            self.size += self.files[path]
        elif real.is_dir() and not any(folder.is_relative_to(real) for folder in above):
            is_of_runs = real == original.pilot or (above and (real / JOURNAL).exists())
            self.folders |= set() if is_of_runs else {path}
            for child in [] if is_of_runs else sorted(path.iterdir()):
                self._add(child, (*above, real))
        self._check_size()

    def _check_size(self) -> None:
        if self.size <= LARGEST_COPY and len(self.files) + len(self.folders) + len(self.inner_links) <= MOST_COPIED:
            return
        weights: dict[str, float] = {}
        for path, size in self.files.items():
            parts = Path(os.path.relpath(path, self.original.folder)).parts
            name = "/".join(parts[: parts.count("..") + 1])
            weights[name] = weights.get(name, 0) + size / LARGEST_COPY + 1 / MOST_COPIED
        raise PerfcastError(
            f"Each trial needs a copy of {self.original.folder}, which is beyond {format_bytes(LARGEST_COPY)} or "
            f"{MOST_COPIED:,} files. The largest so far: {listing(sorted(weights, key=weights.__getitem__)[:-4:-1])}. "
            f"Name what the run only reads with {option('link')}, and what it does not need with {option('skip')}."
        )


def _matching(original: Original, patterns: Sequence[str], keyword: str) -> set[Path]:
    found = set()
    for pattern in map(expand_home, patterns):
        is_name = os.path.lexists(original.folder / pattern)
        if not (names := [pattern] if is_name else glob.glob(pattern, root_dir=original.folder)):  # noqa: PTH207
            raise PerfcastError(f"{option(keyword, pattern)} matches nothing in {original.folder}. Check the name.")
        found |= {
            Path(os.path.normpath(original.moved(str(original.folder / name), original.folder))) for name in names
        }
    return found


def _is_program(path: Path) -> bool:
    """A compiled one may find its libraries by where it lies."""
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _text_of(path: Path) -> str | None:
    return None if b"\0" in (content := path.read_bytes()) else os.fsdecode(content)
