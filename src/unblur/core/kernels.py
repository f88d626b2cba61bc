"""Blur kernels of common shapes: odd-sized, summing to 1, with their centroid at the centre."""

import math

import numpy as np
import scipy.fft

from unblur.core.arrays import Floats, Shape
from unblur.core.checks import as_generator

LARGEST = 2001
"""The longest side, in pixels, of a kernel made here."""

_SAMPLES_PER_PIXEL = 8


def motion(length: float, angle: float = 0.0) -> Floats:
    """The blur of steady movement along a straight line.

    Parameters
    ----------
    length : float
        The distance moved, in pixels.
    angle : float
        The direction in degrees, anticlockwise from the horizontal as the picture displays.

    Examples
    --------
    >>> motion(4).round(3)
    array([[0.125, 0.25 , 0.25 , 0.25 , 0.125]])
    """
    length = _extent("length", length, LARGEST - 3)
    turn = math.radians(_finite("angle", angle))
    count = 2 * _SAMPLES_PER_PIXEL * max(math.ceil(length), 1)
    along = length * ((np.arange(count) + 0.5) / count - 0.5)
    return trace(along[:, None] * np.array([-math.sin(turn), math.cos(turn)]))


def disk(radius: float) -> Floats:
    """The blur of a lens out of focus; each tap is the area that the disk covers of its pixel.

    Parameters
    ----------
    radius : float
        In pixels.

    Examples
    --------
    >>> disk(2.5).shape
    (5, 5)
    """
    radius = _extent("radius", radius, LARGEST // 2)
    reach = math.ceil(radius - 0.5)
    if reach <= 0:
        return np.ones((1, 1))

    def under_arc(x: Floats) -> Floats:
        sine = np.minimum(x / radius, 1)
        return radius**2 * (sine * np.sqrt(1 - sine**2) + np.arcsin(sine)) / 2

    # The signed area of the disk between its centre and each pixel corner, then differences.
    edges = np.arange(-reach, reach + 2) - 0.5
    x, y = np.abs(edges)[None], np.abs(edges)[:, None]
    flat = np.minimum(x, np.sqrt(np.maximum(radius**2 - y**2, 0)))
    corners = (flat * y + under_arc(x) - under_arc(flat)) * np.outer(np.sign(edges), np.sign(edges))
    areas = np.diff(np.diff(corners, axis=0), axis=1)
    areas[areas < 1e-9] = 0
    return areas / areas.sum()


def gaussian(sigma: float) -> Floats:
    """A Gaussian blur, sampled at pixel centres out to four standard deviations.

    Parameters
    ----------
    sigma : float
        The standard deviation, in pixels.

    Examples
    --------
    >>> gaussian(2).shape
    (17, 17)
    """
    sigma = _extent("sigma", sigma, LARGEST // 8)
    reach = int(4 * sigma + 0.5)
    if reach == 0:
        return np.ones((1, 1))
    profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.outer(profile, profile) / profile.sum() ** 2


def shake(size: int, rng: np.random.Generator | int | None = None) -> Floats:
    """A random blur from a hand-held camera.

    The camera follows a path in three dimensions, a steady drift plus a few tremors of random
    frequency, and the kernel is that path seen from a random direction.

    Parameters
    ----------
    size : int
        The side of the square kernel, in pixels. An even size is raised by one.
    rng : numpy.random.Generator or int, optional
        The source of randomness, or a seed.

    Examples
    --------
    >>> shake(15, rng=0).shape
    (15, 15)
    """
    if _extent("size", size, LARGEST) != int(size) or size < 1:
        raise ValueError(f"size must be a whole number of pixels, at least 1, not {size!r}")
    rng = as_generator(rng)
    reach = int(size) // 2
    time = np.linspace(0, 1, 4 * _SAMPLES_PER_PIXEL * (reach + 1))[:, None]
    cycles = rng.uniform(0.2, 1, 4) * rng.uniform(0.6, 3.5)
    phases = 2 * np.pi * (time * cycles + rng.random(4))
    tremor = np.sin(phases) @ (rng.standard_normal((4, 3)) / (0.5 + cycles[:, None]))
    view, _ = np.linalg.qr(rng.standard_normal((3, 2)))
    path = (tremor + 1.5 * time * rng.standard_normal(3)) @ view
    path -= path.mean(0)
    kernel = trace(path * (max(reach - 0.5, reach / 2) / np.abs(path).max()))
    return np.pad(kernel, [(reach - side // 2,) * 2 for side in kernel.shape])


def trace(path: Floats) -> Floats:
    """The kernel left by a point that spends equal time at each (row, column) offset of `path`."""
    path = np.round(path, 9)
    reach = np.ceil(np.abs(path).max(0)).astype(int)
    corner = np.floor(path).astype(int)
    down, right = (path - corner).T
    rows, columns = (corner + reach).T
    kernel = np.zeros(2 * reach + 2)
    for row, row_share in ((rows, 1 - down), (rows + 1, down)):
        for column, column_share in ((columns, 1 - right), (columns + 1, right)):
            np.add.at(kernel, (row, column), row_share * column_share)
    return kernel[:-1, :-1] / len(path)


def transfer(kernel: Floats, frame: Shape) -> Floats:
    """The real Fourier transform of a kernel centred on the origin of a periodic frame."""
    spread = np.zeros(frame, np.float32)
    rows, columns = (
        (np.arange(side) - side // 2) % size for side, size in zip(kernel.shape, frame, strict=True)
    )
    spread[rows[:, None], columns] = kernel
    return scipy.fft.rfft2(spread)


def roughness(frame: Shape) -> Floats:
    """|∇|² at each frequency of a periodic frame, laid out as `transfer` is."""
    rows = 2 - 2 * np.cos(2 * np.pi * np.fft.fftfreq(frame[0])).astype(np.float32)
    columns = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(frame[1])).astype(np.float32)
    return rows[:, None] + columns


def _finite(name: str, value: float) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def _extent(name: str, value: float, limit: int) -> float:
    if not 0 <= _finite(name, value) <= limit:
        raise ValueError(f"{name} must be between 0 and {limit} pixels, not {value!r}")
    return float(value)
