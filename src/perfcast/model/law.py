"""What a law says: its formula, its error, and which term leads where."""

from typing import Any

import numpy as np

from perfcast.methods.formula.form import UserFormula
from perfcast.methods.law.form import Law
from perfcast.methods.law.text import format_coefficient, law_text, level_names, own_coefficients, sum_text, term_text
from perfcast.model.validation import POOR_MEDAPE
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Schema, label
from perfcast.support.arrays import Floats
from perfcast.support.text import Line, listing, under

ROUGH_MEDAPE = 10.0  # above this, a formula shows the trend but not the values
LISTED_LEVELS = 12
LISTED_SWEEPS = 2


def law_lines(law: Law | UserFormula, error_medape: float, schema: Schema) -> list[Line]:
    """`error_medape` is the formula's own held-out error, in percent."""
    levels = _level_lines(law, schema) if isinstance(law, Law) and error_medape <= POOR_MEDAPE else []
    return [*under("Law", [law_text(law, schema), *levels]), ("Law error", _verdict(error_medape))]


def law_facts(law: Law | UserFormula, error_medape: float, dataset: Dataset) -> dict[str, Any]:
    """For programs."""
    schema, reliable = dataset.schema, bool(error_medape <= POOR_MEDAPE)
    facts = {
        "formula": law_text(law, schema),
        "medape": float(error_medape) if np.isfinite(error_medape) else None,
        "reliable": reliable,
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
    text = f"the formula alone is typically off by {medape:.1f}%, on runs that it has not seen"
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
    tied = {name for relation in schema.relations for name in relation.names if not relation.is_tight}
    free = [c for c in _used(law) if schema.names[c] not in tied and c not in schema.category_columns]
    if isinstance(law, Law):
        free = [c for c in free if c not in [multipliers.column for multipliers in law.multipliers]]
    return sorted(free, key=lambda column: column not in schema.process_columns)


def held_text(held: dict[str, Any]) -> str:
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
            lines.append(", then ".join([*spans, terms[leaders[-1]]]) + held_text(_held(law, schema, sweep[0], column)))
    shares = sorted(zip(_leading_shares(law, dataset), terms, strict=True), reverse=True)
    overall = listing(f"{term} in {share:.0%}" for share, term in shares if share) + " of the configurations"
    return lines[:LISTED_SWEEPS] or [overall]
