"""What the batch system did to a job is not held against the job's configuration."""

import pytest

import perfcast

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

JOBS = "JobID|NNodes|State|Elapsed\n" + "".join(f"{n}|{n}|COMPLETED|00:{32 // n:02}:00\n" for n in (1, 2, 4, 16))


@pytest.mark.parametrize(
    ("ending", "counts"),
    [
        ("NODE_FAIL|00:01:00", False),
        ("REVOKED|00:00:00", False),
        ("PREEMPTED|00:01:00", False),
        ("BOOT_FAIL|00:00:00", False),
        ("CANCELLED by 7|00:00:00", False),
        ("DEADLINE|00:00:00", False),
        ("CANCELLED by 7|00:01:00", True),
        ("OUT_OF_MEMORY|00:00:00", True),
    ],
)
def test_best_drops_only_a_configuration_that_failed_by_itself(tmp_path, cli, ending, counts):
    (tmp_path / "jobs").write_text(f"{JOBS}8|8|{ending}\n")
    model = perfcast.fit(tmp_path / "jobs", method="law")
    assert (8 not in set(perfcast.best(model, {"nodes": [4, 8]})["nodes"])) == counts
    notes = cli("show", tmp_path / "jobs").err
    assert ("interrupted them" in notes or "before they started" in notes) != counts


def test_an_interrupted_run_in_a_plain_table_is_no_measurement(tmp_path):
    (tmp_path / "runs.csv").write_text("n,time,state\n1,8,COMPLETED\n2,4,COMPLETED\n4,2,COMPLETED\n8,0.1,REVOKED\n")
    assert sorted(perfcast.fit(tmp_path / "runs.csv", method="lm").validation.measured) == [2, 4, 8]


def test_a_suspension_is_no_run_time(tmp_path):
    times = "2026-01-05T10:00:00|2026-01-05T11:00:00|00:45:00"
    (tmp_path / "jobs").write_text(f"JobID|State|Start|End|Suspended\n1|COMPLETED|{times}\n")
    assert list(perfcast.read(tmp_path / "jobs")["time"]) == [900]
