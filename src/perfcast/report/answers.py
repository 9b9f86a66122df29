"""The opening of a model's page, in plain words."""

import numpy as np

from perfcast.advice.best import BestOptions, find_best
from perfcast.advice.candidates import candidates_for
from perfcast.advice.estimates import scales_weakly
from perfcast.advice.suggest.plan import SuggestOptions, plan
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.summary import cautions, summarise
from perfcast.model.validation import POOR_MEDAPE
from perfcast.report.chart import format_amount, format_error, format_number
from perfcast.report.focus import Focus
from perfcast.report.page import Tile
from perfcast.runs.vocabulary import words
from perfcast.support.errors import PerfcastError
from perfcast.support.text import Line, format_percent, pluralise, under

SUGGESTED = 3
# A parameter with one of these words in its name says what is computed, so it is not tuned.
WORKLOADS = {"benchmark", "app", "application", "kernel", "case", "problem", "input", "workload"}


def opening(model: FittedModel, focus: Focus) -> tuple[str, list[Tile], list[Line]]:
    """A page's lead, tiles and answers."""
    summary, (tiles, prediction) = summarise(model), _prediction(model, focus)
    findings = [*summary.law, *summary.steps, *summary.scaling, *summary.cliffs, *summary.transfer]
    advice = under("Best", _best(model, focus)) + under("Measure next", _next_runs(model, focus))
    answers = under("Caution", cautions(model)) + prediction + findings + advice
    return _lead(model), _accuracy_tiles(model) + tiles, answers


def _lead(model: FittedModel) -> str:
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


def _accuracy_tiles(model: FittedModel) -> list[Tile]:
    found, checked, noise = [], len(model.validation.measured), model.dataset.repeats.noise
    if checked:
        (share,), runs = model.coverage(np.array([DEFAULT_LEVEL]))
        error = format_percent(model.validation.medape / 100)
        found.append(Tile("Typical error", error, f"the median, on {pluralise(checked, 'held-out configuration')}"))
        detail = f"of {pluralise(runs, 'held-out run')}, which also calibrated it"
        found.append(Tile(f"Inside the {DEFAULT_LEVEL:.0%} interval", f"{share:.0%}", detail))
    if noise is not None:
        found.append(Tile("Noise", format_percent(noise), "the scatter among repeats of a run"))
    return found


def _prediction(model: FittedModel, focus: Focus) -> tuple[list[Tile], list[Line]]:
    row = model.forecast(model.schema.decode(focus.target[None])).results.iloc[0]
    if not focus.given and row["beyond"] <= 1:
        return [], []
    predicted, high = (format_amount(row[name], model.schema) for name in ("predicted", "high"))
    low, where = format_number(row["low"]), focus.describe(focus.target, list(focus.given) or focus.axes[:1])
    detail, text = f"likely {low} to {high}", f"{predicted} at {focus.describe(focus.target)}."
    text += f" {DEFAULT_LEVEL:.0%} of runs should land between {low} and {high}."
    if row["beyond"] > 1:
        detail += f"; {row['beyond']:.2g}× beyond the runs"
        text += " That is an extrapolation, which cannot foresee a new bottleneck."
    if broken := focus.broken_rules(focus.target[None]):
        text += f" It may be invalid: every run has {broken}."
    return [Tile(f"At {where}", predicted, detail)], [("Prediction", text)]


def _best(model: FittedModel, focus: Focus) -> list[str]:
    """Among the measured ranges, for the largest problem."""
    schema, point = model.schema, focus.target.copy()
    fixed = [c for c in focus.free if c in focus.sizes or (c in focus.given and c not in schema.process_columns)]
    fixed += [c for c in focus.held(fixed) if WORKLOADS & set(words(schema.names[c]))]
    if schema.target_kind == "time" and schema.process_columns and scales_weakly(model):
        fixed += [column for column in focus.held(fixed) if column in schema.process_columns]
    for column in set(fixed) & set(focus.axes) - set(focus.given):
        point[column] = min(point[column], schema.parameters[column].high)
    if not (chosen := focus.held(fixed)):
        return []
    settings = schema.decode(point[None])
    try:
        found = find_best(model, {schema.names[c]: settings.iloc[0, c] for c in fixed}, BestOptions(), {})
    except PerfcastError as error:
        return [f"None found. {error}"]
    winner, top, tied = schema.encode(found.points)[0], found.results.iloc[0], int(found.results["tied"].sum()) - 1
    text = f"{focus.describe(winner, chosen)}: {format_amount(top['predicted'], schema)}, {top['basis']}"
    text += f", for {focus.describe(point, sorted(fixed))}." if fixed else "."
    return [f"{text} Statistically tied with {pluralise(tied, 'other')}." if tied > 0 else text]


def _next_runs(model: FittedModel, focus: Focus) -> list[str]:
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
        return [f"No suggestion. {error}"]
    if rows.empty:
        return ["Every combination has been run. Wider ranges would tell more."]
    purpose = "sharpen the prediction above" if outside else "improve the model"
    return [f"These would {purpose} most for their cost:", *map(focus.describe, schema.encode(rows))]
