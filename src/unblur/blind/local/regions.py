"""Find the blurred regions of a picture, and the kernel of each.

The limits were set on training photographs with blobs of other ones laid over them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.blind.local import network
from unblur.blind.local.labels import POTTS, label
from unblur.blind.local.picture import Layer, Picture, resized
from unblur.blind.local.seeds import BLOCK, Seed, propose
from unblur.blind.local.trial import Trial
from unblur.blind.support import likeness
from unblur.core.arrays import Floats, Mask
from unblur.core.progress import Progress, silent

MOST_REGIONS = 3
NOTHING_FOUND = "No part of the picture is convincingly explained by a blur."

_TRIALS = 5
_CONVINCING = 4.0
_FIRST_VOTES, _FURTHER_VOTES, _SOFT_VOTES = 0.1, 0.6, 2.5
_SHORT = 5.5
_MARKED, _UNMARKED = 1.0, -8.0  # log odds


class Regions(NamedTuple):
    """`labels` is 0 where the picture is sharp, and n where `layers[n - 1]` blurs it.

    If there are no layers, `reason` says why.
    """

    labels: NDArray[np.uint8]
    layers: tuple[Layer, ...] = ()
    reason: str | None = None


def find_regions(
    picture: Picture,
    model: network.LocalModel,
    where: Mask | None = None,
    longest: float | None = None,
    progress: Progress = silent,
    potts: float = POTTS,
) -> Regions:
    """The regions, largest first. `where` marks them roughly; no blur is longer than `longest`."""
    search = _Search(picture, model, _prior(picture, where), longest or math.inf, potts)
    if min(picture.shape) < BLOCK:
        reason = f"The picture is too small: finding a blur in it takes {BLOCK} pixels a side."
        return Regions(search.labels, (), reason)
    notched, soft = propose(picture, where, longest or math.inf)
    progress(0.15)
    plain = [seed for seed in notched if _is_plain(seed)][:_TRIALS]
    for done, seed in enumerate(plain, 1):
        if search.is_open(seed) and (not search.layers or seed.votes > _FURTHER_VOTES):
            search.consider(search.trial(seed), searching=False)
        progress(0.15 + 0.55 * done / len(plain))
    if not search.layers:
        # A curved path, or a blur that changes a little from place to place, leaves no clean gaps.
        vague = [seed for seed in notched if seed not in plain and seed.votes > _FIRST_VOTES]
        trials = [(search.trial(seed), seed) for seed in vague[:2] + soft[: _TRIALS - 1]]
        for trial, seed in sorted(trials, key=lambda each: -each[0].conviction)[:MOST_REGIONS]:
            if search.is_open(seed):
                search.consider(trial, searching=True)
    progress(1)
    return search.regions()


def _is_plain(seed: Seed) -> bool:
    """Most photographs are a little soft somewhere, so a disk or a short line needs more votes."""
    soft = seed.shape.angle is None or seed.shape.size < _SHORT
    return seed.votes > (_SOFT_VOTES if soft else _FIRST_VOTES)


def _prior(picture: Picture, where: Mask | None) -> Floats:
    """The log odds of a blur that a rough mask gives; it may miss the outline by a margin."""
    if where is None:
        return np.zeros(picture.shape, np.float32)
    margin = max(24, math.ceil(0.05 * min(picture.shape)))
    near = ndimage.maximum_filter(where, 2 * margin + 1)
    return np.select([where, near], [_MARKED, 0], _UNMARKED).astype(np.float32)


class _Search:
    """The layers accepted so far, with each one's evidence over the whole picture."""

    def __init__(
        self,
        picture: Picture,
        model: network.LocalModel,
        prior: Floats,
        longest: float,
        potts: float,
    ) -> None:
        self._picture, self._model, self._prior, self._potts = picture, model, prior, potts
        self._reach = max(int(min(longest, min(picture.shape)) - 1) // 2, 1)
        self._evidence: list[Floats] = []
        self.layers: list[Layer] = []
        self.labels = np.zeros(picture.shape, np.uint8)

    def is_open(self, seed: Seed) -> bool:
        return len(self.layers) < MOST_REGIONS and not self.labels[seed.place]

    def trial(self, seed: Seed) -> Trial:
        unclaimed = np.where(self.labels > 0, np.float32(_UNMARKED), self._prior)
        return Trial(self._picture, unclaimed, seed, self._model)

    def consider(self, trial: Trial, searching: bool) -> None:
        """Accept the trial's kernel if it is convincing and new."""
        if trial.conviction < _CONVINCING / 4 or not trial.refine(self._reach, searching):
            return
        kernel, factor = layer = trial.layer
        if trial.conviction < _CONVINCING or any(
            likeness(layer.enlarged(), other.enlarged()) > 0.9 for other in self.layers
        ):
            return
        evidence = network.evidence(self._picture.reduced(factor), kernel, self._model)
        self._evidence.append(resized(evidence[None], self._picture.shape)[0] + self._prior)
        self.layers.append(layer)
        self.labels = label(self._picture, np.array(self._evidence), self._potts)

    def regions(self) -> Regions:
        areas = np.bincount(self.labels.ravel(), minlength=len(self.layers) + 1)[1:]
        order = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
        names = np.zeros(len(areas) + 1, np.uint8)
        names[order + 1] = np.arange(len(order)) + 1
        layers = tuple(self.layers[index] for index in order)
        return Regions(names[self.labels], layers, None if layers else NOTHING_FOUND)
