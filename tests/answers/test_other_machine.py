"""Answers for a machine with no run on it, or few. The runs are synthetic, unless a test takes `shared`."""

import io
import logging

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import Machine, PerfcastError, PerfcastWarning
from perfcast.api.handles import unwrapped

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

NODES = np.array([1, 2, 4, 8, 16])


def node(cores, bandwidth, flops, type="cpu", processors=1, **keys):
    figures = {"type": type, "cores": cores, "bandwidth_gbs": bandwidth, "fp32_gflops": flops}
    return Machine(processor=figures, processors=processors, **keys)


OLD, TWICE = node(32, 100, 2000), node(64, 200, 4000, name="twice")


def law(nodes):
    return 1000 / nodes + 15


def runs_on(machine, speed=1.0, nodes=NODES):
    nodes = np.array(nodes)
    return pd.DataFrame({"nodes": nodes, "ranks": nodes * machine.cores_per_node, "time [s]": law(nodes) / speed})


def labelled(**runs):
    return pd.concat(runs, names=["machine"]).reset_index("machine").reset_index(drop=True)


def widths(table):
    return np.log(table["high"] / table["low"]).to_numpy()


@pytest.fixture(scope="module")
def model():
    return perfcast.fit(runs_on(OLD), machines=OLD)


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO)
    return caplog


def test_the_shape_is_moved_by_the_published_figures(model, notes):
    table = perfcast.scaling(model, on=TWICE)
    assert table["ranks"].tolist() == (64 * NODES).tolist() and set(table["basis"]) == {"predicted"}
    np.testing.assert_allclose(table["predicted"], law(NODES) / 2, rtol=0.08)
    assert widths(table)[0] > 0.5 and (np.diff(widths(table)) > 0).all()
    assert "Nothing ran on twice" in notes.text and "The network is taken to be alike" in notes.text


def test_every_command_gives_the_same_answer(model, tmp_path):
    model.save(path := tmp_path / "m.perfcast")
    row = perfcast.scaling(model, "nodes=6", on=TWICE).set_index("nodes").loc[6]
    predicted = perfcast.predict(path, "nodes=6", on=TWICE).iloc[0]
    assert predicted[["predicted", "low", "high"]].tolist() == pytest.approx(row[["predicted", "low", "high"]].tolist())
    assert perfcast.best(model, "nodes=6", on=TWICE)["cost"][0] == pytest.approx(row["cost"])
    found = perfcast.budget(model, pd.DataFrame({"nodes": [6, 6], "count": 50}), on=TWICE)
    assert found.rows["predicted"][0] == pytest.approx(row["predicted"])
    assert found.high / found.low == pytest.approx(row["high"] / row["low"], rel=0.15)  # copies share the error
    assert perfcast.walltime(model, "nodes=6", on=TWICE).quantile == pytest.approx(row["high"])


def test_a_limit_keeps_to_the_other_machines_queue(model):
    there = node(64, 200, 4000, time_limit="5m", scheduler="lsf")
    assert str(perfcast.walltime(model, "nodes=16", on=there)).count(":") == 1
    with pytest.raises(PerfcastError, match="the machine's time_limit"):
        perfcast.walltime(model, "nodes=1", on=there)


def test_the_same_machine_gives_the_same_answer(model):
    pd.testing.assert_frame_equal(perfcast.scaling(model, on=node(32, 100, 2000)), perfcast.scaling(model))


def test_a_rate_rises_and_work_still_converts():
    runs = runs_on(OLD).assign(steps=1000, dt_fs=2, **{"ns/day": lambda runs: 172.8 / runs["time [s]"]})
    for target in ("time [s]", "ns/day"):
        model = perfcast.fit(runs, target, machines=OLD)
        assert perfcast.scaling(model, "ns=2", on=TWICE)["predicted"][0] == pytest.approx(1000 * law(1) / 2, rel=0.08)


