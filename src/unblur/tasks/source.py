"""A user's picture with its axes found and its missing pixels marked, read a window at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np

from unblur.core.arrays import Floats, Shape
from unblur.core.checks import Layout, as_numbers, check_real, has_alpha


class Window(NamedTuple):
    """A rectangle of some channels in one plane of the stack."""

    plane: tuple[int, ...]
    channels: slice
    rows: slice
    columns: slice

    @property
    def key(self) -> tuple[int | slice, ...]:
        return (*self.plane, self.channels, self.rows, self.columns)


@dataclass(frozen=True)
class Source:
    """`planes` and `missing` are NumPy or Dask views of shape (*stack, channels, height, width).

    `channels` does not count an alpha channel, which comes last.
    """

    planes: Any
    missing: Any
    layout: Layout
    channels: int
    colour: bool

    @classmethod
    def of(
        cls,
        image: Any,
        mask: Any = None,
        channel_axis: int | None = None,
        stack_axis: int | Sequence[int] | None = None,
        alpha: bool | None = None,
        colour: bool = True,
    ) -> Source:
        array = _as_array(image, "image")
        layout = Layout.of(array.shape, channel_axis, stack_axis)
        planes = layout.planes(array)
        missing = None if mask is None else _missing(_as_array(mask, "mask"), array.shape, layout)
        if missing is not None and not isinstance(missing, np.ndarray):
            planes = _as_lazy(planes)
        if alpha is None:
            alpha = colour and has_alpha(planes, layout)
        if alpha and planes.shape[-3] < 2:
            raise ValueError("alpha=True needs a channel_axis with at least two channels")
        channels = planes.shape[-3] - bool(alpha)
        return cls(planes, missing, layout, channels, colour and channels == 3)

    @property
    def lazy(self) -> bool:
        return not isinstance(self.planes, np.ndarray)

    @property
    def stack(self) -> Shape:
        return self.planes.shape[:-3]

    @property
    def frame(self) -> tuple[int, int]:
        return self.planes.shape[-2:]

    @property
    def groups(self) -> list[slice]:
        """The channels that are restored together: colours jointly, other bands each alone."""
        if self.colour:
            return [slice(0, 3)]
        return [slice(channel, channel + 1) for channel in range(self.channels)]

    @property
    def kernel_axis(self) -> int:
        """Per-channel kernels lie as the channels do: before, within or after the frame's axes."""
        channel_axis = self.layout.channel_axis or 0
        return sum(axis < channel_axis for axis in self.layout.order[-2:])

    def whole(self, plane: tuple[int, ...], channels: slice) -> Window:
        height, width = self.frame
        return Window(plane, channels, slice(0, height), slice(0, width))

    def read_channel(self, plane: tuple[int, ...], channel: int) -> Floats:
        """The whole frame of one channel, as `read` gives it. It must have a pixel to show."""
        (values,) = self.read([self.whole(plane, slice(channel, channel + 1))])[0]
        if np.isnan(values).all():
            raise ValueError("every pixel of a channel is missing: NaN, Inf, or True in the mask")
        return values

    def part(self, rows: slice, columns: slice) -> Source:
        missing = None if self.missing is None else self.missing[..., rows, columns]
        return replace(self, planes=self.planes[..., rows, columns], missing=missing)

    def crop(self, array: Any, rows: slice, columns: slice) -> Any:
        """Rows and columns of an array, or of a series of them, in the user's layout."""
        key = [slice(None)] * len(self.layout.order)
        key[self.layout.order[-2]], key[self.layout.order[-1]] = rows, columns
        return None if array is None else array[(..., *key)]

    def raw(self, window: Window) -> tuple[Any, Any]:
        """The stored values in a window, and its part of the mask."""
        return self.planes[window.key], None if self.missing is None else self.missing[window.key]

    def read(self, windows: Sequence[Window]) -> list[Floats]:
        """Each window as float64, with NaN where a pixel is missing."""
        parts = [self.raw(window) for window in windows]
        if self.lazy:
            import dask

            parts = list(dask.compute(*parts))
        return [marked(*part) for part in parts]


def marked(stored: Any, missing: Any) -> Floats:
    """A float64 copy with NaN for each pixel that is masked or not finite."""
    values = np.array(stored, np.float64, order="C")
    # Rasters of float32 mark "no data" with the end of its range.
    beyond = stored.dtype.kind == "f" and np.abs(values) >= (
        3e38 if stored.itemsize == 4 else np.inf
    )
    for unknown in (np.ma.getmask(stored), missing, beyond):
        if np.any(unknown):
            values[np.asarray(unknown, bool)] = np.nan
    return values


def is_blank(values: Floats) -> bool:
    """Whether each channel is constant, or missing altogether."""
    return not np.any(np.fmax.reduce(values, (1, 2)) > np.fmin.reduce(values, (1, 2)))


def _as_array(array: Any, name: str) -> Any:
    """A checked NumPy array (a masked one keeps its mask), or a Dask array for lazy input."""
    is_store = isinstance(array, str | PathLike) and fspath(array).rstrip("/").endswith(".zarr")
    is_zarr = type(array).__module__.partition(".")[0] == "zarr"
    if is_store or is_zarr or getattr(array, "__dask_graph__", lambda: None)() is not None:
        array = _as_lazy(array, stored=is_store or is_zarr)
        check_real(array.dtype, name)
        if math.isnan(array.size):
            raise ValueError(f"{name} has unknown chunk sizes; call compute_chunk_sizes() first")
        return array
    numbers = as_numbers(array, name)
    return array if np.ma.isMaskedArray(array) else numbers


def _as_lazy(array: Any, stored: bool = False) -> Any:
    try:
        import dask.array
        import zarr
    except ImportError as error:
        raise ValueError("Dask arrays and Zarr stores need: pip install 'unblur[dask]'") from error
    if not stored:
        return dask.array.asarray(array) if hasattr(array, "dims") else dask.array.asanyarray(array)
    if not isinstance(array, zarr.Array | zarr.Group):
        try:
            array = zarr.open(array, mode="r")
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot open the Zarr store: {error}") from error
    if isinstance(array, zarr.Group):
        raise ValueError(f"the Zarr store is a group; pass one of its members: {sorted(array)}")
    return dask.array.from_zarr(array)


def _missing(mask: Any, shape: Shape, layout: Layout) -> Any:
    """The mask spread over all the planes of an image of this shape."""
    planes = layout.planes(np.broadcast_to(0, shape)).shape
    grey = tuple(size for axis, size in enumerate(shape) if axis != layout.channel_axis)
    if mask.shape == shape:
        return layout.planes(mask)
    if mask.shape == planes[-2:]:
        return np.broadcast_to(mask, planes)
    if mask.shape == grey and layout.channel_axis is not None:
        spread = mask[(slice(None),) * layout.channel_axis + (None,)]
        return np.broadcast_to(layout.planes(spread), planes)
    raise ValueError(
        f"mask has shape {mask.shape}; it must match the image, {shape}, "
        f"or its rows and columns, {planes[-2:]}"
    )
