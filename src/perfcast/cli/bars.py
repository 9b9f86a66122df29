"""The chart of a scaling table in text, since a login node has no display."""

import sys
from collections.abc import Sequence

from perfcast.support.sheet import Sheet, TextColumn

WIDTH = 30  # characters of the longest bar
MOST_BARS = 24


def scaling_bars(
    labels: Sheet, speedups: Sequence[float], efficiencies: Sequence[float], measured: Sequence[bool], wanted: float
) -> str:
    """A bar of speed-up and one of efficiency for each row, with a line at the `wanted` efficiency."""
    solid, faint, line = "█░│" if (sys.stdout.encoding or "").lower().startswith("utf") else "#:|"
    fastest, best = max(speedups), max(1, *efficiencies)
    mark, shown = round(WIDTH * wanted / best), slice(None, None, -(-len(speedups) // MOST_BARS))

    def bars(values: Sequence[float], longest: float) -> list[str]:
        return [
            ((solid if is_measured else faint) * round(WIDTH * value / longest)).ljust(WIDTH)
            for value, is_measured in zip(values[shown], measured[shown], strict=True)
        ]

    columns = [
        *(column._replace(cells=column.cells[shown]) for column in labels.columns),
        TextColumn("speed-up", bars(speedups, fastest), is_number=False),
        TextColumn(
            "efficiency".ljust(mark - 1) + f" {wanted:.0%}" * (mark > len("efficiency")),
            [bar[:mark] + line + bar[mark:] for bar in bars(efficiencies, best)],
            is_number=False,
        ),
    ]
    return str(Sheet(columns)) + ("" if all(measured) else f"\n{solid} measured, {faint} predicted")
