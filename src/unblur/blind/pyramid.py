"""The way from coarse to fine: which scales, how much of each, and when to stop."""

import math

import numpy as np

from unblur.blind.level import Level
from unblur.blind.refit import KernelStep, interleave, to_edges, to_edges_and_slopes
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import ImageStep, restored
from unblur.blind.support import NO_KERNEL, enlarge, likeness, trim
from unblur.core.arrays import Floats
from unblur.core.progress import Progress, silent

_RATIO = 0.72
_COARSEST_SIDE = 49
_COARSEST_KERNEL = 6
_ROUNDS, _COARSE_ROUNDS, _POLISHING_ROUNDS = 5, 9, 2
_COARSE, _SETTLED = 0.75, 0.985
_LARGEST_POLISHED = 41
_TILE, _TILES = 256, 4


def scales(scene: Scene, reach: int) -> list[float]:
    """From the coarsest, at which a blur of this `reach` is a few pixels, to 1."""
    coarsest = min(max(_COARSEST_SIDE / min(scene.shape), _COARSEST_KERNEL / (2 * reach)), 1)
    count = round(math.log(coarsest) / math.log(_RATIO)) + 1
    return np.geomspace(1, coarsest, count)[::-1].tolist()


def rounds_at(pixels: int, patience: float = 1) -> int:
    return math.ceil(patience * (_ROUNDS if pixels > 20_000 else _COARSE_ROUNDS))


def search(
    scene: Scene,
    reach: int,
    image_step: ImageStep,
    progress: Progress = silent,
    kernel_step: KernelStep = to_edges,
    patience: float = 1,
    passes: int = 1,
) -> Floats:
    """The kernel, within `reach` pixels of its centre, that best explains the scene's edges.

    `patience` multiplies the rounds at each scale. The coarser scales are repeated in a new frame,
    up to `passes` times in all, until the kernel settles: a long faint tail grows only that way.
    """
    pyramid = scales(scene, reach)
    kernel, previous = NO_KERNEL, 1.0
    for index, scale in enumerate(pyramid):
        limit = math.ceil(scale * reach)
        start = before = enlarge(kernel, scale / previous if index else 1, limit)
        for _ in range(passes if scale < _COARSE else 1):
            level = Level(telling_view(scene, scale, before), before)
            rounds = rounds_at(level.filled.size, patience)
            found = interleave(level, before, image_step, rounds, kernel_step)
            if passes == 1 or likeness(before, found) > _SETTLED:
                break
            before = enlarge(found, 1, limit)
        # Fine scales only add detail to a large kernel. If they change it, they hold nothing but
        # noise and the marks of compression.
        if scale > 0.6 and max(start.shape) > 34 and likeness(start, found) < 0.82:
            return trim(enlarge(kernel, 1 / previous, reach), reach)
        kernel, previous = found, scale
        progress(((index + 1) / len(pyramid)) ** 3)
    return trim(kernel, reach)


def polish(scene: Scene, kernel: Floats, reach: int) -> Floats:
    """The last rounds, with the restoring network in the cartoon's place."""
    if max(kernel.shape) > _LARGEST_POLISHED:
        return kernel
    kernel = np.pad(kernel, 2)
    level = Level(telling_view(scene, 1, kernel), kernel)
    polished = interleave(level, kernel, restored, _POLISHING_ROUNDS, to_edges_and_slopes)
    return trim(polished if likeness(kernel, polished) > 0.9 else kernel, reach)


def telling_view(scene: Scene, scale: float, kernel: Floats) -> View:
    """A fixed amount of the scene: fewer and larger tiles for a larger blur."""
    side = max(_TILE, 4 * max(kernel.shape))
    return scene.sample(scale, side, max(_TILES * _TILE**2, side**2))
