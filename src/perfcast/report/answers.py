"""The opening of a model's page, in plain words."""

import numpy as np

from perfcast.advice.best import BestOptions, find_best
from perfcast.advice.candidates import candidates_for
from perfcast.advice.suggest.plan import SuggestOptions, plan
from perfcast.model import summary
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.validation import POOR_MEDAPE
from perfcast.report.chart import format_amount, format_error, format_number
from perfcast.report.curves import is_weak
from perfcast.report.focus import Focus
from perfcast.report.page import Tile
from perfcast.runs.vocabulary import words
from perfcast.support.errors import PerfcastError
from perfcast.support.text import Line, format_percent, pluralise, under

SUGGESTED = 3
WORKLOADS = {"benchmark", "app", "application", "kernel", "case", "problem", "input", "workload"}  # nobody's to tune
LAW_HEADINGS = ("Law", "Law error", "Scaling", "Cliffs")


def lead(model: FittedModel) -> str:
    error, tests = model.validation.medape, model.backtests
    if not np.isfinite(error):
        return f"No run could be held out, so nothing says how well this model predicts {model.target}."
    typical = format_percent(error / 100)
    text = f"Within the measured ranges, this model typically predicts {model.target} to within {typical}"
    text += ", which is too rough to plan with." if error > POOR_MEDAPE else "."
    if not tests:
        return f"{text} Beyond them it is untested."
    least, worst = (pick(tests, key=lambda test: test.error) for pick in (min, max))
    if len(tests) == 1:
        return f"{text} In a backtest {worst.factor:.2g}× beyond them, it was off by {format_error(worst.error)}."
    ends = (f"{format_error(test.error)} ({test.parameter})" for test in (least, worst))
    return f"{text} In backtests beyond them, it was off by between {' and '.join(ends)}."


def tiles(model: FittedModel, focus: Focus) -> list[Tile]:
    found, checked, noise = [], len(model.validation.measured), model.dataset.repeats.noise
    if checked:
        (share,), runs = model.coverage(np.array([DEFAULT_LEVEL]))
        error = format_percent(model.validation.medape / 100)
        found.append(Tile("Typical error", error, f"the median, on {pluralise(checked, 'held-out configuration')}"))
        detail = f"of {pluralise(runs, 'held-out run')}, which also calibrated it"
        found.append(Tile(f"Inside the {DEFAULT_LEVEL:.0%} interval", f"{share:.0%}", detail))
    if noise is not None:
        found.append(Tile("Noise", format_percent(noise), "the scatter among repeats of a run"))
    row = model.forecast(model.schema.decode(focus.target[None])).results.iloc[0]
    if focus.given or row["beyond"] > 1:
        where = focus.describe(focus.target, list(focus.given) or focus.axes[:1])
        detail = f"likely {format_number(row['low'])} to {format_amount(row['high'], model.schema)}"
        detail += f"; {row['beyond']:.2g}× beyond the runs" * int(row["beyond"] > 1)
        found.append(Tile(f"At {where}", format_amount(row["predicted"], model.schema), detail))
    return found


def answers(model: FittedModel, focus: Focus) -> list[Line]:
    described, heading = [], ""
    for own, text in summary.summarise(model).lines:
        heading = own or heading
        described.append((heading, (own, text)))

    def told(*headings: str) -> list[Line]:
        return [line for heading, line in described if heading in headings]

    return [
        *under("Caution", summary.cautions(model)),
        *_prediction(model, focus),
        *told(*LAW_HEADINGS, "Source", "Sources", "Borrowed"),
        *_best(model, focus),
        *_next(model, focus),
    ]


def _prediction(model: FittedModel, focus: Focus) -> list[Line]:
    row = model.forecast(model.schema.decode(focus.target[None])).results.iloc[0]
    if not focus.given and row["beyond"] <= 1:
        return []
    predicted, high = (format_amount(row[name], model.schema) for name in ("predicted", "high"))
    text = f"{predicted} at {focus.describe(focus.target)}. "
    text += f"{DEFAULT_LEVEL:.0%} of runs should land between {format_number(row['low'])} and {high}."
    text += " That is an extrapolation, which cannot foresee a new bottleneck." * int(row["beyond"] > 1)
    broken = focus.broken_rules(focus.target[None])
    return [("Prediction", text + f" It may be invalid: every run has {broken}." * bool(broken))]


def _best(model: FittedModel, focus: Focus) -> list[Line]:
    """Among the measured ranges, for the largest problem."""
    schema, point = model.schema, focus.target
    fixed = [c for c in focus.free if c in focus.sizes or (c in focus.given and c not in schema.process_columns)]
    fixed += [
        c
        for c in focus.free
        if c not in fixed and (is_weak(model, focus, c) or WORKLOADS & set(words(schema.names[c])))
    ]
    for column in set(fixed) & set(focus.axes) - set(focus.given):
        point[column] = min(point[column], schema.parameters[column].high)
    if not (chosen := focus.held(fixed)):
        return []
    settings = schema.decode(point[None])
    try:
        found = find_best(model, {schema.names[c]: settings.iloc[0, c] for c in fixed}, BestOptions(), {})
    except PerfcastError as error:
        return [("Best", f"None found. {error}")]
    table, winner, tied = found.results, schema.encode(found.points)[0], found.results["tied"]
    top = table.iloc[0]
    text = f"{focus.describe(winner, chosen)}: {format_amount(top['predicted'], schema)}, {top['basis']}"
    text += f", for {focus.describe(point, sorted(fixed))}." if fixed else "."
    return [
        ("Best", text + f" Statistically tied with {pluralise(int(tied.sum()) - 1, 'other')}." * int(tied.sum() > 1))
    ]


def _next(model: FittedModel, focus: Focus) -> list[Line]:
    schema, point, values = model.schema, focus.target, {}
    outside = [c for c in focus.axes if point[c] > schema.parameters[c].high]
    for column in outside:
        parameter, measured = schema.parameters[column], np.unique(model.dataset.repeats.points[:, column])
        further = parameter.high + (point[column] - parameter.high) * np.array([1 / 6, 1 / 3, 2 / 3])
        values[parameter.name] = [*measured, *(further.round() if parameter.kind == "integer" else further)]
    try:
        offered = candidates_for(model.dataset, values, [], any_combination=False, seed=model.seed).points
        aim = schema.decode(point[None]) if outside else None
        rows = plan(model, offered, SuggestOptions("learn", SUGGESTED, aim=aim, seed=model.seed)).rows
    except PerfcastError as error:
        return [("Measure next", f"No suggestion. {error}")]
    if rows.empty:
        return [("Measure next", "Every combination has been run. Wider ranges would tell more.")]
    purpose = "sharpen the prediction above" if outside else "improve the model"
    runs = [focus.describe(row) for row in schema.encode(rows)]
    return under("Measure next", [f"These would {purpose} most for their cost:", *runs])
