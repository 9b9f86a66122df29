"""`show` and `describe`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from perfcast.api.frames import runs_in, to_frame
from perfcast.api.resolve import Modelled, is_fitted, resolve
from perfcast.model.summary import describe_choices, describe_roles
from perfcast.readers.extrap.export import as_json_lines
from perfcast.runs.dataset import Dataset, as_profile, understand
from perfcast.runs.failures import with_failures_marked
from perfcast.runs.frames import plain_runs
from perfcast.runs.options import ColumnOptions
from perfcast.runs.regions import in_regions
from perfcast.runs.selection import Names
from perfcast.runs.table import Runs
from perfcast.runs.wide import laid_out
from perfcast.support.notes import Caution, announce, cautions_among
from perfcast.support.text import Line, as_text


@dataclass(frozen=True, repr=False)
class Description:
    """What perfcast makes of a table. `print` it for the summary that `perfcast show` gives."""

    _dataset: Dataset
    _rows: Runs

    @property
    def target(self) -> str:
        return self._dataset.schema.target

    @property
    def unit(self) -> str | None:
        return self._dataset.schema.unit

    @property
    def higher_is_better(self) -> bool:
        return self._dataset.schema.metric.higher_is_better

    @property
    def params(self) -> list[str]:
        return self._dataset.schema.names

    @property
    def roles(self) -> dict[str, str]:
        """The part that each column plays."""
        return {name: str(own.role) for name, own in self._dataset.schema.roles.items()}

    @property
    def reasons(self) -> dict[str, str]:
        """Why each column has its role."""
        return self._dataset.schema.reasons

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that are neither the target nor a setting, and why."""
        return dict(self._dataset.schema.ignored)

    def describe(self) -> list[Line]:
        """The summary, as pairs of a heading and a text."""
        return describe_choices(self._dataset) + describe_roles(self._dataset.schema)

    def to_extrap(self) -> str:
        """The runs as Extra-P's JSON Lines."""
        schema = self._dataset.schema
        runs = with_failures_marked(self._rows, schema.target, may_be_zero=bool(schema.region))
        lines, notes = as_json_lines(runs, schema.names, [schema.target])
        announce(notes)
        return "".join(f"{line}\n" for line in lines)

    def __repr__(self) -> str:
        return as_text(self.describe())


def show(
    runs: Modelled,
    target: str | None = None,
    *,
    params: Names | None = None,
    where: Names | None = None,
    region: Names | None = None,
    wide: str | None = None,
    long: bool = False,
) -> pd.DataFrame:
    """The rows, of runs or of a model, that meet the conditions `where` and lie in the regions that match `region`.

    A wide table is stacked, as `fit` stacks it with the same arguments.
    """
    columns = ColumnOptions(target=target, params=params, where=where, region=region, wide=wide, long=long)
    if is_fitted(runs):
        return to_frame(_chosen_rows(resolve(runs, ColumnOptions(target)).all_runs, where, region))
    read = runs_in(runs)
    read = as_profile(read, columns)[0] if region else read
    rows = laid_out(replace(read, table=read.table.rename(columns=str), notes=[]), columns)
    announce(cautions_among(rows.notes))
    notes = [*read.notes, *(note for note in rows.notes if not isinstance(note, Caution))]
    return to_frame(_chosen_rows(replace(rows, notes=notes), where, region))


def _chosen_rows(runs: Runs, where: Names | None, region: Names | None) -> Runs:
    return in_regions(runs.where(where), region) if region else runs.where(where)


def describe(
    runs: Modelled,
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    roles: Mapping[str, str] | Sequence[str] | None = None,
    wide: str | None = None,
    long: bool = False,
) -> Description:
    """How `fit` would understand the runs, or how a model did. The arguments are those of `fit`."""
    columns = ColumnOptions(
        target, params, categorical, unit=unit, where=where, region=region, roles=roles, wide=wide, long=long
    )
    if is_fitted(runs):
        model = resolve(runs, columns)
        return Description(model.dataset, model.all_runs)
    table = runs_in(runs)
    dataset = understand(table, columns)
    announce(dataset.notes)
    table = as_profile(table, columns)[0] if region else table
    return Description(dataset, _chosen_rows(laid_out(plain_runs(table), columns), where, region))
