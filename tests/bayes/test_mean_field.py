import numpy as np
import pytest
from dense import blur_matrix, filter_matrix, zero_sum_filters
from scipy import optimize, special

from unblur.bayes import mean_field
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import Prior
from unblur.core.observation import Blur

BLUR = Blur.uniform(np.array([[0.5, 0.2, 0], [0.1, 0, 0.2]]))
FRAME = np.random.default_rng(0).normal(0, 0.1, (9, 10)) + (np.arange(10) > 4)
SCENE = (10, 12)
FILTERS = zero_sum_filters(np.random.default_rng(1), 3, 3, 3)
PRIOR = Prior(FILTERS, [[0.3, 0.7]] * 3, [1, 20], tempering=1.5, spread=0.6, ridge=0.01)
K, F = blur_matrix(BLUR, SCENE), filter_matrix(FILTERS, SCENE)


@pytest.fixture(autouse=True)
def _to_the_fixed_point(monkeypatch):
    monkeypatch.setattr(mean_field, "_TOLERANCE", 1e-4)
    monkeypatch.setattr(mean_field, "_ROUNDS", 80)
    monkeypatch.setattr(mean_field, "_NOISE_ROUNDS", 80)
    monkeypatch.setattr(mean_field, "_M_STEPS", 60)


def dense_mean_field(precision, spread):
    """Equations 5.6 to 5.9, as printed."""
    mean, variance = np.zeros(K.shape[1]), np.full(K.shape[1], 1e-3)
    heights = np.log(PRIOR.mixtures[0] * np.sqrt(PRIOR.precisions))
    for _ in range(80):
        squares = (F @ mean) ** 2 + F**2 @ variance
        q = special.softmax(heights - np.outer(squares, PRIOR.precisions) / 2, axis=1)
        a = precision * K.T @ K + F.T * (q @ PRIOR.precisions) @ F + 0.01 * np.eye(len(mean))
        mean, variance = np.linalg.solve(a, precision * K.T @ FRAME.ravel()), spread / np.diag(a)
    return mean, variance


def test_the_fit_is_the_fixed_point_of_the_dense_equations():
    fit = mean_field.fit(Posterior(FRAME, np.ones_like(FRAME), BLUR, PRIOR), 0.1)
    assert fit.converged
    np.testing.assert_allclose(fit.mean.ravel(), dense_mean_field(1.5 / 0.1**2, 0.6)[0], atol=2e-3)


def test_the_noise_is_the_fixed_point_of_the_printed_m_step():
    def m_step(noise):
        mean, variance = dense_mean_field(noise**-2, 1)
        return np.sqrt(np.mean((FRAME.ravel() - K @ mean) ** 2 + K**2 @ variance))

    expected = optimize.brentq(lambda noise: m_step(noise) - noise, 0.06, 1, xtol=1e-5)
    found = mean_field.find_noise(
        Posterior(FRAME, np.ones_like(FRAME), BLUR, PRIOR), 1.3 * expected
    )
    assert found == pytest.approx(expected, rel=5e-3)
