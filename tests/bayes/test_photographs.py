"""Both Bayesian methods with the shipped priors, through the public functions."""

import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import data

import unblur
from unblur.core.encoding import to_light, to_srgb

KERNEL = unblur.kernels.shake(9, np.random.default_rng(3))
GREY = data.camera()[180:330:2, 200:350:2] / 255
COLOUR = data.astronaut()[60:180:2, 160:280:2] / 255

both = pytest.mark.parametrize("method", ["mean-field", "gibbs"])


def blur(scene):
    kernel = KERNEL[..., None] if scene.ndim == 3 else KERNEL
    top, left = np.array(KERNEL.shape) // 2
    return signal.convolve(scene, kernel, "valid"), scene[top:-top, left:-left]


def noisy(picture, level):
    return picture + np.random.default_rng(0).normal(0, level, picture.shape)


def gain(result, observed, sharp):
    return 10 * np.log10(np.mean((observed - sharp) ** 2) / np.mean((result - sharp) ** 2))


@both
@pytest.mark.parametrize("prior", ["foe", "pairwise"])
def test_deblurring_finds_the_picture_and_the_noise(method, prior):
    blurred, sharp = blur(GREY)
    observed = noisy(blurred, 0.01)
    result = unblur.deblur(observed, KERNEL, method=method, prior=prior, rng=0)
    assert result.converged
    assert gain(result.image, observed, sharp) > 6
    assert result.noise == pytest.approx(0.01, rel=0.1)


def test_the_error_bars_cover_the_truth_and_a_seed_repeats_a_run():
    observed = noisy(GREY, 0.08)
    result, again = (
        unblur.denoise(
            observed, method="gibbs", uncertainty=True, samples=3, rng=1, threads=threads
        )
        for threads in (1, 2)
    )
    assert 0.82 < np.mean(np.abs(result.image - GREY) < 1.645 * result.std) < 0.96
    assert np.std((result.samples - result.image) / result.std) == pytest.approx(1, abs=0.1)
    np.testing.assert_array_equal(result.samples, again.samples)


def test_colour_is_restored_better_than_its_channels_one_by_one():
    observed = noisy(COLOUR, 0.08)
    joint, apart = (
        unblur.denoise(observed, method="mean-field", channel_axis=-1, colour=colour).image
        for colour in (True, False)
    )
    assert gain(joint, apart, COLOUR) > 0.7


def test_blur_in_linear_light_is_undone_there():
    blurred, sharp = blur(to_light(COLOUR))
    observed = noisy(to_srgb(blurred), 0.005)
    options = {"method": "mean-field", "channel_axis": -1, "noise": 0.005}
    right, wrong = (
        unblur.deblur(observed, KERNEL, encoding=name, **options).image
        for name in ("srgb", "linear")
    )
    assert gain(right, wrong, to_srgb(sharp)) > 2


def test_a_clipped_lamp_leaves_no_dark_halo():
    scene = np.full((70, 70), 0.3)
    scene[32:38, 32:38] = 8
    observed = np.minimum(noisy(blur(scene)[0], 0.01), 1)
    assert unblur.deblur(observed, KERNEL, method="mean-field").image.min() > 0.15


def test_smoothed_noise_is_measured_and_removed():
    sharp = ndimage.zoom(GREY, 2)
    grain = ndimage.gaussian_filter(noisy(0 * sharp, 1), 1)
    observed = sharp + 0.05 * grain / grain.std()
    result = unblur.denoise(observed, method="mean-field")
    assert result.noise == pytest.approx(0.05, rel=0.15)
    assert gain(result.image, observed, sharp) > 2
