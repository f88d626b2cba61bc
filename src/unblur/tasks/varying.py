"""A known blur that changes over the frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unblur.core.arrays import Floats
from unblur.core.checks import as_numbers
from unblur.core.observation import Blur
from unblur.tasks.kernel_cleaning import clean_kernel, padded, trimmed


class VaryingBlur:
    """Several kernels, mixed in shares that change over the frame.

    A blurred pixel is Σᵢ weights[i] · (kernels[i] ∗ sharp) at that pixel.

    Parameters
    ----------
    kernels : sequence of 2-D arrays
        Each is cleaned and normalised as a single kernel would be. Their sizes may differ.
    weights : array of shape (len(kernels), rows, columns)
        A map for each kernel, at any resolution. The maps are stretched over the whole frame by
        linear interpolation, and scaled to sum to 1 at each pixel.

    Examples
    --------
    >>> from unblur.kernels import gaussian
    >>> left_to_right = VaryingBlur([gaussian(1), gaussian(2)], [[[1, 0]], [[0, 1]]])
    >>> left_to_right.kernels.shape
    (2, 17, 17)
    """

    def __init__(self, kernels: Sequence[ArrayLike] | Floats, weights: ArrayLike) -> None:
        cleaned = [clean_kernel(kernel) for kernel in kernels]
        maps = as_numbers(weights, "weights").astype(np.float32)
        if maps.ndim != 3 or len(maps) != len(cleaned) or not maps.size:
            raise ValueError(
                f"weights must hold one 2-D map for each of the {len(cleaned)} kernels, "
                f"but its shape is {maps.shape}"
            )
        total = maps.sum(0)
        if not (np.isfinite(total).all() and maps.min() >= 0 and total.min() > 0):
            raise ValueError("weights must be finite, not negative, and nowhere all zero")
        self.kernels: Floats = padded([kernel.taps for kernel in cleaned])
        self.weights: Floats = maps / total
        self.background = max((kernel.background for kernel in cleaned), key=abs)

    @classmethod
    def from_grid(cls, grid: Any) -> VaryingBlur:
        """The blur that has `grid[row][column]` at the centre of each cell of an even grid.

        Parameters
        ----------
        grid : array of shape (rows, columns, kernel rows, kernel columns), or nested lists

        Examples
        --------
        >>> from unblur.kernels import motion
        >>> VaryingBlur.from_grid([[motion(9, 0), motion(9, 20)]]).weights.shape
        (2, 1, 2)
        """
        if not np.iterable(grid) or not all(map(np.iterable, grid)):
            raise ValueError("the grid must be rows of kernels")
        rows = [list(row) for row in grid]
        if len(set(map(len, rows))) != 1:
            raise ValueError("each row of the grid must have the same number of kernels")
        kernels = [kernel for row in rows for kernel in row]
        return cls(kernels, np.eye(len(kernels)).reshape(len(kernels), len(rows), len(rows[0])))

    def __repr__(self) -> str:
        count, rows, columns = self.kernels.shape
        return f"<VaryingBlur of {count} kernels, {rows} × {columns}>"


ChannelBlur = Floats | VaryingBlur


def blur_over(blur: ChannelBlur, frame: tuple[int, int], rows: slice, columns: slice) -> Blur:
    """The blur of one window of the frame, without the kernels that play no part there."""
    if not isinstance(blur, VaryingBlur):
        return Blur(trimmed(blur[None]).astype(np.float32))
    down = _positions(rows, frame[0], blur.weights.shape[1])
    across = _positions(columns, frame[1], blur.weights.shape[2])
    top, left = int(down[0]), int(across[0])
    nearby = blur.weights[:, top : int(np.ceil(down[-1])) + 1, left : int(np.ceil(across[-1])) + 1]
    used = nearby.any((1, 2))
    kernels = trimmed(blur.kernels[used]).astype(np.float32)
    if len(kernels) == 1:
        return Blur(kernels)
    maps = _interpolated(nearby[used], across - left, 2)
    weights = np.empty((len(maps), len(down), len(across)), np.float32)
    for plane, coarse in zip(weights, maps, strict=True):
        plane[:] = _interpolated(coarse[None], down - top, 1)
    return Blur(kernels, weights)


def _positions(span: slice, pixels: int, cells: int) -> Floats:
    """Where the centres of a span of pixels fall among the centres of the map's cells."""
    return np.clip((np.arange(span.start, span.stop) + 0.5) * cells / pixels - 0.5, 0, cells - 1)


def _interpolated(maps: Floats, positions: Floats, axis: int) -> Floats:
    before = positions.astype(int)
    share = (positions - before).astype(np.float32).reshape((-1, 1) if axis == 1 else (1, -1))
    return (1 - share) * maps.take(before, axis) + share * maps.take(before + 1, axis, mode="clip")
