"""Ways to spoil a sharp picture. Values run from 0 to 1; noise is given in grey levels of 255.

A picture's place in its suite seeds its noise and picks its kernel, so a suite is the same on
every run. Blurred pictures are smaller than their sources: their edges hold light from outside
the frame, as a photograph's do.
"""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import cycle
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import affine_transform
from scipy.signal import fftconvolve

from unblur.core.arrays import Floats, Mask, Shape
from unblur.core.encoding import to_light, to_srgb


class Case(NamedTuple):
    """A spoiled picture, the right answer, and the kernel if there was one. Channels come last."""

    observed: Floats
    sharp: Floats
    kernel: Floats | None = None
    blurred_region: Mask | None = None


def noisy(pictures: Iterable[Floats], noise: float) -> Iterator[Case]:
    """White noise alone, not clipped or rounded: the convention of published denoising tables."""
    for seed, picture in enumerate(pictures):
        yield Case(picture + noise / 255 * _white(seed, picture.shape), picture)


def known_blur(
    pictures: Iterable[Floats], kernels: Sequence[Floats], noise: float
) -> Iterator[Case]:
    """The kernels in turn, then white noise, then rounding to 8 bits."""
    for seed, (picture, kernel) in enumerate(zip(pictures, cycle(kernels))):
        blurred, sharp = _blur(picture, kernel)
        yield Case(recorded(blurred, noise, seed), sharp, kernel)


def camera(pictures: Iterable[Floats], kernels: Sequence[Floats]) -> Iterator[Case]:
    """A camera's JPEG: blur in linear light, blown highlights, shot noise, sRGB, quality 90."""
    for seed, (picture, kernel) in enumerate(zip(pictures, cycle(kernels))):
        light = to_light(picture)
        highlight_gain = np.interp(light, [0.9, 1.0], [1.0, 4.0])
        blurred, sharp = _blur(light * highlight_gain, kernel)
        blurred = blurred.clip(min=0)
        sensed = blurred + np.sqrt(1e-4 * blurred + 1e-6) * _white(seed, blurred.shape)
        jpeg = BytesIO()
        Image.fromarray(to_bytes(to_srgb(sensed))).save(jpeg, format="JPEG", quality=90)
        yield Case(np.asarray(Image.open(jpeg)) / 255, to_srgb(sharp.clip(0, 1)), kernel)


def rolling_shake(pictures: Iterable[Floats]) -> Iterator[Case]:
    """A camera that drifts along a curve while it rolls by 2.5 degrees; noise 2.55, 8 bits."""
    times = np.linspace(-1, 1, 41)
    for seed, picture in enumerate(pictures):
        drift, bend = np.random.default_rng(seed).uniform(-5, 5, (2, 2))
        shifts = np.outer(times, drift) + np.outer(times**2 - 1 / 3, bend)
        blurred = swept(picture, np.radians(1.25 * times), shifts)[20:-20, 20:-20]
        yield Case(recorded(blurred, 2.55, seed), picture[20:-20, 20:-20])


def swept(picture: Floats, angles: Floats, shifts: Floats) -> Floats:
    """The mean of a grey picture's views, each turned about the middle and then shifted."""
    middle = (np.array(picture.shape) - 1) / 2
    total = np.zeros(picture.shape)
    for cosine, sine, shift in zip(np.cos(angles), np.sin(angles), shifts, strict=True):
        turn = np.array([[cosine, -sine], [sine, cosine]])
        total += affine_transform(picture, turn, middle + shift - turn @ middle, order=1)
    return total / len(angles)


def mosaic(pictures: Iterable[Floats], height: int, width: int) -> Floats:
    """A picture of any size, from square ones laid side by side."""
    pictures = list(pictures)
    supply, side = cycle(pictures), len(pictures[0])
    strips = [
        np.hstack([next(supply) for _ in range(0, width, side)]) for _ in range(0, height, side)
    ]
    return np.vstack(strips)[:height, :width]


def recorded(picture: Floats, noise: float, seed: int) -> Floats:
    """With white noise, then rounded to 8 bits."""
    return to_bytes(picture + noise / 255 * _white(seed, picture.shape)) / 255


def to_bytes(picture: Floats) -> np.ndarray:
    return (255 * picture.clip(0, 1)).round().astype(np.uint8)


def _blur(picture: Floats, kernel: Floats) -> tuple[Floats, Floats]:
    """The part of the blurred picture that the source determines, and the source cut to match."""
    taps = kernel.reshape(kernel.shape + (1,) * (picture.ndim - 2))
    blurred = fftconvolve(picture, taps, mode="valid", axes=(0, 1))
    top, left = (kernel.shape[0] - 1) // 2, (kernel.shape[1] - 1) // 2
    return blurred, picture[top : top + blurred.shape[0], left : left + blurred.shape[1]]


def _white(seed: int, shape: Shape) -> Floats:
    return np.random.default_rng(seed).standard_normal(shape)
