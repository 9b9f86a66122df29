"""`perfcast compare`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfcast
from perfcast.cli.figures import prepare_figures, prepare_folder, save_figures
from perfcast.cli.inputs import check_output, read_dataset, say_notes
from perfcast.cli.options import (
    DeviceOption,
    FigureFormatOption,
    FiguresOption,
    Format,
    FormatOption,
    JobsOption,
    Meaning,
    Reading,
    SeedOption,
    with_option_groups,
)
from perfcast.cli.output import print_table, say, say_lines, spreadsheet_safe
from perfcast.cli.progress import progress
from perfcast.support.errors import PerfcastError
from perfcast.support.files import atomic_write

if TYPE_CHECKING:
    from perfcast.studies.compare import Comparison
    from perfcast.studies.slurm import Slurm

JOURNAL_FILE = "journal.jsonl"


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@dataclass(frozen=True)
class Studying:
    """The fields of a study's `CompareOptions`."""

    study: Annotated[str, _option("NAME", "splits, size, time, transfer or extrapolation.")] = "splits"
    methods: Annotated[str | None, _option("A,B", "The methods to compare; by default all.")] = None
    features: Annotated[str | None, _option("on|off|both", "Add size/processes, 1/processes, log2 processes.")] = None
    size: Annotated[str | None, _option("COLUMN", "The problem size: a column, or 'nx*ny*nz'.")] = None
    processes: Annotated[str | None, _option("COLUMN", "The process count: a column, or 'px*py*pz'.")] = None
    splits: Annotated[int, _option("N", "How many random splits.")] = 10
    train_share: Annotated[float | None, _option("SHARE", "How much to train on: 0.2, or 0.01 for transfer.")] = None
    train_up_to: Annotated[float | None, _option("N", "Extrapolate from process counts up to this.")] = None
    max_rows: Annotated[int, _option("N", "Sample a larger data set down to this; 0 keeps every run.")] = 5000
    seed: SeedOption = 0
    device: DeviceOption = "auto"
    hardware: Annotated[str | None, _option("LABEL", "This machine's name in the results.")] = None


@dataclass(frozen=True)
class Workers:
    jobs: JobsOption = None
    dask: Annotated[str | None, _option("ADDRESS", "Run the fits on this Dask scheduler's workers.")] = None
    slurm_jobs: Annotated[int | None, _option("N", "Run the fits in this many Slurm jobs.")] = None
    slurm_cores: Annotated[int | None, _option("N", "Each job's cores; by default 1.")] = None
    slurm_memory: Annotated[str | None, _option("SIZE", "Each job's memory; by default 2GiB a core.")] = None
    slurm_time: Annotated[str | None, _option("HH:MM:SS", "Each job's time limit; by default an hour.")] = None
    slurm_partition: Annotated[str | None, _option("NAME", "The jobs' partition.")] = None
    slurm_account: Annotated[str | None, _option("NAME", "The account to charge.")] = None
    slurm_host: Annotated[str | None, _option("ADDRESS", "This machine, as the compute nodes reach it.")] = None

    def cluster(self) -> "str | Slurm | None":
        from perfcast.studies.slurm import Slurm

        flags = {name: value for name, value in asdict(self).items() if name.startswith("slurm_") and value is not None}
        if not flags:
            return self.dask
        if self.dask or self.slurm_jobs is None:
            raise PerfcastError("The --slurm flags start workers of their own: give --slurm-jobs N, and no --dask.")
        return Slurm(**{name.removeprefix("slurm_"): value for name, value in flags.items()})


@with_option_groups
def compare(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="A file, folder or quoted glob per data set.")],
    studying: Studying,
    workers: Workers,
    meaning: Meaning,
    reading: Reading,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Save the results here, and resume from here.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML page of the results.")] = None,
    figures: FiguresOption = None,
    figure_format: FigureFormatOption = "png",
    format: FormatOption = Format.TABLE,
    each_fit: Annotated[bool, typer.Option("--each-fit", help="Print a row per fit in place of the ranking.")] = False,
    merge: Annotated[bool, typer.Option("--merge", help="DATA are folders that -o wrote: combine them.")] = False,
) -> None:
    """Which method suits my data?"""
    from perfcast.studies.compare import Comparison
    from perfcast.studies.compare.results import RESULTS_FILE
    from perfcast.studies.compare.study import describe_failures

    prepare_figures(figures, figure_format)
    if output:
        prepare_folder(output, JOURNAL_FILE)
    check_output(report, data)
    if merge and (studying, workers, meaning, reading) != (Studying(), Workers(), Meaning(), Reading()):
        raise PerfcastError("--merge fits nothing, so it takes only -o, --report, --figures, --format and --each-fit.")
    check_output(output and output / RESULTS_FILE, data)
    comparison = Comparison.merge(data) if merge else _run_study(data, studying, workers, meaning, reading, output)
    for line in describe_failures(comparison):
        say(f"warning: {line}")
    if not (comparison.fits["status"] == "ok").any():
        raise PerfcastError("No fit succeeded, for the reasons above. Measure more runs, or change the study's flags.")
    if output:
        with atomic_write(output / RESULTS_FILE) as file:
            file.write(spreadsheet_safe(comparison.fits).to_csv(index=False).encode(errors="backslashreplace"))
        say(f"Saved {output / RESULTS_FILE}")
    print_table(comparison.fits if each_fit else comparison.ranking, format)
    if report:
        perfcast.write_report(comparison, report)
        say(f"Saved {report}")
    if figures:
        save_figures(perfcast.figures(comparison), figures, figure_format)


def _run_study(
    data: list[str], studying: Studying, workers: Workers, meaning: Meaning, reading: Reading, output: Path | None
) -> "Comparison":
    from perfcast.model.summary import describe_choices
    from perfcast.studies.compare.options import CompareOptions
    from perfcast.studies.compare.plan import TrialPlan
    from perfcast.studies.compare.study import by_name, carry_out
    from perfcast.studies.journal import StudyJournal

    design, cluster = CompareOptions(**asdict(studying)), workers.cluster()
    datasets = {name: read_dataset([str(path)], reading, meaning) for name, path in by_name(data).items()}
    plan = TrialPlan.of(datasets, design)
    for name, dataset in datasets.items():
        heading = [("Data set", name)] if len(datasets) > 1 else []
        say_lines(heading + describe_choices(dataset))
    say_notes(plan.notes)
    journal = StudyJournal(output / JOURNAL_FILE) if output else None
    if journal and journal.records:
        say(f"Resuming from {journal.path}")
    with progress("Fitting") as report:
        return carry_out(plan, workers.jobs, cluster, journal, report)
