"""Files that releases wrote keep opening. `python tests/storage/test_stored.py` adds those of a new format version."""

import dataclasses
import enum
import json
import typing
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.methods.table import METHODS, make_estimator
from perfcast.storage.classes import CLASSES
from perfcast.storage.versions import FORMAT_VERSION, VERSIONS

FOLDER = Path(__file__).parent / "stored"
POINTS = {"ranks": [3, 64], "solver": "cg"}

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def answers(model):
    if isinstance(model, perfcast.History):
        jobs = {"user": ["ann", "bo", "new"], "job_name": "md_7", "nodes": [2, 4, 1], "time_limit": 36000}
        return {"band": [*model.predict(jobs), *model.limit(jobs)], "runs": len(unwrapped(model).past)}
    names = unwrapped(model).schema.names
    more = {"size": 4, "steps": 900} if "steps" in names else {"batch": 6} if "batch" in names else {}
    table = model.predict_table(POINTS | more)
    return {"band": table[["predicted", "low", "high"]].to_numpy().ravel().tolist(), "runs": len(model.runs)}


def stored(versions):
    files = sorted(FOLDER.glob(f"{versions}/*.perfcast"))
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}-{file.stem}")


@stored("v*")
def test_a_stored_model_predicts_what_it_did(file):
    model, expected = perfcast.load(file), json.loads((file.parent / "answers.json").read_text())[file.stem]
    is_history = isinstance(model, perfcast.History)  # its quantiles are found to 0.03%
    band = pytest.approx(expected["band"], rel=1e-3 if is_history else 1e-6)
    assert answers(model) == {"band": band, "runs": expected["runs"]}
    assert ("40 jobs" if is_history else "ranks") in str(model)


def test_the_current_version_has_a_file_for_every_method():
    assert {file.stem for file in (FOLDER / f"v{FORMAT_VERSION}").iterdir()} >= set(METHODS)


def tags_in(node):
    if isinstance(node, dict):
        return {node["class"], *tags_in(node["fields"])} if "class" in node else tags_in(list(node.values()))
    return set().union(*map(tags_in, node)) if isinstance(node, list) else set()


@pytest.mark.parametrize("version", VERSIONS)
def test_every_stored_class_has_a_fixture(version):
    files = (FOLDER / f"v{version}").glob("*.perfcast")
    manifests = [json.loads(zipfile.Path(file, "perfcast.json").read_text()) for file in files]
    assert {manifest["version"] for manifest in manifests} == {version}
    assert tags_in(manifests) == set(VERSIONS[version])


def test_the_current_version_stores_every_field_of_every_class():
    live = {tag: {field.name for field in dataclasses.fields(cls)} for tag, cls in CLASSES.items()}
    assert live == {tag: set(fields) for tag, fields in VERSIONS[FORMAT_VERSION].items()}


def test_every_member_of_an_enum_can_be_stored():
    for tag, cls in CLASSES.items():
        for field in [field for field in dataclasses.fields(cls) if isinstance(field.type, enum.EnumType)]:
            stored_names = typing.get_args(VERSIONS[FORMAT_VERSION][tag][field.name])
            assert {member.name.lower() for member in field.type} == set(stored_names)


def test_an_old_file_keeps_its_reasons():
    reasons = perfcast.describe(FOLDER / "v2/changed.perfcast").reasons
    assert reasons == {
        "time": "the target: called time",
        "ranks": "by its name",
        "solver": "its values name choices",
        "date": "dates",
    }


@stored("v[12]")
def test_an_old_file_saved_again_predicts_the_same(file, tmp_path):
    old = perfcast.load(file)
    old.save(tmp_path / "new.perfcast")
    assert answers(perfcast.load(tmp_path / "new.perfcast")) == answers(old)


