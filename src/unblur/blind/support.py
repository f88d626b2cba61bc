"""A kernel's frame: carried to the next scale, with room to grow, and trimmed at the end."""

import math

import numpy as np
from scipy import ndimage

from unblur.core.arrays import Floats

NO_KERNEL = np.ones((1, 1), np.float32)

_FAINT_TAP = 0.03
_FAINT_ISLAND = 0.01


def enlarge(kernel: Floats, zoom: float, limit: int) -> Floats:
    """The kernel magnified about its centroid, in a frame with room for it to grow.

    This is how the size is found: the frame follows the taps that matter, plus a margin. It
    reaches at most `limit` pixels from its centre.
    """
    kernel = _without_islands(kernel)
    strong = kernel >= _FAINT_TAP * kernel.max()
    resampled = []
    for axis, centre in enumerate(ndimage.center_of_mass(kernel)):
        used = np.flatnonzero(strong.any(1 - axis))
        extent = max(centre - used[0], used[-1] - centre)
        reach = min(math.ceil(1.15 * zoom * extent + 3), limit)
        places = centre + np.arange(-reach, reach + 1)[:, None] / zoom
        resampled.append(np.maximum(1 - np.abs(places - np.arange(kernel.shape[axis])), 0))
    enlarged = resampled[0] @ kernel @ resampled[1].T + 1e-12
    return (enlarged / enlarged.sum()).astype(np.float32)


def trim(kernel: Floats) -> Floats:
    """The kernel in the smallest odd frame whose centre is the pixel nearest to its centroid."""
    kernel = _without_islands(kernel)
    centre = np.rint(ndimage.center_of_mass(kernel)).astype(int)
    offsets = np.argwhere(kernel > 0) - centre
    reach = np.abs(offsets).max(0)
    trimmed = np.zeros(2 * reach + 1, np.float32)
    trimmed[tuple((offsets + reach).T)] = kernel[kernel > 0]
    return trimmed / trimmed.sum()


def _without_islands(kernel: Floats) -> Floats:
    """Drop specks and haze: a shake is a connected path, so only faint taps next to one stay."""
    near = ndimage.maximum_filter(kernel >= _FAINT_TAP * kernel.max(), 3)
    labels, _ = ndimage.label(near, np.ones((3, 3)))
    masses = np.bincount(labels.ravel(), (kernel * near).ravel())
    return kernel * (masses >= min(_FAINT_ISLAND * kernel.sum(), masses.max()))[labels]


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
