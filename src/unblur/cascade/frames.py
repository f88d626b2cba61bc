"""Pieces of a `Problem` that training examples and real pictures must build in the same way."""

import numpy as np
import scipy.fft

from unblur.core.arrays import Floats, Shape

PHOTOGRAPH_BEND = 32.0
"""With this bend the stabilising curve is close to sRGB's."""

PHOTOGRAPH_CLIP = 0.97
"""JPEG's ripples bring blown highlights down to about this sRGB value."""

CLIPPED_EXCESS = 0.8
"""The mean of the upper half of a standard normal: how far noise took a pixel past its clip."""


def transfer(kernel: Floats, frame: Shape) -> Floats:
    """The real Fourier transform of a kernel centred on the origin of a periodic frame."""
    spread = np.zeros(frame, np.float32)
    rows, columns = (
        (np.arange(side) - side // 2) % size for side, size in zip(kernel.shape, frame, strict=True)
    )
    spread[rows[:, None], columns] = kernel
    return scipy.fft.rfft2(spread)
