"""Synthetic tables of the kinds that people write: perfcast reads them rightly, or asks."""

import pandas as pd
import pytest
from table_kinds import tables
from understanding import outcome, with_nonsense_headers

from perfcast.api.frames import from_frame


def outcomes_of(labelled):
    found = {name: outcome(runs, meaning) for name, runs, meaning in labelled}
    return pd.DataFrame([(own.verdict, bool(own.warnings)) for own in found.values()], [*found], ["verdict", "warned"])


@pytest.fixture(scope="module")
def outcomes():
    return outcomes_of((name, from_frame(frame), meaning) for name, frame, meaning in tables())


def test_no_table_is_misread_in_silence(outcomes):
    assert outcomes.query("verdict == 'wrong'").index.tolist() == []


def test_nearly_all_tables_are_read_rightly_and_most_quietly(outcomes):
    assert outcomes.eval("verdict == 'right'").mean() > 0.95
    assert outcomes.eval("verdict == 'right' and not warned").mean() > 0.85


def test_values_alone_are_read_rightly_or_asked_about():
    long = [(name, from_frame(frame), meaning) for name, frame, meaning in tables(1) if meaning["layout"] == "long"]
    shares = outcomes_of((name, *with_nonsense_headers(*table)) for name, *table in long)["verdict"].value_counts(True)
    assert shares["right"] > 0.5
    assert shares.get("wrong", 0) <= 0.1
