"""The section on where the measured time goes."""

import numpy as np
import pandas as pd

from perfcast.advice.growing_phase import growing_phase, shares_along
from perfcast.model.model import FittedModel
from perfcast.report.chart import COLOURS, Chart, ChartAxis, Mark, View, format_settings
from perfcast.report.focus import Focus
from perfcast.report.page import Section
from perfcast.runs.calltree import short_names
from perfcast.runs.phases import phases_of, total_of
from perfcast.runs.schema import label

MOST_DRAWN = 6


def phases_section(model: FittedModel, focus: Focus) -> Section:
    """Along the series that `scaling` shows first. It is empty unless the runs timed their phases."""
    series, schema, title = focus.series, model.schema, "Where the time goes"
    if series is None or not phases_of(schema, total_of(schema)):
        return Section(title)
    key = series.chosen({})[:1]
    points = key.merge(pd.Series(sorted(series.counts_of(key)[0]), name=series.axis), how="cross")
    if len(shares := shares_along(model.dataset, series.at(points), series.axis)) < 2:
        return Section(title)
    counts, marks = shares.index.to_numpy(float), []
    names = short_names(shares.columns)
    for region, colour in zip(shares.max().nlargest(MOST_DRAWN).index, COLOURS, strict=False):
        percent = 100 * np.asarray(shares[region])
        marks.append(Mark("line", counts, percent, names[region].replace("\\/", "/"), colour))
        marks.append(Mark("points", counts, percent, "", colour))
    held = format_settings({str(name): label(value) for name, value in key.to_dict("records")[0].items()})
    axes = ChartAxis.of(schema.settings[series.axis]), ChartAxis("share of the time (%)", from_zero=True)
    caption = f"Measured, for {held}." if held else "Measured."
    chart = Chart("phases", "The largest phases", *axes, marks, caption=caption)
    return Section(title, f"The {text}" if (text := growing_phase(shares)) else "", [View([chart])])
