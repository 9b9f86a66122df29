"""Which trials each study is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations, product

from perfcast.methods.common.devices import describe_device
from perfcast.methods.table import Settings, missing_requirement
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import label
from perfcast.studies.compare.inputs import StudyData, with_one_schema
from perfcast.studies.compare.options import CompareOptions
from perfcast.studies.compare.splitters import LargestScales, RandomShare, Split
from perfcast.studies.compare.trials import Trial, TrialRecord, TrialRows
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note, about
from perfcast.support.options import option

PAPER_SHARE = 0.2
SIZE_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3)
TRANSFER_SHARE = 0.01
FEWEST_BY_DEFAULT = 5  # configurations to train on: knn averages five neighbours
TRANSFERRED = "dnn-transfer"

Entry = tuple[TrialRecord, Trial]  # the labels of a row of results, and the trial that fills it in


@dataclass
class TrialPlan:
    options: CompareOptions
    tables: list[StudyData]
    entries: list[Entry] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def of(cls, datasets: dict[str, Dataset], options: CompareOptions) -> "TrialPlan":
        for dataset in datasets.values():
            dataset.check_fittable()
        if options.study == "transfer":
            if len(datasets) < 2:
                raise PerfcastError(
                    f"{option('study', 'transfer')} needs the runs of two machines. Give a data set for each."
                )
            datasets = with_one_schema(datasets)
        plan = cls(options, [StudyData.of(name, dataset, options) for name, dataset in datasets.items()])
        plan.notes += [note for data in plan.tables for note in about(data.name, data.notes)]
        plan.entries += plan._transfers() if options.study == "transfer" else plan._comparisons()
        plan.notes += [
            f"{name}: a split leaves one run to test on, which has no R²."
            for name in dict.fromkeys(labels["dataset"] for labels, trial in plan.entries if len(trial.test) == 1)
        ]
        return plan

    def _comparisons(self) -> Iterator[Entry]:
        variants = self._variants()
        for data in self.tables:
            for (share, number, split), (method, features) in product(self._splits(data), variants):
                yield self._entry(data, method, features, share, number, split)

    def _transfers(self) -> Iterator[Entry]:
        if missing := missing_requirement("dnn"):
            raise PerfcastError(missing)
        variants = self._variants()
        splits = {data: list(self._splits(data)) for data in self.tables}
        for source, data in permutations(self.tables, 2):
            share = max(PAPER_SHARE, _least_share(source))
            known = list(RandomShare(share, self.options.splits, self.options.seed + 1).split(source.inputs["off"]))
            for (_, features), (few, number, split) in product(variants, splits[data]):
                labels, alone = self._entry(data, "dnn", features, few, number, split)
                labels["source"] = source.name
                pretrain = TrialRows(source.inputs[features], source.y, known[number - 1][0])
                yield labels, alone
                yield labels | {"method": TRANSFERRED}, replace(alone, pretrain=pretrain)

    def _variants(self) -> list[tuple[str, str]]:
        """Each method with each set of inputs. `auto` makes its own features, so it gets the raw inputs."""
        sets = self.options.feature_sets
        if all(data.processes is None for data in self.tables):
            if self.options.features == "on":
                raise PerfcastError(
                    f"{option('features', 'on')} needs a process count. Name its column with {option('processes')}."
                )
            sets = ["off"]
        methods = self.options.method_names
        return [(name, inputs) for name in methods for inputs in (["off"] if name == "auto" else sets)]

    def _splits(self, data: StudyData) -> Iterator[tuple[float | None, int, Split]]:
        if self.options.study == "extrapolation":
            yield None, 1, self._largest_scales(data)
            return
        for share in SIZE_SHARES if self.options.study == "size" else [self._share(data)]:
            splitter = RandomShare(share, self.options.splits, self.options.seed)
            for number, split in enumerate(splitter.split(data.inputs["off"]), start=1):
                yield share, number, split

    def _share(self, data: StudyData) -> float:
        if self.options.train_share is not None:
            return self.options.train_share
        share, least = TRANSFER_SHARE if self.options.study == "transfer" else PAPER_SHARE, _least_share(data)
        if round(share * data.configurations) >= round(least * data.configurations):
            return share
        self.notes.append(
            f"{data.name}: the paper's {share:.0%} of {data.configurations} configurations is too few to train "
            f"on, so {least:.1%} are used; {option('train_share')} changes that."
        )
        return least

    def _largest_scales(self, data: StudyData) -> Split:
        processes = data.processes
        if processes is None:
            raise PerfcastError(
                f"{data.name}: extrapolation needs a process count. Name it with {option('processes')}."
            )
        train, test = next(LargestScales(self.options.train_up_to).split(data.inputs["off"], data.y, processes))
        low, high = label(processes.min()), label(processes.max())
        if not len(train) or not len(test):
            raise PerfcastError(
                f"{data.name}: extrapolation needs runs on both sides of a limit, and the process counts go from "
                f"{low} to {high}. Change {option('train_up_to')} or {option('processes')}."
            )
        self.notes.append(
            f"{data.name}: training on {low} to {label(processes[train].max())} processes, testing on "
            f"{label(processes[test].min())} to {high}; {option('train_up_to')} changes that."
        )
        return train, test

    def _entry(
        self, data: StudyData, method: str, features: str, share: float | None, number: int, split: Split
    ) -> Entry:
        options = self.options
        train, test = (TrialRows(data.inputs[features], data.y, chosen) for chosen in split)
        settings = Settings.of(data.schema, int(options.seed), options.device)
        timed_on = (options.hardware or describe_device("cpu")) if options.study == "time" else None
        labels = {"study": options.study, "dataset": data.name, "method": method, "features": features}
        sizes = {"train_share": share, "split": number, "train_runs": len(train), "test_runs": len(test)}
        return labels | sizes, Trial(method, settings, train, test, timed_on=timed_on)


def _least_share(data: StudyData) -> float:
    return min(FEWEST_BY_DEFAULT, data.configurations - 1) / data.configurations
