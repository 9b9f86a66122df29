"""A law as a line of text."""

from fractions import Fraction

import numpy as np

from perfcast.methods.formula.form import UserFormula
from perfcast.methods.law.form import Law, Multipliers
from perfcast.runs.expressions import quoted
from perfcast.runs.schema import Schema, label
from perfcast.support.arrays import Floats

COEFFICIENT_NAMES = "abcd"


def law_text(law: Law | UserFormula, schema: Schema) -> str:
    """Such as `time ≈ 0.8 + 3.1e-6·size/ranks + 0.02·log2(ranks)`."""
    return f"{schema.target} ≈ {right_side(law, schema)}"


def right_side(law: Law | UserFormula, schema: Schema) -> str:
    if isinstance(law, UserFormula):
        values = ", ".join(f"{name} = {format_coefficient(value)}" for name, value in law.coefficients.items())
        return law.text + (f", with {values}" if values else "")
    own = own_coefficients(law)
    letters = ", ".join(COEFFICIENT_NAMES[: len(law.coefficients)])
    return sum_text(law, schema) + (f", with {letters} by {schema.names[own.column]}" if own else "")


def format_coefficient(value: float) -> str:
    """Three digits, written the short way."""
    if 1e-3 <= abs(value) < 1e5 or not value:
        return f"{float(f'{value:.3g}'):g}"
    digits, exponent = f"{value:.2e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"


def term_text(law: Law, term: int, schema: Schema, coefficient: str = "") -> str:
    """Such as `3.1e-6·size/ranks`, or without a coefficient `size/ranks`."""
    powers, logs, divisors = [], [], []
    for column, name in enumerate(schema.names):
        exponent, log = law.exponents[term, column], law.logs[term, column]
        origin, step, unit = (v[column] for v in (law.variables.origins, law.variables.steps, law.variables.units))
        name = quoted(name)
        lifted = _shifted(name, step - origin)
        if exponent > 0:
            powers.append(_power(_shifted(name, -origin), exponent))
        if exponent < 0:
            divisors.append(_power(lifted, -exponent))
        if log:
            argument = f"({lifted}/{unit:g})" if unit != 1 else lifted if step - origin else f"({name})"
            logs.append(_power(f"log2{argument}", log))
    above = "·".join(filter(None, [coefficient, *powers, *logs])) or "1"
    below = f"({'·'.join(divisors)})" if len(divisors) > 1 else "".join(divisors)
    return f"{above}/{below}" if below else above


def sum_text(law: Law, schema: Schema, coefficients: Floats | None = None) -> str:
    """The right-hand side. Without `coefficients`, letters stand for those that differ between levels."""
    if coefficients is None and own_coefficients(law):
        texts = list(COEFFICIENT_NAMES[: len(law.coefficients)])
    else:
        texts = [
            format_coefficient(value) if value else ""
            for value in (law.coefficients if coefficients is None else coefficients)
        ]
    terms = [term_text(law, term, schema, text) for term, text in enumerate(texts) if text]
    total = " + ".join(terms) or "0"
    if scales := [f"k[{schema.names[m.column]}]" for m in law.multipliers if m is not own_coefficients(law)]:
        total = "·".join([*scales, f"({total})" if len(terms) > 1 else total])
    if law.reciprocal:
        return f"1/({total})"
    return f"{total} - {format_coefficient(-law.offset)}" if law.offset else total


def own_coefficients(law: Law) -> Multipliers | None:
    """The category, if any, whose levels differ in more than a factor."""
    return next((multipliers for multipliers in law.multipliers if multipliers.values.shape[1] > 1), None)


def level_names(multipliers: Multipliers, schema: Schema) -> list[str]:
    return [label(level) for level in schema.parameters[multipliers.column].decode(multipliers.levels)]


def _shifted(name: str, shift: float) -> str:
    return f"({name} + {shift:g})" if shift else name


def _power(base: str, exponent: float) -> str:
    fraction = Fraction(exponent).limit_denominator(12)
    if np.isclose(exponent, 0.5):
        return f"sqrt{base}" if base.startswith("(") else f"sqrt({base})"
    return base if fraction == 1 else f"{base}^{fraction}" if fraction.denominator == 1 else f"{base}^({fraction})"
