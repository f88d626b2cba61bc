"""A seed on trial: where near it does it hold, what is the kernel there, and is it convincing?"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize

from unblur.blind.evidence import Evidence
from unblur.blind.local import network
from unblur.blind.local.bayes import Mixture, centred, fit_kernel
from unblur.blind.local.labels import SURE, label
from unblur.blind.local.picture import Layer, Picture, around, interior, resized
from unblur.blind.local.seeds import Seed, Shape
from unblur.blind.local.stages import REACH
from unblur.blind.pyramid import search
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import cartoon
from unblur.blind.support import trim
from unblur.core.arrays import Floats, Mask
from unblur.core.missing import fill_missing
from unblur.core.observation import NO_BLUR, Observation

_SIDE = 256
_LARGEST = 26  # a larger blur is studied and removed in a reduced picture
_FEWEST = 1500  # pixels to fit a kernel to
_FIRM_ODDS = 12.0
_LEVELS, _SEARCHES = 3, 2
_FREEDOM = 0.04  # by how many nats a pixel a free form must beat a line or a disk


class Trial:
    """The surroundings of a seed, at a scale at which the network has room for its kernel.

    `conviction` is the evidence for `layer` there, in thousands of nats beyond the doubtful ones.
    """

    def __init__(
        self, picture: Picture, prior: Floats, seed: Seed, model: network.LocalModel
    ) -> None:
        self._factor = factor = math.ceil(seed.shape.size / _LARGEST)
        side = _SIDE * factor
        starts = np.clip(
            np.subtract(seed.place, side // 2), 0, np.maximum(np.subtract(picture.shape, side), 0)
        )
        rows, columns = (slice(start, start + side) for start in starts)
        self._picture = picture.part(rows, columns).reduced(factor)
        self._prior = resized(prior[None, rows, columns], self._picture.shape)[0]
        self._shape, self._model = seed.shape._replace(size=seed.shape.size / factor), model
        self._hear(self._shape.kernel())

    def _hear(self, kernel: Floats) -> None:
        evidence = network.evidence(self._picture, kernel, self._model) + self._prior
        self._region = label(self._picture, evidence[None]) > 0
        self.layer = Layer(kernel, self._factor)
        self.conviction = float(np.sum(np.maximum(evidence - SURE, 0) * self._region)) / 1000

    def refine(self, reach: int, searching: bool) -> bool:
        """Fit the kernel to its region; False if there is too little of that.

        A line or a disk stands unless a free form is clearly likelier. With `searching`, or once
        a free form has won, others are also grown from nothing.
        """
        reach = max(min(reach // self._factor, REACH), 1)
        if (patch := self._patch(self.layer.kernel)) is None:
            return False
        shaped = trim(_adjusted(self._shape, patch.surprise).kernel(), reach)
        free = patch.fitted(shaped, reach, self._model.mixture, _LEVELS)
        if searching or patch.surprise(free) < patch.surprise(shaped) - _FREEDOM:
            for _ in range(_SEARCHES):
                grown = patch.grown(reach)
                polished = patch.fitted(grown, reach, self._model.mixture, 1)
                free = min(free, centred(grown, reach), polished, key=patch.surprise)
                if patch.surprise(free) > patch.surprise(shaped) - _FREEDOM:
                    break
                self._hear(free)
                if (patch := self._patch(free)) is None:
                    return True
            else:
                return True
        self._hear(shaped)
        return True

    def _patch(self, kernel: Floats) -> "_Patch | None":
        """The region less its smeared outline, which is twice the kernel's reach wide."""
        inner = interior(self._region, kernel)
        deeper = interior(inner, kernel)
        inner = (deeper if deeper.sum() > 0.4 * inner.sum() else inner) & self._picture.valid
        if inner.sum() < _FEWEST:
            return None
        box = around(inner, 4)
        return _Patch(*self._picture.part(*box).brightness(), inner[box])


class _Patch:
    """The pixels `inside` a plane, taken to be blurred alike."""

    def __init__(self, plane: Floats, std: float, inside: Mask) -> None:
        self._plane, self._std, self._inside = plane, std, inside
        self._filled = fill_missing(np.where(inside, plane, np.nan)[None])[0]
        self._evidence = Evidence(View(self._filled, inside[None], std, 1.0), 32)

    def surprise(self, kernel: Floats) -> float:
        return self._evidence.mean(self._evidence.surprise(kernel))

    def fitted(self, seed: Floats, reach: int, mixture: Mixture, levels: int) -> Floats:
        odds = np.full(self._inside.shape, _FIRM_ODDS)
        return fit_kernel(self._plane, self._inside, odds, self._std, seed, reach, mixture, levels)

    def grown(self, reach: int) -> Floats:
        """The kernel that the search for a uniform blur finds."""
        return search(
            Scene(Observation(self._filled, (NO_BLUR,), self._inside[None])), reach, cartoon
        )


def _adjusted(shape: Shape, surprise: Callable[[Floats], float]) -> Shape:
    """The likeliest line or disk near one of the bank's."""

    def moved(steps: Floats) -> Shape:
        size = shape.size + float(np.clip(steps[0], -0.2 * shape.size, 0.2 * shape.size))
        if shape.angle is None:
            return Shape(size, None)
        return Shape(size, shape.angle + math.degrees(steps[1] / shape.size))

    count = 1 if shape.angle is None else 2
    options = {"initial_simplex": np.eye(count + 1, count) * 0.8 - 0.25, "maxfev": 10 * count}
    found = optimize.minimize(
        lambda steps: surprise(moved(steps).kernel()),
        np.zeros(count),
        method="Nelder-Mead",
        options=options,
    )
    return moved(found.x)
