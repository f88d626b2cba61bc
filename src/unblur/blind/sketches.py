"""Image steps: each sketches the sharp picture that a kernel implies.

The constants were fitted on training photographs under synthetic blurs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unblur.blind.level import Level
from unblur.blind.spectra import power, slopes, slopes_adjoint, squared
from unblur.cascade import network
from unblur.core.arrays import Floats
from unblur.core.noise import Noise
from unblur.core.observation import Blur, Observation
from unblur.core.threads import parallel_map

_SPLITS = 6


class Sketch(NamedTuple):
    """The sharp picture, that picture blurred again, and the squared slope of a salient edge."""

    sharp: Floats
    predicted: Floats
    threshold: Floats


class Ground(NamedTuple):
    """The level of the paper at each pixel, and the side of its marks: −1 darker, 1 lighter."""

    level: Floats
    side: int


ImageStep = Callable[[Level, Floats], Sketch]


def cartoon(level: Level, kernel: Floats, ground: Ground | None = None) -> Sketch:
    """Smooth regions between steps: the least misfit plus a price for each pixel on an edge.

    Edges come out as steps even where the kernel is too small to have made them so, and that gap
    between cartoon and picture is what moves the kernel. The method is half-quadratic splitting,
    stopped early; it goes further at coarse scales, where the kernel has furthest to move.

    With a `ground`, the picture is taken for fine marks on it: edges are cheaper, and each
    pixel that leaves the ground has a price too. Otherwise whole words pass for single edges and
    their letters end up in the kernel.
    """
    frame = level.frame
    spread = float(np.sum(kernel**2) / kernel.sum())
    # A large blur leaves little of the fine detail, so the deconvolution must start out bolder.
    largeness = max(0.03 / spread, 1)
    cheapness = 4 if ground else 1
    boldness = cheapness * largeness**0.8
    price = (0.435 + 2.4 * math.sqrt(spread)) * level.contrast + 0.3 * level.noise**2
    price *= largeness**0.35 / cheapness
    transfer = frame.transfer(kernel)
    fitted, passed = transfer.conj() * frame.spectrum(level.filled), power(transfer)
    sharp = frame.planes(fitted * (1 / (passed + 0.08 / boldness * frame.roughness)))
    stiffness = frame.roughness + bool(ground)
    couplings = np.geomspace(0.05 / boldness, 0.22 * 5.5 ** (1 - level.scale), _SPLITS)
    for coupling in couplings.tolist():
        steps, threshold = slopes(sharp), price / coupling
        strength = (squared(steps) / threshold) ** 2
        pull = slopes_adjoint(steps * (strength / (strength + 1)))
        if ground:
            marked = ground.side * (sharp - ground.level) > 0.5 * np.sqrt(threshold)
            pull += np.where(marked, sharp, ground.level)
        spectrum = (fitted + coupling * frame.spectrum(pull)) * (
            1 / (passed + coupling * stiffness)
        )
        sharp = frame.planes(spectrum)
    return Sketch(sharp, frame.planes(transfer * spectrum), 5.5 * price)


def restored(level: Level, kernel: Floats) -> Sketch:
    """The restoring network's picture. It is told of extra noise, to cover the kernel's faults."""
    low, high = np.percentile(level.filled[level.inside], [0.1, 99.9]).tolist()
    span = max(high - low, 1.0)
    noise = Noise(math.hypot(1.5 * level.noise, 0.05) / span)

    def restore(tile: Floats) -> Floats:
        observation = Observation((tile[None] - low) / span, (Blur.uniform(kernel),))
        return low + span * network.restore(observation, noise).image[0]

    sharp = np.stack(parallel_map(restore, level.filled))
    frame = level.frame
    predicted = frame.planes(frame.transfer(kernel) * frame.spectrum(sharp))
    return Sketch(sharp, predicted, 3 * level.contrast)
