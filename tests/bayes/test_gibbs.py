"""The sampler against posteriors that are small enough to sum exactly."""

import numpy as np
import pytest
from dense import blur_matrix, exact_posterior, prior_components
from scipy import special, stats

from unblur.bayes import gibbs
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import Prior
from unblur.bayes.sampler import NoisePrior, draw_noise, draw_scene
from unblur.core.observation import NO_BLUR, Blur

PRIOR = Prior(
    filters=[[[-1, 1], [0, 0]], [[-1, 0.3], [1, -0.3]]],
    mixtures=[[0.4, 0.6], [0.7, 0.3]],
    precisions=[0.5, 12],
    ridge=0.3,
)
NOISE_PRIOR = NoisePrior(shape=4, rate=1)
SCENE = (2, 3)
UNIFORM = Blur.uniform(np.array([[0.7, 0.3]]))
SHARES = np.array([[0.0, 0.5], [0.2, 1.0]])
VARYING = Blur(np.array([[[0.9, 0.1]], [[0.3, 0.7]]]), np.stack([SHARES, 1 - SHARES]))
FRAME = np.array([[0.2, 1.6, 1.4], [-0.1, 0.3, 2.0]])
WEIGHTS = np.array([[1.0, 2.0, 1.0], [0.0, 1.0, 0.5]])


@pytest.mark.parametrize(
    ("blur", "known"),
    [(NO_BLUR, False), (UNIFORM, True), (VARYING, False)],
    ids=["denoising", "known-noise", "varying"],
)
def test_chains_find_the_exact_posterior_within_monte_carlo_error(blur, known):
    width = SCENE[1] + 1 - blur.kernels.shape[2]
    frame, weights = FRAME[:, :width], WEIGHTS[:, :width]
    noises = np.array([0.4]) if known else np.geomspace(0.1, 5, 200)
    # On a grid that is even in log σ, a precision's mass is its density times itself.
    masses = stats.gamma.logpdf(noises**-2, NOISE_PRIOR.shape, scale=1 / NOISE_PRIOR.rate)
    mean, variance, noise = exact_posterior(
        PRIOR, blur, frame, weights, noises, masses - 2 * np.log(noises)
    )
    posterior, found = Posterior(frame, weights, blur, PRIOR), []
    for seed in range(20):
        chain = gibbs.Chain(
            posterior, posterior.first_guess(), 0.4, None if known else NOISE_PRIOR, seed
        )
        chain.run(10, record=False)
        chain.run(120, record=True)
        found.append(
            np.r_[chain.mean().ravel(), chain.mean_square_from(mean).ravel(), chain.mean_noise()]
        )
    errors = stats.sem(found)
    assert errors[:6].max() < 0.04
    exact = np.r_[mean.ravel(), variance.ravel(), noise]
    assert (np.abs(np.mean(found, 0) - exact) <= 4 * errors + 1e-6).all()


def geweke_scores(noise_prior_of_the_sampler):
    """Geweke (2004): alternating sweeps with fresh data must leave the joint prior invariant."""
    rng = np.random.default_rng(0)
    heights, matrices = prior_components(PRIOR, SCENE)
    odds = special.softmax(heights - 0.5 * np.linalg.slogdet(matrices)[1])
    roots, k = np.linalg.cholesky(np.linalg.inv(matrices)), blur_matrix(UNIFORM, SCENE)

    def from_the_prior():
        scene = roots[rng.choice(len(odds), p=odds)] @ rng.standard_normal(6)
        return scene.reshape(SCENE), (rng.gamma(NOISE_PRIOR.shape) / NOISE_PRIOR.rate) ** -0.5

    def traits(scene, noise):
        steps = np.abs(np.r_[np.diff(scene)[0], np.diff(scene, axis=0)[0, :2]])
        return np.r_[steps, steps < 0.3, np.abs(scene).mean(), np.log(noise), noise * steps[0]]

    independent, chained = [traits(*from_the_prior()) for _ in range(5000)], []
    for _ in range(100):
        (scene, noise), visited = from_the_prior(), []
        for _ in range(20):
            frame = (k @ scene.ravel() + noise * rng.standard_normal(4)).reshape(2, 2)
            posterior = Posterior(frame, np.ones((2, 2)), UNIFORM, PRIOR)
            scene = draw_scene(posterior, scene, noise, rng).scene
            noise = draw_noise(posterior, scene, noise_prior_of_the_sampler, rng)[0]
            visited.append(traits(scene, noise))
        chained.append(np.mean(visited, 0))
    return stats.ttest_ind(independent, chained, equal_var=False).statistic


def test_gewekes_joint_distribution_test_passes():
    assert np.abs(geweke_scores(NOISE_PRIOR)).max() < 3.5


def test_gewekes_test_notices_a_gamma_shape_that_is_off_by_one():
    assert np.abs(geweke_scores(NOISE_PRIOR._replace(shape=5))).max() > 3.5


def gaussian_problem():
    """With one scale the posterior is Gaussian, so a larger one can be solved exactly."""
    prior = Prior(PRIOR.filters, [[1], [1]], [30], ridge=0.1)
    frame = np.random.default_rng(0).random((12, 14))
    exact = exact_posterior(prior, UNIFORM, frame, np.ones_like(frame), np.array([0.2]), 0)
    return Posterior(frame, np.ones_like(frame), UNIFORM, prior), *exact[:2]


def test_the_summary_has_the_mean_the_variance_and_samples():
    posterior, mean, variance = gaussian_problem()
    summary = gibbs.summarize(posterior, 0.2, None, np.random.default_rng(0), samples=15)
    assert summary.converged
    # Rao-Blackwellization leaves less error than the mean of these few samples would have.
    assert np.sqrt(np.mean((summary.mean - mean) ** 2 / variance)) < 0.1
    assert np.mean(summary.variance / variance) == pytest.approx(1, abs=0.07)
    assert len(summary.samples) == 15
    assert np.mean((summary.samples - mean) ** 2 / variance) == pytest.approx(1, abs=0.12)


def test_chains_that_never_agree_say_so(monkeypatch):
    monkeypatch.setattr(gibbs, "_MOST_SWEEPS", 20)
    monkeypatch.setattr(gibbs, "_AGREED", 1.0)
    assert not gibbs.summarize(gaussian_problem()[0], 0.2, None, np.random.default_rng(0)).converged


def test_only_chains_that_stop_gaining_near_the_goal_have_stalled():
    looks = np.arange(1, 41)
    assert gibbs.has_stalled(1.022 + 0.01 / looks)
    assert not gibbs.has_stalled(1 + 1 / looks)
    assert not gibbs.has_stalled(1.2 + 0.01 / looks)
    assert not gibbs.has_stalled([1.022] * 5)
