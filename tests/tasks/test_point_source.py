"""Kernels measured from pictures of points of light."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import signal

from unblur.core.encoding import to_srgb
from unblur.kernels import disk, from_point_source, gaussian, shake
from unblur.tasks.kernel_cleaning import padded


def star(rows, columns, width=1.0):
    """Tilted and longer than wide, so that a flip or a transposition shows."""
    shape = np.exp(-(rows**2 / 3 + columns**2 / 7 + rows * columns / 6) / width**2)
    return shape / shape.sum()


STAR = star(*np.ogrid[-10:11, -10:11])


def sky(seed=0):
    """Sixteen stars at fractions of a pixel, with shot noise on a sloping background."""
    rng = np.random.default_rng(seed)
    rows, columns = np.ogrid[:200, :220]
    light = 100 + 0.2 * rows + 0.1 * columns
    for place in np.ndindex(4, 4):
        row, column = 25 + 45 * np.array(place) + rng.uniform(-4, 4, 2)
        light = light + rng.uniform(2e4, 1e5) * star(rows - row, columns - column)
    return rng.poisson(light).astype(float)


def error(found, true):
    """Relative, at the best whole shift."""
    found, true = np.pad(padded([found, true]), [(0, 0), (2, 2), (2, 2)])
    moved = (np.roll(found, np.subtract(shift, 2), (0, 1)) for shift in np.ndindex(5, 5))
    return min(np.linalg.norm(each - true) for each in moved) / np.linalg.norm(true)


def test_stars_are_aligned_between_pixels_and_averaged():
    picture = sky()
    before = picture.copy()
    kernel = from_point_source(picture)
    assert error(kernel, STAR) < 0.015
    assert kernel.sum() == pytest.approx(1)
    assert kernel.min() >= 0
    np.testing.assert_array_equal(picture, before)


def test_galaxies_pairs_hot_pixels_and_saturated_stars_are_left_out():
    picture, (rows, columns) = sky(), np.ogrid[:200, :220]
    picture += 3e5 * star(rows - 48, columns - 48, 2.2)
    picture += 9e4 * (star(rows - 92, columns - 92) + star(rows - 95, columns - 88))
    picture += 3e6 * star(rows - 138, columns - 138)
    picture[tuple(np.random.default_rng(1).integers(0, 200, (2, 40)))] += 9000
    picture[20:30, 20:30] = np.nan
    assert error(from_point_source(np.minimum(picture, 20_000)), STAR) < 0.025


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([13, 27, 45]))
def test_a_trail_is_one_source_and_not_several(seed, size):
    trail = signal.convolve2d(shake(size, seed), gaussian(0.8))
    light = np.pad(trail / trail.max(), 40)
    picture = light + np.random.default_rng(seed).normal(0.02, 0.002, light.shape)
    assert error(from_point_source(picture), trail) < 0.05


def test_a_jpeg_is_taken_back_to_light():
    trail, file = signal.convolve2d(shake(25, 3), gaussian(0.9)), io.BytesIO()
    light = np.pad(trail / trail.max(), 40)[..., None] * [0.7, 0.6, 0.5] + 0.002
    Image.fromarray(np.uint8(255 * to_srgb(light) + 0.5)).save(file, "JPEG", quality=92)
    picture = np.asarray(Image.open(file))
    assert error(from_point_source(picture, encoding="srgb", channel_axis=-1), trail) < 0.07
    assert error(from_point_source(picture, channel_axis=-1), trail) > 0.2


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, -1e9)])
def test_units_do_not_matter(scale, offset):
    assert error(from_point_source(scale * sky() + offset), from_point_source(sky())) < 1e-3


@pytest.mark.parametrize("true", [STAR, np.pad(disk(5), 3)])
def test_a_tight_crop_of_one_bead(true):
    noise = np.random.default_rng(0).normal(0.3, 0.003, true.shape)
    assert error(from_point_source(true / true.max() + noise), true) < 0.03


def test_bands_get_a_kernel_each_and_a_stack_gives_its_plane_of_focus():
    planes = np.array([np.pad(star(*np.ogrid[-20:21, -20:21], w), 15) for w in (1.6, 1, 2)])
    planes += np.random.default_rng(0).normal(0, 2e-5, planes.shape)
    assert error(from_point_source(planes, stack_axis=0), STAR) < 0.02
    kernels = from_point_source(np.moveaxis(planes, 0, -1), channel_axis=-1, colour=False)
    assert error(kernels[..., 1], STAR) < 0.02 < error(kernels[..., 0], STAR)


GROUND = np.random.default_rng(0).normal(20, 1, (81, 81))


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (GROUND, "no point of light stands clear"),
        (np.zeros((30, 30)), "no point of light stands clear"),
        (GROUND + np.pad([[500]], 40), "no point of light stands clear"),
        (np.minimum(GROUND + np.pad(2e4 * STAR, 30), 255).astype(np.uint8), "1 saturated"),
        (np.minimum(GROUND + np.pad(2e5 * STAR, 30), 4095).astype(np.uint16), "1 saturated"),
        ((GROUND + np.pad(2e4 * STAR, 30))[40:], "cut by the picture's edge"),
        (np.full((30, 30), np.nan), "missing"),
        (np.ones((3, 30)), "7 pixels a side"),
        (np.broadcast_to(0, (9000, 9000)), "at most"),
    ],
)
def test_a_useless_picture_is_refused_with_its_cause(picture, cause):
    with pytest.raises(ValueError, match=cause):
        from_point_source(picture)