@pytest.mark.parametrize(("bound", "speeds"), [("memory bandwidth", (1, 4, 1)), ("arithmetic", (1, 1, 4))])
def test_several_machines_teach_what_bounds_the_code(bound, speeds):
    machines = {"a": OLD, "b": node(48, 400, 2000), "c": node(64, 100, 8000)}
    shapes = zip(machines.items(), speeds, (NODES, [2, 4], [1]), strict=True)
    runs = labelled(**{name: runs_on(own, speed, nodes) for (name, own), speed, nodes in shapes})
    model = perfcast.fit(runs, machines=machines)
    assert f"bound mostly by {bound}" in " ".join(str(model).split())
    speed = law(4) / perfcast.predict(model, "nodes=4", on=node(64, 800, 2000))["predicted"][0]
    assert speed > 5 if bound == "memory bandwidth" else speed < 1.8


def test_one_run_on_one_machine_is_enough():
    model = perfcast.fit(pd.DataFrame({"time": [100.0]}), machines=OLD)
    assert 80 < perfcast.predict(model)["low"][0] < 100
    assert perfcast.predict(model, on=TWICE)["predicted"][0] == pytest.approx(50, rel=0.08)
    with pytest.raises(PerfcastError, match="no parameter varies"):
        perfcast.fit(pd.DataFrame({"time": [100.0]}))


@pytest.mark.parametrize("route", ["source", "label"])
def test_one_run_anchors_the_level(model, route, tmp_path):
    run = runs_on(TWICE, 5, [2])
    if route == "source":
        perfcast.fit(run, source=model, machines=TWICE).save(path := tmp_path / "m.perfcast")
        table = perfcast.scaling(path)
        assert len(perfcast.load(path).runs) == 1
    else:
        both = perfcast.fit(labelled(a=runs_on(OLD), b=run), machines={"a": OLD, "b": TWICE})
        table = perfcast.scaling(both, on="b")
    assert table["basis"].tolist() == ["predicted", "measured", "predicted", "predicted", "predicted"]
    assert table["ranks"].tolist() == (64 * NODES).tolist() and table["predicted"][1] == law(2) / 5
    np.testing.assert_allclose(table["predicted"], law(NODES) / 5, rtol=0.03)
    assert widths(table).argmin() == 1 and widths(table).argmax() == 4


def test_an_anchor_keeps_its_own_steps_unit_and_spelling():
    old = runs_on(OLD).assign(steps=1000, version="1.0a")
    run = pd.DataFrame({"Nodes": [2], "ranks": 128, "steps": 50, "version": "2.0b", "wall [ms]": 10 * law(2)})
    model = perfcast.fit(run, source=perfcast.fit(old, machines=OLD), machines=TWICE)
    assert model.predict({"Nodes": 8, "steps": 100})[0] == pytest.approx(20 * law(8), rel=0.04)


def test_from_two_runs_a_transfer_starts_from_the_estimate(model):
    anchored = perfcast.fit(runs_on(TWICE, 5, [1]), source=model, machines=TWICE)
    updated = anchored.update(runs_on(TWICE, 5, [2]))
    assert len(updated.runs) == 2 and "first moved by the machines' published figures" in " ".join(str(updated).split())
    assert updated.predict({"nodes": 16})[0] == pytest.approx(law(16) / 5, rel=0.06)


