"""First guesses at the blurs in a picture, from the gaps that they leave in its blocks' spectra.

A line or a disk erases some frequencies and passes their neighbours. Stripes, soft things and
straight edges also have little power in some directions, but no such gaps. So each shape is
measured against smooth spectra, and against itself at other sizes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from unblur.blind.local.picture import Picture, bicubic
from unblur.core import kernels
from unblur.core.arrays import Floats, Mask

BLOCK, SMALL_BLOCK = 48, 32
"""A large block resolves the gaps better, and a small one fits inside a small thing."""

_CONTRASTS = np.geomspace(3, 3e4, 10, dtype=np.float32)  # of the scene's slopes, over the noise
_RIVAL_SIZES = (0.5, 0.72, 1.35)
_AT_ONCE = 512
_FACTORS = (1, 2, 4, 8)
# The bank's largest shapes serve as rivals only, and its smallest are heard at full size only.
_SMALLEST, _LARGEST = 6.0, 17.0
_ALIKE = 0.25
_LEAST_STD = 0.4 / 255
_SOFTEST = 0.4


class Shape(NamedTuple):
    """A line of some length and angle in degrees, or with no angle a disk of that diameter."""

    size: float
    angle: float | None

    def kernel(self) -> Floats:
        if self.angle is None:
            return kernels.disk(self.size / 2).astype(np.float32)
        return kernels.motion(self.size, self.angle).astype(np.float32)

    def distance(self, other: Shape) -> float:
        """Between the ends of two lines or the rims of two disks, relative to their size."""
        if self.angle is None or other.angle is None:
            return abs(np.log(self.size / other.size)) if self.angle == other.angle else np.inf
        turn = np.radians((self.angle - other.angle + 90) % 180 - 90)
        return float(np.hypot(np.log(self.size / other.size), turn))


class Votes(NamedTuple):
    """(block rows, block columns, shapes) of nats for each frequency.

    `gaps` is by how much a shape beats every rival, and `softness` by how much it beats no blur.
    """

    shapes: list[Shape]
    gaps: Floats
    softness: Floats


class Seed(NamedTuple):
    """A shape, the votes for it, and the (row, column) at which they are densest."""

    shape: Shape
    votes: float
    place: tuple[int, int]


def propose(
    picture: Picture, where: Mask | None, longest: float, block: int = BLOCK
) -> tuple[list[Seed], list[Seed]]:
    """The shapes whose gaps show most plainly, and each scale's best line and disk by softness."""
    marked = picture.valid if where is None else picture.valid & where
    hop = _hop(block)
    notched: list[Seed] = []
    soft: list[Seed] = []
    for factor in _FACTORS:
        if min(picture.shape) < block * factor * (1 if factor == 1 else 2):
            break
        plane, std = picture.reduced(factor).brightness()
        votes = vote(plane, max(std, _LEAST_STD / factor), block)
        shapes = [shape._replace(size=shape.size * factor) for shape in votes.shapes]
        sizes = np.array([shape.size for shape in votes.shapes])
        allowed = (sizes <= min(_LARGEST, longest / factor)) & (sizes > (factor > 1) * _SMALLEST)
        cover = sliding_window_view(bicubic(marked[None], plane.shape)[0], (block, block))
        heard = (cover[::hop, ::hop, ::4, ::4].mean((2, 3)) > 0.6)[..., None] * allowed
        notched += _winners(votes.gaps.clip(0) * heard, shapes, factor, block, 3)
        # A block speaks only for the shapes that suit it about as well as any.
        best = votes.softness.max(2, keepdims=True)
        softened = votes.softness.clip(0, _SOFTEST) * (votes.softness > best - 0.05) * heard
        disks = np.array([shape.angle is None for shape in shapes])
        for kind in (disks, ~disks):
            soft += _winners(softened * kind, shapes, factor, block, 1)
    return _distinct(notched), _distinct(soft)


