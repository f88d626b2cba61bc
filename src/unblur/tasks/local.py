"""Localized blur in a picture of any size and layout: found in a reduced view, removed by tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unblur.core.arrays import Floats, Mask
from unblur.core.checks import as_numbers, check_choice, check_count
from unblur.core.missing import fill_missing
from unblur.core.progress import Progress
from unblur.tasks.kernel_cleaning import padded
from unblur.tasks.methods import Method
from unblur.tasks.source import Source, Window, is_blank
from unblur.tasks.survey import Band, a_few
from unblur.tasks.tiles import strips

if TYPE_CHECKING:
    from unblur.blind.local.picture import Picture
    from unblur.blind.local.regions import Regions

_VIEW = 3_200_000  # the most pixels that are searched
_STRIP = 2_000_000  # the pixels that are read at once
_SHADES = np.array([0, 255, 170, 85], np.uint8)


def check_local(
    local: bool, has_kernel: bool, has_where: bool, finish: str, method: Method
) -> None:
    """Refuse the options that go only with `blur="local"`, or those that do not go with it."""
    check_choice("finish", finish, ("network", "sparse"))
    if not local:
        if has_where or finish != "network":
            raise ValueError("where and finish need blur='local'")
    elif has_kernel:
        raise ValueError("blur='local' finds its own kernels; give no kernel")
    elif method.name != "network":
        raise ValueError(f"blur='local' has no method {method.name!r}; choose with finish")
    elif method.uncertainty:
        raise ValueError("blur='local' gives no uncertainty")


@dataclass(frozen=True)
class LocalBlur:
    """The `regions` of a view that is `factor` times smaller than the frame, and how to finish."""

    regions: Regions
    factor: int
    finish: str
    method: Method

    @cached_property
    def kernels(self) -> tuple[Floats, ...]:
        """Each label's kernel, in the frame's pixels."""
        own = (layer.enlarged(self.factor).astype(float) for layer in self.regions.layers)
        return np.ones((1, 1)), *(kernel / kernel.sum() for kernel in own)

    @property
    def side(self) -> int:
        """Of a kernel that reaches as far as the restoration of a pixel looks."""
        return (
            32 * self.factor * max((layer.factor for layer in self.regions.layers), default=0) + 1
        )

    def labels(self, rows: slice, columns: slice, lazy: bool = False) -> Any:
        """The labels in a window of the frame."""
        labels: Any = self.regions.labels
        if lazy:
            import dask.array

            labels = dask.array.from_array(labels, max(2048 // self.factor, 1))
        down, across = (np.arange(span.start, span.stop) // self.factor for span in (rows, columns))
        return labels[down][:, across]

    def change(self, values: Floats, band: Band, window: Window) -> Floats | float:
        """What removing the blurs adds to a window's values; exactly 0 where they are sharp."""
        from unblur.blind.local.finish import removal

        labels = self.labels(window.rows, window.columns)
        if not labels.any() or is_blank(values):
            return 0.0
        picture = _picture(band.working(values), band, self.method.strength)
        layers = [each._replace(factor=each.factor * self.factor) for each in self.regions.layers]
        change = removal(picture, labels, layers, self.finish, self.method.model)
        return band.units.scale * change.astype(np.float64)


def find_local(
    source: Source,
    bands: Sequence[Band],
    where: ArrayLike | None,
    size: int | None,
    finish: str,
    method: Method,
    progress: Progress,
) -> LocalBlur:
    """The regions and kernels that all bands share."""
    from unblur.blind.local.network import load
    from unblur.blind.local.regions import find_regions

    if size is not None:
        check_count("kernel_size", size, 1)
    if math.prod(source.stack) > 1:
        raise ValueError("blur='local' takes one plane, not a stack: each has its own regions")
    factor = math.ceil(math.sqrt(math.prod(source.frame) / _VIEW))
    marked = None if where is None else _marked(where, source)[::factor, ::factor]
    view = _view(source, bands, factor)
    regions = find_regions(view, load(method.model), marked, size and size / factor, progress)
    return LocalBlur(regions, factor, finish, method)


def _marked(where: ArrayLike, source: Source) -> Mask:
    marked = as_numbers(where, "where") > 0
    if marked.shape != source.frame:
        raise ValueError(
            f"where has shape {marked.shape}; it must match the picture's rows and columns, "
            f"{source.frame}"
        )
    if not marked.any():
        raise ValueError("where marks no pixel as blurred")
    return marked


def _view(source: Source, bands: Sequence[Band], factor: int) -> Picture:
    """The colours, or the mean of a few bands, in cells of `factor` pixels a side."""
    step = factor * max(_STRIP // (factor * source.frame[1]), 1)
    pictures = []
    for band in a_few(bands):
        whole = source.whole((0,) * len(source.stack), band.channels)
        windows = (whole._replace(rows=rows) for rows in strips(whole.rows, step))
        cells = [_cells(band.working(source.read([window])[0]), factor) for window in windows]
        pictures.append(_picture(np.concatenate(cells, 1), band, 1 / factor))
    pictures = [each for each in pictures if not is_blank(each.pixels)] or pictures
    return pictures[0]._replace(
        pixels=np.mean([each.pixels for each in pictures], 0),
        valid=np.all([each.valid for each in pictures], 0),
        std=math.hypot(*(each.std for each in pictures)) / len(pictures),
    )


def _cells(planes: Floats, side: int) -> Floats:
    """The mean of each cell's valid pixels; NaN where it has none."""
    from unblur.blind.local.potts import pooled

    valid = np.isfinite(planes)
    with np.errstate(invalid="ignore"):
        return pooled(np.where(valid, planes, 0), side) / pooled(valid.astype(np.float32), side)


def _picture(working: Floats, band: Band, louder: float) -> Picture:
    from unblur.blind.local.picture import Picture

    assert band.noise is not None
    pixels, valid = fill_missing(working)
    known = np.ones(pixels.shape[1:], bool) if valid is None else np.asarray(valid.all(0))
    std = louder * band.noise.std * band.noise.shared
    return Picture(pixels, known, std, band.encoding == "srgb" or band.noise.compressed)


def label_shades(labels: Any) -> NDArray[np.uint8]:
    """Black for sharp pixels, white for label 1, and darker greys for later ones."""
    return _SHADES[np.asarray(labels)]


def kernel_shades(kernels: Sequence[Floats]) -> NDArray[np.uint8]:
    """The kernels side by side, each with its peak white."""
    row = np.hstack(list(padded([kernel / kernel.max() for kernel in kernels])))
    return np.rint(255 * row).astype(np.uint8)
