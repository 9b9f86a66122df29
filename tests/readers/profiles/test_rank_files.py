"""Caliper profiles with a file for each rank."""

import pytest

import perfcast
from perfcast import read

# mpi.rank and the time are values of each record; main holds solve.
PROFILE = """__rec=node,id=12,attr=10,data=65,parent=1
__rec=node,id=13,attr=8,data=mpi.rank,parent=12
__rec=node,id=14,attr=10,data=65,parent=2
__rec=node,id=15,attr=8,data=sum#time.duration.ns,parent=14
__rec=node,id=17,attr=10,data=276,parent=3
__rec=node,id=18,attr=8,data=region,parent=17
__rec=node,id=19,attr=18,data=main
__rec=node,id=20,attr=18,data=solve,parent=19
__rec=ctx,ref=19,attr=13=15,data={rank}=1000000000
__rec=ctx,ref=20,attr=13=15,data={rank}={seconds}000000000
__rec=node,id=21,attr=10,data=512,parent=3
"""


def write(path, rank, ranks, seconds, **metadata):
    text, metadata = PROFILE.format(rank=rank, seconds=seconds), {"mpi.world.size": ranks} | metadata
    for at, (name, value) in enumerate(metadata.items(), start=30):
        text += f"__rec=node,id={at},attr=8,data={name},parent=21\n__rec=node,id={at + 50},attr={at},data={value}\n"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text + f"__rec=globals,ref={'='.join(str(80 + at) for at in range(len(metadata)))}\n")


def main_rows(data, columns, **options):
    return read(data, **options).query("region == 'main'")[columns].to_numpy().tolist()


@pytest.fixture
def study(tmp_path):
    """Rank 0 takes twice as long to solve."""
    for ranks in (2, 4, 8):
        for rank in range(ranks):
            write(tmp_path / f"run{ranks}/rank{rank}.cali", rank, ranks, (40 if rank else 80) // ranks, pid=7 + rank)
    return tmp_path


@pytest.mark.parametrize(
    ("options", "seconds"),
    [({}, 11), ({"reduce": "min"}, 6), ({"reduce": "mean"}, 6.625), ({"reduce": "sum"}, 53), ({"exclusive": True}, 1)],
)
def test_the_files_of_a_run_are_reduced_over_its_ranks(study, options, seconds):
    rows = main_rows(study, ["ranks", "run", "time"], **options)
    assert (len(rows), rows[-1]) == (3, [8, 3, seconds])


def test_only_the_ranks_are_a_parameter(study):
    assert perfcast.describe(study).params == ["ranks"]
    assert len(read(study).attrs["sources"]) == 14


def test_a_missing_rank_is_a_warning(study):
    (study / "run8/rank0.cali").unlink()
    with pytest.warns(perfcast.PerfcastWarning, match=r"lack ranks in 1 run \(one has 7 of 8\)"):
        perfcast.describe(study)


def test_runs_in_one_folder_are_told_apart_by_settings_and_then_by_order(tmp_path):
    files = [(0, 100, 5), (1, 200, 11), (0, 200, 10), (1, 100, 6), (0, 100, 8), (1, 100, 7)]
    for place, (rank, size, seconds) in enumerate(files):
        write(tmp_path / f"{place}.cali", rank, 2, seconds, size=size, pid=place)
    assert sorted(main_rows(tmp_path, ["size", "time"])) == [[100, 7], [100, 9], [200, 12]]


def test_metadata_of_rank_0_alone_holds_for_the_run(tmp_path):
    write(tmp_path / "a.cali", 1, 2, 9)
    write(tmp_path / "b.cali", 0, 2, 5, size=100)
    write(tmp_path / "serial.cali", 0, 1, 20, size=100)
    runs = read(tmp_path)
    assert main_rows(tmp_path, ["ranks", "size", "time"]) == [[2, 100, 10], [1, 100, 21]]
    assert list(runs.columns) == ["ranks", "size", "region", "time", "run"]
