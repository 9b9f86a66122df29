"""What a law says: its formula, its error, which term leads where, and where more processes stop paying."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from perfcast.methods.formula.form import UserFormula
from perfcast.methods.law.form import Law
from perfcast.methods.law.text import format_coefficient, law_text, level_names, own_coefficients, sum_text, term_text
from perfcast.model.validation import POOR_MEDAPE
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Schema, label
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.text import Line, listing, under

ROUGH_MEDAPE = 10.0  # above this, a formula shows the trend but not the values
WORTHWHILE_SPEEDUP = 1.2  # of a doubling: with less, the same work costs two thirds more
FARTHEST = 16  # times the largest run; a formula says nothing believable farther out
LISTED_LEVELS = 12
LISTED_SWEEPS = 2


@dataclass(frozen=True)
class Payoff:
    """How far it pays to raise a count of processes, with the other parameters held."""

    parameter: str
    held: dict[str, Any]
    stops_at: int | None  # the first count whose doubling is not worthwhile; None if there is none in sight
    fastest_at: int | None  # None if it is still getting faster


def law_lines(law: Law | UserFormula, error_medape: float, schema: Schema) -> list[Line]:
    """`error_medape` is the formula's own held-out error, in percent."""
    levels = _level_lines(law, schema) if isinstance(law, Law) and error_medape <= POOR_MEDAPE else []
    return [*under("Law", [law_text(law, schema), *levels]), ("Law error", _verdict(error_medape))]


def scaling_limits(law: Law | UserFormula, dataset: Dataset) -> list[str]:
    return [_payoff_text(payoff, dataset.schema) for payoff in _payoffs(law, dataset)]


def law_facts(law: Law | UserFormula, error_medape: float, dataset: Dataset) -> dict[str, Any]:
    """For programs."""
    schema, reliable = dataset.schema, bool(error_medape <= POOR_MEDAPE)
    facts = {
        "formula": law_text(law, schema),
        "medape": float(error_medape) if np.isfinite(error_medape) else None,
        "reliable": reliable,
        "scaling": [asdict(payoff) for payoff in _payoffs(law, dataset)] if reliable else [],
    }
    if isinstance(law, UserFormula):
        return facts | {"coefficients": law.coefficients}
    terms = [
        {
            "term": term_text(law, term, schema),
            "coefficient": float(law.coefficients[term]),
            "exponents": {name: float(e) for name, e in zip(schema.names, law.exponents[term], strict=True) if e},
            "logs": {name: int(power) for name, power in zip(schema.names, law.logs[term], strict=True) if power},
            "largest_in": float(share),
        }
        for term, share in enumerate(_leading_shares(law, dataset))
    ]
    multipliers = {
        schema.names[m.column]: dict(zip(level_names(m, schema), m.values.tolist(), strict=True))
        for m in law.multipliers
    }
    return facts | {"terms": terms, "multipliers": multipliers, "reciprocal": law.reciprocal, "offset": law.offset}


def _verdict(medape: float) -> str:
    if not np.isfinite(medape):
        return "unknown: no configuration could be held out, so do not rely on this formula"
    text = f"MedAPE {medape:.1f}% for the formula alone, on held-out configurations"
    if medape > POOR_MEDAPE:
        return f"{text}: too poor to rely on"
    return f"{text}: it shows the trend, not the values" if medape > ROUGH_MEDAPE else text


def _level_lines(law: Law, schema: Schema) -> list[str]:
    lines = []
    for multipliers in law.multipliers:
        levels = list(zip(level_names(multipliers, schema), multipliers.values, strict=True))
        shown, more = levels[:LISTED_LEVELS], [f"and {len(levels) - LISTED_LEVELS} more"][: len(levels) > LISTED_LEVELS]
        category = schema.names[multipliers.column]
        if multipliers is own_coefficients(law):
            lines += [
                f"{category}={name}: {sum_text(law, schema, law.coefficients * row)}" for name, row in shown
            ] + more
        else:
            factors = [f"{format_coefficient(row[0])} for {name}" for name, row in shown]
            lines.append(f"k[{category}] = {listing(factors + more)}")
    return lines


