"""What holds for a whole picture (units, noise, blur), found once from a bounded part of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.checks import as_numbers, check_choice, check_number
from unblur.core.encoding import ENCODINGS, Encoding
from unblur.core.missing import fill_missing
from unblur.core.noise import Noise
from unblur.core.observation import NO_BLUR, Observation
from unblur.core.units import Units, find_units
from unblur.tasks.methods import Method
from unblur.tasks.source import Source, Window, is_blank
from unblur.tasks.tiles import GRID
from unblur.tasks.varying import ChannelBlur, VaryingBlur, blur_over

_WHOLE = 2_000_000  # pixels that are surveyed in one piece
_PATCH, _PATCHES = 384, 12  # the sample of a larger picture
_BANDS = 8


@dataclass(frozen=True)
class Band:
    """Channels that are restored together. With `noise` None the method finds it."""

    channels: slice
    units: Units
    encoding: Encoding
    noise: Noise | None = None

    def observe(
        self, values: Floats, window: Window, blurs: Sequence[ChannelBlur], frame: tuple[int, int]
    ) -> Observation:
        """A window's values in working units, with the blur that acts there."""
        pixels, valid = fill_missing(self.working(values))
        # Channels that share a blur share its weight maps.
        own = blurs[self.channels]
        local = {id(blur): blur for blur in own}
        over = {key: blur_over(b, frame, window.rows, window.columns) for key, b in local.items()}
        return Observation(pixels, tuple(over[id(blur)] for blur in own), valid, self.encoding)

    def working(self, values: Floats) -> Floats:
        return ((values - self.units.offset) / self.units.scale).astype(np.float32)


@dataclass(frozen=True)
class NoiseModel:
    """All that was measured of a picture's noise. Pass it as `noise` to hold it for a series."""

    bands: tuple[Band, ...]


class Sample(NamedTuple):
    """Patches of one band. They are blank only if the whole band is."""

    windows: list[Window]
    values: list[Floats]


def a_few[Item](bands: Sequence[Item]) -> Sequence[Item]:
    """Evenly spaced bands that stand for all in a search for their blur."""
    return bands[:: math.ceil(len(bands) / _BANDS)]


def take_sample(source: Source, channels: slice) -> Sample:
    """The whole of a small picture; of a large one or a stack, scattered patches with content."""
    cells = _cells(source, channels)
    found: list[tuple[Window, Floats]] = []
    blank: list[tuple[Window, Floats]] = []
    while len(found) < _PATCHES and (windows := list(islice(cells, _PATCHES))):
        for window, values in zip(windows, source.read(windows), strict=True):
            if not is_blank(values):
                found.append((window, values))
            elif not blank or (np.isnan(blank[0][1]).all() and not np.isnan(values).all()):
                blank = [(window, values)]
    chosen = found[:_PATCHES] or blank
    return Sample([window for window, _ in chosen], [values for _, values in chosen])


