"""How close a result is to the sharp picture, in dB. Results are clipped to 0..1 first."""

from itertools import product
from math import floor

import numpy as np

from unblur.core.arrays import Floats

_MARGIN = 15


def psnr(result: Floats, sharp: Floats) -> float:
    """Peak signal-to-noise ratio of the whole frame, edges included."""
    return _decibels(np.square(result.clip(0, 1) - sharp).mean())


def aligned_psnr(result: Floats, sharp: Floats, reach: int = 5) -> float:
    """The score of Levin et al. 2009, which forgives a shift of up to `reach` pixels.

    It leaves out a margin of 15 pixels, finds the best whole shift, and refines that by up to a
    pixel in quarters, interpolating bilinearly.
    """
    result = result.clip(0, 1)
    inner = sharp[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

    def window(down: int, right: int) -> Floats:
        return result[_MARGIN + down :, _MARGIN + right :][: inner.shape[0], : inner.shape[1]]

    def mismatch(shift: tuple[float, float]) -> float:
        corners = product(*map(_neighbours, shift))
        moved = sum(a * b * window(down, right) for (down, a), (right, b) in corners)
        return float(np.square(moved - inner).mean())

    whole = min(product(range(-reach, reach + 1), repeat=2), key=mismatch)
    near = [np.unique((start + np.linspace(-1, 1, 9)).clip(-reach, reach)) for start in whole]
    return _decibels(min(map(mismatch, product(*near))))


def _neighbours(position: float) -> list[tuple[int, float]]:
    """The whole positions that linear interpolation draws on, with their weights."""
    below = floor(position)
    beyond = position - below
    return [(below, 1 - beyond), (below + 1, beyond)] if beyond else [(below, 1.0)]


def _decibels(mean_square: float) -> float:
    return float(-10 * np.log10(mean_square + 1e-12))
