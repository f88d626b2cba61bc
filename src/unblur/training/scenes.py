"""Sharp square scenes to train on: crops of photographs, and drawn text, shapes and star fields."""

import string
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from unblur.core.arrays import Floats
from unblur.core.colour import LUMA

_SCALES = (1.0, 0.75, 0.55, 0.4, 0.28, 0.2)
_PAGES = 12
_PAGE_SIDE = 256
_DRAWN_SHARE = 0.04


class Scenes:
    """Random crops, (channels, side, side), of grey or RGB `pictures` on a 0..1 scale."""

    def __init__(self, pictures: Sequence[Floats], side: int, rng: np.random.Generator) -> None:
        self.side = side
        self._photographs = [copy for picture in pictures for copy in _pyramid(picture, side)]
        if not self._photographs:
            raise ValueError(f"training needs a picture of at least {side} by {side} pixels")
        # Reduced copies have the densest detail, so they count for more than their area.
        sizes = np.array([min(copy.size, 3e6) ** 0.6 for copy in self._photographs])
        self._thresholds = np.cumsum(sizes) / sizes.sum()
        self._pages = [_page(max(side, _PAGE_SIDE), rng) for _ in range(_PAGES)]

    def picture(self, channels: int, rng: np.random.Generator) -> Floats:
        if rng.random() < _DRAWN_SHARE:
            crop = self._crop(self._pages[rng.integers(_PAGES)], rng)
        else:
            # Most of the error is made in texture: of two crops, mostly take the busier.
            chosen = np.searchsorted(self._thresholds, rng.random(1 + (rng.random() < 0.7)))
            crop = max((self._crop(self._photographs[i], rng) for i in chosen), key=_busyness)
        planes = crop.astype(np.float32)
        if channels == 1:
            return np.tensordot(LUMA, planes, 1)[None]
        return planes[::-1] if rng.random() < 0.2 else planes

    def sky(self, channels: int, rng: np.random.Generator) -> Floats:
        """Stars and galaxies on a sky of 0; the brightest are far above 1."""
        side = self.side
        field = np.zeros((channels, side, side), np.float32)
        for _ in range(rng.integers(1, 4)):
            layer = np.zeros_like(field)
            count = int(np.exp(rng.uniform(0, 3.5)))
            width = rng.choice([0, 0.6, 1, rng.uniform(1, 5)])
            flux = np.exp(rng.uniform(-3, rng.uniform(0, 4), count)) * (1 + width**2)
            rows, columns = rng.integers(side, size=(2, count))
            layer[:, rows, columns] = flux * rng.uniform(0.6, 1, (channels, count))
            widths = width * rng.uniform(1, 1 + width / 4, 2)
            field += ndimage.gaussian_filter(layer, (0, *widths), mode="wrap")
        return field

    def _crop(self, planes: Floats, rng: np.random.Generator) -> Floats:
        top, left = (rng.integers(size - self.side + 1) for size in planes.shape[1:])
        crop = planes[:, top : top + self.side, left : left + self.side]
        turn = rng.integers(8)
        crop = crop[:, :: 1 - 2 * (turn & 1), :: 1 - (turn & 2)]
        return crop.transpose(0, 2, 1) if turn & 4 else crop


def _busyness(crop: Floats) -> float:
    return float(np.abs(np.diff(crop[1, ::8].astype(np.float32))).sum())


def _pyramid(picture: Floats, side: int) -> list[Floats]:
    """Half-precision RGB planes of the picture at each scale that leaves room for a crop."""
    planes = np.moveaxis(np.atleast_3d(picture), 2, 0).astype(np.float32)
    copies = []
    for scale in _SCALES:
        height, width = (round(scale * size) for size in planes.shape[1:])
        if min(height, width) < (side if scale == 1 else 2.4 * side):
            break
        resized = [
            Image.fromarray(p).resize((width, height), Image.Resampling.LANCZOS) for p in planes
        ]
        copy = np.clip(np.array(resized), 0, 1).astype(np.float16)
        copies.append(np.broadcast_to(copy, (3, height, width)))
    return copies


def _page(side: int, rng: np.random.Generator) -> Floats:
    """Flat shapes and lines of random letters."""

    def colour(low: int, high: int) -> tuple[int, ...]:
        return tuple(np.clip(rng.integers(low, high) + rng.integers(-25, 25, 3), 0, 255).tolist())

    paper, ink = colour(170, 280), colour(-20, 90)
    if rng.random() < 0.25:
        paper, ink = ink, paper
    page = Image.new("RGB", (side, side), paper)
    pen = ImageDraw.Draw(page)
    for _ in range(rng.integers(5)):
        corners = np.sort(rng.integers(side, size=(2, 2)), axis=0).ravel().tolist()
        (pen.rectangle, pen.ellipse)[rng.integers(2)](corners, fill=colour(0, 255))
    top = 0
    while top < side * 0.8:
        size = int(rng.integers(9, 30))
        letters = "".join(
            rng.choice(list(string.ascii_letters + string.digits + " " * 12), side // 4)
        )
        pen.text((0, top), letters, fill=ink, font=ImageFont.load_default(size))
        top += int(size * rng.uniform(1.1, 2))
    return (np.moveaxis(np.asarray(page), 2, 0) / 255).astype(np.float16)
