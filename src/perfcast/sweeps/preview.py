"""What a sweep would run, and what that would cost."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from perfcast.advice.cost import Cost
from perfcast.readers.sweep import History
from perfcast.support.errors import PerfcastError
from perfcast.sweeps.changes import is_redefined
from perfcast.sweeps.driver import due
from perfcast.sweeps.file import Sweep
from perfcast.sweeps.journal import history_in
from perfcast.sweeps.launcher import Recipe
from perfcast.sweeps.recipes import recipes_for
from perfcast.sweeps.running import failed_runs, prepare

if TYPE_CHECKING:
    from perfcast.model.model import Model


def preview(
    sweep: Sweep, folder: Path | None, environment: Mapping[str, str], retry_failed: bool, model: "Model | None"
) -> pd.DataFrame:
    """A row per run that is due; of an adaptive sweep, those of its next batch. Nothing is written."""
    history = history_in(folder) if folder else History()
    if folder and is_redefined(history, sweep, folder):
        history = History()
    recipes, _ = prepare(sweep, history, environment)
    retried = failed_runs(history) if retry_failed else set()
    if sweep.keys.design.kind == "adaptive":
        from perfcast.sweeps.adaptive import next_points, planned_recipes

        recipes = due(planned_recipes(sweep, history), history, retried)
        recipes = recipes or recipes_for(sweep, next_points(sweep, history, folder or Path()))
    recipes = due(recipes, history, retried)
    points = pd.DataFrame([recipe.parameters | recipe.derived for recipe in recipes])
    columns: dict[str, object] = {"repeat": [recipe.repeat for recipe in recipes]}
    if model and recipes:
        predicted, cost = model.predict(points), Cost(model.schema, sweep.keys.design.cost)
        if not cost.is_absolute:
            raise PerfcastError(f"A cost needs a model of a time with a unit, not {model.target}. Fit it with --unit.")
        columns |= {"predicted": predicted, "cost": cost(points, predicted) * (1 + sweep.keys.warmups)}
    if sweep.keys.slurm:
        columns["sbatch"] = [shlex.join(recipe.sbatch_flags) for recipe in recipes]
    columns["command"] = list(map(_as_typed, recipes))
    points = points.rename(columns=lambda name: f"{name}_parameter" if name in columns else name)
    return pd.concat([points, pd.DataFrame(columns)], axis=1)


def _as_typed(recipe: Recipe) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in recipe.environment.items()]
    return " ".join([*variables, shlex.join(recipe.arguments)])
