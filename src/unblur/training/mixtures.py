"""Sums of two pictures, marked in the ways that people and programs mark them."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.core.resampling import resized

_FEWEST_MARKS = 10


def marked_pair(
    pictures: Sequence[Floats], side: int, rng: np.random.Generator
) -> tuple[Floats, tuple[Mask, Mask]]:
    """Two square layers from grey pictures, and marks that do not overlap."""
    while True:
        layers = np.array([_crop(pictures[n], side, rng) for n in rng.choice(len(pictures), 2)])
        kind = str(rng.choice(["steep", "edges", "strokes"], p=[0.5, 0.25, 0.25]))
        if rng.random() < (0.5 if kind == "strokes" else 0.05):
            # A reflection is fainter, and often out of focus.
            softened = ndimage.gaussian_filter(layers[1], rng.uniform(0, 2.5))
            layers[1] = rng.uniform(0.25, 0.8) * softened
        share = rng.uniform(0.1, 0.6) if kind == "strokes" else 0.1 * np.exp(rng.normal(0, 0.4))
        width, strong = rng.uniform(0, 1.2), rng.uniform(0.85, 0.95)
        one, two = (_marks(layer, kind, share, width, strong, rng) for layer in layers)
        if min(np.sum(one & ~two), np.sum(two & ~one)) >= _FEWEST_MARKS:
            return layers, (one & ~two, two & ~one)


def _crop(picture: Floats, side: int, rng: np.random.Generator) -> Floats:
    scale = side * rng.uniform(1, 2) / min(picture.shape)
    scaled = resized(picture, tuple(int(scale * length + 1) for length in picture.shape))
    top, left = (rng.integers(length - side + 1) for length in scaled.shape)
    return np.rot90(scaled[top : top + side, left : left + side], int(rng.integers(4)))


def _marks(
    layer: Floats, kind: str, share: float, width: float, strong: float, rng: np.random.Generator
) -> Mask:
    down, across = np.gradient(ndimage.gaussian_filter(layer, width + 0.8 * (kind != "steep")))
    slope = np.hypot(down, across)
    edges = slope > np.quantile(slope, strong)
    if kind != "steep":
        step, places = np.array([down, across]) / (slope + 1e-9), np.indices(layer.shape)
        for beside in (places + step, places - step):
            edges &= slope >= ndimage.map_coordinates(slope, beside, order=1)
    if kind != "strokes":
        return edges & (rng.random(layer.shape) < share)
    pieces, _ = ndimage.label(edges & (np.indices(layer.shape) % 64).all(0), np.ones((3, 3)))
    lengths = np.bincount(pieces.ravel())
    chosen = rng.random(len(lengths)) < share * np.minimum(lengths / 25, 1.5)
    return ndimage.binary_dilation(chosen[pieces] & (pieces > 0), iterations=rng.integers(1, 4))
