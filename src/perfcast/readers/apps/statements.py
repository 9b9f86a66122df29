"""What a log states before its work begins, whatever the program: `LHFCALC = T`, `-pme gpu`, `pair_style eam`.

Each word or number is a statement, known by the words around it. Left out are the kinds that also differ between true
repeats: dates, hosts, seeds, paths and whatever was measured.
"""

import re
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath
from typing import NamedTuple

from perfcast.readers.input_file import unpacked_name

LONGEST_HEAD = 1 << 20  # characters
LONGEST_LINE = 300  # a longer one is data, or a compiler's flags
CHOSEN_DIGITS = 3  # significant ones; people choose round numbers, and powers of two
LARGEST_COUNT = 10_000  # with a label it need not be round, as that of electrons; seeds are larger
COMMAND_TOKENS = 4  # a line of so few is a command or a label with its value, and no sentence
NAMED_WORDS = 3
PRESENT = "yes"

_SIGNS = ("=", ":")
_TOKEN = re.compile(r"(?:[^\s=:;,()\[\]|'\"]|(?<=\S):(?=\S))+|[=:]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d{1,3})?")
_FLAG = re.compile(r"--?[A-Za-z][\w-]*")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_LETTERS = re.compile(r"(?<![\d.])[A-Za-z]")
_FILLERS = {"a", "an", "the", "of", "to", "in", "on", "for", "is", "are", "will", "be", "and", "with", "this"}
_PATH = re.compile(r"^(?:~|\.{0,2})/|/$|\w\.[A-Za-z]\w*$")
_DATE = re.compile(
    r"\d:[ \d]\d:[ \d]\d|\b\d\d?:\d\d\b|\b\d{4}([-/.])\d\d\1\d\d|\b\d\d?([-/.])\d\d?\2\d{4}"
    r"|(?:\d|\b)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?[ -]*\d"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    re.IGNORECASE,
)
# These two search the words before a value, in lower case with a space between them.
_INCIDENTAL = re.compile(
    r"\bhost|seed|random|\b(?:rng|p?id|jobid|job|date|today|user|path|folder|title|cwd|pwd)\b|(?:dir|directory|file)\b"
    r"|\btime\b(?! ?step)|\b(?:wall|took|elapsed|memory|ram|residual|error|converged|achieved|final|initial)\b"
    r"|\b(?:replica|repeat|repetition|trial|attempt)\b|\b(?:energy|etot|enthalpy)\b(?! cut)"
)
_PLACE = re.compile(r"\b(?:on|at|by|from|node|nodes|nodelist|machine|(?:node|processor|run) ?name)$")
_MEASURED_UNIT = re.compile(r"[mu]?s|secs?|seconds|[kmg]i?b(?:ytes)?|%|.*/s(?:ec)?", re.IGNORECASE)


class Statement(NamedTuple):
    key: tuple[str, ...]  # the same in every log that states it
    value: str
    name: str  # for a column
    is_labelled: bool = False  # as in `name = value`, `-name value` and `name value`


def packed_head(text: str, file: str) -> bytes:
    """The text before the work begins, which is kept for thousands of logs and seldom needed."""
    # A program that is told what to call its files repeats that name without an ending. `gpu` may mean something else.
    if len(stem := PurePath(unpacked_name(file)).stem) > len("gpu"):
        text = text.replace(f" {stem} ", " ./ ").replace(f" {stem}\n", " ./\n")
    return zlib.compress(text[:LONGEST_HEAD].encode(errors="replace"), 1)


