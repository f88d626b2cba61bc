"""A smooth filling for missing pixels, so that every method starts from finite values."""

import numpy as np

from unblur.core.arrays import Floats, Mask


def fill_missing(planes: Floats) -> tuple[Floats, Mask | None]:
    """(channels, height, width) planes with NaN and Inf filled in, and where they were finite.

    The mask is None if nothing is missing. A plane with no value at all becomes zero.
    """
    valid = np.isfinite(planes)
    if valid.all():
        return planes, None
    return _fill(np.where(valid, planes, 0), valid.astype(planes.dtype)), valid


def _fill(sums: Floats, counts: Floats) -> Floats:
    """Means where there are any; elsewhere those of the picture at half the size, enlarged."""
    means = sums / np.maximum(counts, 1)
    height, width = sums.shape[1:]
    if counts.all() or height == width == 1:
        return means
    coarse = _fill(_halved(sums), _halved(counts))
    return np.where(counts > 0, means, _doubled(_doubled(coarse, 1), 2)[:, :height, :width])


def _halved(planes: Floats) -> Floats:
    even = np.pad(planes, [(0, 0), (0, planes.shape[1] % 2), (0, planes.shape[2] % 2)])
    rows = even[:, ::2] + even[:, 1::2]
    return rows[..., ::2] + rows[..., 1::2]


def _doubled(planes: Floats, axis: int) -> Floats:
    """Linear interpolation at twice the rate."""
    fine = np.arange(2 * planes.shape[axis])
    near, far = fine // 2, fine // 2 + 2 * (fine % 2) - 1
    return 0.75 * planes.take(near, axis) + 0.25 * planes.take(far, axis, mode="clip")
