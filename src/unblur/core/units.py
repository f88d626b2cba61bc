"""Working units: an offset and a scale, read off the picture, that bring its content to 0..1."""

from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats

_BLOCK = 4


class Units(NamedTuple):
    """A user's value is `offset + scale * working value`."""

    offset: float
    scale: float


def find_units(planes: Floats) -> Units:
    """The units of (channels, height, width) planes, in which NaN marks a missing pixel.

    They follow any change a·planes + b with a > 0, so results do too. Block means keep noise from
    widening the range, and percentiles keep a few stars or hot pixels from doing so.
    """
    channels, height, width = planes.shape
    block = _BLOCK if min(height, width) >= 4 * _BLOCK else 1
    rows, columns = height // block, width // block
    blocks = planes[:, : rows * block, : columns * block]
    blocks = blocks.reshape(channels, rows, block, columns * block).sum(2, dtype=np.float64)
    means = np.asarray(sum(blocks[..., start::block] for start in range(block))) / block**2
    for values, tail in ((means, 0.1), (planes, 0.0)):
        values = values[np.isfinite(values)]
        if values.size:
            low, high = np.percentile(values, [tail, 100 - tail])
            if high > low:
                return Units(float(low), float(high - low))
    return Units(float(values[0]) if values.size else 0.0, 1.0)
