"""No advice chooses what a machine has no room for. All runs are synthetic."""

import io
import logging

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import Machine, PerfcastError, PerfcastWarning
from perfcast.api.resolve import resolve_model
from perfcast.report.model_pages import model_page

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

GIB = 2**30
NODE = Machine(cores_per_node=64, memory_per_node="128GiB")


def needed(nodes, size):
    """GiB on a node."""
    return 4 + 25 * size / 1e6 / nodes


def study(**memory):
    runs = pd.DataFrame([(n, s) for n in (1, 2, 4, 8, 16) for s in (1e6, 2e6, 4e6)], columns=["nodes", "size"])
    runs = runs.assign(ranks=64 * runs["nodes"], **{"time [s]": runs.eval("size / 1000 / nodes + 20 * nodes ** 0.5")})
    gib = needed(runs["nodes"], runs["size"]) * np.random.default_rng(0).lognormal(0, 0.005, len(runs))
    return runs.assign(**{name: figure(gib, runs["nodes"]) for name, figure in memory.items()})


SCOPES = {
    "max_rss [MiB]": lambda gib, nodes: 1024 * gib / 64,
    "mem_per_node_gb": lambda gib, nodes: gib * GIB / 1e9,
    "total_memory [GiB]": lambda gib, nodes: gib * nodes,
}
BY_RANK = {"max_rss [MiB]": SCOPES["max_rss [MiB]"]}


@pytest.fixture(scope="module")
def model():
    return perfcast.fit(study(**BY_RANK), machines=NODE)


@pytest.fixture(scope="module")
def accounting(cases):
    return perfcast.fit(cases / "oom-recommended/jobs.sacct")


@pytest.mark.parametrize("column", SCOPES)
@pytest.mark.parametrize("lacking", [[], ["nodes"]])
def test_any_figure_gives_the_fullest_node(column, lacking, caplog):
    caplog.set_level(logging.INFO)
    model = perfcast.fit(study(**{column: SCOPES[column]}).drop(columns=lacking), machines=NODE)
    table = perfcast.scaling(model, "size=16M")
    assert table["ranks"].tolist() == [256, 512, 1024]
    np.testing.assert_allclose(table["memory"] / GIB, needed(table["ranks"] / 64, 16e6), rtol=0.06)
    assert (table["memory_high"] > table["memory"]).all() and table["efficiency"][0] == 1
    assert "The fewest nodes that fit are 4" in caplog.text
    assert perfcast.best(model, "size=16M", goal="cost")["ranks"].min() == 256


def test_the_accounting_gives_the_capacity(accounting, cases):
    assert perfcast.best(accounting, "size=32M", goal="cost")["nodes"].min() == 8
    table = perfcast.scaling(accounting, "size=32M")
    assert table["nodes"].tolist() == [8, 16]
    assert table["memory"].tolist() == pytest.approx([208 * GIB, 108 * GIB], rel=0.03)
    with pytest.warns(PerfcastWarning, match="nodes=1, size=8000000 needs about 40.* The budget has those"):
        rows = perfcast.budget(accounting, cases / "oom-recommended/plan.csv").rows
    assert rows["nodes"].tolist() == [8, 2] and rows["ranks"].tolist() == [1024, 256]
    assert (rows["memory_high"] < 256 * GIB).all()


def test_a_second_model_keeps_the_name_memory(cases, cli, tmp_path):
    jobs, flags = cases / "oom-recommended/jobs.sacct", ["--params", "nodes,size"]
    assert cli("fit", jobs, *flags, "--target", "max_rss", "-o", tmp_path / "m.perfcast").code == 0
    second = ["--with", f"memory={tmp_path / 'm.perfcast'}", "--constraint", "memory_high / nodes < 240e9"]
    found = cli("best", jobs, *flags, "size=32M", "--goal", "cost", *second, "--format", "csv")
    assert pd.read_csv(io.StringIO(found.out))["nodes"].min() == 8


def test_a_constraint_can_name_the_memory(model):
    assert perfcast.best(model, "size=16M", goal="cost", constraints="memory_high < 40e9")["nodes"].tolist() == [16]


