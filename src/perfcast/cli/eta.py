"""`perfcast eta`."""

import json
import sys
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.options import Format, flag
from perfcast.cli.output import print_facts, print_lines
from perfcast.support.text import digits_within, format_duration, format_percent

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
    """Estimate when a running job will end, from its log."""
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
    digits = digits_within(*estimate[["total", "low", "high"]])
    total, low, high = (format_duration(estimate[name], digits) for name in ("total", "low", "high"))
    interval = f" ({format_percent(level)} interval: {low} to {high})"
    lines = [
        ("Remaining", format_duration(estimate["remaining"], digits)),
        ("Total", total + (interval if estimate["remaining"] else "")),
    ]
    if estimate["remaining"] and "ends" in estimate.attrs:
        lines.append(("Ends", f"{estimate.attrs['ends']:%Y-%m-%d %H:%M}"))
    if "limit" in estimate:
        verdict = "within it" if estimate["within_limit"] else "over it"
        chance = estimate["probability"] if estimate["within_limit"] else 1 - estimate["probability"]
        lines.append(
            ("Limit", f"{format_duration(estimate['limit'])}: {verdict}, with probability {min(chance, 0.99):.2f}")
        )
    progress = f"{estimate['step']:,} of {estimate['steps']:,}"
    return [*lines, ("Step", progress), ("Elapsed", format_duration(estimate["elapsed"]))]
