"""The penalties φ, at a point and averaged along a segment, with their derivatives.

Total variation is √(g² + ε²), where ε may be zero; the Lorentzian is log(1 + g²/ε²). Each function
of (p, q, ε) returns the value and its derivatives by p and by q.
"""

import math
from collections.abc import Callable

import numba

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled

Term = tuple[float, float, float]

_TINY = 1e-150
_ALMOST_ONE = 1 - 1e-15
# Below this relative length a segment's series is exact to about 1e-12, and its closed form is not.
_SHORT = 3e-3

# Inlining gives each penalty a loop of its own, with no call or choice inside it.
_inlined = numba.njit(inline="always", error_model="numpy")


@_inlined
def _tv_at_point(p: float, q: float, epsilon: float) -> Term:
    length = math.sqrt(p * p + q * q + epsilon * epsilon)
    inverse = 1 / (length + _TINY)
    return length, p * inverse, q * inverse


@_inlined
def _lorentzian_at_point(p: float, q: float, epsilon: float) -> Term:
    square = p * p + q * q
    slope = 2 / (epsilon * epsilon + square)
    return math.log1p(square / (epsilon * epsilon)), p * slope, q * slope


@_inlined
def _tv_on_segment(p: float, q: float, epsilon: float) -> Term:
    """With S = φ(p) + φ(q) and t = (q − p)/S, the mean is S/4 + (middle² + ε²·atanh(t)/t)/S.

    This follows from asinh(q/ε) − asinh(p/ε) = 2·atanh(t). All three parts are positive, so
    nothing cancels however short the segment or small ε.
    """
    middle, span, floor = (p + q) / 2, q - p, epsilon * epsilon
    ends = math.sqrt(p * p + floor) + math.sqrt(q * q + floor)
    inverse = 1 / (ends + _TINY)
    t = min(abs(span) * inverse, _ALMOST_ONE)
    short = t < _SHORT
    ratio = 1 + t * t * (1 / 3 + t * t / 5) if short else math.log((1 + t) / (1 - t)) / (2 * t)
    mean = ends / 4 + (middle * middle + floor * ratio) * inverse
    if short:
        by_span = floor * inverse * inverse * (span * inverse) * (2 / 3 + 0.8 * t * t)
    else:
        by_span = (ends / 2 - mean) / span
    return mean, middle * inverse - by_span, middle * inverse + by_span


@_inlined
def _lorentzian_on_segment(p: float, q: float, epsilon: float) -> Term:
    p, q = p / epsilon, q / epsilon
    middle, span = (p + q) / 2, q - p
    if span * span < _SHORT**2 * (1 + middle * middle):
        # φ(z) = 2·Re log(z + i), so its derivatives are powers of 1/(z + i).
        w = complex(middle, -1.0) * (1 / (1 + middle * middle))
        u = (span * w) * (span * w)
        mean = math.log1p(middle * middle) - (u / 12 + u * u / 160).real
        by_middle = (w * (2 + u / 6)).real
        by_span = -span * (w * w * (1 / 6 + u / 40)).real
    else:
        at_p, at_q = math.log1p(p * p), math.log1p(q * q)
        by_middle = (at_q - at_p) / span
        by_span = (2 - middle * by_middle - 2 * math.atan2(span, 1 + p * q) / span) / span
        mean = (at_p + at_q) / 2 - span * by_span
    return mean, (by_middle / 2 - by_span) / epsilon, (by_middle / 2 + by_span) / epsilon


@_inlined
def _each(
    term: Callable[[float, float, float], Term], epsilon: float, p: Floats, q: Floats, out: Floats
) -> None:
    for x in range(len(out)):
        out[x], p[x], q[x] = term(p[x], q[x], epsilon)


@compiled
def penalize(
    lorentzian: bool, segments: bool, epsilon: float, p: Floats, q: Floats, out: Floats
) -> None:
    """Put the terms of a row of cells in `out`, and replace p and q by the derivatives."""
    if lorentzian and segments:
        _each(_lorentzian_on_segment, epsilon, p, q, out)
    elif lorentzian:
        _each(_lorentzian_at_point, epsilon, p, q, out)
    elif segments:
        _each(_tv_on_segment, epsilon, p, q, out)
    else:
        _each(_tv_at_point, epsilon, p, q, out)


def greatest_curvature(lorentzian: bool, epsilon: float) -> float:
    """The largest φ″, which both penalties reach at zero."""
    return 2 / epsilon**2 if lorentzian else 1 / epsilon
