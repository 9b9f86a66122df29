import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def queue():
    """Synthetic jobs of one program, one a day."""

    def make(count, time, noise=0.03, day=0, seed=0, **columns):
        submit = 86400.0 * (day + np.arange(count))
        times = time * np.random.default_rng(seed).lognormal(0, noise, count)
        usual = {"user": "annika", "account": "chem", "job_name": "md", "nodes": 2, "time_limit": 86400.0}
        return pd.DataFrame(
            usual | {"submit": submit, "end": submit + times, "time": times, "state": "COMPLETED"} | columns
        )

    return make
