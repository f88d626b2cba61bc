"""What a `kernel` argument means for each channel of a picture."""

from typing import Any, NamedTuple

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.checks import as_numbers
from unblur.tasks.kernel_cleaning import clean_kernel, padded, trimmed
from unblur.tasks.source import Source
from unblur.tasks.varying import ChannelBlur, VaryingBlur


class KnownBlur(NamedTuple):
    """`reported` is what `Result.kernel` shows; it can be passed back as the kernel."""

    channels: tuple[ChannelBlur, ...]
    reported: Floats | VaryingBlur
    background: float = 0.0

    @classmethod
    def shared(cls, blur: ChannelBlur, source: Source, background: float = 0.0) -> KnownBlur:
        return cls((blur,) * source.channels, blur, background)

    @property
    def side(self) -> int:
        """The longest side of any kernel, without empty margins."""
        stacks = (b.kernels if isinstance(b, VaryingBlur) else b[None] for b in self.channels)
        return max(max(trimmed(kernels).shape[1:]) for kernels in stacks)


def known_blur(kernel: Any, source: Source) -> KnownBlur:
    """None stands for no blur."""
    if kernel is None:
        return KnownBlur.shared(np.ones((1, 1)), source)
    if isinstance(kernel, VaryingBlur):
        _check_fit(kernel.kernels[0], source)
        return KnownBlur.shared(kernel, source, kernel.background)
    cleaned = [clean_kernel(each) for each in _separate(kernel, source)]
    for each in cleaned:
        _check_fit(each.taps, source)
    background = max((each.background for each in cleaned), key=abs)
    kernels = padded([each.taps for each in cleaned])
    if (kernels == kernels[0]).all():
        return KnownBlur.shared(kernels[0], source, background)
    return KnownBlur(tuple(kernels), np.moveaxis(kernels, 0, source.kernel_axis), background)


def _check_fit(kernel: Floats, source: Source) -> None:
    if any(np.greater(kernel.shape, source.frame)):
        raise ValueError(
            "the kernel, {} × {}, is larger than the picture, {} × {}".format(
                *kernel.shape, *source.frame
            )
        )


def _separate(kernel: Any, source: Source) -> list[Any]:
    """One kernel, or one for each channel."""
    if isinstance(kernel, list | tuple) and all(np.ndim(each) == 2 for each in kernel):
        if len(kernel) not in (1, source.channels):
            raise ValueError(
                f"{len(kernel)} kernels were given for a picture of {source.channels} channel(s)"
            )
        return list(kernel)
    array = as_numbers(kernel, "kernel")
    if array.ndim != 3:
        return [array]
    if not np.isfinite(array).all():
        raise ValueError("the kernel holds NaN or Inf")
    if array.shape[-1] in (3, 4) and max(array.shape[:2]) > 4 and _is_one_shape(array[..., :3]):
        opacity = array[..., 3] if array.shape[-1] == 4 else 1
        if source.channels != 4 or np.ptp(opacity) == 0:
            return [array[..., :3].sum(-1, dtype=np.float64) * opacity]
    for axis in (source.kernel_axis, 0, 2):
        if array.shape[axis] in (1, source.channels):
            return list(np.moveaxis(array, axis, 0))
    raise ValueError(
        f"the kernel is three-dimensional, {array.shape}, but is neither a picture of one kernel "
        f"nor one kernel for each of the picture's {source.channels} channel(s)"
    )


def _is_one_shape(colours: Floats) -> bool:
    """Whether the colours of a picture are multiples of each other, as far as rounding allows."""
    pixels = colours.reshape(-1, 3).astype(np.float64)
    grey = pixels.sum(1, keepdims=True)
    if not grey.any():
        return True
    misfit = np.abs(pixels - grey * (grey.T @ pixels) / (grey.T @ grey)).max()
    return bool(misfit <= (1 if colours.dtype.kind in "ui" else 0) + 1e-3 * np.abs(pixels).max())
