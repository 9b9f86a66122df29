"""Which trials each study is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations, product

from perfcast.methods.common.devices import describe_device
from perfcast.methods.table import Settings, missing_requirement
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import label
from perfcast.studies.compare.design import Design
from perfcast.studies.compare.problems import Problem, with_one_schema
from perfcast.studies.compare.splitters import LargestScales, RandomShare, Split
from perfcast.studies.compare.trials import Rows, Trial
from perfcast.studies.journal import Record
from perfcast.support.errors import PerfcastError

PAPER_SHARE = 0.2
SIZE_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3)
TRANSFER_SHARE = 0.01
FEWEST_BY_DEFAULT = 5  # configurations to train on: knn averages five neighbours
TRANSFERRED = "dnn-transfer"

Entry = tuple[Record, Trial]  # the labels of a row of results, and the trial that fills it in


@dataclass
class Plan:
    design: Design
    problems: list[Problem]
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, datasets: dict[str, Dataset], design: Design) -> "Plan":
        for dataset in datasets.values():
            dataset.check_fittable()
        if design.study == "transfer":
            if len(datasets) < 2:
                raise PerfcastError("--study transfer needs the runs of two machines. Give a DATA argument for each.")
            datasets = with_one_schema(datasets)
        plan = cls(design, [Problem.of(name, dataset, design) for name, dataset in datasets.items()])
        plan.notes += [f"{problem.name}: {note}" for problem in plan.problems for note in problem.notes]
        plan.entries += plan._transfers() if design.study == "transfer" else plan._comparisons()
        plan.notes += [
            f"{name}: a split leaves one run to test on, which has no R²."
            for name in dict.fromkeys(labels["dataset"] for labels, trial in plan.entries if len(trial.test) == 1)
        ]
        return plan

    def _comparisons(self) -> Iterator[Entry]:
        variants = self._variants()
        for problem in self.problems:
            for share, number, split in self._splits(problem):
                for method, features in variants:
                    yield self._entry(problem, method, features, share, number, split)

    def _transfers(self) -> Iterator[Entry]:
        if missing := missing_requirement("dnn"):
            raise PerfcastError(missing)
        variants = self._variants()
        splits = {problem: list(self._splits(problem)) for problem in self.problems}
        for source, problem in permutations(self.problems, 2):
            share = max(PAPER_SHARE, _least_share(source))
            known = list(RandomShare(share, self.design.splits, self.design.seed + 1).split(source.raw))
            for (_, features), (few, number, split) in product(variants, splits[problem]):
                labels, alone = self._entry(problem, "dnn", features, few, number, split)
                labels["source"] = source.name
                pretrain = Rows(source.extended if features == "on" else source.raw, source.y, known[number - 1][0])
                yield labels, alone
                yield labels | {"method": TRANSFERRED}, Trial("dnn", alone.settings, alone.train, alone.test, pretrain)

    def _variants(self) -> list[tuple[str, str]]:
        """Each method with each set of inputs. `auto` makes its own features, so it gets the raw inputs."""
        sets = self.design.feature_sets
        if all(problem.processes is None for problem in self.problems):
            if self.design.features == "on":
                raise PerfcastError("--features on needs a process count. Name its column with --processes.")
            sets = ["off"]
        return [(name, inputs) for name in self.design.method_names for inputs in (["off"] if name == "auto" else sets)]

    def _splits(self, problem: Problem) -> Iterator[tuple[float | None, int, Split]]:
        if self.design.study == "extrapolation":
            yield None, 1, self._largest_scales(problem)
            return
        for share in SIZE_SHARES if self.design.study == "size" else [self._share(problem)]:
            splitter = RandomShare(share, self.design.splits, self.design.seed)
            for number, split in enumerate(splitter.split(problem.raw), start=1):
                yield share, number, split

    def _share(self, problem: Problem) -> float:
        if self.design.train_share is not None:
            return self.design.train_share
        share, least = TRANSFER_SHARE if self.design.study == "transfer" else PAPER_SHARE, _least_share(problem)
        if round(share * problem.configurations) >= round(least * problem.configurations):
            return share
        self.notes.append(
            f"{problem.name}: the paper's {share:.0%} of {problem.configurations} configurations is too few to train "
            f"on, so {least:.1%} are used; --train-share changes that."
        )
        return least

    def _largest_scales(self, problem: Problem) -> Split:
        processes = problem.processes
        if processes is None:
            raise PerfcastError(f"{problem.name}: extrapolation needs a process count. Name it with --processes.")
        train, test = next(LargestScales(self.design.train_up_to).split(problem.raw, problem.y, processes))
        low, high = label(processes.min()), label(processes.max())
        if not len(train) or not len(test):
            raise PerfcastError(
                f"{problem.name}: extrapolation needs runs on both sides of a limit, and the process counts go from "
                f"{low} to {high}. Change --train-up-to or --processes."
            )
        self.notes.append(
            f"{problem.name}: training on {low} to {label(processes[train].max())} processes, testing on "
            f"{label(processes[test].min())} to {high}; --train-up-to changes that."
        )
        return train, test

    def _entry(
        self, problem: Problem, method: str, features: str, share: float | None, number: int, split: Split
    ) -> Entry:
        design = self.design
        x = problem.extended if features == "on" else problem.raw
        train, test = (Rows(x, problem.y, chosen) for chosen in split)
        settings = Settings.of(problem.schema, int(design.seed), design.device)
        timed_on = (design.hardware or describe_device("cpu")) if design.study == "time" else None
        labels = {"study": design.study, "dataset": problem.name, "method": method, "features": features}
        sizes = {"train_share": share, "split": number, "train_runs": len(train), "test_runs": len(test)}
        return labels | sizes, Trial(method, settings, train, test, timed_on=timed_on)


def _least_share(problem: Problem) -> float:
    return min(FEWEST_BY_DEFAULT, problem.configurations - 1) / problem.configurations
