"""The page of a replayed job history."""

import numpy as np
import pandas as pd

from perfcast.history.replay import SHORTEST, Replay
from perfcast.report.chart import COLOURS, GREY, Chart, ChartAxis, Mark, View
from perfcast.report.page import Page, PageTable, Section, Tile
from perfcast.support.notes import Note
from perfcast.support.text import format_measure, format_percent, pluralise, under

MOST_POINTS = 1500
MOST_PERIODS, FEWEST_IN_A_PERIOD = 12, 50
_COLOURS = {"perfcast": COLOURS[0], "request": GREY, "last two": COLOURS[1]}
_HEADINGS = {
    "error": "Error",
    "killed": "Killed (%)",
    "limit_per_request": "Limit over request (%)",
    "hours_asked": "Hours asked",
    "hours_used": "Hours used",
}
_DEFINITIONS = (
    "Error is the mean of |ln(predicted / run time)|, both taken as at least a minute. A job is killed if it outlasts "
    "the limit, but not its own request. Hours are means for a job. 'last two' is the mean of the user's last two "
    "jobs, with twice that as the limit."
)


def history_page(replay: Replay, origin: str, notes: list[Note]) -> Page:
    overall = {row["method"]: row for row in replay.scores().to_dict("records")}
    own = overall["perfcast"]

    def others(score: str, text: str) -> str:
        shown = [(method, row[score]) for method, row in overall.items() if method != "perfcast"]
        return "; ".join(f"{method}: {text.format(value)}" for method, value in shown if np.isfinite(value))

    tiles = [
        Tile("Error", f"{own['error']:.2f}", others("error", "{:.2f}")),
        Tile("Jobs killed", f"{own['killed']:.1%}", others("killed", "{:.1%}")),
        Tile("Hours asked for a job", format_measure(own["hours_asked"]), others("hours_asked", "{:,.1f}")),
    ]
    lead = f"At probability {replay.probability:g}, limits would have killed {format_percent(own['killed'])} of jobs"
    if np.isfinite(own["limit_per_request"]):
        lead += f", and asked on average for {format_percent(own['limit_per_request'])} of the user's own request"
    table = _in_percent(replay.table).rename(columns=_HEADINGS | {"user": "User", "method": "Method", "jobs": "Jobs"})
    return Page(
        "How well could time limits be set here?",
        f"{origin}: {own['jobs']:,} of {pluralise(replay.known, 'job')}, each predicted from those that had ended "
        "when it was submitted",
        lead + ".",
        tiles,
        under("Notes", notes),
        [
            Section("Each job", "Points below the line are times that were too short.", [View(_against_time(replay))]),
            Section("Over time", "Periods of equally many jobs.", _over_time(replay)),
            Section("By user", tables=[PageTable("", table, _DEFINITIONS)]),
        ],
    )


def _in_percent(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(killed=100 * scores["killed"], limit_per_request=100 * scores["limit_per_request"])


def _against_time(replay: Replay) -> list[Chart]:
    jobs = replay.jobs[replay.jobs["method"] == "perfcast"]
    minutes = jobs[["time", "request", "predicted", "limit"]][:: -(-len(jobs) // MOST_POINTS)].clip(lower=SHORTEST) / 60
    ends, charts = [minutes["time"].min(), minutes["time"].max()], []
    for column, title in {"predicted": "Prediction", "limit": "Limit"}.items():
        marks = [Mark("points", minutes["time"], minutes[column], "perfcast"), Mark("guide", ends, ends, "", GREY)]
        if column == "limit" and len(asked := minutes.dropna(subset="request")):
            marks.insert(0, Mark("rings", asked["time"], asked["request"], "request", GREY))
        axes = ChartAxis("Run time (min)", log=True), ChartAxis(f"{title} (min)", log=True)
        charts.append(Chart(column, f"{title} against run time", *axes, marks))
    return charts


def _over_time(replay: Replay) -> list[View]:
    days = (replay.jobs["submit"] - replay.jobs["submit"].min()) / 86400
    count = min(MOST_PERIODS, int((replay.jobs["method"] == "perfcast").sum()) // FEWEST_IN_A_PERIOD)
    if count < 2 or days.nunique() < count:
        return []
    middles = days.groupby(pd.qcut(days, count, labels=False, duplicates="drop")).transform("median")
    scores, charts = _in_percent(replay.scores(middles)), []
    for score in ("error", "killed", "limit_per_request", "hours_asked"):
        marks = [
            Mark("line", rows["submit"], rows[score], str(method), _COLOURS[str(method)])
            for method, rows in scores.dropna(subset=score).groupby("method", observed=True)
        ]
        if marks:
            axes = ChartAxis("Days since the first replayed job"), ChartAxis(_HEADINGS[score], from_zero=True)
            charts.append(Chart(score, _HEADINGS[score].removesuffix(" (%)"), *axes, marks))
    return [View(charts)]
