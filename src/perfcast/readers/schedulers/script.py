"""A batch script for Slurm, PBS, LSF or Flux, read as its scheduler reads it. The script is never run."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers.directives import flux, lsf, pbs, slurm
from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.directives.request import Request, request_of
from perfcast.readers.schedulers.directives.words import Line, Option, read_option, split_words
from perfcast.support.errors import PerfcastError, located
from perfcast.support.files import PathLike, expand_home
from perfcast.support.notes import Note
from perfcast.support.schedulers import Scheduler

LARGEST_SCRIPT = 4 << 20  # bytes; Slurm's own default max_script_size
MOST_DIRECTIVE_CHARACTERS = 100_000  # in all; each keeps its place in the script
USUAL_SIGNAL_TIME = 60  # seconds before the limit, where --signal gives none
EARLY_SIGNAL = 60  # seconds by which Slurm may send it sooner than asked

SLURM, PBS, LSF, FLUX = Scheduler
_OPTIONS = {SLURM: slurm.options, PBS: pbs.options, LSF: lsf.options, FLUX: flux.options}
_READINGS = {SLURM: slurm.READINGS, PBS: pbs.READINGS, LSF: lsf.READINGS, FLUX: flux.READINGS}
_MARKS = {SLURM: "#SBATCH", PBS: "#PBS", LSF: "#BSUB", FLUX: "flux:"}
_LINES = {
    SLURM: r"(#)SBATCH(?=[ \t-])(.*)",
    PBS: r"[ \t]*(#)PBS(?=[ \t-])((?:\\\r?\n|.)*)",  # qsub skips blanks, and joins a line that ends in a backslash
    LSF: r"(#)[ \t]*BSUB(?=[ \t-])(.*)",
    FLUX: r"([^\w\n]*)(?:flux|FLUX):(?=[ \t]*(?:[-#]|$))(.*(?:(?<='''|\"\"\")\n(?s:.*?):[ \t]*(?:'''|\"\"\"))?)",
}


@dataclass(frozen=True)
class Script(Request):
    path: str
    scheduler: Scheduler
    text: str  # encoded as UTF-8 with surrogateescape, it is the file byte for byte
    directives: list[Directive]  # in the order of the text
    job_name: str
    account: str | None
    partition: str | None  # perhaps several, with commas
    qos: str | None  # likewise
    clusters: str | None
    time_limit: float | None
    time_min: float  # the scheduler refuses a shorter limit
    signal_time: float  # the most seconds before the limit at which the job is told to stop
    notes: list[Note]


def read_script(path: PathLike, scheduler: Scheduler | None = None, usual: Scheduler = SLURM) -> Script:
    """By default its directives say which scheduler it is for. `usual` decides where it has none, or several kinds."""
    file = _load(os.fsdecode(path))
    return script_in(file.content.decode(errors="surrogateescape"), file.name, scheduler, usual)


def script_in(text: str, name: str, scheduler: Scheduler | None = None, usual: Scheduler = SLURM) -> Script:
    file = InputFile(name, b"")
    found = {dialect: matches for dialect in Scheduler if (matches := _matches(file, text, dialect))}
    scheduler = scheduler or (usual if usual in found else next(iter(found), usual))
    options = _options_for(file, text, scheduler, found)
    for variable, option in slurm.overrides(os.environ).items() if scheduler is SLURM else ():
        options.append((SLURM, option))
        file.notes.append(f"Took the {option.name} from {variable}, which overrides the script.")
    directives = _directives(file, options, scheduler)
    in_force = [one for one in directives if one.in_force]
    # A heterogeneous job has the name, the partition and the time of its first component.
    last = {one.meaning: one for one in sorted(in_force, key=lambda one: -one.part)}
    values = {meaning: one.value for meaning, one in last.items()}

    def seconds(meaning: Meaning) -> float | None:
        return _seconds(file, last[meaning], scheduler) if meaning in last else None

    with located(file.name):
        request = request_of(in_force, scheduler)
    return Script(
        **vars(request),
        path=file.name,
        scheduler=scheduler,
        text=text,
        directives=sorted((one for one in directives if one.line), key=lambda one: one.span[0]),
        job_name=values.get(Meaning.JOB_NAME) or Path(file.name).name,
        account=values.get(Meaning.ACCOUNT),
        partition=values.get(Meaning.PARTITION) or None,
        qos=values.get(Meaning.QOS),
        clusters=values.get(Meaning.CLUSTERS),
        time_limit=seconds(Meaning.TIME),
        time_min=seconds(Meaning.TIME_MIN) or 0.0,
        signal_time=_signal_time(file, last[Meaning.SIGNAL], scheduler) if Meaning.SIGNAL in last else 0.0,
        notes=file.notes,
    )


def _load(name: str) -> InputFile:
    try:
        with Path(expand_home(name)).open("rb") as stream:
            file = InputFile(name, stream.read(LARGEST_SCRIPT + 1))
    except (OSError, ValueError, RuntimeError) as error:
        raise PerfcastError(f"Cannot read {name}: {getattr(error, 'strerror', error)}. Check the name.") from error
    if len(file.content) > LARGEST_SCRIPT:
        raise file.error(f"it is larger than {LARGEST_SCRIPT >> 20} MiB, which sbatch refuses. Name a batch script.")
    if b"\0" in file.content[:100]:
        raise file.error("it is binary or UTF-16, which no scheduler reads. Save the script as UTF-8.")
    return file


def _matches(file: InputFile, text: str, dialect: Scheduler) -> dict[int, re.Match[str]]:
    """The directives up to the first command, by line. The groups are the mark of a comment, and the options."""
    matches, number, at, characters = dict[int, re.Match[str]](), 1, 0, 0
    for match in re.finditer(rf"^\ufeff?{_LINES[dialect]}", text, re.MULTILINE):
        number, at = number + text.count("\n", at, match.start()), match.start()
        matches[number] = match
        if (characters := characters + len(match[0])) > MOST_DIRECTIVE_CHARACTERS:
            problem = f"its {_MARKS[dialect]} lines have over {MOST_DIRECTIVE_CHARACTERS:,} characters"
            raise file.error(f"{problem}. Name a batch script.")
    # Flux takes directives in any language's comments, and starts at the first of them.
    at = next(iter(matches.values())).start() if matches and dialect is FLUX else 0
    at += len(text.partition("\n")[0]) if dialect is PBS and text.startswith(":") else 0  # qsub skips it, like #!
    late: list[int] = []
    for number, match in matches.items():
        between = (line.strip(" \t\r\ufeff") for line in text[at : match.start()].split("\n"))
        if late or any(line and not line.startswith(match[1].strip()) for line in between):
            late.append(number)
        at = match.end()
    file.note_skipped(f"{_MARKS[dialect]} after the first command, where no scheduler reads it", late)
    return dict(list(matches.items())[: len(matches) - len(late)])


def _options_for(
    file: InputFile, text: str, scheduler: Scheduler, found: dict[Scheduler, dict[int, re.Match[str]]]
) -> list[tuple[Scheduler, Option]]:
    """Those that this scheduler reads, each with its dialect. The later dialect overrides the earlier."""

    def options(dialect: Scheduler) -> list[tuple[Scheduler, Option]]:
        lines: list[Line] = []
        for number, match in found.get(dialect, {}).items():
            with located(f"{file.name}, line {number}"):
                lines.append((number, split_words(text, match.span(2), triple_quotes=dialect is FLUX)))
        return [(dialect, option) for option in _OPTIONS[dialect](lines)]

    read, dialects = options(scheduler), [scheduler]
    if scheduler is SLURM and "SBATCH_IGNORE_PBS" not in os.environ and all(o.name != "ignore-pbs" for _, o in read):
        # sbatch translates the first of these that it finds, from the lines that start with its mark.
        for other in (LSF, PBS):
            if own := {n: match for n, match in found.get(other, {}).items() if match[0].startswith(_MARKS[other])}:
                found = found | {other: own}
                file.notes += [f"The {_MARKS[other]} lines override the #SBATCH ones, as for sbatch."] if read else []
                read, dialects = read + options(other), [SLURM, other]
                break
    if others := " and ".join(_MARKS[dialect] for dialect in found if dialect not in dialects):
        if not found.keys() & dialects:
            raise file.error(f"it has {others} lines, and none for {scheduler}. Write those, or name its scheduler.")
        file.notes.append(f"Read the script for {scheduler}, and so skipped its {others} lines.")
    return read


def _directives(file: InputFile, options: Sequence[tuple[Scheduler, Option]], scheduler: Scheduler) -> list[Directive]:
    """Of an option that is repeated the last counts, but qsub keeps the first of a resource."""
    chosen: dict[tuple[Scheduler, int, str], Option] = {}
    for dialect, option in options:
        earlier = chosen.setdefault(key := (dialect, option.part, option.name), option)
        if (
            scheduler is LSF
            and option.name in ("J", "n", "nnodes", "q", "W")
            and earlier.value.text != option.value.text
        ):
            raise file.error(f"-{option.name} is also on line {earlier.line}. Keep one.", f"line {option.line}")
        if not (scheduler is PBS and pbs.is_resource(option)):
            chosen[key] = option
    found = []
    for dialect, option in options:
        in_force = chosen[dialect, option.part, option.name] is option or (dialect, option.name) == (LSF, "R")
        found += [(dialect, replace(one, in_force=in_force)) for one in read_option(option, _READINGS[dialect])]
    translated = {one.meaning for dialect, one in found if dialect is not scheduler} - {Meaning.RESOURCE}
    overridden = {one for dialect, one in found if dialect is scheduler and one.line and one.meaning in translated}
    return [replace(one, in_force=False) if one in overridden else one for _, one in found]


def _seconds(file: InputFile, directive: Directive, dialect: Scheduler) -> float | None:
    if (seconds := dialect.read_time(directive.value)) is None:
        problem = f"{dialect} cannot read the time {directive.value!r:.40}. Write it as {dialect.time_text(129600)}."
        raise file.error(problem, f"line {directive.line}" if directive.line else None)
    return seconds if seconds < math.inf else None


def _signal_time(file: InputFile, signal: Directive, scheduler: Scheduler) -> float:
    """LSF gives a time, and the others SIGNAL@TIME, where a bare number is seconds."""
    if scheduler is LSF:
        return _seconds(file, signal, LSF) or 0.0
    time = signal.value.partition("@")[2] or str(USUAL_SIGNAL_TIME)
    seconds = _seconds(file, replace(signal, value=f"{time}s" if time[-1].isdigit() else time), FLUX) or 0.0
    return seconds + (EARLY_SIGNAL if scheduler is SLURM else 0)
