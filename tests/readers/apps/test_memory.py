"""Lines of memory, added to the made-up samples."""

from pathlib import Path

import pytest

from perfcast.readers.batch import read_runs
from perfcast.runs.dataset import understand
from perfcast.runs.memory import MemoryUse
from perfcast.runs.roles import MemoryScope

SAMPLES = Path(__file__).parents[1] / "samples"


def use_in(tmp_path, text):
    (tmp_path / "log").write_text(text)
    return MemoryUse.of(understand(read_runs([tmp_path / "log"])))


@pytest.mark.parametrize(
    ("line", "mebibytes"),
    [
        ("Estimated max dynamical RAM per process >       2.50 GB", 2560),
        ("Estimated max dynamical RAM per process >      87.25 MB", 87.25),
        ("Estimated max dynamical RAM per process >      10.50Mb", 10.5),
        ("per-process dynamical memory:    33.5 Mb", 33.5),
    ],
)
def test_espresso_gives_its_own_count_for_a_rank(tmp_path, line, mebibytes):
    use = use_in(tmp_path, (SAMPLES / "espresso/md.out").read_text() + f"     {line}\n")
    assert (use.scope, use.dataset.runs["memory"].tolist()) == (MemoryScope.RANK, [mebibytes * 2**20])
    assert "leaves out the executable" in use.notes[0]


@pytest.mark.parametrize("processes", [64, 4])
def test_namd_counts_processes_and_not_their_threads(tmp_path, processes):
    text = f"Info: NAMD 2.14 for Linux\nInfo: Running on 64 processors, {processes} nodes, 2 physical nodes.\n"
    use = use_in(tmp_path, text + "WallClock: 10.5  CPUTime: 10.4  Memory: 512.000000 MB\n")
    runs = use.dataset.runs
    assert (runs[use.metric.name] * use.on_fullest_node(runs)).tolist() == [processes / 2 * 512 * 2**20]


@pytest.mark.parametrize(("launcher", "is_known"), [("mpirun", True), ("/usr/bin/srun", False)])
def test_time_knows_only_the_memory_of_its_children(tmp_path, launcher, is_known):
    text = f'\tCommand being timed: "{launcher} -n 4 ./app"\n\tElapsed (wall clock) time (h:mm:ss or m:ss): 0:05.01\n'
    use = use_in(tmp_path, text + "\tMaximum resident set size (kbytes): 8000\n")
    assert (use and use.scope) is (MemoryScope.RANK if is_known else None)


@pytest.mark.parametrize(
    ("file", "size", "scope"),
    [
        ("logs/vasp/archer2-cdte-threads.OUTCAR", 805448 * 2**10, MemoryScope.RANK),
        ("logs/cp2k/2023-nvt-restart.out", 438 * 2**20, MemoryScope.RANK),
        ("logs/castep/al3x3-archer2.castep", 975904 * 2**10, MemoryScope.RANK),
        ("logs/espresso/si-md.out", 0.9 * 2**20, MemoryScope.RANK),
        ("logs/gnu-time/index.txt", 217932 * 2**10, MemoryScope.RANK),
        ("formats/lammps/reax-gce/lammps-reax-32-iter-1-3201931673600.out", 964.9 * 2**20, MemoryScope.RANK),
        ("logs/pbs/pbspro-accounting.log", 3163632 * 2**10, MemoryScope.TOTAL),
    ],
)
def test_real_files_give_their_largest_figure(shared, file, size, scope):
    use = MemoryUse.of(understand(read_runs([shared / file])))
    assert (use.scope, use.question) == (scope, None)
    assert use.dataset.runs[use.metric.name].max() == pytest.approx(size)
