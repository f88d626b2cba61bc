"""A picture as the estimate sees it: one plane of light, at any scale, in its richest parts."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from unblur.core.arrays import Floats, Mask, Shape
from unblur.core.colour import LUMA
from unblur.core.encoding import to_light
from unblur.core.observation import Observation

_STRIP = 64
_SURVEY_SIDE = 160
_SAMPLES = 100_000


class View(NamedTuple):
    """Tiles of a scene, (tiles, height, width); `trusted` is False where clipped or missing."""

    light: Floats
    trusted: Mask
    noise: float
    scale: float


class Scene:
    """The brightness of an observation in linear light, where a blur is a convolution."""

    def __init__(self, observation: Observation) -> None:
        light, doubted = _brightness(observation)
        self.shape = light.shape
        self.noise = _noise(light, doubted)
        self._light = Image.fromarray(light)
        self._doubted = Image.fromarray(doubted.view(np.uint8) * np.uint8(255))
        self._edges = _edge_tensor(self.whole(min(1.0, _SURVEY_SIDE / math.sqrt(light.size))))

    def shape_at(self, scale: float) -> Shape:
        return tuple(max(round(side * scale), 1) for side in self.shape)

    def whole(self, scale: float) -> View:
        return self.tiles(scale, self.shape_at(scale), [(0, 0)])

    def sample(self, scale: float, side: int, pixels: int) -> View:
        """The whole reduced scene if it has about `pixels`, else its richest tiles of `side`."""
        shape = self.shape_at(scale)
        if math.prod(shape) <= 1.3 * pixels:
            return self.whole(scale)
        tile = tuple(min(side, length) for length in shape)
        count = max(round(pixels / math.prod(tile)), 1)
        return self.tiles(scale, tile, self._richest(scale, tile, count))

    def _richest(self, scale: float, tile: Shape, count: int) -> list[tuple[int, int]]:
        """The corners of `count` tiles with the most edges in all directions."""
        shape = self.shape_at(scale)
        zoom = np.divide(self._edges.shape[1:], shape)
        window = np.maximum(np.rint(zoom * tile), 1).astype(int)
        edges = self._edges.copy()
        corners = []
        for _ in range(count):
            worth = _worth(edges, window)
            top, left = np.unravel_index(worth.argmax(), worth.shape)
            edges[:, top : top + window[0], left : left + window[1]] = 0
            corner = np.minimum(np.rint((top, left) / zoom), np.subtract(shape, tile))
            corners.append((int(corner[0]), int(corner[1])))
        return corners

    def spread(self, scale: float, patch: Shape, cells: Shape) -> np.ndarray:
        """The corners of the richest patch in each cell of an even grid over the reduced scene."""
        shape = self.shape_at(scale)
        zoom = np.divide(self._edges.shape[1:], shape)
        worth = _worth(self._edges, np.maximum(np.floor(zoom * patch), 1).astype(int))
        corners = []
        for cell in np.ndindex(*cells):
            first = np.multiply(cell, shape) // cells
            last = np.maximum(np.add(cell, 1) * shape // cells - patch, first)
            start = np.minimum(first * zoom, np.subtract(worth.shape, 1)).astype(int)
            choices = worth[*map(slice, start, (last * zoom).astype(int) + 1, strict=True)]
            best = (start + np.unravel_index(choices.argmax(), choices.shape)) / zoom
            corners.append(np.rint(best).clip(first, last))
        return np.array(corners, int)

    def tiles(self, scale: float, tile: Shape, corners: list[tuple[int, int]]) -> View:
        """Tiles of the scene reduced by `scale`, with their corners in reduced pixels."""
        step = np.divide(self.shape, self.shape_at(scale))
        light, doubted = [], []
        for corner in corners:
            top, left = step * corner
            bottom, right = np.minimum(step * np.add(corner, tile), self.shape)
            size, box = (tile[1], tile[0]), (left, top, right, bottom)
            light.append(np.asarray(self._light.resize(size, Image.Resampling.BICUBIC, box)))
            doubted.append(np.asarray(self._doubted.resize(size, Image.Resampling.BOX, box)))
        return View(np.stack(light), np.stack(doubted) < 64, self.noise * scale, scale)


def _brightness(observation: Observation) -> tuple[Floats, Mask]:
    """One plane of light, and the pixels that are missing or clipped in some channel."""
    pixels, valid = observation.pixels, observation.valid
    shares = LUMA if len(pixels) == 3 else np.full(len(pixels), 1 / len(pixels), np.float32)
    ceiling = _ceiling(pixels)
    light = np.empty(pixels.shape[1:], np.float32)
    doubted = np.empty(light.shape, bool)
    for top in range(0, len(light), _STRIP):
        rows = slice(top, top + _STRIP)
        strip = pixels[:, rows]
        doubted[rows] = (strip > ceiling).any(0)
        if valid is not None:
            doubted[rows] |= ~valid[:, rows].all(0)
        light[rows] = np.tensordot(
            shares, to_light(strip) if observation.encoding == "srgb" else strip, 1
        )
    return light, doubted


def _ceiling(pixels: Floats) -> float:
    """The value above which a pixel may have been clipped; infinite if none was."""
    low, high = float(pixels.min()), float(pixels.max())
    # A sensor's limit shows as a pile of pixels at the largest value; JPEG scatters it a little.
    if np.count_nonzero(pixels == high) <= max(4, 5e-5 * pixels.size):
        return math.inf
    ceiling = high - 0.015 * (high - low)
    # Paper and screens pile up there too, and their marks step straight off it. Hiding those
    # steps would hide the proof that the picture is sharp.
    rows = pixels[:, :: max(pixels[0].size // _SAMPLES, 1)].max(0)
    steps = np.abs(np.diff(rows))
    return math.inf if steps[np.diff(rows > ceiling)].sum() > 0.25 * steps.sum() else ceiling


def _noise(light: Floats, doubted: Mask) -> float:
    """The level of white noise, from the finest diagonal detail, which a blur has emptied."""
    stride = max(light.size // _SAMPLES, 1)
    above, middle, below = light[:-2:stride], light[1:-1:stride], light[2::stride]
    detail = np.diff(above - 2 * middle + below, 2)[~doubted[1:-1:stride, 1:-1]]
    # The filter has a norm of 6, and a quarter of normal values lie within 0.3186 of zero.
    return float(np.quantile(np.abs(detail), 0.25)) / (6 * 0.3186) if detail.size else 0.0


def _edge_tensor(view: View) -> Floats:
    """Products of the slopes, scaled to grow with an edge's height and not with its square."""
    down, across = (ndimage.sobel(view.light[0], axis) for axis in (0, 1))
    weight = ndimage.minimum_filter(view.trusted[0], 5) / (np.hypot(down, across) + 1e-12)
    return np.stack([across * across, down * down, across * down]) * weight


def _worth(edges: Floats, window: np.ndarray) -> Floats:
    """For a window at each corner, a measure of its edges that is small if all run one way."""
    across, down, mixed = (_window_sums(plane, window) for plane in edges)
    return np.sqrt(np.maximum(across * down - mixed**2, 0))


def _window_sums(plane: Floats, window: np.ndarray) -> Floats:
    rows, columns = window
    total = np.pad(plane.cumsum(0, np.float64).cumsum(1), ((1, 0), (1, 0)))
    strips = total[rows:] - total[:-rows]
    return strips[:, columns:] - strips[:, :-columns]
