"""Convolution and slopes on a periodic frame, for NumPy arrays and for tensors in training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft
from array_api_compat import array_namespace, is_numpy_array

Array = Any

_PLANE = (-2, -1)


class Frame:
    """A periodic frame of at least `shape`, for arrays of the same library as `like`.

    Pictures sit in its top left corner. Kernels have odd sides and their centre in the middle.
    """

    def __init__(self, shape: Sequence[int], like: Array, multiple: int = 1) -> None:
        self.xp = array_namespace(like)
        self._fft = scipy.fft if is_numpy_array(like) else self.xp.fft
        self.shape = tuple(
            multiple * scipy.fft.next_fast_len(-(-side // multiple), real=True) for side in shape
        )
        self._down = 2 * np.pi * np.fft.fftfreq(self.shape[0])[:, None]
        self._across = 2 * np.pi * np.fft.rfftfreq(self.shape[1])
        self._ramps: dict[tuple[int, ...], Array] = {}
        roughness = 4 - 2 * np.cos(self._down) - 2 * np.cos(self._across)
        self.roughness = self.xp.asarray(roughness.astype(np.float32))
        """What `slopes` multiplies each frequency's energy by."""

    def spectrum(self, planes: Array) -> Array:
        return self._fft.rfftn(planes, s=self.shape, axes=_PLANE)

    def planes(self, spectrum: Array) -> Array:
        return self._fft.irfftn(spectrum, s=self.shape, axes=_PLANE)

    def transfer(self, kernel: Array) -> Array:
        """The spectrum of a kernel whose centre is moved to the origin."""
        return self.spectrum(kernel) * self._ramp(kernel.shape[-2:])

    def window(self, spectrum: Array, shape: Sequence[int]) -> Array:
        """The inverse of `transfer`: the values of `shape` around the origin."""
        return self.planes(spectrum * self._ramp(shape).conj())[..., : shape[0], : shape[1]]

    def _ramp(self, shape: Sequence[int]) -> Array:
        key = tuple(shape)
        if key not in self._ramps:
            ramp = np.exp(1j * (key[0] // 2) * self._down) * np.exp(
                1j * (key[1] // 2) * self._across
            )
            self._ramps[key] = self.xp.asarray(ramp.astype(np.complex64))
        return self._ramps[key]


def slopes(planes: Array) -> Array:
    """Forward differences, across and down, of (..., 1, height, width) as two channels."""
    xp = array_namespace(planes)
    return xp.concat([xp.roll(planes, -1, axis=axis) - planes for axis in (-1, -2)], axis=-3)


def power(spectrum: Array) -> Array:
    return (spectrum * spectrum.conj()).real


def total(values: Array) -> Array:
    """The sum over each picture of a batch, keeping the axes."""
    return values.sum(axis=tuple(range(1, values.ndim)), keepdims=True)
