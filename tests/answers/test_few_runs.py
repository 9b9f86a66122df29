"""What a few runs show by chance costs no setting, and no answer ignores a value that was given. Synthetic runs."""

import pandas as pd
import pytest

import perfcast

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

RANKS = [4, 4, 8, 16, 32]
TIMES = [391.7, 413.9, 217.3, 127.4, 70.6]


@pytest.mark.parametrize(
    "column",
    [
        {"solver": ["cg", "amg", "cg", "gmres", "ilu"]},
        {"machine": ["fir", "oak", "oak", "elm", "ash"]},
        {"backend": ["ucx", "ofi", "tcp", "ucx", "shm"]},
        {"cells": [1000, 1200, 1000, 1500, 2000]},
    ],
    ids=str,
)
def test_two_runs_that_agree_do_not_show_that_a_setting_has_no_effect(column):
    assert perfcast.fit(pd.DataFrame({"ranks": RANKS} | column | {"time": TIMES})).params == ["ranks", *column]


@pytest.mark.parametrize(
    ("name", "values", "other"),
    [
        ("pre", [6, 6, 0, 2, 1], 0),
        ("iterations", [45, 45, 47, 53, 61], 500),
        ("sweeps", [3, 3, 1, 4, 2], 1),
        ("residual", [0.131, 0.117, 0.173, 0.191, 0.223], 1),
    ],
)
@pytest.mark.parametrize("command", [perfcast.predict, perfcast.best, perfcast.walltime])
def test_another_value_of_a_supposed_result_is_refused(command, name, values, other):
    runs = pd.DataFrame({"ranks": RANKS, "time_s": TIMES, name: values})
    with pytest.raises(perfcast.PerfcastError, match=f"left {name} out .* effect is unknown.*{name}=setting"):
        command(runs, {"ranks": 4, name: other})
    assert perfcast.predict(runs, {"ranks": 4, name: values[0]})["predicted"][0] == pytest.approx(403, rel=0.05)
    assert name in perfcast.predict(perfcast.fit(runs, roles={name: "setting"}), {"ranks": 4, name: other})
