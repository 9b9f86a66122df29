"""A dataset or a model in plain words."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.machines.sites import name_of
from perfcast.model.findings import ROUGH_BACKTEST, Backtest
from perfcast.model.group import FittedGroup
from perfcast.model.law import largest_terms, law_facts, law_lines
from perfcast.model.model import FittedModel
from perfcast.model.payoff import Payoff, payoffs
from perfcast.model.timeouts import timed_out
from perfcast.model.validation import FEW_CONFIGURATIONS, POOR_MEDAPE, Validation
from perfcast.runs.calltree import leaf
from perfcast.runs.dataset import Dataset
from perfcast.runs.metric import MetricKind
from perfcast.runs.phases import phases_of
from perfcast.runs.roles import Role
from perfcast.runs.schema import Schema, label
from perfcast.support.notes import Note
from perfcast.support.text import Line, assignments, format_factor, format_percent, joined, listing, pluralise, under

SHOWN_PHASES = 4
MOST_FOR_STARTUP = 500  # configurations
MEANINGS = {
    "time": "a time, lower is better",
    "rate": "a rate, higher is better",
    "quantity": "lower is taken as better",
}


@dataclass(frozen=True)
class Summary:
    """The parts of what `print(model)` shows, in order."""

    data: list[Line]
    machines: list[Line]
    changes: list[Line]
    accuracy: list[Line]
    parameters: list[Line]
    law: list[Line]
    largest_terms: list[Line]
    steps: list[Line]
    scaling: list[Line]
    cliffs: list[Line]
    backtests: list[Line]
    transfer: list[Line]
    cautions: list[Line]

    @property
    def lines(self) -> list[Line]:
        return [line for part in vars(self).values() for line in part]


def summarise(model: FittedModel, *, with_scaling: bool = True) -> Summary:
    """Where more processes stop paying takes seconds to find for a large table."""
    schema, dataset, formula = model.schema, model.dataset, model.formula
    if model.move:  # the fit's errors and findings are those of the other machine's runs
        borrowed = under("Borrowed", (f"{own.name}: {own.measured}" for own in schema.parameters))
        parts = {own.name: list[Line]() for own in fields(Summary)} | {"parameters": borrowed}
        data = describe_choices(model.given, with_parameters=False)
        return Summary(**parts | {"data": data, "machines": under("Machine", _machines(model))})
    reliable = formula if model.formula_medape <= POOR_MEDAPE else None
    return Summary(
        describe_choices(dataset, with_parameters=False),
        under("Machine", _machines(model)),
        under("Changes", _changes(model)),
        [("Method", model.method), ("Error", _error(model))] if model.params else [("Median", _median(model))],
        under("Parameters", _importances(model)),
        law_lines(formula, model.formula_medape, schema) if formula else [],
        under("Largest term", largest_terms(reliable, dataset) if reliable else []),
        under("Steps", _steps(model)),
        under("Scaling", (payoff.text(schema) for payoff in (_payoffs(model) if with_scaling else []))),
        under("Cliffs", (cliff.text(schema) for cliff in model.cliffs)),
        under("Backtest", (test.text() for test in model.backtests)),
        model.transfer.describe() if model.transfer else [],
        [("Caution", caution) for caution in cautions(model)],
    )


def lines_of(model: FittedModel | FittedGroup, *, law: bool = True) -> list[Line]:
    """Without `law`, it has none that the predictions do not come from, since that may not hold beyond the runs."""
    if isinstance(model, FittedGroup):
        schema = replace(model.schema, region="") if model.whole else model.schema
        return [*describe_columns(schema), *describe_groups(model)]
    found = summarise(model)
    return (found if law or model.method != "auto" else replace(found, law=[], largest_terms=[])).lines


def in_brief(model: FittedModel | FittedGroup) -> list[Note]:
    """What was modelled, from which runs, and how well."""
    schema, dataset = model.schema, model.dataset
    subject = f"{schema.target} was modelled" + (f" against {joined(schema.names)}" if schema.names else "")
    if isinstance(model, FittedGroup):
        return [f"For each {model.by} of {len(model):,}, {subject}."]
    failed, error = len(dataset.runs) - len(dataset.successes), model.validation.medape
    runs = pluralise(len(dataset.successes), "run") + (f" ({failed:,} more failed)" if failed else "")
    text = f"From {runs}{' made on another machine' * bool(model.move)}, {subject}."
    text += f" It is that of {schema.region}." if schema.region else ""
    if model.params and np.isfinite(error) and not model.move:
        text += f" On runs that it had not seen, the model was typically off by {format_percent(error / 100)}."
    return [" ".join([text, *([] if model.move else _doubts(model))]), *_changes(model)]


def describe_choices(dataset: Dataset, *, with_parameters: bool = True) -> list[Line]:
    noise = (
        [("Noise floor", _noise(dataset))] if dataset.schema.parameters or dataset.is_one_repeated_configuration else []
    )
    return [("Runs", _runs(dataset)), *describe_columns(dataset.schema, with_parameters=with_parameters), *noise]


def describe_columns(schema: Schema, *, with_parameters: bool = True) -> list[Line]:
    unit = f"in {schema.unit}" if schema.unit else "with no stated unit"
    kinds = listing(f"{parameter.name} ({parameter.kind})" for parameter in schema.parameters) or "none varies"
    lines = [
        ("Target", f"{schema.target}, {unit}: {MEANINGS[schema.metric.noun]}"),
        ("Region", schema.region),
        ("Parameters", kinds if with_parameters else ""),
        ("Follows", "; ".join(_derived(schema))),
        ("Confounded", "; ".join(f"{own.category} only changed with {own.number}" for own in schema.confounds)),
        ("Constant", listing(f"{constant.name}={constant.measured}" for constant in schema.constants)),
        ("Phases", listing(map(leaf, phases_of(schema).values()), shown=SHOWN_PHASES) if not schema.region else ""),
        (
            "Left out",
            listing(f"{name} ({why})" for name, why in schema.ignored.items() if schema.role(name) is not Role.PHASE),
        ),
    ]
    return [(heading, text) for heading, text in lines if text]


def describe_roles(schema: Schema) -> list[Line]:
    reasons = {name: why for name, why in schema.reasons.items() if schema.role(name) is not Role.PHASE}
    width = max(map(len, reasons), default=0)
    return under("Roles", (f"{name:{width}}  {schema.role(name)}: {why}" for name, why in reasons.items()))


def _derived(schema: Schema) -> list[str]:
    numbers = [f"{lookup.number} from {lookup.name}" for lookup in schema.lookups if lookup.name in schema.names]
    return [relation.text() for relation in schema.relations if relation.is_definition] + numbers


def describe_groups(group: FittedGroup) -> list[Line]:
    """What follows `describe_columns` for a group of models."""
    by_law = sum(model.method == "law" for model in group.values())
    text = f"{pluralise(len(group), 'model')}, by {group.by}"
    text += f"; the {by_law:,} smallest use their law alone" if 0 < by_law < len(group) else ""
    skipped = listing(f"{name} ({why})" for name, why in group.skipped.items())
    return [("Groups", text), *([("No model", skipped)] if skipped else [])]


def _payoffs(model: FittedModel) -> list[Payoff]:
    is_memory = model.schema.metric.kind is MetricKind.MEMORY
    return payoffs(model) if model.formula and not is_memory and model.validation.medape <= POOR_MEDAPE else []


def _machines(model: FittedModel) -> Iterator[str]:
    sites = model.sites
    names = {sites.name(label): name_of(own, "as described") for label, own in sites.machines.items()}
    if names:
        yield listing(f"{label} is {name}" if sites.column and label != name else name for label, name in names.items())
    yield from [sites.bound] if sites.bound else []
    yield from model.move.text if model.move else []


def _changes(model: FittedModel) -> Iterator[str]:
    yield from (change.text(model.target) for change in model.changes)
    if model.past:
        used, given = len(model.dataset.runs), len(model.past.runs)
        yield f"The model predicts the present, from {used:,} of the {given:,} runs."


def _steps(model: FittedModel) -> Iterator[str]:
    schema, proviso = model.schema, "A run whose steps change in cost would break that."
    for name in schema.steps:
        if model.steady:
            yield f"The logs time their {name}, so other {name} cost what those after the warm-up did. {proviso}"
        elif name not in model.params:
            yield f"{name} never varied, so {model.target} is taken as proportional to it. {proviso}"
        elif name in model.proportional:
            points = model.dataset.repeats.points[:MOST_FOR_STARTUP].copy()
            points[:, model.params.index(name)] = 0
            startup = f"{max(float(np.median(model.form(points))), 0):.2g} {model.unit or ''}".strip()
            yield f"{model.target} is a start-up of about {startup}, plus a part proportional to {name}. {proviso}"
        elif model.proportional:
            yield f"{name} is a parameter like any other, since only one column can count the steps."
        elif model.formula:
            yield f"{model.target} is not proportional to {name} in these runs, so it is a parameter like any other."


def _importances(model: FittedModel) -> Iterator[str]:
    width = max(map(len, model.params), default=0)
    for parameter in sorted(model.schema.parameters, key=lambda parameter: -model.importance[parameter.name]):
        values = f"one of {parameter.measured}" if parameter.is_category else f"measured {parameter.measured}"
        yield f"{parameter.name:{width}}  {model.importance[parameter.name]:4.0%} of the variation; {values}"


def cautions(model: FittedModel) -> list[str]:
    found = [
        f"{' and '.join(relation.names)} only changed together. Give one of them, and the other will follow."
        for relation in model.schema.relations
        if not relation.is_definition and relation.follower not in model.proportional
    ]
    found += [
        f"{lookup.name} and {lookup.number} only changed together, so their effects cannot be told apart."
        for lookup in model.schema.lookups
        if lookup.name in model.params
    ]
    return found + _doubts(model) + [_turn(model, test) for test in model.backtests if test.error > ROUGH_BACKTEST]


def _turn(model: FittedModel, test: Backtest) -> str:
    """With the step among the largest runs that departs most from the earlier steps of its series."""
    schema, repeats, name = model.schema, model.dataset.repeats, test.parameter
    text, runs = f"Along {name}, your largest runs leave the trend of the others", schema.decode(repeats.points)
    held = [own for own in schema.names if own not in schema.determined_by([name])]
    runs = runs[repeats.values > 0].sort_values(name)
    series, values = [runs[own] for own in held] or [runs[name] * 0], pd.Series(repeats.values)[runs.index]
    along, rise = (own.astype(float).apply(np.log).groupby(series).diff() for own in (runs[name], values))
    is_late = runs[name] > test.known_up_to
    trend = (rise / along).mask(is_late).groupby(series).transform("median")
    if (departures := (rise - trend * along)[is_late].abs().dropna()).size:
        last = departures.index.to_numpy()[departures.argmax()]
        fewer, start = (own.groupby(series).shift()[last] for own in (runs[name], values))
        start, end = map(schema.metric.display, (start, values[last]))
        where = f" at {assignments(runs[held].loc[[last]].to_dict('records')[0])}" if held else ""
        step = f"From {name}={label(fewer)} to {label(runs[name][last])}{where}"
        text = f"{step}, {schema.target} went from {start} to {end}, against the earlier trend"
    return f"{text}. Measure before going far beyond."


def _doubts(model: FittedModel) -> list[str]:
    """Those that bear on every answer."""
    found = []
    points, bounds = timed_out(model.dataset)
    if len(points) and (early := bounds > model.form(points)).any():
        where = model.schema.describe(points[early][0])
        found.append(f"Runs timed out where the model expects them to finish, as at {where}. Do not trust it there.")
    if not model.params:
        found.append("No parameter varies, so the model knows this one configuration only.")
    elif len(model.validation.measured) < FEW_CONFIGURATIONS:
        found.append("With so few configurations, the model's error is itself a rough estimate.")
    if model.validation.medape > POOR_MEDAPE:
        found.append("The error is large. More runs would help, or a setting that matters is missing from the table.")
    elif model.validation.r2 < 0:
        found.append("No parameter shows a clear effect: the mean of the runs would predict as well.")
    return found


def facts(model: FittedModel) -> dict[str, Any]:
    """The summary for programs."""
    schema, dataset = model.schema, model.measured or model.dataset
    repeats = dataset.repeats
    validation = Validation.of(repeats, np.full(len(repeats.owner), np.nan)) if model.move else model.validation
    law = law_facts(model.formula, model.formula_medape, model.dataset) if model.formula else None
    return {
        "target": schema.target,
        "kind": schema.metric.noun,
        "unit": schema.unit,
        "region": schema.region or None,
        "method": model.method,
        "runs": len(dataset.runs),
        "failed": len(dataset.runs) - len(dataset.successes),
        "configurations": len(repeats.values),
        "outliers": int(repeats.outliers.sum()),
        "noise": repeats.noise,
        "medape": validation.medape,
        "r2": validation.r2,
        "log_error": validation.log_error,
        "parameters": {
            p.name: {"kind": p.kind, "role": str(schema.role(p.name)), "importance": model.importance[p.name]}
            | ({"levels": p.levels} if p.is_category else {"low": p.low, "high": p.high})
            for p in schema.parameters
        },
        "constants": {constant.name: constant.measured for constant in schema.constants},
        "ignored": dict(schema.ignored),
        "law": law,
        "scaling": [asdict(payoff) for payoff in _payoffs(model)],
        "proportional_to": model.proportional,
        "cliffs": [asdict(cliff) for cliff in model.cliffs],
        "changes": [asdict(change) for change in model.changes],
        "backtests": [asdict(test) for test in model.backtests],
        "transfer": model.transfer.facts() if model.transfer else None,
    }


def _runs(dataset: Dataset) -> str:
    failed = len(dataset.runs) - len(dataset.successes)
    configurations = len(dataset.repeats.values) if dataset.schema.parameters else 1
    text = f"{len(dataset.successes):,} in {pluralise(configurations, 'configuration')}"
    return text + (f", and {failed:,} that failed" if failed else "")


def _noise(dataset: Dataset) -> str:
    repeats = dataset.repeats
    if repeats.noise is None:
        return "unknown: no configuration was run twice"
    text = f"repeats scatter by {format_percent(repeats.noise)}"
    if outliers := int(repeats.outliers.sum()):
        worst = np.exp(np.abs(repeats.scatter[repeats.outliers]).max())
        text += f"; {pluralise(outliers, 'outlier')} (off by up to {format_factor(worst)}), which the medians ignore"
    return text


def _median(model: FittedModel) -> str:
    return model.schema.metric.display(model.dataset.repeats.values[0])


def _error(model: FittedModel) -> str:
    validation = model.validation
    figures = {
        "MedAPE {:.1f}%": validation.medape,
        "R² {:.3f}": validation.r2,
        "mean log error {:.3f}": validation.log_error,
    }
    known = ", ".join(text.format(value) for text, value in figures.items() if np.isfinite(value))
    return f"{known or 'none'} on {pluralise(len(validation.measured), 'held-out configuration')}"
