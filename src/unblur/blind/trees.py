"""Algorithm 1 of chapter 7: Regression Tree Fields interleaved with kernel steps."""

import math
from collections.abc import Sequence

import numpy as np

from unblur.blind.learned import learned
from unblur.blind.level import Level
from unblur.blind.pyramid import search, telling_view
from unblur.blind.refit import Equations, interleave
from unblur.blind.scene import Scene
from unblur.blind.sketches import Sketch
from unblur.blind.support import trim
from unblur.cascade.trees.field import Estimate, Field, Plane
from unblur.cascade.trees.model import LEAST_BLIND_NOISE, Cascade, Model
from unblur.core.arrays import Floats
from unblur.core.threads import parallel_map

ROOM = 2
"""How many pixels a kernel may grow by on each side."""

_PYRAMID_NOISE, _PYRAMID_STAGES, _SALIENT = 0.3, 3, 5


def refine(model: Model, scene: Scene, kernel: Floats, reach: int) -> Floats:
    """The kernel that the interleaved cascade makes of a first estimate."""
    cascade, kernel = model["interleaved"], np.pad(kernel, ROOM)
    level, steps = Level(telling_view(scene, 1, kernel), kernel), Interleaving(cascade)
    return trim(interleave(level, kernel, steps.image_step, len(cascade), steps.kernel_step), reach)


def from_delta(model: Model, scene: Scene, reach: int) -> Floats:
    """The kernel found from a delta over a pyramid, with trees as the image step throughout.

    They are told of much more noise than there is. Their picture then has clean edges that are
    sharper than the kernel explains, and that is what makes the kernel grow.
    """

    def image_step(level: Level, kernel: Floats) -> Sketch:
        steps = Interleaving(model["standard"], _PYRAMID_NOISE)
        for _ in range(_PYRAMID_STAGES):
            sketch = steps.image_step(level, kernel)
        return sketch._replace(threshold=_SALIENT * level.contrast)

    return refine(model, scene, search(scene, reach, image_step, kernel_step=learned), reach)


class Interleaving:
    """The two steps of a cascade. Each image step is its next stage, and builds on the last."""

    def __init__(self, cascade: Cascade, extra_noise: float = 0.0) -> None:
        self._cascade, self._extra_noise = cascade, extra_noise
        self._done = 0
        self._estimates: dict[int, Estimate] = {}

    def image_step(self, level: Level, kernel: Floats) -> Sketch:
        forest = self._cascade[self._done].forest
        frames, weights = level.filled[level.inside], level.known[level.inside]
        span = max(float(np.ptp(frames)), 1)
        noise = max(math.hypot(level.noise, self._extra_noise), LEAST_BLIND_NOISE * span)

        def advance(tile: int) -> Estimate:
            plane = Plane.uniform(frames[tile], weights[tile], kernel, noise)
            return Field(forest, plane, self._estimates.get(tile) or Estimate.first(plane)).mean()

        self._estimates = dict(enumerate(parallel_map(advance, range(len(frames)))))
        self._done += 1
        return sketch_of(level, kernel, [each.scene for each in self._estimates.values()])

    def kernel_step(self, level: Level, kernel: Floats, sketch: Sketch) -> Floats:
        refit = self._cascade[self._done - 1].refit
        return Equations.of(level, kernel, sketch).solve(*refit) if refit else kernel


def sketch_of(level: Level, kernel: Floats, scenes: Sequence[Floats]) -> Sketch:
    """A scene for each tile, placed on the level's frame. Every slope of it is salient."""
    reaches = (0, *(side // 2 for side in kernel.shape))
    margins = [np.subtract(*pair) for pair in zip(level.margins, reaches, strict=True)]
    sharp, frame = np.pad(np.stack(scenes), margins, "edge"), level.frame
    predicted = frame.planes(frame.transfer(kernel) * frame.spectrum(sharp))
    return Sketch(sharp, predicted, np.zeros((), np.float32))
