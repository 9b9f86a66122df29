from pathlib import Path

import numpy as np
import pytest
from understanding import understand

from perfcast import PerfcastError, read

SAMPLES = Path(__file__).parents[1] / "samples"
LAMMPS, MINIFE, MINIMD, MINIAMR = (
    (SAMPLES / file).read_text()
    for file in ("lammps/log.melt", "minife/report.yaml", "minimd/lj.out", "miniamr/stdout.txt")
)
AMR_RUN = {"ranks": 8, "nx": 6, "ny": 8, "nz": 10, "steps": 40, "refine_levels": 3, "time": 4.75, "comm_time": 1}


def before(marker, text):
    return text[: text.index(marker)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (LAMMPS, {"ranks": 4, "threads": 2, "steps": 300, "time": 2.625, "other_time": 0.125, "memory": 3.5}),
        (MINIFE, {"ranks": 8, "threads": 3, "nx": 40, "ny": 50, "nz": 60, "time": 2.12575, "cg_time": 1.5}),
        (MINIMD, {"ranks": 4, "threads": 2, "atoms": 2048, "steps": 100, "force_style": "LJ", "time": 1.25}),
        (MINIAMR, AMR_RUN),
        ((SAMPLES / "miniamr/results.yaml").read_text(), AMR_RUN),
    ],
)
@pytest.mark.parametrize("saved", [str, str.rstrip, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_values(read_content, content, expected, saved):
    runs = read_content(saved(content))
    assert runs.iloc[-1][list(expected)].to_dict() == expected
    assert runs.attrs["units"]["time"] == "s"


def test_each_lammps_command_with_steps_is_a_row(read_content):
    runs = read_content(LAMMPS + "ERROR: from the job script\n")
    assert runs[["command", "ranks", "steps"]].to_numpy().tolist() == [["minimize", 4, 10], ["run", 4, 300]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (before("Loop time of 2.6", LAMMPS), {"ranks": 4, "atoms": 864, "steps": 300}),
        (before("Loop time", LAMMPS) + "ERROR: Lost atoms\n", {"ranks": 4, "threads": 2, "atoms": 864}),
        (before("Total Program", MINIFE), {"ranks": 8, "nz": 60}),
        (before("# Performance", MINIMD), {"ranks": 4, "atoms": 2048}),
        (before("Total time", MINIAMR), {"ranks": 8, "nz": 10}),
    ],
)
def test_a_run_that_died_is_a_failed_run(read_content, content, expected):
    last = read_content(content).iloc[-1]
    assert np.isnan(last["time"])
    assert last[list(expected)].to_dict() == expected


@pytest.mark.parametrize("content", [LAMMPS, MINIFE, MINIMD, MINIAMR])
def test_a_run_that_died_before_its_settings_is_a_failed_run(read_content, content):
    assert read_content(content.partition("\n")[0])["time"].isna().tolist() == [True]


def test_runs_in_one_file_keep_their_own_settings(read_content):
    runs = read_content(before("# Performance", MINIMD) + MINIMD.replace("LJ", "EAM"))
    np.testing.assert_equal(runs[["force_style", "time"]].to_numpy().tolist(), [["LJ", np.nan], ["EAM", 1.25]])


def test_a_minor_setting_is_a_parameter_only_if_it_varies_by_itself(read_content):
    longer = MINIMD.replace("2.500000", "3.0")
    assert understand(read_content(MINIMD + longer)).schema.names == ["force_cutoff"]
    tied = understand(read_content(MINIMD + longer.replace("LJ", "EAM")))
    assert tied.schema.names == ["force_style"]
    assert "force_cutoff" in tied.notes[-1]


def test_the_reports_of_one_run_count_once(tmp_path):
    assert read(SAMPLES / "miniamr")["time"].tolist() == [4.75]
    (tmp_path / "results.txt").write_text(MINIAMR)
    (tmp_path / "stdout.txt").write_text(MINIAMR[MINIAMR.index("Summary") :])
    assert read(tmp_path / "stdout.txt")["time"].tolist() == [4.5]
    assert read(tmp_path)[["nx", "time"]].to_numpy().tolist() == [[6, 4.75]]
    for name in ("log.lammps", "job.out"):
        (tmp_path / name).write_text(LAMMPS)
    assert len(read(tmp_path, input_format="lammps")) == 2


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("lammps/reax-gce/*-32-iter-1-*", {"ranks": [1792], "atoms": [39845888], "time": [273.581]}),
        ("lammps/multi-run", {"time": [4.65965, 4.74984, 0.369093]}),
        ("minife/*19:54:16*", {"ranks": [1792], "threads": [2], "time": [1.37116], "cg_time": [1.10786]}),
        ("minimd/32k.lj", {"steps": [10000], "atoms": [32000], "time": [16.29864], "force_time": [11.443508]}),
        ("minimd/864k.lj", {"ranks": [16], "time": [488.474715]}),
        ("miniamr", {"nx": [4, 8], "time": [0.071111, 0.350774]}),
    ],
)
def test_real_values(shared, path, expected):
    assert read(shared / "formats" / path)[list(expected)].to_dict("list") == expected


@pytest.mark.parametrize(("folder", "repeats"), [("lammps/reax-gce", [5, 1, 5, 5]), ("minife", [5, 5, 5, 5])])
def test_real_scaling_studies_vary_only_ranks(shared, folder, repeats):
    runs = read(shared / "formats" / folder)
    assert runs["ranks"].value_counts()[[1792, 3584, 7168, 14336]].tolist() == repeats
    assert understand(runs).schema.names == ["ranks"]


@pytest.mark.parametrize(
    ("line", "gpus", "role"),
    [
        ("  will use up to 8 GPU(s) per node", 4, "gpus"),
        ("  will use up to 1 GPU(s) per node", 1, "gpus_per_node"),
        ("package gpu 2 neigh no", 2, "gpus_per_node"),
        ("package gpu 1\n-  with 2 proc(s) per device.", 2, "gpus"),
    ],
)
def test_lammps_runs_on_other_gpus_are_no_repeats(read_content, line, gpus, role):
    runs = read_content(LAMMPS + LAMMPS.replace("Created 500", f"{line}\nCreated 500").replace("25 on", "2 on"))
    assert runs["gpus"].tolist() == [0, 0, gpus, gpus]
    assert "gpus" in understand(runs).schema.names
    assert runs.attrs["setting_roles"].get("gpus", "gpus") == role


def test_lammps_screen_output_gives_the_gpus_of_all_nodes(tmp_path):
    for name, line in {"log.lammps": "package gpu 1", "job.out": "-  with 2 proc(s) per device."}.items():
        (tmp_path / name).write_text(LAMMPS.replace("Created 500", f"{line}\nCreated 500"))
    assert read(tmp_path)["gpus"].tolist() == [2, 2]


def test_lammps_minimize_is_not_a_short_run(read_content):
    assert "command" in understand(read_content(LAMMPS)).schema.names


def test_the_shipped_logs_are_a_folder():
    runs = read("example:logs")
    assert understand(runs).schema.names == ["ranks", "atoms", "steps"]
    assert len(runs) == 12
    assert read(runs.attrs["sources"][0])["time"][0] == runs["time"][0]
    with pytest.raises(PerfcastError, match="Unknown example"):
        read("example:logs/../lammps.csv")
