"""A shake with roll: how long the camera stayed in each pose, and the kernels that this leaves.

`poses` is a kernel with three axes: the roll about the middle of the scene, the shift down and the
shift across. One step of roll moves a point at an arm's length by one pixel, so all three axes grow
alike when the picture is enlarged.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unblur.blind.spectra import Frame, Spectrum
from unblur.blind.support import rescale
from unblur.core.arrays import Floats, Shape

_NEIGHBOURS_APART = 0.8  # pixels, at the ends of the roll
_MOST_KERNELS = 120


def arm(shape: Shape) -> float:
    return 0.35 * math.hypot(*shape)


def cells_over(shape: Shape, count: float) -> Shape:
    """The rows and columns of an even grid of about `count` square cells."""
    side = math.sqrt(math.prod(shape) / count)
    return tuple(min(max(round(length / side), 1), math.ceil(count)) for length in shape)


class Projection:
    """The linear map from poses of one shape to the kernels at some places.

    `places` is (count, 2): rows and columns from the middle of the scene, in arms. `rest` is the
    index of the pose that moves nothing, by default the middle one. `shifts` holds the spectrum of
    each roll's move at each place.
    """

    def __init__(self, shape: Shape, places: Floats, rest: Shape | None = None) -> None:
        middle = np.array(shape) // 2
        origin = middle if rest is None else np.array(rest)
        rolls = np.arange(shape[0]) - origin[0]
        moves = places[:, None, ::-1] * [-1, 1] * rolls[:, None] + (middle - origin)[1:]
        self._pose_shape = shape[1:]
        self.kernel_shape = tuple(
            side + 2 * math.ceil(reach)
            for side, reach in zip(shape[1:], np.abs(moves).max((0, 1)), strict=True)
        )
        self.frame = Frame(math.ceil(1.5 * side) for side in self.kernel_shape)
        down = _shifts(moves[..., 0], np.fft.fftfreq(self.frame.shape[0]))
        across = _shifts(moves[..., 1], np.fft.rfftfreq(self.frame.shape[1]))
        self.shifts = down[..., :, None] * across[..., None, :]

    def kernels(self, poses: Floats) -> Floats:
        spectra = np.einsum("prij,rij->pij", self.shifts, self.frame.transfer(poses))
        kernels = self.frame.window(spectra, self.kernel_shape)
        return np.where(kernels > 1e-6, kernels, 0)

    def gathered(self, spectra: Spectrum) -> Floats:
        """The transpose of `kernels`, from one spectrum for each place."""
        total = np.einsum("prij,pij->rij", self.shifts, spectra.conj()).conj()
        return self.frame.window(total, self._pose_shape)


def _shifts(moves: Floats, frequencies: Floats) -> Spectrum:
    """The spectra of shifts by linear interpolation, which keeps a kernel non-negative."""
    whole, part = np.divmod(moves[..., None], 1)
    turn = -2j * np.pi * frequencies
    return (np.exp(turn * whole) * (1 - part + part * np.exp(turn))).astype(np.complex64)


class Shake(NamedTuple):
    """The `poses` of a scene of `shape`, as they are in that scene reduced by `scale`."""

    poses: Floats
    scale: float
    shape: Shape

    def grid(self, frame: Shape, corner: Shape = (0, 0)) -> Floats:
        """The kernels at the centres of an even grid of cells: (rows, columns, height, width).

        The grid covers a `frame` in which the scene begins at `corner`. The mean pose moves
        nothing, so the restored picture stays in its place.
        """
        rest = ndimage.center_of_mass(self.poses)
        rolls = np.arange(len(self.poses)) - rest[0]
        furthest = math.sqrt(3 * self.poses.sum((1, 2)) @ rolls**2)
        count = math.prod(frame) * (furthest / _NEIGHBOURS_APART / arm(self.shape)) ** 2
        cells = cells_over(frame, min(max(count, 4), _MOST_KERNELS))
        centres = (np.array(list(np.ndindex(*cells))) + 0.5) / cells * frame
        places = (centres - corner - np.divide(self.shape, 2)) / arm(self.shape)
        kernels = Projection(self.poses.shape, places, rest).kernels(self.poses)
        kernels = rescale(kernels, 1 / self.scale)
        return kernels.reshape(*cells, *kernels.shape[1:])