def _winners(votes: Floats, shapes: list[Shape], factor: int, block: int, count: int) -> list[Seed]:
    totals = votes.sum((0, 1)) * factor
    seeds: list[Seed] = []
    while len(seeds) < count and totals.max() > 0:
        best = int(totals.argmax())
        density = ndimage.gaussian_filter(votes[..., best], 2.5, mode="constant")
        peak = np.unravel_index(density.argmax(), density.shape)
        row, column = (factor * (_hop(block) * int(index) + block // 2) for index in peak)
        seeds.append(Seed(shapes[best], float(totals[best]), (row, column)))
        totals[[shapes[best].distance(other) < _ALIKE for other in shapes]] = 0
    return seeds


def _hop(block: int) -> int:
    return block // 3


def _distinct(seeds: list[Seed]) -> list[Seed]:
    """By falling votes, without those that repeat an earlier one."""
    kept: list[Seed] = []
    for seed in sorted(seeds, key=lambda each: -each.votes):
        if all(seed.shape.distance(other.shape) > _ALIKE for other in kept):
            kept.append(seed)
    return kept


class _Bank(NamedTuple):
    shapes: list[Shape]
    rivals: np.ndarray
    window: Floats
    used: Mask
    noise: Floats
    precisions: Floats
    volumes: Floats


def vote(plane: Floats, std: float, block: int) -> Votes:
    """Every block's Gaussian likelihood under every shape, each at its likeliest contrast."""
    bank, hop = _bank(block), _hop(block)
    blocks = sliding_window_view(ndimage.laplace(plane) / std, (block, block))[::hop, ::hop]
    rows, count = max(_AT_ONCE // blocks.shape[1], 1), len(bank.shapes)
    gaps, softness = np.empty((2, *blocks.shape[:2], count), np.float32)
    for top in range(0, len(blocks), rows):
        power = np.abs(fft.rfft2(blocks[top : top + rows] * bank.window)[..., bank.used]) ** 2
        flat = power.reshape(-1, power.shape[-1]) / bank.noise
        costs = (flat @ bank.precisions + bank.volumes) / flat.shape[1]
        costs = costs.reshape(*power.shape[:2], len(_CONTRASTS), -1).min(2)
        own, smooth = costs[..., :count], costs[..., 2 * count :]
        rival = np.minimum(costs[..., bank.rivals].min(-2), smooth.min(-1, keepdims=True))
        gaps[top : top + rows] = (rival - own).clip(-0.05, 0.3)
        softness[top : top + rows] = smooth[..., :2].min(-1, keepdims=True) - own
    return Votes(bank.shapes, ndimage.uniform_filter(gaps, (2, 2, 1)), softness)


@cache
def _bank(block: int) -> _Bank:
    shapes = [Shape(size, None) for size in np.geomspace(3.4, 22, 24).tolist()]
    length = 4.0
    while length < 24:
        count = int(np.pi * length / max(1.0, 0.08 * length))
        shapes += [Shape(length, 180 * turn / count) for turn in range(count)]
        length += max(0.8, 0.065 * length)

    frame = (2 * block, 2 * block)
    down, across = 2 * np.pi * fft.fftfreq(frame[0])[:, None], 2 * np.pi * fft.rfftfreq(frame[1])
    roughness = 4 - 2 * np.cos(down) - 2 * np.cos(across)

    def envelope(shape: Shape) -> Floats:
        if shape.angle is None:
            return 1 / (1 + (shape.size**2 * roughness) ** 1.5 / 20)
        turn = np.radians(shape.angle)
        return 1 / (1 + (shape.size * (across * np.cos(turn) - down * np.sin(turn))) ** 2 / 4)

    smooth = [np.ones_like(roughness), np.exp(-0.25 * roughness)]
    for width in (0.8, 1.2, 1.8, 2.7, 4):
        smooth += [np.exp(-(width**2) * roughness), 1 / (1 + width**2 * roughness)]
    smooth += [envelope(Shape(size, None)) for size in (2, 3, 5, 8, 12)]
    for size, angle in np.ndindex(4, 16):
        streaked = envelope(Shape(2 * 2.2**size, 180 * angle / 16))
        smooth += [streaked, streaked * np.exp(-0.5 * roughness)]
    lens = np.exp(-0.1 * roughness)
    powers = [lens * np.abs(fft.rfft2(shape.kernel(), frame)) ** 2 for shape in shapes]
    powers += [lens * envelope(shape) for shape in shapes] + smooth

    taper = np.sin(np.pi * (np.arange(block) + 0.5) / block)
    window = (np.outer(taper, taper) / np.sum(taper**2)).astype(np.float32)
    leakage = fft.irfft2(np.abs(fft.rfft2(window, frame)) ** 2)
    used = ((roughness > 0.04) & (roughness < 4.5))[::2, ::2]

    def windowed(spectra: Floats) -> Floats:
        seen = fft.rfft2(fft.irfft2(spectra.astype(np.float32)) * leakage).real
        return np.maximum(seen[..., ::2, ::2][..., used], 0)

    noise = windowed(roughness**2)
    signals = windowed(np.array(powers, np.float32) * roughness.astype(np.float32)) / noise
    variances = (1 + _CONTRASTS[:, None, None] * signals).reshape(-1, len(noise))
    precisions, volumes = np.ascontiguousarray(1 / variances.T), np.log(variances).sum(1)
    return _Bank(shapes, _rivals(shapes), window, used, noise, precisions, volumes)


def _rivals(shapes: list[Shape]) -> np.ndarray:
    """For each shape, the index of its envelope and of its like at other sizes, if there is one."""
    sizes = np.log([shape.size for shape in shapes])
    angles = np.array([np.nan if shape.angle is None else shape.angle for shape in shapes])
    turns = np.nan_to_num(np.radians((angles[:, None] - angles + 90) % 180 - 90))
    turns[np.isnan(angles)[:, None] != np.isnan(angles)] = np.inf
    envelopes = len(shapes) + np.arange(len(shapes))
    rivals = [envelopes]
    for ratio in _RIVAL_SIZES:
        distances = np.hypot(sizes[:, None] + np.log(ratio) - sizes, turns)
        rivals.append(np.where(distances.min(1) < 0.15, distances.argmin(1), envelopes))
    return np.array(rivals)
