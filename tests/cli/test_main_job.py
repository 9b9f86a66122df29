import io
import json
import subprocess
import sys

import pandas as pd
import pytest


@pytest.fixture
def data(scaling_runs, tmp_path):
    scaling_runs.to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path / "runs.csv"


@pytest.fixture
def model(scaling_model, tmp_path):
    scaling_model.save(tmp_path / "m.perfcast")
    return tmp_path / "m.perfcast"


def test_fit_says_what_it_chose(cli, data, tmp_path):
    result = cli("fit", data, "-o", tmp_path / "new.perfcast")
    assert result.code == 0
    for expected in ("Target", "MedAPE", "R²", "mean log error", "Noise floor", "measured 1 to 32", "cg, gmres"):
        assert expected in result.out
    assert "MedAPE" in cli("show", tmp_path / "new.perfcast").out


def test_fit_as_json(cli, data):
    facts = json.loads(cli("fit", data, "--format", "json", "--where", "solver=cg").out)
    assert (facts["configurations"], list(facts["parameters"]), facts["constants"]) == (
        18,
        ["ranks", "size"],
        {"solver": "cg"},
    )


def test_predict_a_grid(cli, model):
    result = cli("predict", model, "ranks=16:64:x2", "size=2k", "solver=cg,gmres", "--format", "csv")
    table = pd.read_csv(io.StringIO(result.out))
    assert list(table) == ["ranks", "size", "solver", "predicted", "low", "high", "beyond"]
    assert table["beyond"].tolist() == [1, 1, 1, 1, 2, 2]
    assert table["predicted"][0] == pytest.approx(13, rel=0.03)
    assert result.err.count("warning: ranks=64 is 2 times beyond") == 1


def test_predict_from_data_and_a_file_of_points(cli, data, tmp_path):
    (tmp_path / "points.csv").write_text("Ranks;size\n2;1000\n4;4000\n")
    result = cli("predict", data, "--points", tmp_path / "points.csv", "solver=cg", "--format", "json")
    assert [row["predicted"] for row in json.loads(result.out)] == pytest.approx([50.5, 100.5], rel=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No value for ranks, size, solver"),
        (["rnks=2"], "Did you mean 'ranks'"),
        (["ranks", "2"], "NAME=VALUE"),
        (["ranks=2", "ranks=4"], "given twice"),
        (["ranks=2", "--params", "size"], "already fitted"),
        (["ranks=2", "--target", "size"], "keeps no result but its target"),
    ],
)
def test_wrong_predict(cli, model, arguments, message):
    result = cli("predict", model, *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"ranks,time\n", "header"),
        (bytes(range(256)) * 4, "binary"),
        (b"ranks,time\n1,FAILED\n2,\n4,nan\n", "Every run failed"),
        (b"ranks,time\n1,2.5\n", "at least 3"),
        (b"ranks,time\n1,2.5\n2,1.5\n", "at least 3"),
    ],
)
def test_unusable_files(cli, tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    result = cli("fit", tmp_path / "bad.csv")
    assert (result.code, result.out) == (2, "")
    assert message in result.err.splitlines()[-1]
    assert "bad.csv" in result.err.splitlines()[-1]


@pytest.mark.parametrize(
    "command",
    [
        "fit runs -o runs/p2.log",
        "fit runs/p{ranks}.log -o runs/p2.log",
        "fit new.csv --source runs -o runs/p2.log",
        "fit new.csv --source r*s -o runs/p2.log",
        "report new.csv --source runs/*.log -o runs/p2.log",
        "compare --merge runs --report runs/p2.log",
        "surrogate runs --report runs/p2.log",
        "surrogate runs -o linked.log",
    ],
)
def test_an_input_within_a_folder_or_glob_is_never_overwritten(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/p2.log").write_text("took 3 s\n")
    (tmp_path / "linked.log").write_text("took 4 s\n")
    (tmp_path / "runs/p1.log").symlink_to(tmp_path / "linked.log")
    assert "is an input, and would be overwritten" in cli(*command.split()).err
    assert (tmp_path / "runs/p2.log").read_text() == "took 3 s\n"


def test_an_error_names_the_file_of_a_group_of_models(cli, tmp_path):
    rows = [f"{kernel},{ranks},{work / ranks}\n" for kernel, work in (("a", 3), ("b", 9)) for ranks in (1, 2, 4, 8, 16)]
    (tmp_path / "runs.csv").write_text("kernel,ranks,time [s]\n" + "".join(rows))
    cli("fit", tmp_path / "runs.csv", "--by", "kernel", "-j", "1", "-o", tmp_path / "g.perfcast")
    assert "g.perfcast holds a model for each kernel" in cli("walltime", tmp_path / "g.perfcast", "ranks=8").err


def test_the_input_is_never_overwritten(cli, data):
    for name in (data, data.parent, data.parent / "*.csv"):
        assert "would be overwritten" in cli("fit", name, "-o", data).err


def test_text_stays_text(cli, tmp_path):
    runs = pd.DataFrame({"name": ["=1+1", "[red]x\x1b[2J", "=1+1"], "n": [1, 2, 3], "time [s]": [2, 3, 4]})
    runs.to_json(tmp_path / "runs.json", orient="records")
    assert "[red]x\\x1b[2J" in cli("show", tmp_path / "runs.json").out
    assert cli("show", tmp_path / "runs.json", "--format", "csv").out.startswith("name,n,time [s]\n'=1+1,1,2")


def test_help_imports_no_numerics():
    command = [sys.executable, "-X", "importtime", "-m", "perfcast", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert not {"numpy", "pandas", "scipy"} & {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_the_default_fit_of_a_small_table_imports_no_scikit_learn():
    code = "import sys, perfcast; str(perfcast.fit('example:logs')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "scipy.linalg" in loaded
    assert not {"sklearn", "xgboost", "scipy.stats"} & set(loaded)
