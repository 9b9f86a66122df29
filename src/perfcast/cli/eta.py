"""`perfcast eta`."""

import json
import sys
from datetime import timedelta
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.options import Format, flag
from perfcast.cli.output import cell_text, print_facts, print_lines
from perfcast.support.text import format_percent

if TYPE_CHECKING:
    import pandas as pd


def eta(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A running job's log, or a table of steps and time.")],
    steps: Annotated[str | None, flag("N", "All the steps that the run will do, if its log does not say.")] = None,
    limit: Annotated[str | None, flag("DURATION", "The job's time limit: 24h.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Print a line for each new estimate, to the end.")] = False,
    regex: Annotated[list[str] | None, flag("PATTERN", r"Read any log: '(?P<step>\d+) (?P<elapsed>\S+)'.")] = None,
    input_format: Annotated[str | None, flag("NAME", "The log's format, or a TOML file that describes it.")] = None,
    level: options.LevelOption = 0.9,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """When will this running job end?"""
    printed = count()

    def print_line(estimate: "pd.Series[Any]") -> None:
        if format is Format.JSON:
            print(json.dumps(estimate.to_dict()))
        elif format is Format.CSV:
            print(estimate.to_frame().T.to_csv(index=False, header=not next(printed), lineterminator="\n"), end="")
        else:
            print("; ".join(f"{heading.lower()} {text}" for heading, text in _lines(estimate, level)))
        sys.stdout.flush()

    estimate = perfcast.eta(
        log,
        steps,
        limit=limit,
        level=level,
        regex=regex,
        input_format=input_format,
        follow=print_line if follow else None,
    )
    if follow:
        return
    if format is Format.TABLE:
        print_lines(_lines(estimate, level))
    else:
        print_facts({str(key): value for key, value in estimate.items()}, format)


def _lines(estimate: "pd.Series[Any]", level: float) -> list[tuple[str, str]]:
    interval = (
        f" ({format_percent(level)} interval: {duration_text(estimate['low'])} to {duration_text(estimate['high'])})"
    )
    lines = [
        ("Step", f"{estimate['step']:,} of {estimate['steps']:,}"),
        ("Elapsed", duration_text(estimate["elapsed"])),
        ("Remaining", duration_text(estimate["remaining"])),
        ("Total", duration_text(estimate["total"]) + (interval if estimate["remaining"] else "")),
    ]
    if estimate["remaining"] and "ends" in estimate.attrs:
        lines.append(("Ends", f"{estimate.attrs['ends']:%Y-%m-%d %H:%M}"))
    if "limit" in estimate:
        verdict = "within it" if estimate["within_limit"] else "over it"
        chance = estimate["probability"] if estimate["within_limit"] else 1 - estimate["probability"]
        lines.append(
            ("Limit", f"{duration_text(estimate['limit'])}: {verdict}, with probability {min(chance, 0.99):.2f}")
        )
    return lines


def duration_text(seconds: float) -> str:
    is_clock_time = 60 <= seconds < timedelta.max.total_seconds() / 2
    return str(timedelta(seconds=round(seconds))) if is_clock_time else f"{cell_text(float(seconds))} s"
