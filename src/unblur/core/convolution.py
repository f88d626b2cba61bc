"""Blur as a linear operator K from a scene to the smaller frame that it casts light on."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from unblur.core.arrays import Floats, Shape
from unblur.core.observation import Blur


class BlurOperator:
    """K x = Σᵢ weightsᵢ · (kernelᵢ ∗ x), keeping only the pixels whose whole kernel lies in x.

    The scene x is larger than the frame by the kernel's size less one: what lies beyond the
    frame is unknown and is solved for, never padded or wrapped.
    """

    def __init__(self, blur: Blur, frame_shape: Shape) -> None:
        self._kernels = blur.kernels.astype(np.float32)
        (height, width), (rows, columns) = frame_shape, blur.kernels.shape[1:]
        self.frame_shape = (height, width)
        self.scene_shape = (height + rows - 1, width + columns - 1)
        self.fft_shape = tuple(fft.next_fast_len(n, real=True) for n in self.scene_shape)
        self.is_identity = rows == columns == 1
        self._margins = (((rows - 1) // 2, rows // 2), ((columns - 1) // 2, columns // 2))
        self._parts = None if blur.weights is None else list(_parts(self._kernels, blur.weights))

    def forward(self, scene: Floats) -> Floats:
        """K x."""
        if self.is_identity:
            return scene
        if self._parts is None:
            return self.invert(self.transform(scene) * self._transfer, self.frame_shape)
        frame = np.zeros(self.frame_shape, scene.dtype)
        for part in self._parts:
            frame[part.in_frame] += part.share * part.uniform.forward(scene[part.in_scene])
        return frame

    def adjoint(self, frame: Floats) -> Floats:
        """Kᵀ y."""
        return frame if self.is_identity else self._spread(frame, lambda each: each._conjugate)

    def normal_diagonal(self, weights: Floats) -> Floats:
        """The diagonal of Kᵀ diag(weights) K.

        Where kernels are blended it is the upper bound that squaring them before the blend gives.
        """
        if self.is_identity:
            return weights
        return np.maximum(self._spread(weights, lambda each: each._squared_conjugate), 0)

    @cached_property
    def power(self) -> Floats:
        """|K|² on the grid of `transform`, averaged over the frame."""
        if self._parts is None:
            return np.abs(self._conjugate) ** 2
        powers = (
            part.share.sum() * np.abs(self.transform(part.uniform._kernels[0])) ** 2
            for part in self._parts
        )
        return np.asarray(sum(powers) / math.prod(self.frame_shape))

    def crop(self, scene: Floats) -> Floats:
        """The part of a scene that the frame shows."""
        (top, _), (left, _) = self._margins
        return scene[top : top + self.frame_shape[0], left : left + self.frame_shape[1]]

    def extend(self, frame: Floats) -> Floats:
        """A first guess at the scene: the frame with its edges drawn outwards."""
        return np.pad(frame, self._margins, "edge")

    def transform(self, plane: Floats) -> np.ndarray:
        """The real Fourier transform of a plane, zero-padded to `fft_shape`."""
        return fft.rfft2(plane, self.fft_shape)

    def invert(self, spectrum: np.ndarray, shape: Shape) -> Floats:
        """The top left of the plane with this spectrum, which is overwritten."""
        # Axis by axis, the rows that will be dropped need no second pass and no copy is made.
        rows = fft.ifft(spectrum, axis=0, overwrite_x=True)[: shape[0]]
        return fft.irfft(rows, self.fft_shape[1], overwrite_x=True)[:, : shape[1]]

    @cached_property
    def _conjugate(self) -> np.ndarray:
        # Correlating with the flipped kernel is convolving, and puts the frame at the origin.
        return self.transform(self._kernels[0, ::-1, ::-1])

    @cached_property
    def _transfer(self) -> np.ndarray:
        return np.conj(self._conjugate)

    @cached_property
    def _squared_conjugate(self) -> np.ndarray:
        return self.transform(self._kernels[0, ::-1, ::-1] ** 2)

    def _spread(self, frame: Floats, gains: Callable[[BlurOperator], np.ndarray]) -> Floats:
        if self._parts is None:
            spectrum = self.transform(frame)
            spectrum *= gains(self)
            return self.invert(spectrum, self.scene_shape)
        scene = np.zeros(self.scene_shape, frame.dtype)
        for part in self._parts:
            scene[part.in_scene] += part.uniform._spread(part.share * frame[part.in_frame], gains)
        return scene


class _Part(NamedTuple):
    """One kernel of a varying blur, on the box outside which it has no share."""

    uniform: BlurOperator
    share: Floats
    in_frame: tuple[slice, ...]
    in_scene: tuple[slice, ...]


def _parts(kernels: Floats, weights: Floats) -> Iterator[_Part]:
    for kernel, plane in zip(kernels, weights, strict=True):
        for box in ndimage.find_objects((plane != 0).view(np.uint8)):
            share = plane[box].astype(np.float32)
            spans = zip(box, kernel.shape, strict=True)
            in_scene = tuple(slice(span.start, span.stop + side - 1) for span, side in spans)
            yield _Part(BlurOperator(Blur(kernel[None]), share.shape), share, box, in_scene)
