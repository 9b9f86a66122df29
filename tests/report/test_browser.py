import re
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped

in_both = pytest.mark.parametrize("visit", ["chromium", "firefox"], indirect=True)
RANGES = "plot => [...plot.layout.xaxis.range, ...plot.layout.yaxis.range]"
PHONE = {"viewport": {"width": 380, "height": 800}, "has_touch": True, "is_mobile": True}


def test_a_model_is_drawn_and_its_controls_work(scaling_report, visit):
    reader = visit(scaling_report)
    page = reader.page
    names = page.locator("figure").evaluate_all("all => all.map(figure => figure.dataset.name)")
    assert set(names) >= {"scaling", "speedup", "efficiency", "surface", "heatmap", "held-out", "coverage", "backtest"}
    assert (
        page.locator('[data-name="scaling"] .scatterlayer .point').count() == 24 + 1
    )  # one size's runs, and the point
    assert page.locator("canvas").count() == 0
    reader.plot("surface", "plot => null")
    assert page.locator('[data-name="surface"] canvas').count() > 0

    before = np.array(reader.plot("heatmap", "plot => plot.data[0].z"))
    other = "cg" if page.locator("#predict select").input_value() == "gmres" else "gmres"
    reader.choose("heatmap", "solver", other)
    assert 10 ** np.abs(reader.plot("heatmap", "plot => plot.data[0].z") - before) == pytest.approx(1.5, rel=0.1)
    assert page.locator("#predict select").input_value() == other
    reader.choose("scaling", "Draw along", "size")
    assert page.locator('[data-name="scaling"] h3').inner_text() == "time by size"
    assert page.locator('[data-name="speedup"]').count() == 0


@in_both
def test_hovering_zooming_and_resetting(scaling_model, scaling_report, visit):
    reader = visit(scaling_report)
    for ranks, heading in ((3, "model"), (8, "(model|measured run)"), (64, "extrapolated")):
        row = unwrapped(scaling_model).forecast({"ranks": ranks, "size": 4000, "solver": "cg"})
        text = reader.hover("scaling", ranks, row.predicted[0])
        assert re.fullmatch(rf"{heading}, solver=cg ranks: \d+ time: [\d.]+ .*90% interval: [\d.]+ to [\d.]+", text)
        assert [float(word) for word in text.split()[-3::2]] == pytest.approx([row.low[0], row.high[0]], rel=0.1)

    reader.choose("scaling", "Draw along", "size")
    home = reader.plot("scaling", RANGES)
    top, bottom = 10 ** np.interp([0.8, 0.2], [0, 1], home[2:])
    reader.drag(reader.pixel("scaling", 2200, top), reader.pixel("scaling", 2700, bottom))
    reader.wait("""document.querySelector('[data-name="scaling"] .xaxislayer-above').textContent.includes("2,400")""")
    ticks = [float(text.replace(",", "")) for text in reader.texts('[data-name="scaling"] .xtick')]
    assert len(ticks) >= 3 and 2150 < min(ticks) < max(ticks) < 2750
    assert len(reader.texts('[data-name="scaling"] .ytick')) >= 3
    reader.on('[data-name="scaling"] [data-title="Reset axes"]', "button => button.click()")
    assert reader.plot("scaling", RANGES) == pytest.approx(home)


def test_everything_follows_the_selection(tmp_path, visit):
    slopes = {f"app{number}": 4.0**-number for number in (2, 3, 4, 5, 10, 11, 12, 13)}
    rows = [(name, ranks, 64 / ranks + slope * ranks) for name, slope in slopes.items() for ranks in 2 ** np.arange(9)]
    model = perfcast.fit(pd.DataFrame(rows, columns=["benchmark", "ranks", "time"]), unit="s")
    plan = pd.DataFrame({"benchmark": ["app2"], "ranks": [64], "count": [900]})
    with warnings.catch_warnings(action="error"):
        perfcast.write_report(model, tmp_path / "report.html", plan=plan)
    reader = visit(tmp_path / "report.html")
    assert reader.texts("#predict option") == reader.texts("#section-1 option") == list(slopes)
    for name, fastest in (("app2", 32), ("app3", 64)):
        reader.choose("scaling", "benchmark", name)
        limit, best, next_runs = reader.texts("dd .case")
        series = reader.on("#series select", "menu => menu.selectedOptions[0].text")
        assert all(f"benchmark={name}" in text for text in (limit, best, next_runs, series))
        assert f"ranks={fastest}:" in best
        marked = 10 ** reader.plot("scaling", "plot => plot.data.find(own => own.marker?.symbol === 'diamond').x[0]")
        assert marked == pytest.approx(float(re.search(r"from about (\d+)", limit)[1]), rel=0.05)
        expected = perfcast.scaling(model, {"benchmark": name})["efficiency"]
        shown = reader.texts("#series .case td:nth-child(6)")[: len(expected)]
        assert list(map(float, shown)) == pytest.approx(list(100 * expected), rel=0.01)
    (budget,) = reader.texts('dt[data-kind="Budget"] + dd')
    assert "core-hours" in budget and budget.removesuffix(" for the whole plan.") in str(perfcast.budget(model, plan))


