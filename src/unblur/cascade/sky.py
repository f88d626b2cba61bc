"""Stars and spots on a dark sky: no dark rings, and every source keeps its flux.

A star may be ten thousand times the noise, and no network is exact to a part in ten thousand. So
bright points are fitted by Richardson-Lucy's steps, which cannot dig below the sky, and the
networks get the picture without them. The same steps then make the sum true to the data. They act
only where the misfit is more than noise.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from unblur.cascade.data_step import DataStep, Problem, stabilise, unstabilise
from unblur.core.arrays import Floats

_ROUNDS = 70
_DEPTH = 1.5
_FADING, _SIGNIFICANT = 2.5, 4.5
_BRIGHT = 15
_ALONE = 0.4
_APERTURE = 5.0


class Sky:
    """The background of a problem: nowhere above `level`, and with noise of `std`."""

    def __init__(self, step: DataStep, level: float, std: float, kernel: Floats) -> None:
        self._step, problem = step, step.problem
        self._std, self._energy = std, float(np.sum(kernel**2))
        self._point_fade = float(
            np.sum(np.abs(np.fft.fft2(kernel, [2 * n for n in kernel.shape])) ** 4)
        )
        self._point_fade /= 4 * kernel.size * self._energy
        self._seen = seen = unstabilise(problem.filled, problem.bend)
        reach = 2 * max(kernel.shape) + 1
        self._calm = _soften(seen, 4)
        lowest = ndimage.minimum_filter(self._calm, (1, 1, reach, reach), mode="nearest")
        self._floor = _soften(np.minimum(lowest, np.float32(level)), _APERTURE) - _DEPTH * std
        self._ground = step.blur(self._floor)
        above = np.maximum(seen - self._ground, _DEPTH * std)
        chance = np.maximum(step.gather(self._variance(seen) / above**2), 0)
        self._chance = np.sqrt(self._energy * chance)

    def without_points(self) -> tuple[Problem, Floats]:
        """The problem less the light of its bright points, and those points."""
        step, problem = self._step, self._step.problem
        smooth = np.maximum(step.gather(self._seen - self._ground), 0.2 * self._std)
        excess = self._fit(smooth, sparse=True)
        # A point explains much of the light at its place by itself; a piece of a galaxy does not.
        alone = 9 * self._energy * ndimage.uniform_filter(excess, (1, 1, 3, 3))
        peaks = (alone > _ALONE * smooth) & (excess > 3 * smooth) & (smooth > _BRIGHT * self._std)
        # Blurred twice more, a point fades faster than a line or anything wider does.
        peaks &= step.gather(step.blur(smooth)) < self._point_fade**0.55 * smooth
        if not peaks.any():
            return problem, np.zeros_like(excess)
        near = ndimage.maximum_filter(peaks, (1, 1, 5, 5))
        points = near * (excess - ndimage.grey_opening(excess, (1, 1, 7, 7)))
        glow = np.maximum(step.blur(points), 0)
        # The rest may ignore the points' shot noise, and what their fit leaves over.
        shot = np.sqrt(self._variance(self._seen)) - np.sqrt(self._variance(self._seen - glow))
        left, slack = self._seen - glow, 2 * shot + 0.03 * glow
        rest = replace(
            problem,
            filled=stabilise(self._floor.clip(left - slack, left + slack), problem.bend),
            lower=problem.lower - glow - slack,
            upper=problem.upper - glow + slack,
        )
        return rest, points

    def settle(self, light: Floats) -> Floats:
        """An estimate, raised to the sky where it is below it and made true to the data."""
        step = self._step
        # Beyond the picture the networks drift upward, and a PSF's wings would carry that inside.
        unseen = (1.5 - 5 * step.coverage()).clip(0, 1)
        light = light - unseen * np.maximum(light - self._calm, 0)
        light = self._floor + self._fit(np.maximum(light - self._floor, 0.2 * self._std))
        # What is too faint to be told from noise still belongs in the sum over an aperture.
        return light + _soften(step.misfit(step.blur(light)), _APERTURE)

    def _fit(self, excess: Floats, sparse: bool = False) -> Floats:
        """Light above the floor. If `sparse`, whatever the data do not insist on fades."""
        step, rate = self._step, np.zeros_like(excess)
        threshold = (_FADING if sparse else _SIGNIFICANT) * self._chance
        for done in range(_ROUNDS):
            expected = np.maximum(step.blur(excess), 0.2 * self._std)
            pull = step.gather(step.misfit(self._ground + expected) / expected)
            pull -= threshold if sparse else pull.clip(-threshold, threshold)
            rate = (min(done / (done + 2.5), 1 if sparse else 0.8) * rate + pull).clip(-0.5, 1)
            excess = np.maximum(excess * (1 + rate), 1e-4 * self._std)
        return excess

    def _variance(self, light: Floats) -> Floats:
        return self._std**2 * (1 + (self._step.problem.bend or 0) * np.maximum(light, 0))


def _soften(planes: Floats, width: float) -> Floats:
    """A Gaussian blur that does not wrap, so that one side of a sloping sky spares the other."""
    return ndimage.gaussian_filter(planes, (0, 0, width, width), mode="nearest", truncate=3)
