"""An element's tables laid over a plane of pixels.

The loops work a row at a time: a row stays in the processor's nearest cache, and a loop over one
filter tap vectorizes whatever the element is.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats, Shape
from unblur.core.compiled import compiled
from unblur.variational.elements import Element


class Cells(NamedTuple):
    """The spatial term's cells: `rows` × `columns` copies of an element."""

    filters: Floats
    weights: Floats
    segments: bool
    origin: int
    rows: int
    columns: int

    @classmethod
    def over(cls, shape: Shape, element: Element) -> Cells:
        rows, columns = map(element.cells, shape)
        filters = np.ascontiguousarray(element.filters)
        return cls(filters, element.weights, element.segments, element.origin, rows, columns)


class Mass(NamedTuple):
    """The banded matrix B for which the data term is (o − i)ᵀ B (o − i).

    `bands[kinds[y], n, x]` ties pixel (y, x) to the pixel `offsets[n]` away, and band 0 is the
    diagonal. Rows far from the top and the bottom are all of one kind and are stored once.
    """

    bands: Floats
    offsets: np.ndarray
    kinds: np.ndarray

    @classmethod
    def over(cls, shape: Shape, element: Element) -> Mass:
        height, width = shape
        side, reach = element.side, element.side - 1
        stored = min(height, 2 * reach + 1)
        y, x = np.indices((element.cells(stored), element.cells(width))) + element.origin
        clique = [
            ((y + down).clip(0, stored - 1), (x + right).clip(0, width - 1))
            for down, right in product(range(side), repeat=2)
        ]
        # A negative offset wraps round to the end of its axis, which leaves the diagonal first.
        steps = np.fft.ifftshift(np.arange(-reach, reach + 1))
        bands = np.zeros((stored, len(steps), len(steps), width))
        for a, b in np.argwhere(element.mass):
            (ya, xa), (yb, xb) = clique[a], clique[b]
            np.add.at(bands, (ya, yb - ya, xb - xa, xa), element.mass[a, b])
        used = bands.any(axis=(0, 3))
        rows = np.arange(height)
        kinds = np.maximum(np.minimum(rows, reach), rows - (height - stored))
        offsets = np.ascontiguousarray(steps[np.argwhere(used)])
        return cls(np.ascontiguousarray(bands[:, used]), offsets, kinds)

    @property
    def is_diagonal(self) -> bool:
        return len(self.offsets) == 1

    def lumped(self) -> Floats:
        """The row sums of B, as a plane: the area that each pixel stands for."""
        return self.bands.sum(axis=1)[self.kinds]


@compiled
def _add(target: Floats, factor: float, source: Floats) -> None:
    for x in range(len(target)):
        target[x] += factor * source[x]


@compiled
def filter_row(cells: Cells, term: int, y: int, plane: Floats, pair: Floats, adjoint: bool) -> None:
    """Set `pair`, (2, columns), to one term's (p, q) along row y of the cells.

    With `adjoint`, go the other way: spread `pair`, times the term's weight, onto the plane.
    """
    height, width = plane.shape
    side = cells.filters.shape[-1]
    for part in range(2):
        line = pair[part]
        if not adjoint:
            line[:] = 0.0
        for down in range(side):
            pixels = plane[min(max(y + cells.origin + down, 0), height - 1)]
            for right in range(side):
                tap = cells.filters[term, part, down, right]
                if tap == 0:
                    continue
                shift = cells.origin + right
                start, stop = max(0, -shift), min(cells.columns, width - shift)
                if adjoint:
                    tap *= cells.weights[term]
                    _add(pixels[start + shift : stop + shift], tap, line[start:stop])
                    if start:
                        pixels[0] += tap * line[0]
                    if stop < cells.columns:
                        pixels[-1] += tap * line[-1]
                else:
                    _add(line[start:stop], tap, pixels[start + shift : stop + shift])
                    if start:
                        line[0] += tap * pixels[0]
                    if stop < cells.columns:
                        line[-1] += tap * pixels[-1]


@compiled
def add_mass_row(mass: Mass, y: int, plane: Floats, out: Floats) -> None:
    """Add row y of B·plane to `out`."""
    height, width = plane.shape
    for n in range(len(mass.offsets)):
        down, right = mass.offsets[n, 0], mass.offsets[n, 1]
        if 0 <= y + down < height:
            start, stop = max(0, -right), width - max(0, right)
            band, target = mass.bands[mass.kinds[y], n, start:stop], out[start:stop]
            source = plane[y + down, start + right : stop + right]
            for x in range(len(target)):
                target[x] += band[x] * source[x]


@compiled
def add_mass(mass: Mass, plane: Floats, out: Floats) -> None:
    """Add B·plane to `out`."""
    for y in range(len(plane)):
        add_mass_row(mass, y, plane, out[y])
