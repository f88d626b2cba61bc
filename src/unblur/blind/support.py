"""A kernel's frame: carried to the next scale, with room to grow, and trimmed at the end."""

import math

import numpy as np
from scipy import ndimage

from unblur.core.arrays import Floats

NO_KERNEL = np.ones((1, 1), np.float32)

from unblur.blind.tune import P


def enlarge(kernel: Floats, zoom: float, limit: int) -> Floats:
    """The kernel magnified about its centroid, in a frame with room for it to grow.

    This is how the size is found: the frame follows the taps that matter, plus a margin. It
    reaches at most `limit` pixels from its centre.
    """
    strong = kernel >= P["fr"] * kernel.max()
    resampled = []
    for axis, centre in enumerate(ndimage.center_of_mass(kernel)):
        used = np.flatnonzero(strong.any(1 - axis))
        extent = max(centre - used[0], used[-1] - centre)
        reach = min(math.ceil(P["gr"] * zoom * extent + P["mar"] + (kernel.size == 1)), limit)
        places = centre + np.arange(-reach, reach + 1)[:, None] / zoom
        resampled.append(np.maximum(1 - np.abs(places - np.arange(kernel.shape[axis])), 0))
    enlarged = resampled[0] @ kernel @ resampled[1].T + 1e-12
    return (enlarged / enlarged.sum()).astype(np.float32)


def trim(kernel: Floats) -> Floats:
    """The kernel in the smallest odd frame whose centre is the pixel nearest to its centroid."""
    centre = np.rint(ndimage.center_of_mass(kernel)).astype(int)
    offsets = np.argwhere(kernel > 0) - centre
    reach = np.abs(offsets).max(0)
    trimmed = np.zeros(2 * reach + 1, np.float32)
    trimmed[tuple((offsets + reach).T)] = kernel[kernel > 0]
    return trimmed / trimmed.sum()


def prune(kernel: Floats, faint: float) -> Floats:
    """Drop taps under `faint` times the peak, then specks: a shake is one connected path."""
    labels, _ = ndimage.label(kernel >= faint * kernel.max(), np.ones((3, 3)))
    masses = np.bincount(labels.ravel(), kernel.ravel())
    masses[0] = 0
    pruned = kernel * (masses >= min(P["isl"] * masses.sum(), masses.max()))[labels]
    return pruned / pruned.sum()


def reduce(kernel: Floats, scale: float) -> Floats:
    """The kernel as it acts in a picture reduced by `scale`."""
    shares = []
    for side in kernel.shape:
        places = scale * (np.arange(side) - side // 2)
        reach = np.ceil(places[-1])
        shares.append(np.maximum(1 - np.abs(np.arange(-reach, reach + 1)[:, None] - places), 0))
    return (shares[0] @ kernel @ shares[1].T).astype(np.float32)


def width(kernel: Floats) -> float:
    """The standard deviation, in pixels, along the kernel's longest axis."""
    places = np.indices(kernel.shape).reshape(2, -1)
    spread = np.cov(places, aweights=kernel.ravel(), ddof=0)
    return math.sqrt(max(np.linalg.eigvalsh(spread)[-1], 0))
