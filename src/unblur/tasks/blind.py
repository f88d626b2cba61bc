"""A picture of any size and layout, as the blind estimates see it, and the blur that they find."""

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.checks import check_choice, check_count
from unblur.core.encoding import Encoding
from unblur.core.missing import fill_missing
from unblur.core.observation import NO_BLUR, Observation
from unblur.core.progress import Progress
from unblur.tasks.methods import Method
from unblur.tasks.source import Source, Window, is_blank
from unblur.tasks.survey import Band, a_few, find_band, take_sample
from unblur.tasks.tiles import GRID, strips, within
from unblur.tasks.varying import ChannelBlur, VaryingBlur

BLURS = ("auto", "uniform", "varying")

_SIDE = 6144  # of the window that a blind estimate chooses its regions from
_STRIP = 384


def find_blur(
    source: Source,
    encoding: Encoding,
    blur: str,
    size: int | None,
    progress: Progress,
    method: Method | None = None,
) -> tuple[ChannelBlur, str | None]:
    """One blur for all channels and planes; or a 1 × 1 kernel and why there is no other."""
    from unblur.blind.estimate import estimate_blur

    check_choice("blur", blur, BLURS)
    if size is not None:
        check_count("kernel_size", size, 1)
    observation, window = blind_view(source, encoding)
    finish = method.kernel_finish() if method else None
    found = estimate_blur(observation, size=size, kind=blur, finish=finish, progress=progress)
    if found.shake:
        corner = window.rows.start, window.columns.start
        return VaryingBlur.from_grid(found.shake.grid(source.frame, corner)), None
    return found.kernel, found.reason


def blind_view(source: Source, encoding: Encoding) -> tuple[Observation, Window]:
    """The mean of a few bands of one plane, in working units, and where in the frame it lies."""
    groups = a_few(source.groups)
    window, pixels = None, None
    for channels in groups:
        sample = take_sample(source, channels)
        band = find_band(source, sample, encoding)
        window = (window or _window(sample.windows[0], source))._replace(channels=channels)
        own = _working_copy(source, window, band)
        if pixels is None:
            pixels = own
        elif not is_blank(own):
            pixels = own if is_blank(pixels) else pixels + own
    assert pixels is not None
    assert window is not None
    pixels /= len(groups)
    pixels, valid = fill_missing(pixels)
    return Observation(pixels, (NO_BLUR,) * len(pixels), valid, encoding), window


def _window(patch: Window, source: Source) -> Window:
    """The frame, or as much of it as fits the limit around a patch that has content."""
    spans = []
    for span, size in zip((patch.rows, patch.columns), source.frame, strict=True):
        start = max(min(span.start - _SIDE // 2, size - _SIDE), 0) // GRID * GRID
        spans.append(slice(start, min(start + _SIDE, size)))
    return patch._replace(rows=spans[0], columns=spans[1])


def _working_copy(source: Source, window: Window, band: Band) -> Floats:
    """Read in strips, so that the window is never held in float64."""
    pixels = np.empty(source.planes[window.key].shape, np.float32)
    for rows in strips(window.rows, _STRIP):
        (values,) = source.read([window._replace(rows=rows)])
        pixels[:, within(rows, window.rows)] = band.working(values)
    return pixels
