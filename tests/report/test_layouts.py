"""The page on runs as they are really laid out on nodes. The tables here are synthetic."""

import warnings

import pandas as pd
import pytest

import perfcast

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
ROWS = "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.textContent.trim()))"
NODES = [1, 2, 4, 8, 16]


def assert_answers(reader, model, typed, expected):
    (shown,) = reader.ask(typed)
    assert {name: int(shown["fields"][name]) for name in expected} == expected
    (row,) = perfcast.predict(model, expected).itertuples()
    assert shown["predicted"] == pytest.approx(row.predicted, rel=0.03)


def test_ranks_keep_filling_the_nodes_as_the_chosen_series_does(page_of):
    rows = [(n, n * ppn, 900 / (n * ppn) ** 0.9 + 1) for ppn, counts in ((64, NODES), (32, NODES[:4])) for n in counts]
    model = perfcast.fit(
        pd.DataFrame([*rows, (1, 48, 28.6), (3, 100, 15.3)], columns=["nodes", "ranks", "time"]), unit="s"
    )
    reader = page_of(model)
    assert_answers(reader, model, {"nodes": 6}, {"nodes": 6, "ranks": 384})
    measured = "plot => plot.data.filter(own => own.mode === 'markers').map(own => own.x.length)"
    assert reader.plot("calculator", measured) == [len(NODES), 1]
    reader.page.locator("#series select").select_option(label="ranks_per_node=32")
    assert_answers(reader, model, {"nodes": 20}, {"nodes": 20, "ranks": 640})
    assert_answers(reader, model, {"ranks": 1000}, {"nodes": 20, "ranks": 1000})


def test_gpus_take_their_nodes_ranks_and_threads_along(page_of):
    rows = [(-(-gpus // 4), gpus, 12 // min(gpus, 4), gpus, 400 / gpus**0.8) for gpus in (1, 2, 4, 8, 16)]
    model = perfcast.fit(pd.DataFrame(rows, columns=["nodes", "ranks", "threads", "gpus", "time"]), unit="s")
    reader = page_of(model)
    for nodes, threads, gpus in ((1, 6, 2), (2, 3, 8), (8, 3, 32)):
        assert_answers(reader, model, {"gpus": gpus}, {"nodes": nodes, "ranks": gpus, "threads": threads, "gpus": gpus})
    assert "Along gpus, through your point" in reader.on(".through", "chart => chart.textContent")


@pytest.mark.parametrize("constants", [{}, {"threads": 2}, {"nodes": 1, "atoms": 4000}])
def test_one_parameter_gives_each_row_once_and_a_cost(page_of, constants):
    runs = pd.DataFrame({"ranks": NODES, "time": [3600 / ranks + 60 for ranks in NODES]}).assign(**constants)
    reader = page_of(model := perfcast.fit(runs, unit="s"))
    assert [row[0] for row in reader.on("#series table", ROWS)] == ["1", "2", "4", "8", "16", "32", "64"]
    cost = perfcast.scaling(model).set_index("ranks")["cost"][8]
    assert reader.ask({"ranks": 8})[0]["cost"] == pytest.approx(cost, rel=0.03)


def test_a_longer_run_still_shows_which_speeds_were_measured(page_of):
    runs = pd.DataFrame({"nodes": NODES, "steps": 1000, "time": [100 / nodes + 0.1 for nodes in NODES]})
    reader = page_of(perfcast.fit(runs, unit="s"), {"steps": 1e6})
    assert reader.texts("#series .lead") == ["Measured from 1 to 16 nodes, at over 95% efficiency."]
    assert [row[-1] for row in reader.on("#series table", ROWS)] == ["measured speed"] * 5 + ["predicted"] * 2


def test_a_flat_time_is_doubted_until_it_is_called_weak_scaling(page_of):
    model = perfcast.fit(pd.DataFrame({"ranks": NODES, "time": [50, 50.5, 51, 51.5, 52]}), unit="s")
    with warnings.catch_warnings(record=True, action="always") as caught:
        reader = page_of(model)
    assert [str(own.message) for own in caught] == reader.texts("#series .note") != []
    assert page_of(model, weak=True).texts("#series .lead, #series .note") == [
        "Measured from 1 to 16 ranks in weak scaling, at over 95% efficiency."
    ]