def small_models():
    """On synthetic runs, with every kind of stored part among them."""
    from perfcast.api.model import public
    from perfcast.methods.table import Settings
    from perfcast.model.fitting import fit_dataset
    from perfcast.model.model import FitOptions
    from perfcast.runs.dataset import understand
    from perfcast.runs.table import Runs

    runs = pd.DataFrame([(p, solver) for p in range(1, 17) for solver in ("cg", "amg")], columns=["ranks", "solver"])
    law = 100 * np.ceil(runs["ranks"] / 4) / runs["ranks"] * np.where(runs["solver"] == "cg", 1, 2)
    runs["time"] = law * np.random.default_rng(0).lognormal(0, 0.01, len(runs))
    dataset, smaller = understand(Runs(runs)), {"n_estimators": 3, "width": 4}
    for method in METHODS:
        estimator = make_estimator(method, Settings.of(dataset.schema))
        own = {name: value for name, value in smaller.items() if name in estimator.get_params()}
        yield method, public(fit_dataset(dataset, FitOptions(method, hyperparameters=own)))
    few = runs[runs["ranks"].isin([1, 2, 4, 8])]
    yield "formula", perfcast.fit(runs, formula="a + b / ranks")
    yield "tied", perfcast.fit(few.assign(size=10 * few["ranks"]))
    yield (
        "named",
        perfcast.fit(
            few.assign(block=np.where(few["solver"] == "cg", 4, 8)), params="ranks,solver,block", method="law"
        ),
    )
    batched = few.assign(batch=few["ranks"] * np.where(few["solver"] == "cg", 1, 2))
    yield "confounded", perfcast.fit(batched, params="ranks,solver,batch")
    sized = few[few["solver"] == "cg"].merge(pd.DataFrame({"size": [1, 2, 2], "steps": [10, 10, 40]}), how="cross")
    sized = sized.assign(time=sized.eval("1 + time * size * steps / ranks"))
    yield "production", perfcast.fit(sized)
    yield "timed", perfcast.fit(sized.assign(time_startup_share=1 / sized["time"]))
    yield "memory", perfcast.fit(few.assign(max_rss=30 + 900 / few["ranks"]), "max_rss")
    node = perfcast.Machine(processor="EPYC 7742", processors=2, memory_per_node="256GiB", time_limit="24h")
    here = perfcast.fit(few.assign(**{"max_rss [MiB]": 30 + 900 / few["ranks"]}), machines=node)
    yield "anchored", perfcast.fit(few[:1].assign(time=40), source=here, machines="2x EPYC 9654")
    twice = pd.concat([runs, runs.assign(time=1.01 * runs["time"])])
    yield "repeats", perfcast.fit(twice.assign(time=twice["time"] * np.where(twice.index == 12, 5, 1)))
    days = [few.assign(date=f"2026-01-0{day}", time=few["time"] * (1 + day // 3)) for day in range(1, 5)]
    yield "changed", perfcast.fit(pd.concat(days), method="law")
    yield "from_version_1", perfcast.load(FOLDER / "v1/tied.perfcast")
    yield "from_version_2", perfcast.load(FOLDER / "v2/production.perfcast")
    yield "transfer", perfcast.fit(few[:6].assign(time=few["time"] / 3), source=few)
    profile = pd.concat([few.assign(region="main"), few.assign(region="main/solve", time=few["time"] / 2)])
    yield "regions", perfcast.fit(profile, by="region", method="law")
    jobs = pd.DataFrame(
        {"user": ["ann", "bo"] * 20, "job_name": "md_7", "nodes": [1, 2, 4, 8] * 10, "time_limit": 36000}
    )
    times = 9000 / jobs["nodes"] * np.random.default_rng(0).lognormal(0, 0.1, len(jobs))
    yield "history", perfcast.fit_history(jobs.assign(submit=20000 * jobs.index, time=times))


if __name__ == "__main__":
    folder = FOLDER / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True)  # never over those of a release
    models = dict(small_models())
    for name, model in models.items():
        model.save(folder / f"{name}.perfcast")
    (folder / "answers.json").write_text(json.dumps({name: answers(model) for name, model in models.items()}) + "\n")
