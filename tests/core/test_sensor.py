import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

from unblur.core.kernels import gaussian, shake
from unblur.core.noise import estimate_std
from unblur.core.observation import Blur, Observation
from unblur.core.sensor import measure_noise

SCENE = 0.1 + 0.8 * data.camera()[None, ::2, ::2] / 255
SOFT = ndimage.gaussian_filter(SCENE, (0, 2, 2))


def grain(std, shape=SCENE.shape, seed=0):
    return std * np.random.default_rng(seed).standard_normal(shape)


def observe(pixels, kernel=((1.0,),), **more):
    return Observation(pixels.astype(np.float32), (Blur.uniform(kernel),) * len(pixels), **more)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.3, 50), st.integers(0, 99))
def test_white_noise_is_found_and_nothing_else(level, seed):
    noise = measure_noise(observe(SOFT + grain(level / 255, seed=seed)))
    assert noise.std == pytest.approx(level / 255, rel=0.04)
    assert noise == type(noise)(noise.std)


def test_texture_is_not_taken_for_noise():
    assert estimate_std(SCENE + grain(0.02)) == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize(("missing", "tolerance"), [(0.02, 0.05), (0.3, 0.1), (0.8, 0.3)])
def test_only_valid_pixels_count(missing, tolerance):
    valid = np.random.default_rng(1).random(SOFT.shape) > missing
    pixels = np.where(valid, SOFT + grain(0.02), 9)
    assert estimate_std(pixels, valid) == pytest.approx(0.02, rel=tolerance)
    assert measure_noise(observe(pixels, valid=valid)).std == pytest.approx(0.02, rel=tolerance)


def test_growth_gives_the_variance_at_each_brightness():
    pixels = np.random.default_rng(0).poisson(500 * SOFT) / 500 + grain(0.01)
    level, variance, gain = measure_noise(observe(pixels)).growth
    for value in (0.2, 0.8):
        assert variance + gain * (value - level) == pytest.approx(value / 500 + 1e-4, rel=0.15)


@pytest.mark.parametrize("width", [0.6, 1.0])
def test_correlated_noise_has_its_level_and_width_found(width):
    smoothed = ndimage.gaussian_filter(grain(1), (0, width, width))
    noise = measure_noise(observe(SCENE + 0.03 * smoothed / smoothed.std()))
    assert noise.std == pytest.approx(0.03, rel=0.1)
    assert noise.correlation == pytest.approx(width, abs=0.1)


def test_noise_that_the_channels_share_is_told_from_their_own():
    colour = np.repeat(SOFT, 3, 0)
    assert measure_noise(observe(colour + grain(0.02, colour.shape))).shared == 1
    assert measure_noise(observe(colour + grain(0.02))).shared == pytest.approx(3**0.5, rel=0.05)


def test_clipping_is_found_and_does_not_lower_the_level():
    noise = measure_noise(observe(np.minimum(SOFT + grain(0.02), 0.625)))
    assert (noise.ceiling, noise.blown, noise.floor) == (0.625, True, -np.inf)
    assert noise.std == pytest.approx(0.02, rel=0.05)
    grazed = measure_noise(observe(np.minimum(np.minimum(SOFT, 0.625) + grain(0.02), 0.625)))
    assert (grazed.ceiling, grazed.blown) == (0.625, False)


def test_a_point_on_exact_zeros_has_no_noise_and_no_floor():
    pixels = np.zeros((1, 64, 64))
    pixels[0, 30:33, 30:35] = np.outer([1, 4, 1], [1, 3, 6, 3, 1]) / 24
    noise = measure_noise(observe(pixels))
    assert (noise.std, noise.floor, noise.sky) == (0, -np.inf, 0)


def test_pieces_are_pooled_and_a_given_level_is_kept():
    pieces = [observe(SOFT + grain(0.01, seed=seed)) for seed in range(3)]
    assert measure_noise(*pieces).std == pytest.approx(0.01, rel=0.03)
    assert measure_noise(*pieces, std=0.5).std == 0.5


def test_a_wrong_kernel_shows_and_the_right_one_does_not():
    kernel = shake(17, 0)
    pixels = ndimage.convolve(SCENE, kernel[None]) + grain(0.001)
    assert measure_noise(observe(pixels, kernel)).kernel_error < 0.01
    assert measure_noise(observe(pixels, shake(17, 1))).kernel_error > 0.1
    assert measure_noise(observe(SOFT + grain(0.001), gaussian(2))).kernel_error < 0.01
