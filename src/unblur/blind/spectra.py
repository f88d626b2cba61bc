"""Convolution and slopes on a periodic frame."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.fft
from array_api_compat import array_namespace
from numpy.typing import NDArray

from unblur.core.arrays import Array, Floats
from unblur.core.kernels import roughness

Spectrum = NDArray[Any]


class Frame:
    """A periodic frame of at least `shape`. Kernels are odd-sized and centred."""

    def __init__(self, shape: Iterable[int]) -> None:
        self.shape = tuple(scipy.fft.next_fast_len(side, real=True) for side in shape)
        self.roughness = roughness(self.shape)
        """What `slopes` multiplies each frequency's energy by."""

    def spectrum(self, planes: Array) -> Spectrum:
        return _fft(planes).rfftn(planes, s=self.shape, axes=(-2, -1))

    def planes(self, spectrum: Spectrum) -> Array:
        return _fft(spectrum).irfftn(spectrum, s=self.shape, axes=(-2, -1))

    def transfer(self, kernel: Floats) -> Spectrum:
        """The spectrum of a kernel, or of each of a stack, with its centre moved to the origin."""
        xp = array_namespace(kernel)
        plane = xp.zeros((*kernel.shape[:-2], *self.shape), dtype=xp.float32)
        plane[..., *_around_origin(kernel.shape[-2:])] = kernel
        return self.spectrum(plane)

    def window(self, spectrum: Spectrum, shape: Sequence[int]) -> Floats:
        """The inverse of `transfer`: the values of `shape` around the origin."""
        return self.planes(spectrum)[..., *_around_origin(shape)]


def _fft(values: Array) -> Any:
    """SciPy's transforms, or in training those of the tensors' own library."""
    return scipy.fft if isinstance(values, np.ndarray) else array_namespace(values).fft


def _around_origin(shape: Sequence[int]) -> tuple[NDArray[np.intp], ...]:
    return np.ix_(*(np.arange(side) - side // 2 for side in shape))


def slopes(planes: Floats) -> Floats:
    """Periodic forward differences, down and across, along a new first axis."""
    result = np.empty((2, *planes.shape), planes.dtype)
    np.subtract(planes[..., 1:, :], planes[..., :-1, :], out=result[0, ..., :-1, :])
    np.subtract(planes[..., 0, :], planes[..., -1, :], out=result[0, ..., -1, :])
    np.subtract(planes[..., 1:], planes[..., :-1], out=result[1, ..., :-1])
    np.subtract(planes[..., 0], planes[..., -1], out=result[1, ..., -1])
    return result


def slopes_adjoint(steps: Floats) -> Floats:
    down, across = steps
    return np.roll(down, 1, -2) - down + np.roll(across, 1, -1) - across


def squared(steps: Floats) -> Floats:
    """The squared length of each pixel's slope."""
    return steps[0] * steps[0] + steps[1] * steps[1]


def power(spectrum: Spectrum) -> Floats:
    return spectrum.real**2 + spectrum.imag**2
