import numpy as np
import pandas as pd
import pytest

from perfcast import PerfcastError
from perfcast.runs.expressions import Expression
from perfcast.runs.grid import grid, parse_numbers
from perfcast.runs.selection import rows_where

TABLE = pd.DataFrame({"px": [1, 2, 4], "py": [4, 2, 1], "machine": ["a-1", "b", "a=b"], "cells/rank": [1.0, 2, 3]})


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("px=2", [1]),
        ("px=py", [1]),
        ("px!=1,2", [2]),
        ("machine=a-1", [0]),
        ("machine == 'a=b' or PX < 2", [0, 2]),
        ("1 < px <= 4 and not py = 1", [1]),
        ("machine not in ('b',) and px^2 > 1", [2]),
        ("`cells/rank` > max(1, log2(4))", [2]),
    ],
)
def test_conditions(condition, rows):
    assert np.flatnonzero(rows_where(TABLE, condition)).tolist() == rows


@pytest.mark.parametrize(
    "text",
    ["open('x')", "px.real", "[a for a in px]", "px +", "'a' * 9", "px == 'a'", "-" * 500 + "1", "1+" * 2000, "pz"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(PerfcastError):
        Expression(text)({"px": np.ones(2)})


def test_huge_powers_overflow_instead_of_hanging():
    assert Expression("9**9**9**9")({}) == np.inf


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("512,1e3,4M", [512, 1000, 4e6]),
        ("2:16:x2", [2, 4, 8, 16]),
        ("1:1000:x10", [1, 10, 100, 1000]),
        ("1:3,8", [1, 2, 3, 8]),
        ("0.1:0.3:0.1", [0.1, 0.2, 0.3]),
    ],
)
def test_values(text, values):
    assert parse_numbers("n", text) == values


@pytest.mark.parametrize("text", ["8:2", "1:8:x1", "0:8:x2", "1:8:0", "1:1e12", "many", "1,000,000", "1:2:3:4", "nan"])
def test_wrong_values(text):
    with pytest.raises(PerfcastError, match=r"^n|n="):
        parse_numbers("n", text)


def test_grid():
    assert grid({"a": [1, 2], "b": ["x", "y"]}).to_numpy().tolist() == [[1, "x"], [1, "y"], [2, "x"], [2, "y"]]
