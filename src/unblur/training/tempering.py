"""Fit the numbers that mean field needs, on training pictures that are blurred and given noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from unblur.bayes import mean_field
from unblur.bayes.planes import Planes
from unblur.bayes.prior import Prior
from unblur.core import kernels
from unblur.core.arrays import Floats
from unblur.core.convolution import BlurOperator
from unblur.core.noise import Noise
from unblur.core.observation import NO_BLUR, Blur, Observation
from unblur.core.progress import Progress

_SIDE = 128
_TRIALS = 30
# Each problem's kernel size and noise in grey levels; half of them are plain denoising.
_PROBLEMS = ((13, 2.0), (1, 10.0), (19, 3.0), (1, 25.0), (15, 8.0), (1, 50.0))
# The search moves by these factors on the tempering and on the spreads.
_STEPS = (1.25, 1.1)


class _Trial(NamedTuple):
    observation: Observation
    noise: float
    sharp: Floats


def fit_tempering(
    prior: Prior, planes: Sequence[Floats], rng: np.random.Generator, progress: Progress
) -> Prior:
    """The prior with the `tempering` and `spread` of best PSNR, and the truest `noise_spread`."""
    trials = [_trial(planes, *_PROBLEMS[i % len(_PROBLEMS)], rng) for i in range(_TRIALS)]

    def tempered(place: tuple[int, ...]) -> Prior:
        return replace(prior, tempering=_STEPS[0] ** place[0], spread=_STEPS[1] ** place[1])

    prior = tempered(_descend(lambda place: _log_error(tempered(place), trials), (3, -9)))
    progress(0.6)

    def spread(place: tuple[int, ...]) -> Prior:
        return replace(prior, noise_spread=prior.spread * _STEPS[1] ** place[0])

    prior = spread(_descend(lambda place: _noise_error(spread(place), trials), (1,)))
    progress(1)
    return prior


def _trial(planes: Sequence[Floats], size: int, noise: float, rng: np.random.Generator) -> _Trial:
    plane = planes[int(rng.integers(len(planes)))]
    side = min(_SIDE, *plane.shape)
    top, left = rng.integers(np.subtract(plane.shape, side - 1))
    scene = plane[top : top + side, left : left + side]
    blur = NO_BLUR if size == 1 else Blur.uniform(kernels.shake(size, rng))
    operator = BlurOperator(blur, tuple(side + 1 - n for n in blur.kernels.shape[1:]))
    frame = operator.forward(scene) + noise / 255 * rng.standard_normal(
        operator.frame_shape, np.float32
    )
    return _Trial(Observation(frame[None], (blur,)), noise / 255, operator.crop(scene))


def _log_error(prior: Prior, trials: Sequence[_Trial]) -> float:
    errors = (
        mean_field.restore(observation, Noise(noise), prior=prior).image - sharp
        for observation, noise, sharp in trials
    )
    return float(np.mean([np.log(np.mean(error**2)) for error in errors]))


def _noise_error(prior: Prior, trials: Sequence[_Trial]) -> float:
    ratios = [
        mean_field.find_noise(Planes(observation, Noise(noise), prior).posteriors[0], noise) / noise
        for observation, noise, _ in trials
    ]
    return float(np.mean(np.abs(np.log(ratios))))


def _descend(cost: Callable[[tuple[int, ...]], float], place: tuple[int, ...]) -> tuple[int, ...]:
    """Walk a grid to a place with no better neighbour, or for twelve steps."""
    cost = cache(cost)
    for _ in range(12):
        best = min(product(*((n, n - 1, n + 1) for n in place)), key=cost)
        if best == place:
            break
        place = best
    return place