def test_people_read_gibibytes_and_programs_bytes(model, cli, tmp_path):
    model.save(path := tmp_path / "m.perfcast")
    assert "104 GiB" in cli("predict", path, "size=16M", "nodes=4").out
    assert "| 104 GiB (up to " in cli("scaling", path, "size=16M", "--format", "markdown").out
    table = pd.read_csv(io.StringIO(cli("predict", path, "size=16M", "nodes=4", "--format", "csv").out))
    assert table["memory"][0] == pytest.approx(104 * GIB, rel=0.02)


def test_predict_answers_and_names_the_fewest_nodes(model):
    with pytest.warns(PerfcastWarning, match="on a node that has 128 GiB. The fewest nodes that fit are 4"):
        assert perfcast.predict(model, "size=16M nodes=1")["memory"][0] > 350 * GIB


def test_where_no_measured_count_fits_advice_starts_from_the_fewest_that_do(model):
    fewest, *more = perfcast.scaling(model, "size=128M")["nodes"]
    assert 26 <= fewest <= 29 and more == [2 * fewest, 4 * fewest]
    assert perfcast.best(model, "size=128M", goal="cost")["nodes"].min() == fewest
    with pytest.raises(PerfcastError, match=f"None of these .* The fewest nodes that fit are {fewest}"):
        perfcast.best(model, "size=128M nodes=8,16")


@pytest.mark.parametrize(("there", "gpus"), [("1x H100 SXM", 1), ("8x H100 SXM", 8)])
def test_the_same_gpus_hold_the_same_where_only_nodes_are_counted(there, gpus):
    runs = study().query("size == 1e6")[["nodes", "time [s]"]]
    model = perfcast.fit(runs.assign(**{"gpu_mem [GiB]": 1 + 60 / runs["nodes"]}), machines="4x A100 SXM4 80GB")
    table = perfcast.scaling(model, on=there)
    assert table["nodes"].min() == (4 if gpus == 1 else 1)
    np.testing.assert_allclose(table["gpu_memory"] / GIB, 1 + 240 / gpus / table["nodes"], rtol=0.1)


def test_a_size_for_each_node_needs_as_much_on_a_smaller_one():
    runs = pd.DataFrame([(n, c) for n in (1, 2, 4, 8) for c in (1e4, 2e4)], columns=["nodes", "cells_per_node"])
    runs = runs.assign(**dict.fromkeys(["time [s]", "mem_per_node [GiB]"], runs["cells_per_node"] / 100))
    model = perfcast.fit(runs, machines="2x EPYC 7742")
    row = perfcast.predict(model, "nodes=4 cells_per_node=20000", on="2x Xeon Gold 6148").iloc[0]
    assert row["memory"] == pytest.approx(200 * GIB, rel=0.02) and row["predicted"] > 250


def test_without_a_stated_memory_another_machine_has_that_of_the_runs(cases, caplog):
    caplog.set_level(logging.INFO)
    model = perfcast.fit(cases / "oom-recommended/jobs.sacct", machines="2x EPYC 7742")
    assert perfcast.best(model, "size=32M", goal="cost", on="2x Xeon Gold 6148")["nodes"].min() == 8
    assert "a node is taken to have 256 GiB" in caplog.text
    fat = Machine(processor="EPYC 7742", processors=2, memory_per_node="1TiB")
    assert perfcast.scaling(model, "size=8M nodes=1", on=fat)["nodes"].min() == 1  # which ran out of 256 GiB


def test_one_run_on_a_new_machine_keeps_the_sources_memory():
    runs = study(**BY_RANK)
    model = perfcast.fit(runs[:1], source=perfcast.fit(runs, machines=NODE), machines=NODE)
    assert perfcast.predict(model, "nodes=8 size=4M")["memory"][0] == pytest.approx(needed(8, 4e6) * GIB, rel=0.03)


