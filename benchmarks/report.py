"""The report: how soon its first chart is drawn, its size, and how well its calculator agrees with `predict`.

    python benchmarks/report.py [DATA...]    # by default example:lammps; needs Playwright, and chromium on PATH

The first chart is timed from the start of navigation, in turn with a page that holds only Plotly and an empty chart.
The calculator's own scripts answer random points, of which the table has seen none.
"""

import shutil
import sys
import tempfile
import time
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import perfcast
from perfcast.report.calculator.domains import Slice
from perfcast.report.calculator.tabulation import random_points

REPEATS, POINTS, NEAR = 5, 5000, 16
EMPTY = """<!DOCTYPE html><meta charset="utf-8"><div id="plot"></div><script>{plotly}</script>
<script>Plotly.newPlot("plot", []).then(() => performance.mark("first chart"))</script>"""
FIRST_CHART = "performance.getEntriesByName('first chart')[0]?.startTime"
OFFERED = "[TABLES.get('').axes.map(({name}) => name), TABLES.get('').held]"
ANSWERS = """points => points.map(values => {
    const table = TABLES.get(""), point = completed(table, new Map(Object.entries(values)), []);
    const {predicted = NaN, low = NaN, high = NaN} = predict(table, point);
    return [predicted, low, high];
})"""


def first_chart(browser, path):
    page = browser.new_page()
    page.goto(path.as_uri())
    seconds = page.wait_for_function(FIRST_CHART, timeout=120_000).json_value() / 1000
    page.close()
    return seconds


def agreement(browser, path, model):
    page = browser.new_page()
    page.goto(path.as_uri())
    (names, held), settings = page.evaluate(OFFERED), model.schema.settings
    offer = Slice(model, [settings[name] for name in names], dict(held))
    domains = offer.domains(dict(zip(names, offer.runs[0], strict=True)))
    codes = pd.DataFrame(random_points(domains, POINTS, np.random.default_rng(99)), columns=names).assign(**dict(held))
    points = pd.DataFrame({name: settings[name].decode(own.to_numpy(float)) for name, own in codes.items()})
    found, expected = np.array(page.evaluate(ANSWERS, points.to_dict("records"))), model.predict_table(points)
    page.close()
    errors = np.abs(found / expected[["predicted", "low", "high"]].to_numpy() - 1).max(axis=1)
    answered, beyond = np.isfinite(found[:, 0]), expected["beyond"].to_numpy()
    return {
        "answered inside": answered[beyond == 1].mean(),
        f"up to {NEAR}x beyond": answered[(beyond > 1) & (beyond <= NEAR)].mean(),
        "further": answered[beyond > NEAR].mean(),
        "largest error": np.nanmax(errors),
        "over 2%": int((errors > 0.02).sum()),
    }


def measure(browser, data, folder):
    model, report, empty = perfcast.fit(data), folder / "report.html", folder / "empty.html"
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
            print(pd.Series(row).to_string(float_format="{:.3f}".format), end="\n\n", flush=True)
