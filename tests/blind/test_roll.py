"""Shake with roll, against pictures that were really turned."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import psnr
from scipy import ndimage
from skimage import color, data

import unblur
from unblur.blind.poses import Projection, Shake, arm
from unblur.blind.support import likeness

PHOTOGRAPH = color.rgb2gray(data.astronaut())[20:300, 60:420]
TIMES = np.linspace(-1, 1, 21)


def swept(picture, angles, shifts):
    """The mean of the picture's views: each is turned about the middle, then moved."""
    middle, views = (np.array(picture.shape) - 1) / 2, []
    for angle, shift in zip(angles, shifts, strict=True):
        back = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        offset = middle - back @ (middle + shift)
        views.append(ndimage.affine_transform(picture, back, offset, order=1, mode="nearest"))
    return np.mean(views, 0)


def shaken(degrees):
    shifts = np.stack([3 * TIMES, 4 * (TIMES**2 - np.mean(TIMES**2))], 1)
    blurred = swept(PHOTOGRAPH, np.radians(degrees * TIMES), shifts)
    noise = np.random.default_rng(0).normal(0, 0.005, blurred.shape)
    return (blurred + noise)[12:-12, 12:-12], PHOTOGRAPH[12:-12, 12:-12]


@pytest.mark.parametrize("scale", [1, 0.5])
def test_the_grid_holds_the_streaks_of_points_under_that_shake(scale):
    shape, steps = (300, 420), np.arange(-4, 5)
    poses = np.zeros((9, 9, 9), np.float32)
    across = np.array([3, 1, 0, -1, -2, -2, -1, 0, 2])
    poses[steps + 4, steps // 2 + 4, across + 4] = 1 / 9
    grid = Shake(poses, scale, shape).grid(shape)
    shifts = np.stack([steps // 2 - np.mean(steps // 2), across], 1) / scale
    for row, column in [(1, 1), (-2, 1), (1, -2)]:
        top, left = ((np.mod((row, column), grid.shape[:2]) + 0.5) / grid.shape[:2] * shape).astype(
            int
        )
        point = np.zeros(shape)
        point[top, left] = 1
        streak = swept(point, steps / scale / arm(shape), shifts)
        pair = (
            ndimage.gaussian_filter(each, 1 / scale)
            for each in (streak, np.pad(grid[row, column], 4))
        )
        assert likeness(*pair) > 0.97
        assert grid[row, column].sum() == pytest.approx(1, abs=1e-3)
        np.testing.assert_allclose(
            ndimage.center_of_mass(grid[row, column]), np.array(grid.shape[2:]) // 2, atol=0.01
        )


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 2**16), st.tuples(*[st.sampled_from([1, 3, 7])] * 3))
def test_gathering_is_the_transpose_of_projecting(seed, shape):
    rng = np.random.default_rng(seed)
    projection, poses = Projection(shape, rng.uniform(-1.5, 1.5, (4, 2))), rng.random(shape)
    kernels = rng.random((4, *projection.kernel_shape))
    back = projection.gathered(projection.frame.transfer(kernels))
    assert np.vdot(projection.kernels(poses), kernels) == pytest.approx(np.vdot(poses, back), 1e-3)


def test_a_roll_is_noticed_and_removed_in_place():
    observed, sharp = shaken(1.6)
    result = unblur.deblur(observed)
    assert isinstance(result.kernel, unblur.VaryingBlur)
    assert psnr(result.image, sharp) > psnr(observed, sharp) + 3


def test_without_a_roll_one_kernel_is_found_unless_more_are_asked_for():
    observed, _ = shaken(0)
    kernel = unblur.estimate_kernel(observed)
    assert kernel.size > 1
    varying = unblur.estimate_kernel(observed, blur="varying")
    assert min(likeness(kernel, each) for each in varying.kernels) > 0.8
