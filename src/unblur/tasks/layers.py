"""`separate_layers`: a picture taken through glass, as the two pictures that it is the sum of."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.core.checks import as_numbers, check_number, float_type
from unblur.core.missing import fill_missing
from unblur.core.noise import estimate_std
from unblur.core.progress import Progress, as_progress, portion
from unblur.core.resampling import at_most, resized
from unblur.tasks.job import thread_limit
from unblur.tasks.source import Source

if TYPE_CHECKING:
    from unblur.bayes.layers import Split

MOST_PIXELS = 64_000_000
_SOLVED = 500_000  # the most pixels that mean field runs on
_BRUSH, _FEWEST = 7, 110_000  # fewer make the strokes this wide, as the corrections know them


@dataclass(frozen=True)
class Layers:
    """`first + second + noise` is the input. Each has its shape and units.

    `noise_level` is the standard deviation that the noise was taken to have.
    """

    first: Floats
    second: Floats
    noise: Floats
    noise_level: float


def separate_layers(
    image: Any,
    first: ArrayLike,
    second: ArrayLike,
    *,
    noise: float | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    alpha: bool | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Layers:
    """Split a picture into two, such as a scene and a reflection, given some edges of each.

    Parameters
    ----------
    image : array_like
        One picture of at most 64 megapixels, in any units. It is not modified.
    first, second : array_like of bool, (height, width)
        True on edges that belong to that layer alone. Marks may be wider than their edges. A pixel
        that is in both counts for neither.
    noise : float, optional
        The noise's standard deviation in the picture's units. By default it is measured.
    mask, channel_axis, alpha, threads, progress
        As in `deblur`. At a missing pixel the layers are filled in and the noise is 0. Alpha is
        copied to all three.

    Returns
    -------
    Layers
        `first` and `second` are nowhere below half of the picture's darkest value.

    Examples
    --------
    >>> import numpy as np, unblur
    >>> rows, columns = np.indices((40, 60))
    >>> both = 100.0 * (columns > 30) + 40.0 * (rows > 20)
    >>> layers = unblur.separate_layers(both, columns == 30, rows == 20)
    >>> bool(layers.first[30, 33] - layers.first[30, 27] > 90)
    True
    """
    from unblur.bayes.corrections import load_corrections
    from unblur.bayes.layers import separate

    source = Source.of(image, mask, channel_axis, None, alpha)
    check_frame(source.frame)
    if noise is not None:
        check_number("noise", noise)
    progress = as_progress(progress)
    marks = _marks(first, second, source.frame, at_most(source.frame, _SOLVED))
    suited = int(marks[0].size * (_BRUSH / _brush(marks[0] | marks[1])) ** 2)
    small = at_most(source.frame, min(max(suited, _FEWEST), _SOLVED))
    marks = _marks(first, second, source.frame, small)
    planes, valid, black, scale = _working(source)
    level = estimate_std(planes, valid) if noise is None else noise / scale
    known = np.ones(small, np.float32) if valid is None else resized(valid.all(0), small)
    reduced = np.array([resized(plane, small) for plane in planes])
    shrinking = math.sqrt(math.prod(small) / math.prod(source.frame))
    with thread_limit(threads):
        split = separate(
            reduced, known, marks, level * shrinking, load_corrections(), portion(progress, 0, 0.7)
        )

    shape = source.layout.picture(source.planes).shape
    layers = np.empty((3, *shape), float_type(source.planes.dtype))
    views = [source.layout.planes(layer) for layer in layers]
    share = resized(split.share, source.frame)
    for channel, plane in enumerate(planes):
        one, total = _at_full_size(plane, reduced[channel], split, channel, share, level)
        total = total.clip(0)
        one = one.clip(0, total)
        rest = (plane - total) * (True if valid is None else valid[channel])
        for view, part, zero in zip(views, (one, total - one, rest), (0.5, 0.5, 0), strict=True):
            view[channel] = part
            view[channel] *= scale
            view[channel] += zero * black[channel]
        progress(0.7 + 0.3 * (channel + 1) / len(planes))
    for view in views:
        view[len(planes) :] = source.planes[len(planes) :]
    return Layers(layers[0], layers[1], layers[2], level * scale)


def check_frame(frame: tuple[int, int]) -> None:
    if math.prod(frame) > MOST_PIXELS:
        raise ValueError(
            f"the picture has {math.prod(frame):,} pixels, and layers are separated up to "
            f"{MOST_PIXELS:,}; shrink or crop it"
        )


def _marks(
    first: ArrayLike, second: ArrayLike, frame: tuple[int, int], small: tuple[int, int]
) -> tuple[Mask, Mask]:
    covers = []
    for name, given in (("first", first), ("second", second)):
        marked = as_numbers(given, name)
        if marked.shape != frame:
            raise ValueError(f"{name} has shape {marked.shape}, but the picture's frame is {frame}")
        covers.append(resized(marked > 0, small))
    marks = covers[0] > covers[1], covers[1] > covers[0]
    for name, marked in zip(("first", "second"), marks, strict=True):
        if not marked.any():
            raise ValueError(f"no edge is marked as the {name} layer's alone; both need some")
    return marks


def _brush(marked: Mask) -> float:
    """The width of the strokes: twice their area over their outline."""
    outline = sum(np.count_nonzero(np.diff(np.pad(marked, 1), axis=axis)) for axis in (0, 1))
    return float(2 * np.count_nonzero(marked) / outline)


def _working(source: Source) -> tuple[Floats, Mask | None, list[float], float]:
    """Planes from 0 to about 1, where they are valid, each one's black, and their one scale."""
    planes = np.empty((source.channels, *source.frame), np.float32)
    black, ranges = [], []
    for channel, plane in enumerate(planes):
        values = source.read_channel((), channel)
        black.append(float(np.fmin.reduce(values, None)))
        values -= black[-1]
        ranges.append(float(np.fmax.reduce(values, None)) or 1e-300)
        plane[:] = values / ranges[-1]
    planes *= np.divide(ranges, max(ranges), dtype=np.float64)[:, None, None].astype(np.float32)
    planes, valid = fill_missing(planes)
    # A few lamps or hot pixels do not set the scale.
    top = float(np.quantile(planes.ravel()[:: planes.size // _SOLVED | 1], 0.999)) or 1.0
    planes /= top
    return planes, valid, black, max(ranges) * top


def _at_full_size(
    plane: Floats, reduced: Floats, split: Split, channel: int, share: Floats, noise: float
) -> tuple[Floats, Floats]:
    """One channel's first layer and sum.

    The detail that shrinking lost goes to the noise as far as that explains it, as in a Wiener
    filter, and the rest to the layers in their shares.
    """
    first, total = split.first[channel], split.first[channel] + split.second[channel]
    if plane.shape == reduced.shape:
        return first, total
    detail = plane - resized(reduced, plane.shape)
    power = ndimage.uniform_filter(detail**2, 7)
    detail *= 1 - noise**2 / np.maximum(power, noise**2 + 1e-20)
    return resized(first, plane.shape) + share * detail, resized(total, plane.shape) + detail
