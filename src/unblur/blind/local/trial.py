"""A seed on trial: where near it does it hold, what is the kernel there, and is it convincing?

The limits were set on training photographs with blobs of other ones laid over them.
"""

import math
from typing import NamedTuple

import numpy as np

from unblur.blind.local.labels import Testimony, label
from unblur.blind.local.network import LocalModel
from unblur.blind.local.patch import Patch
from unblur.blind.local.picture import Layer, Picture, bicubic, interior
from unblur.blind.local.seeds import Seed
from unblur.blind.local.stages import REACH
from unblur.blind.support import likeness, trim, widths
from unblur.core.arrays import Floats, Mask

CERTAIN_VOTES = 2.5

_SIDE = 256
_LARGEST = 26  # a larger blur is studied and removed in a reduced picture
_FEWEST = 1500  # pixels to fit a kernel to
# In nats a pixel: by how much a free form must beat a shape that showed gaps, by its own
# likelihood and by the network's evidence.
_FREEDOM, _HEAD_START = 0.02, 0.25
_SPECIFIC, _DENSE = 0.035, 1.5
_SLIGHT = 1.4  # a kernel narrower than this may be the softness of any lens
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
        self.first = self._hear(self._shape.kernel())

    def confirm(self) -> tuple[Layer, float] | None:
        """For a seed that showed gaps: its shape, adjusted, unless a free form is clearly better.

        Returns the layer and its conviction, or None if the region does not bear the shape out.
        """
        region, certain = self.first.region, self._votes > CERTAIN_VOTES
        if (within := self._within(region)) is None:
            return None
        start = self._shape if certain else within.lengthened(self._shape, 2 * self._reach)
        shape = within.adjusted(start)
        if not certain and within.specificity(shape) < _SPECIFIC:
            return None
        shaped = self._hear(shape.kernel())
        free = self._free_forms(region, within, shaped.kernel, growing=not certain)
        best = max(
            [shaped, *self._rivals(free, within, shaped, _FREEDOM)],
            key=lambda each: each.evidence[region].mean() + _HEAD_START * (each is shaped),
        )
        # A small thing has few pixels to prove its blur with, so it counts if each proves much.
        density = 1000 * best.conviction / max(int(best.region.sum()), 1)
        return Layer(best.kernel, self._factor), best.conviction * max(density / _DENSE, 1)

    def explore(self, soft: Mask) -> tuple[Layer, float] | None:
        """For a `soft` part of the picture that showed no gaps: a free form, if one holds up."""
        region = self._seen(soft) > 0.5
        if (within := self._within(region)) is None:
            return None
        shaped = self._hear(within.adjusted(self._shape).kernel())
        shaped = shaped if shaped.conviction > 0.7 * self.first.conviction else self.first
        free = self._free_forms(region, within, shaped.kernel, growing=True)
        rivals = self._rivals(free, within, shaped, 0)
        best = max(rivals, key=lambda each: each.conviction, default=shaped)
        best = best if best.conviction > 0.55 * shaped.conviction else shaped
        if self._factor * widths(best.kernel)[1] < _SLIGHT:
            return None
        if all(likeness(best.kernel, grown) > _AGREEING for grown in free[1:]):
            return Layer(best.kernel, self._factor), best.conviction
        if best is shaped and self._shape.angle is not None and not self._picture.photograph:
            return None  # only a camera's processing excuses a line for showing no gaps
        return Layer(best.kernel, self._factor, _CAUTION), best.conviction

    def _within(self, region: Mask) -> Patch | None:
        """The region less its smeared outline, if that leaves enough to fit a kernel to."""
        inner = interior(region, self.first.kernel)
        deeper = interior(inner, self.first.kernel)
        inner = deeper if deeper.sum() > 0.4 * inner.sum() else inner
        enough = np.count_nonzero(inner & region & self._picture.valid) >= _FEWEST
        return Patch(self._picture, inner) if enough else None

    def _free_forms(self, region: Mask, within: Patch, seed: Floats, growing: bool) -> list[Floats]:
        """One made of the seed and, if `growing`, two from nothing."""
        # The outline is often the only strong edge, but sharp things show through it.
        outlined = Patch(self._picture, region)
        grown = [patch.grown(self._reach) for patch in (outlined, within) if growing]
        return [outlined.fitted(seed, self._reach, self._model.mixture), *grown]

    def _rivals(
        self, free: list[Floats], within: Patch, shaped: Hearing, margin: float
    ) -> list[Hearing]:
        """The free forms that are likelier than the shape by a margin."""
        bar = within.surprise(shaped.kernel) - margin
        return [self._hear(k) for k in free if not _is_hazy(k) and within.surprise(k) < bar]

    def _hear(self, kernel: Floats) -> Hearing:
        kernel = trim(kernel, self._reach)
        heard = Testimony.of(self._picture, Layer(kernel, 1), self._prior, self._model)
        region = label(self._picture, [heard]) > 0
        return Hearing(kernel, heard.evidence, region, float(heard.proof[region].sum()) / 1000)

    def _seen(self, plane: Floats | Mask) -> Floats:
        return bicubic(plane[None, *self._window], self._picture.shape)[0]


def _is_hazy(kernel: Floats) -> bool:
    """A fit that has failed ends as a spike in a haze."""
    return bool(kernel[kernel < 0.2 * kernel.max()].sum() > _HAZE)