def test_gpus_are_compared_one_by_one():
    gpus = 2 ** np.arange(5)
    runs = pd.DataFrame({"gpus": gpus, "nodes": -(-gpus // 4), "time [s]": law(gpus)})
    model = perfcast.fit(runs, machines=node(100, 1000, 10_000, "gpu", 4))
    table = perfcast.scaling(model, on=node(100, 2000, 20_000, "gpu", 8))
    assert table["gpus"].tolist() == gpus.tolist() and table["nodes"].tolist() == [1, 1, 1, 1, 2]
    np.testing.assert_allclose(table["predicted"], law(gpus) / 2, rtol=0.08)


@pytest.mark.parametrize("count", ["ranks", "threads"])
def test_a_part_of_a_node_is_compared_core_by_core(count):
    cores = 2 ** np.arange(6)
    model = perfcast.fit(pd.DataFrame({count: cores, "time": law(cores)}), machines=OLD)
    table = perfcast.scaling(model, on=node(16, 100, 2000))
    assert table[count].max() == (32 if count == "ranks" else 16)
    np.testing.assert_allclose(table["predicted"], law(table[count]) / 2)


def test_one_process_on_each_node_gets_other_threads():
    runs = runs_on(OLD).assign(ranks=NODES, threads=32)
    table = perfcast.predict(perfcast.fit(runs, machines=OLD), "nodes=4 threads=64", on=TWICE)
    assert table["ranks"][0] == 4 and table["beyond"][0] == 1


def test_threads_that_do_not_suit_the_new_node_are_left_out():
    runs = pd.concat(runs_on(OLD, 1 / t**0.1).assign(threads=t, ranks=32 * NODES // t) for t in (1, 4, 16))
    found = perfcast.best(perfcast.fit(runs, machines=OLD), "nodes=8", on=node(12, 50, 1000))
    assert found["ranks"][0] == 96 and (found["ranks"] * found["threads"] == 96).all()


def test_a_serial_run_stays_serial():
    runs = pd.DataFrame({"size": [1, 2, 4], "ranks": 1, "time": [10.0, 20, 40]})
    table = perfcast.predict(perfcast.fit(runs, machines=OLD), "size=4 ranks=1", on=TWICE)
    assert table["predicted"][0] == pytest.approx(40, rel=0.08) and table["beyond"][0] == 1


def test_more_ranks_bring_their_own_work_and_one_small_run_changes_no_layout():
    weak = runs_on(OLD).assign(cells_per_rank=1000, **{"time [s]": 100.0 + NODES})
    table = perfcast.scaling(perfcast.fit(weak, machines=OLD), on=TWICE)
    assert table["ranks"].tolist() == (64 * NODES).tolist()
    np.testing.assert_allclose(table["predicted"], weak["time [s]"], rtol=0.08)
    strong = runs_on(OLD, nodes=[0.5, *NODES]).drop(columns="nodes")
    assert perfcast.scaling(perfcast.fit(strong, machines=OLD), on=TWICE)["ranks"].tolist() == [32, *64 * NODES]


def test_a_name_without_a_count_has_as_many_processors():
    model = perfcast.fit(pd.DataFrame({"time": [100.0]}), machines="4x A100 SXM4 80GB")
    pd.testing.assert_frame_equal(perfcast.predict(model, on="H100 SXM"), perfcast.predict(model, on="4x H100 SXM"))


def test_another_centre_with_the_same_nodes_is_another_machine():
    model = perfcast.fit(runs_on(OLD), machines=node(32, 100, 2000, name="home", max_nodes=4, cost="7 * hours"))
    table = perfcast.scaling(model, on=node(32, 100, 2000, name="away"))
    assert set(table["basis"]) == {"predicted"} and table.attrs["cost"] == "node-hours"
    np.testing.assert_allclose(table["predicted"], law(NODES))


def test_a_label_picks_its_own_runs_whichever_way_it_is_given():
    model = perfcast.fit(labelled(a=runs_on(OLD), b=runs_on(OLD, 0.5, [1, 2])), machines={"a": OLD, "b": OLD})
    table = perfcast.scaling(model, on="b")
    np.testing.assert_allclose(table["predicted"], 2 * law(NODES), rtol=0.05)
    pd.testing.assert_frame_equal(perfcast.scaling(model, "machine=b"), table)


def test_each_of_several_machines_has_its_own_cores():
    model = perfcast.fit(labelled(a=runs_on(OLD), b=runs_on(TWICE, 2)), machines={"a": OLD, "b": TWICE})
    found = perfcast.best(model, "nodes=8,16", goal="cost", any_combination=True)
    assert (found["ranks"] <= found["nodes"] * found["machine"].map({"a": 32, "b": 64})).all()
    with pytest.raises(PerfcastError, match="cannot run"):
        perfcast.predict(model, "machine=a,b nodes=8 ranks=512")


def test_one_run_fills_its_node_in_its_own_way_and_is_the_only_run_said():
    model = perfcast.fit(runs_on(TWICE, 5, [2]), source=runs_on(OLD))
    assert perfcast.scaling(model)["ranks"].tolist() == (64 * NODES).tolist()
    assert "1 in 1 configuration" in str(model) and "held-out" not in str(model) and model.to_dict()["runs"] == 1


def test_a_default_that_the_layouts_contradict_is_not_their_machine(tmp_path, monkeypatch):
    (tmp_path / "site.toml").write_text(node(20, 100, 2000).to_toml())
    monkeypatch.setenv("PERFCAST_MACHINE", str(tmp_path / "site.toml"))
    with pytest.raises(PerfcastError, match="processor of the runs is unknown"):
        perfcast.scaling(runs_on(OLD), on=TWICE)


def test_from_cpus_to_gpus_needs_runs_on_both(model):
    with pytest.raises(PerfcastError, match="runs are from CPUs"):
        perfcast.predict(model, "nodes=1", on="H100 SXM")
    runs = pd.DataFrame({"machine": ["cpu", "gpu"], "time": [1000.0, 100.0]})
    both = perfcast.fit(runs, machines={"cpu": OLD, "gpu": node(100, 1000, 10_000, "gpu")})
    assert perfcast.predict(both, on=node(100, 2000, 20_000, "gpu"))["predicted"][0] == pytest.approx(50, rel=0.08)
    assert perfcast.predict(both, on=TWICE)["predicted"][0] == pytest.approx(500, rel=0.08)


def test_another_workload_teaches_nothing(notes):
    fast = node(32, 400, 2000)
    runs = labelled(a=runs_on(OLD).assign(benchmark="lbm"), b=runs_on(fast, 100, [1]).assign(benchmark="pop"))
    table = perfcast.predict(perfcast.fit(runs, machines={"a": OLD, "b": fast}), "nodes=1", on=TWICE)
    assert table["predicted"][0] == pytest.approx(law(1) / 2, rel=0.08) and "They share no benchmark" in notes.text


def test_each_group_is_moved():
    runs = pd.concat([runs_on(OLD).assign(kernel="a"), runs_on(OLD, 4).assign(kernel="b")])
    group = perfcast.fit(runs, by="kernel", machines=OLD)
    expected = np.array([law(4) / 2, law(4) / 8])
    np.testing.assert_allclose(perfcast.predict(group, "nodes=4", on=TWICE)["predicted"], expected, rtol=0.08)
    assert perfcast.scaling(group, "kernel=b", on=TWICE)["predicted"][2] == pytest.approx(expected[1], rel=0.08)


@pytest.mark.parametrize(
    ("runs", "machines", "message"),
    [
        (runs_on(OLD), None, "processor of the runs is unknown"),
        (runs_on(OLD), {"a": OLD}, "no column holds a"),
        (runs_on(OLD).assign(machine="a"), {"a": OLD, "bb": OLD}, "Unknown value of machine 'bb'"),
        (labelled(a=runs_on(OLD), b=runs_on(TWICE)), OLD, "from several machines"),
        (runs_on(OLD), ["2x EPYC 7742", "a=H100 SXM"], "each need their own label"),
        (runs_on(OLD).assign(ranks=128 * NODES), "EPYC 7742", "with its count of processors"),
        (runs_on(OLD).assign(ranks=100 * NODES), OLD, "up to 100 ranks"),
        (runs_on(OLD).assign(ranks=4 * NODES), "A100 SXM4 80GB", "up to 4 ranks"),
        (runs_on(OLD).rename(columns={"time [s]": "energy [J]"}), OLD, "a time or a rate"),
    ],
)
def test_what_is_refused(runs, machines, message):
    with pytest.raises(PerfcastError, match=message):
        perfcast.predict(perfcast.fit(runs, runs.filter(like="[").columns[0], machines=machines), on=TWICE)


def test_an_unknown_machine_names_the_flag(cli, tmp_path):
    labelled(ARCHER=runs_on(OLD), Cirrus=runs_on(OLD, 2)).to_csv(path := tmp_path / "runs.csv", index=False)
    assert "describe it with --on" in cli("predict", path, "machine=ARCHER2", "nodes=4").err
    (tmp_path / "old.toml").write_text(OLD.to_toml())
    flags = ["--machine", f"ARCHER={tmp_path / 'old.toml'}", "--machine", "Cirrus=2x Xeon E5-2695 v4"]
    found = cli("predict", path, "nodes=4", *flags, "--on", "2x EPYC 7742", "--format", "csv")
    assert pd.read_csv(io.StringIO(found.out))["ranks"].tolist() == [512] and " 2 machines" in found.err


def test_a_saved_model_can_learn_its_machine_and_keeps_its_figures(tmp_path, monkeypatch):
    perfcast.fit(runs_on(OLD)).save(path := tmp_path / "m.perfcast")
    perfcast.fit(path, machines="2x Xeon Gold 6148").save(path)
    before = perfcast.predict(path, "nodes=4", on=TWICE)
    monkeypatch.setattr("perfcast.machines.machine.look_up", None)
    monkeypatch.setattr("perfcast.machines.speed.shipped_priors", None)
    pd.testing.assert_frame_equal(perfcast.predict(path, "nodes=4", on=TWICE), before)


def test_known_cores_say_where_a_run_leaves_its_node():
    ranks = 2 ** np.arange(6)
    runs = pd.DataFrame({"ranks": ranks, "time [s]": law(ranks)})
    plain, described = perfcast.fit(runs), perfcast.fit(runs, machines=Machine(cores_per_node=32))
    with pytest.warns(PerfcastWarning, match="needs 4 nodes, and every run fitted in one"):
        table = described.predict_table({"ranks": [32, 128]})
    assert widths(table)[0] == pytest.approx(widths(plain.predict_table({"ranks": 32}))[0])
    assert widths(table)[1] > widths(plain.predict_table({"ranks": 128}))[0] + 0.3
    assert perfcast.split({"a": described, "b": described}, 4)["nodes"].tolist() == [2, 2]


def test_known_cores_bound_a_layout():
    runs = pd.DataFrame({"threads": [1, 2, 4, 8], "time": law(np.array([1, 2, 4, 8]))})
    model = perfcast.fit(runs, machines=Machine(cores_per_node=16))
    assert perfcast.best(model, "threads=1:64:x2")["threads"][0] == 16
    with pytest.raises(PerfcastError, match="a node has room for 16 threads"):
        model.predict({"threads": 32})


def test_known_cores_place_a_cliff():
    ranks = np.array([4, 8, 12, 16, 20, 24, 28, 32, 48, 56, 64, 68, 72, 76])
    runs = pd.DataFrame({"ranks": ranks, "time": law(ranks) * np.where(ranks > 40, 1.6, 1)})
    model = perfcast.fit(runs, machines=Machine(cores_per_node=40))
    np.testing.assert_allclose(model.predict({"ranks": [38, 42]}), [law(38), 1.6 * law(42)], rtol=0.05)


def test_the_page_claims_no_measurement(model, tmp_path):
    (there := tmp_path / "there.toml").write_text(TWICE.to_toml())
    model.save(path := tmp_path / "m.perfcast")
    perfcast.write_report(path, page := tmp_path / "page.html", on=there)
    text = page.read_text()
    assert "Nothing ran on twice" in text and '"--on"' in text and "Dots are moved runs" in text
    assert "Typical error" not in text and "<td>measured</td>" not in text


def test_logs_name_their_machine(shared, monkeypatch, tmp_path):
    (tmp_path / "site.toml").write_text('processor = "EPYC 7742"\nprocessors = 2\nmax_nodes = 2\n')
    monkeypatch.setenv("PERFCAST_MACHINE", str(tmp_path / "site.toml"))  # which these logs contradict
    model = perfcast.fit(shared / "studies/cirrus")
    assert unwrapped(model).sites.only == Machine.load("2x Xeon E5-2695 v4")
    archer = perfcast.scaling(model, on="2x Xeon E5-2697 v2").set_index("nodes")
    assert archer["ranks"][16] == 384 and archer["low"][1] < 1800 < archer["high"][1]
    assert perfcast.scaling(shared / "studies/csd3-gpu", on="H100 SXM")["gpus"].tolist() == [1, 2, 4, 8, 16]
    with pytest.raises(PerfcastError, match="Unknown CPU brand"):
        perfcast.scaling(shared / "studies/isambard", on="2x EPYC 7742")
