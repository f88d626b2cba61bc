"""Training examples: one photograph cut out and laid over another, with either of them blurred."""

from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np
import scipy.fft
from PIL import Image, ImageDraw
from scipy import ndimage

from unblur.blind.local.stages import PHOTOGRAPH_STD, REACH, Problem, describe, transfer_for
from unblur.blind.support import rescale, trim
from unblur.core import kernels
from unblur.core.arrays import Floats, Mask
from unblur.core.colour import OPPONENT
from unblur.core.encoding import to_light, to_srgb
from unblur.training.blurs import misjudge
from unblur.training.scenes import Scenes

SIDE = 128

_FRAME = SIDE + 2 * REACH
_INSIDE = np.s_[..., REACH:-REACH, REACH:-REACH]
_SHAPES, _SHAPE_SIDE = 300, 320
_TOUCHED = 0.04  # the share of a pixel's light that must be blurred for it to count


class Batch(NamedTuple):
    """`wanted` keeps the noise of the pixels that the blur has not `touched`."""

    problem: Problem
    wanted: Floats
    touched: Floats


def random_shape(side: int, rng: np.random.Generator) -> Floats:
    """An object's outline, as 0 and 1: a blob, smooth or ragged, or a few polygons."""
    if rng.random() < 0.25:
        canvas = Image.new("L", (side, side))
        for _ in range(rng.integers(1, 4)):
            turns = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 8)))
            corners = np.stack([np.cos(turns), np.sin(turns)], 1) * rng.uniform(0.15, 0.6, 2)
            corners = side * (corners + rng.uniform(0.25, 0.75, 2))
            ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), 1)
        return np.asarray(canvas, np.float32)
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) * side
    spectrum = scipy.fft.rfft2(rng.standard_normal((side, side)))
    spectrum /= (frequency + rng.uniform(0.5, 4)) ** rng.uniform(2.2, 4.5)
    field = scipy.fft.irfft2(spectrum, (side, side))
    return (field > np.quantile(field, rng.uniform(0.35, 0.7))).astype(np.float32)


def random_blur(rng: np.random.Generator) -> Floats:
    """A straight or curved movement, a disk or a Gaussian."""
    kind = rng.random()
    if kind < 0.6:
        return kernels.motion(rng.triangular(4, 12, 30), rng.uniform(0, 180))
    if kind < 0.75:
        return kernels.shake(int(rng.integers(7, 27)), rng)
    if kind < 0.93:
        return kernels.disk(np.exp(rng.uniform(0.5, 2.2)))
    return kernels.gaussian(rng.uniform(1, 3.5))


