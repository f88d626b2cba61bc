"""Where a frame is cut. Tiles in memory and chunks of a Dask array follow the same cuts."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from unblur.core.arrays import Shape

GRID = 16
"""Windows start on multiples of this, so that JPEG blocks and the network's coarser scales fall
on the same pixels in a tile as in the whole frame."""

_WINDOW = 928  # a tile with its halo; the network takes about 0.6 GB for that

Region = tuple[slice, slice]


@dataclass(frozen=True)
class Cuts:
    """The tiles along one axis: each keeps the span between two `edges` and sees `halo` beyond."""

    edges: tuple[int, ...]
    halo: int

    @classmethod
    def around(cls, wanted: slice, size: int, tile: int, halo: int) -> Cuts:
        start = max(wanted.start // GRID * GRID - halo, 0)
        length = min(wanted.stop + halo, size) - start
        count = 1 if length <= tile + 2 * halo else math.ceil(length / tile)
        # Equal tiles but for the last, as Zarr stores them, and none narrower than the halo.
        step = GRID * math.ceil(length / count / GRID)
        while step < length and 0 < length % step < halo:
            step += GRID
        return cls((*range(start, start + length, step), start + length), halo)

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in pairwise(self.edges))

    @property
    def widest(self) -> int:
        """The most that any tile sees."""
        return max(seen.stop - seen.start for seen in map(self.seen, range(len(self.lengths))))

    @property
    def span(self) -> slice:
        return slice(self.edges[0], self.edges[-1])

    def kept(self, index: int) -> slice:
        return slice(self.edges[index], self.edges[index + 1])

    def seen(self, index: int) -> slice:
        return slice(
            max(self.edges[index] - self.halo, self.edges[0]),
            min(self.edges[index + 1] + self.halo, self.edges[-1]),
        )


def cut(frame: Shape, region: Region, kernel_side: int, tile: int | None) -> tuple[Cuts, Cuts]:
    """Tiles that cover a region of the frame, and as much around it as affects the result."""
    halo = GRID * math.ceil((32 + 1.25 * (kernel_side - 1)) / GRID)
    if tile is None:
        tile = max(_WINDOW - 2 * halo, 4 * halo)
    # No tile may be narrower than the halo: Dask takes a halo from the next chunk only.
    tile = max(tile, 2 * halo)
    rows, columns = (Cuts.around(region[axis], frame[axis], tile, halo) for axis in (0, 1))
    return rows, columns


def strips(span: slice, length: int) -> list[slice]:
    """A span in pieces of one length but for the last, for work that needs no halo."""
    starts = range(span.start, span.stop, length)
    return [slice(start, min(start + length, span.stop)) for start in starts]


def within(inner: slice, outer: slice) -> slice:
    """`inner`, counted from the start of `outer`."""
    return slice(inner.start - outer.start, inner.stop - outer.start)


def checked_region(region: Any, frame: tuple[int, int]) -> Region:
    """A user's region with explicit bounds; None is the whole frame."""
    if region is None:
        region = (slice(None), slice(None))
    try:
        (top, bottom, down), (left, right, across) = (
            part.indices(size) for part, size in zip(region, frame, strict=True)
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"region must be two slices, such as numpy.s_[100:300, 200:500], not {region!r}"
        ) from error
    if down != 1 or across != 1:
        raise ValueError("the slices of region cannot have a step")
    if top >= bottom or left >= right:
        raise ValueError(f"region holds no pixel of the {frame[0]} × {frame[1]} picture")
    return slice(top, bottom), slice(left, right)
