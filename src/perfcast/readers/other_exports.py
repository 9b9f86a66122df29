"""Output of known tools that no reader takes, and the export that works."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers import bjobs, qstat
from perfcast.support.errors import PerfcastError


class OtherExport(NamedTuple):
    what: str
    pattern: str | bytes  # text is searched for in the file's sample, and bytes are matched at its start
    remedy: str
    may_be_table: bool = False  # then the plain table is tried first

    def matches(self, file: InputFile) -> bool:
        if isinstance(self.pattern, bytes):
            return bool(re.match(self.pattern, file.content))
        return bool(re.search(self.pattern, file.sample, re.MULTILINE))

    def refusal(self, file: InputFile) -> PerfcastError:
        return file.error(f"this is {self.what}. {self.remedy}")


_HYPERFINE = "Run hyperfine with --export-json FILE."
OTHER_EXPORTS = (
    OtherExport(
        "Google Benchmark's console output",
        r"^Benchmark +Time +CPU +Iterations\b",
        "Run it with --benchmark_format=json, which gives the arguments as parameters.",
        may_be_table=True,
    ),
    OtherExport("hyperfine's console output", r"^  Time \((?:mean ± σ|abs ≡)\): ", _HYPERFINE),  # noqa: RUF001
    OtherExport("hyperfine's AsciiDoc export", r"^\|===\n\| Command \n\| Mean \[", _HYPERFINE),
    OtherExport(
        "a table of hyperfine's, without the parameters",
        r"^\| Command +\| +Mean \[\S+\] \| +Min \[\S+\] \| +Max \[\S+\] \|",
        _HYPERFINE,
        may_be_table=True,
    ),
    OtherExport(
        "ReFrame's console output",
        r"^\[ReFrame Setup\]$|^\[={10}\] Running \d+ check",
        "Give its perflogs folder, or what --report-file writes.",
    ),
    OtherExport(
        "what `jube run` prints",
        r"^>>>> Benchmark information and further useful commands:",
        "Give what `jube result -a FOLDER -s csv` prints.",
    ),
    OtherExport(
        "JUBE's XML",
        r"\A(?:<\?xml[^>]*>\s*)?<(?:jube|analyse|workpackages)[ >]",
        "Give what `jube result -a FOLDER -s csv` prints.",
    ),
    OtherExport(
        "Caliper's output, without its call tree or the run's metadata",
        r'\A\[\s*\{[^{}]*"[\w#]*time(?:\.inclusive)?\.duration(?:\.ns)?"\s*:|^Path +.*time(?:\.inclusive)?\.duration',
        "Profile with CALI_CONFIG=spot, or query with FORMAT json-split.",
        may_be_table=True,
    ),
    OtherExport("the output of scorep-score", r"^Estimated aggregate size of event trace:", "Give profile.cubex."),
    OtherExport(
        "an OTF2 trace", rb"(?s).{0,3}OTF2\x00", "Give the profile.cubex that SCOREP_ENABLE_PROFILING=true writes."
    ),
    OtherExport("a Cube 3 profile", r'\A(?:<\?xml[^>]*>\s*)?<cube version="3', "Convert it with cube3to4."),
    OtherExport(
        "an experiment of Extra-P 3",
        rb"(?s).{0,8}EXTRAP_EXPERIMENT",
        "Convert it with `extrap --extra-p-3 FILE --save-experiment NEW.extra-p`.",
    ),
    OtherExport(
        "what Extra-P prints", r"^Callpath: .*\n\tMetric: ", "Give its input, or what --save-experiment writes."
    ),
    OtherExport(
        "qstat's short list, which does not say whether a job failed",
        r"^Job (?:id|ID) +(?:Name +User +Time Use|Username +Queue +Jobname) ",
        f"Run: {qstat.COMMAND}",
    ),
    OtherExport(
        "what qstat says of jobs that have not ended", r"\A\s*Job Id: \S+\n +Job_Name = ", f"Run: {qstat.COMMAND}"
    ),
    OtherExport("Torque's XML", r"\A(?:<\?xml[^>]*>\s*)?<Data><Job><Job_Id>", "Give what qstat -f prints, without -x."),
    OtherExport(
        "a list of bjobs without the run times of jobs that have ended",
        r"^JOBID +USER +STAT +QUEUE +FROM_HOST |\A\s*Job <\d+(?:\[\d+\])?>, ",
        f"Run: {bjobs.COMMAND}",
    ),
    OtherExport("a LaTeX table", r"^\s*\\begin\{(?:tabular|longtable)", "Write it as CSV or Markdown.", True),
    OtherExport(
        "an SQLite database", rb"SQLite format 3\x00", "Export a table with `sqlite3 -header -csv FILE QUERY`."
    ),
)


def other_export(file: InputFile) -> OtherExport | None:
    return next((export for export in OTHER_EXPORTS if export.matches(file)), None)


@contextmanager
def naming_other_exports(file: InputFile) -> Iterator[None]:
    """Around the reading of a plain table. A user who describes the table or names its format is believed."""
    export = None if file.options.describes_a_table or file.options.input_format else other_export(file)
    if export is None:
        yield
        return
    if not export.may_be_table:
        raise export.refusal(file)
    try:
        yield
    except PerfcastError as error:
        raise export.refusal(file) from error
    file.notes.append(f"This is {export.what}, so it was read as a plain table. {export.remedy}")
