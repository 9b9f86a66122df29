import json

import pandas as pd
import pytest

QUICK = ["--methods", "lm,dt", "--splits", 2, "--jobs", 1]


@pytest.fixture
def data(scaling_runs, tmp_path):
    scaling_runs.to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path / "runs.csv"


def test_the_ranking_holds_the_medians_of_the_saved_fits(cli, data, tmp_path):
    result = cli("compare", data, *QUICK, "-o", tmp_path / "out", "--format", "json")
    assert "processes = ranks, size = size" in result.err
    ranking = json.loads(result.out)
    medians = pd.read_csv(tmp_path / "out/results.csv").groupby(["method", "features"])["medape"].median()
    assert [row["medape"] for row in ranking] == pytest.approx(sorted(medians))
    again = cli("compare", data, *QUICK, "-o", tmp_path / "out", "--format", "json")
    assert "Resuming" in again.err
    assert again.out == result.out


def test_machines_merge_and_their_labels_stay_text(cli, data, tmp_path):
    for folder, label in [("a", "=1+1"), ("b", r"$\bad$")]:
        cli("compare", data, *QUICK, "--study", "time", "--hardware", label, "-o", tmp_path / folder)
    assert "'=1+1" in (tmp_path / "a/results.csv").read_text()
    merged = cli("compare", "--merge", tmp_path / "a", tmp_path / "b", "--format", "json", "--figures", tmp_path)
    rows = json.loads(merged.out)
    assert {row["hardware"] for row in rows} == {"=1+1", r"$\bad$"}
    assert all(row["train_seconds_per_point"] > 0 for row in rows)
    assert (tmp_path / "time-train.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("study", "ending", "start"),
    [("splits", "png", b"\x89PNG"), ("size", "svg", b"<?xml"), ("extrapolation", "pdf", b"%PDF")],
)
def test_figures(cli, data, tmp_path, study, ending, start):
    cli("compare", data, *QUICK, "--study", study, "--figures", tmp_path / "figures", "--figure-format", ending)
    for metric in ("medape", "r2"):
        assert (tmp_path / f"figures/{study}-{metric}.{ending}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--study speed", "Unknown study"),
        ("--methods xgboost", "Did you mean 'xgb'"),
        ("--splits 0", "--splits"),
        ("--train-share 20", "between 0 and 1"),
        ("--train-share 0.01 --methods lm", "No fit succeeded"),
        ("--processes time", "Unknown name"),
        ("--study transfer", "two machines"),
        ("--study extrapolation --train-up-to 99", "from 1 to 32"),
        ("--jobs 0 --methods lm", "--jobs"),
        ("--slurm-cores 4", "--slurm-jobs"),
        ("--figure-format gif", "figure format"),
        ("--merge", "does not hold the results"),
    ],
)
def test_bad_input(cli, data, flags, message):
    result = cli("compare", data, *flags.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_tiny_data_sets_are_named_and_their_missing_r2_explained(cli, tmp_path):
    tables = [tmp_path / "mira.csv", tmp_path / "edison.csv"]
    for table in tables:
        table.write_text("ranks,time\n1,64\n2,33\n4,17\n8,9\n16,5\n32,3\n")
    result = cli("compare", *tables, *QUICK, "--figures", tmp_path)
    assert [line.split()[-1] for line in result.err.splitlines() if line.startswith("Data set")] == ["mira", "edison"]
    assert "mira: a split leaves one run to test on" in result.err
    assert [path.name for path in tmp_path.glob("*.png")] == ["splits-medape.png"]


def test_a_report_does_not_overwrite_a_file_in_a_data_folder(cli, data):
    result = cli("compare", data.parent, *QUICK, "--report", data)
    assert (result.code, "is an input" in result.err) == (2, True)
