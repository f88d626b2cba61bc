"""`from_point_source`: a kernel measured from a picture of an LED, of beads or of stars."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.core.checks import check_choice
from unblur.core.encoding import ENCODINGS, Encoding, to_light
from unblur.core.noise import PHOTOGRAPH_CLIP
from unblur.tasks.kernel_cleaning import padded
from unblur.tasks.source import Source, Window
from unblur.tasks.spot_average import average_spots
from unblur.tasks.spots import deviation, find_spots
from unblur.tasks.survey import white

MOST_PIXELS = 64_000_000
_LEAST_SIDE = 7
_PLATEAU = 4  # this many pixels at the very same highest value were clipped there
_ABSENT = "no point of light stands clear of the background and its noise"


def from_point_source(
    image: Any,
    *,
    encoding: Encoding = "linear",
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    stack_axis: int | Sequence[int] | None = None,
    alpha: bool | None = None,
    colour: bool = True,
) -> Floats:
    """The blur shown by a picture of points of light: an LED, fluorescent beads or stars.

    The background, the noise and hot pixels are removed. Sources that are saturated, cut by the
    edge, or unlike the others (pairs, clumps, galaxies) are left out. The rest are aligned to a
    fraction of a pixel and averaged.

    Parameters
    ----------
    encoding : {"linear", "srgb"}
        "srgb" for a camera's JPEG or the like, whose values are first taken back to light.
    stack_axis : int or sequence of int, optional
        Of a stack, such as one through focus, the plane with the highest peak is used. The other
        parameters are as in `unblur.deblur`.

    Returns
    -------
    ndarray
        Odd-sized and summing to 1. Colour gives one kernel; separate bands give one each, along
        the picture's channel axis.

    Raises
    ------
    ValueError
        If there is no source, or every one is saturated or otherwise unusable.

    Examples
    --------
    >>> import numpy as np, unblur
    >>> shake = unblur.kernels.shake(15, rng=0)
    >>> picture = np.random.default_rng(0).normal(100, 1, (75, 75)) + 9000 * np.pad(shake, 30)
    >>> bool(abs(unblur.kernels.from_point_source(picture).max() / shake.max() - 1) < 0.2)
    True
    """
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    kernels, _ = measure_kernels(source, encoding)
    return kernels[0] if len(kernels) == 1 else np.moveaxis(kernels, 0, source.kernel_axis)


def measure_kernels(source: Source, encoding: Encoding) -> tuple[Floats, list[str]]:
    """(bands, rows, columns), and a sentence for each band on the sources that were used."""
    check_choice("encoding", encoding, ENCODINGS)
    if math.prod(source.frame) > MOST_PIXELS or min(source.frame) < _LEAST_SIDE:
        raise ValueError(
            "the picture is {} × {}; ".format(*source.frame)
            + f"point sources need {_LEAST_SIDE} pixels a side, and {MOST_PIXELS:,} in all at most"
        )
    kernels, notes = [], []
    for number, channels in enumerate(source.groups, 1):
        band = f"in channel {number}, " if len(source.groups) > 1 else ""
        light, clipped = _light(source, _best_plane(source, channels), encoding)
        if not np.fmax.reduce(light, None) > np.fmin.reduce(light, None):
            raise ValueError(band + _ABSENT)
        field = find_spots(light, clipped)
        faults = [f"{count} {cause}" for cause, count in field.faults.items()]
        if not field.spots:
            advice = "; expose for less" if "saturated" in field.faults else ""
            unusable = f"no point of light is usable: {', '.join(faults)}{advice}"
            raise ValueError(band + (unusable if faults else _ABSENT))
        kernel, used = average_spots(field)
        if used < len(field.spots):
            faults.append(f"{len(field.spots) - used} faint, crowded or of another shape")
        left = f"; left out {', '.join(faults)}" if faults else ""
        kernels.append(kernel)
        notes.append(f"{band}measured on {used} source{'s' * (used > 1)}{left}.".capitalize())
    return padded(kernels), notes


def _best_plane(source: Source, channels: slice) -> Window:
    def height(window: Window) -> float:
        values = source.read([window])[0].sum(0)
        values = np.nan_to_num(values, nan=np.fmin.reduce(values, None))
        return float(np.nan_to_num(ndimage.grey_erosion(values, 2).max() - np.median(values)))

    windows = [source.whole(plane, channels) for plane in np.ndindex(source.stack)]
    return max(windows, key=height) if len(windows) > 1 else windows[0]


def _light(source: Source, window: Window, encoding: Encoding) -> tuple[Floats, Mask]:
    """The sum of a band's channels in linear light, and where any of them is clipped."""
    total, clipped = np.zeros(source.frame), np.zeros(source.frame, bool)
    dtype = source.planes.dtype
    for channel in range(window.channels.start, window.channels.stop):
        values = source.read_channel(window.plane, channel)
        known = values[~np.isnan(values)]
        top = float(known.max())
        full = dtype.kind in "ui" and top == np.iinfo(dtype).max
        if full or (np.count_nonzero(known == top) >= _PLATEAU and _exact(known, top, dtype)):
            clipped |= values == top
        if encoding == "srgb":
            # A dark picture's bulk says nothing of its white.
            values /= white(source, np.array([top]))
            clipped |= values >= PHOTOGRAPH_CLIP
            values = to_light(values)
        total += values
    # From here on values are float32, and their squares must not leave its range.
    total -= np.fmin.reduce(total, None)
    return total / (np.fmax.reduce(total, None) or 1), clipped


def _exact(known: Floats, top: float, dtype: np.dtype[Any]) -> bool:
    """Whether ties at the top are too exact for a picture with this much noise."""
    noise = deviation(known)
    if dtype.kind == "f":
        return bool(noise > 1e-6 * np.ptp(known))
    return bool(noise > 0 and np.sum(known == top) > 3 * np.sum(known == top - 1))