def test_each_group_has_its_memory():
    runs = study(**BY_RANK)
    runs = pd.concat([runs.assign(case="small"), runs.assign(case="large", **{"time [s]": 2 * runs["time [s]"]})])
    runs["max_rss [MiB]"] *= np.where(runs["case"] == "large", 2, 1)
    with pytest.warns(PerfcastWarning, match="large: .* on a node that has 128 GiB"):
        table = perfcast.predict(perfcast.fit(runs, by="case", machines=NODE), "nodes=2,8 size=8M")
    np.testing.assert_allclose(
        table["memory"] / GIB, np.outer(needed(np.array([2, 8]), 8e6), [2, 1]).ravel(), rtol=0.05
    )


def test_replicated_data_fit_on_no_number_of_nodes():
    runs = study().assign(**{"max_rss [GiB]": lambda runs: 0.1 + runs["size"] / 4e6})
    with pytest.raises(PerfcastError, match="More nodes would not help"):
        perfcast.best(perfcast.fit(runs, machines=NODE), "size=16M")


def test_a_higher_level_asks_for_more_room(model):
    def fits(level):
        return 4 in perfcast.scaling(model, "size=19.7M", level=level)["nodes"].tolist()

    assert fits(0.01) and not fits(0.99)


def test_what_ran_fits_though_its_ranks_shared_pages():
    model = perfcast.fit(study(**BY_RANK), machines=Machine(processor="EPYC 7543", memory_per_node="100GiB"))
    assert perfcast.scaling(model, "size=4M")["nodes"].tolist() == [1, 2, 4, 8, 16]
    smaller = Machine(processor="EPYC 7543", memory_per_node="64GiB")
    assert perfcast.scaling(model, "size=4M", on=smaller)["nodes"].tolist() == [2, 4, 8, 16]


def test_an_unclear_figure_is_asked_about_only_where_it_matters():
    runs = study(**{"memory [GiB]": lambda gib, nodes: gib / 64})
    assert "memory" not in perfcast.scaling(runs, "size=16M")
    model = perfcast.fit(runs, machines=NODE)
    assert len(perfcast.scaling(model, "size=1M")) == 5
    with pytest.raises(PerfcastError, match="one rank, of a node"):
        perfcast.scaling(model, "size=16M")
    said = perfcast.fit(runs, machines=NODE, roles={"memory [GiB]": "rank_memory"})
    assert perfcast.scaling(said, "size=16M")["nodes"].tolist() == [4, 8, 16]


def test_ranks_alone_do_not_say_what_shares_a_node():
    runs = study(**BY_RANK).drop(columns="nodes")
    assert perfcast.scaling(runs, "size=4M")["memory"].notna().tolist() == [True] + 4 * [False]
    with pytest.raises(PerfcastError, match="cores_per_node"):
        perfcast.best(perfcast.fit(runs, machines=Machine(memory_per_node="128GiB")), "size=16M")


def test_a_gpu_has_its_own_memory():
    runs = study().rename(columns={"nodes": "gpus"}).drop(columns="ranks")
    runs["gpu_memory [GB]"] = 1 + 8 * runs["size"] / 1e6 / runs["gpus"]
    model = perfcast.fit(runs, machines="4x A100 SXM4 40GB")
    assert perfcast.scaling(model, "size=16M")["gpus"].tolist() == [4, 8, 16]
    larger = perfcast.scaling(model, "size=16M", on="H100 SXM")
    assert larger["gpus"].tolist() == [2, 4, 8, 16] and larger["gpu_memory"][0] == pytest.approx(65e9, rel=0.05)


@pytest.mark.parametrize("column", SCOPES)
@pytest.mark.parametrize("lacking", [[], ["nodes"]])
def test_on_larger_nodes_the_same_ranks_hold_the_same(column, lacking):
    runs = study(**{column: SCOPES[column]}).drop(columns=lacking)
    there = Machine(processor="EPYC 7742", processors=2, memory_per_node="128GiB")
    table = perfcast.scaling(perfcast.fit(runs, machines="2x EPYC 7543"), "size=16M", on=there)
    assert table["ranks"].tolist() == [512, 1024, 2048]
    np.testing.assert_allclose(table["memory"] / GIB, 2 * needed(table["ranks"] / 64, 16e6), rtol=0.08)


