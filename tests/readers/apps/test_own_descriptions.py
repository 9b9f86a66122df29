"""Descriptions that a user or a site writes. The one that they start from is that of the manual."""

import re
from pathlib import Path

import pytest

import perfcast
from perfcast import PerfcastError, read

MANUAL = (Path(__file__).parents[3] / "docs/logs.md").read_text()
DESCRIPTION, LOG = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.DOTALL)[1] for kind in ("toml", "text"))
RUN = {"ranks": 8, "cells": 60000, "steps": 300, "time": 6.25}


@pytest.fixture
def described(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/job.out").write_text(LOG)
    (tmp_path / "runs/job.sh").write_text("srun heat\n")
    (tmp_path / "heat.toml").write_text(DESCRIPTION)
    return tmp_path


def test_a_description_is_named_as_the_format(described):
    runs = read(described / "runs", input_format=str(described / "heat.toml"))
    assert runs.to_dict("records") == [RUN]
    assert (runs.attrs["format"], runs.attrs["setting_roles"]["cells"]) == ("heat", "size")


def test_a_sites_description_is_recognised_and_gives_progress(described, monkeypatch):
    monkeypatch.setenv("PERFCAST_LOG_FORMATS", str(described))
    assert read(described / "runs").to_dict("records") == [RUN]
    assert read(described / "runs", input_format="heat").to_dict("records") == [RUN]
    (described / "running").write_text(LOG[: LOG.index("step 300")])
    with pytest.warns(perfcast.PerfcastWarning, match="few steps"):
        assert perfcast.eta(described / "running")["total"] == pytest.approx(6.1)


def test_a_sites_description_replaces_a_shipped_one(described, monkeypatch):
    monkeypatch.setenv("PERFCAST_LOG_FORMATS", str((described / "heat.toml").rename(described / "gromacs.toml")))
    assert read(described / "runs", input_format="gromacs").to_dict("records") == [RUN]


def test_a_descriptions_timers_become_phases(described):
    phases = "[phases]\nunit = 'ms'\nfind = '^(?P<name>\\w+) took (?P<time>\\S+)'\n"
    (described / "heat.toml").write_text(DESCRIPTION + phases)
    (described / "runs/job.out").write_text(LOG + "halo took 250\nsolve took 5000\nhalo took 500\n")
    runs = read(described / "runs", input_format=str(described / "heat.toml"))
    assert runs.to_dict("records") == [RUN | {"time in solve": 5, "time in halo": 0.75}]
    (described / "runs/job.out").write_text(LOG + "".join(f"t{n} took 1\n" for n in range(1001)))
    with pytest.raises(PerfcastError, match="the limit is 1,000"):
        read(described / "runs", input_format=str(described / "heat.toml"))


def test_a_missing_description_is_an_error(described, monkeypatch):
    with pytest.raises(PerfcastError, match=r"Cannot read the description .*none\.toml"):
        read(described / "runs", input_format="none.toml")
    monkeypatch.setenv("PERFCAST_LOG_FORMATS", str(described / "none"))
    with pytest.raises(PerfcastError, match="PERFCAST_LOG_FORMATS names"):
        read(described / "runs")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("contains =", "contains", "Cannot read the description.*line 1"),
        ("contains =", "contain =", "Did you mean 'contains'"),
        ('"heat solver"', '""', "contains: give words"),
        (r"on (\d+)", r"on (\d+", r"values\.ranks\.find\[1\]: .* is not a regular expression"),
        (r"on (\d+)", r"on \d+", "values.ranks: put one pair of brackets"),
        ('"size"', '"big"', "values.cells.role: Input should be 'nodes'"),
        ("nx * ny", "nx * nz", "values.cells.formula.*Unknown value 'nz'"),
        ("nx * ny", "nx *", "not a complete expression"),
        ("nx * ny", "nx.real", "only arithmetic"),
        ("nx * ny", "'wide'", "must give a number"),
        (', formula = "nx * ny"', "", "give it find, formula or default"),
        ("\ntime =", "\nwall =", r"add \[values.time\]"),
        ("\nnx =", "\nsteps_done =", "choose another name"),
        ("<elapsed>", "<took>", r"progress\[1\]: a pattern for progress names"),
        ('asked = "steps"', "asked = 5", "Input should be a valid list"),
        ("[values]", "phases = { find = '(?P<name>.)' }\n[values]", "name a phase and its time"),
        ("[values]", "#" * 70000 + "\n[values]", "larger than 64 KiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_place(described, old, new, message):
    assert old in DESCRIPTION
    (described / "heat.toml").write_text(DESCRIPTION.replace(old, new))
    with pytest.raises(PerfcastError, match=message) as raised:
        read(described / "runs", input_format=str(described / "heat.toml"))
    assert "heat.toml" in str(raised.value)
