import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unblur.core.encoding import to_light, to_srgb
from unblur.core.units import find_units


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(-6, 6), st.floats(-100, 100), st.integers(1, 40))
def test_units_follow_an_affine_change(power, offset, height):
    planes, gain = np.random.default_rng(0).random((2, height, 30)), 10.0**power
    before, after = find_units(planes), find_units(gain * (planes + offset))
    assert after.scale == pytest.approx(gain * before.scale)
    assert after.offset == pytest.approx(gain * (before.offset + offset), abs=1e-9 * gain)


def test_a_hot_pixel_and_missing_ones_do_not_set_the_units():
    planes = np.broadcast_to(np.linspace(2, 5, 400), (1, 400, 400)).copy()
    planes[0, 9, 9], planes[0, 50:60] = 1e6, np.nan
    assert find_units(planes) == pytest.approx((2, 3), abs=0.03)


def test_a_constant_has_a_usable_scale():
    assert find_units(np.full((1, 20, 20), 7.0)) == (7, 1)


def test_the_srgb_curve_has_its_standard_values_and_clips_nothing():
    assert to_light(np.array([0, 0.5, 1])) == pytest.approx([0, 0.21404, 1], abs=1e-5)
    values = np.linspace(-0.5, 2, 101)
    np.testing.assert_allclose(to_srgb(to_light(values)), values, atol=1e-6)
