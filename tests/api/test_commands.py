"""Python can do what the command line can."""

import json

import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError


@pytest.fixture
def data(scaling_runs, tmp_path):
    scaling_runs.to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path / "runs.csv"


def test_describe(scaling_runs):
    found = perfcast.describe(scaling_runs.assign(host="n1").rename(columns={"time": "time [ms]"}))
    assert (found.target, found.unit, found.higher_is_better) == ("time [ms]", "ms", False)
    assert (found.params, list(found.left_out)) == (["ranks", "size", "solver"], ["host"])


def test_to_dict_is_what_fit_prints(cli, data):
    printed = json.loads(cli("fit", data, "--format", "json").out)
    assert printed == json.loads(json.dumps(perfcast.fit(data).to_dict()))


def test_predict_crosses_ranges_with_points(scaling_model):
    table = perfcast.predict(scaling_model, "ranks=2:8:x2 size=2k", points=pd.DataFrame({"solver": ["cg", "gmres"]}))
    points = {"ranks": [2, 4, 8] * 2, "size": 2000, "solver": ["cg"] * 3 + ["gmres"] * 3}
    pd.testing.assert_frame_equal(table, scaling_model.predict_table(points))


def test_suggest_takes_ranges_and_gives_costs(cli, data):
    rows = perfcast.suggest(data, ranges="ranks=3,6,12", unit="s", costs=True)
    printed = json.loads(cli("suggest", data, "ranks=3,6,12", "--unit", "s", "--format", "json").out)
    assert rows.to_dict("records") == printed
    assert rows["cost"].tolist() == pytest.approx((rows["ranks"] * rows["predicted"] / 3600).tolist())


def test_the_extra_p_export(cli, data):
    with pytest.warns(perfcast.PerfcastWarning, match="numeric parameters"):
        text = perfcast.describe(data).to_extrap()
    assert text == cli("show", data, "--format", "extrap-jsonl").out
    assert len(text.splitlines()) == 72


def test_a_group_answers_for_the_whole_program_or_the_region_picked(cli, tmp_path):
    runs = pd.DataFrame({"ranks": [1, 2, 4, 8], "time": [8000, 4100, 2150, 1200], "region": "main"})
    inner = [runs.assign(region=f"main/{name}", time=runs["time"] / 4) for name in "ab"]
    group = perfcast.fit(pd.concat([runs, *inner]), by="region", method="law")
    group.save(file := tmp_path / "group.perfcast")
    with pytest.warns(perfcast.PerfcastWarning, match="profile"):
        whole, part = (perfcast.walltime(m, {"ranks": 4}, unit="s") for m in (file, group.select("a")))
    assert str(whole) == cli("walltime", file, "ranks=4", "--unit", "s").out.strip()
    assert part.predicted == pytest.approx(whole.predicted / 4)
    with pytest.raises(PerfcastError, match="Pick one with region="):
        perfcast.walltime(group.select("main/*"), {"ranks": 4}, unit="s")


def test_messages_name_keywords_in_python_and_flags_on_the_command_line(cli, data):
    with pytest.raises(PerfcastError, match="with unit=, such as unit='s'"):
        perfcast.walltime(data, "ranks=2 size=1000 solver=cg")
    assert "with --unit, such as --unit s" in cli("walltime", data, "ranks=2", "size=1000", "solver=cg").err
