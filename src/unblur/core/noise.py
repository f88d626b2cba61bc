"""What the sensor did to a picture: measured once, then held for every tile.

Noise is read from the cosine transforms of small blocks. Some coefficients judge which blocks
are flat and others give the level there. Noise leaves the two sets independent, so choosing the
flattest blocks does not bias the level.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from unblur.core.arrays import Floats, Mask, Shape

PHOTOGRAPH_CLIP = 0.97
"""JPEG's ripples bring blown highlights down to about this sRGB value."""

CLIPPED_EXCESS = 0.8
"""The mean of the upper half of a standard normal: how far noise took a pixel past its clip."""

_SHAPES = ((8, 8), (4, 4), (2, 2), (1, 2))
_MOST_BLOCKS = 18_000
_ENOUGH = 100
_FINE = 0.66
_FEWEST = 0.04
_FLAT = 1.15
_CHI_SQUARE_MEDIAN = 0.455


class Growth(NamedTuple):
    """Shot noise: the variance at a value v is `variance + gain · max(v − level, 0)`."""

    level: float
    variance: float
    gain: float


@dataclass(frozen=True)
class Noise:
    """`Noise(std)` is white Gaussian noise, in the units of `Observation.pixels`.

    With `growth`, `std` is the root mean square over the picture. `correlation` is the width in
    pixels of the Gaussian that smoothed the noise. `shared` is how many times larger it is in
    brightness than if the colour channels were independent. `compressed` marks the noise of a
    processed photograph. Values equal to `floor` or `ceiling` were clipped there; if `blown`,
    by bright lights and not just by noise. `sky` is the highest level of a dark background that
    fills most of the picture. `kernel_error` is the power that the kernel fails to explain, as a
    share of its own. `area` counts the pixels that all this was measured on.
    """

    std: float
    growth: Growth | None = None
    correlation: float = 0.0
    shared: float = 1.0
    compressed: bool = False
    floor: float = -math.inf
    ceiling: float = math.inf
    blown: bool = False
    sky: float | None = None
    kernel_error: float = 0.0
    area: float = field(default=math.inf, compare=False)


class Blocks(NamedTuple):
    """Squared cosine coefficients (blocks, coefficients), and each block's mean.

    `frequencies` is (2, coefficients), down and across, with 1 for the highest there can be.
    """

    power: Floats
    means: Floats
    frequencies: Floats

    @classmethod
    def cut(cls, pieces: Sequence[Floats], largest: Shape = _SHAPES[0]) -> Blocks:
        """Overlapping blocks of (channels, height, width) pieces, less those that hold a NaN."""
        shape = [min(largest[i], *(piece.shape[i + 1] for piece in pieces)) for i in (0, 1)]
        # An odd stride meets JPEG's grid at every phase.
        stride = math.ceil(math.sqrt(sum(piece.size for piece in pieces) / _MOST_BLOCKS)) | 1
        windows = (sliding_window_view(piece, shape, (1, 2)) for piece in pieces)
        pixels = np.concatenate(
            [w[:, ::stride, ::stride].reshape(-1, math.prod(shape)) for w in windows]
        )
        basis = np.kron(*(cosines(side) for side in shape)).astype(pixels.dtype)
        coefficients = (pixels - pixels[:, :1]) @ basis.T
        means = pixels[:, 0] + coefficients[:, 0] / math.sqrt(len(basis))
        power = np.square(coefficients, out=coefficients)
        frequencies = np.indices(shape).reshape(2, -1) / np.array(shape)[:, None]
        # A block without any variation is a fill or a mask, and says nothing about the sensor.
        usable = power @ np.ones(len(basis), power.dtype) > 0
        return cls(power, means, frequencies).only(usable)

    @classmethod
    def fit(cls, pieces: Sequence[Floats]) -> Blocks:
        """The largest blocks of which enough fit between the missing pixels."""
        holes = any(np.isnan(piece).any() for piece in pieces)
        for shape in _SHAPES:
            blocks = cls.cut(pieces, shape)
            if blocks.means.size >= _ENOUGH or not holes:
                break
        return blocks

    def only(self, chosen: Mask) -> Blocks:
        if chosen.all():
            return self
        return Blocks(self.power[chosen], self.means[chosen], self.frequencies)

    def average(self, chosen: Mask) -> Floats:
        """Each block's mean power over some coefficients."""
        return self.power @ (chosen / max(int(chosen.sum()), 1)).astype(self.power.dtype)

    def coarse_and_fine(self) -> tuple[Floats, Floats]:
        """Each block's power where pictures have most of their detail, and where least."""
        height = self.frequencies.sum(0)
        fine = height >= _FINE * height.max()
        return self.average(~fine & (height > 0.15 * height.max())), self.average(fine)


def cosines(side: int) -> Floats:
    """The orthonormal cosine transform as a matrix."""
    return scipy.fft.dct(np.eye(side), axis=0, norm="ortho")


def white_variance(coarse: Floats, fine: Floats) -> float:
    """The mean `fine` power of the blocks whose `coarse` power that much noise explains."""
    if not coarse.size:
        return 0.0
    if not coarse.any():
        # Pairs of pixels have no second coefficient to judge them by; the median ignores edges.
        return float(np.median(fine)) / _CHI_SQUARE_MEDIAN
    order = np.argsort(coarse)
    levels = np.cumsum(fine[order], dtype=np.float64) / np.arange(1, order.size + 1)
    fewest = min(max(int(_FEWEST * order.size), 30), order.size)
    (explained,) = np.nonzero(coarse[order] <= _FLAT * levels)
    return float(levels[max(fewest - 1, explained[-1] if explained.size else 0)])


def estimate_std(planes: Floats, valid: Mask | None = None) -> float:
    """The level of white noise in (channels, height, width) planes, from their `valid` pixels."""
    blocks = Blocks.fit([planes if valid is None else np.where(valid, planes, np.nan)])
    return math.sqrt(white_variance(*blocks.coarse_and_fine()))
