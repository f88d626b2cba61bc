"""Blurred pictures with their answers, and the crops of them that a stage learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage, signal

from unblur.blind.scene import Scene
from unblur.cascade.trees.field import Estimate, Plane
from unblur.core.arrays import Floats
from unblur.core.missing import fill_missing
from unblur.core.noise import estimate_std
from unblur.core.observation import NO_BLUR, Observation
from unblur.training.blurs import random_kernel
from unblur.training.camera import log_uniform
from unblur.training.scenes import Scenes
from unblur.training.trees.gradients import Lesson

_CROP = 72


class Example(NamedTuple):
    """`frame` is `source` blurred by `truth`. The cascade is told of `kernel` and `noise`.

    `sharp` is the part of `source` that the frame shows, moved to where `kernel` puts it.
    """

    source: Floats
    truth: Floats
    frame: Floats
    weights: Floats
    noise: float
    kernel: Floats
    sharp: Floats

    @classmethod
    def of(cls, source: Floats, truth: Floats, frame: Floats, noise: float) -> Example:
        filled, _ = fill_missing(frame[None].astype(np.float32))
        weights = np.isfinite(frame).astype(np.float32)
        truth = truth.astype(np.float32)
        return cls(source, truth, filled[0], weights, noise, truth, _shown(source, truth))

    def told(self, kernel: Floats) -> Example:
        """With an estimated kernel. A shift is no mistake, so the answer moves to suit it."""
        padded = np.pad(self.source, 16, "symmetric")
        spectrum = ndimage.fourier_shift(
            scipy.fft.rfft2(padded), offset(kernel, self.truth), padded.shape[1]
        )
        moved = scipy.fft.irfft2(spectrum, padded.shape)[16:-16, 16:-16]
        return self._replace(kernel=kernel, sharp=_shown(moved, self.truth))

    def scene(self) -> Scene:
        return Scene(Observation(self.frame[None], (NO_BLUR,)))

    def plane(self) -> Plane:
        return Plane.uniform(self.frame, self.weights, self.kernel, self.noise)

    def lesson(self, estimate: Estimate, rng: np.random.Generator) -> Lesson:
        """A random crop, flipped and transposed at random."""
        framed, lit = [], []
        for length, side in zip(self.frame.shape, self.kernel.shape, strict=True):
            kept = min(scipy.fft.next_fast_len(_CROP + side - 1, real=True) - side + 1, length)
            start = int(rng.integers(length - kept + 1))
            framed.append(slice(start, start + kept))
            lit.append(slice(start, start + kept + side - 1))
        turn = rng.integers(8)

        def turned(plane: Floats, part: Sequence[slice] = ()) -> Floats:
            plane = plane[tuple(part)][:: 1 - 2 * (turn & 1), :: 1 - (turn & 2)]
            return np.ascontiguousarray(plane.T if turn & 4 else plane)

        frame, weights, sharp = (turned(p, framed) for p in (self.frame, self.weights, self.sharp))
        plane = Plane.uniform(frame, weights, turned(self.kernel), self.noise)
        previous = Estimate(turned(estimate.scene, lit), turned(estimate.change, lit))
        return Lesson(plane, previous, sharp)


def exact_example(scenes: Scenes, recorded: Sequence[Floats], rng: np.random.Generator) -> Example:
    """A known blur or none, under any noise, sometimes with holes."""
    source = _source(scenes, 0.2, rng)
    blurred = rng.random() < 0.75
    truth = random_kernel(rng, recorded) if blurred else np.ones((1, 1))
    usual, rare = ((0.8, 10), (0.1, 40)) if blurred else ((5, 50), (0.5, 100))
    least, most = usual if rng.random() < 0.7 else rare
    noise = log_uniform(least, most, rng) / 255
    frame = signal.fftconvolve(source, truth, "valid")
    frame += noise * rng.standard_normal(frame.shape)
    if rng.random() < 0.1:
        field = ndimage.gaussian_filter(rng.standard_normal(frame.shape), rng.uniform(0, 2))
        frame[field > rng.uniform(0.8, 2.5) * field.std()] = np.nan
    return Example.of(source, truth, frame, noise)


def shaken_example(scenes: Scenes, recorded: Sequence[Floats], rng: np.random.Generator) -> Example:
    """What a camera gives: a blur that is not quite the same all over, and noise to be measured."""
    source = _source(scenes, 0.6, rng)
    truth = random_kernel(rng, recorded)
    frame = signal.fftconvolve(source, truth, "valid")
    other = ndimage.rotate(truth, rng.normal(0, 2), reshape=False, order=1)
    if other.any():
        ramps = (np.linspace(-1, 1, side) * rng.uniform(-1, 1) for side in frame.shape)
        rolled = signal.fftconvolve(source, other / other.sum(), "valid")
        frame += np.add.outer(*ramps) * (rolled - frame)
    grain = ndimage.gaussian_filter(rng.standard_normal(frame.shape), rng.uniform(0, 0.6))
    level = log_uniform(0.4, 3, rng) if rng.random() < 0.8 else log_uniform(2, 10, rng)
    frame = np.rint(255 * frame + level * grain / grain.std()) / 255
    return Example.of(source, truth, frame, max(estimate_std(frame[None]), 0.25 / 255))


def offset(kernel: Floats, truth: Floats) -> tuple[float, float]:
    """How far `truth` lies from `kernel`, down and across, to a fraction of a pixel."""
    likeness = signal.fftconvolve(truth, kernel[::-1, ::-1])
    shift = np.zeros(2)
    # The peak of the smoothed correlation, first among whole shifts and then near the best.
    for steps in (np.arange(-16, 17), np.linspace(-1.2, 1.2, 81)):
        tried = shift[:, None] + steps
        rows, columns = (
            np.exp(-((places[:, None] + side // 2 - np.arange(side)) ** 2) / 3)
            for places, side in zip(tried, likeness.shape, strict=True)
        )
        best = np.unravel_index((rows @ likeness @ columns.T).argmax(), (len(steps),) * 2)
        shift = tried[(0, 1), best]
    return float(shift[0]), float(shift[1])


def _source(scenes: Scenes, chance_of_softness: float, rng: np.random.Generator) -> Floats:
    source = scenes.picture(1, rng)[0]
    if rng.random() < chance_of_softness:
        return np.asarray(ndimage.gaussian_filter(source, rng.uniform(0.35, 0.9)))
    return source


def _shown(source: Floats, truth: Floats) -> Floats:
    rows, columns = (side // 2 for side in truth.shape)
    return source[rows : len(source) - rows, columns : source.shape[1] - columns]
