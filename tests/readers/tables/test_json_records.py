import json

import pandas as pd
import pytest

from perfcast import PerfcastError

EXPECTED = {"ranks": [1, 2], "time": [8.5, 4.25]}
RECORDS = [{"ranks": 1, "time": 8.5}, {"ranks": 2, "time": 4.25}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    "text",
    [
        *(pd.DataFrame(EXPECTED).to_json(orient=orient) for orient in ("records", "columns", "index", "split")),
        json.dumps(EXPECTED),
        json.dumps({"machine": "a", "runs": RECORDS}),
        json.dumps([["ranks", "time"], [1, 8.5], [2, 4.25]]),
        json.dumps([{"params": {"Ranks": run["ranks"]}, "time": str(run["time"])} for run in RECORDS]),
        LINES,
        f"```json\n{LINES}// the end\n```\n",
        LINES + '{"ranks": 4, "time": 2.',
    ],
)
def test_layouts(text, read_content, cells):
    assert cells(read_content(text)) == EXPECTED


def test_measured_lists_are_repeats_and_others_are_labels(read_content, cells):
    runs = read_content('[{"grid": [2, 4], "gpu": true, "time": [1.5, 1.75]}]')
    assert cells(runs) == {"grid": ["[2, 4]"] * 2, "gpu": ["true"] * 2, "time": [1.5, 1.75]}


def test_nested_keys_keep_their_path_where_they_need_it(read_content):
    runs = read_content('[{"grid": {"x": 1}, "block": {"x": 2}, "time": {"mean": 3}}]')
    assert list(runs) == ["grid.x", "block.x", "time.mean"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "no runs"),
        (LINES + "{oops}\n" + LINES, "line 3: the JSON is not valid"),
        (LINES + '{"ranks": 4, "time": "1.2.3"}\n', "line 3: '1.2.3'"),
        ('[{"a": 1}, 2]', "record 2: expected a record"),
        ('{"a": [1, 2], "b": [1]}', "differ in length"),
        ('{"a": [{"x": 1}], "b": [{"x": 1}]}', "several lists"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_errors(text, message, read_content):
    with pytest.raises(PerfcastError, match=message):
        read_content(text)
