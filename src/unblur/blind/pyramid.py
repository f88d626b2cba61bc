"""The way from coarse to fine: which scales, how much of each, and how large a kernel."""

import math

import numpy as np

from unblur.blind.level import Level
from unblur.blind.refit import interleave
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import cartoon, restored
from unblur.blind.support import NO_KERNEL, enlarge
from unblur.blind.tune import P
from unblur.core.arrays import Floats, Shape
from unblur.core.progress import Progress, silent

LARGEST = 181
"""The longest side of a kernel's frame: a blur of 150 pixels is seldom centred in it."""

ROUNDS = 5
_RATIO = 0.7
_COARSEST_SIDE = 40
_COARSEST_KERNEL = 6
_TILE = 256
_TILES = 4


def scales(shape: Shape, size: int) -> list[float]:
    """From one at which a blur of `size` is a few pixels, if the picture allows, up to 1."""
    coarsest = min(max(P["start"] / min(shape), _COARSEST_KERNEL / size), 1)
    steps = round(math.log(coarsest) / math.log(P["ratio"]))
    return np.geomspace(1, coarsest, steps + 1)[::-1].tolist()


def reach_limit(shape: Shape, size: int, scale: float) -> int:
    """How far from its centre a kernel may reach, at `scale`."""
    return max(min(math.ceil(scale * ((size - 1) // 2)), int(scale * min(shape) / 5)), 1)


def search(scene: Scene, size: int, progress: Progress = silent) -> Floats:
    """The kernel, at most `size` a side, that best explains the scene's edges."""
    ladder = scales(scene.shape, size)
    kernel, previous = NO_KERNEL, ladder[0]
    for index, scale in enumerate(ladder):
        kernel = enlarge(kernel, scale / previous, reach_limit(scene.shape, size, scale))
        level = Level(telling_view(scene, scale, kernel.shape), kernel)
        kernel, previous = interleave(level, kernel, cartoon, P["rounds"]), scale
        progress(((index + 1) / len(ladder)) ** 3)
    return interleave(level, kernel, restored, P["nr"])


def telling_view(scene: Scene, scale: float, kernel_shape: Shape) -> View:
    """The whole scene if it is small, else a fixed amount of it: fewer tiles for larger blurs."""
    shape = scene.shape_at(scale)
    side = max(_TILE, 4 * max(kernel_shape))
    tile = tuple(min(side, length) for length in shape)
    count = max(round(_TILES * _TILE**2 / math.prod(tile)), 1)
    if math.prod(shape) <= 1.3 * count * math.prod(tile):
        return scene.whole(scale)
    return scene.view(scale, tile, scene.richest(scale, tile, count))
