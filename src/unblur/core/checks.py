"""The one way in for a user's arrays and options: check them, and find their axes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from unblur.core.arrays import Shape

MAX_PIXELS = 500_000_000
"""The most pixels that one call restores in memory."""


def as_numbers(array: ArrayLike, name: str = "image") -> NDArray[Any]:
    """`array` as a NumPy array of real numbers, copied only if it is no array yet."""
    if isinstance(array, str | PathLike):
        reader = "read_kernel" if name == "kernel" else "read"
        raise ValueError(f"{name} must be an array, not a file name; read it with unblur.{reader}")
    try:
        numbers = np.asarray(array)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers") from error
    check_real(numbers.dtype, name)
    return numbers


def check_real(dtype: DTypeLike, name: str) -> None:
    if np.dtype(dtype).kind not in "buif":
        raise ValueError(f"{name} must hold real numbers, not {np.dtype(dtype).name}")


def float_type(dtype: DTypeLike) -> np.dtype[Any]:
    """The type of a result: float32, but float64 stays float64."""
    given = np.dtype(dtype)
    return np.dtype(np.float64 if given.kind == "f" and given.itemsize >= 8 else np.float32)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(name: str, value: object, least: float = 0) -> None:
    if not isinstance(value, Real) or not least <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}, not {value!r}")


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def as_generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise ValueError(f"rng must be a Generator or a seed, not {rng!r}") from error


@dataclass(frozen=True)
class Layout:
    """How a user's axes map to (*stack, channels, height, width). Dask arrays stay lazy."""

    order: tuple[int, ...]
    channel_axis: int | None

    @classmethod
    def of(
        cls, shape: Shape, channel_axis: int | None, stack_axis: int | Sequence[int] | None = None
    ) -> Layout:
        if 0 in shape:
            raise ValueError(f"the image is empty: its shape is {shape}")
        if len(shape) < 2:
            raise ValueError(
                f"the image needs rows and columns, but its shape is {shape}; "
                "give a single row as image[None, :]"
            )
        stack = [] if stack_axis is None else np.atleast_1d(stack_axis).tolist()
        named = [_axis("stack_axis", axis, shape) for axis in stack]
        if channel_axis is not None:
            channel_axis = _axis("channel_axis", channel_axis, shape)
            named.append(channel_axis)
        if len(set(named)) < len(named):
            raise ValueError("channel_axis and stack_axis name the same axis twice")
        frame = [axis for axis in range(len(shape)) if axis not in named]
        if len(frame) < 2:
            raise ValueError(
                f"an image of shape {shape} has no axis to spare for channels or a stack; "
                "leave out channel_axis or stack_axis"
            )
        if len(frame) > 2:
            raise ValueError(
                f"an image of shape {shape} has axes besides rows and columns; name them with "
                "channel_axis (-1 for height × width × colour, 0 for channels first) "
                "or stack_axis (planes of one series)"
            )
        return cls((*named, *frame), channel_axis)

    def planes(self, image: Any) -> Any:
        """A view of `image` as (*stack, channels, height, width)."""
        ordered = image.transpose(self.order)
        return ordered if self.channel_axis is not None else ordered[..., None, :, :]

    def picture(self, planes: Any) -> Any:
        """The inverse of `planes`. Further leading axes stay in front."""
        if self.channel_axis is None:
            planes = planes[..., 0, :, :]
        leading = planes.ndim - len(self.order)
        return planes.transpose([*range(leading), *(leading + np.argsort(self.order)).tolist()])


def has_alpha(planes: Any, layout: Layout) -> bool:
    """Whether the last channel is opacity.

    Height × width × 4 is RGBA by convention. Any other second or fourth channel is opacity only if
    it is drawn, where the first is measured: mostly flat or evenly sloped, with no noise.
    """
    channels = planes.shape[-3]
    if channels == 4 and layout.channel_axis == len(layout.order) - 1:
        return True
    if channels not in (2, 4):
        return False
    height, width = planes.shape[-2:]
    rows, columns = (slice(max(size // 2 - 128, 0), size // 2 + 128) for size in (height, width))
    middle = np.asarray(planes[(0,) * (planes.ndim - 3) + (slice(None), rows, columns)], float)
    return (
        bool(np.isfinite(middle[-1]).all()) and _is_drawn(middle[-1]) and not _is_drawn(middle[0])
    )


def _is_drawn(plane: NDArray[np.float64]) -> bool:
    plane = np.where(np.isfinite(plane), plane, 0)
    twist = np.abs(np.diff(np.diff(plane, axis=0), axis=1))
    return bool(np.count_nonzero(twist > 1e-6 * np.ptp(plane)) <= 0.05 * twist.size)


def _axis(name: str, axis: object, shape: Shape) -> int:
    if not isinstance(axis, Integral) or not -len(shape) <= int(axis) < len(shape):
        raise ValueError(f"{name}={axis!r} is not an axis of an image of shape {shape}")
    return int(axis) % len(shape)
