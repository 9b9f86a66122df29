import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process.kernels import Matern

from perfcast.methods.auto.process.evidence import Evidence
from perfcast.methods.auto.process.fitting import condition
from perfcast.methods.auto.process.form import matern
from perfcast.methods.common.features import Axis, Features
from perfcast.methods.common.sample import Sample


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(1, 17, 30), rng.uniform(-1, 1, 30), rng.integers(3, size=30)]).astype(float)
    sample = Sample(x, np.log(x[:, 0]) * x[:, 1] + x[:, 2] + rng.normal(0, 0.1, 30), rng.uniform(0, 0.01, 30))
    features = Features([Axis.of(values, category=place == 2) for place, values in enumerate(x.T)])
    return sample, Evidence(features, x, sample.y, sample.y.std())


def test_matern_agrees_with_scikit_learn():
    a, b = np.random.default_rng(0).normal(size=(2, 6, 3))
    lengths = np.array([0.5, 1, 3])
    stretch = np.sqrt(3) / lengths
    np.testing.assert_allclose(matern(a * stretch, b * stretch)[0], Matern(lengths, nu=1.5)(a, b))


def test_gradient_agrees_with_finite_differences(problem):
    sample, evidence = problem
    theta = evidence.prior + np.random.default_rng(1).normal(0, 0.5, len(evidence.prior))
    numeric = approx_fprime(theta, lambda theta: evidence.cost(theta, sample.variance)[0], 1e-6)
    np.testing.assert_allclose(evidence.cost(theta, sample.variance)[1], numeric, atol=1e-3)


def test_closed_form_validation_agrees_with_refitting(problem):
    sample, evidence = problem
    kernel, noise = evidence.kernel(evidence.prior)
    fit = condition(kernel, noise, sample)
    without = condition(kernel, noise, sample[np.arange(1, 30)]).process
    assert without(sample.x[:1])[0] == pytest.approx(fit.held_out[0], abs=2e-3)
    assert without.variance(sample.x[:1])[0] + noise == pytest.approx(fit.held_out_variance[0])
