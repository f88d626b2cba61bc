"""What the trees see of an estimate: cues to branch on, and samples to predict from.

Cues are measured against the noise and samples are differences, so the trees know nothing of a
picture's units, offset or extent.
"""

from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.core.filters import respond


def _bank() -> Floats:
    filters = np.zeros((2, 4, 3, 3), np.float32)
    for index, (down, across) in enumerate([(0, 1), (1, 0), (1, 1), (1, -1)]):
        filters[:, index, 1, 1] = -1, -2
        filters[:, index, 1 + down, 1 + across] = 1
        filters[1, index, 1 - down, 1 - across] = 1
    return filters.reshape(8, 3, 3)


FILTERS = _bank()
"""The field's factors: first and second differences across, down and along both diagonals."""

CUES = 33
"""The first is 1, and the next are the logarithms of each filter's local energy."""

SAMPLES = 42
"""The estimate's 5 × 5 pixels less the middle one, and 3 × 3 of its residual and its change."""

_FAINT = np.float32(0.01)


class Features(NamedTuple):
    """`cues` is (CUES, *cliques). `signals` is (3, *cliques) with two more pixels all round."""

    cues: Floats
    signals: Floats


def describe(
    scene: Floats,
    change: Floats,
    residual: Floats,
    coverage: Floats,
    unit: Floats,
    kernel: Floats,
) -> Features:
    """The features of every 3 × 3 clique of an estimated `scene`.

    `change` is what the last stage added to it, `residual` what it leaves of the input, projected
    back, and `coverage` how much of each pixel's light was measured. `unit` is the noise's level
    at each clique.
    """
    inner = np.s_[1:-1, 1:-1]
    energy = respond(FILTERS, scene)
    energy /= unit
    np.square(energy, out=energy)
    energy += _FAINT
    near = _pool(energy, 1)
    extra = np.square(np.stack([residual[inner], change[inner]]) / unit) + _FAINT
    wide = _pool(np.concatenate([near[:4], near[4:].sum(0)[None], _pool(extra, 1)]), 2)
    slope = wide[:4].sum(0)
    far = _pool(_pool(slope[None], 4), 3)[0]

    cues = np.empty((CUES, *slope.shape), np.float32)
    cues[0] = 1
    cues[1:9] = near
    np.divide(energy, near, out=cues[9:17])
    cues[17:23] = slope, far, near[:4].sum(0) / far, wide[4] / slope, wide[5], wide[6]
    cues[23] = coverage[inner].clip(0.05, 20)
    np.log(cues[1:24], out=cues[1:24])
    cues[24:26] = (near[0:4:2] - near[1:4:2]) / (near[0:4:2] + near[1:4:2])
    cues[26:28] = (wide[0:4:2] - wide[1:4:2]) / (wide[0:4:2] + wide[1:4:2])
    cues[28] = np.sqrt(cues[26] ** 2 + cues[27] ** 2)
    cues[29:] = _traits(kernel)[:, None, None]
    signals = np.pad(np.stack([scene, residual, change]), ((0, 0), (1, 1), (1, 1)), "edge")
    return Features(cues, signals)


def _traits(kernel: Floats) -> Floats:
    """How much noise a kernel passes, how much of that is fine, and in which direction."""
    energy = float(np.sum(kernel**2))
    passed = np.square(respond(FILTERS[:4], np.pad(kernel, 2))).sum((1, 2))
    leaning = (passed[::2] - passed[1::2]) / (passed[::2] + passed[1::2])
    return np.array([np.log(max(energy, 2e-3)), np.log(max(passed.sum() / energy, 0.1)), *leaning])


@compiled
def read(cues: Floats, signals: Floats, y: int, x: int, vector: Floats) -> None:
    """Fill `vector` with the cues and then the samples of the clique at (y, x)."""
    for index in range(CUES):
        vector[index] = cues[index, y, x]
    index, middle = CUES, signals[0, y + 2, x + 2]
    for down in range(5):
        for across in range(5):
            if down != 2 or across != 2:
                vector[index] = signals[0, y + down, x + across] - middle
                index += 1
    for plane in range(1, 3):
        for down in range(1, 4):
            for across in range(1, 4):
                vector[index] = signals[plane, y + down, x + across]
                index += 1


@compiled
def _pool(planes: Floats, step: int) -> Floats:
    """Smooth by (1, 2, 1) / 4 both ways, with taps `step` apart and the edges drawn outwards."""
    count, height, width = planes.shape
    pooled = np.empty_like(planes)
    line = np.empty(width + 2 * step, np.float32)
    middle, right = line[step:], line[2 * step :]
    for index in range(count):
        for y in range(height):
            above, here = planes[index, max(y - step, 0)], planes[index, y]
            below, row = planes[index, min(y + step, height - 1)], pooled[index, y]
            for x in range(width):
                middle[x] = above[x] + here[x] + here[x] + below[x]
            line[:step], middle[width:] = middle[0], middle[width - 1]
            for x in range(width):
                row[x] = (line[x] + middle[x] + middle[x] + right[x]) * np.float32(1 / 16)
    return pooled