@pytest.mark.parametrize("count", [5, 15])
def test_suggest_leaves_out_what_will_not_fit(count):
    runs, candidates = (
        study(**BY_RANK)[:count],
        pd.DataFrame({"size": 16e6, "nodes": [1, 2, 32]}).eval("ranks = 64 * nodes"),
    )
    assert perfcast.suggest(runs, candidates, machines=NODE)["nodes"].tolist() == [32]
    assert perfcast.suggest(runs, candidates[:2], machines=NODE).empty


def test_suggest_shows_the_memory(model):
    rows = perfcast.suggest(model, ranges="size=16M nodes=1:32:x2", count=6, costs=True)
    assert sorted(rows["nodes"]) == [4, 8, 16, 32]
    np.testing.assert_allclose(rows["memory"] / GIB, needed(rows["nodes"], 16e6), rtol=0.06)


def test_split_gives_a_code_the_nodes_that_hold_it(model):
    table = perfcast.split({"large": model, "small": model}, 5, {"large": "size=16M", "small": "size=4M"})
    assert table["nodes"].tolist() == [4, 1]
    with pytest.raises(PerfcastError, match="need 5 nodes at least"):
        perfcast.split({"large": model, "small": model}, 4, {"large": "size=16M", "small": "size=4M"})


def test_walltime_gives_the_memory_to_ask_for(accounting, cases, cli):
    limit = perfcast.walltime(accounting, "size=32M nodes=16", memory=True)
    assert limit.predicted == pytest.approx(108 * GIB, rel=0.03) and 120 * GIB < limit.bytes < 150 * GIB
    assert perfcast.walltime(accounting, "size=32M nodes=7", memory=True).bytes == 256 * GIB
    found = cli("walltime", cases / "oom-recommended/jobs.sacct", "size=32M", "nodes=16", "--memory")
    assert found.out == f"{limit}\n"
    of_memory = perfcast.fit(accounting, "max_rss")
    assert perfcast.walltime(of_memory, "size=32M nodes=16", memory=True).bytes == limit.bytes
    with pytest.raises(PerfcastError, match="The fewest nodes that fit are 7"):
        perfcast.walltime(accounting, "size=32M nodes=4", memory=True)
    with pytest.raises(PerfcastError, match="The fewest nodes that fit are 7"):
        perfcast.walltime(accounting, "size=32M nodes=4")


@pytest.mark.parametrize(
    ("runs", "point", "message"),
    [
        (study(), "size=1M nodes=1", "do not give the memory"),
        (study(**{"memory [GiB]": lambda gib, nodes: gib}), "size=1M nodes=1", "one rank, of a node"),
        ("example:logs", "atoms=4000 ranks=2 steps=100", "LAMMPS's own count"),
    ],
)
def test_no_memory_is_asked_for_from_a_figure_that_would_kill(runs, point, message):
    with pytest.raises(PerfcastError, match=message):
        perfcast.walltime(runs, point, memory=True)


def test_the_report_shows_the_memory(model):
    page = model_page(resolve_model(model), {"size": [16e6]}, [])
    table = page.series[0].table
    assert table.rows["nodes"].min() == 4 and "The fewest nodes that fit are 4" in table.caption
    assert table.rows["memory a node"].iloc[0] / GIB == pytest.approx(104, rel=0.03)


def test_the_queue_and_the_charge_are_the_machines(tmp_path, monkeypatch):
    (path := tmp_path / "site.toml").write_text(
        'cores_per_node = 64\nmax_nodes = 8\ntime_limit = "10m"\ncost = "nodes * 64 * hours"\n'
    )
    monkeypatch.setenv("PERFCAST_MACHINE", str(path))
    model = perfcast.fit(study().drop(columns="nodes"))
    table = perfcast.scaling(model, "size=4M")
    assert table["ranks"].max() == 512
    np.testing.assert_allclose(table["cost"], table["ranks"] * table["predicted"] / 3600)
    assert perfcast.budget(model, pd.DataFrame({"size": [4e6], "ranks": [128]})).rows["restarts"].tolist() == [3]
    with pytest.warns(PerfcastWarning, match="The queue's limit is 10m"):
        perfcast.best(model, "size=4M", goal="cost")
    with pytest.raises(PerfcastError, match="8 nodes at most"):
        perfcast.best(model, "size=4M ranks=1024")