def _cells(source: Source, channels: slice) -> Iterator[Window]:
    """Patches of one size that cover every plane: the middle one, then in a fixed random order."""
    whole = math.prod(source.stack) == 1 and math.prod(source.frame) <= _WHOLE
    spans = [[slice(0, size)] if whole else _patch_spans(size) for size in source.frame]
    counts = (*source.stack, *map(len, spans))
    middle = np.ravel_multi_index([count // 2 for count in counts], counts)
    order = np.random.default_rng(0).permutation(math.prod(counts))
    for cell in (middle, *order[order != middle]):
        *plane, row, column = map(int, np.unravel_index(cell, counts))
        yield Window(tuple(plane), channels, spans[0][row], spans[1][column])


def _patch_spans(size: int) -> list[slice]:
    if size < _PATCH + GRID:
        return [slice(0, size)]
    last = (size - _PATCH) // GRID * GRID
    return [slice(start, start + _PATCH) for start in (*range(0, last, _PATCH), last)]


def find_band(source: Source, sample: Sample, encoding: Encoding) -> Band:
    """The band that a sample was taken from, with its units."""
    check_choice("encoding", encoding, ENCODINGS)
    values = sample.values[0] if len(sample.values) == 1 else np.concatenate(sample.values, 1)
    empty = np.isnan(values).all((1, 2))
    if empty.all() and len(source.groups) > 1:
        # Nothing can fill a band that is missing altogether; these units keep it NaN.
        return Band(sample.windows[0].channels, Units(math.nan, 1.0), encoding)
    if empty.all():
        raise ValueError("every pixel is missing: NaN, Inf, or True in the mask")
    if empty.any():
        raise ValueError("a colour channel is missing altogether; pass colour=False")
    units = Units(0.0, white(source, values)) if encoding == "srgb" else find_units(values)
    return Band(sample.windows[0].channels, units, encoding)


def white(source: Source, values: Floats) -> float:
    """The value of white in a display-encoded picture: by its type, else by its content."""
    dtype = source.planes.dtype
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return float(np.iinfo(dtype).max)
    known = values[~np.isnan(values)]
    bright = np.quantile(known, 0.99) if known.size else 0
    return 1.0 if bright <= 2 else 255.0 if bright <= 510 else 65535.0


Given = list[float | None] | NoiseModel
"""A user's noise: a level or None for each band, or an earlier result's model."""


def check_noise(noise: Any, source: Source, encoding: Encoding) -> Given:
    if isinstance(noise, NoiseModel):
        measured_on = [(band.channels, band.encoding) for band in noise.bands]
        if measured_on != [(channels, encoding) for channels in source.groups]:
            raise ValueError("that noise model is of a picture with other channels or encoding")
        return noise
    count = len(source.groups)
    if noise is None:
        return [None] * count
    levels = as_numbers(noise, "noise")
    if levels.shape not in ((), (count,), (source.channels,)):
        raise ValueError(f"noise must be one level or one for each channel, not {noise!r}")
    for level in levels.flat:
        check_number("noise", float(level))
    if levels.size > count and np.ptp(levels) > 0:
        raise ValueError("the three channels of a colour picture share one noise level")
    return np.resize(levels.astype(float), count).tolist()


def survey(
    source: Source,
    blurs: Sequence[ChannelBlur],
    encoding: Encoding,
    given: Given,
    method: Method,
    measure: bool,
) -> tuple[Band, ...]:
    """Each band's units and noise. Without `measure`, unknown noise is left to the method."""
    bands = []
    for index, channels in enumerate(source.groups):
        level = None
        if not isinstance(given, NoiseModel):
            level = given[index]
        elif (earlier := given.bands[index]).noise != Noise(0.0):
            bands.append(earlier)
            continue
        sample = take_sample(source, channels)
        band = find_band(source, sample, encoding)
        std = None if level is None else level / band.units.scale
        if is_blank(sample.values[0]):
            band = replace(band, noise=Noise(std or 0.0))
        elif measure or std is not None:
            # Only a uniform kernel is checked against the picture; the others' maps are large.
            plain = [NO_BLUR.kernels[0] if isinstance(b, VaryingBlur) else b for b in blurs]
            patches = [
                band.observe(values, window, plain, source.frame)
                for window, values in zip(*sample, strict=True)
            ]
            band = replace(band, noise=method.measure_noise(patches, std))
        bands.append(band)
    return tuple(bands)


def channel_levels(bands: Sequence[Band], given: Given) -> tuple[float, ...]:
    """Each channel's noise in the user's units; a level that was given comes back as it was."""
    levels = []
    for index, band in enumerate(bands):
        level = None if isinstance(given, NoiseModel) else given[index]
        if level is None:
            level = float(band.units.scale * band.noise.std) if band.noise else 0.0
        levels += [level] * (band.channels.stop - band.channels.start)
    return tuple(levels)


def overall_level(levels: Sequence[float]) -> float:
    return levels[0] if len(set(levels)) == 1 else math.hypot(*levels) / math.sqrt(len(levels))
