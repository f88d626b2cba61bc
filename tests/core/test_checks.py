import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unblur.core.checks import Layout, as_numbers, float_type, has_alpha


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.permutations(range(5)), st.booleans())
def test_layout_finds_the_axes_and_puts_them_back(order, negative):
    planes = np.arange(2 * 3 * 4 * 5 * 6).reshape(2, 3, 4, 5, 6)
    if order.index(3) > order.index(4):
        planes = planes.swapaxes(3, 4)
        image = planes.swapaxes(3, 4).transpose(order)
    else:
        image = planes.transpose(order)
    first, second, channel = (order.index(axis) - 5 * negative for axis in range(3))
    layout = Layout.of(image.shape, channel, (first, second))
    assert np.array_equal(layout.planes(image), planes)
    assert np.array_equal(layout.picture(planes[None]), image[None])


@pytest.mark.parametrize(
    ("shape", "channel_axis", "stack_axis", "cause"),
    [
        ((8, 8, 3), None, None, "channel_axis"),
        ((2, 8, 8, 3), -1, None, "stack_axis"),
        ((8, 8), -1, None, "leave out"),
        ((8, 8, 3), 3, None, "not an axis"),
        ((8, 8, 3), 1.5, None, "not an axis"),
        ((2, 8, 8, 3), 0, 0, "twice"),
        ((8,), None, None, "rows and columns"),
        ((0, 8), None, None, "empty"),
    ],
)
def test_wrong_axes_are_named(shape, channel_axis, stack_axis, cause):
    with pytest.raises(ValueError, match=cause):
        Layout.of(shape, channel_axis, stack_axis)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((4, 4), complex), "complex"),
        ([["a", "b"]], "real numbers"),
        (None, "real numbers"),
        ([[1, 2], [3]], "rectangular"),
        ("photo.png", "unblur.read"),
    ],
)
def test_what_is_no_array_of_numbers_is_named(array, cause):
    with pytest.raises(ValueError, match=cause):
        as_numbers(array)


def test_only_float64_stays_float64():
    types = [float_type(name).name for name in ("?", "u2", "i8", "f2", ">f4", ">f8")]
    assert types == ["float32"] * 5 + ["float64"]


@pytest.mark.parametrize("channels", [2, 4])
def test_a_drawn_last_channel_is_alpha_and_a_measured_one_is_not(channels):
    planes = np.random.default_rng(0).random((channels, 40, 40))
    layout = Layout.of(planes.shape, 0)
    assert not has_alpha(planes, layout)
    planes[-1] = np.linspace(0, 1, 40)
    planes[-1, 10:20, 10:20] = 0
    assert has_alpha(planes, layout)