class Examples:
    """Makes batches from grey or RGB `pictures` on a 0..1 scale."""

    def __init__(self, pictures: Sequence[Floats], rng: np.random.Generator) -> None:
        self._rng = rng
        self._scenes = Scenes(pictures, _FRAME, rng)
        self._shapes = [random_shape(_SHAPE_SIDE, rng) for _ in range(_SHAPES)]

    def batch(self, size: int) -> Batch:
        parts = zip(*(self._example() for _ in range(size)), strict=True)
        *problem, wanted, touched = map(np.stack, parts)
        return Batch(Problem(*problem), wanted, touched)

    def _example(self) -> tuple[Floats, ...]:
        rng = self._rng
        photograph, grey = rng.random() < 0.22, rng.random() < 0.12
        kernel = random_blur(rng)
        front, back = (self._layer(grey, photograph) for _ in range(2))
        cover = self._shape()
        blurred, sharp, share = self._compose(front, back, cover, kernel, photograph)
        if photograph:
            blurred, sharp = to_srgb(blurred), to_srgb(sharp).clip(0, 1)
        observed, std = self._record(blurred, photograph, grey)
        touched = share > _TOUCHED
        hint = self._hint(touched)
        if rng.random() < 0.07:
            # The kernel of some other region must change nothing here.
            kernel, touched = random_blur(rng), np.zeros_like(touched)
        elif rng.random() < 0.45:
            kernel = trim(misjudge(kernel, 0.8 * rng.random() ** 1.5, rng), REACH)
        wanted = np.where(touched, sharp, observed)
        traits = describe(kernel, std * np.exp(0.2 * rng.standard_normal()), photograph, grey)
        observed, wanted = (np.tensordot(OPPONENT, each - 0.5, 1) for each in (observed, wanted))
        spectrum = transfer_for(kernel, (SIDE, SIDE))[None]
        valid = np.ones_like(hint)
        return observed, valid, hint, spectrum, traits, wanted, touched.astype(np.float32)

    def _layer(self, grey: bool, photograph: bool) -> Floats:
        rng = self._rng
        planes = np.broadcast_to(self._scenes.picture(1 if grey else 3, rng), (3, _FRAME, _FRAME))
        if rng.random() < 0.25:
            # Many objects are almost of one colour, and only their outline shows the blur.
            mean = planes.mean((1, 2), keepdims=True)
            planes = mean + np.float32(rng.uniform(0.1, 0.6)) * (planes - mean)
        if not photograph:
            return planes
        light = to_light(planes)
        return light * (1 + np.float32(rng.uniform(0, 20)) * np.maximum(light - 0.9, 0))

    def _shape(self) -> Floats:
        rng = self._rng
        top, left = rng.integers(_SHAPE_SIDE - _FRAME, size=2)
        shape = self._shapes[rng.integers(_SHAPES)][top : top + _FRAME, left : left + _FRAME]
        shape = np.rot90(shape, int(rng.integers(4)))
        return (
            ndimage.gaussian_filter(shape, rng.uniform(0.3, 0.7)) if rng.random() < 0.4 else shape
        )

    def _compose(
        self, front: Floats, back: Floats, cover: Floats, kernel: Floats, photograph: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The picture with and without the blur, and the share of each pixel that is blurred."""
        rng = self._rng
        layers = [np.concatenate([cover * front, cover[None]]), back]
        chosen = int(rng.random() < 0.27)
        if rng.random() < 0.12:
            layers[1 - chosen] = _blur(layers[1 - chosen], random_blur(rng))
        sharp = layers[0][:3] + (1 - layers[0][3]) * layers[1]
        smeared = _blur(layers[chosen], kernel)
        if rng.random() < (0.6 if photograph else 0.05):
            # Real things turn and have depth, so their blur is nowhere quite the same.
            other = _blur(layers[chosen], trim(rescale(kernel, rng.uniform(0.5, 1.5)), REACH))
            smeared += ndimage.uniform_filter(self._shape(), 61) * (other - smeared)
        layers[chosen] = smeared
        blurred = layers[0][:3] + (1 - layers[0][3]) * layers[1]
        share = 1 - layers[0][3:] if chosen else layers[0][3:]
        return blurred[_INSIDE], sharp[_INSIDE], share[_INSIDE]

    def _record(self, blurred: Floats, photograph: bool, grey: bool) -> tuple[Floats, float]:
        """The picture as it is stored, and the level of noise that the network is told."""
        rng = self._rng
        std = float(np.exp(rng.triangular(-0.8, 0, 1.3 if photograph else 2.4))) / 255
        grain = rng.standard_normal((1 if grey else 3, SIDE, SIDE), np.float32)
        levels = np.rint(255 * np.clip(blurred + std * grain, 0, 1))
        if photograph:
            file, picture = BytesIO(), Image.fromarray(np.moveaxis(levels, 0, -1).astype(np.uint8))
            picture.save(file, "JPEG", quality=int(rng.integers(75, 98)))
            levels = np.moveaxis(np.asarray(Image.open(file), np.float32), -1, 0)
        return levels / 255, PHOTOGRAPH_STD if photograph else float(np.hypot(std, 0.3 / 255))

    def _hint(self, touched: Mask) -> Floats:
        """Nothing, or the true region with its outline pushed about."""
        rng = self._rng
        if rng.random() < 0.55:
            return np.zeros(touched.shape, np.float32)
        soft = ndimage.uniform_filter(touched.astype(np.float32), int(rng.integers(5, 45)))
        push = ndimage.uniform_filter(self._shape()[_INSIDE], 21) - 0.5
        rough = soft + rng.uniform(-1.15, 1.15) * push > rng.uniform(0.3, 0.7)
        return np.where(rough, np.float32(1), np.float32(-1))


def _blur(planes: Floats, kernel: Floats) -> Floats:
    return scipy.fft.irfft2(scipy.fft.rfft2(planes) * kernels.transfer(kernel, planes.shape[1:]))
