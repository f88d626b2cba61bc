"""A kernel's shape: its frame from scale to scale, its stray taps, and measures of its extent."""

import math

import numpy as np
from scipy import ndimage

from unblur.blind.spectra import Frame
from unblur.core.arrays import Floats

NO_KERNEL = np.ones((1, 1), np.float32)

_SPECK = 0.04


def typical_tap(kernel: Floats) -> float:
    """The height of the taps that hold most of the kernel; one spike hardly raises it."""
    return float(np.sum(kernel**1.5) / kernel.sum()) ** 2


def widths(kernel: Floats) -> tuple[float, float]:
    """The standard deviations, in pixels, along the kernel's shortest and longest axes."""
    places = np.indices(kernel.shape).reshape(2, -1)
    variances = np.linalg.eigvalsh(np.cov(places, aweights=kernel.ravel(), ddof=0))
    short, long = np.sqrt(np.maximum(variances, 0)).tolist()
    return short, long


def area(kernel: Floats) -> float:
    """The count of taps, with faint ones counting in part."""
    return float(np.sqrt(kernel).sum() ** 2 / kernel.sum())


def unevenness(kernel: Floats) -> float:
    """1 if all taps are equal; about 2 for a shake; more for a spot with faint surroundings."""
    return area(kernel) * float(np.sum(kernel**2) / kernel.sum() ** 2)


def likeness(first: Floats, second: Floats) -> float:
    """The cosine between two kernels, at the best whole shift."""
    frame = Frame(np.add(first.shape, second.shape))
    overlap = frame.planes(frame.spectrum(first) * frame.spectrum(second).conj())
    return float(overlap.max() / (np.linalg.norm(first) * np.linalg.norm(second)))


def prune(kernel: Floats, faint: float) -> Floats:
    """Drop taps under `faint` times the typical one, then specks: a shake is one connected path."""
    labels, masses = _pieces(kernel, kernel >= faint * typical_tap(kernel))
    pruned = kernel * (masses >= min(_SPECK * masses.sum(), masses.max()))[labels]
    return pruned / pruned.sum()


def _pieces(kernel: Floats, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, _ = ndimage.label(chosen, np.ones((3,) * kernel.ndim))
    return labels, np.bincount(labels.ravel(), (kernel * chosen).ravel())


def enlarge(kernel: Floats, zoom: float, limit: int) -> Floats:
    """The kernel magnified about its centroid, in a frame with room for it to grow.

    This is how the size is found: the frame follows the taps that matter, plus a margin. It
    reaches at most `limit` pixels from its centre. The kernel may have any number of axes.
    """
    strong = kernel >= 0.1 * typical_tap(kernel)
    margin = 1.2 if kernel.size > 1 else 3
    enlarged = kernel
    for centre, used in zip(ndimage.center_of_mass(kernel), np.nonzero(strong), strict=True):
        extent = max(centre - used.min(), used.max() - centre)
        reach = min(math.ceil(1.1 * zoom * extent + margin), limit)
        places = centre + np.arange(-reach, reach + 1) / zoom
        # Each product takes the first axis and puts it last.
        enlarged = np.tensordot(enlarged, _tents(np.arange(len(enlarged)), places), (0, 0))
    if not enlarged.any():
        return enlarge(np.ones((1,) * kernel.ndim), 1, limit)
    return (enlarged / enlarged.sum()).astype(np.float32)


def rescale(kernel: Floats, scale: float) -> Floats:
    """The kernel, or each of a stack, as it acts in a picture magnified by `scale`."""
    shares = []
    for side in kernel.shape[-2:]:
        places = scale * (np.arange(side) - side // 2)
        reach, width = np.ceil(places[-1] + max(scale - 1, 0)), max(scale, 1)
        tents = _tents(np.arange(-reach, reach + 1) / width, places / width)
        shares.append(tents / tents.sum(0))
    return (shares[0] @ kernel @ shares[1].T).astype(np.float32)


def _tents(rows: np.ndarray, columns: np.ndarray) -> Floats:
    return np.maximum(1 - np.abs(rows[:, None] - columns), 0)


def trim(kernel: Floats, limit: int) -> Floats:
    """The kernel in the smallest odd frame whose centre is the pixel nearest to its centroid.

    Taps further than `limit` from the centre are dropped.
    """
    while True:
        centre = np.rint(ndimage.center_of_mass(kernel)).astype(int)
        places = np.argwhere(kernel > 0)
        distances = np.abs(places - centre)
        if distances.max() <= limit:
            break
        kernel = kernel.copy()
        kernel[tuple(places[distances.max(1).argmax()])] = 0
    reach = distances.max(0)
    trimmed = np.zeros(2 * reach + 1, np.float32)
    trimmed[tuple((places - centre + reach).T)] = kernel[kernel > 0]
    return trimmed / trimmed.sum()
