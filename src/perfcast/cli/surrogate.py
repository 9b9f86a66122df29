"""`perfcast surrogate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli.figures import Drawing, ReportOption
from perfcast.cli.inputs import read_runs
from perfcast.cli.options import (
    Columns,
    DataArgument,
    DeviceOption,
    Format,
    FormatOption,
    Reading,
    SeedOption,
    with_option_groups,
)
from perfcast.cli.output import print_json, print_lines, print_table, progress, say, say_lines, working
from perfcast.support.errors import PerfcastError
from perfcast.support.files import check_output


@dataclass(frozen=True)
class SurrogateFlags:
    """Arguments of `perfcast.surrogate`."""

    max_degree: Annotated[int, typer.Option(metavar="N", help="The highest total degree to try.")] = 13
    basis: Annotated[
        str, typer.Option(metavar="legendre|monomial", help="The paper's monomials lose digits at high degrees.")
    ] = "legendre"
    models: Annotated[int, typer.Option(metavar="N", help="The size of the ensemble.")] = 100
    seed: SeedOption = 0
    device: DeviceOption = "auto"
    axes: Annotated[str | None, typer.Option(metavar="A,B", help="The parameters that the surfaces span.")] = None


@with_option_groups
def surrogate(
    data: DataArgument,
    studying: SurrogateFlags,
    columns: Columns,
    reading: Reading,
    drawing: Drawing,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the chosen polynomial here.")
    ] = None,
    report: ReportOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Which polynomial degree, from how many samples? (Bogale et al.)"""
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
