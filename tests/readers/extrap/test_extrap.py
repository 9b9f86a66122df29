import io
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

from perfcast import PerfcastError, read
from perfcast.readers import input_file

SAMPLES = Path(__file__).parents[1] / "samples"


def text(**regions):
    """One point, with each region's repeats. An underscore in a name starts a level."""
    blocks = (f"REGION {name.replace('_', '->')}\nDATA {data}\n" for name, data in regions.items())
    return "PARAMETER p\nPOINTS 2\nMETRIC time\n" + "".join(blocks)


def experiment(measurements, array=None, **keys):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        nested = {path: {"time": [{"coordinate": [2]} | entry]} for path, entry in measurements.items()}
        archive.writestr("experiment.json", json.dumps({"parameters": ["p"], "measurements": nested} | keys))
        if array is not None:
            np.save(saved := io.BytesIO(), array)
            archive.writestr("values/0.vals", b"Extra-P VALUES\0\0" + saved.getvalue())
            archive.writestr("values/0.indx", b"Extra-P INDEX\0\0\0" + struct.pack("<QQ", 1, 16))
    return content.getvalue()


def notes(runs):
    return " ".join(runs.attrs["notes"])


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("extrap-json/nested.json", {"ranks": [2, 2, 4], "time": [10.25, 10.75, 6.25], "visits": [1, 1, 1]}),
        ("extrap-json/joined.JSON", {"ranks": [2, 2, 4], "time": [10.25, 10.75, 6.25], "run": [1, 2, 3]}),
        ("extrap-jsonl/unnamed.jsonl", {"ranks": [2, 2, 4, 4], "value": [10.25, 10.75, 6.25, 6.5]}),
        ("talpas/solver.txt", {"n": [100, 100], "region": ["for(;;)"] * 2, "time": [10.25, 6.25]}),
        ("extrap-experiment/means.extra-p", {"ranks": [2, 4, 8], "time": [10.25, 6.25, np.nan]}),
    ],
)
def test_values(file, expected):
    runs = read(SAMPLES / file)
    np.testing.assert_equal(runs[list(expected)].to_dict("list"), expected)
    assert runs.attrs["target"] == ("time" if "time" in expected else "value")
    assert ("region" in runs) == ("unnamed" not in file)
    assert not runs.attrs["units"]


def test_the_same_repeat_of_each_region_is_one_run():
    last = read(SAMPLES / "extrap-text/solver.txt").query("run == 6")
    assert last[["ranks", "n", "region", "time"]].to_numpy().tolist() == [
        [8, 200, "main", 7.5],
        [8, 200, r"main/I\/O #1", 2.5],
    ]


def test_more_than_four_parameters_and_a_name_that_is_taken(read_content):
    runs = read_content("PARAMETER a B c d run\nPOINTS (1 2 3 4 5)\nREGION r\nDATA 6\n")
    assert runs.loc[0, ["a", "B", "c", "d", "run_parameter", "value"]].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("regions", "inclusive", "exclusive", "said"),
    [
        ({"m": 1, "m_a": 2, "m_a_b": 4}, [7, 6, 4], [1, 2, 4], "is exclusive"),
        ({"m": 3, "m_a": 2, "m_b": 2}, [7, 2, 2], [3, 2, 2], "is exclusive"),
        ({"m": 7, "m_a": 6, "m_a_b": 4}, [7, 6, 4], [1, 2, 4], "as inclusive"),
        ({"m": 9, "m_a": 5, "m_a_x": 3, "m_a_y": 3}, [9, 5, 3, 3], [4, 0, 3, 3], "as inclusive"),  # slowest ranks
        ({"m": "1 1 1", "m_a": "2 4"}, [3, 2, 5, 4, 4], [1, 2, 1, 4, 1], "is exclusive"),
    ],
)
def test_nesting(read_content, regions, inclusive, exclusive, said):
    runs = read_content(text(**regions))
    assert runs["time"].tolist() == inclusive
    assert said in notes(runs)
    assert read_content(text(**regions), exclusive=True)["time"].tolist() == exclusive


@pytest.mark.parametrize(
    ("data", "kept"),
    [("1.25 1.75", 2), ("1.25 1.7", 1), ("120 13", 1), ("120 130", 2), ("1.5 1.2e-5 1.3", 2), ("1.25 1.7 ", 2)],
)
def test_a_last_value_without_a_line_feed(read_content, data, kept):
    runs = read_content(text(m=data).removesuffix("\n"))
    assert runs["time"].tolist() == [float(value) for value in data.split()[:kept]]
    assert ("cut off" in notes(runs)) == (kept < len(data.split()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(m="1 fast"), "line 5: expected a number"),
        (text(m="1\nDATA 2"), "line 5: found 2 DATA lines for 1 points"),
        (text(m="1\nDTA 2"), "line 6: a line must start"),
        ("PARAMETER p n\nPOINTS (1 2) (3)\n", "line 2: a point has 1 values for 2"),
        ("PARAMETER p n\nPOINTS (1 2\n", "line 2: the parentheses"),
        ('{"params": {"p": 1}, "value": 1}\n{"params": {"q": 1}, "value": 1}\n', "line 2: expected one value"),
        ('{"params": {"p": 1}, "value": 1}\n{"params"\n', "line 2: expected a whole record"),
        (
            (SAMPLES / "extrap-json/joined.JSON").read_text().replace('"coordinate_id": 2', '"coordinate_id": 9'),
            "measurement 3: its coordinate_id, 9",
        ),
    ],
)
def test_errors_name_the_place(read_content, content, message):
    with pytest.raises(PerfcastError, match=message):
        read_content(content)


