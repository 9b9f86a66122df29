"""Finding the paths in a text that lead into the original folder, and leading them into its copy."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from perfcast.support.errors import PerfcastError
from perfcast.sweeps.folder import folder_option

DEEPEST_PATH = 64  # folders that are followed
LONGEST_LINE = 1000  # characters of an input's line that are searched for paths outside the folder

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}|^~(?=/|$)")
_PATH = r'(?<![\w.}~/])(?:\$\w|\$\{\w+\}|~|/)(?:\$\{\w+\}|\$\w|[\w./+@%"-])*'
_NEEDS_NO_QUOTES = re.compile(r"[\w./+@%-]+")


@dataclass(frozen=True)
class Original:
    """The folder that the production run works in."""

    folder: Path  # without symbolic links, as `pilot` is
    pilot: Path  # the pilot's own folder, which may lie in it

    def holds(self, path: str) -> bool:
        """Whether an absolute path passes through it, other than on its way to the pilot's folder."""
        return self._entry(path.split("/")) is not None and not _real(path).is_relative_to(self.pilot)

    def moved(self, path: str, copy: Path) -> str:
        if entry := self._entry(parts := path.split("/")):
            return "/".join([str(copy / entry[1]), *parts[entry[0] :]])
        return path

    def relocated(self, text: str, copy: Path, variables: Mapping[str, str]) -> str:
        """Also where a path is spelt through a link or with variables, such as `$HOME/runs/a`."""

        def replacement(match: re.Match[str]) -> str:
            parts = match[0].split("/")
            entry = self._entry([_expanded(part, variables) for part in parts[:DEEPEST_PATH]])
            if not entry or is_in_comment(text, match.start()):
                return match[0]
            if not _NEEDS_NO_QUOTES.fullmatch(new := str(copy / entry[1])):
                raise PerfcastError(
                    f"line {text.count(chr(10), 0, match.start()) + 1}: it names the original folder, and that of a "
                    f"copy would need quotes. Make the path relative, or give a plain path to {folder_option()}."
                )
            quote = '"' * ("".join(parts[: entry[0]]).count('"') % 2)
            return "/".join([new + quote, *parts[entry[0] :]])

        return re.sub(rf"(?<![\w./]){re.escape(str(self.folder))}(?![\w.+@%-])|{_PATH}", replacement, text)

    def _entry(self, parts: list[str]) -> tuple[int, Path] | None:
        """How many of a path's parts lead into it, and where to."""
        for count, path in enumerate(accumulate(parts[:DEEPEST_PATH], "{}/{}".format), start=1):
            if "\0" in path or not (path.startswith("/") or (count == 1 and not path)):
                return None
            if path and (real := _real(path)).is_relative_to(self.folder):
                return count, real.relative_to(self.folder)
            if path and not os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
                return None
        return None


def paths_by_line(text: str, variables: Mapping[str, str]) -> Iterator[tuple[int, str, str]]:
    """The absolute paths in an input, each with its line's number and the words before it."""
    for number, line in enumerate(text.split("\n"), start=1):
        for match in re.finditer(_PATH, code := re.split("[#!]", line[:LONGEST_LINE], maxsplit=1)[0]):
            if re.match(r"/\w", path := _expanded(match[0], variables).partition("\0")[0]):
                yield number, re.sub(r"\S*/\S*", "", code[: match.start()]), path


def _expanded(path: str, variables: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda name: variables.get(name[1] or name[2] or "HOME", "\0"), path.replace('"', ""))


def is_in_comment(text: str, place: int) -> bool:
    """A directive is one too."""
    return text.startswith("#", text.rfind("\n", 0, place) + 1)


def _real(path: str) -> Path:
    return Path(os.path.realpath(path.partition("\0")[0]))
