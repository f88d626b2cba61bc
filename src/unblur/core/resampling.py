"""Planes at another size."""

import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from unblur.core.arrays import Floats, Shape


def at_most(frame: Shape, pixels: int) -> tuple[int, int]:
    """The frame, shrunk in proportion if it has more than this many pixels."""
    scale = min(math.sqrt(pixels / math.prod(frame)), 1)
    height, width = (math.ceil(scale * side) for side in frame)
    return height, width


def resized(plane: ArrayLike, frame: Shape) -> Floats:
    """As float32. Shrinking takes the mean over each pixel's area; enlarging is bicubic."""
    values = np.asarray(plane, np.float32)
    shrinks = math.prod(frame) < values.size
    method = Image.Resampling.BOX if shrinks else Image.Resampling.BICUBIC
    return np.array(Image.fromarray(values).resize((frame[1], frame[0]), method))
