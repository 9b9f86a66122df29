"""The calculator against `predict`, on synthetic runs and the shipped example."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.report.calculator.knots import log_steps
from perfcast.report.calculator.offer import Space
from perfcast.report.calculator.spaces import LOGARITHM
from perfcast.runs.roles import Role
from perfcast.runs.schema import Parameter

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
in_both = pytest.mark.parametrize("visit", ["chromium", "firefox"], indirect=True)
ENDS = ["predicted", "low", "high"]


def points_of(**values):
    return pd.MultiIndex.from_product(values.values(), names=values).to_frame(index=False)


def noisy(runs, law):
    return runs.assign(time=runs.eval(law) * np.random.default_rng(0).lognormal(0, 0.02, len(runs)))


def share_of_accepted_error(found, truth):
    """Of 2%, or of a tenth of the interval's reach on that side."""
    reaches = np.abs(np.log(truth[:, [2, 1, 2]] / truth[:, :1]))
    # A low under a fiftieth of the prediction is as good as zero.
    found, truth = (np.maximum(own, own[:, :1] / 50) for own in (found, truth))
    return np.abs(np.log(found / truth)) / np.maximum(np.log(1.02), reaches / 10)


def agreeing(reader, model, points, **more):
    """The page's answers, once they have been compared."""
    answers = pd.DataFrame(reader.ask(*(more | point for point in points.to_dict("records"))))
    expected = model.predict_table(points)
    assert list(answers["verdict"][answers["predicted"].isna()]) == []
    assert share_of_accepted_error(answers[ENDS].to_numpy(), expected[ENDS].to_numpy()).max() <= 1
    assert list(answers["beyond"]) == pytest.approx(list(expected["beyond"]), rel=0.02)
    return answers


@in_both
def test_a_table_with_categories(scaling_model, scaling_report, visit):
    reader = visit(scaling_report)
    agreeing(reader, scaling_model, points_of(ranks=[4, 11, 64, 777], size=[1000, 2750, 1e6], solver=["cg", "gmres"]))
    reader.type("size", "20,000")
    (answer,) = reader.ask({})
    same = agreeing(reader, scaling_model, points_of(ranks=[777], size=[2e4], solver=["gmres"]))
    assert answer["predicted"] == same["predicted"][0]
    assert answer["command"] == "perfcast predict MODEL ranks=777 size=20000 solver=gmres"
    star = reader.plot("scaling", "plot => plot.data.find(trace => trace.meta === 'chosen')")
    assert 10 ** np.r_[star["x"], star["y"]] == pytest.approx([777, answer["predicted"]])
    assert 10 ** reader.plot("scaling", "plot => plot.layout.xaxis.range[1]") > 777
    strokes = "plot => plot.data.flatMap(trace => trace.line?.dash ?? [])"
    assert reader.plot("calculator", strokes) == ["dash"]  # along size, with ranks beyond the runs
    reader.ask({"ranks": 8, "size": 2e4})
    assert reader.plot("calculator", strokes) == ["solid", "dash"]


def test_the_example_answers_production_runs(page_of):
    model, rng = perfcast.fit("example:lammps"), np.random.default_rng(0)
    reader = page_of(model)
    assert reader.texts("#predict .range")[-1] == "this page: 1 to 130k"
    spans = {"atoms": (1e3, 1e9), "steps": (10, 1e8), "ranks": (1, 1e5)}
    points = pd.DataFrame({name: np.exp(rng.uniform(*np.log(span), 40)).astype(int) for name, span in spans.items()})
    points["cutoff"] = rng.uniform(2, 4, len(points)).round(2)
    # A repeated configuration has an interval of its own, and so have the points straight beyond it.
    points = pd.concat(
        [points, points_of(atoms=[864, 40000], cutoff=[2, 3.2], steps=[10, 400], ranks=[1])], ignore_index=True
    )
    answers = agreeing(reader, model, points)
    assert list(answers["cost"]) == pytest.approx(list(points["ranks"] * answers["predicted"] / 3600), rel=0.002)
    for row in answers.query("high < 1e7").index[:8]:
        limit = perfcast.walltime(model, points[row : row + 1])
        assert answers["limit"][row] == pytest.approx(limit.seconds * answers["high"][row] / limit.quantile, 0.02, 60)
    reader.ask({"atoms": 20000, "cutoff": 2.5, "steps": 70})
    assert reader.plot("heatmap", "plot => plot.data.at(-1).meta") == "chosen"


