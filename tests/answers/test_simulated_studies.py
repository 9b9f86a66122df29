"""On a synthetic study of a known law, every command agrees with the truth and with the others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.resolve import resolve_model
from perfcast.report.model_pages import model_page

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

NAMES = {
    "nodes": ["nodes", "NNodes", "num_nodes"],
    "ranks": ["ranks", "ntasks", "mpi_procs"],
    "threads": ["threads", "omp", "cpus_per_task"],
    "gpus": ["gpus", "ngpus", "GPUs"],
}
STEPS = 2000  # of a measured run
# The columns that a step of so many seconds gives, and how its owner asks for a million steps.
METRICS = [
    (lambda step: {"steps": STEPS, "time [s]": STEPS * step}, {"steps": 10**6}),
    (lambda step: {"nsteps": STEPS, "dt_fs": 2, "walltime_sec": STEPS * step}, {"ns": 2}),
    (lambda step: {"s_per_step": step}, {"steps": 10**6}),
    (lambda step: {"ms/it": 1000 * step}, {"iterations": 10**6}),
    (lambda step: {"ns/day": 0.1728 / step}, {"ns": 2}),
    (lambda step: {"SYPD": 8.64 / step}, {"years": 100}),
    (lambda step: {"samples/s": 512 / step}, {"samples": 512e6}),
]


@dataclass
class Study:
    rng: np.random.Generator

    def __post_init__(self):
        rng = self.rng
        self.names = {role: str(rng.choice(names)) for role, names in NAMES.items()}
        self.gpus_per_node, self.cores = int(rng.choice([0, 0, 4, 8])), int(rng.choice([48, 64, 128]))
        self.serial, self.noise = rng.uniform(0.01, 0.04), rng.uniform(0.002, 0.01)
        self.columns, self.amount = METRICS[rng.integers(len(METRICS))]
        self.axis = self.names["gpus" if self.gpus_per_node else "nodes"]
        self.counts = np.setdiff1d(2 ** np.arange(7), rng.choice([0, 0, 4, 16]))  # one may be missing
        self.data = rng.uniform(100, 200)  # GiB of the measured problem

    def layouts(self, counts, threads=1):
        if not self.gpus_per_node:
            return pd.DataFrame({"nodes": counts, "ranks": counts * self.cores // threads, "threads": threads})
        nodes = -(-counts // self.gpus_per_node)
        return pd.DataFrame({"nodes": nodes, "gpus": counts, "ranks": counts * threads, "threads": 8 // threads})

    def step(self, counts, threads=1):
        """Seconds."""
        return 0.4 * (self.serial + (1 - self.serial) / counts) * (1 + 0.15 * np.log2(threads))

    def memory(self, counts, size=1):
        """GiB on the fullest node, with one thread."""
        layouts = self.layouts(counts)
        return (0.05 + size * self.data / layouts["ranks"]) * np.ceil(layouts["ranks"] / layouts["nodes"])

    def runs(self):
        series = {1: self.counts} | {threads: self.counts[: self.rng.integers(0, 5)] for threads in (2, 4)}
        parts = []
        for threads, counts in series.items():
            counts = np.repeat(counts, self.rng.integers(1, 4, len(counts)))
            measured = self.step(counts, threads) * self.rng.lognormal(0, self.noise, len(counts))
            layouts = self.layouts(counts, threads)
            rss = (0.05 + self.data / layouts["ranks"]) * self.rng.lognormal(0, 0.003, len(counts))
            parts.append(layouts.assign(atoms=10**6, **self.columns(measured), **{"MaxRSS [GiB]": rss}))
        runs = pd.concat(parts).rename(columns=self.names)
        return runs.sample(frac=1, random_state=self.rng).to_csv(index=False)

    def point(self, model, count):
        """By the model's spelling of each name."""
        point = self.layouts(np.array([count])).rename(columns=self.names).rename(columns=str.lower)
        return {name: point[name][0] for name in model.params}