def _sweep(dataset: Dataset, column: int, values: Floats) -> Floats:
    """Points along one parameter, through the middle one of the configurations where it is largest."""
    points = dataset.repeats.points
    top = np.flatnonzero(points[:, column] == points[:, column].max())
    sweep = np.tile(
        points[top[np.argsort(dataset.repeats.values[top], kind="stable")[len(top) // 2]]], (len(values), 1)
    )
    sweep[:, column] = values
    return sweep


def _held(law: Law | UserFormula, schema: Schema, point: Floats, column: int) -> dict[str, Any]:
    """The other parameters that the formula depends on."""
    values = {p.name: p.decode(point[[place]]).tolist()[0] for place, p in enumerate(schema.parameters)}
    return {schema.names[other]: values[schema.names[other]] for other in _used(law) if other != column}


def _used(law: Law | UserFormula) -> list[int]:
    if isinstance(law, UserFormula):
        return [column for column, name in enumerate(law.names) if name in law.expression.names]
    numeric = np.flatnonzero(law.exponents.any(axis=0) | law.logs.any(axis=0)).tolist()
    return sorted([*numeric, *(multipliers.column for multipliers in law.multipliers)])


def _free(law: Law | UserFormula, schema: Schema) -> list[int]:
    """The numeric parameters of the formula that were varied on their own, with counts of processes first."""
    # Under weak scaling more ranks are not meant to be faster, which `_payoff_text` allows for.
    tied = {name for relation in schema.relations for name in relation.names if not relation.is_tight}
    free = [c for c in _used(law) if schema.names[c] not in tied and c not in schema.category_columns]
    if isinstance(law, Law):
        free = [c for c in free if c not in [multipliers.column for multipliers in law.multipliers]]
    return sorted(free, key=lambda column: column not in schema.process_columns)


def _at(held: dict[str, Any]) -> str:
    return f" (at {listing(f'{name}={label(value)}' for name, value in held.items())})" if held else ""


def _leading_shares(law: Law, dataset: Dataset) -> Floats:
    leaders = law.parts(dataset.repeats.points).argmax(axis=1)
    return np.bincount(leaders, minlength=len(law.coefficients)) / len(leaders)


def largest_terms(law: Law | UserFormula, dataset: Dataset) -> list[str]:
    if isinstance(law, UserFormula) or len(law.coefficients) == 1:
        return []
    schema, lines = dataset.schema, []
    terms = [term_text(law, term, schema) for term in range(len(law.coefficients))]
    terms = ["the constant" if text == "1" else text for text in terms]
    for column in _free(law, schema):
        values = np.unique(dataset.repeats.points[:, column])
        sweep, name = _sweep(dataset, column, values), schema.names[column]
        leaders = law.parts(sweep).argmax(axis=1)
        if len(ends := np.flatnonzero(np.diff(leaders))):
            spans = [f"{terms[leaders[end]]} up to {name}={label(values[end])}" for end in ends]
            lines.append(", then ".join([*spans, terms[leaders[-1]]]) + _at(_held(law, schema, sweep[0], column)))
    shares = sorted(zip(_leading_shares(law, dataset), terms, strict=True), reverse=True)
    overall = listing(f"{term} in {share:.0%}" for share, term in shares if share) + " of the configurations"
    return lines[:LISTED_SWEEPS] or [overall]


def _payoffs(law: Law | UserFormula, dataset: Dataset) -> list[Payoff]:
    schema, found = dataset.schema, []
    sign = -1 if schema.target_kind == "rate" else 1
    for column in _free(law, schema):
        parameter = schema.parameters[column]
        if column not in schema.process_columns or schema.target_kind == "quantity":
            continue
        counts = np.unique(np.geomspace(parameter.low, FARTHEST * parameter.high, 400).round())
        sweep = _sweep(dataset, column, counts)
        try:
            values, doubled = law(sweep), law(_sweep(dataset, column, 2 * counts))
        except PerfcastError:  # the user's formula is not defined that far
            continue
        if min(values.min(), doubled.min()) > 0:
            stops, fastest = counts[(values / doubled) ** sign < WORTHWHILE_SPEEDUP], counts[np.argmin(sign * values)]
            held = _held(law, schema, sweep[0], column)
            stop = int(stops[0]) if len(stops) else None
            found.append(Payoff(parameter.name, held, stop, int(fastest) if fastest < counts[-1] else None))
    return found


def _payoff_text(payoff: Payoff, schema: Schema) -> str:
    parameter = schema.parameters[schema.names.index(payoff.parameter)]
    name, gain = parameter.name, f"{WORTHWHILE_SPEEDUP:g}x"

    def near(count: int) -> str:
        rounded = np.clip(float(f"{count:.2g}"), parameter.low, np.inf if count > parameter.high else parameter.high)
        return f"{rounded:,.0f}" + (", which is beyond the runs" if count > parameter.high else "")

    if payoff.stops_at is None:
        text = f"doubling {name} is still over {gain} faster at the largest run, and the formula shows no limit near it"
    elif payoff.fastest_at == parameter.low:
        text = f"adding {name} never makes it faster: the work grows with them, or {label(parameter.low)} is enough"
    else:
        start = "already at" if payoff.stops_at == parameter.low else "from about"
        text = f"doubling {name} gains less than {gain} {start} {near(payoff.stops_at)}"
        text += (
            f"; fastest near {near(payoff.fastest_at)}"
            if payoff.fastest_at and payoff.stops_at <= parameter.high
            else ""
        )
    return text + _at(payoff.held)
