"""One kernel as a user brings it, in any scale and perhaps on a background, made ready to use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unblur.core.arrays import Floats, Mask
from unblur.core.checks import as_numbers

MAX_KERNEL = 601
"""The longest side of a kernel, not counting empty margins."""


class CleanKernel(NamedTuple):
    """`taps` sum to 1. `background` is the level that was removed, as a fraction of the peak."""

    taps: Floats
    background: float


def clean_kernel(kernel: ArrayLike) -> CleanKernel:
    taps: Floats = as_numbers(kernel, "kernel").astype(np.float64)
    if taps.ndim == 1:
        raise ValueError("the kernel is one-dimensional; give kernel[None, :] or kernel[:, None]")
    if taps.ndim != 2 or not taps.size:
        raise ValueError(f"a kernel must be two-dimensional, but its shape is {taps.shape}")
    if not np.isfinite(taps).all():
        raise ValueError("the kernel holds NaN or Inf")
    taps, background = _without_background(taps)
    total = taps.sum()
    if total <= 1e-3 * np.abs(taps).sum():
        raise ValueError("the kernel sums to zero or less; a blur needs a positive sum")
    taps = taps / total
    rows, columns = trimmed(taps[None]).shape[1:]
    if max(rows, columns) > MAX_KERNEL:
        raise ValueError(f"the kernel spans {rows} × {columns} pixels; the limit is {MAX_KERNEL}")
    return CleanKernel(taps, background)


def padded(kernels: Sequence[Floats]) -> Floats:
    """Kernels of any sizes in one array, each with its centre at index size // 2."""
    rows, columns = np.max([kernel.shape for kernel in kernels], 0)
    stacked = np.zeros((len(kernels), rows, columns))
    for slot, kernel in zip(stacked, kernels, strict=True):
        top, left = rows // 2 - kernel.shape[0] // 2, columns // 2 - kernel.shape[1] // 2
        slot[top : top + kernel.shape[0], left : left + kernel.shape[1]] = kernel
    return stacked


def trimmed(kernels: Floats) -> Floats:
    """(n, rows, columns) kernels with odd sides and the same centre, less their empty margins."""
    kernels = np.pad(kernels, [(0, 0), *((0, 1 - side % 2) for side in kernels.shape[1:])])
    keep = [slice(None)]
    for other in (2, 1):
        mass = np.abs(kernels).sum(other).max(0)
        margin = np.count_nonzero(np.cumsum(mass + mass[::-1]) < 1e-6)
        keep.append(slice(margin, len(mass) - margin))
    return kernels[tuple(keep)]


def _without_background(taps: Floats) -> tuple[Floats, float]:
    """Take away a flat level that a measured spot stands on, and the noise around the spot.

    The wings of a cut-off blur are no background: they fall from the middle of each side towards
    the corners. A box has no spot above its level. A level that holds under a twentieth of the
    light stays, since faint diffraction rings look the same.
    """
    if min(taps.shape) < 9:
        return taps, 0.0
    down = np.abs(np.linspace(-1, 1, taps.shape[0]))[:, None]
    across = np.abs(np.linspace(-1, 1, taps.shape[1]))
    distance = np.hypot(down, across)
    corners = taps[distance >= np.quantile(distance, 0.9)]
    middles = taps[(np.maximum(down, across) == 1) & (np.minimum(down, across) <= 0.5)]
    bends = np.concatenate([np.diff(side, 2) for side in (*taps[[0, -1]], *taps.T[[0, -1]])])
    noise = float(np.median(np.abs(bends))) / (0.6745 * np.sqrt(6))
    level = float(np.median(corners))
    peak = float(taps.max() - level)
    if peak <= 0 and np.median(middles) == level and taps.mean() > 0.7 * level > taps.min():
        raise ValueError("the kernel is dark on a light ground; invert it")
    doubt = 4 * noise / len(middles) ** 0.5
    slope = abs(np.median(middles) - level)
    if peak <= 10 * noise or slope > min(0.2 * abs(level), 0.03 * peak) + min(doubt, 0.02 * peak):
        return taps, 0.0
    if abs(level) <= 4 * noise / np.sqrt(len(corners)) or abs(level) < 0.05 * abs(taps.mean()):
        return taps, 0.0
    spot = _spot(taps - level, noise)
    if np.count_nonzero(~spot) >= len(corners):
        level = float(taps[~spot].mean())
    return np.where(spot, taps - level, 0), float(level / peak)


def _spot(taps: Floats, noise: float) -> Mask:
    """Where the kernel stands clear of the noise, and a pixel around that."""
    from scipy import ndimage

    clear = ndimage.uniform_filter(taps, 3) > 4 * noise / 3 + 1e-9 * taps.max()
    return ndimage.binary_dilation(clear, np.ones((3, 3)))
