"""A sharp picture spoiled as a camera would spoil it."""

from itertools import product
from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.checks import float_type
from unblur.core.convolution import BlurOperator
from unblur.core.encoding import Encoding, to_light, to_srgb
from unblur.core.missing import fill_missing
from unblur.core.observation import Blur
from unblur.core.progress import Progress
from unblur.tasks.kernel_cleaning import trimmed
from unblur.tasks.kernel_input import KnownBlur
from unblur.tasks.source import Source, Window
from unblur.tasks.survey import find_band, take_sample
from unblur.tasks.tiles import Region, strips
from unblur.tasks.varying import VaryingBlur, blur_over

_TILE = 1024
_USUAL_NOISE = 0.005  # of white, or of a linear picture's range
_GREY, _SLOPE = 0.214, 0.927  # the light of the sRGB value ½, and its growth with that value
_READ_NOISE = 0.01  # the light whose shot noise equals it


class Spoiled(NamedTuple):
    """`image` shows `region` of the sharp picture. `noise` is each band's level, in its units."""

    image: Floats
    region: Region
    noise: list[float]


def spoil(
    source: Source,
    blur: KnownBlur,
    noise: float | None,
    encoding: Encoding,
    rng: np.random.Generator,
    progress: Progress,
) -> Spoiled:
    """Blur, then noise. The border, whose light would come from outside the picture, is cut off.

    With the sRGB encoding both act on light, and the noise is shot noise of that level at mid-grey.
    """
    stacks = [b.kernels if isinstance(b, VaryingBlur) else b[None] for b in blur.channels]
    reach = np.max([trimmed(stack).shape[1:] for stack in stacks], 0) // 2
    height, width = frame = tuple(np.subtract(source.frame, 2 * reach).tolist())
    if min(frame) < 1:
        raise ValueError("the kernel is larger than the picture")
    region = slice(reach[0], reach[0] + height), slice(reach[1], reach[1] + width)
    shape = source.layout.picture(source.part(*region).planes).shape
    image = np.empty(shape, float_type(source.planes.dtype))
    planes = source.layout.planes(image)
    tiles = list(
        product(np.ndindex(source.stack), *(strips(slice(0, side), _TILE) for side in frame))
    )
    levels = []
    for group, channels in enumerate(source.groups):
        offset, scale = find_band(source, take_sample(source, channels), encoding).units
        levels.append(_USUAL_NOISE * scale if noise is None else noise)
        for done, (plane, rows, columns) in enumerate(tiles, 1):
            for channel in range(channels.start, channels.stop):
                local = blur_over(blur.channels[channel], (height, width), rows, columns)
                seen = (
                    slice(span.start + most - side // 2, span.stop + most + side // 2)
                    for span, most, side in zip(
                        (rows, columns), reach, local.kernels.shape[1:], strict=True
                    )
                )
                (values,) = source.read([Window(plane, slice(channel, channel + 1), *seen)])
                scene = fill_missing((values - offset) / scale)[0][0]
                exposed = _exposed(scene, local, levels[-1] / scale, encoding, rng)
                planes[*plane, channel, rows, columns] = offset + scale * exposed
            progress((group + done / len(tiles)) / len(source.groups))
    return Spoiled(image, region, levels)


def _exposed(
    scene: Floats, blur: Blur, noise: float, encoding: Encoding, rng: np.random.Generator
) -> Floats:
    frame = tuple(np.subtract(scene.shape, blur.kernels.shape[1:]) + 1)
    operator, grain = BlurOperator(blur, frame), noise * rng.standard_normal(frame)
    if encoding == "linear":
        return operator.forward(scene) + grain
    light = operator.forward(to_light(scene))
    spread = _SLOPE * np.sqrt((light.clip(0) + _READ_NOISE) / (_GREY + _READ_NOISE))
    return to_srgb(light + spread * grain)
