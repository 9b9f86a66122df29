import pytest
from understanding import understand

from perfcast import PerfcastError, read
from perfcast.readers.schedulers.job_settings import split_job_name, submitted_settings


def test_a_job_and_its_steps_are_one_run(samples, cells):
    runs = read(samples / "sacct/jobs.txt")
    assert cells(runs.drop(columns=["cpus", "job_id"])) == {
        "job_name": ["heat", "heat", "heat", "heat|test", "heat"],
        "ranks": [8, 16, 32, 8, 8],
        "nodes": [1, 2, 4, 1, 1],
        "n": [100, 200, 400, 100, 800],
        "solver": ["cg", "gmres", "cg", "cg", "cg"],
        "time": [93605, 600, None, None, None],
        "time_at_least": [None, None, 3607, None, None],
        "max_rss": [1.5 * 2**30, 2**29, None, None, None],
        "max_rss_at_least": [None, None, 2 * 2**30, None, 9 * 2**30],
        "memory_per_node": [12 * 2**30, 4 * 2**30, None, None, None],
        "memory_per_node_at_least": [None, None, 16 * 2**30, None, 72 * 2**30],
        "energy": [9000, 700, None, None, None],
        "state": ["COMPLETED", "COMPLETED", "TIMEOUT", "CANCELLED", "STEP_FAILED"],
    }
    assert understand(runs).schema.names == ["ranks", "nodes", "solver", "n"]


@pytest.mark.parametrize("ending", ["\n", "|\n"])
def test_the_header_can_be_given_instead(samples, read_content, cells, ending):
    header, *lines = (samples / "sacct/jobs.txt").read_text().splitlines()
    expected, body = cells(read(samples / "sacct/jobs.txt")), ending.join([*lines, ""])
    assert cells(read_content(header + ending + body)) == expected
    assert cells(read_content(body, columns=header.split("|"))) == expected
    with pytest.raises(PerfcastError, match="columns="):
        read_content(body)


def test_without_a_header_cpu_time_and_the_queue_are_not_taken_for_the_time(samples, cells):
    assert cells(read(samples / "sacct/no-header.txt")[["cpus", "time"]]) == {"cpus": [4, 8], "time": [120, 70]}


def test_overlapping_listings_count_once(samples, read_content):
    assert len(read_content((samples / "sacct/jobs.txt").read_text() * 2)) == 5


def test_the_daemons_of_mpirun_are_no_ranks(read_content):
    runs = read_content(
        "JobID|JobName|State|ElapsedRaw|NTasks|AllocTRES\n"
        "1|a|COMPLETED|9||cpu=2K,gres/gpu=4,node=16\n1.0|orted|COMPLETED|9|15|\n"
    )
    assert "ranks" not in runs
    assert runs.loc[0, ["nodes", "cpus", "gpus", "time"]].tolist() == [16, 2048, 4, 9]


def test_a_number_that_may_be_cut_off_is_skipped(read_content):
    runs = read_content("JobID|State|ElapsedRaw\n1|COMPLETED|120\n2|COMPLETED|12")
    assert runs["time"].tolist() == [120]
    assert "cut off" in runs.attrs["notes"][0]
    assert len(read_content("JobID|State|Elapsed\n1|COMPLETED|00:02:00\n2|COMPLETED|00:00:12")) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [("JobID|Elapsed\n1|00:01:00\n", "State and Elapsed are needed"), ("JobID|State|Elapsed\n1|FAILED\n", "line 2")],
)
def test_what_cannot_be_trusted_is_refused(read_content, text, message):
    with pytest.raises(PerfcastError, match=message):
        read_content(text)


def test_a_table_of_ones_own_is_not_claimed(read_content):
    assert read_content("JobID|ranks|State|Elapsed\n1|4|COMPLETED|00:01:00\n").attrs["format"] == "csv"


@pytest.mark.parametrize(
    ("name", "program", "settings"),
    [
        ("heat", "heat", {}),
        ("heat-n=64-solver=bi-cg", "heat", {"n": "64", "solver": "bi-cg"}),
        ("n=1e6_block_size=4_gpu", "gpu", {"n": "1e6", "block_size": "4"}),
        ("heat tol=1e-6 grid=4x4", "heat", {"tol": "1e-6", "grid": "4x4"}),
    ],
)
def test_settings_in_a_job_name(name, program, settings):
    assert split_job_name(name) == (program, settings)


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("sbatch --nodes=4 -J x --exclusive job.sh --block-size=8", {"block_size": "8"}),
        ("sbatch --export ALL,N=4,M=5 --mem=4G job", {"N": "4", "M": "5"}),
        ("sbatch --gres=gpu:1 --wrap ./app n=3", {"n": "3"}),
    ],
)
def test_settings_in_a_submit_line(line, settings):
    assert submitted_settings(line) == settings


def test_real_listings(formats, read_content, cells):
    folder = formats / "sacct"
    assert cells(read(folder / "test-data1.csv"))["time"] == [None, None]
    completed = (folder / "test-data1.csv").read_text().replace("CANCELLED by 1300204", "COMPLETED")
    assert read_content(completed).loc[0, ["time", "max_rss"]].tolist() == [12805, 231092 * 1024]
    local = read(folder / "generated-local-cluster.txt").set_index("job_id")
    assert local["time"].dropna().to_dict() == {"2": 5, "3_0": 2, "3_1": 2, "3_3": 2}
    assert (len(local), local["time_at_least"].dropna().to_dict()) == (10, {"1": 67})  # two never started
    assert [read(file)["time"].tolist() for file in sorted(folder.glob("*.out"))] == [[63], [62]]


def test_a_job_whose_steps_are_cut_off_is_skipped(read_content):
    runs = read_content("JobID|State|Elapsed\n1|COMPLETED|00:02:00\n2|COMPLETED|00:00:12\n2.0|FAI")
    assert runs["time"].tolist() == [120]


def test_a_copied_prompt_does_not_turn_steps_into_runs(samples, read_content):
    assert len(read_content("$ sacct -P | head -20\n" + (samples / "sacct/jobs.txt").read_text())) == 5
