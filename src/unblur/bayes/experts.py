"""Gaussian scale mixture experts: what a filter response says about its hidden scale.

Each function takes the squared responses (filters, rows, columns), the mixture weights
(filters, scales) and the scales' precisions in rising order. The scale j of a response r has the
probability ∝ weightⱼ · √precisionⱼ · exp(−precisionⱼ · r² / 2)  (equations 4.14 and 5.6).
"""

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled

_F = np.float32


@compiled
def expected_precisions(squares: Floats, mixtures: Floats, precisions: Floats) -> Floats:
    """The mean precision of each response."""
    count, height, width = squares.shape
    means = np.zeros_like(squares)
    odds, total = np.empty((len(precisions), width), _F), np.empty(width, _F)
    for i in range(count):
        for y in range(height):
            _odds(squares[i, y], mixtures[i], precisions, odds, total)
            row = means[i, y]
            for j in range(len(precisions)):
                precision, source = precisions[j], odds[j]
                for x in range(width):
                    row[x] += precision * source[x]
            for x in range(width):
                row[x] /= total[x]
    return means


@compiled
def drawn_precisions(
    squares: Floats, mixtures: Floats, precisions: Floats, uniforms: Floats
) -> Floats:
    """A precision for each response, drawn by inverting its distribution at `uniforms`."""
    count, height, width = squares.shape
    drawn = np.empty_like(squares)
    odds, left = np.empty((len(precisions), width), _F), np.empty(width, _F)
    for i in range(count):
        for y in range(height):
            _odds(squares[i, y], mixtures[i], precisions, odds, left)
            row, uniform = drawn[i, y], uniforms[i, y]
            for x in range(width):
                left[x] *= uniform[x]
                row[x] = precisions[0]
            for j in range(len(precisions) - 1):
                following, source = precisions[j + 1], odds[j]
                for x in range(width):
                    left[x] -= source[x]
                    row[x] = following if left[x] > 0 else row[x]
    return drawn


@compiled
def scale_counts(squares: Floats, mixtures: Floats, precisions: Floats) -> Floats:
    """How many of each filter's responses are expected to have each scale."""
    count, height, width = squares.shape
    counts = np.zeros(mixtures.shape)
    odds, total = np.empty((len(precisions), width), _F), np.empty(width, _F)
    for i in range(count):
        for y in range(height):
            _odds(squares[i, y], mixtures[i], precisions, odds, total)
            for j in range(len(precisions)):
                share, source = _F(0), odds[j]
                for x in range(width):
                    share += source[x] / total[x]
                counts[i, j] += share
    return counts


@compiled
def _odds(
    squares: Floats, mixture: Floats, precisions: Floats, odds: Floats, total: Floats
) -> None:
    """Fill in one row's unnormalized probabilities and their sums.

    They are taken relative to the widest scale, so their sum stays positive for any response.
    """
    total[:] = 0
    for j in range(len(precisions)):
        height = mixture[j] * np.sqrt(precisions[j])
        rate, row = _F(0.5) * (precisions[j] - precisions[0]), odds[j]
        for x in range(len(squares)):
            row[x] = height * _decay(rate * squares[x])
            total[x] += row[x]


@compiled
def _decay(t: np.float32) -> np.float32:
    """exp(−t) for t ≥ 0, to 1 part in 10⁴ wherever it matters; libm's would not vectorize."""
    u = min(t, _F(48)) * _F(-1 / 64)
    e = _F(1 / 24) + u * (_F(1 / 120) + u * _F(1 / 720))
    e = _F(1) + u * (_F(1) + u * (_F(1 / 2) + u * (_F(1 / 6) + u * e)))
    for _ in range(6):
        e *= e
    return e
