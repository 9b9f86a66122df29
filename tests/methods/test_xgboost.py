"""Only `xgb` needs XGBoost."""

import sys

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.methods.auto import surface


@pytest.fixture
def without_xgboost(monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "xgboost"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "xgboost", None)


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_the_default_boosts_a_large_table_without_it(without_xgboost, monkeypatch):
    monkeypatch.setattr(surface, "MOST_PROCESS_POINTS", 30)
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 100, (2, 2000))
    truth = a * np.where((a // 25 + b // 25) % 2, 1, 2)  # a chessboard, which 30 points cannot show
    runs = {"a": a[:1500], "b": b[:1500], "time": truth[:1500] * rng.lognormal(0, 0.01, 1500)}
    model = perfcast.fit(pd.DataFrame(runs))
    assert np.median(np.abs(np.log(model.predict({"a": a[1500:], "b": b[1500:]}) / truth[1500:]))) < 0.1


def test_without_it_a_fit_is_refused_and_a_comparison_goes_on(without_xgboost, scaling_runs):
    remedy = r"xgb needs xgboost\. Run pip install .*xgboost"
    with pytest.raises(perfcast.PerfcastError, match=remedy):
        perfcast.fit(scaling_runs, method="xgb")
    with pytest.warns(perfcast.PerfcastWarning, match=remedy):
        fits = perfcast.compare(scaling_runs, methods="xgb,lm", features="off", splits=1, jobs=1).fits
    assert dict(zip(fits["method"], fits["status"], strict=True)) == {"xgb": "skipped", "lm": "ok"}


@pytest.mark.parametrize(
    ("package", "cause"),
    [
        ("", "xgboost.core"),
        ("raise ValueError('XGBoost Library (libxgboost.dylib) could not be loaded.\\nLikely causes')", "libxgboost"),
    ],
)
def test_xgb_says_what_is_wrong_with_it(without_xgboost, monkeypatch, tmp_path, scaling_runs, package, cause):
    (tmp_path / "xgboost").mkdir()
    (tmp_path / "xgboost/__init__.py").write_text(package)
    monkeypatch.syspath_prepend(tmp_path)
    del sys.modules["xgboost"]
    with pytest.raises(perfcast.PerfcastError, match=f"xgb needs XGBoost.*{cause}.*pip install"):
        perfcast.fit(scaling_runs, method="xgb")
    with pytest.warns(perfcast.PerfcastWarning, match="xgb needs XGBoost"):
        assert perfcast.compare(scaling_runs, methods="xgb,lm", splits=1, jobs=1).ranking["method"][0] == "lm"
