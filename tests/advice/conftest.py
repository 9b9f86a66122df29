import numpy as np
import pytest

import perfcast
from perfcast.runs.grid import grid


@pytest.fixture(scope="session")
def measure():
    """Synthetic runs of a law, in seconds."""

    def runs_of(law, noise=0.01, repeats=2, seed=0, **values):
        points = grid(values | {"repeat": range(repeats)}).drop(columns="repeat")
        runs = points.assign(time=law(points) * np.random.default_rng(seed).lognormal(0, noise, len(points)))
        runs.attrs["units"] = {"time": "s"}
        return runs

    return runs_of


@pytest.fixture(scope="session")
def u_shape(measure):
    """Fastest at 64 ranks for size 4000, and 70% efficient up to 32."""
    law = lambda p: p["size"] / p["ranks"] + p["ranks"] + 2  # noqa: E731
    return perfcast.fit(measure(law, ranks=2 ** np.arange(9), size=[1000, 2000, 4000]))