def test_one_model_of_a_group_never_speaks_for_another(tmp_path, visit, monkeypatch):
    monkeypatch.setattr("perfcast.report.model_pages.MOST_ADVISED", 1)
    rows = [(name, ranks, work / ranks + 1) for name, work in (("a", 90), ("b", 30)) for ranks in (1, 2, 4, 8)]
    group = perfcast.fit(pd.DataFrame(rows, columns=["app", "ranks", "time"]), by="app", method="law", jobs=1)
    perfcast.write_report(group, tmp_path / "report.html")
    reader = visit(tmp_path / "report.html")
    limit = reader.page.locator('dt[data-kind="Scaling"] + dd')
    for name, start in (("b", "This file has none for app=b."), ("a", "app=a: doubling")):
        reader.ask({"app": name})
        assert limit.inner_text().startswith(start)


def test_regions_on_a_phone_and_names_as_text(tmp_path, visit):
    size, halo = "<b>n</b> %{x} &amp; $a$'", "</script><i>halo</i>"
    rows = [
        {"region": name, "ranks": ranks, size: n, "time": time}
        for ranks in (2, 4, 8, 16)
        for n in (10, 20, 40)
        for name, time in {
            "main": 90 * n / ranks + ranks,
            "main/solve": 90 * n / ranks,
            "main/" + halo.replace("/", "\\/"): ranks,
        }.items()
    ]
    group = perfcast.fit(pd.DataFrame(rows), by="region", method="law", jobs=1)
    perfcast.write_report(group, tmp_path / "report.html", title="<h2>mine</h2>")
    reader = visit(tmp_path / "report.html", **PHONE)
    page = reader.page
    assert page.locator("h1").inner_text() == "<h2>mine</h2>"
    assert reader.plot("heatmap", "plot => plot.querySelector('.ytitle').textContent") == size
    assert "</script>…halo</i>" in reader.texts('[data-name="ranking"] .ytick')
    assert f"{size}=10" in page.locator('[data-name="scaling"] .legend').first.inner_text()
    assert shlex.split(reader.ask({size: 30})[0]["command"])[-1] == f"{size}=30"

    table = page.locator("#section-1 table")
    assert table.locator("td").first.inner_text() == table.locator("tr.flagged td").first.inner_text() == halo
    table.get_by_role("button", name="share").click()
    assert table.locator("td").first.inner_text() == "main"
    reader.on("#section-1 .table", "holder => holder.scrollLeft = 400")
    assert table.locator("td").first.bounding_box()["x"] > 0
    table.get_by_role("button", name="solve").click()
    assert page.locator('[data-name="group-scaling"] h3').inner_text() == "solve"
    assert reader.ask({"ranks": 8})[0]["predicted"] == pytest.approx(90 * 30 / 8, rel=0.02)
    assert page.locator(".case h3").first.inner_text().startswith("At ranks=8,")
    assert page.locator("html").evaluate("root => root.scrollWidth") == 380
    assert page.locator(".modebar-btn").count() == 0


@pytest.mark.parametrize(
    ("arguments", "chart"),
    [
        (["compare", "--methods", "knn,sbm", "--splits", "2", "--jobs", "1"], "medape"),
        (["surrogate", "--max-degree", "2", "--models", "5", "--where", "ranks >= 8"], "degree"),
    ],
)
def test_the_studies_write_pages(arguments, chart, cli, scaling_runs, tmp_path, visit):
    scaling_runs.to_csv(tmp_path / "runs.csv", index=False)
    assert cli(*arguments, tmp_path / "runs.csv", "--report", tmp_path / "study.html").code == 0
    reader = visit(tmp_path / "study.html")
    assert reader.page.locator(f'[data-name="{chart}"] .point').count() >= 2
    if chart == "degree":
        degree, samples, _ = reader.texts(".tile strong")
        assert reader.texts('[data-name="degree"] .annotation') == [f"chosen degree: {degree}"]
        assert [reader.plot(name, "plot => plot.layout.annotations[0].y") for name in ("degree", "degree-r2")] == [1, 0]
        assert f"samples: {samples}" in reader.texts('[data-name="samples"] .annotation')
        assert [heading for heading in reader.texts("th") if "_" in heading] == []
