"""The steps of Bogale et al.: choose the degree, then the sample count, and do the same for kNN."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from perfcast.methods.common.devices import Device
from perfcast.methods.common.encoding import OneHot
from perfcast.methods.polynomial.folds import ROUND_OFF, fewest_training_rows, simplest_best
from perfcast.methods.polynomial.form import Terms
from perfcast.methods.polynomial.normal_equations import ILL_CONDITIONED, condition_number, monomial_caution, solver_for
from perfcast.methods.polynomial.regressor import MOST_TERMS, check_whole
from perfcast.methods.polynomial.terms import choose_terms
from perfcast.runs.dataset import Dataset
from perfcast.runs.selection import Names
from perfcast.studies.plateau import find_plateau
from perfcast.studies.surrogate.ensemble import Ensemble, count_shuffles
from perfcast.studies.surrogate.result import SurrogateResult
from perfcast.studies.surrogate.surfaces import choose_axes
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Notify, Progress
from perfcast.support.options import check_seed, option

MODELS = 100  # the paper's
MOST_NEIGHBORS = 15  # the paper's best k is 3
STAGES = 4  # degree and k, then the sample count of each
SCORES = ["mse", "mse_std", "r2", "r2_std"]


@dataclass(frozen=True)
class SurrogateOptions:
    """`perfcast.surrogate` describes them."""

    max_degree: int
    basis: str
    models: int
    seed: int
    device: str
    axes: Names | None

    def __post_init__(self) -> None:
        check_whole("The highest degree", self.max_degree, lowest=1)
        check_whole("The number of models", self.models, lowest=2)
        check_seed(self.seed)


def study_surrogate(
    dataset: Dataset, options: SurrogateOptions, progress: Progress | None, notify: Notify
) -> SurrogateResult:
    models, seed, device = int(options.models), int(options.seed), Device(options.device)
    axes = choose_axes(dataset.schema, options.axes)
    dataset.check_fittable()
    points, y = dataset.repeats.points, dataset.repeats.values
    x = OneHot.of(points, dataset.schema.category_columns)(points)
    training, variance = fewest_training_rows(len(y)), float(y.var())
    terms = choose_terms(x, options.max_degree, min(MOST_TERMS, training), options.basis)
    _check_enough(dataset, terms, training)

    done, total = count(1), STAGES * count_shuffles(len(y), models)
    ensemble = Ensemble(
        x, y, models, seed, solver_for(device), lambda: progress(next(done), total) if progress else None
    )
    degrees = _degree_table(ensemble, terms, notify)
    degree = 1 + simplest_best(degrees["mse"].to_numpy(), variance)
    neighbors = _scores(ensemble.neighbors_by_k(min(MOST_NEIGHBORS, training)), variance)
    neighbors.insert(0, "k", neighbors.index + 1)
    k = 1 + simplest_best(neighbors["mse"].to_numpy(), variance)

    for_sbm, for_knn = ensemble.sample_counts(terms.count(degree)), ensemble.sample_counts(k)
    sbm_curve = _curve("sbm", for_sbm, ensemble.polynomials_by_share(terms.up_to(degree), list(for_sbm)), variance)
    knn_curve = _curve("knn", for_knn, ensemble.neighbors_by_share(k, list(for_knn)), variance)
    sbm, knn = _at_plateau(sbm_curve, variance), _at_plateau(knn_curve, variance)
    comparison = pd.DataFrame([{"method": "sbm", "degree": degree, "k": None} | sbm, {"k": k} | knn], dtype=object)

    notify(device.notes)
    return SurrogateResult(
        degree=degree,
        samples=sbm["samples"],
        mse=sbm["mse"],
        r2=sbm["r2"],
        flattened=sbm["flattened"],
        basis=options.basis,
        models=models,
        seed=seed,
        device=device.name,
        asked_device=options.device,
        degrees=degrees,
        left_out=dict.fromkeys(range(terms.degree + 1, options.max_degree + 1), _why_no_higher(training)),
        comparison=comparison.astype({"samples": int, "flattened": bool, **dict.fromkeys(SCORES, float)}),
        neighbors=neighbors,
        curves=pd.concat([sbm_curve, knn_curve], ignore_index=True),
        dataset=dataset,
        terms=terms,
        axes=axes,
    )


def _check_enough(dataset: Dataset, terms: Terms, training: int) -> None:
    if not np.ptp(dataset.repeats.values):
        raise PerfcastError(
            f"{dataset.origin}: {dataset.schema.target} is the same in every configuration, so there is no surface "
            f"to fit. Name another column with {option('target')}."
        )
    if terms.count(1) > training:
        raise PerfcastError(
            f"{dataset.origin}: degree 1 already has {terms.count(1)} terms, and a fold leaves {training} "
            f"configurations to train on. Measure more, or keep fewer parameters with {option('params')}."
        )


def _why_no_higher(training: int) -> str:
    """One of these limits always applies, since the full polynomial has a term for every configuration."""
    if training <= MOST_TERMS:
        return f"more terms than the {training:,} configurations that a fold leaves to train on"
    return f"more terms than the limit of {MOST_TERMS}"


def _degree_table(ensemble: Ensemble, terms: Terms, notify: Notify) -> pd.DataFrame:
    degrees = range(1, terms.degree + 1)
    sizes = [terms.count(degree) for degree in degrees]
    design = terms(ensemble.x)
    gram = design.T @ design
    conditions = np.array([condition_number(gram[:size, :size]) for size in sizes])
    if terms.basis == "monomial" and (poor := np.flatnonzero(conditions > ILL_CONDITIONED)).size:
        notify([monomial_caution(degrees[poor[0]], conditions[poor[0]])])
    scores = _scores(ensemble.polynomials_by_degree(terms), float(ensemble.y.var()))
    return pd.DataFrame({"degree": degrees, "terms": sizes}).join(scores).assign(condition=conditions)


def _scores(errors: Floats, variance: float) -> pd.DataFrame:
    """R² is against the variance of all configurations, because a fold may hold only one or two."""
    mean, spread = errors.mean(axis=0), (errors / variance).std(axis=0, ddof=1)
    return pd.DataFrame(dict(zip(SCORES, [mean, spread * variance, 1 - mean / variance, spread], strict=True)))


def _curve(method: str, counts: dict[float, int], errors: Floats, variance: float) -> pd.DataFrame:
    curve = pd.DataFrame({"method": method, "samples": list(counts.values())}).join(_scores(errors, variance))
    return curve.assign(slope=curve["mse"].diff(-1) / curve["samples"].diff(-1))


def _at_plateau(curve: pd.DataFrame, variance: float) -> dict[str, Any]:
    plateau = find_plateau(curve["samples"], curve["mse"], ROUND_OFF * variance)
    row = curve.loc[curve["samples"] == plateau.samples, ["method", "samples", *SCORES]].to_dict("records")[0]
    verdict = {"flattened": plateau.reached, "first_rise": plateau.first_rise}
    return {str(name): value for name, value in row.items()} | verdict
