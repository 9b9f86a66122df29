"""All data here is synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.readers.batch import read_runs
from perfcast.runs.dataset import understand
from perfcast.runs.extending import extended
from perfcast.runs.groups import understand_groups
from perfcast.runs.memory import MemoryUse
from perfcast.runs.options import ColumnOptions
from perfcast.runs.roles import MemoryScope
from perfcast.runs.table import Runs

GIB = 1 << 30
HEADER = "JobID|JobName|State|Elapsed|NNodes|NTasks|AllocTRES|MaxRSS"


def job(number, nodes, size, *, launcher="srun", state="COMPLETED", cpus=128, mem=256, reached=None):
    """A node needs 50 GiB * size / nodes + 8 GiB."""
    node = (reached or 50 * size / nodes + 8) * 2**20
    tres, start = f"cpu={cpus * nodes},mem={mem * nodes}G,node={nodes}", f"{state}|00:{8 * size // nodes + 1:02}:00"
    lines = [f"{number}|cfd size={size}|{start}|{nodes}||{tres}|"]
    if launcher == "srun":
        lines += [f"{number}.batch|batch|{start}|1|1|cpu={cpus},mem={mem}G,node=1|9000K"]
        return [*lines, f"{number}.0|cfd|{start}|{nodes}|{cpus * nodes}|{tres}|{node / cpus:.0f}K"]
    lines += [f"{number}.batch|batch|{start}|1|1|cpu={cpus},mem={mem}G,node=1|{node:.0f}K"]
    return lines + [f"{number}.0|orted|{start}|{nodes - 1}|{nodes - 1}|{tres}|{0.99 * node:.0f}K"] * (nodes > 1)


def study(**given):
    points = [(nodes, size) for nodes in (1, 2, 4) for size in (1, 2, 4)]
    return [job(number, *point, **given) for number, point in enumerate(points, start=1)]


@pytest.fixture
def accounting(tmp_path):
    def read(jobs, header=HEADER):
        path = tmp_path / f"jobs{len(list(tmp_path.iterdir()))}.sacct"
        path.write_text("\n".join([header, *(line for lines in jobs for line in lines), ""]))
        return read_runs([path])

    return read


def with_cores(use, cores):
    return replace(use, source=replace(use.source, schema=replace(use.source.schema, cores_per_node=cores)))


def use_of(runs, **options):
    return MemoryUse.of(understand(runs, ColumnOptions(**options)))


def table(units=None, **columns):
    frame = pd.DataFrame(columns)
    return Runs(frame.assign(time=[81.3, 42.7, 23.9, 14.3][: len(frame)]), units=units or {})


def on_nodes(use):
    runs = use.dataset.successes
    return runs[use.metric.name].to_numpy() * use.on_fullest_node(runs) / GIB


@pytest.mark.parametrize("params", [None, "nodes,size", "cpus,size"])
@pytest.mark.parametrize(("launcher", "scope"), [("srun", MemoryScope.RANK), ("mpirun", MemoryScope.NODE)])
def test_sacct_gives_the_fullest_node_under_either_launcher(accounting, launcher, scope, params):
    use = use_of(accounting(study(launcher=launcher)), params=params)
    runs = use.dataset.successes
    assert (use.scope, use.question, use.allocated) == (scope, None, 256 * GIB)
    assert use.source.schema.memory_scope("max_rss") is scope
    assert on_nodes(use) == pytest.approx(50 * runs["size"] / runs["nodes"] + 8)


def test_jobs_of_both_launchers_are_compared_by_node(accounting):
    use = use_of(accounting([*study()[:5], *study(launcher="mpirun")[5:]]))
    runs = use.dataset.successes
    assert use.metric.name == "memory_per_node"
    assert on_nodes(use) == pytest.approx(50 * runs["size"] / runs["nodes"] + 8)


def test_a_serial_step_is_not_multiplied_by_the_ranks_of_another(accounting):
    jobs = [[*lines, f"{n}.1|mesh|COMPLETED|00:00:01|1|1|cpu=1,node=1|10G"] for n, lines in enumerate(study(), start=1)]
    assert on_nodes(use_of(accounting(jobs))).max() == pytest.approx(208)


@pytest.mark.parametrize(("launcher", "share"), [("srun", 1 / 128), ("mpirun", 1)])
@pytest.mark.parametrize(("state", "bound"), [("OUT_OF_MEMORY", 256), ("TIMEOUT", 100)])
def test_a_stopped_job_is_a_lower_bound(accounting, launcher, share, state, bound):
    stopped = job(20, 1, 6, launcher=launcher, state=state, reached=100)
    earlier = understand(accounting(study(launcher=launcher)), ColumnOptions(params="nodes,size"))
    at_once = use_of(accounting([*study(launcher=launcher), stopped]))
    for use in (at_once, MemoryUse.of(extended(earlier, accounting([stopped, job(21, 2, 6, launcher=launcher)])))):
        assert use.dataset.failures[f"{use.metric.name}_at_least"].tolist() == [bound * share * GIB]


def test_a_job_that_crashed_says_nothing_of_memory(accounting):
    assert len(use_of(accounting([*study(), job(20, 1, 6, state="FAILED")])).dataset.runs) == 9


@pytest.mark.parametrize(
    ("jobs", "gibibytes"),
    [
        ([job(n, 1, n) for n in (1, 2, 3)], 256),
        ([job(1, 1, 1, cpus=16, mem=64), job(2, 2, 1), job(3, 4, 1)], 256),
        (study(mem=4), None),
        ([job(n, 1, n, cpus=1, mem=64) for n in (1, 2, 3)], None),
        ([job(n, n, 1, mem=120 // n) for n in (1, 2, 3)], None),
        ([job(n, 1, n, mem=60 * n) for n in (1, 2, 3)], None),
    ],
)
def test_only_an_allocation_of_whole_nodes_is_their_capacity(accounting, jobs, gibibytes):
    assert use_of(accounting(jobs)).allocated == (gibibytes and gibibytes * GIB)


@pytest.mark.parametrize("asked", ["128Gn", "4Gc", "256G", "262144"])
def test_reqmem_stands_in_for_the_allocation(accounting, asked):
    lines = [f"1|a|COMPLETED|00:01:00|2|64|{asked}|", "1.batch|batch|COMPLETED|00:01:00|1|32||5G"]
    runs = accounting([lines], "JobID|JobName|State|Elapsed|NNodes|AllocCPUS|ReqMem|MaxRSS")
    assert use_of(runs).allocated == 128 * GIB


def test_a_saved_model_still_knows_its_ranks_and_allocation(accounting, tmp_path):
    perfcast.fit(accounting(study()).sources, params="nodes,size").save(tmp_path / "m.perfcast")
    use = MemoryUse.of(unwrapped(perfcast.load(tmp_path / "m.perfcast")).dataset)
    assert use.allocated == 256 * GIB
    assert use.on_fullest_node(pd.DataFrame({"nodes": [64], "size": 9})).tolist() == [128]


def test_pbs_gives_the_total(tmp_path):
    lines = [
        f"01/02/2026 10:00:00;E;{n}.pbs;user=a jobname=cfd "
        f"Resource_List.mem={128 * nodes}gb Resource_List.nodect={nodes} "
        f"Resource_List.ncpus={32 * nodes} Exit_status={status} resources_used.mem={used << 20}kb "
        f"resources_used.walltime=00:{40 // nodes}:00\n"
        for n, (nodes, used, status) in enumerate([(1, 90, -27), (2, 200, 0), (4, 220, 0), (3, 50, 1)])
    ]
    (tmp_path / "log").write_text("".join(lines))
    use = use_of(read_runs([tmp_path / "log"]))
    assert (use.scope, use.allocated, on_nodes(use).tolist()) == (MemoryScope.TOTAL, 128 * GIB, [100, 55])
    assert use.dataset.failures["total_memory_at_least"].tolist() == [128 * GIB]


FIGURES = [811.3, 422.9, 231.7, 140.2]


@pytest.mark.parametrize(
    ("counts", "point", "cores", "ranks"),
    [
        ({"ranks": [1, 2, 4, 8]}, {"ranks": 512}, None, 512),
        ({"ranks": [1, 2, 4, 8]}, {"ranks": 512}, 128, 128),
        ({"ranks": [1, 2, 4, 8], "threads": 4}, {"ranks": 512}, 128, 32),
        ({"ranks": [1, 2, 4, 8], "nodes": 1}, {"ranks": 512}, 128, 128),
        ({"ranks": [16, 32, 64, 128], "nodes": [1, 1, 2, 4]}, {"ranks": 100, "nodes": 8}, 128, 13),
        ({"nodes": [1, 2, 4, 8], "ppn": 24}, {"nodes": 64}, 128, 24),
        ({"px": [1, 2, 2, 4], "py": [1, 1, 2, 2]}, {"px": 4, "py": 8}, None, 32),
        ({"cores": [8, 16, 32, 64], "threads": 8}, {"cores": 1024}, 128, 16),
        ({"nodes": [1, 2, 4, 8], "gpus_per_node": 4}, {"nodes": 64}, None, 4),
        ({"threads": [1, 2, 4, 8]}, {"threads": 64}, 16, 1),
    ],
)
def test_the_ranks_on_the_fullest_node(counts, point, cores, ranks):
    use = use_of(table(**counts, mem_per_task_mb=FIGURES))
    assert with_cores(use, cores).on_fullest_node(pd.DataFrame([point])).tolist() == [ranks]


def test_a_total_is_shared_among_the_nodes():
    use = use_of(table({"total_memory": "GB"}, ranks=[1, 2, 4, 8], total_memory=FIGURES))
    points = pd.DataFrame({"ranks": [64, 512]})
    assert with_cores(use, 128).on_fullest_node(points).tolist() == [1, 0.25]
    assert use.on_fullest_node(points).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("runs", "asked"),
    [
        (table({"memory": "GB"}, ranks=[1, 2, 4, 8], memory=FIGURES), "memory=rank_memory|'memory': 'rank_memory'"),
        (table(ranks=[1, 2, 4, 8], mem_per_node=FIGURES), r"mem_per_node \[MiB\]"),
        (table({"max_rss": "MB"}, cpus=[1, 2, 4, 8], max_rss=FIGURES), "each core had one"),
        (table({"max_rss": "MB"}, nodes=[1, 2, 4, 8], max_rss=FIGURES), "do not count their ranks"),
    ],
)
def test_what_is_unclear_is_asked(runs, asked):
    use = use_of(runs)
    assert pd.Series([use.question]).str.contains(asked).all()
    assert np.isnan(use.on_fullest_node(runs.table)).all()


def test_one_process_needs_no_question():
    use = use_of(table({"memory": "GiB"}, threads=[1, 2, 4, 8], memory=FIGURES))
    assert (use.question, on_nodes(use).tolist()) == (None, FIGURES)


def test_the_peak_is_chosen_and_a_gpus_memory_is_apart():
    figures = np.array(FIGURES)
    columns = {"rss_mean_mb": figures / 2, "rss_peak_mb": figures, "rss_limit_mb": figures * 3, "vram_gb": figures / 9}
    dataset = understand(table(ranks=[1, 2, 4, 8], **columns))
    assert MemoryUse.of(dataset).dataset.successes["rss_peak_mb"].tolist() == pytest.approx(figures * 1e6)
    assert MemoryUse.of_gpu(dataset).dataset.successes["vram_gb"].tolist() == pytest.approx(figures / 9 * 1e9)
    assert MemoryUse.of(understand(table(ranks=[1, 2, 4, 8], vram_gb=FIGURES))) is None


@pytest.mark.parametrize("target", ["time", "memory"])
def test_a_tables_status_makes_a_lower_bound(target):
    runs = table({"memory": "GB/node"}, nodes=[1, 2, 4, 8], memory=FIGURES, status=["OOM", "ok", "ok", "crashed"])
    use = use_of(runs, target=target)
    assert use.dataset.schema.memory_scope("memory") is MemoryScope.NODE
    assert (len(use.dataset.runs), use.dataset.failures["memory_at_least"].tolist()) == (3, [pytest.approx(811.3e9)])


def test_each_group_has_its_own_memory():
    runs = table(app=list("abab"), ranks=[2, 2, 4, 4], threads=2, max_rss_mb=FIGURES)
    use = MemoryUse.of(understand_groups(runs, "app", ColumnOptions()).members["b"])
    assert on_nodes(use) * GIB == pytest.approx([2 * 422.9e6, 4 * 140.2e6])
