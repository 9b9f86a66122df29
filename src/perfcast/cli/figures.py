"""Saving figures in a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from perfcast.cli.output import say
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import atomic_write, check_writable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGE_FORMATS = ("png", "svg", "pdf")
DOTS_PER_INCH = 150


def prepare_folder(folder: Path, file_name: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PerfcastError(f"Cannot make the folder {folder}: {error.strerror}. Choose another place.") from error
    check_writable(folder / file_name)


def prepare_figures(folder: Path | None, image_format: str) -> None:
    """Fail before any work if the figures could not be saved."""
    if image_format not in IMAGE_FORMATS:
        raise unknown("figure format", image_format, IMAGE_FORMATS)
    if folder:
        prepare_folder(folder, f"figure.{image_format}")


def save_figures(figures: dict[str, "Figure"], folder: Path, image_format: str) -> None:
    for name, figure in figures.items():
        with atomic_write(path := folder / f"{name}.{image_format}") as file:
            figure.savefig(file, format=image_format, dpi=DOTS_PER_INCH)
        say(f"Saved {path}")
