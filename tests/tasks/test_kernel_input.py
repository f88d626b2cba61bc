"""Kernels as users bring them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import DEBLURRING, ELL, blurred, psnr
from scipy import ndimage, special

import unblur
from unblur.kernels import disk, gaussian, motion, shake
from unblur.tasks.kernel_cleaning import clean_kernel, trimmed

each_method = pytest.mark.parametrize("method", DEBLURRING)
LEVELS = np.rint(9 * ELL)
FORMS = {
    "summing to 1000": 1000 * ELL,
    "uint16": (30000 * LEVELS).astype(np.uint16),
    "nested lists": LEVELS.tolist(),
    "RGB": np.dstack([100 * LEVELS] * 3).astype(np.uint8),
    "tinted RGB": np.dstack([0 * LEVELS, 100 * LEVELS, 30 * LEVELS]).astype(np.uint8),
    "opaque RGBA": np.dstack([100 * LEVELS] * 3 + [0 * LEVELS + 255]).astype(np.uint8),
    "white on transparent": np.dstack([0 * LEVELS + 255] * 3 + [100 * LEVELS]).astype(np.uint8),
    "one plane": ELL[None],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_form_reaches_the_method_as_the_clean_kernel(reblur, form, channels):
    image = np.random.default_rng(0).random((20, 24, channels))
    result = unblur.deblur(image, FORMS[form], channel_axis=-1)
    np.testing.assert_allclose(result.kernel, ELL, atol=1e-12)
    expected = ndimage.convolve(image, ELL[..., None], mode="nearest")
    np.testing.assert_allclose(result.image, expected, atol=1e-6)


@each_method
def test_an_l_shaped_kernel_is_not_flipped_whatever_its_form(method):
    observed, sharp = blurred(ELL, (32, 36))
    result = unblur.deblur(observed, FORMS["RGB"], method=method, rng=0)
    assert psnr(result.image, sharp) > psnr(observed, sharp) + 8


@each_method
def test_an_even_kernel_does_not_shift_a_point(method):
    kernel = np.outer([0, 1, 4, 1], [0, 1, 3, 6, 3, 1]) / 84
    side = 32 if method == "gibbs" else 64
    observed = np.random.default_rng(0).normal(0, 2e-4, (side, side))
    observed[14:18, 13:19] += kernel
    spot = unblur.deblur(observed, kernel, method=method, rng=0).image[13:20, 13:20]
    assert ndimage.center_of_mass(spot) == pytest.approx((3, 3), abs=0.05)


def bead(background, noise):
    spot = np.pad(gaussian(1.5), 6)
    return 4000 * (
        spot / spot.max() + np.random.default_rng(0).normal(background, noise, spot.shape)
    )


@each_method
def test_a_beads_background_is_removed_and_reported(method):
    observed, sharp = blurred(gaussian(1.5), (32, 36))
    clean = unblur.deblur(observed, gaussian(1.5), method=method, rng=0)
    measured = unblur.deblur(observed, bead(0.05, 0.002), method=method, rng=0)
    assert psnr(measured.image, sharp) > psnr(clean.image, sharp) - 0.5
    assert measured.kernel_background == pytest.approx(0.05, abs=0.002)
    assert "5.0%" in measured.notes[0]
    assert (clean.kernel_background, clean.notes) == (0, ())


@pytest.mark.parametrize("background", [-0.02, 0.005, 0.05, 3])
@pytest.mark.parametrize("noise", [0, 0.003])
def test_any_flat_background_is_removed(background, noise):
    taps, found = clean_kernel(bead(background, noise))
    assert found == pytest.approx(background, rel=0.01, abs=0.001)
    assert np.abs(taps - np.pad(gaussian(1.5), 6)).sum() < 0.002 + 10 * noise


def radii(side):
    return np.hypot(*np.ogrid[-(side // 2) : side // 2 + 1, -(side // 2) : side // 2 + 1]) + 1e-9


@pytest.mark.parametrize("side", [7, 9, 13, 25, 51])
def test_the_wings_of_a_clean_kernel_are_no_background(side):
    radius = radii(side)
    kernels = [np.exp(-0.5 * (radius / sigma) ** 2) for sigma in (1, 2, 3, 5, 10, 30)]
    kernels += [(1 + (radius / 2) ** 2) ** -beta for beta in (1, 1.5, 2.5)]
    kernels += [(special.j1(radius * scale) / radius) ** 2 for scale in (0.5, 1, 1.5)]
    kernels += [np.ones((side, side)), np.random.default_rng(0).random((side, side))]
    kernels += [disk(side / 2), motion(side, 45), shake(side, 0), np.eye(side)]
    for kernel in kernels:
        taps, background = clean_kernel(kernel)
        assert background == 0
        np.testing.assert_allclose(taps, kernel / kernel.sum())


@settings(derandomize=True, max_examples=30, deadline=None)
@given(*[st.integers(1, 6)] * 2, *[st.integers(0, 4)] * 4)
def test_trimming_keeps_the_convolution(rows, columns, top, bottom, left, right):
    rng = np.random.default_rng(0)
    kernel = np.pad(rng.random((rows, columns)), [(top, bottom), (left, right)])
    point = np.zeros((31, 31))
    point[15, 15] = 1
    spread = ndimage.convolve(point, trimmed(kernel[None])[0])
    first_row, first_column = (15 - side // 2 for side in kernel.shape)
    expected = np.zeros((31, 31))
    expected[first_row:, first_column:][: kernel.shape[0], : kernel.shape[1]] = kernel
    np.testing.assert_allclose(spread, expected, atol=1e-12)


@each_method
def test_each_channel_gets_its_own_kernel(method):
    kernels = [ELL, ELL[::-1, ::-1], ELL[::-1]]
    observed, sharp = np.stack([blurred(kernel, (24, 28)) for kernel in kernels], -1)
    result = unblur.deblur(observed, kernels, method=method, channel_axis=-1, rng=0)
    for channel in range(3):
        before, after = (
            psnr(a[..., channel], sharp[..., channel]) for a in (observed, result.image)
        )
        assert after > before + 6


@pytest.mark.parametrize("channel_axis", [0, 1, 2])
@pytest.mark.parametrize("channels", [3, 5])
def test_reported_per_channel_kernels_can_be_passed_back(reblur, channel_axis, channels):
    kernels = [gaussian(0.5 + 0.02 * channel)[1:4] for channel in range(channels - 1)] + [
        ELL.T[1:6]
    ]
    planes = np.random.default_rng(0).random((channels, 12, 14))
    image = np.moveaxis(planes, 0, channel_axis)
    first = unblur.deblur(image, kernels, channel_axis=channel_axis)
    again = unblur.deblur(image, first.kernel, channel_axis=channel_axis)
    expected = [
        ndimage.convolve(plane, kernel / kernel.sum(), mode="nearest")
        for plane, kernel in zip(planes, kernels, strict=True)
    ]
    for result in (first, again):
        np.testing.assert_allclose(np.moveaxis(result.image, channel_axis, 0), expected, atol=1e-6)


@each_method
@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (np.zeros((3, 3)), "sums to zero"),
        ([[1, -2, 1]], "sums to zero"),
        (-gaussian(1), "sums to zero or less|dark on a light"),
        ([[1, np.nan]], "NaN"),
        (np.ones((5, 5, 5)), "three-dimensional"),
        (np.ones((3, 3, 3)), "three-dimensional"),
        (np.random.default_rng(0).random((7, 7, 3)), "three-dimensional"),
        (np.ones((2, 2, 2, 2)), "two-dimensional"),
        (np.ones(5), "one-dimensional"),
        (np.ones((33, 3)), "larger than the picture"),
        (np.ones((1, 700)), "limit is 601"),
        (255 - 255 * np.pad(np.eye(5), 3), "dark on a light"),
        ([ELL, ELL], "2 kernels"),
        ([], "dimensional|0 kernels"),
        ("psf.png", "file name"),
    ],
)
def test_a_bad_kernel_is_refused_with_the_cause(method, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        unblur.deblur(np.eye(32), kernel, method=method)
