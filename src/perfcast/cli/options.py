"""Flags that several commands share, declared once so that they mean the same everywhere."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


DataArgument = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="Files, folders or globs of runs; - reads standard input.")
]
PointsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="MODEL NAME=VALUES...",
        help="A model file or data, then values: ranks=512, ranks=512,1024, size=1M:4M:1M or ranks=2:1024:x2.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
LevelOption = Annotated[float, typer.Option(help="The probability that one new run lands in the interval.")]

SeedOption = Annotated[int, typer.Option(metavar="N", help="The same data and seed give the same result.")]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="Where PyTorch computes: auto, cpu, cuda or cuda:N.")]
JobsOption = Annotated[int | None, typer.Option("--jobs", "-j", metavar="N", help="How many cores to use.")]


def flag(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


SourceOption = Annotated[list[str] | None, flag("MODEL|DATA", "Start from another machine. Repeat for several.")]
MachinesOption = Annotated[
    list[str] | None,
    typer.Option("--machine", metavar="[LABEL=]SPEC", help="Where the runs were made: a file, or '2x EPYC 7742'."),
]
OnOption = Annotated[str | None, flag("SPEC", "Answer for another machine: a file, or a name such as 'H100 SXM'.")]
CostOption = Annotated[str | None, flag("EXPRESSION", "The site's own cost of a run: 'nodes * 128 * hours'.")]
ConstraintOption = Annotated[list[str] | None, flag("CONDITION", "What a configuration must meet. Repeatable.")]
WeakOption = Annotated[
    bool | None,
    typer.Option("--weak/--strong", help="Whether the problem grew with the processes.", show_default=False),
]
AnyCombinationOption = Annotated[bool, typer.Option("--any-combination", help="Also combinations that the runs avoid.")]


@dataclass(frozen=True)
class Reading:
    """The arguments of `perfcast.read`."""

    input_format: Annotated[str | None, flag("NAME", "The files' format, or a TOML file that describes it.")] = None
    regex: Annotated[list[str] | None, flag("PATTERN", r"Read any log: 'took (?P<time>\S+)'. Repeatable.")] = None
    path_pattern: Annotated[str | None, flag("PATTERN", "Parameters in the path: 'p{ranks}_n{size}/out'.")] = None
    exclusive: Annotated[bool, typer.Option("--exclusive", help="A region's time without its inner regions'.")] = False
    reduce: Annotated[str, typer.Option(metavar="max|mean|min|sum", help="One time from a profile's ranks.")] = "max"
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Skip and list the files that cannot be read.")] = False
    delimiter: Annotated[str | None, flag("CHAR", "What separates the cells of a text table.")] = None
    decimal: Annotated[str | None, flag("CHAR", "The decimal mark: . or ,")] = None
    header_row: Annotated[int | None, flag("LINE", "The line that holds the column names.")] = None
    columns: Annotated[str | None, flag("A,B", "Column names for a file that has none.")] = None
    sheet: Annotated[str | None, flag("NAME", "The sheet of a workbook.")] = None
    encoding: Annotated[str | None, flag("NAME", "The text encoding, if it is not recognised.")] = None
    clock: Annotated[str | None, flag("mm:ss|hh:mm", "What a duration such as 12:30 means.")] = None


@dataclass(frozen=True)
class Columns:
    """What overrides perfcast's understanding of a table."""

    target: Annotated[str | None, flag("COLUMN", "The measurement to predict.")] = None
    params: Annotated[str | None, flag("A,B", "The columns to predict it from.")] = None
    categorical: Annotated[str | None, flag("A,B", "Numeric columns that name choices, not amounts.")] = None
    unit: Annotated[str | None, flag("UNIT", "The target's unit, where the data gives none.")] = None
    where: Annotated[list[str] | None, flag("CONDITION", "Use only the runs that meet it: 'ranks <= 128'.")] = None
    region: Annotated[list[str] | None, flag("GLOB", "The regions of a profile to model: 'MPI_*'.")] = None
    roles: Annotated[
        list[str] | None,
        typer.Option("--role", metavar="NAME=ROLE", help="A column's role: L=edge, nt=steps. Repeatable."),
    ] = None
    wide: Annotated[str | None, flag("NAME[=A,B]", "Stack a column for each value of the parameter NAME.")] = None
    long: Annotated[bool, typer.Option("--long", help="Each row is one run: stack no columns.")] = False


@dataclass(frozen=True)
class Grouping:
    by: Annotated[str | None, flag("COLUMN", "Fit a model for each region, kernel or other group.")] = None
    jobs: JobsOption = None


@dataclass(frozen=True)
class Fitting:
    method: Annotated[str, typer.Option(metavar="NAME", help="The prediction method.")] = "auto"
    formula: Annotated[str | None, flag("TEXT", "Fit your own model: 'a + b * size / ranks'.")] = None
    source: SourceOption = None
    machines: MachinesOption = None
    seed: SeedOption = 0
    device: DeviceOption = "auto"


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass argument as a flag, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    flat = [parameter for name, parameter in own.items() if name not in groups]
    for group in groups.values():
        flat += [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def regrouped(**flags: Any) -> None:
        built = {name: group(**{f.name: flags.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**built, **flags)

    regrouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouped
