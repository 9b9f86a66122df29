"""The search for a law, on synthetic tables."""

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.utils.estimator_checks import check_estimator

from perfcast.methods.law.coefficients import nonnegative
from perfcast.methods.law.regressor import LawRegressor
from perfcast.methods.law.search import find_law

RANKS = 2.0 ** np.arange(8)
GRID = np.array([(ranks, size) for ranks in (1, 4, 16, 64, 256) for size in (1e6, 2e6, 4e6, 8e6, 16e6)])
CURVES = {
    "strong": lambda p: 2 + 100 / p,
    "turning": lambda p: 1 + 300 / p + 0.05 * p,
    "logarithmic": lambda p: 5 + 2 * np.log2(p),
    "linear": lambda p: 3 + 0.2 * p,
}


def noisy(values, seed=0, noise=0.005):
    return values * np.random.default_rng(seed).lognormal(0, noise, len(values))


def time_on(grid):
    return 0.8 + 3.1e-6 * grid[:, 1] / grid[:, 0] + 0.02 * np.log2(grid[:, 0])


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("power", [1, -1])
def test_predicts_a_time_or_a_rate_at_eight_times_the_ranks(name, power):
    for seed in range(25):
        law, _ = find_law(RANKS[:, None], noisy(CURVES[name](RANKS), seed) ** power, rate=power < 0)
        assert law(np.array([[1024.0]]))[0] == pytest.approx(CURVES[name](1024) ** power, rel=0.1)


@pytest.mark.parametrize("outlier", [1, 3])
def test_recovers_a_law_in_two_parameters_even_with_an_outlier(outlier):
    y = noisy(time_on(GRID))
    y[12] *= outlier
    law, _ = find_law(GRID, y)
    assert law.exponents.tolist() == [[0, 0], [-1, 1], [0, 0]]
    assert law.logs.tolist() == [[0, 0], [0, 0], [1, 0]]
    np.testing.assert_allclose(law.coefficients, [0.8, 3.1e-6, 0.02], rtol=0.1)


@pytest.mark.parametrize("shape", [(600, 8), (5000, 64)])
def test_finds_the_few_parameters_that_matter(shape):
    x = 2.0 ** np.random.default_rng(0).integers(0, 8, shape)
    y = 3 + 0.1 * x[:, 0] * x[:, 1] * x[:, 2] / x[:, 3] + 0.5 * x[:, 4] * np.log2(x[:, 3])
    law, held_out = find_law(x, noisy(y, noise=0.03))
    assert np.median(np.abs(law(x) / y - 1)) < 0.01
    assert 0.015 < np.median(np.abs(held_out / noisy(y, noise=0.03) - 1)) < 0.03


def test_invents_no_trend_in_noise():
    laws = [find_law(GRID, noisy(np.full(25, 7.0), seed, 0.05))[0] for seed in range(20)]
    assert sum(law.exponents.any() or law.logs.any() for law in laws) <= 1


@pytest.mark.parametrize(("serial", "columns"), [([2, 4, 6], 1), ([20, 1, 6], 2)])
def test_categories_get_a_multiplier_or_coefficients_of_their_own(serial, columns):
    x = np.array([(ranks, level, idle) for ranks in RANKS for level in range(3) for idle in range(2)])
    level = x[:, 1].astype(int)
    y = np.take(serial, level) + 100 * (level + 1) / x[:, 0]
    law, _ = find_law(x, noisy(y), categorical=(1, 2))
    assert [(m.column, m.values.shape) for m in law.multipliers] == [(1, (3, columns))]
    np.testing.assert_allclose(law(x), y, rtol=0.01)


def test_a_parameter_may_be_zero():
    steps = np.arange(8.0)[:, None]
    for curve in (lambda n: 0.1 + 5 * n, lambda n: 1 + 9 / (n + 1)):
        np.testing.assert_allclose(find_law(steps, curve(steps[:, 0]))[0](steps * 3), curve(steps[:, 0] * 3), rtol=1e-3)


def test_neither_the_order_of_rows_nor_units_matter():
    y, order = noisy(time_on(GRID)), np.random.default_rng(0).permutation(25)
    law, held_out = find_law(GRID, y)
    other, other_held_out = find_law(GRID[order] * [1, 1e-9], y[order] * 1e6)
    np.testing.assert_allclose(other(GRID * [4, 1e-9]), 1e6 * law(GRID * [4, 1]), rtol=1e-6)
    np.testing.assert_allclose(other_held_out, 1e6 * held_out[order], rtol=1e-6)


def test_held_out_values_match_refitting_without_each_point():
    y = noisy(CURVES["strong"](RANKS), noise=0.01)
    design = np.column_stack([1 / y, 1 / RANKS / y])
    refitted = [y[n] * design[n] @ nnls(np.delete(design, n, axis=0), np.ones(7))[0] for n in range(8)]
    np.testing.assert_allclose(find_law(RANKS[:, None], y)[1], refitted, rtol=0.003)


def test_a_negative_term_is_dropped_as_scipy_drops_it():
    design, goal = np.column_stack([np.ones(8), RANKS, 1 / RANKS]), 2 + 100 / RANKS - 0.01 * RANKS
    np.testing.assert_allclose(nonnegative(design.T @ design, design.T @ goal)[0], nnls(design, goal)[0], atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(150))
def test_any_finite_table_has_a_finite_law(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([1, 2, 3, 5, 30])
    kinds = [
        np.zeros(rows),
        np.full(rows, 4.0),
        np.arange(rows, dtype=float),
        rng.normal(size=rows),
        -rng.lognormal(size=rows),
        rng.integers(0, 3, rows).astype(float),
        10 ** rng.uniform(-9, 12, rows),
        10 ** rng.uniform(-90, 90, rows),
    ]
    x = np.column_stack([kinds[kind] for kind in rng.integers(len(kinds), size=rng.integers(1, 6))])
    y = kinds[rng.integers(len(kinds))]
    law, held_out = find_law(x, y, categorical=(0,) if seed % 3 == 0 else (), rate=seed % 2 == 0)
    predicted = law(np.vstack([x, 10 * x, 0 * x]))
    assert np.isfinite(predicted).all()
    assert predicted.min() >= min(y.min(), 0)
    assert not np.isinf(held_out).any()


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks():
    check_estimator(LawRegressor())
