"""The command line: wiring and terminal output only. Commands import NumPy and pandas when they run."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from perfcast.cli import advice, check, eta, fit, history, machine, pilot, proposal, report, run, show, studies, suggest
from perfcast.cli.messages import MESSAGES, answering
from perfcast.cli.options import with_option_groups
from perfcast.cli.output import discard_output, say
from perfcast.support import notes
from perfcast.support.errors import PerfcastError, PerfcastWarning
from perfcast.support.options import naming_flags
from perfcast.version import __version__

BAD_INPUT = 2
CLOSED_PIPE = 141  # as the shell reports a program that SIGPIPE ended

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Size a job": [pilot.pilot, fit.predict, advice.walltime, advice.best, advice.split, eta.eta],
    "Write a proposal": [proposal.scaling, proposal.budget, report.report],
    "Understand your runs": [show.show, fit.fit, check.check, history.history],
    "Measure more": [suggest.suggest, run.run, machine.machine],
    "Repeat the studies of two papers": [studies.compare, studies.surrogate],
}
# The others print their messages at once, since they may run for hours or are asked for the details.
QUESTIONS = {"predict", "walltime", "best", "split", "scaling", "budget", "report", "check", "suggest", "eta"}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, commands in COMMANDS.items():
            with formatter.section(job):
                formatter.write_dl([(own.__name__.ljust(width), str(own.__doc__).split("\n")[0]) for own in commands])


app = typer.Typer(
    cls=_ByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in chain(*COMMANDS.values()):
    flat = command if command is pilot.pilot else with_option_groups(command)
    app.command(
        no_args_is_help=command is not machine.machine, cls=pilot.WithCommand if command is pilot.pilot else None
    )(answering(flat) if command.__name__ in QUESTIONS else flat)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"perfcast {__version__}")
        raise typer.Exit


@app.callback()
def _perfcast(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Predict how long a run will take, and how far to trust the answer, from a few measured runs.

    Try it on the shipped example: perfcast predict example:lammps atoms=50000 cutoff=2.5 steps=1000 ranks=2
    """


def main(arguments: list[str] | None = None) -> None:
    # Login nodes are shared, and BLAS would start a thread on each of their cores.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imports make many objects and little garbage, and searching them for cycles took a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Python has None for a closed stream, and print would then mix the warnings into the results.
    sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a plain-ASCII terminal must not end the command
    notes.log.handlers = [MESSAGES]
    notes.log.setLevel(logging.DEBUG)
    with warnings.catch_warnings(), naming_flags():
        warnings.simplefilter("default", PerfcastWarning)
        warnings.showwarning = MESSAGES.show_warning
        try:
            try:
                app(arguments, prog_name="perfcast")
            except SystemExit as stop:
                if stop.code == 1 and isinstance(stop.__context__, BrokenPipeError):
                    raise stop.__context__ from None  # Typer exits with 1 for it, which here means a regression
                raise
            finally:
                sys.stdout.flush()
        except PerfcastError as error:
            say(f"error: {error}")
            sys.exit(BAD_INPUT)
        except MemoryError:
            say("error: out of memory. Use fewer runs or points, or a compute node; `ulimit -v` shows your limit.")
            sys.exit(BAD_INPUT)
        except OSError as error:
            discard_output(1)
            if isinstance(error, BrokenPipeError):
                sys.exit(CLOSED_PIPE)
            say(f"error: {error.strerror or error}: {error.filename or 'the output is incomplete'}.")
            sys.exit(BAD_INPUT)
