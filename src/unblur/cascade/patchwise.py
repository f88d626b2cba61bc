"""The data step under a blur that changes slowly, as a rolling camera's or a lens's does.

Each kernel acts only in a patch of the frame, so the cost does not grow with their number.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from unblur.cascade.data_step import DataStep, Problem
from unblur.core.arrays import Floats, Shape

_LEAST_MARGIN = 12
_ALIKE = 0.6


class Patches(NamedTuple):
    """Boxes of one `shape` in a frame, and each kernel's share of the pixels in its box."""

    shape: Shape
    boxes: list[tuple[slice, slice]]
    shares: list[Floats]

    @classmethod
    def around(cls, weights: Floats, margins: list[tuple[int, int]], side: int) -> Patches:
        """For `weights` that are drawn out over the `margins` of a frame; kernels span `side`."""
        room = max(side // 2 + 4, _LEAST_MARGIN)
        shape, places = [], []
        for axis, (before, after) in enumerate(margins):
            size = weights.shape[1 + axis]
            source = np.arange(-before, size + after).clip(0, size - 1)
            used = np.take(weights.any(2 - axis), source, 1)
            first, last = used.argmax(1), len(source) - used[:, ::-1].argmax(1)
            length = 2 * scipy.fft.next_fast_len((last - first).max() // 2 + room + 1, real=True)
            shape.append(min(length, len(source)))
            starts = ((first + last - shape[-1]) // 2).clip(0, len(source) - shape[-1])
            spans = [slice(start, start + shape[-1]) for start in starts]
            places.append([(span, source[span]) for span in spans])
        boxes, shares = [], []
        for plane, (down, rows), (across, columns) in zip(weights, *places, strict=True):
            boxes.append((down, across))
            shares.append(plane[rows][:, columns].astype(np.float32))
        return cls(tuple(shape), boxes, shares)


def changes_slowly(kernels: Floats, weights: Floats) -> bool:
    """Whether the kernels that share a pixel are alike, so that their inverses may be mixed."""
    soft = ndimage.gaussian_filter(kernels, 1, mode="constant", axes=(1, 2))
    soft = soft.reshape(len(kernels), -1)
    soft /= np.linalg.norm(soft, axis=1, keepdims=True)
    maps = weights[:, ::4, ::4].reshape(len(kernels), -1)
    return bool((soft @ soft.T)[maps @ maps.T > 0].min() > _ALIKE)


class PatchStep(DataStep):
    """`problem.transfer` is (kernels, 1, 1, rows, columns), on the frame of one patch."""

    def __init__(self, problem: Problem, patches: Patches) -> None:
        super().__init__(problem, frame=patches.shape)
        self._patches = patches

    def gather(self, residual: Floats) -> Floats:
        total = np.zeros_like(residual)
        _, boxes, shares = self._patches
        for (rows, columns), share, adjoint in zip(boxes, shares, self._adjoint, strict=True):
            spectrum = scipy.fft.rfft2(share * residual[..., rows, columns])
            total[..., rows, columns] += self._invert(adjoint * spectrum)
        return total

    def _analyse(self, planes: Floats) -> list[Floats]:
        return [
            scipy.fft.rfft2(planes[..., rows, columns]) for rows, columns in self._patches.boxes
        ]

    def _alike(self, spectrum: list[Floats], gain: Floats) -> Floats:
        return self._synthesise(spectrum, gain[None])

    def _synthesise(self, spectrum: list[Floats], gains: Floats) -> Floats:
        total = np.zeros_like(self.problem.filled[:, : spectrum[0].shape[1]])
        _, boxes, shares = self._patches
        each = np.broadcast_to(gains, (len(boxes), *gains.shape[1:]))
        for (rows, columns), share, part, gain in zip(boxes, shares, spectrum, each, strict=True):
            total[..., rows, columns] += share * self._invert(part * gain)
        return total
