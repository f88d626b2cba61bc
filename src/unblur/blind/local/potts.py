"""Mean field for a label at each pixel under a Potts prior (equations 6.4 and B.1)."""

import numpy as np
from scipy.special import softmax

from unblur.core.arrays import Floats

NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""Half of the eight; each pair is kept at its upper, or else its left, pixel."""

_COARSEST = 12
_SWEEPS = 4
_ACROSS_EDGES = 0.1  # the share of a bond that holds even across the strongest edge


def bonds_of(guide: Floats, weight: float) -> Floats:
    """The price of giving two neighbours different labels, lower where their colours differ."""
    steps = np.array([np.sum((shifted(guide, *n, "edge") - guide) ** 2, 0) for n in NEIGHBOURS])
    alike = _ACROSS_EDGES + (1 - _ACROSS_EDGES) * np.exp(-steps / (steps.mean() + 1e-12))
    lengths = np.hypot(*np.transpose(NEIGHBOURS))[:, None, None]
    return (weight * alike / lengths).astype(np.float32)


def support(shares: Floats, bonds: Floats) -> Floats:
    """What each pixel's neighbours add to the log odds of each of its labels."""
    total = np.zeros_like(shares)
    for (down, across), bond in zip(NEIGHBOURS, bonds, strict=True):
        total += bond * shifted(shares, down, across) + shifted(bond * shares, -down, -across)
    return total


def sweep(shares: Floats, evidence: Floats, bonds: Floats) -> Floats:
    """Update every pixel once. No two neighbours change together, so the free energy falls."""
    shares = shares.copy()
    for row, column in np.ndindex(2, 2):
        chosen = np.s_[:, row::2, column::2]
        shares[chosen] = softmax((evidence + support(shares, bonds))[chosen], 0)
    return shares


def settle(evidence: Floats, bonds: Floats) -> Floats:
    """Each label's probability, from its log-likelihoods (labels, height, width).

    It starts from the answer for cells of four pixels, which carries labels across flat areas.
    """
    height, width = evidence.shape[1:]
    if min(height, width) <= _COARSEST:
        shares = softmax(evidence, 0)
    else:
        # A cell has four times the pixels, but only twice the border.
        coarse = settle(4 * pooled(evidence, 2), 2 / pooled(1 / (bonds + 1e-9), 2))
        shares = coarse.repeat(2, 1).repeat(2, 2)[:, :height, :width]
    for _ in range(_SWEEPS):
        shares = sweep(shares, evidence, bonds)
    return shares


def pooled(planes: Floats, side: int) -> Floats:
    """The means of square cells; the last row and column are repeated to fill theirs."""
    planes = np.pad(planes, [(0, 0), *((0, -size % side) for size in planes.shape[1:])], "edge")
    count, height, width = planes.shape
    return planes.reshape(count, height // side, side, width // side, side).sum(2).sum(3) / side**2


def shifted(planes: Floats, down: int, across: int, beyond: str = "constant") -> Floats:
    """Each pixel's neighbour at this offset."""
    height, width = planes.shape[1:]
    padded = np.pad(planes, [(0, 0), (1, 1), (1, 1)], beyond)  # type: ignore[call-overload]
    return padded[:, 1 + down : 1 + down + height, 1 + across : 1 + across + width]
