"""Whether removing a kernel would do good: the picture is explained with it and without it."""

import math
from typing import NamedTuple

import numpy as np

from unblur.blind.level import Level
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import cartoon
from unblur.blind.spectra import slopes, squared
from unblur.blind.support import NO_KERNEL, reduce, width
from unblur.core.arrays import Floats

SHARP = "The picture is already sharp."
PARTLY_SHARP = "Part of the picture is sharp, and removing the blur of the rest would damage it."
UNEXPLAINED = "No single blur explains the picture."

_PIXELS = 500_000


class Evidence(NamedTuple):
    gain: float
    harm: float


def is_featureless(scene: Scene) -> bool:
    """Whether the scene, reduced until noise has mostly averaged out, still shows only noise."""
    view = scene.whole(min(max(48 / min(scene.shape), 0.1), 0.5))
    known = view.trusted[0, 1:, 1:] & view.trusted[0, :-1, :-1]
    steps = slopes(view.light[0])[:, :-1, :-1][:, known]
    return steps.size < 32 or float(np.sqrt(np.mean(steps**2))) <= 1.6 * view.noise + 1e-6


def object_to(scene: Scene, kernel: Floats) -> str | None:
    """The reason to leave the scene as it is, if there is one."""
    if width(kernel) < 1.1:
        return SHARP
    evidence = weigh(scene, kernel)
    if evidence.gain < 0.05:
        return UNEXPLAINED
    return PARTLY_SHARP if evidence.harm > 0.1 else None


def weigh(scene: Scene, kernel: Floats) -> Evidence:
    view = _jury(scene, kernel)
    kernel = reduce(kernel, view.scale)
    side = max(32, max(kernel.shape))
    blurred, plain = (_costs(view, each, side) for each in (kernel, NO_KERNEL))
    return Evidence(
        float(1 - blurred.sum() / plain.sum()),
        float(np.maximum(blurred - plain, 0).sum() / plain.sum()),
    )


def _jury(scene: Scene, kernel: Floats) -> View:
    """The whole scene, reduced as far as leaves the blur plain to see; or tiles, if that is large."""
    scale = min(max(3 / width(kernel), math.sqrt(_PIXELS / 4 / math.prod(scene.shape))), 1)
    shape = scene.shape_at(scale)
    if math.prod(shape) <= 1.5 * _PIXELS:
        return scene.whole(scale)
    tile = tuple(min(256, side) for side in shape)
    return scene.view(scale, tile, scene.richest(scale, tile, _PIXELS // math.prod(tile)))


def _costs(view: View, kernel: Floats, side: int) -> Floats:
    level = Level(view, kernel)
    level.refill(cartoon(level, kernel, 1.0).predicted)
    sketch = cartoon(level, kernel, 1.0)
    edges = np.minimum(0.37 * squared(slopes(sketch.sharp)), sketch.threshold / 5.5)
    cost = (((level.filled - sketch.predicted) ** 2 + edges) * level.known)[level.inside]
    for axis in (1, 2):
        count = max(cost.shape[axis] // side, 1)
        cost = np.add.reduceat(cost, np.arange(count) * cost.shape[axis] // count, axis)
    return cost
