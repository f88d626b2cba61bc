"""The learned kernel step: one network mends the edges before the fit, another the kernel after.

Both only add to the plain step of `refit`. Training runs the same lines on tensors.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from unblur.blind.level import Level
from unblur.blind.refit import Edges, tidy
from unblur.blind.sketches import Sketch
from unblur.blind.spectra import Frame
from unblur.blind.support import typical_tap
from unblur.cascade import archive
from unblur.cascade.model import Model
from unblur.core.arrays import Array, Floats

FEATURES, KERNEL_FEATURES = 12, 3
PATIENCE = 0.6
"""The share of the plain step's rounds that this one needs."""

Networks = Callable[[str, Array], Array]
"""Runs "edges" or "kernel" on (batch, features, height, width)."""


class Round(NamedTuple):
    """One kernel step's problem. `unit` is the size of a typical edge at each pixel."""

    frame: Frame
    kernel: Floats
    noise: float
    scale: float
    edges: Edges
    unit: Array
    features: Array

    @classmethod
    def of(cls, level: Level, kernel: Floats, sketch: Sketch) -> Round | None:
        if (edges := Edges.of(level, kernel, sketch)) is None:
            return None
        unit = np.sqrt(level.contrast)
        features = np.empty((FEATURES, *unit.shape), np.float32)
        seen = level.known / unit
        for first, pair in enumerate((level.observed, edges.steps, edges.salient)):
            np.multiply(pair, 0.5 * seen, out=features[2 * first : 2 * first + 2])
        np.multiply(edges.unexplained, seen, out=features[6:8])
        np.multiply(edges.trust, unit, out=features[8])
        np.log(unit, out=features[9])
        spread = float(np.sum(kernel**2) / kernel.sum())
        features[10], features[11] = level.noise, 1 + 0.3 * math.log(spread)
        features = np.ascontiguousarray(features.swapaxes(0, 1))
        return cls(level.frame, kernel, level.noise, level.scale, edges, unit, features)

    def mended(self, networks: Networks) -> Edges:
        """The edges as the network would have them, and trusted as far as it trusts them."""
        xp, (height, width) = array_namespace(self.unit), self.frame.shape
        # The network works on cells of two pixels, and starts one pixel early.
        out = networks("edges", self.features)[..., 1 : height + 1, 1 : width + 1].swapaxes(0, 1)
        steps, salient, unexplained, trust = self.edges
        added = (self.unit * out[:2] + steps * out[2]) * (trust > 0)
        return Edges(steps, salient + added, unexplained, trust * xp.exp(out[3]))

    def advanced(self, networks: Networks) -> Array:
        """The next kernel, not yet pruned or normalised."""
        xp, tap = array_namespace(self.unit), typical_tap(self.kernel)
        fitted = self.mended(networks).fit(self.frame, self.kernel, self.noise)
        # While a kernel is still growing, the network would draw it back into a dot.
        if self.scale < 0.5 and max(self.kernel.shape) < 21:
            return fitted
        height = fitted / (tap * (fitted.sum() + 1e-6))
        features = xp.stack([height, xp.asarray(self.kernel / tap), height * self.scale**2])
        return tap * (height + networks("kernel", features[None])[0, 0]).clip(0, None)

    def next_kernel(self, networks: Networks) -> Floats:
        return tidy(self.kernel, self.advanced(networks), 0.043 if self.scale == 1 else 0.07)


@cache
def _model() -> Model:
    return Model(archive.shipped("edges"), "edges")


def shipped(network: str, features: Floats) -> Floats:
    run = partial(_model().run, f"graph_{network}", network, 0)
    return np.concatenate([run({"features": tile[None]})[0] for tile in features])


def learned(level: Level, kernel: Floats, sketch: Sketch, networks: Networks = shipped) -> Floats:
    """The kernel step."""
    problem = Round.of(level, kernel, sketch)
    return problem.next_kernel(networks) if problem else kernel