def check_that_a_larger_problem_gets_room(study, runs):
    model, axis = perfcast.fit(runs, machines=perfcast.Machine(memory_per_node="256GiB")), study.axis.lower()
    asked = study.amount | {"atoms": 4e6}
    tables = [
        perfcast.scaling(model, asked),
        perfcast.best(model, asked, goal="cost"),
        perfcast.budget(model, pd.DataFrame([asked, asked | {axis: 1}]), efficiency=0.7).rows,
    ]
    for table in tables:
        assert study.memory(table[axis].to_numpy(int), size=4).max() <= 256
    assert study.memory(study.counts[study.counts < tables[0][axis].min()], size=4).min() > 256 / 3


@pytest.mark.parametrize("seed", range(12))
def test_the_commands_agree_with_the_truth_and_with_each_other(seed, tmp_path):
    study = Study(np.random.default_rng(seed))
    (tmp_path / "runs.csv").write_text(study.runs())
    model, axis, amount = perfcast.fit(tmp_path / "runs.csv"), study.axis.lower(), study.amount
    counts = np.union1d(study.counts, [24])
    seconds = 1e6 * study.step(counts)

    table = perfcast.scaling(model, amount | {axis: 24}).set_index(axis)
    assert table.index.tolist() == counts.tolist()
    assert table.attrs["cost"] == ("GPU-hours" if study.gpus_per_node else "node-hours")
    np.testing.assert_allclose(table["predicted"], seconds, rtol=0.06)
    np.testing.assert_allclose(table["cost"], counts * table["predicted"] / 3600)
    np.testing.assert_allclose(table["efficiency"], table["cost"].iloc[0] / table["cost"])

    efficient = table[table["largest_efficient"]].iloc[0]
    winner = perfcast.best(model, amount | {axis: counts}, efficiency=0.7).iloc[0]
    assert winner[axis] == efficient.name
    assert winner[["cost", "efficiency"]].tolist() == pytest.approx(efficient[["cost", "efficiency"]].tolist())

    found = perfcast.budget(model, pd.DataFrame([amount | {study.axis: 8, "replicas": 10}]))
    assert found.rows["predicted"][0] == pytest.approx(table["predicted"][8])
    assert found.total == pytest.approx(10 * table["cost"][8], rel=0.04) and found.low <= found.total <= found.high
    chosen = perfcast.budget(model, pd.DataFrame([amount]), efficiency=0.7).rows[axis][0]
    assert study.step(1) / study.step(chosen) / chosen == pytest.approx(0.75, abs=0.15)

    point = study.point(model, 24)
    limit = perfcast.walltime(model, point | amount)
    assert limit.predicted == pytest.approx(table["predicted"][24])
    assert 1.02 < limit.seconds / (1e6 * study.step(24)) < 1.6

    plain = perfcast.scaling(model, {axis: 24}).set_index(axis)
    np.testing.assert_allclose(plain["efficiency"], table["efficiency"], rtol=1e-6)
    suggested = perfcast.suggest(model, ranges={name: [value] for name, value in point.items()}, costs=True)
    assert suggested["cost"].tolist() == [pytest.approx(plain["cost"][24])]

    np.testing.assert_allclose(table["memory"] / 2**30, study.memory(counts), rtol=0.05)
    if seed % 4 == 1 and "samples" not in amount:  # what a size does to a rate of samples is unknown
        check_that_a_larger_problem_gets_room(study, tmp_path / "runs.csv")

    if seed % 4 == 0:  # a page takes seconds
        shown = model_page(resolve_model(model), {}, []).series[0].table.rows.set_index(axis).loc[study.counts]
        np.testing.assert_allclose(shown["efficiency (%)"], 100 * plain["efficiency"][study.counts])
        np.testing.assert_allclose(shown.filter(like="cost").iloc[:, 0], plain["cost"][study.counts])
