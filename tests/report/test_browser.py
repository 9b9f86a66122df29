import numpy as np
import pandas as pd
import pytest

import perfcast

TRACES = "plot => plot.data"


def traces(page, name):
    return page.locator(f'figure[data-name="{name}"] .plot').evaluate(TRACES)


def test_a_model_is_drawn_and_its_controls_work(scaling_model, tmp_path, visit):
    perfcast.write_report(scaling_model, tmp_path / "report.html", {"ranks": 256})
    page = visit(tmp_path / "report.html")
    names = page.locator("figure").evaluate_all("all => all.map(figure => figure.dataset.name)")
    assert set(names) >= {"scaling", "speedup", "efficiency", "surface", "heatmap", "held-out", "coverage", "backtest"}
    assert page.locator('[data-name="scaling"] .scatterlayer .point').count() == 24  # the runs of one size
    assert page.locator('[data-name="surface"] canvas').count() > 0

    dashed = next(trace for trace in traces(page, "scaling") if trace.get("line", {}).get("dash") == "dash")
    assert 10 ** np.array(dashed["x"])[[0, -1]] == pytest.approx([32, 256])
    with pytest.warns(perfcast.PerfcastWarning):
        expected = scaling_model.predict({"ranks": 256, "size": 4000, "solver": "cg"})
    assert 10 ** dashed["y"][-1] == pytest.approx(expected[0], rel=1e-3)

    before = np.array(traces(page, "heatmap")[0]["z"])
    solver = page.locator("section", has_text="Heat map").get_by_label("solver")
    solver.select_option("cg" if solver.input_value() == "gmres" else "gmres")
    assert 10 ** np.abs(traces(page, "heatmap")[0]["z"] - before) == pytest.approx(1.5, rel=0.1)
    page.get_by_label("Draw along").select_option("size")
    assert page.locator('[data-name="scaling"] h3').inner_text() == "time by size"
    assert page.locator('[data-name="speedup"]').count() == 0

    page.set_viewport_size({"width": 380, "height": 800})
    page.locator("body").evaluate("() => new Promise(done => setTimeout(done, 500))")
    assert page.locator("html").evaluate("root => root.scrollWidth") == 380


def test_names_stay_text_and_regions_sort(tmp_path, visit):
    size, region = "<b>n</b> %{x} &amp; $a$", "</script><i>halo</i>".replace("/", "\\/")
    rows = [
        {"region": name, "ranks": ranks, size: n, "time": time}
        for ranks in (2, 4, 8, 16)
        for n in (10, 20, 40)
        for name, time in {
            "main": 90 * n / ranks + ranks,
            "main/solve": 90 * n / ranks,
            f"main/{region}": ranks,
        }.items()
    ]
    group = perfcast.fit(pd.DataFrame(rows), by="region", method="law", jobs=1)
    perfcast.write_report(group, tmp_path / "report.html", title="<h2>mine</h2>")
    page = visit(tmp_path / "report.html")
    assert page.locator("h1").inner_text() == "<h2>mine</h2>"
    assert page.locator('[data-name="heatmap"] .ytitle').text_content() == size
    assert "</script><i>halo</i>" in page.locator('[data-name="ranking"] .ytick').all_text_contents()
    assert f"{size}=10" in page.locator('[data-name="scaling"] .legend').first.inner_text()

    table = page.locator("table").first
    assert table.locator("tr.flagged td").first.inner_text() == "</script><i>halo</i>"
    assert table.locator("td").first.inner_text() == "main"
    table.get_by_role("button", name="growth").click()
    assert table.locator("td").first.inner_text() == "</script><i>halo</i>"
    table.get_by_role("button", name="growth").click()
    assert table.locator("td").first.inner_text() == "solve"


@pytest.mark.parametrize(
    ("arguments", "chart"),
    [
        (["compare", "--methods", "knn,sbm", "--splits", "2", "--jobs", "1"], "medape"),
        (["surrogate", "--max-degree", "2", "--models", "5"], "degree"),
    ],
)
def test_the_studies_write_pages(arguments, chart, cli, scaling_runs, tmp_path, visit):
    scaling_runs.to_csv(tmp_path / "runs.csv", index=False)
    assert cli(*arguments, tmp_path / "runs.csv", "--report", tmp_path / "study.html").code == 0
    assert visit(tmp_path / "study.html").locator(f'[data-name="{chart}"] .point').count() >= 2
