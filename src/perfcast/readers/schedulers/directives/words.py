"""From the lines of directives to words and options, each of which keeps its place in the script."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from perfcast.readers.schedulers.directives.meaning import Directive, Meaning, Span
from perfcast.support.errors import PerfcastError

_PIECE = re.compile(r"""(?P<gap>\s+|#.*)|\\\r?\n|\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"|([^\s#\\'"]+)""")
_PIECE_OF_FLUX = re.compile(r"(?:'''|\"\"\")((?s:.*?))(?:'''|\"\"\")(?!\S)|" + _PIECE.pattern)


@dataclass(frozen=True)
class Word:
    text: str  # without quotes
    places: Sequence[int]  # in the script: of each character, and then of the word's end
    span: Span  # with its quotes; of an item in a list, with a separator

    @classmethod
    def from_text(cls, text: str) -> Self:
        """One that is in no script."""
        return cls(text, range(len(text) + 1), (0, len(text)))

    def __getitem__(self, part: slice) -> "Word":
        start, stop, _ = part.indices(len(self.text))
        end = self.places[stop - 1] + 1 if stop > start else self.places[start]
        return Word(self.text[start:stop], [*self.places[start:stop], end], (self.places[start], end))

    def partition(self, separator: str) -> tuple[str, "Word"]:
        before = self.text.partition(separator)[0]
        return before, self[len(before) + 1 :]

    def items(self, separator: str, whole: Span) -> list["Word"]:
        """`whole` is what goes with an item that is the only one."""
        spans = [match.span() for match in re.finditer(rf"""(?:"[^"]*"|'[^']*'|[^{separator}])+""", self.text)]
        if len(spans) == 1:
            return [replace(self[slice(*spans[0])], span=whole)]
        return [
            replace(self[start:stop], span=(self[start - 1 : stop] if start else self[: stop + 1]).span)
            for start, stop in spans
        ]


@dataclass(frozen=True)
class Option:
    name: str
    value: Word
    line: int
    span: Span
    part: int = 0

    def directive(self, meaning: Meaning, value: Word | None = None, text: str | None = None) -> Directive:
        """`value` is a piece of the option's value, and `text` what that stands for."""
        value = value or self.value
        if text is None:
            text = f"{self.name}={value.text}" if meaning is Meaning.RESOURCE else value.text
        return Directive(meaning, self.name, text, self.line, self.span, value[:].span, self.part)

    def items(self, separator: str) -> list["Option"]:
        return [replace(self, value=item, span=item.span) for item in self.value.items(separator, self.span)]

    def settings(self, separator: str) -> list["Option"]:
        """The NAME=VALUE items of its value."""
        pairs = ((item, *item.value.partition("=")) for item in self.items(separator))
        return [replace(item, name=name.strip(), value=value) for item, name, value in pairs]


Reading = Meaning | Callable[[Option], list[Directive]]
Line = tuple[int, list[Word]]  # its number, and its words


def meanings(names: Mapping[Reading, str]) -> dict[str, Reading]:
    return {name: reading for reading, words in names.items() for name in words.split()}


def read_option(option: Option, readings: Mapping[str, Reading]) -> list[Directive]:
    reading = readings.get(option.name, Meaning.RESOURCE)
    return [option.directive(reading)] if isinstance(reading, Meaning) else reading(option)


def split_words(text: str, span: Span, triple_quotes: bool = False) -> list[Word]:
    """As a shell would, up to a comment, but expanding nothing."""
    pattern, (at, stop) = _PIECE_OF_FLUX if triple_quotes else _PIECE, span
    words, start, places = [], at, list[int]()
    while start < stop:
        piece = pattern.match(text, at, stop)
        if at < stop and not piece:
            raise PerfcastError("a quote is not closed, or the line ends in a backslash. Correct it.")
        if not piece or piece["gap"]:
            if at > start:
                words.append(Word("".join(text[place] for place in places), [*places, at], (start, at)))
            start, places = piece.end() if piece else stop, []
        elif piece.lastindex:
            places += range(*piece.span(piece.lastindex))
        at = piece.end() if piece else stop
    return words


def options_in(
    lines: Sequence[Line], flags_of: Callable[[Word], list[tuple[str, Word | None]]], takes: Callable[[str, str], bool]
) -> Iterator[Option]:
    """`flags_of` gives a word's options, with any attached value. `takes` says whether one takes the next word."""
    rest = [(number, word) for number, words in reversed(lines) for word in reversed(words)]
    while rest:
        number, word = rest.pop()
        flags = flags_of(word)
        for place, (name, value) in enumerate(flags, start=1):
            span = word.span
            if value is None and place == len(flags) and rest and takes(name, rest[-1][1].text):
                value = rest.pop()[1]
                span = (span[0], value.span[1])
            if len(flags) > 1:  # as in -HN2, where the dash belongs to all
                span = word[place : place + 1].span if place < len(flags) else (word.places[place], span[1])
            yield Option(name, value or word[len(word.text) :], number, span)


@dataclass(frozen=True)
class Getopt:
    """The usual syntax: `--name=value`, `--name value`, `-n value`, `-nvalue` and `-abn value`."""

    readings: Mapping[str, Reading]
    letters: Mapping[str, str]  # the long name of each
    switches: frozenset[str]  # they take no following word

    def options(self, lines: Sequence[Line]) -> Iterator[Option]:
        return options_in(lines, self._flags_of, self._takes)

    def _takes(self, name: str, following: str) -> bool:
        return name not in self.switches and (name in self.readings or not following.startswith("-"))

    def _flags_of(self, word: Word) -> list[tuple[str, Word | None]]:
        if not word.text.startswith("-"):
            return [(word.text.lower(), word[len(word.text) :])]
        if word.text.startswith("--"):
            name, value = word[2:].partition("=")
            # Any abbreviation will do that fits one option.
            fitting = [whole for whole in self.readings if whole.startswith(name)]
            return [(fitting[0] if len(fitting) == 1 else name, value if "=" in word.text else None)]
        flags: list[tuple[str, Word | None]] = []
        for end, letter in enumerate(word.text[1:], start=2):
            name = self.letters.get(letter, letter)
            if name not in self.switches and end < len(word.text):
                return [*flags, (name, word[end:])]
            flags.append((name, None))
        return flags
