import os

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


@pytest.fixture
def script(tmp_path):
    def write(flags="-J md -N 2 -t 10:00:00", mark="#SBATCH"):
        (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{mark} {flags}\ntouch {tmp_path}/ran\n")
        return tmp_path / "job.sh"

    return write


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Slurm's commands are missing, but for those that a test writes."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def write(name, body):
        (folder / name).write_text(f"#!/bin/sh\nPATH={os.defpath}\n{body}\n")
        (folder / name).chmod(0o755)

    return write


@pytest.fixture
def listing(tmp_path):
    """A synthetic `sacct -P` listing, with a job a day. Each group is (jobs, minutes, its fields), the oldest first."""

    def write(*groups):
        rows = []
        for count, minutes, fields in groups:
            for place in range(count):
                start = pd.Timestamp("2026-01-01") + pd.Timedelta(
                    days=len({row["JobID"].split(".")[0] for row in rows})
                )
                seconds, number = round(60 * minutes * (1 + place % 3 / 100)), str(100 + len(rows))
                end = start + pd.Timedelta(seconds=seconds)
                usual = {"JobID": number, "JobName": "md", "State": "COMPLETED", "Timelimit": "24:00:00", "NNodes": 2}
                own = {name: value[place] if isinstance(value, list) else value for name, value in fields.items()}
                rows.append(usual | {"Submit": start.isoformat(), "End": end.isoformat(), "ElapsedRaw": seconds} | own)
                if "MaxRSS" in own:  # only a step has it
                    rows.append(rows[-1] | {"JobID": f"{number}.0", "JobName": "app"})
                    rows[-2] |= {"MaxRSS": "", "NTasks": ""}
        pd.DataFrame(rows, dtype=object).to_csv(tmp_path / "jobs.sacct", sep="|", index=False)
        return tmp_path / "jobs.sacct"

    return write
