"""Measure the noise of a whole picture: its level, growth and correlation, and where it clips."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view

from unblur.core import kernels
from unblur.core.arrays import Floats
from unblur.core.mismatch import kernel_error
from unblur.core.noise import PHOTOGRAPH_CLIP, Blocks, Growth, Noise, cosines, white_variance
from unblur.core.observation import Observation

_ENOUGH_BLOCKS = 400
_ENOUGH_PIXELS = 90**2
_BAND_EDGES = (0.33, 0.47, 0.65, 0.87, 2.0)
_CORRELATIONS = np.arange(0.4, 1.31, 0.025)


def measure_noise(*observations: Observation, std: float | None = None) -> Noise:
    """The noise of one picture, or of several pieces of one. A known `std` is taken as white."""
    pieces = [
        each.pixels if each.valid is None else np.where(each.valid, each.pixels, np.nan)
        for each in observations
    ]
    area = sum(piece[0].size for piece in pieces)
    photograph = observations[0].encoding == "srgb"
    floor, ceiling = _pile_up(pieces, -1), _pile_up(pieces, 1)
    top = min(ceiling, PHOTOGRAPH_CLIP) if photograph else ceiling
    unclipped = [np.where((piece > floor) & (piece < top), piece, np.nan) for piece in pieces]
    blocks = Blocks.cut(unclipped)
    if blocks.means.size < _ENOUGH_BLOCKS:
        if std is None and (clean := _noise_free(pieces, floor)):
            return clean
        unclipped, blocks = pieces, Blocks.fit(pieces)

    if std is not None:
        noise = Noise(std)
    else:
        noise = _level(blocks, area, photograph)
        if len(pieces[0]) == 3:
            grey = Blocks.cut([piece.sum(0, keepdims=True) / math.sqrt(3) for piece in unclipped])
            noise = replace(noise, shared=_shared(blocks, grey))
    noise = replace(noise, area=area)
    if photograph:
        # JPEG leaves flat areas with less noise than any sensor has, and least of all in colour.
        grey_only = std is None and len(pieces[0]) == 1
        compressed = (
            noise.correlation > 0 or noise.shared > 1 or (grey_only and noise.std < 0.5 / 255)
        )
        return replace(noise, compressed=compressed, floor=floor, ceiling=ceiling)

    if std is None and not noise.correlation:
        # Zero is a common count of photons, not a clipped one.
        counted = blocks
        if floor > -math.inf:
            counted = Blocks.cut([np.where(piece < top, piece, np.nan) for piece in pieces])
        if growth := _growth(counted):
            lit = np.maximum(counted.means - growth.level, 0).mean()
            noise = replace(
                noise, std=math.sqrt(growth.variance + growth.gain * lit), growth=growth
            )
            floor, blocks = -math.inf, counted
    # Nothing is darker than a solid black, so that is a measurement and not a bound.
    floor = -math.inf if _solid(pieces, floor) else floor
    noise = replace(noise, floor=floor, ceiling=ceiling, blown=_solid(pieces, ceiling))
    return replace(noise, sky=_sky(blocks, noise), kernel_error=_kernel_error(observations, noise))


def _pile_up(pieces: Sequence[Floats], sign: int) -> float:
    """The highest (or, with sign −1, lowest) value if pixels pile up there, else infinity."""
    values = sign * np.concatenate([piece.ravel() for piece in pieces])
    extreme = np.fmax.reduce(values)
    at_extreme = values == extreme
    count = np.count_nonzero(at_extreme)
    if count >= 4:
        values[at_extreme] = -np.inf
        if count > 1.5 * np.count_nonzero(values == np.fmax.reduce(values)):
            return sign * float(extreme)
    return sign * math.inf


def _solid(pieces: Sequence[Floats], level: float) -> bool:
    """Whether pixels at a level come in solid patches; noise alone clips only every other one."""
    clipped = [piece == level for piece in pieces]
    pairs = sum(
        np.count_nonzero(c[:, 1:] & c[:, :-1]) + np.count_nonzero(c[..., 1:] & c[..., :-1])
        for c in clipped
    )
    return bool(pairs > 2 * 0.62 * sum(map(np.count_nonzero, clipped)))


def _noise_free(pieces: Sequence[Floats], floor: float) -> Noise | None:
    """Rounding alone, if most of the picture is exactly flat, as drawings and test charts are."""
    ranges = [
        np.ptp(sliding_window_view(piece, (3, 3), (1, 2))[:, ::3, ::3], axis=(3, 4))
        for piece in pieces
        if min(piece.shape[1:]) >= 3
    ]
    if not ranges or np.mean([np.mean(each == 0) for each in ranges]) < 0.5:
        return None
    values = np.concatenate([piece[~np.isnan(piece)] for piece in pieces])
    levels = np.unique(values)
    step = float(np.diff(levels).min()) if levels.size > 32 else 0.0
    return Noise(step / math.sqrt(12), sky=floor if np.median(values) == floor else None)


def _level(blocks: Blocks, area: int, photograph: bool) -> Noise:
    """White noise, unless the flattest blocks show a falling spectrum that is the same in all."""
    white = Noise(math.sqrt(white_variance(*blocks.coarse_and_fine())))
    if blocks.means.size < _ENOUGH_BLOCKS or blocks.power.shape[1] < 64:
        return white
    radius = np.hypot(*blocks.frequencies)
    bands = np.digitize(radius, _BAND_EDGES) == np.arange(1, len(_BAND_EDGES))[:, None]
    bands &= blocks.frequencies.min(0) > 0
    # Coefficients of unlike parity are uncorrelated in any stationary noise.
    odd = np.rint(8 * blocks.frequencies.sum(0)) % 2 == 1
    spectrum = np.zeros(64)
    for judges in (odd, ~odd):
        busyness = blocks.average(judges & (radius > 0.2))
        flat = blocks.only(busyness <= np.quantile(busyness, 0.25 if photograph else 0.1))
        spectrum[~judges] = flat.power.mean(0)[~judges]
    levels = bands @ spectrum / bands.sum(1) + 1e-30
    # Texture falls with frequency too, but unlike noise it differs from block to block. The
    # gentler the fall, the more alike the blocks must be.
    low, quarter, half = np.quantile(blocks.average(bands[1] | bands[2]), [0.03, 0.25, 0.5])
    fall = levels[1] / levels[3]
    gentle = fall > 1.45 and levels[2] > 1.2 * levels[3] and half < 2.45 * low
    steep = fall > 3 and levels[2] > 1.6 * levels[3] and quarter < 2.3 * low
    steeper = fall > 6 and quarter < (3.3 if photograph else 2.75) * low
    if not (gentle or (area >= _ENOUGH_PIXELS and (steep or steeper))):
        return white

    # Fit smoothed noise plus a white rest, such as rounding leaves, to the bands' logarithms.
    rests = np.geomspace(1e-5, 0.3, 20)[:, None, None]
    misfit = np.log(levels / (_smoothed_spectra() @ bands.T / bands.sum(1) + rests))
    rest, width = np.unravel_index(misfit.var(2).argmin(), misfit.shape[:2])
    variance = np.exp(misfit[rest, width].mean()) * (1 + rests[rest].item())
    return Noise(math.sqrt(variance), correlation=float(_CORRELATIONS[width]))


@cache
def _smoothed_spectra() -> Floats:
    """For each correlation, the power of unit noise in the coefficients of a block."""
    spectra = []
    for width in _CORRELATIONS:
        profile = np.pad(kernels.gaussian(width).sum(0), 4)
        covariance = np.correlate(profile, profile, "full")[profile.size - 1 :][:8]
        line = np.diag(cosines(8) @ scipy.linalg.toeplitz(covariance) @ cosines(8).T)
        spectra.append(np.outer(line, line).ravel() / covariance[0] ** 2)
    return np.array(spectra)


def _shared(colours: Blocks, brightness: Blocks) -> float:
    """The noise of the brightness over that of the channels, where that is clearly above 1."""
    own, common = (white_variance(*each.coarse_and_fine()) for each in (colours, brightness))
    ratio = math.sqrt(min(common / own, 3)) if own else 1.0
    return ratio if ratio > 1.2 else 1.0


def _growth(blocks: Blocks) -> Growth | None:
    """A rising line through the variance at each brightness, if it beats a flat one by far."""
    if blocks.means.size < _ENOUGH_BLOCKS:
        return None
    order = np.argsort(blocks.means)
    means, (coarse, fine) = blocks.means[order], (part[order] for part in blocks.coarse_and_fine())
    # The bins get smaller towards the top, where a picture of stars has its few bright blocks.
    edges = (
        np.array([0, 0.03, 0.1, 0.22, 0.36, 0.5, 0.64, 0.78, 0.9, 0.96, 0.99, 1]) * order.size
    ).astype(int)
    bins = [slice(a, b) for a, b in pairwise(edges) if b - a >= 40]
    # Noise is as strong in the very finest coefficients; what is weaker there is detail.
    height = blocks.frequencies.sum(0)
    finest = blocks.average(height >= 0.85 * height.max())[order]
    bins = [b for b in bins if np.median(fine[b]) < 1.7 * np.median(finest[b])]
    if len(bins) < 4:
        return None
    level = np.array([np.median(means[b]) for b in bins], np.float64)
    variance = np.array([white_variance(coarse[b], fine[b]) for b in bins])
    above = level - level[0]
    if above[-1] <= 0 or variance.min() <= 0:
        return None
    slopes = np.append(0, np.geomspace(0.05, 3000, 120))[:, None] / above[-1]
    ratios = np.log(variance / (1 + slopes * above))
    centres = np.median(ratios, axis=1)
    misfit = np.minimum(np.abs(ratios - centres[:, None]), 0.7).mean(1)
    best = misfit.argmin()
    slope, base = float(slopes[best, 0]), float(np.exp(centres[best]))
    rises = slope * above[-1] > 1 and slope * above[-2] > 0.4
    if not rises or misfit[best] > min(0.6 * misfit[0], 0.2):
        return None
    # The line goes on below the darkest bin, as far as the darkest block or nearly to zero.
    lower = min(float(level[0] - means[0]), 0.8 / slope)
    return Growth(float(level[0]) - lower, base * (1 - slope * lower), base * slope)


def _sky(blocks: Blocks, noise: Noise) -> float | None:
    """The top of the background, if the darker half is flat and a few blocks are far brighter."""
    if blocks.means.size < _ENOUGH_BLOCKS:
        return None
    darkest, median = np.quantile(blocks.means, [0.002, 0.5])
    variance = noise.growth.variance if noise.growth else noise.std**2
    calm = blocks.coarse_and_fine()[0] < (6 + 12 * noise.correlation**2) * variance
    level = median - darkest < 10 * math.sqrt(variance)
    flat = calm.mean() > 0.9 or (level and calm[blocks.means <= median].mean() > 0.5)
    spread = max(12 * (median - darkest), 11 * (blocks.means.mean() - median))
    if flat and blocks.means.max() - median > spread:
        return float(2 * median - darkest)
    return None


def _kernel_error(observations: Sequence[Observation], noise: Noise) -> float:
    """The typical `kernel_error` of the pieces in which nothing else could cause it."""
    std = noise.std * math.sqrt(1 + 12 * noise.correlation**2)
    errors = [
        kernel_error(each.pixels[len(each.pixels) // 2], blur.kernels[0], std)
        for each in observations
        if (blur := each.blurs[len(each.blurs) // 2]).weights is None
        and (each.valid is None or each.valid.mean() > 0.99)
    ]
    return float(np.median(errors)) if errors and not noise.blown else 0.0
