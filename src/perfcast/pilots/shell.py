"""The commands of a shell script, with as much of each word as is known before it runs. Nothing is executed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from perfcast.readers.schedulers.directives.meaning import Span
from perfcast.support.errors import PerfcastError
from perfcast.support.files import expand_home

LARGEST_SHELL_SCRIPT = 256 << 10  # characters
MOST_COMMANDS, DEEPEST_NESTING = 2000, 40
LONGEST_VALUE, MOST_CHARACTERS = 4096, 1 << 20  # of a variable that is followed; of all the words once expanded

# Each stands in a word for text that only the running job knows.
UNKNOWN = "\ue000"
INSIDE = "\ue001"  # the working folder, or a name in it
PRIVATE = "\ue002"  # different in every job, as its id is
SIZED = "\ue003"  # follows the job's size
MARKS = UNKNOWN + INSIDE + PRIVATE + SIZED

_BLANK = re.compile(r"(?:[ \t\r]|\\\r?\n)+|#.*")
_REDIRECTION = re.compile(r"\d*(<<<|<<-?|&>>?|>[>|&]?|<[>&]?)(?!\()")
_OPERATOR = re.compile(r";;&?|;&|&&|\|[|&]?|[;&\n()]")
_PLAIN = re.compile(r"[^ \t\r\n;&|()<>'\"`$\\}]+|}")
_HOME = re.compile(r"~[\w.-]*(?![^/\s;&|)])", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*|[\d$?#@*!-]", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=", re.ASCII)
_QUOTED = re.compile(r"'([^']*)'|\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_DECLARING = ("export", "local", "declare", "readonly", "typeset")
_OPENING = {"if": "fi", "case": "esac", "for": "done", "select": "done", "while": "done", "until": "done", "{": "}"}
_NAMING = ("date", "basename", "hostname", "seq", "whoami", "printf")  # they print no path of their own
_LOCATING = ("pwd", "dirname", "readlink", "realpath", "cd", "ls")


class _Letter(NamedTuple):
    sign: str
    place: int = -1  # in the script, where it is written out there
    splits: bool = False  # a blank of an unquoted expansion


_Value = list[_Letter]


@dataclass(frozen=True)
class ShellWord:
    text: str  # without quotes, and expanded
    places: tuple[int, ...]
    span: Span  # of the word that expanded to it

    def __getitem__(self, part: slice) -> "ShellWord":
        return ShellWord(self.text[part], self.places[part], self.span)

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def origin(self) -> Span | None:
        """Where this very text stands, which may be in the assignment of a variable."""
        first = self.places[0] if self.places else -1
        is_whole = first >= 0 and self.places == tuple(range(first, first + len(self.places)))
        return (first, first + len(self.places)) if is_whole else None


@dataclass
class ShellCommand:
    words: list[ShellWord] = field(default_factory=list)
    assigned: list[tuple[str, ShellWord]] = field(default_factory=list)
    written: list[ShellWord] = field(default_factory=list)  # by redirection
    read: list[ShellWord] = field(default_factory=list)
    line: int = 0
    branches: dict[int, int] = field(default_factory=dict)  # of each `if` or `case` round it, the branch that it is in
    is_in_loop: bool = False
    function: str | None = None

    @property
    def all_words(self) -> list[ShellWord]:
        return [*self.words, *self.written, *self.read, *(word for _, word in self.assigned)]

    def excludes(self, other: "ShellCommand") -> bool:
        return any(other.branches.get(block, branch) != branch for block, branch in self.branches.items())


@dataclass(frozen=True)
class ShellScript:
    text: str
    commands: list[ShellCommand]
    constants: dict[str, str]  # the variables that only ever have one value, those of the environment too


def read_shell(text: str, environment: Mapping[str, str]) -> ShellScript:
    if len(text) > LARGEST_SHELL_SCRIPT:
        raise PerfcastError(f"it is larger than {LARGEST_SHELL_SCRIPT >> 10} KiB. Move its inputs into files.")
    reader = _ShellReader(text, environment)
    reader.commands_until(None)
    constants = {name: min(values) for name, values in reader.history.items() if len(values) == 1}
    inherited = {name: value for name, value in environment.items() if name not in reader.history}
    return ShellScript(text, reader.commands, inherited | constants)


def is_known(text: str) -> bool:
    return not any(mark in text for mark in MARKS)


def known_start(text: str) -> str:
    return re.split(f"[{MARKS}]", text, maxsplit=1)[0]


def _letters(text: str, start: int | None = None) -> _Value:
    return [_Letter(sign, -1 if start is None else start + place) for place, sign in enumerate(text)]


def _text(value: _Value) -> str:
    return "".join(letter.sign for letter in value)


def _any_of(texts: Iterable[str]) -> _Value:
    """What is known of a value that is one of these, or is made from them."""
    texts = [text for text in texts if text]
    if any(SIZED in text for text in texts):
        return _letters(SIZED)
    if texts and all(PRIVATE in text for text in texts):
        return _letters(PRIVATE)
    return _letters(UNKNOWN if any(text.startswith(("/", UNKNOWN, PRIVATE)) for text in texts) else INSIDE)


@dataclass
class _Block:
    end: str
    start: int
    before: dict[str, _Value]
    function: str | None
    after_branches: list[dict[str, _Value]] = field(default_factory=list)


@dataclass
class _ShellReader:
    text: str
    environment: Mapping[str, str]
    at: int = 0
    commands: list[ShellCommand] = field(default_factory=list)
    variables: dict[str, _Value] = field(default_factory=dict)
    history: dict[str, set[str]] = field(default_factory=dict)
    blocks: list[_Block] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)  # the last line of each here-document that follows this line
    depth: int = 0
    characters: int = 0
    function: str | None = None  # whose body comes next
    is_at_pattern: bool = False  # of a `case`

    def commands_until(self, closing: str | None) -> None:
        brackets, operator = 0, ";"
        while self.at < len(self.text):
            command = self._command(closing, is_conditional=operator in ("&&", "||"))
            if closing == "`" and self.text.startswith("`", self.at):
                self.at += 1
                return
            operator = self._take(_OPERATOR) or ""
            if self.is_at_pattern and operator != "\n":
                self.is_at_pattern = operator != ")"
            elif operator == "(" and command.words and self._take(re.compile(r"[ \t]*\)")):
                self.function = self.commands.pop().words[-1].text
            elif operator == ")" and not brackets and closing == ")":
                return
            elif operator in ("(", ")"):
                brackets = max(brackets + (1 if operator == "(" else -1), 0)
            elif operator in (";;", ";;&", ";&"):
                self._next_branch()
                self.is_at_pattern = True
            elif operator == "\n":
                self._skip_documents()
        if closing:
            raise self._error(f"a {closing} is missing")

    def _command(self, closing: str | None, is_conditional: bool) -> ShellCommand:
        command, keyword = ShellCommand(), ""
        while self.at < len(self.text) and not (closing == "`" and self.text[self.at] == "`"):
            if self._take(_BLANK):
                continue
            start, is_test = self.at, bool(command.words) and command.words[0].text == "[["
            if self.text.startswith("((", start):
                self._skip_brackets("(", ")")
            elif sign := self._take(_REDIRECTION):
                self._take(_BLANK)
                if not is_test:
                    self._redirect(command, sign.lstrip("0123456789"), closing)
            elif _OPERATOR.match(self.text, start):
                break
            elif (match := _ASSIGNMENT.match(self.text, start)) and _may_assign(command):
                self.at = match.end()
                value = (self._value_of(match[1]) or []) * len(match[2]) + self._word(closing)
                command.assigned.append((match[1], self._finished(value, start)))
                self._assign(match[1], value, is_conditional)
            else:
                value = self._word(closing)
                if not (command.words or keyword) and self._is_keyword(raw := self.text[start : self.at]):
                    keyword = raw if raw in ("for", "select", "case", "function") else ""
                elif keyword == "function":
                    self.function, keyword = _text(value), ""
                elif keyword == "case" and _text(value) == "in":
                    self.is_at_pattern, keyword = True, ""
                elif not self.is_at_pattern:
                    pieces = (list(piece) for splits, piece in groupby(value, lambda one: one.splits) if not splits)
                    command.words += [self._finished(piece, start) for piece in pieces]
        if keyword in ("for", "select") and command.words:
            values = [word.text for word in command.words[2:]] or [UNKNOWN]
            self._assign(command.words[0].text, _any_of(values), False)
        if keyword:
            command.words = []
        if command.all_words:
            self._add(command)
        return command

    def _add(self, command: ShellCommand) -> None:
        if len(self.commands) >= MOST_COMMANDS:
            raise self._error(f"it has over {MOST_COMMANDS:,} commands")
        command.line = self.text.count("\n", 0, min(word.span[0] for word in command.all_words)) + 1
        command.branches = {block.start: len(block.after_branches) for block in self.blocks}
        command.is_in_loop = any(block.end == "done" for block in self.blocks)
        command.function = next((block.function for block in self.blocks if block.function), None)
        self.commands.append(command)
        if command.words and command.words[0].text in ("read", "unset"):
            for word in command.words[1:]:
                self._assign(word.text, _letters(UNKNOWN), False)

    def _is_keyword(self, word: str) -> bool:
        if word in _OPENING:
            if len(self.blocks) >= DEEPEST_NESTING:
                raise self._error(f"it nests over {DEEPEST_NESTING} blocks")
            self.blocks.append(_Block(_OPENING[word], self.at, dict(self.variables), self.function))
            self.function = None
        elif word in ("elif", "else"):
            self._next_branch()
        elif self.blocks and word == self.blocks[-1].end:
            block, self.is_at_pattern = self.blocks.pop(), False
            if word != "}" or block.function:
                self._merge([*(block.after_branches or [block.before]), self.variables])
        else:
            return word in ("then", "do", "!", "function")
        return True

    def _next_branch(self) -> None:
        if self.blocks:
            self.blocks[-1].after_branches.append(self.variables)
            self.variables = dict(self.blocks[-1].before)

    def _merge(self, states: list[dict[str, _Value]]) -> None:
        for name in {name for state in states for name in state}:
            values = list({id(state[name]): state[name] for state in states if name in state}.values())
            self.variables[name] = values[0] if len(values) == 1 else _any_of(map(_text, values))

    def _assign(self, name: str, value: _Value, is_conditional: bool) -> None:
        if len(self.history) >= MOST_COMMANDS:
            raise self._error(f"it has over {MOST_COMMANDS:,} variables")
        self.history.setdefault(name, set()).add(_text(value))
        earlier = self._value_of(name) if is_conditional else None
        is_followed = len(value) <= LONGEST_VALUE and earlier is None
        self.variables[name] = value if is_followed else _any_of(map(_text, [value, earlier or []]))

    def _value_of(self, name: str) -> _Value | None:
        if name in self.variables:
            return self.variables[name]
        return _letters(self.environment[name][:LONGEST_VALUE]) if name in self.environment else None

    def _redirect(self, command: ShellCommand, sign: str, closing: str | None) -> None:
        start = self.at
        word = self._finished(self._word(closing), start)
        if sign in ("<<", "<<-"):
            self.documents.append(re.sub(r"""['"\\]""", "", self.text[start : self.at]))
        elif sign == "<":
            command.read.append(word)
        elif ">" in sign and not (sign == ">&" and re.fullmatch(r"\d+|-", word.text)):
            command.written.append(word)

    def _skip_documents(self) -> None:
        for last in self.documents:
            end = re.compile(rf"^\t*{re.escape(last)}\r?$", re.MULTILINE).search(self.text, self.at)
            self.at = end.end() if end else len(self.text)
        self.documents = []

    def _word(self, closing: str | None, ends: str = "") -> _Value:
        """`ends` is the quote or the brace that ends it, within which blanks and operators are text."""
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise self._error(f"it nests over {DEEPEST_NESTING} quotes and expansions")
        value, text, first = _Value(), self.text, self.at
        if not ends and (tilde := self._take(_HOME)):
            home = self._value_of("HOME") if tilde == "~" else _letters(expand_home(tilde).replace(tilde, UNKNOWN))
            value = list(home or _letters(UNKNOWN))
        while (sign := text[self.at : self.at + 1]) and sign != ends and not (sign == "`" == closing):
            if len(value) > MOST_CHARACTERS:
                raise self._error(f"its words expand to over {MOST_CHARACTERS:,} characters")
            start = self.at
            if sign == "\\":
                escaped, self.at = text[start + 1 : start + 2], start + 2
                value += _letters(escaped.strip("\n"), start + 1)
            elif ends != '"' and (quoted := _QUOTED.match(text, start)):
                value += _letters(quoted[quoted.lastindex or 1], quoted.start(quoted.lastindex or 1))
                self.at = quoted.end()
            elif sign == '"':
                self.at += 1
                value += self._word(None, '"')
            elif sign in "$`" or (not ends and text.startswith(("<(", ">("), start)):
                is_split = ends != '"' or bool(re.match(r"\$\{\w+\[@", text[start : start + 80]))
                value += [one._replace(splits=is_split and one.sign.isspace()) for one in self._expansion()]
            elif not ends and sign == "(" and start == first and text[start - 1] == "=":
                self.at += 1
                value += self._word(closing, ")")
            elif sign == "'" and ends != '"':
                raise self._error("a quote is not closed")
            elif plain := self._take(_PLAIN):
                value += _letters(plain, start)
            elif ends:
                value, self.at = value + _letters(sign, start), start + 1
            else:
                break
        if ends and sign != ends:
            self.at = first
            raise self._error(f"a {ends} is missing")
        self.at, self.depth = self.at + len(ends), self.depth - 1
        return value

    def _expansion(self) -> _Value:
        start = self.at
        if self.text.startswith("$((", start):
            self.at += 1
            names = re.findall(r"[A-Za-z_]\w*", self._skip_brackets("(", ")"))
            return _any_of([INSIDE, *(SIZED for name in set(names) if SIZED in _text(self._value_of(name) or []))])
        if self.text.startswith(("$(", "<(", ">(", "`"), start):
            self.at, known = start + (1 if self.text[start] == "`" else 2), len(self.commands)
            self.commands_until("`" if self.text[start] == "`" else ")")
            return _output_of(self.commands[known:])
        self.at += 1
        if not self.text.startswith("{", self.at):
            name = self._take(_NAME)
            return _letters("$", start) if name is None else self._or_unknown(self._value_of(name))
        self.at += 1
        value = self._value_of(self._take(_NAME) or "")
        self._take(re.compile(r"\[[@*0]\]"))
        default, rest = self._take(re.compile(":?[-=]")), self._word(None, "}")
        if default:
            return value or rest
        is_changed = bool(rest) and not _text(rest).startswith((":?", "?"))
        return _any_of([_text(self._or_unknown(value))]) if is_changed else self._or_unknown(value)

    @staticmethod
    def _or_unknown(value: _Value | None) -> _Value:
        return _letters(UNKNOWN) if value is None else value

    def _skip_brackets(self, opening: str, closing: str) -> str:
        start, depth = self.at, 0
        for bracket in re.compile(f"[{opening}{closing}]").finditer(self.text, start):
            if not (depth := depth + (1 if bracket[0] == opening else -1)):
                self.at = bracket.end()
                return self.text[start : self.at]
        raise self._error(f"a {closing} is missing")

    def _finished(self, value: _Value, start: int) -> ShellWord:
        self.characters += len(value)
        if self.characters > MOST_CHARACTERS:
            raise self._error(f"its words expand to over {MOST_CHARACTERS:,} characters")
        return ShellWord(_text(value), tuple(letter.place for letter in value), (start, self.at))

    def _take(self, pattern: re.Pattern[str]) -> str | None:
        if not (match := pattern.match(self.text, self.at)):
            return None
        self.at = match.end()
        return match[0]

    def _error(self, problem: str) -> PerfcastError:
        line = self.text.count("\n", 0, self.at) + 1
        return PerfcastError(f"line {line}: {problem}. Correct or simplify the script; `bash -n` checks it.")


def _may_assign(command: ShellCommand) -> bool:
    return not command.words or command.words[0].text in (*_DECLARING, "env")


def _output_of(commands: list[ShellCommand]) -> _Value:
    programs = {command.words[0].name for command in commands if command.words}
    texts = [word.text for command in commands for word in [*command.words[1:], *command.read]]
    if programs & {"nproc", "flux"} or any(SIZED in text for text in texts):
        return _letters(SIZED)
    if "mktemp" in programs:
        return _letters(PRIVATE)
    if programs <= set(_NAMING):
        return _letters(INSIDE)
    return _any_of(texts) if programs <= set(_LOCATING) else _letters(UNKNOWN)
