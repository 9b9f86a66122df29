"""Batch scripts, read as the schedulers' manuals say."""

import os
import subprocess

import pytest

from perfcast import PerfcastError
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.schedulers.script import LARGEST_SCRIPT, MOST_DIRECTIVE_CHARACTERS, read_script
from perfcast.support.schedulers import Scheduler

GIB = 2**30


@pytest.fixture
def read(tmp_path):
    def read_text(lines, *arguments, first="#!/bin/sh", **keywords):
        (tmp_path / "job").write_text(f"{first}\n{lines}\n./app\n")
        return read_script(tmp_path / "job", *arguments, **keywords)

    return read_text


def facts(script, names):
    return {name: script.sizes.get(name, getattr(script, name, None)) for name in names}


# fmt: off
SCRIPTS = {
    "#SBATCH -N2 --gres=gpu:2080ti:2": {"gpus": 4, "gpu_type": "2080ti"},
    "#SBATCH --gres=gpu:1g.10gb": {"gpus": 1, "gpu_type": "1g.10gb"},
    "#SBATCH --gres=gpu:3090:1,gpu:v100:2": {"gpus": 3, "gpu_type": "3090,v100"},
    "#SBATCH -N2 --gpus-per-node=4090:3": {"gpus": 6, "gpu_type": "4090"},
    "#SBATCH --gres=gpu:4\n#SBATCH --gres=none": {"gpus": None, "resources": ""},
    "#SBATCH -N2 --gpus-per-node=4 --ntasks-per-gpu=2 -c 4": {"ranks": 16, "cpus": 64},
    "#SBATCH -n 12 --ntasks-per-gpu=4": {"gpus": 3},
    "#SBATCH -G 4 --cpus-per-gpu=6 --mem-per-gpu=2G -N2": {"cpus": 24, "memory": 4 * GIB},
    "#SBATCH -G 8 --gpus-per-task=2": {"ranks": 4},
    "#SBATCH -n 4 --tres-per-task=cpu=8,gres/gpu:a100=2": {"cpus": 32, "gpus": 8, "gpu_type": "a100"},
    "#SBATCH -n 4 --tres-per-task=cpu:2,gres:gpu:1": {"cpus": 8, "gpus": 4},
    "#SBATCH --gres=nvme:2G -C 'A|b' --new": {"resources": "constraint=a|b,gres/nvme=2147483648,new"},
    "#SBATCH --signal=B:USR1@300": {"signal_time": 360},
    "#SBATCH --signal=R:10": {"signal_time": 120},
    "#SBATCH -J a -p gpu -t 60 -G 1\n#SBATCH hetjob\n#SBATCH -J b -p cpu": {"job_name": "a", "partition": "gpu"},
    "#PBS -l select=2:ncpus=8:mem=4gb\n#PBS -l select=8": {"scheduler": "pbs", "nodes": 2, "memory": 4 * GIB},
    "#PBS -l walltime=90\n#PBS -l walltime=1:00:00": {"time_limit": 90},
    "\t#PBS -l nodes=2:ppn=4:gpus=2:k80,\\\nmem=8gb": {"gpus": 4, "resources": "k80", "memory": 4 * GIB},
    "#PBS -l select=1:ncpus=4:model=rom -l place=excl": {"cpus": 4, "resources": "model=rom"},
    "#PBS -l nodes=1:ppn=all": {"cpus": None, "resources": "ppn=all"},
    "#BSUB -J md[1-9] -W 90 -q 'a b' -P chem": {"job_name": "md", "time_limit": 5400, "partition": "a,b"},
    "#BSUB -n 32,64 -R 'span[ptile=16] rusage[mem=4GB]'": {"scheduler": "lsf", "nodes": 2, "memory": 4 * GIB},
    "#BSUB -n 4 -M 4000 -W 1:30/hostA -wt 5": {"memory": None, "time_limit": 5400, "signal_time": 300},
    "#BSUB -n4 -gpu num=2/task:gmodel=TeslaV100:mode=shared": {"gpus": 8, "gpu_type": "teslav100", "resources": ""},
    "#BSUB -nnodes 2 -gpu -": {"gpus": 2},
    "#BSUB -n 2 -R 'affinity[core(4)]'\n#BSUB -R select[avx512]": {"cpus": 8, "resources": "r=select[avx512]"},
    "# flux: -N2 -n8 -c4 -g1 -t 1.5h": {"scheduler": "flux", "cpus": 32, "gpus": 8, "time_limit": 5400},
    "#FLUX: -t 90 --signal=@3m -q pbatch": {"time_limit": 5400, "signal_time": 180, "partition": "pbatch"},
    "# flux: --conf='''\n# flux: -N9\n# flux: '''\n# flux: -N2": {"nodes": 2},
}
# What sbatch makes of the other schedulers' lines.
MIXED = {
    "#SBATCH -t 10\n#BSUB -W 20": 20,
    "#SBATCH -t 10\n# BSUB -W 20": 10,
    "#SBATCH -t 10\n#PBS -l walltime=3:00:00\n#BSUB -W 20": 20,
    "#SBATCH -t 10\n  #PBS -l walltime=3:00:00": 10,
    "#SBATCH -t 10\n#PBS -l walltime=3:00:00\n#PBS -l walltime=90": 90,
    "#SBATCH -t 10 --ignore-pbs\n#BSUB -W 20": 10,
}
# fmt: on


