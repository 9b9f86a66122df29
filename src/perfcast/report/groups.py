"""The sections of a group of models: their ranking, and a curve for each."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from perfcast.model.group import GROWTH, SMALLEST_SHARE, FittedGroup
from perfcast.model.model import DEFAULT_LEVEL
from perfcast.report.chart import ChartAxis, View
from perfcast.report.curves import HOW_TO_READ, MOST_VIEWS, curve_views
from perfcast.report.evidence import bars
from perfcast.report.focus import Focus, thin_out
from perfcast.report.page import Answer, Case, PageTable, Section
from perfcast.support.arrays import Floats
from perfcast.support.text import digits_within, format_percent, listing, pluralise

MOST_DRAWN, MOST_BARS, MOST_NAMED = 100, 12, 3  # groups
MOST_RANKINGS, MOST_ROWS = 16, 2000  # points at which the groups are ranked; and the rows of all those tables


@dataclass(frozen=True)
class Rankings:
    """At the report's aim, at its start, and at other values of its first axis."""

    group: FittedGroup
    focus: Focus

    @cached_property
    def points(self) -> Floats:
        focus, most = self.focus, min(MOST_RANKINGS, MOST_ROWS // len(self.group))
        points = focus.target[None]
        for axis in focus.axes[:1]:
            measured = np.unique(focus.dataset.repeats.points[:, axis])
            further = measured[-1] * 2.0 ** np.arange(1, 7) if axis in focus.growing else np.empty(0)
            values = np.r_[thin_out(measured, MOST_RANKINGS // 2), further]
            values = np.setdiff1d(np.r_[thin_out(values, most), focus.start[axis]], points[0, axis])
            points = np.tile(focus.target, (1 + len(values), 1))
            points[1:, axis] = values
        return focus.completed(points)

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """For each point, from the largest prediction down. Only the regions of one program have shares."""
        ranking, size = self.group.forecast(self.group.schema.decode(self.points)), len(self.group)
        rows = ranking.results.assign(name=ranking.groups, short=ranking.groups.map(self.group.short_names))
        if not self.group.whole:
            rows = rows.assign(share=np.nan, share_before=np.nan, grows=False)
        rows = rows.assign(gain=rows["share"] - rows["share_before"])
        return [rows.iloc[start : start + size].reset_index(drop=True) for start in range(0, len(rows), size)]

    @cached_property
    def drawn(self) -> list[str]:
        """Those that gain the most share and the largest, in turn."""
        table = self.tables[0]
        in_turn = np.column_stack([_by_gain(table)["name"], table["name"]]).ravel()
        return list(dict.fromkeys(in_turn))[:MOST_DRAWN]

    @cached_property
    def foci(self) -> dict[str, Focus]:
        """Of each drawn model, with the group's aim."""
        focus, names, found = self.focus, self.group.schema.names, {}
        for name in self.drawn:
            model = self.group[name]
            shared = [c for c in focus.axes if names[c] in model.params and names[c] not in model.schema.dependents]
            found[name] = Focus.of(
                model,
                {names[c]: focus.target[c] for c in shared if c == shared[0] or c in focus.given},
                weak=focus.weak,
            )
        return found

    @property
    def growing(self) -> list[Answer]:
        cases = []
        for point, table in zip(self.points, self.tables, strict=True):
            shifts = "; ".join(
                f"{row['short']}, from {format_percent(row['share_before'])} to {format_percent(row['share'])}"
                for row in _by_gain(table[table["grows"]]).head(MOST_NAMED).to_dict("records")
            )
            more = f"; and {count - MOST_NAMED} more" if (count := int(table["grows"].sum())) > MOST_NAMED else ""
            text = f"these grow: {shifts}{more}" if shifts else "no region's share grows much"
            cases.append(Case(self._at(point), [f"At {self.focus.describe(point)}, {text}."]))
        return [Answer("Growing", cases)] if self.tables[0]["share"].notna().any() else []

    @property
    def sections(self) -> list[Section]:
        group, pairs = self.group, list(zip(self.points, self.tables, strict=True))
        views, tables = [self._bars(*pair) for pair in pairs], [self._table(*pair) for pair in pairs]
        introduction = HOW_TO_READ.format(self.focus.basis)
        if left_out := len(group) - len(self.drawn):
            introduction += f" {pluralise(left_out, 'small model')} that do not grow have no curve."
        curves = [view for name in self.drawn for view in self._curves(name)]
        return [
            Section("Regions" if group.whole else "Groups", "", views, cases=tables),
            Section(f"Scaling by {group.by}", introduction, curves),
        ]

    def _at(self, point: Floats) -> dict[str, str]:
        return self.focus.settings(point, sorted(self.focus.free))

    def _bars(self, point: Floats, table: pd.DataFrame) -> View:
        top, schema = table.dropna(subset="predicted").head(MOST_BARS), self.group.schema
        largest, axis = (
            dict(zip(top["short"], top["predicted"], strict=True)),
            ChartAxis.of_target(schema, "predicted "),
        )
        chart = bars("ranking", f"The largest at {self.focus.describe(point)}", axis, largest, _ties(top))
        return View([chart], self.focus.settings(point, self.focus.axes[:1]))

    def _table(self, point: Floats, table: pd.DataFrame) -> PageTable:
        group, table = self.group, _by_gain(table)
        columns = {
            group.by + " ": table["short"],  # the space avoids a clash with a heading such as "law"
            "gain (points)": 100 * table["gain"],
            "share (%)": 100 * table["share"],
            "before (%)": 100 * table["share_before"],
            "growth (×)": table["share"] / table["share_before"],
            "predicted": table["predicted"],
            "low": table["low"],
            "high": table["high"],
            "error (%)": table["name"].map({name: model.validation.medape for name, model in group.items()}),
            "law": table["law"],
        }
        caption = f"Low and high bound the {DEFAULT_LEVEL:.0%} interval."
        if table["share"].notna().any():
            caption += (
                " Before is the share at the nearest measured point or, within the data, at the fewest processes."
            )
        if table["grows"].any():
            caption += f" ▲ marks a share that grows {GROWTH:g}× or more, to at least {SMALLEST_SHARE:.0%}."
        return PageTable(
            f"At {self.focus.describe(point)}",
            pd.DataFrame(columns).dropna(axis=1, how="all"),
            f"{caption} Click a name to draw it, and a heading to sort.",
            list(table["name"]),
            list(table["grows"]),
            self._at(point),
            [(group.by, row["short"]) if row["name"] in self.drawn else None for row in table.to_dict("records")],
            dict.fromkeys(["predicted", "low", "high"], group.schema.metric.display),
            [digits_within(*band) for band in table[["predicted", "low", "high"]].to_numpy()],
        )

    def _curves(self, name: str) -> list[View]:
        """Along its first axis, if the model has a numeric parameter."""
        model, focus, short = self.group[name], self.foci[name], self.group.short_names[name]
        most, views = max(1, MOST_VIEWS // len(self.drawn)), []
        for view in curve_views(model, focus, focus.axes[0], most, with_speed=False) if focus.axes else []:
            caption = " · ".join(filter(None, [name, model.law]))
            chart = replace(view.charts[0], name="group-scaling", title=short, caption=caption)
            views.append(View([chart], {self.group.by: short} | view.held, view.note))
        return views


def _ties(ranked: pd.DataFrame) -> str:
    """Neighbours are tied if they differ by less than the reach of their two intervals, added as independent errors."""
    predicted, low, high = ranked[["predicted", "low", "high"]].to_numpy().T
    is_apart = -np.diff(predicted) > np.hypot((predicted - low)[:-1], (high - predicted)[1:])
    is_apart |= np.array([b.startswith(f"{a}/") for a, b in pairwise(ranked["name"])], bool)  # a region holds its parts
    runs = ranked["short"].groupby(np.r_[0, np.cumsum(is_apart)][: len(ranked)])
    tied = [listing(names) for _, names in runs if len(names) > 1]
    return f"The order is within the noise among {'; and among '.join(tied)}." if tied else ""


def _by_gain(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("gain", ascending=False, kind="stable")
