"""Files that releases wrote keep opening. `python tests/model/test_stored.py` adds those of a new format version."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.methods.table import METHODS, make_estimator
from perfcast.storage.file import FORMAT_VERSION

FOLDER = Path(__file__).parent / "stored"
POINTS = {"ranks": [3, 64], "solver": "cg"}

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def answers(model):
    table = model.predict_table(POINTS)
    return {"band": table[["predicted", "low", "high"]].to_numpy().ravel().tolist(), "runs": len(model.runs)}


@pytest.mark.parametrize(
    "file", sorted(FOLDER.glob("*/*.perfcast")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_a_stored_model_predicts_what_it_did(file):
    model, expected = perfcast.load(file), json.loads((file.parent / "answers.json").read_text())[file.stem]
    assert answers(model) == {"band": pytest.approx(expected["band"], rel=1e-6), "runs": expected["runs"]}
    assert "ranks" in str(model)


def test_the_current_version_has_a_file_for_every_method():
    assert {file.stem for file in (FOLDER / f"v{FORMAT_VERSION}").iterdir()} >= set(METHODS)


def small_models():
    """On synthetic runs, with every kind of stored part among them."""
    from perfcast.methods.table import Settings
    from perfcast.model.fitting import fit_estimator
    from perfcast.runs.dataset import understand

    runs = pd.DataFrame([(p, solver) for p in range(1, 17) for solver in ("cg", "amg")], columns=["ranks", "solver"])
    law = 100 * np.ceil(runs["ranks"] / 4) / runs["ranks"] * np.where(runs["solver"] == "cg", 1, 2)
    runs["time"] = law * np.random.default_rng(0).lognormal(0, 0.01, len(runs))
    dataset, smaller = understand(runs), {"n_estimators": 3, "width": 4}
    for method in METHODS:
        estimator = make_estimator(method, Settings.of(dataset.schema))
        estimator.set_params(**{name: value for name, value in smaller.items() if name in estimator.get_params()})
        yield method, fit_estimator(dataset, method, estimator, 0)
    few = runs[runs["ranks"].isin([1, 2, 4, 8])]
    yield "formula", perfcast.fit(runs, formula="a + b / ranks")
    yield "tied", perfcast.fit(few.assign(size=10 * few["ranks"]))
    yield "transfer", perfcast.fit(few[:6].assign(time=few["time"] / 3), source=few)
    profile = pd.concat([few.assign(region="main"), few.assign(region="main/solve", time=few["time"] / 2)])
    yield "regions", perfcast.fit(profile, by="region", method="law")


if __name__ == "__main__":
    folder = FOLDER / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True)  # never over those of a release
    models = dict(small_models())
    for name, model in models.items():
        model.save(folder / f"{name}.perfcast")
    (folder / "answers.json").write_text(json.dumps({name: answers(model) for name, model in models.items()}) + "\n")
