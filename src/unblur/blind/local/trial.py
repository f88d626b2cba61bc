"""A seed on trial: where near it does it hold, what is the kernel there, and is it convincing?

The limits were set on training photographs with blobs of other ones laid over them.
"""

import math
from typing import NamedTuple

import numpy as np

from unblur.blind.local.labels import Testimony, label
from unblur.blind.local.network import LocalModel
from unblur.blind.local.patch import Patch
from unblur.blind.local.picture import Layer, Picture, interior, resized
from unblur.blind.local.seeds import Seed
from unblur.blind.local.stages import REACH
from unblur.blind.support import likeness, trim
from unblur.core.arrays import Floats, Mask

CERTAIN_VOTES = 2.5

_SIDE = 256
_LARGEST = 26  # a larger blur is studied and removed in a reduced picture
_FEWEST = 1500  # pixels to fit a kernel to
# In nats a pixel: by how much a free form must beat a shape that showed gaps, by its own
# likelihood and by the network's evidence.
_FREEDOM, _HEAD_START = 0.02, 0.25
_HAZE = 0.23
_AGREEING = 0.85
_CAUTION = 0.5


class Hearing(NamedTuple):
    """A kernel near the seed. `conviction` is the proof in its region, in thousands of nats."""

    kernel: Floats
    evidence: Floats
    region: Mask
    conviction: float


class Trial:
    """The surroundings of a seed, at a scale at which the network has room for its kernel."""

    def __init__(
        self, picture: Picture, prior: Floats, seed: Seed, longest: float, model: LocalModel
    ) -> None:
        self._factor = factor = math.ceil(seed.shape.size / _LARGEST)
        last = np.maximum(np.subtract(picture.shape, _SIDE * factor), 0)
        starts = np.clip(np.subtract(seed.place, _SIDE * factor // 2), 0, last)
        self._window = tuple(slice(start, start + _SIDE * factor) for start in starts)
        self._picture = picture.part(*self._window).reduced(factor)
        self._prior, self._model, self._votes = self._seen(prior), model, seed.votes
        self._shape = seed.shape._replace(size=seed.shape.size / factor)
        longest = min(longest / factor, *self._picture.shape)
        self._reach = min(max(int(longest - 1) // 2, 1), REACH)
        self.first = self._hear(trim(self._shape.kernel(), self._reach))

    def confirm(self) -> tuple[Layer, float] | None:
        """For a seed that showed gaps: its shape, adjusted, unless a free form is clearly better.

        Returns the layer and its conviction; None if there is too little to fit a kernel to.
        """
        region = self.first.region
        if (fits := self._fit(region, self._votes < CERTAIN_VOTES, _FREEDOM)) is None:
            return None
        shaped, rivals, _ = fits
        best = max(
            [shaped, *rivals],
            key=lambda each: each.evidence[region].mean() + _HEAD_START * (each is shaped),
        )
        return Layer(best.kernel, self._factor), best.conviction

    def explore(self, soft: Mask) -> tuple[Layer, float] | None:
        """For a `soft` part of the picture that showed no gaps: a free form, if one holds up."""
        region = self._seen(soft) > 0.5
        if (fits := self._fit(region, True, 0)) is None:
            return None
        shaped, rivals, grown = fits
        shaped = shaped if shaped.conviction > 0.7 * self.first.conviction else self.first
        best = max(rivals, key=lambda each: each.conviction, default=shaped)
        best = best if best.conviction > 0.55 * shaped.conviction else shaped
        sure = all(likeness(best.kernel, kernel) > _AGREEING for kernel in grown)
        return Layer(best.kernel, self._factor, 1.0 if sure else _CAUTION), best.conviction

    def _fit(
        self, region: Mask, growing: bool, margin: float
    ) -> tuple[Hearing, list[Hearing], list[Floats]] | None:
        """The adjusted shape, the free forms likelier by a margin, and those grown from nothing."""
        inner = interior(region, self.first.kernel)
        deeper = interior(inner, self.first.kernel)
        inner = deeper if deeper.sum() > 0.4 * inner.sum() else inner
        if np.count_nonzero(inner & self._picture.valid) < _FEWEST:
            return None
        # The outline is often the only strong edge, but sharp things show through it.
        within, outlined = Patch(self._picture, inner), Patch(self._picture, region | inner)
        shaped = trim(within.adjusted(self._shape).kernel(), self._reach)
        grown = [patch.grown(self._reach) for patch in (outlined, within) if growing]
        free = [outlined.fitted(shaped, self._reach, self._model.mixture), *grown]
        bar = within.surprise(shaped) - margin
        rivals = [self._hear(k) for k in free if not _is_hazy(k) and within.surprise(k) < bar]
        return self._hear(shaped), rivals, grown

    def _hear(self, kernel: Floats) -> Hearing:
        heard = Testimony.of(self._picture, Layer(kernel, 1), self._prior, self._model)
        region = label(self._picture, [heard]) > 0
        return Hearing(kernel, heard.evidence, region, float(heard.proof[region].sum()) / 1000)

    def _seen(self, plane: Floats | Mask) -> Floats:
        return resized(plane[None, *self._window], self._picture.shape)[0]


def _is_hazy(kernel: Floats) -> bool:
    """A fit that has failed ends as a spike in a haze."""
    return bool(kernel[kernel < 0.2 * kernel.max()].sum() > _HAZE)
