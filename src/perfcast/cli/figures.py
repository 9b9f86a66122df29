"""Saving a report and figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import perfcast
from perfcast.cli.output import say, working
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import atomic_write, check_writable

IMAGE_FORMATS = ("png", "svg", "pdf")
DOTS_PER_INCH = 150

ReportOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML page of the results.")]


@dataclass(frozen=True)
class Drawing:
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the figures to this folder.")] = None
    figure_format: Annotated[str, typer.Option(metavar="png|svg|pdf", help="The figures' format.")] = "png"

    def prepare(self) -> None:
        """Fail before any work if the figures could not be saved."""
        if self.figure_format not in IMAGE_FORMATS:
            raise unknown("figure format", self.figure_format, IMAGE_FORMATS)
        if self.figures:
            prepare_folder(self.figures, f"figure.{self.figure_format}")

    def save(self, subject: Any, page: Path | None, values: list[str] | None = None, title: str | None = None) -> None:
        """The page and the figures, whichever were asked for."""
        if page:
            with working("Drawing"):
                perfcast.write_report(subject, page, values, title=title)
            say(f"Saved {page}")
        if self.figures:
            for name, figure in perfcast.figures(subject, values).items():
                with atomic_write(path := self.figures / f"{name}.{self.figure_format}") as file:
                    figure.savefig(file, format=self.figure_format, dpi=DOTS_PER_INCH)
                say(f"Saved {path}")


def prepare_folder(folder: Path, file_name: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PerfcastError(f"Cannot make the folder {folder}: {error.strerror}. Choose another place.") from error
    check_writable(folder / file_name)
