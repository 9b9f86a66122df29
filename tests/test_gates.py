"""Accuracy on a quick, fixed slice of public measurements. Each bound is a little worse than today's figure."""

import importlib
import json
import warnings

import pandas as pd
import pytest


@pytest.fixture
def scoreboard(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "scoreboard")
    with warnings.catch_warnings(action="ignore"):
        yield importlib.import_module


def by_source(rows):
    """So that no repository dominates."""
    return pd.DataFrame(rows).groupby("source").mean(numeric_only=True).mean()


def test_real_tables_are_understood_with_no_flags(scoreboard, shared):
    labels = [json.loads(line) for line in (shared / "tables/labels.jsonl").read_text().splitlines()][:71:2]
    outcomes = [scoreboard("tables").judge(shared / "tables" / label["file"], label)[0] for label in labels]
    assert outcomes.count("right") >= 35  # of 36
    assert "wrong" not in outcomes


def test_real_curves_are_continued(scoreboard, shared):
    curves = scoreboard("curves")
    figures = by_source(map(curves.score_perfcast, list(curves.cases(shared / "curves/curves.csv"))[::4]))
    assert figures["error"] <= 0.38
    assert figures["coverage"] >= 0.87
    assert figures["interval_score"] <= 2.85  # 1.0 of it is from one source, where a time rises 19-fold at a new regime


def test_a_larger_problem_is_predicted_on_more_processes(scoreboard, shared):
    production = scoreboard("production")
    studies = production.studies(shared / "curves/curves.csv")
    cases = [(source, split) for source, _, runs in studies for _, split in production.cuts(runs)]
    figures = by_source({"source": source, **production.score(split)} for source, split in cases)
    assert figures["error"] <= 0.235
    assert figures["coverage"] >= 0.85
    assert figures["interval_score"] <= 1.6


def test_real_memory_is_continued(scoreboard, shared):
    memory = scoreboard("memory")
    studies = pd.read_csv(shared / "curves/memory.csv").groupby(["source", "study", "scope"])
    cases = [(source, split) for (source, *_), study in studies for _, split in memory.cuts(study)][::2]
    figures = by_source({"source": source, **memory.score(split)} for source, split in cases)
    assert figures["error"] <= 0.09
    assert figures["ran_out"] <= 0.025
    assert figures["headroom"] <= 0.32
