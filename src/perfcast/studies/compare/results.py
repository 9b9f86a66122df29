"""The results of a study, as tidy tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from perfcast.studies.compare.options import STUDIES
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

RESULTS_FILE = "results.csv"
TIMES = ["train_seconds_per_point", "predict_seconds_per_point"]
COLUMNS: dict[str, type] = {
    **dict.fromkeys(["study", "dataset", "source", "method", "features"], str),
    "train_share": float,
    **dict.fromkeys(["split", "train_runs", "test_runs"], int),
    **dict.fromkeys(["medape", "r2", *TIMES], float),
    **dict.fromkeys(["hardware", "device", "status", "reason"], str),
}
_TEXTS = [name for name, kind in COLUMNS.items() if kind is str]
# By study: methods are ranked among the fits that agree in these columns.
CONTESTS = {"size": ["train_share"], "time": ["hardware"], "transfer": ["source", "dataset"]}
_VARIANT = ["method", "features"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. `fits` has a row per data set, split, method and set of inputs."""

    fits: pd.DataFrame
    notes: list[Note] = field(default_factory=list)

    @property
    def study(self) -> str:
        return str(self.fits["study"].iloc[0])

    @property
    def ranking(self) -> pd.DataFrame:
        """Medians over the fits, best first. Over several data sets, the mean of a method's ranks decides."""
        contest = CONTESTS.get(self.study, [])
        variant, within_dataset = [*contest, *_VARIANT], list(dict.fromkeys([*contest, "dataset"]))
        groups = self.fits.assign(ok=self.fits["status"] == "ok").groupby(variant, sort=False)
        table = groups[["medape", "r2", *(TIMES if self.study == "time" else [])]].median()
        errors = self.fits.groupby([*within_dataset, *_VARIANT])["medape"].median()
        table["mean_rank"] = errors.groupby(within_dataset).rank(na_option="bottom").groupby(variant).mean()
        table["fits"], table["missing"] = groups["ok"].sum(), groups.size() - groups["ok"].sum()
        table = table.reset_index().sort_values([*contest, "mean_rank", "medape"], ignore_index=True)
        ranks = table.groupby(contest).cumcount() if contest else table.index.to_series()
        table.insert(len(contest), "rank", (ranks + 1).astype(object).where(table["fits"] > 0, None))
        several = "dataset" not in contest and self.fits["dataset"].nunique() > 1
        return table if several else table.drop(columns="mean_rank")

    @property
    def failures(self) -> pd.DataFrame:
        """How many fits of each method failed or were skipped, and why."""
        missing = self.fits[self.fits["status"] != "ok"]
        return missing.groupby(["dataset", "method", "status", "reason"], sort=False).size().reset_index(name="fits")

    @property
    def cautions(self) -> list[Note]:
        """A sentence for each cause of failure, however many methods it stopped."""
        causes = self.failures.groupby(["dataset", "status", "reason"], sort=False)
        return [
            Caution(f"{name}: {pluralise(int(rows['fits'].sum()), 'fit')} of {listing(rows['method'])} {status}: {why}")
            for (name, status, why), rows in causes
        ]

    @classmethod
    def merge(cls, parts: Iterable["Comparison | PathLike"]) -> "Comparison":
        """One study from several machines: comparisons, the folders that `-o` wrote, or their results.csv."""
        tables = [part.fits if isinstance(part, Comparison) else _read(Path(part)) for part in parts]
        if not tables:
            raise PerfcastError("There is nothing to merge. Name the folders that `perfcast compare -o` wrote.")
        fits = pd.concat(tables, ignore_index=True)
        if fits["study"].nunique() > 1:
            raise PerfcastError(f"These are different studies: {listing(fits['study'].unique())}. Merge one at a time.")
        again = fits[fits.duplicated(["dataset", "source", *_VARIANT, "train_share", "split", "hardware"])]
        if len(again):
            method, dataset, hardware = again[["method", "dataset", "hardware"]].iloc[0]
            raise PerfcastError(
                f"Two results hold {method} on {dataset} for the hardware {hardware!r}. "
                f"Name each result once, and give each machine its own {option('hardware')} label."
            )
        return cls(fits)

    def __repr__(self) -> str:
        return self.ranking.to_string(index=False)


def tidy(rows: list[dict[str, object]]) -> pd.DataFrame:
    blank = dict.fromkeys(_TEXTS, "")
    return pd.DataFrame([blank | row for row in rows], columns=list(COLUMNS)).astype(COLUMNS)


def _read(path: Path) -> pd.DataFrame:
    file = path / RESULTS_FILE if path.is_dir() else path
    remedy = "Name a folder that `perfcast compare -o` wrote"
    blanks = {name: [""] for name in COLUMNS if name not in _TEXTS}
    try:
        with file.open(encoding="utf-8") as text:
            fits = pd.read_csv(
                text, dtype=dict(COLUMNS), keep_default_na=False, na_values=blanks, float_precision="round_trip"
            )
    except (OSError, ValueError) as error:
        raise PerfcastError(f"Cannot read results from {file}: {error}. {remedy}.") from error
    if not set(COLUMNS) <= set(fits) or fits.empty or not fits["study"].isin(STUDIES).all():
        raise PerfcastError(f"{file} does not hold the results of a comparison. {remedy}.")
    for name in _TEXTS:  # remove the apostrophe that keeps a spreadsheet from running the text
        fits[name] = fits[name].str.replace(r"^'(?=[=+\-@\t\r])", "", regex=True)
    return fits[list(COLUMNS)]
