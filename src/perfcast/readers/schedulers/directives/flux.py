"""The options of `flux batch`. A slot counts as a rank."""

from collections.abc import Iterator, Sequence

from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.schedulers.directives.words import Getopt, Line, Option, meanings

# fmt: off
READINGS = meanings({
    Meaning.JOB_NAME: "job-name", Meaning.ACCOUNT: "bank", Meaning.PARTITION: "queue", Meaning.TIME: "time-limit",
    Meaning.SIGNAL: "signal", Meaning.NODES: "nodes", Meaning.RANKS: "nslots", Meaning.THREADS: "cores-per-slot",
    Meaning.GPUS_PER_RANK: "gpus-per-slot", Meaning.RESOURCE: "requires setattr conf",
    Meaning.DEPENDENCY: "dependency", Meaning.OUTPUT: "output error dump", Meaning.INPUT: "input add-file",
    Meaning.FOLDER: "cwd", Meaning.START: "begin-time urgency dry-run", Meaning.ENVIRONMENT: "env env-remove env-file",
    Meaning.OTHER: "broker-opts debug exclusive flags label-io quiet rlimit setopt unbuffered wrap",
})
_LETTERS = {
    "B": "bank", "c": "cores-per-slot", "g": "gpus-per-slot", "l": "label-io", "n": "nslots", "N": "nodes",
    "o": "setopt", "q": "queue", "S": "setattr", "t": "time-limit", "u": "unbuffered", "x": "exclusive",
}
# fmt: on
_SWITCHES = frozenset(["debug", "dry-run", "dump", "exclusive", "label-io", "quiet", "unbuffered", "wrap"])
_SYNTAX = Getopt(READINGS, _LETTERS, _SWITCHES)


def options(lines: Sequence[Line]) -> Iterator[Option]:
    return _SYNTAX.options(lines)