def test_a_curve_with_a_cliff_fast_powers_of_two_and_fixed_steps(cli, tmp_path, visit):
    runs = points_of(ranks=[*range(1, 41), 48, 64], steps=[100])
    runs = runs.assign(odd=np.log2(runs["ranks"]) % 1 > 0).pipe(
        noisy, "(2 + 90 / ranks) * (1 + (ranks > 20) + odd / 3)"
    )
    runs.drop(columns="odd").rename(columns={"time": "time (s)"}).to_csv(path := tmp_path / "my runs.csv", index=False)
    assert cli("report", path, "--where", "ranks < 60", "-o", tmp_path / "r.html").code == 0
    points = points_of(ranks=[15, 16, 17, 20, 21, 45, 63, 64, 1024, 1025], steps=[100, 10**6])
    answers = agreeing(visit(tmp_path / "r.html"), perfcast.fit(path, where="ranks < 60"), points)
    printed = cli(*shlex.split(answers["command"].iloc[-1])[1:], "--format", "csv").out.split()[-1].split(",")
    assert share_of_accepted_error(answers[ENDS].to_numpy()[-1:], np.array([printed[2:5]], float)).max() <= 1


def test_a_transfer(scaling_model, scaling_runs, page_of):
    model = perfcast.fit(scaling_runs.sample(10, random_state=0).eval("time = time / 2"), source=scaling_model)
    reader = page_of(model)
    agreeing(reader, model, points_of(ranks=[4, 11, 200], size=[2000, 2750, 30000], solver=["gmres"]))
    assert "another machine" in reader.texts('[data-name="scaling"] .legend')[0]
    here = reader.plot("source-1", "plot => plot.data[1]")
    assert 10 ** np.subtract(here["y"], here["x"]) == pytest.approx(0.5, rel=0.1)


def test_derived_columns_follow_and_contradictions_are_refused(page_of):
    runs = noisy(points_of(nodes=[1, 2, 4, 8], ppn=[8, 16, 32]).eval("ranks = nodes * ppn"), "1 + 900 / ranks")
    reader = page_of(model := perfcast.fit(runs, method="law", unit="s"))
    assert agreeing(reader, model, points_of(ppn=[16], ranks=[1600]))["fields"][0]["nodes"] == "100"
    contradiction, cleared = reader.ask({"nodes": 3}, {"ranks": ""})
    assert (contradiction["predicted"], "cannot run" in contradiction["verdict"]) == (None, True)
    assert not contradiction["command"]
    assert cleared["predicted"] == pytest.approx(model.predict({"nodes": 3, "ppn": 16})[0], rel=0.02)
    for text, words in {"0": "must be positive", "2,5": "a number", "1e30": "cannot answer", "2.5": "whole"}.items():
        (answer,) = reader.ask({"nodes": text})
        assert (answer["predicted"], answer["limit"], words in answer["verdict"]) == (None, None, True)


