import mpmath
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from unblur.variational.penalties import greatest_curvature, penalize


def evaluate(lorentzian, segments, epsilon, p, q):
    p, q, value = np.array([p]), np.array([q]), np.empty(1)
    penalize(lorentzian, segments, epsilon, p, q, value)
    return value[0], p[0], q[0]


def printed_closed_form(lorentzian, epsilon, p, q):
    """Equations 3.32 and 3.33, which are good given enough digits."""
    if lorentzian:
        a, b = (q - p) / epsilon, p / epsilon
        x = mpmath.log(1 + (a + b) ** 2)
        y = x - mpmath.log(1 + b**2)
        return -2 + x + b / a * y + 2 / a * (mpmath.atan(a + b) - mpmath.atan(b))
    a, b = q - p, p
    x, y = mpmath.hypot(a + b, epsilon), mpmath.hypot(b, epsilon)
    z = mpmath.log(x + a + b) - mpmath.log(y + b)
    return ((a + b) * x - b * y + epsilon**2 * z) / (2 * a)


@pytest.mark.parametrize("lorentzian", [False, True])
@settings(derandomize=True, deadline=None, max_examples=200)
@given(p=st.floats(-255, 255), digits=st.floats(-16, 2.7), rises=st.booleans(), e=st.floats(-6, 2))
@example(p=-200.0, digits=2.6, rises=True, e=-6.0)
@example(p=0.0, digits=-16.0, rises=True, e=-2.0)
@example(p=0.7, digits=-2.45, rises=False, e=0.0)
def test_segment_means_stay_accurate_however_short_the_segment(lorentzian, p, digits, rises, e):
    q, epsilon = p + (1 if rises else -1) * 10**digits, 10**e
    with mpmath.workdps(150):
        step = mpmath.mpf(10) ** -40
        at = [mpmath.mpf(epsilon), mpmath.mpf(p), mpmath.mpf(q) + step / 3]
        value = printed_closed_form(lorentzian, *at)
        by_p = (printed_closed_form(lorentzian, at[0], at[1] + step, at[2]) - value) / step
        by_q = (printed_closed_form(lorentzian, at[0], at[1], at[2] + step) - value) / step
    found = evaluate(lorentzian, True, epsilon, p, q)
    steepest = 1 / epsilon if lorentzian else 1
    assert found[0] == pytest.approx(float(value), rel=1e-10, abs=1e-12)
    assert found[1:] == pytest.approx((float(by_p), float(by_q)), abs=1e-9 * steepest)


@pytest.mark.parametrize("lorentzian", [False, True])
@pytest.mark.parametrize("p", [0.0, 0.3, -40.0])
def test_a_segment_of_no_length_is_a_point(lorentzian, p):
    value, slope, _ = evaluate(lorentzian, False, 0.01, p, 0.0)
    assert evaluate(lorentzian, True, 0.01, p, p) == pytest.approx((value, slope / 2, slope / 2))


@pytest.mark.parametrize("lorentzian", [False, True])
def test_greatest_curvature_is_reached_and_not_passed(lorentzian):
    points = np.linspace(-2, 2, 4001)
    slopes = [evaluate(lorentzian, False, 0.3, p, 0.0)[1] for p in points]
    curvature = np.abs(np.gradient(slopes, points)).max()
    assert curvature == pytest.approx(greatest_curvature(lorentzian, 0.3), rel=1e-3)
