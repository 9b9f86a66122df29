"""What all Matplotlib figures share: colours, literal text, and saving without a display."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import PathLike, atomic_write, check_writable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGE_FORMATS = ("png", "svg", "pdf")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442"]


@contextmanager
def house_style() -> Iterator[None]:
    """Build figures within this. A `$` in the user's names stays a dollar sign."""
    from cycler import cycler
    from matplotlib import rc_context

    with rc_context(
        {
            "text.parse_math": False,
            "axes.formatter.use_mathtext": False,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 150,
        }
    ):
        yield


def prepare_figures(folder: Path | None, image_format: str) -> None:
    """Before any work: the figures can be saved."""
    if image_format not in IMAGE_FORMATS:
        raise unknown("figure format", image_format, IMAGE_FORMATS)
    if folder is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PerfcastError(f"Cannot use {folder} for figures: {error.strerror}. Name a folder.") from error
    check_writable(folder / f"figure.{image_format}")


def save_figures(figures: dict[str, "Figure"], folder: Path, image_format: str) -> list[Path]:
    paths = [folder / f"{name}.{image_format}" for name in figures]
    for figure, path in zip(figures.values(), paths, strict=True):
        save_figure(figure, path)
    return paths


def save_figure(figure: "Figure", path: PathLike) -> None:
    """In the format that the path's ending names."""
    image_format = Path(path).suffix.lstrip(".").lower()
    if image_format not in IMAGE_FORMATS:
        raise unknown("figure format", image_format, IMAGE_FORMATS)
    with house_style(), atomic_write(path) as file:
        figure.savefig(file, format=image_format)
