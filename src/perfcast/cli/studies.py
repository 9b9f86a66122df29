"""`perfcast compare` and `surrogate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import read_runs
from perfcast.cli.options import Columns, Format, Reading, flag
from perfcast.cli.output import (
    print_json,
    print_lines,
    print_table,
    progress,
    say,
    say_lines,
    spreadsheet_safe,
    working,
)
from perfcast.cli.report import Drawing, ReportOption, prepare_folder
from perfcast.support.errors import PerfcastError
from perfcast.support.files import atomic_write, check_output, distinct_names

JOURNAL_FILE, RESULTS_FILE = "journal.jsonl", "results.csv"


@dataclass(frozen=True)
class CompareFlags:
    """Arguments of `perfcast.compare`."""

    study: Annotated[str, typer.Option(metavar="NAME", help="splits, size, time, transfer or extrapolation.")] = (
        "splits"
    )
    methods: Annotated[str | None, flag("A,B", "The methods to compare; by default all.")] = None
    features: Annotated[str | None, flag("on|off|both", "Add size/processes, 1/processes, log2 processes.")] = None
    size: Annotated[str | None, flag("COLUMN", "The problem size: a column, or 'nx*ny*nz'.")] = None
    processes: Annotated[str | None, flag("COLUMN", "The process count: a column, or 'px*py*pz'.")] = None
    splits: Annotated[int, typer.Option(metavar="N", help="How many random splits.")] = 10
    train_share: Annotated[float | None, flag("SHARE", "How much to train on: 0.2, or 0.01 for transfer.")] = None
    train_up_to: Annotated[float | None, flag("N", "Extrapolate from process counts up to this.")] = None
    max_rows: Annotated[
        int, typer.Option(metavar="N", help="Sample a larger data set down to this; 0 keeps every run.")
    ] = 5000
    seed: options.SeedOption = 0
    device: options.DeviceOption = "auto"
    hardware: Annotated[str | None, flag("LABEL", "This machine's name in the results.")] = None


@dataclass(frozen=True)
class Workers:
    jobs: options.JobsOption = None
    dask: Annotated[str | None, flag("ADDRESS", "Run the fits on this Dask scheduler's workers.")] = None
    slurm_jobs: Annotated[int | None, flag("N", "Run the fits in this many Slurm jobs.")] = None
    slurm_cores: Annotated[int | None, flag("N", "Each job's cores; by default 1.")] = None
    slurm_memory: Annotated[str | None, flag("SIZE", "Each job's memory; by default 2GiB a core.")] = None
    slurm_time: Annotated[str | None, flag("HH:MM:SS", "Each job's time limit; by default an hour.")] = None
    slurm_partition: Annotated[str | None, flag("NAME", "The jobs' partition.")] = None
    slurm_account: Annotated[str | None, flag("NAME", "The account to charge.")] = None
    slurm_host: Annotated[str | None, flag("ADDRESS", "This machine, as the compute nodes reach it.")] = None

    def cluster(self) -> "str | perfcast.Slurm | None":
        flags = {name: value for name, value in asdict(self).items() if name.startswith("slurm_") and value is not None}
        if not flags:
            return self.dask
        if self.dask or self.slurm_jobs is None:
            raise PerfcastError("The --slurm flags start workers of their own: give --slurm-jobs N, and no --dask.")
        return perfcast.Slurm(**{name.removeprefix("slurm_"): value for name, value in flags.items()})


def compare(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="A file, folder or quoted glob per data set.")],
    studying: CompareFlags,
    workers: Workers,
    columns: Columns,
    reading: Reading,
    drawing: Drawing,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Save the results here, and resume from here.")
    ] = None,
    report: ReportOption = None,
    format: options.FormatOption = Format.TABLE,
    each_fit: Annotated[bool, typer.Option("--each-fit", help="Print a row per fit in place of the ranking.")] = False,
    merge: Annotated[bool, typer.Option("--merge", help="DATA are folders that -o wrote: combine them.")] = False,
) -> None:
    """Compare prediction methods on your data, as Malakar et al. did."""
    drawing.prepare()
    if output:
        prepare_folder(output, JOURNAL_FILE)
    check_output(report, data)
    check_output(results := output and output / RESULTS_FILE, data)
    if merge:
        if (studying, workers, columns, reading) != (CompareFlags(), Workers(), Columns(), Reading()):
            flags = "-o, --report, --figures, --format and --each-fit"
            raise PerfcastError(f"--merge fits nothing, so it takes only {flags}.")
        comparison = perfcast.Comparison.merge(data)
        for caution in comparison.cautions:
            say(f"warning: {caution}")
    else:
        cluster, journal, tables = workers.cluster(), output and output / JOURNAL_FILE, {}
        for name, path in zip(distinct_names(data), data, strict=True):
            tables[name] = read_runs([path], reading)
            heading = [("Data set", name)] if len(data) > 1 else []
            say_lines(heading + perfcast.describe(tables[name], **asdict(columns)).describe())
        with progress("Fitting") as advance:
            keywords = asdict(columns) | asdict(studying)
            comparison = perfcast.compare(
                tables, **keywords, jobs=workers.jobs, dask=cluster, journal=journal, progress=advance
            )
    if not (comparison.fits["status"] == "ok").any():
        raise PerfcastError("No fit succeeded, for the reasons above. Measure more runs, or change the study's flags.")
    if results:
        with atomic_write(results) as file:
            file.write(spreadsheet_safe(comparison.fits).to_csv(index=False).encode(errors="backslashreplace"))
        say(f"Saved {results}")
    print_table(comparison.fits if each_fit else comparison.ranking, format)
    drawing.save(comparison, report)


@dataclass(frozen=True)
class SurrogateFlags:
    """Arguments of `perfcast.surrogate`."""

    max_degree: Annotated[int, typer.Option(metavar="N", help="The highest total degree to try.")] = 13
    basis: Annotated[
        str, typer.Option(metavar="legendre|monomial", help="The paper's monomials lose digits at high degrees.")
    ] = "legendre"
    models: Annotated[int, typer.Option(metavar="N", help="The size of the ensemble.")] = 100
    seed: options.SeedOption = 0
    device: options.DeviceOption = "auto"
    axes: Annotated[str | None, flag("A,B", "The parameters that the surfaces span.")] = None


def surrogate(
    data: options.DataArgument,
    studying: SurrogateFlags,
    columns: Columns,
    reading: Reading,
    drawing: Drawing,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the chosen polynomial here.")
    ] = None,
    report: ReportOption = None,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Find a polynomial's degree and the samples it needs, as Bogale et al. did."""
    if studying.axes and not (drawing.figures or report):
        raise PerfcastError("--axes chooses what the figures show. Add --figures DIR or --report FILE.")
    check_output(output, data)
    check_output(report, data)
    drawing.prepare()
    runs = read_runs(data, reading)
    with progress("Validating") as advance:
        study = perfcast.surrogate(runs, **asdict(columns), **asdict(studying), progress=advance)
    _print_study(study, format)
    if output:
        with working("Fitting"):
            study.fit().save(output)
        say(f"Saved {output}")
    drawing.save(study, report)


def _print_study(study: "perfcast.Surrogate", format: Format) -> None:
    if format is Format.JSON:
        print_json(study.to_dict())
    elif format is Format.CSV:
        say_lines(study.describe())
        print_table(study.tidy(), format)
    else:
        print_lines(study.describe())
        print("\nError by degree")
        print_table(study.degrees, format)
        print("\nThe best polynomial (sbm) and the best kNN")
        print_table(study.comparison, format)
