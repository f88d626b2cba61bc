"""Ways to fit a kernel to one region."""

import math

import numpy as np
from scipy import optimize

from unblur.blind.evidence import Evidence
from unblur.blind.local.bayes import Mixture, centred, fit_kernel
from unblur.blind.local.picture import Picture, around
from unblur.blind.local.seeds import Shape
from unblur.blind.pyramid import search
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import cartoon
from unblur.core.arrays import Floats, Mask
from unblur.core.missing import fill_missing
from unblur.core.observation import NO_BLUR, Observation

_LEVELS = 3
# A pixel that is even slightly in doubt makes the slopes explain it twice, sharp and blurred.
_FIRM_ODDS = 12.0


class Patch:
    """The brightness in a region, taken to be blurred alike."""

    def __init__(self, picture: Picture, region: Mask) -> None:
        box = around(region, 4)
        self._plane, self._std = picture.part(*box).brightness()
        self._inside = (region & picture.valid)[box]
        self._filled = fill_missing(np.where(self._inside, self._plane, np.nan)[None])[0]
        self._evidence = Evidence(View(self._filled, self._inside[None], self._std, 1.0), 32)

    def surprise(self, kernel: Floats) -> float:
        """The negative log-likelihood, in nats a pixel."""
        return self._evidence.mean(self._evidence.surprise(kernel))

    def adjusted(self, shape: Shape) -> Shape:
        """The likeliest line or disk near one of the bank's."""

        def moved(steps: Floats) -> Shape:
            size = shape.size + float(np.clip(steps[0], -0.2 * shape.size, 0.2 * shape.size))
            if shape.angle is None:
                return Shape(size, None)
            return Shape(size, shape.angle + math.degrees(steps[1] / shape.size))

        count = 1 if shape.angle is None else 2
        found = optimize.minimize(
            lambda steps: self.surprise(moved(steps).kernel()),
            np.zeros(count),
            method="Nelder-Mead",
            options={
                "initial_simplex": 0.8 * np.eye(count + 1, count) - 0.25,
                "maxfev": 10 * count,
            },
        )
        return moved(found.x)

    def lengthened(self, shape: Shape, longest: float) -> Shape:
        """The likeliest of a shape and its larger likes: half a line has half of its gaps."""
        sizes = [shape.size, *np.arange(1.2 * shape.size, min(2.3 * shape.size, longest), 1.2)]
        shapes = (shape._replace(size=float(size)) for size in sizes)
        return min(shapes, key=lambda each: self.surprise(each.kernel()))

    def specificity(self, shape: Shape) -> float:
        """By how much a shape beats its like at other sizes; along stripes, longer is as good."""
        own, *others = (
            self.surprise(shape._replace(size=ratio * shape.size).kernel())
            for ratio in (1, 0.7, 1.35)
        )
        return min(others) - own

    def fitted(self, seed: Floats, reach: int, mixture: Mixture) -> Floats:
        """The free form that variational Bayes makes of a seed."""
        odds = np.full(self._inside.shape, _FIRM_ODDS)
        return fit_kernel(self._plane, self._inside, odds, self._std, seed, reach, mixture, _LEVELS)

    def grown(self, reach: int) -> Floats:
        """The free form that the search for a uniform blur finds from nothing."""
        scene = Scene(Observation(self._filled, (NO_BLUR,), self._inside[None]))
        return centred(search(scene, reach, cartoon), reach)
