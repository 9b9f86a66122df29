"""Parameters that only a file's path records, as in `runs/p{ranks}_n{size}/out.txt`."""

import os
import re
from pathlib import Path

from perfcast.support.errors import PerfcastError

_FIELD = r"\{[A-Za-z_][A-Za-z0-9_]*\}"
_PIECE = re.compile(rf"({_FIELD}|\*\*/|\*|\?)")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
# A number where one fits, so that `{size}.{repeat}` and `{cutoff}.log` split as meant.
_VALUE = r"\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|[^/]+?"
_NOT_MID_WORD = r"(?:(?<![a-z])|(?![a-z]))"  # p{ranks} is not in "profile"
MOST_PIECES = 24  # fields and wildcards


class PathPattern:
    """It matches the end of a path, or the end of one of the folders on it."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = _PIECE.split(os.path.normpath(text))
        # Wider than the pattern, so that a misspelt name is seen and can be mentioned.
        parts = os.path.normpath(text).replace("[", "[[]").split("/")
        self.glob = "/".join(re.sub(rf"{_FIELD}(?:.*{_FIELD})?", "*", part) for part in parts)
        self.names: list[str] = []
        if not self.has_fields(text) or len(pieces) > 2 * MOST_PIECES + 1:
            raise PerfcastError(
                f"The path pattern {text!r} needs 1 to {MOST_PIECES} fields and wildcards, as in p{{ranks}}/out.txt."
            )
        body = "".join(map(self._as_regex, pieces))
        self._regex = re.compile(rf"(?:.*/)?{body}(?:/.*)?")

    @staticmethod
    def has_fields(text: str) -> bool:
        return bool(re.search(_FIELD, text))

    def values(self, file: str) -> dict[str, str] | None:
        match = self._regex.fullmatch(os.path.normpath(file)) or self._regex.fullmatch(str(Path(file).absolute()))
        return match.groupdict() if match else None

    def _as_regex(self, piece: str) -> str:
        if not re.fullmatch(_FIELD, piece):
            return _WILDCARDS.get(piece) or re.escape(piece)
        if (name := piece[1:-1]) in self.names:
            return f"(?P={name})"
        self.names.append(name)
        return f"{_NOT_MID_WORD}(?P<{name}>{_VALUE})"
