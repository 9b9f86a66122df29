"""What is said about a law, on synthetic runs."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from understanding import understand

import perfcast
from perfcast.methods.law.search import find_law
from perfcast.methods.law.text import law_text
from perfcast.model.law import largest_terms, law_facts, law_lines
from perfcast.runs.expressions import Expression

RANKS = pd.DataFrame({"ranks": 2 ** np.arange(8)})
GRID = RANKS.merge(pd.DataFrame({"size": [1e6, 2e6, 4e6, 8e6, 16e6]}), how="cross")


def found(runs, **target):
    dataset = understand(runs.assign(**target))
    schema, repeats = dataset.schema, dataset.repeats
    return find_law(repeats.points, repeats.values, schema.category_columns, schema.metric.higher_is_better)[0], dataset


def said(law, dataset, medape=1.0):
    conclusions = largest_terms(law, dataset) if medape < 25 else []
    return "\n".join([*(text for _, text in law_lines(law, medape, dataset.schema)), *conclusions])


@pytest.mark.parametrize(
    ("runs", "target", "text"),
    [
        (GRID, "time", "0.8 + 3.1e-6·size/ranks + 0.02·log2(ranks)"),
        (GRID, "time", "5/sqrt(ranks) + 0.002·size^(2/3)"),
        (RANKS, "fom", "1/(0.5 + 40/ranks)"),
        (pd.DataFrame({"halo": range(9)}), "time", "1 + 9/(halo + 1)"),
        (pd.DataFrame({"tolerance": 0.25 * 2.0 ** np.arange(8)}), "time", "3 + 2·log2(tolerance/0.25)"),
    ],
)
def test_prints_the_law_that_made_the_runs(runs, target, text):
    law, dataset = found(runs, **{target: Expression(text.replace("·", "*"))(dict(runs.items()))})
    assert law_text(law, dataset.schema) == f"{target} ≈ {text}"


@pytest.mark.parametrize(("target", "power"), [("time", 1), ("fom", -1)])
def test_says_which_term_leads_and_where_ranks_stop_paying(target, power):
    law, dataset = found(RANKS, **{target: (300 / RANKS["ranks"] + 0.05 * RANKS["ranks"]) ** power})
    # (300/p + 0.05p) / (150/p + 0.1p) = 1.2 at p = 41.4, and the least is at sqrt(6000) = 77.5.
    model = perfcast.fit(dataset.runs, method="law")
    assert re.search(r"less than 1.2 times faster from about 4[234]; fastest near [78]\d", str(model))
    assert "1/ranks up to ranks=64, then ranks" in said(law, dataset)
    facts = json.loads(json.dumps(law_facts(law, 1.0, dataset), allow_nan=False))
    assert model.to_dict()["scaling"][0]["fastest_at"] == pytest.approx(77.5, rel=0.05)
    assert [term["coefficient"] for term in facts["terms"]] == pytest.approx([300, 0.05], rel=1e-3)


def test_names_the_values_of_the_other_parameters():
    assert "(at size=4000000)" in said(*found(GRID, time=1 + 1e-5 * GRID["size"] / GRID["ranks"]))


@pytest.mark.parametrize("medape", [40.0, np.nan])
def test_concludes_nothing_from_a_poor_law(medape):
    law, dataset = found(RANKS, time=2 + 100 / RANKS["ranks"])
    assert "rely on" in said(law, dataset, medape)
    assert not law_facts(law, medape, dataset)["reliable"]


def test_lists_each_level_of_a_category():
    runs = RANKS.merge(pd.DataFrame({"solver": ["cg", "gmres"]}), how="cross")
    text = said(*found(runs, time=np.where(runs["solver"] == "cg", 2, 9) + 100 / runs["ranks"]))
    assert "time ≈ a + b/ranks, with a, b by solver\nsolver=cg: 2 + 100/ranks\nsolver=gmres: 9 + 100/ranks" in text
    text = said(*found(runs, time=np.where(runs["solver"] == "cg", 0.5, 2) * (2 + 100 / runs["ranks"])))
    assert "time ≈ k[solver]·(2 + 100/ranks)\nk[solver] = 0.5 for cg, 2 for gmres" in text


@pytest.mark.parametrize(
    ("choice", "text"),
    [
        ({}, "time ≈ 2 + 100/ranks"),
        ({"method": "law"}, "time ≈ 2 + 100/ranks"),
        ({"formula": "s + w/ranks"}, "time ≈ s + w/ranks, with s = 2, w = 100"),
    ],
)
def test_a_saved_model_keeps_its_law(choice, text, tmp_path):
    perfcast.fit(RANKS.assign(time=2 + 100 / RANKS["ranks"]), **choice).save(tmp_path / "m.perfcast")
    model = perfcast.load(tmp_path / "m.perfcast")
    assert model.law == text
    assert model.to_dict()["scaling"][0]["stops_at"] == pytest.approx(100, rel=0.2)


def test_a_formula_and_a_method_exclude_each_other():
    with pytest.raises(perfcast.PerfcastError, match="method= and formula="):
        perfcast.fit(RANKS.assign(time=100 / RANKS["ranks"]), method="xgb", formula="w/ranks")
