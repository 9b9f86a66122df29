"""The opening of a model's page, in plain words."""

import numpy as np

from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.summary import cautions, summarise
from perfcast.model.validation import POOR_MEDAPE
from perfcast.report.chart import format_error, format_settings
from perfcast.report.disagreements import disagreements
from perfcast.report.page import Tile
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import label
from perfcast.support.text import Line, format_factor, format_percent, pluralise, under

MOST_FAILURES_NAMED = 4


def opening(model: FittedModel) -> tuple[str, list[Tile], list[Line]]:
    """A page's lead, its tiles, and what the reader must know first."""
    lead = " ".join([_lead(model), *_ceilings(model.dataset)])
    if model.move:  # the fit's own errors say little of the other machine
        return lead, [], []
    return (
        lead,
        _accuracy_tiles(model),
        failures(model.dataset) + _disagreeing(model) + under("Caution", cautions(model)),
    )


def accuracy(model: FittedModel) -> list[str]:
    """The lead and the cautions, for one model of a group."""
    return [_lead(model), *([] if model.move else cautions(model))]


def findings(model: FittedModel) -> list[Line]:
    """What holds for any point."""
    summary = summarise(model, with_scaling=False)
    return [
        *([] if model.move else summary.machines),
        *summary.changes,
        *summary.steps,
        *summary.cliffs,
        *summary.transfer,
        *summary.law,
    ]


def failures(dataset: Dataset, names: list[str] | None = None) -> list[Line]:
    """`names` are the columns that tell the runs apart; by default the parameters."""
    runs = dataset.runs[dataset.runs[dataset.schema.target].isna()]
    if runs.empty:
        return []
    distinct = runs[names or dataset.schema.names].drop_duplicates()
    named = [
        format_settings({str(name): label(value) for name, value in row.items()})
        for row in distinct.head(MOST_FAILURES_NAMED).to_dict("records")
    ]
    more = f"; and {len(distinct) - len(named):,} more" if len(distinct) > len(named) else ""
    text = f"{len(runs):,} of {pluralise(len(dataset.runs), 'run')}, at {'; '.join(named)}{more}."
    return [("Failed", f"{text} A prediction assumes that the run finishes.")]


def _disagreeing(model: FittedModel) -> list[Line]:
    if not len(found := disagreements(model)):
        return []
    points = model.dataset.repeats.points
    worst = f"At {model.schema.describe(points[found.index[0]])}, {found.iloc[0]}."
    others = f" The last section has all {len(found):,} such configurations, of {len(points):,}."
    return [("Runs disagree", worst + (others if len(found) > 1 else ""))]


def _ceilings(dataset: Dataset) -> list[str]:
    """Where every run beyond the measured range failed."""
    schema = dataset.schema
    free = [p for p in schema.parameters if not p.is_category and p.name not in schema.followers]
    return [
        f"Every run above {p.name}={label(p.high)} failed." for p in free if (dataset.failures[p.name] > p.high).any()
    ]


def _lead(model: FittedModel) -> str:
    if model.move:
        return " ".join(model.move.text)
    error, tests = model.validation.medape, model.backtests
    if not np.isfinite(error):
        return f"There are too few runs to test it on, so nothing says how well this model predicts {model.target}."
    typical = format_percent(error / 100)
    text = f"Within the measured ranges, this model typically predicts {model.target} to within {typical}"
    text += ", which is too rough to plan with." if error > POOR_MEDAPE else "."
    if not tests:
        return f"{text} Beyond them it is untested."
    least, worst = (pick(tests, key=lambda test: test.error) for pick in (min, max))
    text += " Fitted without the largest runs, it missed those by"
    if len(tests) == 1:
        return f"{text} {format_error(worst.error)}, at {format_factor(worst.factor)} the {worst.parameter}."
    ends = (f"{format_error(test.error)} ({test.parameter})" for test in (least, worst))
    return f"{text} between {' and '.join(ends)}."


def _accuracy_tiles(model: FittedModel) -> list[Tile]:
    found, checked, noise = [], len(model.validation.measured), model.dataset.repeats.noise
    if checked:
        (share,), runs = model.coverage(np.array([DEFAULT_LEVEL]))
        error = format_percent(model.validation.medape / 100)
        detail = f"the median of {pluralise(checked, 'configuration')}, each predicted from the others"
        found.append(Tile("Typical error", error, detail))
        detail = f"of {pluralise(runs, 'run')} predicted so, which also set its width"
        found.append(Tile(f"Inside the {DEFAULT_LEVEL:.0%} interval", f"{share:.0%}", detail))
    if noise is not None:
        found.append(Tile("Noise", format_percent(noise), "the scatter among repeats of a run"))
    return found
