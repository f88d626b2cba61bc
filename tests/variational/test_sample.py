from dataclasses import asdict

import numpy as np
import pytest

from unblur import variational
from unblur.core import threads
from unblur.variational.elements import DISCRETIZATIONS
from unblur.variational.field import Model


def test_moments_are_those_of_quadrature():
    observed, weight, temperature = np.array([[0.0, 2.0]]), 1.5, 0.8
    options = asdict(Model("linear", "tv", True))
    a, b = np.meshgrid(*[np.linspace(-7, 9, 801)] * 2, indexing="ij")
    misfit = (a**2 + a * (b - 2) + (b - 2) ** 2) / 3
    density = np.exp(-(misfit + weight * np.abs(a - b)) / temperature)
    mean = [np.average(pixel, weights=density) for pixel in (a, b)]
    variance = [np.average(p**2, weights=density) - m**2 for p, m in zip((a, b), mean, strict=True)]
    drawn = variational.sample(
        observed, weight, temperature=temperature, sweeps=30_000, rng=0, **options
    )
    np.testing.assert_allclose(drawn.mean[0], mean, atol=0.05)
    np.testing.assert_allclose(drawn.variance[0], variance, rtol=0.08)


@pytest.mark.parametrize("discretization", DISCRETIZATIONS)
@pytest.mark.parametrize("penalty", ["tv", "lorentzian"])
def test_each_pixel_holds_its_share_of_heat(discretization, penalty):
    # Integrating by parts gives E[(x − c)·∇E] = pixels·T for any smooth energy and any c.
    observed = np.random.default_rng(0).normal(size=(10, 11))
    options = {"discretization": discretization, "penalty": penalty, "epsilon": 0.7}
    drawn = variational.sample(
        observed, 1, temperature=0.5, sweeps=1500, burn_in=200, samples=150, rng=1, **options
    )
    heat = [
        np.mean((x - observed) * variational.energy(x, observed, 1, **options).gradient)
        for x in drawn.samples
    ]
    assert np.mean(heat) == pytest.approx(0.5, rel=0.08)
    assert drawn.acceptance == pytest.approx(0.44, abs=0.08)


@pytest.mark.parametrize("temperature", [0.01, 20])
def test_the_prior_has_the_mean_energy_of_its_temperature(temperature):
    # An energy of degree one in n − 1 free directions has a Gamma(n − 1, T) distribution.
    drawn = variational.sample(
        np.zeros((10, 10)), 2, temperature=temperature, prior=True, sweeps=2000, samples=100, rng=0
    )
    energies = [variational.energy(state, state, 2).value for state in drawn.samples]
    assert np.mean(energies) == pytest.approx(99 * temperature, rel=0.05)


def test_the_default_temperature_is_that_of_the_noise():
    drawn = variational.sample(
        np.tile([1, 2, 4], (20, 20, 1)),
        0,
        noise=3,
        discretization="differences",
        channel_axis=-1,
        rng=0,
    )
    np.testing.assert_allclose(drawn.variance.mean(axis=(0, 1)), 9, rtol=0.04)
    np.testing.assert_allclose(drawn.mean.mean(axis=(0, 1)), [1, 2, 4], atol=0.1)


def test_at_zero_temperature_the_chain_stays_at_the_minimizer():
    noisy = np.random.default_rng(0).normal(size=(8, 9))
    drawn = variational.sample(noisy, 1, temperature=0, sweeps=3, burn_in=2)
    np.testing.assert_allclose(drawn.mean, variational.denoise(noisy, 1).image)
    assert not drawn.variance.any()


def test_moments_are_those_of_the_states():
    noisy = np.random.default_rng(0).normal(1e6, 1, (6, 5))
    drawn = variational.sample(noisy, noise=1, sweeps=20, samples=20, rng=0)
    np.testing.assert_allclose(drawn.mean, drawn.samples.mean(axis=0), rtol=1e-13)
    np.testing.assert_allclose(drawn.variance, drawn.samples.var(axis=0), atol=1e-8)


def test_a_seed_gives_one_chain_on_any_number_of_threads():
    def draw(count):
        with threads.limited(count):
            return variational.sample(
                np.zeros((400, 310)), 1, temperature=1, prior=True, sweeps=3, burn_in=1, rng=5
            ).samples

    np.testing.assert_array_equal(draw(1), draw(3))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prior": True, "weight": 1}, "needs a weight and a temperature"),
        ({"temperature": -1}, "temperature"),
        ({"sweeps": 0}, "sweeps"),
        ({"burn_in": 1.5}, "burn_in"),
        ({"sweeps": 2, "samples": 3}, "cannot give 3"),
        ({"rng": "seed"}, "rng"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        variational.sample(np.zeros((4, 4)), **options)
