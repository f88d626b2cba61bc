"""One picture of a result: before, after, uncertainty, labels and kernel, with a caption."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unblur.core.arrays import Floats
from unblur.core.encoding import Encoding
from unblur.tasks.kernel_sheet import kernel_sheet
from unblur.tasks.local import kernel_shades, label_shades
from unblur.tasks.source import Source, Window, marked
from unblur.tasks.survey import white
from unblur.tasks.varying import VaryingBlur

_SHOWN = 1600  # the longest side taken from the middle of a picture
_SMALLEST, _LARGEST, _KERNEL = 256, 800, 160  # sides of panels
_GAP, _LINE, _FONT = 12, 22, 15


def draw(
    before: Source,
    after: Any,
    std: Any,
    labels: Any,
    kernel: Floats | VaryingBlur | tuple[Floats, ...],
    encoding: Encoding,
    caption: Sequence[str],
) -> Image.Image:
    rows, columns = (
        slice(max(size - _SHOWN, 0) // 2, (size + _SHOWN) // 2) for size in before.frame
    )
    middle = Window(tuple(size // 2 for size in before.stack), before.groups[0], rows, columns)

    def shown(array: Any) -> Floats:
        return marked(np.asarray(before.layout.planes(array)[middle.key]), None)

    observed, restored = before.read([middle])[0], shown(after)
    if encoding == "srgb" or before.planes.dtype == np.uint8:
        low, high = 0.0, white(before, restored)
    else:
        low, high = np.quantile(restored, [0.001, 0.999])
    side = min(max(*observed.shape[1:], _SMALLEST), _LARGEST)
    part = " (middle)" if observed.shape[1:] != before.frame else ""
    panels = {
        "Before" + part: _panel(observed, low, high, side),
        "After" + part: _panel(restored, low, high, side),
    }
    if std is not None:
        spread = shown(std).mean(0, keepdims=True)
        top = float(np.quantile(spread, 0.999))
        panels[f"Uncertainty, 0 to {top:.3g}"] = _panel(spread, 0, top, side)
    if labels is not None:
        panels["Blurred regions"] = _panel(
            label_shades(labels[rows, columns])[None] / 255, 0, 1, side
        )
    if isinstance(kernel, tuple) and len(kernel) == 1:
        kernel = kernel[0]
    taps = _kernel_sheet(kernel, before)
    if taps.size > 1:
        label = "Kernel" if isinstance(kernel, np.ndarray) and kernel.ndim == 2 else "Kernels"
        size = "" if label == "Kernels" else f", {taps.shape[0]} x {taps.shape[1]}"
        panels[label + size] = _panel(taps[None], 0, 1, _KERNEL if size else min(side, 2 * _KERNEL))
    return _page(panels, caption)


def _kernel_sheet(kernel: Floats | VaryingBlur | tuple[Floats, ...], before: Source) -> Floats:
    """The kernels side by side, each scaled to its own peak."""
    if isinstance(kernel, VaryingBlur):
        return kernel_sheet(kernel)
    if isinstance(kernel, tuple):
        return kernel_shades(kernel) / 255
    if kernel.ndim == 3:
        kernels = np.moveaxis(kernel, before.kernel_axis, 0)
        across = math.ceil(len(kernels) ** 0.5)
    else:
        kernels, across = kernel[None], 1
    kernels = kernels / kernels.max((1, 2), keepdims=True)
    kernels = np.pad(kernels, [(0, -len(kernels) % across), (0, 0), (0, 0)])
    return np.block([list(row) for row in kernels.reshape(-1, across, *kernels.shape[1:])])


def _panel(planes: Floats, low: float, high: float, side: int) -> Image.Image:
    shade = np.nan_to_num((planes - low) / ((high - low) or 1))
    levels = np.rint(255 * np.clip(shade, 0, 1)).astype(np.uint8)
    image = Image.fromarray(np.dstack(list(levels) * (3 // len(levels))))
    zoom = side / max(image.size)
    if zoom >= 1:
        zoom, resampling = math.ceil(zoom - 0.5), Image.Resampling.NEAREST
    else:
        resampling = Image.Resampling.LANCZOS
    width, height = (max(round(zoom * length), 1) for length in image.size)
    return image.resize((width, height), resampling)


def _page(panels: dict[str, Image.Image], caption: Sequence[str]) -> Image.Image:
    font = ImageFont.load_default(_FONT)
    widths = [max(p.width, math.ceil(font.getlength(label))) + _GAP for label, p in panels.items()]
    width = _GAP + sum(widths)
    lines = [line for text in caption for line in textwrap.wrap(text, int(width / (0.55 * _FONT)))]
    bottom = 2 * _GAP + _LINE + max(panel.height for panel in panels.values())
    page = Image.new("RGB", (width, bottom + _LINE * len(lines) + _GAP // 2), "white")
    pen = ImageDraw.Draw(page)
    left = _GAP
    for (label, panel), taken in zip(panels.items(), widths, strict=True):
        pen.text((left, _GAP), label, "black", font)
        page.paste(panel, (left, _GAP + _LINE))
        left += taken
    for number, line in enumerate(lines):
        pen.text((_GAP, bottom + number * _LINE), line, "black", font)
    return page
