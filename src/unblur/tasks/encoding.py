"""Whether a picture's blur acted on its stored values, or on the light that they encode."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from unblur.core.arrays import Floats
from unblur.core.checks import check_choice
from unblur.core.encoding import ENCODINGS, Encoding, to_light
from unblur.tasks.kernel_input import known_blur
from unblur.tasks.source import Source, is_blank
from unblur.tasks.survey import take_sample, white
from unblur.tasks.varying import VaryingBlur

_PATCHES, _SIDE = 4, 768  # how much of the picture is examined
_BLOCK = 32
_BLOWN = 0.98


def find_encoding(
    image: Any,
    kernel: ArrayLike | VaryingBlur | None = None,
    *,
    hint: Encoding | None = None,
    channel_axis: int | None = None,
    stack_axis: int | Sequence[int] | None = None,
    alpha: bool | None = None,
    colour: bool = True,
) -> Encoding:
    """The `encoding` that `deblur` should be given for a picture.

    Parameters
    ----------
    hint : {"linear", "srgb"}, optional
        What the picture's file suggests. "linear" (RAW, FITS) is believed. "srgb" (a JPEG, camera
        tags, an sRGB profile) holds unless the picture shows otherwise. The other parameters are
        as in `deblur`.

    Returns
    -------
    {"linear", "srgb"}
        "srgb" if the values are display-encoded and the blur acted on light, as in a camera;
        "linear" if it acted on the values as they are stored.

    Notes
    -----
    A kernel all but erases some frequencies. They stay empty in the values that it acted on, and a
    curve applied afterwards fills them again. Noise tells too: the sRGB curve leaves more of it in
    the shadows, and demosaicking and compression leave it correlated.

    Examples
    --------
    >>> import numpy as np, unblur
    >>> unblur.find_encoding(np.random.default_rng(0).normal(1000, 5, (96, 96)))
    'linear'
    """
    if hint is not None:
        check_choice("hint", hint, ENCODINGS)
    source = Source.of(image, None, channel_axis, stack_axis, alpha, colour)
    blur = known_blur(kernel, source).channels[0]
    if hint == "linear":
        return hint
    patches = [_middle(v) for v in take_sample(source, source.groups[0]).values[:_PATCHES]]
    top = white(source, np.concatenate(patches, 1))
    patches = [np.nan_to_num(patch / top, nan=1).astype(np.float32) for patch in patches]
    if any(map(is_blank, patches)) or min(patches[0].shape[1:]) < 2 * _BLOCK:
        return hint or "linear"
    if hint is None and any(patch.min() < 0 or patch.max() > 1 for patch in patches):
        return "linear"

    for_light = 0.0
    if not isinstance(blur, VaryingBlur) and blur.size > 1:
        for_light = float(np.mean([_gaps_favour_light(patch, blur) for patch in patches]))
    whiteness, shadows = _noise_traits(patches)
    if whiteness < 0.5 and np.mean([patch >= _BLOWN for patch in patches]) > 0.01:
        # A camera's blown highlights fill the gaps too, and more so in light.
        for_light = max(for_light, 0)
    # The limits lie beyond what the wrong answer reached on the held-out training pictures.
    if not -0.55 < for_light < 0.2:
        return "srgb" if for_light > 0 else "linear"
    if hint == "srgb":
        added_last = whiteness > 0.8 and shadows < 1.25 and for_light <= 0
        return "linear" if added_last else "srgb"
    developed = whiteness < 0.5 and source.colour and top <= 255
    return "srgb" if (developed or shadows > 1.5) and for_light > -0.2 else "linear"


def _middle(values: Floats) -> Floats:
    top, left = (max(size - _SIDE, 0) // 16 * 8 for size in values.shape[1:])
    return values[:, top : top + _SIDE, left : left + _SIDE]


def _blocks(planes: Any, side: int) -> Any:
    """(n, side, side) squares that tile the planes."""
    rows, columns = (size // side for size in planes.shape[-2:])
    cropped = planes[..., : rows * side, : columns * side]
    return cropped.reshape(-1, side, columns, side).swapaxes(1, 2).reshape(-1, side, side)


def _gaps_favour_light(stored: Floats, kernel: Floats) -> float:
    """The log of how much emptier the kernel's gaps are in light than in the stored values.

    Each block's energy in the gaps counts relative to its energy between them, which cancels the
    curve's slope. Blocks with strong edges, where the curve bends most, weigh most.
    """
    height, width = stored.shape[1:]
    reach = max(kernel.shape)
    usable = np.zeros((height, width), bool)
    usable[reach:-reach, reach:-reach] = True
    usable &= ~ndimage.maximum_filter((stored >= _BLOWN).any(0), reach)
    if not usable.any():
        return 0.0
    shape = [fft.next_fast_len(size + 2 * reach, real=True) for size in (height, width)]
    down, across = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
    roughness = 4 * (np.sin(np.pi * down) ** 2 + np.sin(np.pi * across) ** 2)
    in_gap = 0.002 * roughness / (np.abs(fft.rfft2(kernel, shape)) ** 2 + 0.002 * roughness)
    edges = np.sqrt(roughness) * np.exp(-1.5 * roughness)
    filters = np.array([in_gap * edges, (1 - in_gap) * edges], np.float32)

    def energies(planes: Floats) -> list[Floats]:
        border = [(reach, shape[0] - height - reach), (reach, shape[1] - width - reach)]
        filtered = fft.irfft2(fft.rfft2(np.pad(planes.mean(0), border, "edge")) * filters, shape)
        inner = usable * filtered[:, reach : reach + height, reach : reach + width] ** 2
        return [_blocks(each, _BLOCK).mean((1, 2), np.float64) + 1e-14 for each in inner]

    (gaps, between), (light_gaps, light_between) = energies(stored), energies(to_light(stored))
    weights = between * (_blocks(usable, _BLOCK).mean((1, 2)) > 0.5)
    ratios = np.log(gaps / between) - np.log(light_gaps / light_between)
    return float(weights @ ratios / weights.sum()) if weights.any() else 0.0


def _noise_traits(patches: Sequence[Floats]) -> tuple[float, float]:
    """Two ratios of power in the flattest blocks, each 1 for white noise of one level.

    The first is of the highest frequencies to middle ones; the second of dark blocks to bright.
    """
    blocks = np.concatenate([_blocks(patch, 8) for patch in patches])
    blocks = blocks[(blocks.min((1, 2)) > 0) & (blocks.max((1, 2)) < 1)]
    if len(blocks) < 64:
        return 0.5, 1.0
    power = fft.dctn(blocks, axes=(1, 2), norm="ortho") ** 2
    frequency = np.add.outer(np.arange(8), np.arange(8))
    low, middle, high = (
        power[:, (first <= frequency) & (frequency <= last)].mean(1) + 1e-12
        for first, last in ((1, 3), (4, 6), (10, 14))
    )
    flat = low <= np.quantile(low, 0.3)
    dark, *_, bright = np.array_split(high[flat][np.argsort(power[flat, 0, 0])], 4)
    return (
        float(np.median(high[flat]) / np.median(middle[flat])),
        float(np.median(dark) / np.median(bright)),
    )
