"""The text of Caliper's runtime-report, in synthetic numbers."""

from pathlib import Path

import pytest
from pytest import approx

from perfcast import PerfcastError, read

INCLUSIVE = (Path(__file__).parents[1] / "samples/caliper-report/np2.txt").read_text()
EXCLUSIVE = """Path        Min time/rank Max time/rank Avg time/rank Time %
main             5.000000      7.000000      6.000000 60.000000
  step 1         2.000000      4.000000      3.000000 30.000000
MPI_Init         1.000000      1.000000      1.000000 10.000000
"""
SERIAL = """Energy: 1.5
cali.caliper.version : 2.10.0
cells                :        400
Compiler Flags       :
cali.channel         : runtime-report
Path     Time (E)  Time (I) Time % (E) Time % (I) Calls
main
  loop   1.500000 12.000000  12.500000 100.000000     1
    work 9.500000  9.500000  79.166667  79.166667    10
     |-  1.000000  1.000000   8.333333   8.333333     2
Done in 12.0 s
"""


def times(runs):
    return dict(zip(runs["region"], runs["time"], strict=True))


def test_reports_take_their_parameters_from_the_path(tmp_path):
    for ranks, main in [(2, "21.2"), (4, "20.7")]:
        (tmp_path / f"np{ranks}.txt").write_text(f"step 1 done\n{INCLUSIVE.replace('21.2', main)}bye\n")
    runs = read(tmp_path / "np{ranks}.txt")
    assert runs[["ranks", "time"]].to_numpy().tolist() == [
        [2, 21.2],
        [2, 20.2],
        [2, 0.6],
        [4, 20.7],
        [4, 20.2],
        [4, 0.6],
    ]
    assert runs.attrs["units"] == {"time": "s"}


def test_inclusive_means_can_be_made_exclusive(read_content):
    assert times(read_content(INCLUSIVE, reduce="mean", exclusive=True))["main"] == approx(21.1 - 20.1 - 0.55)


@pytest.mark.parametrize("report", [EXCLUSIVE, EXCLUSIVE.replace("4.000000", "8.000000").replace("60.0", "99.0")])
def test_exclusive_times_show_by_their_shares_or_by_exceeding_a_parent(report, read_content):
    assert times(read_content(report, reduce="mean")) == {"main": 9, "main/step 1": 3, "MPI_Init": 1}
    assert times(read_content(report, exclusive=True))["main"] == 7
    with pytest.raises(PerfcastError, match=r"only exclusive times.*exclusive=True, or give reduce='mean'"):
        read_content(report)


def test_inclusive_times_beside_exclusive_shares(read_content):
    report = EXCLUSIVE.replace("5.000000      7.000000      6.000000 60", "3.000000      4.500000      4.000000 20")
    assert times(read_content(report.replace("30.0", "60.0").replace(" 10.0", " 20.0")))["main"] == 4.5


def test_a_serial_report_with_metadata(read_content):
    runs = read_content(SERIAL)
    assert times(runs) == {"main/loop": 12, "main/loop/work": 10.5}
    assert list(runs.columns) == ["cells", "region", "time", "run"]
    assert (runs["cells"][0], times(read_content(SERIAL, exclusive=True))["main/loop"]) == (400, 1.5)


def test_two_reports_in_one_file_are_refused(read_content):
    with pytest.raises(PerfcastError, match="found 2 of Caliper's runtime reports"):
        read_content(INCLUSIVE * 2)


def test_a_table_of_runs_goes_before_the_reports_beside_it(tmp_path):
    (tmp_path / "slurm-1.out").write_text(INCLUSIVE)
    (tmp_path / "runs.csv").write_text("ranks,time\n2,21.2\n4,11.2\n8,6.2\n")
    assert read(tmp_path)["ranks"].tolist() == [2, 4, 8]
