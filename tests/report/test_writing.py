import json
import re

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.report import curves
from perfcast.report.chart import AxisScale, ChartAxis, in_natural_order
from perfcast.report.curves import curves_section
from perfcast.report.focus import Focus


def report_of(subject, folder, values=None):
    """The page without its scripts, and the first view's charts by name."""
    perfcast.write_report(subject, folder / "report.html", values)
    return parts_of(folder / "report.html")


def parts_of(path):
    text, _, scripts = path.read_text().partition('<script type="application/json" id="views">')
    sections = json.loads(scripts.partition("</script>")[0])
    return text, {chart["name"]: chart for views in sections if views for chart in views[0]["charts"]}


def test_the_page_opens_with_the_answer(scaling_model, scaling_report):
    text, charts = parts_of(scaling_report)
    assert f"to within {scaling_model.validation.medape:.1f}%" in text
    assert 'name="ranks" value="32"' in text
    assert re.search(r"ranks=32, solver=cg: [\d.]+, measured, for size=4000", text)
    assert "Measure next" in text
    assert "default-src 'none'" in text
    assert "Both machines" not in text
    assert charts["scaling"]["measured_span"] == [1, 32]


def test_efficiency_of_a_known_law_and_the_data_as_read(tmp_path):
    ranks = np.repeat([1, 2, 4, 8, 16], 3)
    runs = pd.DataFrame({"ranks": ranks, "time": (1 + 15 / ranks) * np.tile([0.999, 1, 1.001], 5)})
    runs.loc[5, "time"], runs.loc[15] = 77.7, (32, np.nan)
    text, charts = report_of(perfcast.fit(runs, method="law"), tmp_path)
    line = charts["efficiency"]["marks"][0]
    assert line["y"][line["x"].index(16)] == pytest.approx(100 * 16 / (16 + 15), rel=0.02)
    assert re.search(r"Failed runs.*>32<.*Runs that disagree.*3 runs gave 8.49 to 77.7<", text, re.DOTALL)
    assert "surface" not in charts


def test_weak_scaling_has_a_constant_ideal(tmp_path):
    ranks = 2 ** np.arange(6)
    runs = pd.DataFrame({"ranks": ranks, "size": 1000 * ranks, "time": 10 + np.log2(ranks)})
    text, charts = report_of(perfcast.fit(runs, method="law"), tmp_path, {"size": 128_000})
    assert re.search(r'"Scaling">.*?<div>(.*?):', text, re.DOTALL)[1] == "taken as weak scaling"
    line = charts["efficiency"]["marks"][0]
    assert line["y"][line["x"].index(32)] == pytest.approx(100 * 10 / 15, rel=0.02)
    assert charts["efficiency"]["marks"][1]["x"][-1] == 128


def test_a_curve_is_dashed_throughout_if_a_held_value_is_beyond_the_runs(scaling_model):
    model = unwrapped(scaling_model)
    views = curves_section(model, Focus.of(model, {"size": 1e6})).views
    along = [view for view in views if view.drawn["Draw along"] == "ranks"]
    solid = {view.held["size"]: any(mark.kind == "line" for mark in view.charts[0].marks) for view in along}
    assert (solid["4000"], solid["1000000"]) == (True, False)


def test_only_categories(tmp_path):
    runs = pd.DataFrame({"solver": list("aabbcc"), "layout": list("xyxyxy"), "time": [1, 2, 2, 4, 3, 6.1]})
    assert "choices" in report_of(runs, tmp_path)[1]


def test_every_run_is_drawn_or_a_note_counts_it(monkeypatch):
    runs = pd.DataFrame([(2**a, b) for a in range(6) for b in range(1, 13)], columns=["threads", "size"])
    model = unwrapped(perfcast.fit(runs.eval("time = 1 + size / threads"), method="knn"))
    for most, shown in ((96, 72), (8, 24)):
        monkeypatch.setattr(curves, "MOST_VIEWS", most)
        views = [v for v in curves_section(model, Focus.of(model, {})).views if v.drawn["Draw along"] == "threads"]
        assert sum(len(mark.x) for v in views for mark in v.charts[0].marks if mark.kind == "points") == shown
        assert ("24 of the 72 runs" in views[0].note) == (shown < 72)


def test_unrelated_groups_have_no_shares(scaling_runs, tmp_path):
    group = perfcast.fit(scaling_runs.query("size == 1000"), by="solver", method="law", jobs=1)
    text, _ = report_of(group, tmp_path)
    assert "solver=gmres: doubling ranks" in text
    assert "solver=gmres: Within the measured ranges, this model typically" in text
    assert ("share" in text.partition("<body>")[2], "▲" in text.partition("<body>")[2]) == (False, False)


def test_a_refusal_is_a_warning_and_no_part_of_the_page(monkeypatch, tmp_path):
    def refuse(*arguments):
        raise perfcast.PerfcastError("Nothing fits.")

    monkeypatch.setattr("perfcast.report.advice.find_best", refuse)
    with pytest.warns(perfcast.PerfcastWarning, match="lacks the best configuration. Nothing fits"):
        text, _ = report_of(perfcast.fit(pd.DataFrame({"ranks": [1, 2, 4, 8], "time": [8, 4, 2, 1.2]})), tmp_path)
    assert "Nothing fits" not in text


def test_categories_in_their_natural_order():
    assert in_natural_order(["gpu10", "GPU9", "cpu", "gpu2"]) == ["cpu", "gpu2", "GPU9", "gpu10"]
    assert in_natural_order(["large", "medium", "Small", "x-large"]) == ["Small", "medium", "large", "x-large"]


