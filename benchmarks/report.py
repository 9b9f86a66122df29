"""The report: how soon its first chart is drawn, its size, and how well its calculator agrees with `predict`.

    python benchmarks/report.py [DATA...]    # by default example:lammps; needs Playwright, and chromium on PATH

The first chart is timed from the start of navigation, in turn with a page that holds only Plotly and an empty chart.
The calculator's own scripts answer random points within the ranges that the page states: of the parameters that it
offers together, and fewer of each that it offers alone. Each value is a measured one, lies among them, or lies anywhere
in the range, with equal chance.
DATA may be a model file. A profile is asked about each of its regions, and about the whole program.
"""

import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import perfcast
from perfcast.report.calculator.grid import NEGLIGIBLE_LOW, SHARE_OF_REACH, TOLERANCE
from perfcast.report.model_pages import WHOLE

ENDS = ["predicted", "low", "high"]
REPEATS, POINTS, FEWER_POINTS = 5, 5000, 500
EMPTY = """<!DOCTYPE html><meta charset="utf-8"><div id="plot"></div><script>{plotly}</script>
<script>Plotly.newPlot("plot", []).then(() => performance.mark("first chart"))</script>"""
FIRST_CHART = "performance.getEntriesByName('first chart')[0]?.startTime"
OFFERED = """[...TABLES].flatMap(([member, {grids, settings}]) =>
    grids.map(({axes, held}) => [member, axes, held, settings]))"""
ANSWERS = """([member, points]) => points.map(values => {
    const table = TABLES.get(member), point = completed(table, new Map(Object.entries(values)), []);
    const {predicted = NaN, low = NaN, high = NaN} = predict(table, point);
    return [predicted, low, high];
})"""


def first_chart(browser, path):
    page = browser.new_page()
    page.goto(path.as_uri())
    seconds = page.wait_for_function(FIRST_CHART, timeout=120_000).json_value() / 1000
    page.close()
    return seconds


def drawn(axis, setting, measured, count, rng):
    knots = np.array(axis["knots"], float)
    if setting["levels"]:
        return rng.choice(knots, count)
    place, back = (np.log, np.exp) if axis["is_log"] else (np.asarray, np.asarray)
    spans = (setting["low"], setting["high"]), knots[[0, -1]]
    values = np.choose(
        rng.integers(0, 3, count),
        [rng.choice(measured, count), *(back(rng.uniform(*place(span), count)) for span in spans)],
    )
    values = (values.round() if setting["is_integer"] else values).clip(knots[0], knots[-1])
    if axis["stepped"]:  # the page lists the values that it takes among the measured ones
        is_inside = (setting["low"] <= values) & (values <= setting["high"])
        values = np.where(is_inside, knots[np.searchsorted(knots, values)], values)
    return values


def compared(page, model, member, axes, held, settings, count):
    """For each random point: the prediction's error, and the worst of ENDS over what is accepted. NaN if refused."""
    rng, settings, points = np.random.default_rng(99), {own["name"]: own for own in settings}, {}
    codes = {name: np.full(count, code) for name, code in held}
    for axis in axes:
        setting = settings[axis["name"]]
        measured = model.runs[axis["name"]].dropna().unique() if axis["name"] in model.params else [setting["low"]]
        codes[axis["name"]] = drawn(axis, setting, measured, count, rng)
    for name, own in codes.items():
        points[name] = np.array(levels)[own.astype(int)] if (levels := settings[name]["levels"]) else own
    points = pd.DataFrame(points)
    found = np.log(np.array(page.evaluate(ANSWERS, [member, points.to_dict("records")]), float))
    truth = np.log(model.predict_table(points)[ENDS].to_numpy())
    reaches, errors = np.abs(truth[:, [2, 1, 2]] - truth[:, :1]), np.abs(found - truth)
    errors[:, 1] *= reaches[:, 1] < NEGLIGIBLE_LOW
    return np.column_stack([errors[:, 0], (errors / np.maximum(np.log1p(TOLERANCE), SHARE_OF_REACH * reaches)).max(1)])


def agreement(browser, path, fitted):
    models = {"": fitted}
    if isinstance(fitted, Mapping):
        models = {WHOLE: fitted.whole} | {short: fitted[name] for name, short in fitted.short_names.items()}
    page = browser.new_page()
    page.goto(path.as_uri())
    offers = page.evaluate(OFFERED)
    counts = [POINTS] + [FEWER_POINTS] * (len(offers) - 1)
    rows = np.vstack([compared(page, models[o[0]], *o, count) for o, count in zip(offers, counts, strict=True)])
    page.close()
    errors, shares = rows[np.isfinite(rows[:, 0])].T
    return {
        "offered together": " ".join(axis["name"] for axis in offers[0][1]),
        "points": len(rows),
        "answered": len(errors) / len(rows),
        "median error": np.expm1(np.median(errors)),
        "99th percentile": np.expm1(np.quantile(errors, 0.99)),
        "over the accepted error": int((shares > 1).sum()),
        "the worst, over the accepted": shares.max(),
    }


def model_of(data):
    if data.endswith(".perfcast"):
        return perfcast.load(data)
    runs = perfcast.read(data)
    return perfcast.fit(runs, by="region" if perfcast.is_profile(runs) else None)


def measure(browser, data, folder):
    model, report, empty = model_of(data), folder / "report.html", folder / "empty.html"
    empty.write_text(EMPTY.format(plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")))
    start = time.process_time()
    perfcast.write_report(model, report)
    row = {"data": Path(data).name, "writing (CPU s)": time.process_time() - start, "MB": report.stat().st_size / 1e6}
    own, bare = np.median([[first_chart(browser, path) for path in (report, empty)] for _ in range(REPEATS)], axis=0)
    return row | {"first chart (s)": own, "empty (s)": bare, "ratio": own / bare} | agreement(browser, report, model)


if __name__ == "__main__":
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for data in sys.argv[1:] or ["example:lammps"]:
            row = measure(chromium, data, Path(folder))
            print(pd.Series(row).to_string(float_format="{:.4f}".format), end="\n\n", flush=True)