def lines_of(head: bytes) -> list[str]:
    """Without rows of numbers."""
    lines = zlib.decompress(head).decode().split("\n")
    return [line for line in lines if len(line) <= LONGEST_LINE and _LETTERS.search(line)]


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def statements_in(line: str) -> Iterator[Statement]:
    """For each part of the line: that it is there at all, and then its values."""
    if _DATE.search(line):
        return
    for part in _parts(_TOKEN.findall(line)):
        before = list(accumulate((_words([token]) for token in part), initial=list[str]()))
        places = [place for place, token in enumerate(part) if token not in _SIGNS and before[place]]
        chosen = [place for place in places if _is_chosen(part, place, " ".join(before[place]))]
        # What differs between repeats must not hide the rest of its line.
        masked = ["#" if _is_variable(part, place, place in chosen) else own for place, own in enumerate(part)]
        is_plain = chosen == places and re.fullmatch(r"[\W_]*[A-Za-z][A-Za-z_-]*|\W+|\d{1,3}", part[0])
        if is_plain and before[-1] and not _INCIDENTAL.search(" ".join(before[-1])):
            yield Statement(("", *masked), PRESENT, "_".join(_telling(part)[: NAMED_WORDS + 1]))
        yield from (_statement(masked, place, part[place]) for place in chosen)


def _parts(tokens: list[str]) -> Iterator[list[str]]:
    """One begins at each flag, and at each label after the first."""
    part: list[str] = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        is_label = following in _SIGNS and _WORD.match(token) and any(own in _SIGNS for own in part[:-1])
        if part and part[-1] not in _SIGNS and (is_label or _FLAG.fullmatch(token)):
            yield part
            part = []
        part.append(token)
    if part:
        yield part


def _statement(part: list[str], place: int, value: str) -> Statement:
    before, after = part[:place], part[place + 1 :]
    key = tuple(before)
    if signs := [at for at, token in enumerate(before) if token in _SIGNS]:
        label = _telling(before[: signs[-1]]) or _telling(before)
        return Statement(key, value, "_".join(label[-NAMED_WORDS:]), is_labelled=True)
    if len(part) <= COMMAND_TOKENS or "_" in part[0] or _FLAG.fullmatch(part[0]):
        return Statement(key, value, "_".join(_telling(before)[: NAMED_WORDS + 1]), is_labelled=True)
    # Two sentences may begin alike, so the next word counts too. It also says what a number counts.
    counted = _telling(after[:2]) if is_number(value) and after and after[0] not in _FILLERS else []
    following = after[0].removesuffix("s") if after else ""
    return Statement((*key, "", following), value, "_".join(counted or _telling(before)[-NAMED_WORDS:]))


def _is_chosen(part: list[str], place: int, before: str) -> bool:
    token = part[place]
    if _INCIDENTAL.search(before):
        return False
    if number := _NUMBER.fullmatch(token):
        digits = number[1].replace(".", "").strip("0")
        is_count = part[place - 1] in _SIGNS and float(number[1]) % 1 == 0 and float(number[1]) < LARGEST_COUNT
        is_round = len(digits) <= CHOSEN_DIGITS or (number[1].isdigit() and int(number[1]).bit_count() == 1)
        return (is_round or is_count) and not any(map(_MEASURED_UNIT.fullmatch, part[place + 1 : place + 2]))
    if _PATH.search(token) or not _WORD.search(token) or ":" in token:
        return False
    # A host is called alpha or nid0012. A choice is called GPU or PBE0, or has a label, as fp32 would.
    if not re.search(r"\d", token):
        return token.isupper() or token in {*_FILLERS, "cpu", "gpu"} or not _PLACE.search(before)
    return not _PLACE.search(before) and (token.isupper() or part[place - 1] in _SIGNS)


def _is_variable(part: list[str], place: int, is_chosen: bool) -> bool:
    token, is_label = part[place], place == 0 or any(own in _SIGNS for own in part[place : place + 2])
    return is_number(token) or bool(_PATH.search(token)) or not (is_chosen or is_label)


def _words(tokens: list[str]) -> list[str]:
    return [word for token in tokens for word in _words_in(token)]


@lru_cache(maxsize=4096)
def _words_in(token: str) -> list[str]:
    return [] if is_number(token) or _PATH.search(token) else _WORD.findall(token.lower())


def _telling(tokens: list[str]) -> list[str]:
    return [word for word in _words(tokens) if word not in _FILLERS] or _words(tokens)
