"""A job script as a trial runs it: it submits nothing, and changes no file of the production run."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from perfcast.pilots.copying import FolderCopy
from perfcast.pilots.edits import Edit, edited
from perfcast.pilots.launches import is_own_program, is_working, launches_in, program_words, run_commands
from perfcast.pilots.places import is_in_comment, paths_by_line
from perfcast.pilots.shell import INSIDE, PRIVATE, UNKNOWN, ShellCommand, ShellScript, ShellWord, is_known, read_shell
from perfcast.pilots.watcher import MARK
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.options import option
from perfcast.support.text import listing

SUBMITTERS = ("sbatch", "salloc", "qsub", "qrerun", "bsub", "brequeue")
_SUBMITS = re.compile(
    rf"(?<![\w./$-])(?:/[\w./-]*/)?(?:{'|'.join(SUBMITTERS)}|scontrol[ \t]+(?:requeue\w*|update|release)|"
    r"flux[ \t]+(?:mini[ \t]+)?(?:batch|submit|alloc|bulksubmit)|"
    r"scancel|qdel|bkill|sendmail|mailx?(?=[ \t]+-))(?![\w./=-])"
)
_CHANGE_LAST = ("cp", "rsync", "scp", "ln", "install")  # of their arguments
_CHANGE_ALL = ("mv", "rm", "rmdir", "unlink", "touch", "truncate", "mkdir", "gzip", "gunzip", "bzip2", "xz", "zip")
_ONLY_COPY_OR_READ = (*_CHANGE_LAST, *_CHANGE_ALL, "tar", "cat", "tee", "source", ".", "module")
_OUTPUT_FLAG = re.compile(r"-+(?:[lgexcD]|screen|deffnm|cpo|error|chdir|wd(?:ir)?)")  # of launchers and known programs
# A flag, a key or a command of an input that says where to write, as in -o, --save_dir, outdir and write_data.
_WRITES = re.compile(
    r"(?<![a-z\d])(?:(?<=-)o$|out(?:put)?s?(?:dir|name|file|path)?|(?:dump|write|save|log|result|dcd|xst)s?(?:dir|file)?|"
    r"restartname|(?:checkpoint|ckpt|work|scratch|wfc)s?[-_]?dir|^restart|^(?:fix|print)\b.*\b(?:file|append))(?![a-z])",
    re.IGNORECASE,
)
_OF_THE_SYSTEM = re.compile(r"/(?:usr|opt|etc|bin|lib\w*|proc|sys|dev(?!/shm))(?:/|$)")


@dataclass(frozen=True)
class SafeScript:
    text: str  # with the same lines as the original
    notes: list[Note]


def made_safe(shell: ShellScript, environment: Mapping[str, str], copy: FolderCopy, trial: Path) -> SafeScript:
    """For the trial in this folder. `environment` is that with which the script was read."""
    guard, place = _Guard(shell, copy), copy.place_in(trial)
    changes = [change for command in shell.commands for change in guard.changes(command)]
    changes += [(Edit(match.span(), "true"), "submits, cancels or mails") for match in submissions(shell)]
    text = copy.original.relocated(edited(shell.text, [edit for edit, _ in changes]), place, shell.constants)
    moved = {name: copy.original.moved(value, place) for name, value in environment.items() if name != "HOME"}
    for command in read_shell(text, {**environment, **moved}).commands:
        if any(copy.original.holds(path) for word in command.all_words for path in _paths_in(word.text)):
            raise PerfcastError(
                f"line {command.line}: it names the original folder in a way that a trial cannot lead into its copy. "
                "Make the path relative."
            )
    lines: dict[str, dict[int, None]] = {}
    for edit, reason in changes:
        lines.setdefault(reason, {})[shell.text.count("\n", 0, edit.span[0]) + 1] = None
    notes = [
        f"Trials leave out what {reason}: line {listing(numbers, 5)}." for reason, numbers in lines.items() if reason
    ]
    return SafeScript(text, notes)


def shared_paths(shell: ShellScript, copy: FolderCopy, inputs: Mapping[Path, str]) -> list[str]:
    """What the script or its text inputs name outside the folder, and a trial could change. An output is refused."""
    found = []
    for file, text in inputs.items():
        for number, before, path in paths_by_line(text, shell.constants):
            if _is_exposed(path, copy):
                if _WRITES.search(before.strip()):
                    remedy = f"If the run only reads it, say so with {option('link', path)}."
                    raise PerfcastError(f"{file}, line {number}: {_would_write(path)} {remedy}")
                found.append(path)
    for command in shell.commands:
        words = program_words(command)
        is_told = is_working(command) and (words[0].name == "ln" or words[0].name not in _ONLY_COPY_OR_READ)
        given = [*(words[1:] if is_told else []), *(word for _, word in command.assigned if command.words)]
        found += [path for word in given for path in _paths_in(word.text) if is_known(path) and _is_exposed(path, copy)]
    return list(dict.fromkeys(found))


def _is_exposed(path: str, copy: FolderCopy) -> bool:
    real = Path(os.path.realpath(path.partition("\0")[0]))
    there = next(place for place in [real, *real.parents] if os.path.exists(place))  # noqa: PTH110 (long names)
    is_linked = any(real.is_relative_to(link.resolve()) for link in copy.links)
    is_ours = is_linked or copy.original.holds(path) or _OF_THE_SYSTEM.match(path)
    is_program = there.is_file() and os.access(there, os.X_OK)
    return not (is_ours or is_program) and there != there.parent and os.access(there, os.W_OK)


def submissions(shell: ShellScript) -> list[re.Match[str]]:
    """Also within quotes, as after `ssh` or `trap`, but not in comments."""
    return [one for one in _SUBMITS.finditer(shell.text) if not is_in_comment(shell.text, one.start())]


def only_submits(shell: ShellScript) -> bool:
    """Then a trial would end at once, and pass for a whole run."""
    programs = {program_words(command)[0].name for command in filter(is_working, shell.commands)}
    return (
        bool(submissions(shell))
        and programs <= {*SUBMITTERS, "flux", "module", "source", ".", "cp", "cat", "sed", "sleep"}
        and not launches_in(shell)
    )


def destination(command: ShellCommand) -> str | None:
    """Of `cd`. Without an argument it goes home."""
    words = program_words(command)
    if not words or words[0].text not in ("cd", "pushd"):
        return None
    return next((word.text for word in words[1:] if not re.fullmatch("-[LP-]", word.text)), UNKNOWN)


@dataclass
class _Guard:
    shell: ShellScript
    copy: FolderCopy

    def __post_init__(self) -> None:
        self.launches = {id(launch.command): launch for launch in launches_in(self.shell)}
        runs = run_commands(self.shell)
        is_placed = runs and not any(run.function or run.is_in_loop for run in runs)
        self.end_of_runs = runs[-1].words[-1].span[1] if is_placed else len(self.shell.text)

    def changes(self, command: ShellCommand) -> Iterator[tuple[Edit, str]]:
        words = program_words(command)
        name, paths = words[0].name if words else "", [word for word in words[1:] if not word.text.startswith("-")]
        for word in [*command.written, *(paths if name == "tee" else [])]:
            if self._is_shared(word.text):
                yield Edit(word.span, f'"${MARK}"/line-{command.line}.txt'), ""
        if name == "trap":
            yield Edit(words[0].span, "true"), "traps signals"
        elif any(self._is_shared(path) for path in _changed(name, words[1:], paths)):
            yield Edit(words[0].span, "true"), "may change files outside the folder"
        elif (folder := destination(command)) is not None and self._is_shared(folder, is_entered=True):
            if words[0].span[0] < self.end_of_runs:
                raise PerfcastError(
                    f"line {command.line}: it moves to {_shown(folder)}, where a trial could harm the production run. "
                    "Work in the script's folder, or in one whose name has the job's id."
                )
            yield Edit(words[0].span, "exit; true"), "follows a move to another folder"
        elif path := self._output_elsewhere(command):
            if words[0].span[0] < self.end_of_runs or not any(launch.known for launch in self.launches.values()):
                raise PerfcastError(f"line {command.line}: {_would_write(path)}")
            yield Edit(words[0].span, "true"), "may change files outside the folder"

    def _output_elsewhere(self, command: ShellCommand) -> str | None:
        """A program's argument that is a new path can only be an output."""
        launch = self.launches.get(id(command))
        programs = [*launch.program[:1], launch.known] if launch else program_words(command)[:1]
        for before, word in pairwise(command.words if is_working(command) else []):
            flag, equals, value = word.text.partition("=")
            flag, path = (flag, value) if equals else (before.text if before.text.startswith("-") else "", word.text)
            is_new = path.startswith("/") and is_known(path) and not os.path.lexists(path) and word not in programs
            is_named = _WRITES.search(flag) or (launch and _OUTPUT_FLAG.fullmatch(flag))
            is_output = is_named or (is_new and (launch or is_own_program(command)))
            if is_output and ("/" in path or is_known(path)) and self._is_shared(path):
                return path
        return None

    def _is_shared(self, path: str, is_entered: bool = False) -> bool:
        """Whether it may be other than the trial's own."""
        original = self.copy.original
        if PRIVATE in path or (path.startswith("/dev/") and not path.startswith("/dev/shm")):
            return False
        if path.startswith(UNKNOWN):
            return is_entered or "/" in path or not path.strip(UNKNOWN)
        if re.match(r"[^/]*:", path) or (path.startswith("/") and not original.holds(path)):
            return True
        whole = Path(
            os.path.normpath(original.folder / original.moved(path, original.folder).removeprefix(f"{INSIDE}/"))
        )
        return any(whole.is_relative_to(link) for link in self.copy.links)


