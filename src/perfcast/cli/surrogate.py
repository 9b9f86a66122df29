"""`perfcast surrogate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfcast.cli.inputs import check_output, read_dataset
from perfcast.cli.options import (
    DataArgument,
    DeviceOption,
    FigureFormatOption,
    FiguresOption,
    Format,
    FormatOption,
    Meaning,
    Reading,
    SeedOption,
    with_option_groups,
)
from perfcast.cli.output import print_json, print_lines, print_table, say, say_lines, working
from perfcast.cli.progress import progress
from perfcast.errors import PerfcastError, unknown
from perfcast.files import check_writable
from perfcast.report.static import IMAGE_FORMATS

if TYPE_CHECKING:
    from perfcast.studies.surrogate import Surrogate


@with_option_groups
def surrogate(
    data: DataArgument,
    meaning: Meaning,
    reading: Reading,
    max_degree: Annotated[int, typer.Option(metavar="N", help="The highest total degree to try.")] = 13,
    basis: Annotated[
        str, typer.Option(metavar="legendre|monomial", help="The paper's monomials lose digits at high degrees.")
    ] = "legendre",
    models: Annotated[int, typer.Option(metavar="N", help="The size of the ensemble.")] = 100,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the chosen polynomial here.")
    ] = None,
    figures: FiguresOption = None,
    figure_format: FigureFormatOption = "png",
    axes: Annotated[str | None, typer.Option(metavar="A,B", help="The parameters that the surfaces span.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Which polynomial degree, from how many samples? (Bogale et al.)"""
    from perfcast.studies.surrogate.protocol import study_dataset
    from perfcast.studies.surrogate.surfaces import choose_axes

    check_output(output, data)
    if figure_format not in IMAGE_FORMATS:
        raise unknown("figure format", figure_format, IMAGE_FORMATS)
    if axes and not figures:
        raise PerfcastError("--axes chooses what the figures show. Add --figures DIR.")
    dataset = read_dataset(data, reading, meaning)
    choose_axes(dataset.schema, axes)  # a mistyped name must not wait for the study
    if figures:
        _prepare_folder(figures)
    with progress("Validating") as report:
        study = study_dataset(dataset, max_degree, basis, models, seed, device, report)
    _print_study(study, format)
    if output:
        with working("Fitting"):
            study.fit().save(output)
        say(f"Saved {output}")
    if figures:
        from perfcast.report.surrogate_figures import save_surrogate_figures

        for path in save_surrogate_figures(study, figures, figure_format, axes):
            say(f"Saved {path}")


def _prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PerfcastError(f"Cannot use {folder} for figures: {error.strerror}. Name a folder.") from error
    check_writable(folder / "surrogate")


def _print_study(study: "Surrogate", format: Format) -> None:
    from perfcast.studies.surrogate.result import describe_surrogate

    if format is Format.JSON:
        print_json(study.to_dict())
    elif format is Format.CSV:
        say_lines(describe_surrogate(study))
        print_table(study.tidy(), format)
    else:
        print_lines(describe_surrogate(study))
        print("\nError by degree")
        print_table(study.degrees, format)
        print("\nThe best polynomial (sbm) and the best kNN")
        print_table(study.comparison, format)