def test_failures_and_time_outs(page_of):
    runs = noisy(points_of(ranks=2 ** np.arange(8)), "5 + 600 / ranks").assign(status="ok")
    runs.loc[6:, ["time", "status"]] = 900, "TIMEOUT"
    reader = page_of(model := perfcast.fit(runs, unit="s"))
    assert "Every run above ranks=32 failed." in " ".join(reader.texts(".lead"))
    assert "ranks=64; ranks=128" in reader.texts('dt[data-kind="Failed"] + dd')[0]
    suggested = [int(count) for count in re.findall(r"ranks=(\d+)", reader.texts('[data-kind="Measure next"] + dd')[0])]
    assert 32 < min(suggested[1:]) <= max(suggested[1:]) < 51  # the first is the aim
    answers = agreeing(reader, model, points_of(ranks=[24, 51, 52, 128]))
    assert ["failed" in verdict for verdict in answers["verdict"]] == [False, True, True, True]
    assert answers["limit"][3] == perfcast.walltime(model, {"ranks": 128}).seconds
    for chart in ("calculator", "scaling", "efficiency"):
        crosses = reader.plot(chart, "plot => plot.data.find(trace => trace.marker?.symbol === 'x').x")
        assert 10 ** np.array(crosses) == pytest.approx([64, 128])


def test_too_many_parameters(page_of):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.choice([1, 2, 3, 4, 6], (60, 10)), columns=[f"knob{name}" for name in "abcdefghij"])
    reader = page_of(model := perfcast.fit(noisy(runs, "knobj ** 2 * knobi"), method="lm"))
    assert "too many parameters" in reader.texts("#predict .held .caption")[0]
    start = {name: [float(value)] for name, value in reader.ask({})[0]["fields"].items()}
    agreeing(reader, model, points_of(**start | {"knobj": [4, 6], "knobi": [3, 4]}))
    least = min(model.importance, key=model.importance.get)
    assert f"holds predictions for {least}=" in reader.ask({least: 5})[0]["verdict"]
    agreeing(reader, model, points_of(**start | {least: [5, 9]}))


def test_a_rough_model_offers_fewer_parameters_and_answers_for_them(monkeypatch, page_of):
    monkeypatch.setattr("perfcast.report.calculator.form.MOST_VALUES", 1500)
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.integers(1, 25, (150, 3)), columns=["a", "b", "c"])
    reader = page_of(model := perfcast.fit(noisy(runs, "a ** 2 * b * c ** 0.5"), method="knn"))
    held = reader.on(".held", "row => [...row.querySelectorAll('input')].map(field => field.name)")
    assert "c" in held and "a" not in held
    points = pd.DataFrame(rng.integers(1, 25, (20, 3)), columns=["a", "b", "c"])
    agreeing(reader, model, points.assign(**{name: int(reader.ask({})[0]["fields"][name]) for name in held}))


def offer_of(log_time, most=3000):
    """Of a function of x and y, each measured from 1 to 8, with an interval that reaches 10%."""

    def function(points):
        return np.outer(np.exp(log_time(*points.T)), [1, 0.9, 1.1])

    measured = np.array([1.0, 1.5, 2, 4, 8])
    axes = [log_steps(Parameter.of(pd.Series(measured, name=name)), Role.SIZE, measured) for name in "xy"]
    suspects = {"x": np.empty(0), "y": np.array([2.345])}
    space = Space(function, LOGARITHM, axes, suspects, ["x", "y"], np.ones(2), np.c_[measured, measured])
    return space.offer(["x", "y"], most), function


def test_a_cliff_gets_a_knot_on_each_side_and_a_power_law_next_to_none():
    offer, function = offer_of(lambda x, y: np.log(x / y**0.5) + (y > 2.345))
    points = np.r_[[[3, 2.345], [3, 2.3451]], 10 ** np.random.default_rng(1).uniform(-1, 5, (5000, 2))]
    assert offer.grid.errors(function, points).max() < 1
    assert offer.grid.values[..., 0].size < 50


def test_the_random_check_withdraws_what_the_grid_cannot_follow():
    offer, function = offer_of(lambda x, y: np.log(x) + 0.3 * np.sin(1e4 * y))
    x, y = offer.grid.axes
    assert (x.is_stepped, y.is_stepped, list(y.knots)) == (False, True, list(y.measured))
    rng = np.random.default_rng(1)
    assert offer.grid.errors(function, np.c_[x.drawn(999, rng), y.drawn(999, rng)]).max() < 1
