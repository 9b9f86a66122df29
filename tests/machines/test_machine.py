import dataclasses
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcast import Machine, PerfcastError

MANUAL = (Path(__file__).parents[2] / "docs/machines.md").read_text()


def test_sizes_and_durations_are_read_as_people_write_them():
    here = Machine(processor="EPYC 7742", processors=2, memory_per_node="256GiB", time_limit="24h")
    assert (here.cores_per_node, here.memory_per_node, here.time_limit) == (128, 256 << 30, 86400)
    assert here == Machine(processor="AMD EPYC 7742", cores_per_node=128, memory_per_node=2**38, time_limit="1-00:00")
    assert (here.max_nodes, here.memory_per_gpu, here.processor.bandwidth_gbs) == (None, None, 204.8)


def test_a_share_of_a_socket_does_not_count_processors():
    assert Machine(processor="EPYC 7742", cores_per_node=96).processors is None
    assert Machine(processor="H100 SXM", processors=4).cores_per_node is None


def test_a_gpu_has_the_catalogues_memory_unless_it_is_given():
    assert Machine(processor="H100 SXM").memory_per_gpu == 80e9
    assert Machine(processor="H100 SXM", memory_per_gpu="64GiB").memory_per_gpu == 64 << 30


def test_figures_may_be_missing_or_come_from_a_table():
    machine = Machine(processor={"cores": 48.0, "bandwidth_gbs": np.float64(200), "ghz": None}, processors=np.int64(2))
    assert (machine.processor.figures, machine.processors) == ({"cores": 48, "bandwidth_gbs": 200}, 2)


@pytest.mark.parametrize("spec", ["2x EPYC 9654", "2 x AMD EPYC 9654 96-Core Processor", "2×epyc9654"])
def test_a_name_may_have_a_count(spec):
    assert Machine.load(spec) == Machine(processor="EPYC 9654", processors=2)


def test_a_count_of_cards_is_not_taken_for_a_count_of_dies():
    with pytest.raises(PerfcastError, match=r"two GPUs.*'MI250X GCD'"):
        Machine.load("4x MI250X")
    assert Machine.load("8x MI250X GCD").processors == 8


def test_a_machine_is_a_value():
    machine = Machine(processor="GH200", processors=4, time_limit="90m")
    assert {machine} == {pickle.loads(pickle.dumps(machine)), eval(repr(machine))}
    assert dataclasses.replace(machine, max_nodes=8).to_toml().endswith('max_nodes = 8\ntime_limit = "90m"\n')
    with pytest.raises(AttributeError):
        machine.processors = 2


@pytest.mark.parametrize("processor", [None, "A100-SXM4-80GB", {}, {"type": "cpu", "vendor": 'A "B"', "ghz": 2.25}])
def test_its_file_gives_an_equal_machine(processor, tmp_path):
    machine = Machine(processor=processor, memory_per_node="256GB", time_limit=3601, scheduler="pbs", cost="2 * hours")
    (tmp_path / "site").write_text(machine.to_toml())
    assert Machine.load(tmp_path / "site") == Machine.load(str(tmp_path / "site")) == machine
    assert 'memory_per_node = "256GB"' in machine.to_toml()


@given(st.text(min_size=1, max_size=50) | st.sampled_from(['"\nmax_nodes = 1', "\x1b[2J", "a\\", "1e3", "true"]))
def test_text_stays_text(name):
    text = Machine(name=name).to_toml()
    assert tomllib.loads(text) == {"name": name}
    assert text[:-1].isprintable()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("memory_per_nod = 1", "Unknown key 'memory_per_nod'. Did you mean 'memory_per_node'"),
        ("self = 1", "Unknown key 'self'"),
        ("memory_per_node = 256", 'memory_per_node: .*"256GiB", not 256'),
        ('memory_per_gpu = "lots"', "memory_per_gpu: write a size"),
        ("memory_per_node = inf", "memory_per_node: write a size"),
        ("time_limit = 1440", 'time_limit: .*with its unit, as in "24h"'),
        ('time_limit = "1:30"', "time_limit: .*hours or minutes"),
        ("time_limit = 12:00:00", 'time_limit: .*as in "24h"'),
        ("time_limit = 24h", "not valid TOML.*line 1.*quotes"),
        ("processors = 0", "processors: .*greater than or equal to 1"),
        ("max_nodes = 2.5", "max_nodes: .*integer"),
        ("cores_per_node = true", "cores_per_node: .*integer"),
        ('scheduler = "sge"', "scheduler: .*'slurm', 'pbs'"),
        ('cost = "nodes *"', "cost: .*not a complete expression"),
        ("processor = 7742", "processor: write a name"),
        ('processor = "A100"', "processor: 'A100' may be A100 PCIe 40GB"),
        ("[processor]\nbandwidth = 200", "processor: Unknown key 'bandwidth'. Did you mean 'bandwidth_gbs'"),
        ("[processor]\nghz = 2400", "processor: ghz: .*less than 100"),
        ("[processor]\nfp64_gflops = nan", "processor: fp64_gflops: .*finite"),
        (f'name = "{"n" * 201}"', "name: .*at most 200"),
        ("a = " + "[" * 9000, "not valid TOML"),
        ("\udcff", "not valid TOML"),
        ("#" * 65537, "larger than 64 KiB"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_bad_file_gets_its_key_and_the_remedy(content, message, tmp_path):
    (file := tmp_path / "site.toml").write_text(content, errors="surrogateescape")
    with pytest.raises(PerfcastError, match=f"^{re.escape(str(file))}.*{message}"):
        Machine.load(file)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("lumi.toml", "Cannot read lumi.toml"), ("/", "Is a directory"), (7, "a file or a name"), ("", "no processor")]
    + [(odd, "processor") for odd in ("x" * 5000, "a\0b", "0x EPYC 7742")],
    ids=lambda text: ascii(text)[:24],
)
def test_a_bad_spec_is_refused(spec, message):
    with pytest.raises(PerfcastError, match=message):
        Machine.load(spec)


def test_a_centre_can_provide_the_default(tmp_path, monkeypatch):
    assert Machine.default() is None
    monkeypatch.setenv("PERFCAST_MACHINE", str(tmp_path / "site"))
    with pytest.raises(PerfcastError, match=r"^PERFCAST_MACHINE: Cannot read"):
        Machine.default()
    (tmp_path / "site").write_text("max_nodes = 64")
    assert Machine.default() == Machine(max_nodes=64)


def test_it_loads_no_heavy_library():
    program = """
import sys, perfcast
heavy = {"numpy", "pandas", "scipy", "pydantic"}
perfcast.Machine, perfcast.machine
print(heavy & set(sys.modules))
perfcast.Machine.load("2x EPYC 9654")
print(heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n{'pydantic'}\n"


def test_the_manuals_examples_hold(tmp_path):
    blocks = dict(re.findall(r"^```(toml|python)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL))
    exec(blocks["python"], names := {})
    assert names["model"].predict(atoms=32000, cutoff=2.5, steps=100, ranks=2) > 0
    (tmp_path / "own.toml").write_text(blocks["toml"])
    assert Machine.load(tmp_path / "own.toml").processor.cores == 64