def test_no_solid_line_through_invalid_combinations():
    rows = [(ppn, 64 // ppn * smt, size) for ppn in (2, 4, 8, 16, 32) for smt in (1, 2) for size in range(10, 70, 10)]
    runs = pd.DataFrame(rows, columns=["ppn", "threads", "size"]).eval("time = size / ppn + threads")
    model = unwrapped(perfcast.fit(runs, method="knn"))
    views = curves_section(model, Focus.of(model, {})).views
    assert views[0].drawn["Draw along"] == "size"
    view = next(view for view in views if view.drawn["Draw along"] == "ppn" and "threads" in view.held)
    line = view.charts[0].marks[0]
    assert set(line.x[np.isfinite(line.y)] * int(view.held["threads"])) <= {64, 128}
    assert "threads * ppn in (64, 128)" in view.note


@pytest.mark.parametrize("method", ["auto", "law"])
def test_coverage_is_that_of_new_runs(method):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"size": rng.uniform(10, 1000, 2160)})
    runs["time"] = runs["size"] * rng.lognormal(0, 0.1, len(runs))
    model, new = perfcast.fit(runs[:160], method=method), runs[160:].query("50 < size < 900")
    (claimed,), checked = unwrapped(model).coverage(np.array([0.8]))
    assert checked == 160
    assert claimed == pytest.approx(new["time"].between(*model.predict_interval(new, 0.8)).mean(), abs=0.07)


@pytest.mark.parametrize("doubling", [False, True])
def test_log_ticks_are_few_and_within_the_axis(doubling):
    rng = np.random.default_rng(0)
    for low, span in zip(10 ** rng.uniform(-9, 9, 200), 10 ** rng.uniform(-2, 1, 200), strict=True):
        scale = AxisScale.of(
            ChartAxis("", log=True, doubling=doubling), low * np.array([1, 10**span]), np.empty(0), 0.05
        )
        assert 2 <= len(set(scale.texts)) == len(scale.ticks) <= 7
        assert scale.limits[0] * 0.999 <= scale.ticks[0] < scale.ticks[-1] <= scale.limits[1] * 1.001


@pytest.mark.parametrize(("image_format", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_from_the_command_line(image_format, start, cli, tmp_path):
    (tmp_path / "runs.csv").write_text("$\\frac$,time\n1,1\n2,2.1\n4,3.9\n8,8.2\n16,16\n")  # no valid mathematics
    flags = ["--method", "law", "--figures", tmp_path, "--figure-format", image_format]
    assert cli("report", tmp_path / "runs.csv", *flags).code == 0
    assert (tmp_path / f"scaling.{image_format}").read_bytes().startswith(start)


def test_figures_by_name(scaling_model):
    figures = perfcast.figures(scaling_model, {"ranks": 512})
    assert {"scaling", "speedup", "efficiency", "surface", "heatmap", "held-out", "importance"} <= set(figures)
    panel = figures["scaling"].axes[0]
    assert (panel.get_xscale(), panel.get_xlabel()) == ("log", "ranks")
    assert 512 < panel.get_xlim()[1] < 1024


def test_a_profile_gets_its_regions_without_by(cli, tmp_path):
    rows = [(name, p, time) for p in (2, 4, 8, 16) for name, time in (("main", 64 / p + p), ("main/halo", p))]
    pd.DataFrame(rows, columns=["region", "ranks", "time"]).to_csv(tmp_path / "runs.csv", index=False)
    assert cli("report", tmp_path / "runs.csv", "ranks=100", "--method", "law", "-o", tmp_path / "r.html").code == 0
    assert 'title="main/halo"' in (text := (tmp_path / "r.html").read_text())
    assert "At ranks=100" in text


@pytest.mark.parametrize(
    ("value", "message"), [("rank=4", "ranks"), ("ranks=4,8", "one value"), ("ranks=0", "positive"), ("solver=x", "cg")]
)
def test_bad_values_write_nothing(value, message, cli, scaling_model, tmp_path):
    scaling_model.save(tmp_path / "m.perfcast")
    result = cli("report", tmp_path / "m.perfcast", value, "-o", tmp_path / "r.html")
    assert (result.code, message in result.err, (tmp_path / "r.html").exists()) == (2, True, False)


def test_the_input_is_not_overwritten(scaling_model, tmp_path):
    scaling_model.save(tmp_path / "m.perfcast")
    with pytest.raises(perfcast.PerfcastError, match="is an input"):
        perfcast.write_report(tmp_path / "m.perfcast", tmp_path / "m.perfcast")


def test_a_notebook_gets_an_escaped_summary(scaling_runs):
    runs = scaling_runs.rename(columns={"size": "<b>n"}).replace("cg", "<b>cg")
    for model in (perfcast.fit(runs, method="law"), perfcast.fit(runs, method="law", by="solver", jobs=1)):
        assert "&lt;b&gt;n" in model._repr_html_()
        assert "<b>" not in model._repr_html_()


def test_values_as_on_the_command_line_and_axes_only_for_a_surrogate(scaling_model, tmp_path):
    assert 'name="ranks" value="2000"' in report_of(scaling_model, tmp_path, "ranks=2k")[0]
    with pytest.raises(perfcast.PerfcastError, match="axes= chooses"):
        perfcast.figures(scaling_model, axes="ranks")