def test_there_are_no_ranks_to_reduce(read_content):
    with pytest.raises(PerfcastError, match="reduce='mean' cannot apply"):
        read_content(text(m=1), reduce="mean")


def test_a_table_of_ones_own_is_not_claimed(read_content):
    assert read_content('{"params": {"p": 1}, "value": 1, "host": "a"}\n').attrs["format"] == "json"


def test_kept_repeats(read_content):
    kept = {"main": {"mean": 2, "repetitions": 2, "values": [0, 0]}}
    assert read_content(experiment(kept, np.array([1.5, 2.5])))["time"].tolist() == [1.5, 2.5]
    assert read_content(experiment(kept, np.ones((2, 4))))["time"].tolist() == [2]
    with pytest.raises(PerfcastError, match="not plain numbers"):
        read_content(experiment(kept, np.array([{}, {}])))


def test_an_archive_has_a_size_limit(read_content, monkeypatch):
    monkeypatch.setattr(input_file, "UNPACKED_LIMIT", 1000)
    with pytest.raises(PerfcastError, match="unpacks to more than"):
        read_content(experiment({"main": {"mean": 2}}, padding=" " * 2000))


def test_a_sum_over_ranks_does_not_pass_for_a_time(read_content):
    content = experiment({"main": {"mean": 2}}, scaling="strong")
    assert read_content(content).attrs["target"] == "summed_time"
    assert read_content(content, reduce="sum").attrs["target"] == "time"


def test_gpu_work_is_not_added_to_its_caller(read_content):
    runs = read_content(experiment({"m": {"mean": 1}, "m->a": {"mean": 2}, 'm->GPU\x03{"gpu": true}': {"mean": 8}}))
    assert dict(zip(runs["region"], runs["time"], strict=True)) == {"m": 3, "m/a": 2, "m/GPU": 8}


@pytest.mark.parametrize(
    ("file", "points", "regions", "where", "repeats", "mean"),
    [
        ("text/one_parameter_1.txt", 5, 1, "x == 20", 6, 81.87730306552902),
        ("text/mpa/relearn_data.txt", 25, 14, "p == 32 and n == 5000 and region == 'main()'", 2, 406.039),
        ("text/mpa/4_param_base.txt", 13, 1, "o == 400", 2, 406.039),
        ("json-old/input_1.JSON", 5, 1, "x == 4", 5, 3.5),
        ("json-new/input1.json", 5, 1, "x == 4", 5, 3.5),
        ("json-new/input2.json", 5, 2, "x == 4 and region == 'sweep'", 5, 3.5),
        ("jsonl/test1.jsonl", 25, 0, "x == 1 and y == 1", 5, 2),
        ("jsonl/extended2.jsonl", 9, 1, "x == 1 and y == 1", 5, 2),
        ("talpas/talpas_1.txt", 5, 1, "x == 20", 5, 81.74425789382323),
        ("experiment/two_parameter3.txt.extra-p", 25, 2, "x == 20 and y == 1 and region == 'merge'", 1, 0.9986326048),
        ("experiment/lulesh_with_tags.extra-p", 5, 62, "s == 64 and index == 0", 1, 7.275e-06),
    ],
)
def test_values_that_extrap_reads(shared, file, points, regions, where, repeats, mean):
    runs = read(shared / "formats" / f"extrap-{file}")
    parameters = [name for name, role in runs.attrs["roles"].items() if role == "parameter"]
    assert len(runs[parameters].drop_duplicates()) == points
    assert len(set(runs.get("region", []))) == regions
    values = runs.query(where)[runs.attrs["target"]]
    assert (len(values), values.mean()) == (repeats, pytest.approx(mean, rel=1e-9))


def test_json_whose_first_call_path_has_no_measurement(read_content):
    measurements = '{"idle": {"time": []}, "main": {"time": [{"point": [4], "values": [1.5]}]}}'
    runs = read_content(f'{{"parameters": ["p"], "measurements": {measurements}}}')
    assert runs[["p", "region", "time"]].to_numpy().tolist() == [[4, "main", 1.5]]
