"""A picture as the search for localized blur sees it, at any scale."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from unblur.blind.support import enlarge, trim
from unblur.core.arrays import Floats, Mask, Shape
from unblur.core.convolution import BlurOperator
from unblur.core.observation import Blur


class Picture(NamedTuple):
    """One or three planes in working units, the pixels that were measured, and their noise.

    `std` is that of the planes' mean, times the root of their number. A `photograph` is
    display-encoded or compressed.
    """

    pixels: Floats
    valid: Mask
    std: float
    photograph: bool

    @property
    def shape(self) -> Shape:
        return self.valid.shape

    def brightness(self) -> tuple[Floats, float]:
        """One plane, and its noise."""
        return self.pixels.mean(0), self.std / len(self.pixels) ** 0.5

    def part(self, rows: slice, columns: slice) -> Picture:
        return self._replace(pixels=self.pixels[:, rows, columns], valid=self.valid[rows, columns])

    def reduced(self, factor: float) -> Picture:
        if factor == 1:
            return self
        valid = bicubic(self.valid[None], 1 / factor)[0] > 0.5
        return Picture(bicubic(self.pixels, 1 / factor), valid, self.std / factor, self.photograph)


def bicubic(planes: Floats | Mask, size: float | Shape) -> Floats:
    """(planes, height, width) at another scale or in another shape."""
    if not isinstance(size, tuple):
        size = tuple(max(round(side * size), 1) for side in planes.shape[1:])
    images = (Image.fromarray(plane.astype(np.float32)) for plane in planes)
    return np.array(
        [image.resize((size[1], size[0]), Image.Resampling.BICUBIC) for image in images]
    )


class Layer(NamedTuple):
    """A kernel, as it acts in the picture reduced by `factor`.

    `trust` is how much of the restoration to keep: a doubtful kernel does more good in part.
    """

    kernel: Floats
    factor: int
    trust: float = 1.0

    def enlarged(self, further: int = 1) -> Floats:
        """The kernel in the picture itself, or in one that is `further` times larger."""
        zoom = self.factor * further
        limit = zoom * max(self.kernel.shape)
        return self.kernel if zoom == 1 else trim(enlarge(self.kernel, zoom, limit), limit)


def around(region: Mask, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold a region and a margin."""
    rows, columns = (np.flatnonzero(region.any(axis)) for axis in (1, 0))
    return (
        slice(max(rows[0] - margin, 0), rows[-1] + margin + 1),
        slice(max(columns[0] - margin, 0), columns[-1] + margin + 1),
    )


def blurred(plane: Floats, kernel: Floats) -> Floats:
    """The plane is taken to go on beyond its edges as it ends."""
    blur = BlurOperator(Blur.uniform(kernel), plane.shape)
    return blur.forward(blur.extend(plane))


def interior(region: Mask, kernel: Floats) -> Mask:
    """The pixels whose blur draws on the region alone."""
    return blurred(region.astype(np.float32), kernel) > 0.96
