"""Many regions on one screen."""

from typing import TYPE_CHECKING

from perfcast.cli.options import Format
from perfcast.cli.output import harmless, print_lines, print_table
from perfcast.support.text import format_percent

if TYPE_CHECKING:
    import pandas as pd

    from perfcast import ModelGroup

SHOWN = 20


def print_laws(group: "ModelGroup", format: Format) -> None:
    if format is not Format.TABLE:
        print_table(group.laws, format)
        return
    print_lines(group.describe())
    print()
    laws = group.laws.head(SHOWN)
    _print_some(group, laws.assign(medape=laws["medape"].map("{:.1f}%".format, na_action="ignore")), len(group))


def print_ranking(group: "ModelGroup", table: "pd.DataFrame") -> None:
    """For each point, the largest groups and every one whose share grows."""
    settings = list(table.columns[1 : table.columns.get_loc("predicted")])
    for start in range(0, len(table), len(group)):
        rows = table.iloc[start : start + len(group)].reset_index(drop=True)
        point = ", ".join(f"{name}={str(rows[name].iloc[0]).removesuffix('.0')}" for name in settings)
        print(("\n" if start else "") + harmless(f"At {point}:"))
        rows = rows[(rows.index < SHOWN) | rows["grows"]]
        shown = rows[[group.by, "predicted", "low", "high"]].assign(
            share=rows["share"].map(format_percent, na_action="ignore"),
            trend=("GROWS from " + rows["share_before"].fillna(0).map(format_percent)).where(rows["grows"], ""),
            law=rows["law"],
        )
        _print_some(group, shown, len(group))


def _print_some(group: "ModelGroup", table: "pd.DataFrame", total: int) -> None:
    print_table(table.assign(**{group.by: table[group.by].map(group.short_names)}), Format.TABLE)
    if total > len(table):
        print(f"... and {total - len(table):,} smaller; --format csv prints them all.")