def _changed(program: str, arguments: list[ShellWord], paths: list[ShellWord]) -> list[str]:
    """The paths that a common command may change."""
    flags = [word.text for word in arguments if word.text.startswith("-")]
    if program in _CHANGE_LAST and not any(re.match(r"-[a-z]*t$|--target|--remove-source", flag) for flag in flags):
        return [word.text for word in paths[-1:]]
    if program in _CHANGE_LAST + _CHANGE_ALL or (program == "find" and {"-delete", "-exec"} & set(flags)):
        return [word.text for word in paths] + [flag.partition("=")[2] for flag in flags if "=" in flag]
    if program == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", flag) for flag in flags):
        return [word.text for word in paths[1:]]
    if program == "tar" and arguments and re.fullmatch(r"-?[a-zA-Z]*[cru][a-zA-Z]*|--create", arguments[0].text):
        return [word.text for word in arguments[1:] if word in paths][:1]
    return []


def _paths_in(word: str) -> list[str]:
    return [path for path in {word, word.partition("=")[2]} if path.startswith("/")]


def _shown(path: str) -> str:
    return path if is_known(path) else "a folder that only the running job knows"


def _would_write(path: str) -> str:
    return (
        f"a trial would write to {_shown(path)}, which the production run may need. Name a place in the job's folder."
    )
