import doctest
import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from unblur import variational
from unblur.core.noise import Noise
from unblur.core.observation import NO_BLUR, Observation
from unblur.variational import api, weights
from unblur.variational.field import MODELS
from unblur.variational.restore import measure_noise, restore


def scene(size=64):
    y, x = np.indices((size, size + 8)) / size
    shapes = 0.4 * (np.hypot(y - 0.4, x - 0.5) < 0.25) + 0.2 * (y > 0.8) + 0.2 * x
    return gaussian_filter(shapes, 0.7)


SHARP = scene()
NOISY = SHARP + np.random.default_rng(0).normal(0, 0.05, SHARP.shape)
SHARP_RGB = SHARP[..., None] * [1.0, 0.9, 0.8]
NOISY_RGB = SHARP_RGB + np.random.default_rng(1).normal(0, 0.05, SHARP_RGB.shape)


def rms(difference):
    return np.sqrt(np.mean(np.square(difference)))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_every_model_denoises_with_nothing_given(model):
    found = variational.denoise(NOISY, **asdict(model))
    assert found.converged
    assert found.noise == pytest.approx(0.05, rel=0.1)
    assert rms(found.image - SHARP) < 0.02


@pytest.mark.parametrize("penalty", ["tv", "lorentzian"])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_results_follow_the_units(penalty, scale):
    plain = variational.denoise(NOISY, penalty=penalty).image
    scaled = variational.denoise(scale * (NOISY + 100), penalty=penalty).image
    np.testing.assert_allclose(scaled / scale - 100, plain, atol=1e-4)


def test_storage_does_not_matter():
    counts = np.rint(4000 * NOISY + 1000).astype(np.uint16)
    expected = variational.denoise(counts).image
    frozen = counts.astype(np.float32)
    frozen.flags.writeable = False
    for stored in (counts.astype(">u2"), frozen, np.asfortranarray(counts), counts.tolist()):
        found = variational.denoise(stored).image
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert expected.mean() == pytest.approx(counts.mean(), rel=0.005)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(MODELS), st.integers(1, 9), st.integers(1, 9), st.integers(1, 5))
def test_any_shape_is_kept_and_the_energy_does_not_rise(model, height, width, channels):
    noisy = np.random.default_rng(0).normal(size=(channels, height, width))
    untouched = noisy.copy()
    options = {"channel_axis": 0, **asdict(model)}
    found = variational.denoise(noisy, **options)
    before, after = (variational.energy(x, noisy, **options).value for x in (noisy, found.image))
    assert found.converged
    assert after <= before + 1e-12
    np.testing.assert_array_equal(noisy, untouched)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("weight", [None, 3])
def test_flat_pictures_are_unchanged(model, weight):
    for colour in ([0, 0, 0], [0.1, 0.02, 0.7]):
        flat = np.zeros((12, 9, 3)) + colour
        found = variational.denoise(flat, weight, channel_axis=-1, **asdict(model))
        np.testing.assert_allclose(found.image, flat, atol=1e-12)
        assert found.converged


def test_missing_pixels_leave_distant_ones_alone():
    holed = NOISY.copy()
    holed[:8], holed[12, 5] = np.nan, np.inf
    found = variational.denoise(holed).image
    assert np.isfinite(found).all()
    assert rms((found - variational.denoise(NOISY).image)[24:]) < 0.002
    masked = np.ma.array(np.nan_to_num(holed, nan=99, posinf=99), mask=~np.isfinite(holed))
    np.testing.assert_array_equal(variational.denoise(masked).image, found)


def test_a_bright_star_does_not_loosen_the_tolerance():
    starry = NOISY.copy()
    starry[2, 2] = 1e5
    found, plain = (variational.denoise(x, 0.05).image for x in (starry, NOISY))
    assert rms((found - plain)[16:]) < 5e-4


def test_colour_is_better_jointly_and_alpha_is_copied():
    alpha = np.random.default_rng(2).random(SHARP.shape)
    joint = variational.denoise(np.dstack([NOISY_RGB, alpha]), channel_axis=-1).image
    apart = np.dstack([variational.denoise(NOISY_RGB[..., n]).image for n in range(3)])
    assert rms(joint[..., :3] - SHARP_RGB) < 0.9 * rms(apart - SHARP_RGB)
    np.testing.assert_array_equal(joint[..., 3], alpha)


@pytest.mark.parametrize("noise", [None, 0.05])
def test_grey_stored_as_colour_gives_the_grey_result(noise):
    grey = variational.denoise(NOISY, noise=noise)
    colour = variational.denoise(np.stack([NOISY] * 3), noise=noise, channel_axis=0)
    np.testing.assert_allclose(colour.image, np.stack([grey.image] * 3), atol=1e-4)
    assert colour.noise == pytest.approx(grey.noise, rel=1e-3)


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (NOISY_RGB, {}, "channel_axis"),
        (np.full((4, 4), np.nan), {}, "every pixel"),
        (np.broadcast_to(0, (30_000, 30_000)), {}, "over 500,000,000 pixels"),
        (NOISY + 0j, {}, "real numbers"),
        (NOISY, {"weight": -1}, "weight"),
        (NOISY, {"noise": np.nan}, "noise"),
        (NOISY, {"tolerance": 0}, "tolerance"),
        (NOISY, {"discretization": "cubic"}, "'biquadratic'"),
        (NOISY, {"penalty": "huber"}, "'lorentzian'"),
        (NOISY, {"isotropic": "yes"}, "isotropic"),
        (NOISY, {"discretization": "bilinear", "isotropic": True}, "no closed form"),
        (NOISY, {"discretization": "bilinear", "epsilon": 0}, "above zero"),
        (NOISY, {"penalty": "lorentzian", "epsilon": 0}, "above zero"),
    ],
)
def test_bad_input_is_refused_with_its_cause(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        variational.denoise(image, **options)


def observe(picture):
    planes = np.moveaxis(np.atleast_3d(picture), -1, 0).astype(np.float32)
    return Observation(planes, (NO_BLUR,) * len(planes))


@pytest.mark.parametrize("noise", [None, 0.04])
def test_the_method_is_the_default_model(noise):
    fractions = []
    found = restore(observe(NOISY_RGB), noise and Noise(noise), progress=fractions.append)
    expected = variational.denoise(NOISY_RGB, noise=noise, channel_axis=-1)
    np.testing.assert_allclose(np.moveaxis(found.image, 0, -1), expected.image, atol=1e-4)
    assert found.noise.std == pytest.approx(expected.noise, rel=1e-3)
    assert max(fractions) == 1


def test_tiles_that_share_a_measurement_agree_with_the_whole():
    picture = NOISY.copy()
    picture[:, 52:] += np.sin(np.arange(20))
    noise = measure_noise(observe(picture[:32]), observe(picture[32:]), std=0.05)
    whole, tile = (restore(observe(part), noise).image for part in (picture, picture[:, :48]))
    np.testing.assert_allclose(tile[..., :24], whole[..., :24], atol=0.005)


def test_every_model_has_a_rule_in_the_present_format():
    stored = json.loads(weights.RULES_FILE.read_bytes())
    assert stored["format"] == weights.RULES_FORMAT
    assert set(stored["rules"]) == {model.name for model in MODELS}


def test_docstring_examples_run():
    outcome = doctest.testmod(api)
    assert outcome.attempted
    assert not outcome.failed