@pytest.mark.parametrize("lines", SCRIPTS)
def test_what_a_script_asks_for(read, lines):
    assert facts(read(lines), SCRIPTS[lines]) == SCRIPTS[lines]


@pytest.mark.parametrize("lines", MIXED)
def test_sbatch_reads_other_schedulers_lines_in_its_own_way(read, lines):
    assert read(lines).time_limit == 60 * MIXED[lines]


def test_real_sbatch_agrees(read, slurm):
    for lines in MIXED:
        script = read(lines)
        said = subprocess.run(["sbatch", "-v", "--test-only", script.path], capture_output=True, text=True).stderr
        assert f"time : {Scheduler.SLURM.time_text(script.time_limit)}" in " ".join(said.split())


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SBATCH_GRES": "gpu:v100:2"}, {"gpus": 4, "gpu_type": "v100"}),
        ({"SBATCH_GPUS": "3"}, {"gpus": 3}),
        ({"SBATCH_GPUS_PER_NODE": "4"}, {"gpus": 8}),
        ({"SBATCH_GPUS_PER_TASK": "1"}, {"gpus": 6}),
        ({"SBATCH_GPUS_PER_SOCKET": "1"}, {"resources": "gpus-per-socket=1"}),
        ({"SBATCH_CLUSTERS": "a", "SLURM_CLUSTERS": "b"}, {"clusters": "b"}),
        ({"SBATCH_MEM_PER_CPU": "1G"}, {"memory": 3 * GIB}),
    ],
)
def test_variables_override_a_script_for_slurm_only(read, monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", os.environ | variables)
    assert facts(read("#SBATCH -N2 -n6 -M c --mem=1G"), expected) == expected
    assert facts(read("#PBS -l select=2"), expected) != expected


def test_a_script_for_several_schedulers(read):
    lines = "#SBATCH -N 1 --ignore-pbs\n#PBS -l select=2\n#BSUB -nnodes 3"
    assert [read(lines, usual=usual).sizes["nodes"] for usual in Scheduler] == [1, 2, 3, 1]
    assert read("#PBS -l select=2", first=": ksh").sizes == {"nodes": 2}
    with pytest.raises(PerfcastError, match="none for flux"):
        read(lines, Scheduler.FLUX)


@pytest.mark.parametrize(
    "lines",
    [
        "#SBATCH -HN2 --time '1:00:00' --array=1-4 # note",
        "#PBS -J 1-4 -l walltime=1:00:00,select=2:ncpus=8",
        '#BSUB -nnodes 2 -W 1:00 -J "md[1-4]"',
    ],
)
def test_a_directive_knows_its_place(read, lines):
    script = read(lines)
    nodes, array = (next(d for d in script.directives if d.meaning is own) for own in (Meaning.NODES, Meaning.ARRAY))
    text = script.text
    for (start, end), new in sorted([(nodes.value_span, "16"), (array.span, "")], reverse=True):
        text = text[:start] + new + text[end:]
    changed = read(text, first="")
    assert (changed.sizes["nodes"], changed.time_limit) == (16, 3600)
    assert Meaning.ARRAY not in [directive.meaning for directive in changed.directives]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("#BSUB -W 1:30:00", "line 2: lsf cannot read the time"),
        ("#flux: -t 1:30", "Write it as 2160m"),
        ("#BSUB -W 10\n#BSUB -W 20", "also on line 2"),
        ("#PBS -l select=$N", "no variable"),
        ("#BSUB " + "-x " * MOST_DIRECTIVE_CHARACTERS, "over 100,000 characters"),
        ("#" * LARGEST_SCRIPT, "larger than 4 MiB"),
    ],
    ids=range(6),
)
def test_refusals(read, lines, message):
    with pytest.raises(PerfcastError, match=message):
        read(lines)
