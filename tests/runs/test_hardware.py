"""The logs are made up, except those of the shared studies."""

import pandas as pd
import pytest

import perfcast
from perfcast.machines.catalogue import candidates
from perfcast.readers.batch import read_runs
from perfcast.runs.dataset import understand
from perfcast.runs.extending import extended
from perfcast.runs.hardware import stated_hardware

ROME, SKYLAKE = "AMD EPYC 7742 64-Core Processor", "Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz"
LOG = """\
   :-) GROMACS - gmx mdrun, 2024.2 (-:
Running on 1 node with total 4 cores, 8 processing units, 2 compatible GPUs
    Brand:  {cpu}
  Hardware topology: Basic
      Package  0: [   0   4] [   1   5]
      Package  1: [   2   6] [   3   7]
    #0: NVIDIA NVIDIA A100-SXM4-40GB, compute cap.: 8.0, ECC: yes, stat: compatible
{selected}
Using {ranks} MPI processes
Started mdrun on rank 0 Mon Mar  3 23:30:00 2025
       Time:   100.000     {time:.3f}    400.0
"""


@pytest.fixture
def logs(tmp_path):
    def write(name, cpu, counts=(1, 2, 4), selected=""):
        (folder := tmp_path / name).mkdir()
        for ranks in counts:
            text = LOG.format(cpu=cpu, ranks=ranks, time=(len(cpu) + len(name)) / ranks + 1, selected=selected)
            (folder / f"{ranks}.log").write_text(text)
        return folder

    return write


def described(dataset):
    return [(own.cpu, own.gpu, own.sockets, own.cores, own.gpus, len(own.rows)) for own in stated_hardware(dataset)]


def test_a_gpu_counts_only_if_the_run_used_it(logs):
    idle = understand(read_runs([logs("a", ROME)]))
    used = understand(read_runs([logs("b", ROME, selected="1 GPU selected for this run.")]))
    assert idle.schema.names == used.schema.names == ["ranks"]
    assert described(idle) == [(ROME, None, 2, 4, None, 3)]
    assert described(used) == [(ROME, "NVIDIA NVIDIA A100-SXM4-40GB", 2, 4, 2, 3)]
    assert [entry.name for entry in candidates(described(used)[0][1])] == ["A100 SXM4 40GB"]


@pytest.mark.parametrize("counts", [(1, 2, 4), (3, 6, 12)])
def test_runs_on_another_processor_are_kept_apart(logs, counts):
    first, second = logs("a", ROME), logs("b", SKYLAKE, counts)
    for dataset in (
        understand(read_runs([first, second])),
        extended(understand(read_runs([first])), read_runs([second])),
    ):
        assert dataset.schema.names == ["ranks", "cpu_model"]
        assert described(dataset) == [(ROME, None, 2, 4, None, 3), (SKYLAKE, None, 2, 4, None, 3)]


def test_a_column_of_machines_stands_for_their_processors(logs):
    tables = [perfcast.read(logs(name, cpu)).assign(machine=name) for name, cpu in (("a", ROME), ("b", SKYLAKE))]
    assert perfcast.fit(pd.concat(tables)).params == ["ranks", "machine"]


def test_an_exported_table_still_says_it(logs, tmp_path):
    perfcast.read(logs("a", ROME)).to_csv(tmp_path / "runs.csv", index=False)
    dataset = understand(read_runs([tmp_path / "runs.csv"]))
    assert described(dataset) == [(ROME, None, 2, 4, None, 3)]
    assert "node_cores" not in dataset.schema.settings


@pytest.mark.parametrize(
    ("folder", "entries", "counts"),
    [
        ("archer", ["Xeon E5-2697 v2"], (2, 24, None)),
        ("cirrus", ["Xeon E5-2695 v4"], (2, 36, None)),
        ("csd3-gpu", ["P100 PCIe 16GB"], (1, 12, 4)),
        ("isambard", [], (None, None, None)),  # its logs say "Unknown CPU brand", and count hardware threads
    ],
)
def test_the_catalogue_knows_the_processors_of_real_studies(shared, folder, entries, counts):
    (found,) = stated_hardware(understand(read_runs([shared / "studies" / folder])))
    assert [entry.name for entry in candidates(found.gpu or found.cpu)] == entries
    assert (found.sockets, found.cores, found.gpus) == counts
