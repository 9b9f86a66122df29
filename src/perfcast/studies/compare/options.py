"""The settings of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real

from perfcast.runs.selection import Names
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.options import check_seed, option

STUDIES = ("splits", "size", "time", "transfer", "extrapolation")
FEATURES = {"off": ["off"], "on": ["on"], "both": ["off", "on"]}
MOST_ROWS = 5000  # a 20% split then trains on 1,000 runs, which takes the slowest method seconds
MOST_SPLITS = 1000


@dataclass(frozen=True)
class CompareOptions:
    """`perfcast.compare` describes them."""

    study: str = "splits"
    methods: Names | None = None
    features: str | None = None
    size: str | None = None
    processes: str | None = None
    splits: int = 10
    train_share: float | None = None
    train_up_to: float | None = None
    max_rows: int = MOST_ROWS
    seed: int = 0
    device: str = "auto"
    hardware: str | None = None

    def __post_init__(self) -> None:
        from perfcast.methods.table import METHODS

        if self.study not in STUDIES:
            raise unknown("study", self.study, STUDIES)
        if self.features not in (None, *FEATURES):
            raise unknown(f"value of {option('features')}", self.features, FEATURES)
        for name in self.method_names or [""]:
            if name not in METHODS:
                raise unknown("method", name, METHODS)
        check_seed(self.seed)
        if problem := next(self._problems(), None):
            raise PerfcastError(problem)

    def _problems(self) -> Iterator[str]:
        study, share = option("study", self.study), self.train_share
        if not isinstance(self.splits, Integral) or not 1 <= self.splits <= MOST_SPLITS:
            yield f"{option('splits')} must be a whole number from 1 to {MOST_SPLITS}, not {self.splits!r}."
        if not isinstance(self.max_rows, Integral) or self.max_rows < 0:
            yield f"{option('max_rows')} must be a whole number, or 0 for every run, not {self.max_rows!r}."
        if share is not None and not (isinstance(share, Real) and 0 < share < 1):
            yield f"{option('train_share')} must lie between 0 and 1, as in 0.2, not {share!r}."
        if share is not None and self.study in ("size", "extrapolation"):
            yield f"{study} chooses its own training runs. Leave out {option('train_share')}."
        if self.train_up_to is not None and self.study != "extrapolation":
            yield f"{option('train_up_to')} belongs to {option('study', 'extrapolation')}. Add that, or leave it out."
        if self.study == "transfer" and self.method_names != ["dnn"]:
            yield f"{study} retrains dnn and no other method. Leave out {option('methods')}."

    @property
    def method_names(self) -> list[str]:
        from perfcast.methods.table import PAPER_METHODS

        if self.methods is None:
            return ["dnn"] if self.study == "transfer" else [*PAPER_METHODS, "auto", "sbm", "hyppo"]
        names = self.methods.split(",") if isinstance(self.methods, str) else self.methods
        return list(dict.fromkeys(str(name).strip() for name in names))

    @property
    def feature_sets(self) -> list[str]:
        """By default, those that the paper shows for this study."""
        return FEATURES[self.features or ("both" if self.study in ("splits", "extrapolation") else "off")]
