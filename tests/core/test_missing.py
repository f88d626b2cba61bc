import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from unblur.core.missing import fill_missing


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_filling_keeps_known_pixels_and_stays_within_their_range(height, width, share):
    rng = np.random.default_rng(0)
    planes = rng.uniform(2, 3, (2, height, width)).astype(np.float32)
    missing = rng.random(planes.shape) < share
    missing[:, 0, 0] = False
    filled, valid = fill_missing(np.where(missing, np.nan, planes))
    assert filled.dtype == np.float32
    assert np.array_equal(filled[~missing], planes[~missing])
    assert 2 <= filled.min() <= filled.max() <= 3
    assert np.array_equal(valid, ~missing) if missing.any() else valid is None


def test_a_hole_in_a_ramp_follows_the_ramp():
    ramp = np.tile(np.arange(64.0), (1, 64, 1))
    holed = ramp.copy()
    holed[:, 20:30, 30:40] = np.inf
    assert np.abs(fill_missing(holed)[0] - ramp).max() < 3
