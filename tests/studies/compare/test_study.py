import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from perfcast import Comparison, PerfcastError, PerfcastWarning, compare
from perfcast.studies.compare import study, trials
from perfcast.studies.compare.splitters import RandomShare

SCORES = ["dataset", "method", "features", "split", "medape", "r2"]


@pytest.fixture
def runs():
    """Synthetic, and exactly linear in the engineered inputs."""
    grid = pd.MultiIndex.from_product([range(1, 13), range(100, 1100, 100)], names=["ranks", "size"])
    table = grid.to_frame(index=False)
    return table.assign(time=table["size"] / table["ranks"] + np.log2(table["ranks"]))


def quick(runs, **settings):
    return compare(runs, **{"methods": "lm,dt", "splits": 2, "jobs": 1} | settings)


def test_scores_agree_with_a_direct_computation(runs):
    x, y = runs[["ranks", "size"]].to_numpy(float), runs["time"].to_numpy()
    fits = quick(runs.sample(frac=1, random_state=0), methods="lm", features="off").fits
    for (train, test), fit in zip(RandomShare(n_splits=2).split(x), fits.itertuples(), strict=True):
        predicted = LinearRegression().fit(x[train], y[train]).predict(x[test])
        assert (fit.train_runs, fit.test_runs) == (24, 96)
        assert fit.r2 == pytest.approx(r2_score(y[test], predicted))
        assert fit.medape == pytest.approx(100 * np.median(np.abs(predicted - y[test]) / y[test]))


@pytest.mark.parametrize("name", ["splits", "extrapolation"])
def test_engineered_inputs_make_a_linear_model_exact(runs, name):
    best = quick(runs, study=name).ranking.iloc[0]
    assert (best["rank"], best["method"], best["features"]) == (1, "lm", "on")
    assert best["medape"] < 1e-6


def test_auto_gets_raw_inputs_only(runs):
    assert quick(runs, methods="auto", features="on", splits=1).fits["features"].tolist() == ["off"]


def test_a_split_too_small_is_reported_and_the_rest_goes_on(runs):
    with pytest.warns(PerfcastWarning, match="only 1 configuration"):
        fits = quick(runs, study="size").fits
    assert fits.groupby("train_share")["train_runs"].first().tolist() == [1, 6, 12, 24, 36]
    assert ((fits["status"] == "ok") == (fits["train_share"] > 0.01)).all()


def test_a_small_table_trains_on_more_and_says_so(runs):
    result = quick(runs[runs["size"] == 100])
    assert set(result.fits["train_runs"]) == {5}
    assert any("too few" in note for note in result.notes)


def test_a_failing_method_is_unranked(runs, monkeypatch):
    real = trials.fit_form
    monkeypatch.setattr(
        trials, "fit_form", lambda name, *rest, **more: real(name, *rest, **more) if name == "dt" else 1 / 0
    )
    with pytest.warns(PerfcastWarning, match="2 fits of lm failed: division by zero"):
        ranking = quick(runs, features="off").ranking
    assert ranking[["rank", "method", "fits", "missing"]].to_numpy().tolist() == [[1, "dt", 2, 0], [None, "lm", 0, 2]]


def test_only_scikit_learns_warnings_are_muted(runs, monkeypatch):
    def fit_form(*arguments, real=trials.fit_form, **keywords):
        warnings.warn_explicit("slow", UserWarning, "kernels.py", 1, module="sklearn.gaussian_process")
        warnings.warn("ours", stacklevel=1)
        return real(*arguments, **keywords)

    monkeypatch.setattr(trials, "fit_form", fit_form)
    with pytest.warns(UserWarning, match="ours") as caught:
        compare(runs, methods="lm", splits=1, jobs=1)
    assert "slow" not in [str(warning.message) for warning in caught]


def test_a_missing_library_skips_its_method(runs, monkeypatch):
    monkeypatch.setattr(study, "missing_requirement", {"dnn": "Install it."}.get)
    with pytest.warns(PerfcastWarning, match="dnn skipped: Install it"):
        assert quick(runs, methods="dnn,lm").ranking["method"].iloc[0] == "lm"


def test_limits_on_size_are_stated(runs, monkeypatch):
    monkeypatch.setattr(trials, "MOST_GP_ROWS", 10)
    with pytest.warns(PerfcastWarning, match="random 100 of 120"), pytest.warns(PerfcastWarning, match="gp skipped"):
        fits = quick(runs, methods="gp,lm", max_rows=100).fits
    assert set(fits["train_runs"] + fits["test_runs"]) == {100}


def test_data_sets_are_ranked_together(runs):
    plain = runs.rename(columns={"ranks": "depth"})
    ranking = quick({"a": runs, "b": plain}, methods="lm").ranking
    assert ranking[["features", "mean_rank", "fits"]].to_numpy().tolist() == [["on", 1.25, 4], ["off", 1.75, 4]]


def test_transfer_helps_on_a_like_machine(runs):
    pytest.importorskip("torch")
    old = runs.assign(time=runs["size"] * runs["ranks"])
    fits = quick({"old": old, "new": old.assign(time=2 * old["time"])}, study="transfer", methods=None, splits=1).fits
    assert set(zip(fits["source"], fits["dataset"], strict=True)) == {("old", "new"), ("new", "old")}
    scores = fits.groupby("method")["r2"].mean()
    assert scores["dnn-transfer"] > scores["dnn"]


def test_an_interrupted_study_resumes(runs, tmp_path):
    journal, seen = tmp_path / "journal.jsonl", []

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quick(runs, journal=journal, progress=interrupt)
    journal.write_bytes(journal.read_bytes()[:-20])
    with pytest.warns(PerfcastWarning, match="line 4"):
        resumed = quick(runs, journal=journal, progress=lambda done, total: seen.append(done))
    assert seen == [2, 3, 4, 5, 6, 7, 8]
    pd.testing.assert_frame_equal(resumed.fits[SCORES], quick(runs).fits[SCORES])


def test_changed_data_is_not_answered_from_the_journal(runs, tmp_path):
    quick(runs, journal=tmp_path / "journal")
    changed = runs.assign(time=runs["time"] + 50)
    with pytest.warns(PerfcastWarning, match="8 fits from other data or settings"):
        again = quick(changed, journal=tmp_path / "journal")
    pd.testing.assert_frame_equal(again.fits[SCORES], quick(changed).fits[SCORES])


def test_another_file_is_never_taken_for_a_journal(runs, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(PerfcastError, match="left alone"):
        quick(runs, journal=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_merging_refuses_what_would_mislead(runs):
    timed = quick(runs, study="time")
    with pytest.raises(PerfcastError, match="hardware="):
        Comparison.merge([timed, timed])
    with pytest.raises(PerfcastError, match="different studies"):
        Comparison.merge([timed, quick(runs)])
