"""Fitting the coefficients of the user's own analytical model."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.formula.form import UserFormula
from perfcast.methods.formula.solver import FormulaSolver
from perfcast.runs.expressions import Expression, quoted
from perfcast.runs.repeats import Repeats
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

TYPO_LIKENESS = 0.75  # "rnaks" is 0.8 like "ranks"
MOST_COEFFICIENTS = 20  # the search for their sizes grows with the square of this


@dataclass(eq=False, repr=False)
class FormulaRegressor(FormRegressor):
    """Fits the names in `formula` that are not columns, by relative error.

    Args:
        formula: Such as "a + b * x0 / x1". By default a constant plus a multiple of each column.
        names: The columns' names. By default x0, x1 and so on.
        categorical: The columns that hold codes of categories.
        levels: For each of those, the text that each code stands for.
        constants: Names whose values are known.
    """

    is_formula = True

    formula: str | None = None
    names: Sequence[str] = ()
    categorical: Sequence[int] = ()
    levels: Sequence[Sequence[str]] = ()
    constants: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, formula: str, schema: Schema) -> Self:
        """For a formula in the names of a table's columns. It may begin with `target =`."""
        formula = re.sub(rf"^\s*`?{re.escape(schema.target)}`?\s*(=(?!=)|≈|~)", "", formula).replace("·", "*").strip()
        constants = {c.name: c.levels[0] if c.is_category else c.low for c in schema.constants}
        used = Expression(formula).names
        for name in used:
            if name not in schema.names and name not in constants and (mistake := _mistake(name, schema)):
                raise PerfcastError(f"Cannot use the formula {formula!r}: {mistake}")
        if set(used).isdisjoint(names := schema.names):
            raise PerfcastError(f"The formula {formula!r} uses no parameter. Write it in terms of: {listing(names)}.")
        for steps in [name for name in schema.steps if name in schema.names and name not in used][:1]:
            formula = (
                f"{'startup_' if 'startup' in [*used, *schema.settings] else 'startup'} + {quoted(steps)} * ({formula})"
            )
        levels = [schema.parameters[column].levels for column in schema.category_columns]
        return cls(formula, schema.names, schema.category_columns, levels, constants)

    def _fit_form(self, x: Floats, y: Floats) -> UserFormula:
        names = list(self.names) or [f"x{column}" for column in range(x.shape[1])]
        plane = " + ".join(["c", *(f"c{column} * `{name}`" for column, name in enumerate(names))])
        levels = {names[column]: list(texts) for column, texts in zip(self.categorical, self.levels, strict=False)}
        form = UserFormula(
            plane if self.formula is None else self.formula, names, levels, dict(self.constants or {}), {}
        )
        unknowns = [name for name in form.expression.names if name not in names and name not in form.constants]
        repeats = Repeats.of(x, y)
        if self.formula is not None and len(unknowns) > min(len(repeats.values), MOST_COEFFICIENTS):
            raise PerfcastError(
                f"The formula has {pluralise(len(unknowns), 'coefficient')} ({listing(unknowns)}), but at most "
                f"{min(len(repeats.values), MOST_COEFFICIENTS)} can be fitted to "
                f"{pluralise(len(repeats.values), 'configuration')}. Replace some with numbers, or measure more."
            )
        solver = FormulaSolver(form, unknowns, repeats.points, repeats.values)
        values = solver.solve()
        form = replace(form, coefficients=dict(zip(unknowns, values.tolist(), strict=True)))
        form(repeats.points)  # names the first run where it is not finite
        if unused := [name for name in names if name not in form.expression.names]:
            self.notes_.append(Caution(f"The formula does not use {listing(unused)}, so its predictions ignore that."))
        if vague := solver.undetermined(values):
            problem = f"The runs do not determine {listing(vague)} in the formula: other values fit them as well."
            remedy = "Replace one with a number, or measure configurations that tell them apart."
            self.notes_.append(Caution(f"{problem} {remedy}"))
        return form


def _mistake(name: str, schema: Schema) -> str | None:
    """Why a name that is not a parameter is unlikely to be meant as a coefficient."""
    if name == schema.target:
        return f"{name} is the target, so it cannot be used to predict itself."
    if name in schema.ignored:
        reason = schema.ignored[name]
        return f"the column {name} was left out ({reason}). Include it with {option('params')}, or rename it."
    columns = {column.name.lower(): column.name for column in [*schema.parameters, *schema.constants]}
    # Beside a parameter `n`, the names `N` and `n0` are coefficients; so are `t_size` and `size0` beside `size`.
    if len(name) < 3 or (name.lower() not in columns and set(re.split(r"[_\d]+", name.lower())) & set(columns)):
        return None
    for alike in difflib.get_close_matches(name.lower(), columns, 1, TYPO_LIKENESS):
        return f"{name} is not a parameter. Did you mean {columns[alike]!r}? If it is a coefficient, rename it."
    return None
