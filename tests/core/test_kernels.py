import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from unblur.core import kernels

shapes = st.one_of(
    st.builds(kernels.motion, st.floats(0, 40), st.floats(-360, 360)),
    st.builds(kernels.disk, st.floats(0, 20)),
    st.builds(kernels.gaussian, st.floats(0, 6)),
    st.builds(kernels.shake, st.integers(1, 60), st.integers(0, 1000)),
)


@settings(derandomize=True, deadline=None)
@given(shapes)
def test_every_kernel_keeps_flux_and_position(kernel):
    assert kernel.min() >= 0
    assert kernel.sum() == pytest.approx(1)
    assert all(side % 2 for side in kernel.shape)
    assert ndimage.center_of_mass(kernel) == pytest.approx([n // 2 for n in kernel.shape], abs=1e-6)


def test_motion_turns_anticlockwise_as_displayed():
    kernel = kernels.motion(12, 45)
    assert kernel[2, -3] > 0
    assert kernel[2, 2] == 0
    assert kernels.motion(6, 90).shape == (7, 1)


def test_disk_matches_counted_areas():
    fine = (np.arange(7 * 200) + 0.5) / 200 - 3.5
    counted = (np.hypot(fine, fine[:, None]) < 3.2).reshape(7, 200, 7, 200).sum((1, 3))
    np.testing.assert_allclose(kernels.disk(3.2), counted / counted.sum(), atol=3e-5)


def test_gaussian_matches_scipy():
    point = np.zeros((13, 13))
    point[6, 6] = 1
    expected = ndimage.gaussian_filter(point, 1.5, mode="constant")
    np.testing.assert_allclose(kernels.gaussian(1.5), expected, atol=1e-12)


def test_shake_follows_its_seed_and_fills_its_size():
    kernel = kernels.shake(21, 3)
    assert kernel.shape == (21, 21)
    assert kernel[[0, -1]].any() or kernel[:, [0, -1]].any()
    np.testing.assert_array_equal(kernel, kernels.shake(21, np.random.default_rng(3)))
    assert not np.array_equal(kernel, kernels.shake(21, 4))


@pytest.mark.parametrize(
    ("make", "arguments", "named"),
    [
        (kernels.motion, (-1,), "length"),
        (kernels.motion, (5, np.inf), "angle"),
        (kernels.disk, (np.nan,), "radius"),
        (kernels.disk, ("3",), "radius"),
        (kernels.gaussian, (1e9,), "sigma"),
        (kernels.shake, (0,), "size"),
        (kernels.shake, (7.5,), "size"),
    ],
)
def test_bad_arguments_are_named(make, arguments, named):
    with pytest.raises(ValueError, match=named):
        make(*arguments)
