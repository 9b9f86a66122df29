import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

from perfcast import PerfcastError, PerfcastWarning
from perfcast.methods.polynomial.folds import PolynomialFolds, shuffled_folds, training_rows
from perfcast.methods.polynomial.hyppo import HyppoRegressor
from perfcast.methods.polynomial.normal_equations import solve_with_numpy, solve_with_torch
from perfcast.methods.polynomial.regressor import PolynomialRegressor
from perfcast.methods.polynomial.terms import choose_terms


def sample(rows=300, columns=2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, columns))
    return x, np.sin(3 * x[:, 0]) + x.prod(axis=1) + rng.normal(0, 0.05, rows)


def lstsq(x, y, queries, degree):
    features = PolynomialFeatures((0, degree))
    return features.fit_transform(queries) @ np.linalg.lstsq(features.fit_transform(x), y)[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [PolynomialRegressor(), HyppoRegressor()], ids=type)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize(("columns", "degree", "basis"), [(1, 13, "legendre"), (3, 5, "legendre"), (2, 3, "monomial")])
def test_agrees_with_lstsq(columns, degree, basis):
    (x, y), (queries, _) = sample(columns=columns), sample(20, columns, seed=1)
    fitted = PolynomialRegressor(degree, basis).fit(1e6 * x + 5, y)
    np.testing.assert_allclose(fitted.predict(1e6 * queries + 5), lstsq(x, y, queries, degree), atol=1e-7)


def test_finds_the_degree_of_a_cubic():
    x, _ = sample()
    assert PolynomialRegressor().fit(x, x[:, 0] ** 2 * x[:, 1]).degree_ == 3


def test_terms_are_exactly_those_that_the_points_tell_apart():
    size, level, category = (along.ravel() for along in np.meshgrid(range(6), range(3), range(3)))
    x = np.column_stack([size, 2 * size + 1, level, np.eye(3)[category], np.ones(len(size))])
    design = choose_terms(x, 4, 1000)(x)
    everything = PolynomialFeatures(4).fit_transform(x / x.max(axis=0))
    assert design.shape[1] == np.linalg.matrix_rank(design) == np.linalg.matrix_rank(everything)


def test_warns_of_ill_conditioned_monomials_and_of_too_few_points():
    x, y = sample()
    with pytest.warns(PerfcastWarning, match="ill-conditioned at degree 12"):
        PolynomialRegressor(12, "monomial").fit(x, y)
    with pytest.warns(PerfcastWarning, match="so degree 3 was fitted"):
        PolynomialRegressor(9).fit(x[:12], y[:12])


@pytest.mark.parametrize(
    "estimator", [PolynomialRegressor(0), PolynomialRegressor(basis="x"), HyppoRegressor(0), HyppoRegressor(5, -1)]
)
def test_bad_settings(estimator):
    with pytest.raises(PerfcastError):
        estimator.fit(*sample())


def test_fold_errors_agree_with_refitting():
    x, y = sample(203)
    folds = shuffled_folds(len(y), np.random.default_rng(0))
    quick = PolynomialFolds(choose_terms(x, 3, 100), x, y, folds, solve_with_numpy)

    def refitted(held_out, share, degree):
        rows, fold = training_rows(folds, held_out, share), folds[held_out]
        assert not set(rows) & set(fold)
        return np.mean((lstsq(x[rows], y[rows], x[fold], degree) - y[fold]) ** 2)

    by_degree = [[refitted(fold, 9, degree) for degree in (1, 2, 3)] for fold in range(10)]
    by_share = [[refitted(fold, share, 3) for share in (0.9, 2.5, 9)] for fold in range(10)]
    np.testing.assert_allclose(quick.errors_by_degree([1, 2, 3]), by_degree, rtol=1e-6)
    np.testing.assert_allclose(quick.errors_by_share([0.9, 2.5, 9]), by_share, rtol=1e-6)


def test_torch_on_the_cpu_agrees_with_numpy():
    pytest.importorskip("torch")
    x, y = sample(1000)
    terms, folds = choose_terms(x, 13, 200), shuffled_folds(len(y), np.random.default_rng(0))
    solvers = solve_with_numpy, lambda grams, moments: solve_with_torch(grams, moments, "cpu")
    errors = [PolynomialFolds(terms, x, y, folds, solve).errors_by_degree(range(1, 14)) for solve in solvers]
    np.testing.assert_allclose(*errors, rtol=1e-8)
    for solve in solvers:
        np.testing.assert_allclose(solve(np.ones((1, 2, 2)), np.ones((1, 2))), [[0.5, 0.5]])


def test_hyppo_agrees_with_explicit_leave_one_out():
    (x, y), (queries, _) = sample(), sample(12, seed=1)
    expected, chosen = [], set()
    for query in queries:
        near = np.argsort(np.linalg.norm((x - query) / np.ptp(x, axis=0), axis=1))[:20]
        errors = [
            sum((lstsq(x[near[near != i]], y[near[near != i]], x[[i]], degree)[0] - y[i]) ** 2 for i in near)
            for degree in range(4)
        ]
        chosen.add(degree := int(np.argmin(errors)))
        expected.append(lstsq(x[near], y[near], query[None], degree)[0])
    assert len(chosen) > 1
    np.testing.assert_allclose(HyppoRegressor().fit(x, y).predict(queries), expected, atol=1e-6)


def test_hyppo_keeps_a_cliff_local():
    (x, _), (queries, _) = sample(600), sample(200, seed=1)
    y, truth = (points[:, 1] ** 2 + 5 * (points[:, 0] > 0) for points in (x, queries))
    local, whole = (np.abs(e.fit(x, y).predict(queries) - truth) for e in (HyppoRegressor(), PolynomialRegressor()))
    assert np.median(local) < 1e-6 < 0.05 < np.median(whole)
