"""Arrays as users bring them: their axes, types, units and holes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import DENOISING, ELL, blurred, noisy, psnr
from scipy import ndimage

import unblur

each_method = pytest.mark.parametrize("method", DENOISING)
SMALL = np.array([[1, 2, 1]]) / 4


def restore(image, method, **options):
    """Deblur, or denoise with the method that can do nothing else."""
    if method == "tv":
        return unblur.denoise(image, method=method, **options)
    return unblur.deblur(image, SMALL, method=method, rng=0, **options)


def planes(count, shape=(16, 20)):
    """Observed and sharp planes of one scene, each with its own noise."""
    observed, sharp = blurred(SMALL, shape, noise=0)
    noise = np.random.default_rng(0).normal(0, 0.06, (count, *shape))
    return observed + noise, np.repeat(sharp[None], count, 0)


@each_method
def test_colour_is_the_same_in_either_layout_and_alpha_is_untouched(method):
    observed, sharp = planes(3)
    first = restore(observed, method, channel_axis=0).image
    assert psnr(first, sharp) > psnr(observed, sharp) + 1
    alpha = np.random.default_rng(1).random(observed.shape[1:])
    last = restore(np.dstack([*observed, alpha]), method, channel_axis=-1)
    np.testing.assert_allclose(last.image[..., :3], np.dstack(list(first)), atol=1e-6)
    assert np.array_equal(last.image[..., 3], alpha)
    assert any("alpha=False" in note for note in last.notes)


@each_method
@pytest.mark.parametrize(("count", "axis"), [(5, "channel_axis"), (2, "stack_axis")])
def test_every_band_and_every_plane_is_restored(method, count, axis):
    observed, sharp = planes(count)
    result = restore(observed, method, noise=0.06, **{axis: 0})
    assert result.image.shape == observed.shape
    for before, after in zip(observed, result.image, strict=True):
        assert psnr(after, sharp[0]) > psnr(before, sharp[0]) + 1


@each_method
@pytest.mark.parametrize("shape", [(1, 50), (8, 8), (2, 3)])
def test_tiny_pictures_keep_their_shape_and_level(method, shape):
    observed, _ = noisy(shape)
    result = restore(observed, method)
    assert result.image.shape == shape
    assert np.abs(result.image - observed).max() < 0.5


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (8, 8)])
def test_tiny_pictures_come_back_from_blind_deblurring(shape):
    observed, _ = noisy(shape)
    result = unblur.deblur(observed)
    assert np.array_equal(result.image, observed)
    assert result.reason


@each_method
def test_three_axes_without_channel_axis_are_refused_with_the_mend(method):
    with pytest.raises(ValueError, match="channel_axis"):
        restore(np.zeros((16, 16, 3)), method)


@each_method
def test_results_follow_the_units_even_under_a_huge_offset(method):
    observed = planes(1)[0][0]
    plain = restore(observed, method)
    moved = restore(1e-3 * observed + 1e6, method)
    assert moved.image.dtype == np.float64
    # A sampler's path forks at the first rounding, so it agrees only within its Monte Carlo error.
    # A rounding can also send a clique down another branch of a tree.
    tolerance = {"gibbs": 0.1, "rtf": 0.02}.get(method, 2e-3)
    assert np.abs((moved.image - 1e6) / 1e-3 - plain.image).max() < tolerance
    assert moved.noise / 1e-3 == pytest.approx(plain.noise, rel=tolerance)


@each_method
@pytest.mark.parametrize("encoding", ["linear", "srgb"])
@pytest.mark.parametrize("colour", [(0, 0, 0), (7, 7, 7), (3, 10, 25)])
def test_a_flat_picture_is_unchanged(method, encoding, colour):
    flat = np.full((12, 12, 3), colour, np.uint8)
    result = restore(flat, method, channel_axis=-1, encoding=encoding)
    assert np.array_equal(result.image, flat)
    assert (result.noise, result.converged) == (0, True)


@each_method
def test_missing_pixels_are_filled_from_their_surroundings(method):
    observed, sharp = blurred(SMALL, (24, 28), noise=0.02)
    mask = np.zeros(observed.shape, bool)
    mask[5, 5] = mask[:, -2:] = True
    result = restore(np.where(mask, 1e6, observed), method, mask=mask)
    assert np.abs(result.image - sharp)[mask].mean() < 0.1
    assert np.abs(result.image - sharp)[~mask].mean() < 0.025


def test_nan_inf_a_mask_and_a_masked_array_are_the_same(reblur):
    image = np.random.default_rng(0).random((12, 14, 3))
    mask = np.eye(12, 14, dtype=bool)
    spread = np.dstack([mask] * 3)
    for missing, options in [
        (np.where(spread, np.nan, image), {}),
        (np.where(spread, -np.inf, image), {}),
        (np.ma.masked_array(image, spread), {}),
        (image, {"mask": mask}),
        (image, {"mask": 255 * spread.astype(np.uint8)}),
    ]:
        unblur.denoise(missing, channel_axis=-1, **options)
    for observation, _ in reblur:
        assert np.array_equal(observation.valid, [~mask] * 3)
        assert np.array_equal(observation.pixels, reblur[0][0].pixels)


def test_the_no_data_value_of_a_float32_raster_is_missing(reblur):
    image = np.random.default_rng(0).random((12, 14), np.float32)
    image[:, :3] = np.finfo(np.float32).min
    assert unblur.denoise(image).image.min() > 0


def test_a_band_that_is_missing_altogether_stays_so(reblur):
    image = np.random.default_rng(0).random((3, 12, 14))
    image[1] = np.nan
    np.testing.assert_allclose(
        unblur.denoise(image[:2], channel_axis=0).image, image[:2], atol=1e-6
    )
    with pytest.raises(ValueError, match="colour=False"):
        unblur.denoise(image, channel_axis=0)


def test_a_stacks_mask_may_leave_out_the_channels(reblur):
    mask = np.random.default_rng(0).random((2, 8, 9)) < 0.2
    image = np.random.default_rng(1).random((2, 3, 8, 9))
    unblur.denoise(image, mask=mask, stack_axis=0, channel_axis=1, threads=1)
    assert np.array_equal([~observation.valid[1] for observation, _ in reblur], mask)


@pytest.mark.parametrize("dtype", ["?", "u1", ">u2", "i8", "f2", ">f4", "f8"])
def test_any_type_is_taken_and_left_as_it_was(reblur, dtype):
    image = np.random.default_rng(0).integers(0, 5, (24, 14)).astype(dtype)[::-2]
    image.flags.writeable = False
    result = unblur.deblur(image, ELL)
    assert result.image.dtype == (np.float64 if dtype == "f8" else np.float32)
    expected = ndimage.convolve(image.astype(float), ELL, mode="nearest")
    np.testing.assert_allclose(result.image, expected, atol=1e-5)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f8", 255)])
def test_white_of_a_photograph_follows_its_type(reblur, dtype, white):
    shades = np.random.default_rng(0).integers(0, 200, (12, 12)) / 255
    unblur.denoise((shades * white + 1e-6).astype(dtype), encoding="srgb")
    np.testing.assert_allclose(reblur[0][0].pixels[0], shades, atol=1e-5)


@pytest.mark.parametrize(("count", "option"), [(3, "colour"), (4, "alpha")])
def test_bands_have_their_own_units_and_noise(count, option):
    scales = np.array([1, 1000, 1e-3, 5])[:count]
    bands = np.stack([noisy((64, 64), seed=seed)[0] for seed in range(count)], -1) * scales
    result = unblur.denoise(bands, channel_axis=-1, **{option: False})
    assert result.channel_noise == pytest.approx(0.05 * scales, rel=0.15)


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.floats(-20, 20), st.floats(-1e6, 1e6))
def test_any_gain_and_offset_carry_over_to_the_result(exponent, offset):
    observed = blurred(ELL, (24, 28))[0]
    gain = 10**exponent
    plain = unblur.deblur(observed, ELL, uncertainty=True)
    moved = unblur.deblur(gain * (observed + offset), ELL, uncertainty=True)
    np.testing.assert_allclose(moved.image / gain - offset, plain.image, atol=plain.noise / 2)
    np.testing.assert_allclose(moved.std / gain, plain.std, rtol=0.1)
