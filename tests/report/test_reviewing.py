"""What a proposal's reviewer reads and does on the page. All runs are synthetic."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.support.text import format_bytes, format_duration

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
NODES = [4, 8, 16, 32, 64, 128, 256, 512, 768]
PHONE = {"viewport": {"width": 380, "height": 800}, "has_touch": True, "is_mobile": True}
ROWS = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent.trim()))"


@pytest.fixture(scope="module")
def model():
    """`cg` scales, but for a slow repeat at 16 nodes and a lone slow run at 128. `amg` ran at fewer counts."""
    rows = [("amg", nodes, 90_000 / nodes + 3000) for nodes in NODES[:4]]
    rows += [("cg", nodes, (72_000 / nodes + 7) * (2 if nodes == 128 else 1)) for nodes in NODES]
    rows += [("cg", 16, 4510), ("cg", 16, 9000)]
    return perfcast.fit(pd.DataFrame(rows, columns=["solver", "nodes", "time"]), unit="s")


@pytest.fixture(scope="module")
def report(model, tmp_path_factory):
    perfcast.write_report(model, path := tmp_path_factory.mktemp("review") / "report.html", title="Solvers")
    return path


def series_table(reader):
    headings, *rows = reader.on("#series table", ROWS)
    return pd.DataFrame(rows, columns=headings).set_index("nodes")


def test_it_opens_on_the_best_measured_series_and_offers_the_others(report, visit):
    reader = visit(report)
    assert reader.texts("h2")[0] == "How it scales"
    assert reader.texts("#series .lead") == [
        "Measured from 4 to 768 nodes, at over 90% efficiency, except at 128 (49%)."
    ]
    (note,) = reader.texts("#series .note")
    assert "at 16 nodes, 3 runs gave 1 h 15 min to 2 h 30 min; at 128 nodes, the one run gave 19 min," in note
    assert reader.texts("#series .flagged td:first-child") == ["16", "128"]
    assert reader.ask({})[0]["fields"] == {"solver": "cg", "nodes": "768"}

    reader.page.locator("#series select").select_option(label="solver=amg")
    assert reader.texts("#series .lead") == [
        "Measured from 4 to 32 nodes. The efficiency is over 70% up to 16 nodes, and falls to 55% at 32."
    ]
    assert reader.ask({})[0]["fields"] == {"solver": "amg", "nodes": "32"}
    assert (
        reader.plot(
            "series", "plot => plot.data.find(own => own.mode === 'lines' && own.line.dash === 'solid').x.length"
        )
        == 4
    )
    assert not re.search("backtest|held-out|medape", reader.page.locator("main").inner_text(), re.IGNORECASE)


def test_it_agrees_with_the_commands_and_with_itself(model, report, visit):
    reader = visit(report)
    table, expected = series_table(reader), perfcast.scaling(model, {"solver": "cg", "nodes": [1536, 3072]})
    assert list(table["efficiency (%)"].astype(float)) == pytest.approx(list(100 * expected["efficiency"]), rel=0.02)
    with_interval = table[table["low"] != ""]
    assert list(with_interval.index) == ["1,536", "3,072"]
    for nodes, row in with_interval.iterrows():
        reader.ask({"nodes": nodes})
        assert reader.texts("#predict .predicted output") == list(row[["time", "low", "high"]])
    for nodes, is_warned in ((140, True), (700, False)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            perfcast.predict(model, {"solver": "cg", "nodes": nodes})
        said = [str(warning.message) for warning in caught if "nearby" in str(warning.message)]
        assert len(said) == is_warned and reader.ask({"nodes": nodes})[0]["verdict"] == "".join(said)


def test_an_amount_of_work_opens_on_its_table_and_is_drawn_in_days(tmp_path, visit):
    runs = pd.DataFrame({"nodes": [1, 2, 4, 8], "steps": 1000, "dt_fs": 2, "time": [80, 41, 22, 12]})
    model = perfcast.fit(runs, unit="s")
    perfcast.write_report(model, tmp_path / "report.html", "ns=100")
    reader = visit(tmp_path / "report.html")
    assert (reader.texts("h2")[0], reader.texts("#series .nearest")) == ("How it scales", [])
    axis = reader.plot("calculator", "plot => plot.layout.yaxis")
    assert axis["title"]["text"] == "time (days)"
    assert 10 ** np.array(axis["tickvals"]) == pytest.approx([86400 * float(text) for text in axis["ticktext"]])
    reader.ask({"steps": 1000})
    assert reader.texts("#series .nearest") == ["For steps=50000000."]
    [drawn] = perfcast.figures(perfcast.fit(runs.assign(time=600 * runs["time"]), unit="s"))["scaling"].axes
    assert drawn.get_ylabel() == "time (hours)"
    assert drawn.get_yticks() == pytest.approx([3600 * float(own.get_text()) for own in drawn.get_yticklabels()])


def test_tables_are_copied_and_saved(model, report, visit):
    reader = visit(report, permissions=["clipboard-read"])
    reader.page.locator("#series").get_by_role("button", name="Copy").click()
    copied = reader.page.evaluate("navigator.clipboard.readText()")
    assert [line.split("\t") for line in copied.splitlines()] == reader.on("#series table", ROWS)
    with reader.page.expect_download() as download:
        reader.page.locator("#series").get_by_role("button", name="Save as CSV").click()
    assert download.value.suggested_filename == "solvers-how-it-scales.csv"
    saved, expected = pd.read_csv(download.value.path()), perfcast.scaling(model, "solver=cg nodes=1536,3072")
    np.testing.assert_allclose(
        saved[["nodes", "time (s)", "cost (node-hours)"]], expected[["nodes", "predicted", "cost"]]
    )


def test_the_sorting_and_the_point_survive_a_change_and_a_reload(report, visit):
    reader = visit(report)
    reader.page.locator("#series").get_by_role("button", name="nodes").click()
    reader.type("nodes", "2k")
    (typed,) = reader.ask({"solver": "amg"})
    assert list(series_table(reader).index[-4:]) == ["32", "16", "8", "4"]
    reader.page.reload()
    reader.wait()
    assert reader.ask({}) == [typed] and typed["fields"] == {"solver": "amg", "nodes": "2k"}
    assert list(series_table(reader).index[-4:]) == ["32", "16", "8", "4"]


def test_a_phone_shows_that_a_table_scrolls(report, visit):
    phone, desk = visit(report, **PHONE), visit(report)
    assert [own.page.locator("#series").get_by_text("scrolls sideways").is_visible() for own in (phone, desk)] == [1, 0]
    assert phone.on("#series .frame", "frame => getComputedStyle(frame, '::after').content") == '"\u203a"'
    phone.on("#series .table", "holder => holder.scrollLeft = 9999")
    phone.wait("!document.querySelector('#series .goes-on')")
    assert phone.on("html", "root => root.scrollWidth") == 380


def test_printing_loses_no_chart_or_label(scaling_report, visit):
    reader = visit(scaling_report)
    # This runs after the page's own listener, and so sees what goes to the printer.
    reader.page.evaluate("""addEventListener("beforeprint", () => {
        const outside = (node, frame) => {
            const [own, around] = [node, frame].map(each => each.getBoundingClientRect());
            return own.left < around.left - 1 || own.right > around.right + 1 || own.bottom > around.bottom + 1;
        };
        const hasInk = canvas => canvas.toDataURL().length > 30000;  // an empty one compresses to a few kilobytes
        window.printed = [...document.querySelectorAll("figure")].map(figure => ({
            name: figure.dataset.name,
            isDrawn: Boolean(figure.querySelector(".xtick")) || [...figure.querySelectorAll(".still")].some(hasInk),
            lost: [...figure.querySelectorAll("text")].filter(text => outside(text, figure)).length,
            isOnPaper: !outside(figure, document.querySelector("main")),
        }));
    })""")
    assert reader.page.pdf(format="A4").startswith(b"%PDF")
    printed = pd.DataFrame(reader.page.evaluate("printed")).set_index("name")
    assert {"series", "calculator", "scaling", "heatmap", "importance"} <= set(printed.index)
    assert printed.query("not isDrawn or lost > 0 or not isOnPaper").index.tolist() == []


def test_regions_grow_as_in_predict_and_have_no_time_limit(tmp_path, visit):
    rng = np.random.default_rng(0)
    parts = {"a": lambda p: 500 / p, "b": lambda p: 502 / p, "halo": lambda p: p / 4, "tiny": lambda p: p / 4000}
    rows = [
        (f"main/{name}", ranks, law(ranks) * rng.lognormal(0, 0.03), run)
        for run, ranks in enumerate([2, 4, 8, 16, 32] * 2)
        for name, law in parts.items()
    ]
    runs = pd.DataFrame(rows, columns=["region", "ranks", "time", "run"])
    runs = pd.concat([runs, runs.groupby(["run", "ranks"], as_index=False)["time"].sum().assign(region="main")])
    group = perfcast.fit(runs.drop(columns="run"), by="region", method="law", unit="s", jobs=1)
    perfcast.write_report(group, tmp_path / "report.html")
    reader = visit(tmp_path / "report.html")
    (whole,) = reader.ask({"ranks": 128})
    growing = perfcast.predict(group, {"ranks": 128}).query("grows")["region"]
    assert reader.texts("#section-1 .flagged td:first-child") == ["halo"] and list(growing) == ["main/halo"]
    assert "The order is within the noise among" in (caption := reader.texts('[data-name="ranking"] .caption')[0])
    assert set(re.findall(r"\b(a|b|halo|tiny)\b", caption)) == {"a", "b"}
    limit = reader.page.locator("#predict .limit")
    assert whole["limit"] >= 60 and limit.is_visible()
    assert reader.ask({"region": "halo"})[0]["limit"] is None and not limit.is_visible()


@pytest.mark.parametrize("scheduler", ["slurm", "lsf"])
def test_cost_limit_and_memory_are_those_of_the_machine(scheduler, tmp_path, visit):
    runs = pd.DataFrame([(n, s) for n in (1, 2, 4, 8, 16) for s in (1e6, 2e6, 4e6)], columns=["nodes", "size"])
    runs = runs.eval("time_s = size / 100 / nodes + 20 * nodes ** 0.5").eval("mem_per_node_gb = 4 + size / 4e4 / nodes")
    queue = {"scheduler": scheduler, "time_limit": "48h", "max_nodes": 64}
    machine = perfcast.Machine(cores_per_node=64, memory_per_node="128GiB", cost="1.5 * nodes * 64 * hours", **queue)
    perfcast.write_report(model := perfcast.fit(runs, machines=machine), tmp_path / "report.html")
    reader = visit(tmp_path / "report.html")
    for point in ({"nodes": 4, "size": 2e6}, {"nodes": 11, "size": 3e7}):
        (answer,), row = reader.ask(point), perfcast.scaling(model, point).set_index("nodes").loc[point["nodes"]]
        assert answer["cost"] / answer["predicted"] == pytest.approx(row["cost"] / row["predicted"], rel=0.001)
        assert answer["memory"] == pytest.approx(row["memory"], rel=0.02)
        limit, (text,) = perfcast.walltime(model, point), reader.texts('output[name="limit"]')
        assert answer["limit"] == pytest.approx(limit.seconds, rel=0.03)
        assert text == limit.scheduler.time_text(int(answer["limit"]))
        assert point["nodes"] != 4 or text == str(limit)  # what ran is stored exactly
    refusals = {"may not fit: it needs up to": (1, 1e7), "more than the 64 nodes": (100, 1e6), "No time": (4, 1e9)}
    for words, (nodes, size) in refusals.items():
        assert words in reader.ask({"nodes": nodes, "size": size})[0]["verdict"]


def test_the_script_writes_amounts_as_python_does(report, visit):
    values = [0.0, 59.96, 3599, 3600, 86390, *10 ** np.random.default_rng(0).uniform(-8, 10, 2000)]
    write = (
        "values => values.map(own => [...[2, 3, 4].map(digits => formatDuration(own, digits)), formatBytes(1 + own)])"
    )
    expected = [[*(format_duration(own, digits) for digits in (2, 3, 4)), format_bytes(1 + own)] for own in values]
    assert visit(report).page.evaluate(write, values) == expected
