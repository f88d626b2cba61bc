"""Find the blurred regions of a picture, and the kernel of each.

The limits were set on training photographs with blobs of other ones laid over them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.blind.local import network
from unblur.blind.local.labels import POTTS, Testimony, either, label, softness
from unblur.blind.local.picture import Layer, Picture
from unblur.blind.local.seeds import BLOCK, SMALL_BLOCK, Seed, Shape, propose
from unblur.blind.local.trial import CERTAIN_VOTES, Trial
from unblur.blind.support import likeness
from unblur.core.arrays import Floats, Mask
from unblur.core.progress import Progress, silent

MOST_REGIONS = 3
NOTHING_FOUND = "No part of the picture is convincingly explained by a blur."

_TRIALS, _SMALL_TRIALS, _EXPLORATIONS = 5, 3, 2
_PROBES = (Shape(3.2, None), *(Shape(3.5, angle) for angle in (0, 45, 90, 135)))
_PROBED = 120_000  # pixels
_CONVINCING, _COMPELLING = 5.0, 11.0
_FIRST_VOTES, _FURTHER_VOTES = 0.1, 0.6
_SHORTEST, _FRINGE = 3, 2
_SHORT = 5.5  # a shorter line has no gaps to show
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
    if search.longest < _SHORTEST:
        return Regions(search.labels, (), "A blur within that kernel size is too small to find.")
    notched, _ = propose(picture, where, search.longest)
    progress(0.15)
    search.confirm([seed for seed in notched if _is_plain(seed)][:_TRIALS])
    progress(0.5)
    if not search.layers:
        faint, _ = propose(picture, where, search.longest, SMALL_BLOCK)
        search.confirm([seed for seed in faint if _is_long(seed)][:_SMALL_TRIALS])
    progress(0.7)
    if not search.layers:
        search.explore()
    progress(1)
    return search.regions()


def _is_plain(seed: Seed) -> bool:
    """Most photographs are a little soft somewhere, so a disk needs more votes than a line."""
    if seed.shape.angle is None:
        return seed.votes > CERTAIN_VOTES
    return seed.votes > _FIRST_VOTES and _is_long(seed)


def _is_long(seed: Seed) -> bool:
    return seed.shape.angle is not None and seed.shape.size > _SHORT


def _prior(picture: Picture, where: Mask | None) -> Floats:
    """The log odds of a blur that a rough mask gives; it may miss the outline by a margin."""
    if where is None:
        return np.zeros(picture.shape, np.float32)
    margin = max(24, math.ceil(0.05 * min(picture.shape)))
    near = ndimage.maximum_filter(where, 2 * margin + 1)
    return np.select([where, near], [_MARKED, 0], _UNMARKED).astype(np.float32)


def _densest(proof: Floats) -> tuple[int, int]:
    """The pixel with proof that has the most of it around."""
    density = ndimage.uniform_filter(proof, 2 * BLOCK, mode="constant") * (proof > 0)
    row, column = np.unravel_index(density.argmax(), density.shape)
    return int(row), int(column)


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
        self._heard: list[Testimony] = []
        self.longest = longest
        self.layers: list[Layer] = []
        self.labels = np.zeros(picture.shape, np.uint8)

    def confirm(self, seeds: list[Seed]) -> None:
        """Try seeds that showed gaps. Among those with few votes, the network sets the order."""
        for seed in seeds:
            if seed.votes > CERTAIN_VOTES and self._is_open(seed):
                self._confirm(self._trial(seed), _CONVINCING, exact=True)
        doubtful = [
            (s, self._trial(s)) for s in seeds if s.votes <= CERTAIN_VOTES and self._is_open(s)
        ]
        for seed, trial in sorted(doubtful, key=lambda each: -each[1].first.conviction):
            if self._is_open(seed):
                self._confirm(trial, _COMPELLING, exact=False)

    def _confirm(self, trial: Trial, needed: float, exact: bool) -> None:
        if trial.first.conviction > needed / 4:
            self._accept(trial.confirm(), needed, exact)

    def explore(self) -> None:
        """A curved path, or a blur that changes from place to place, leaves no clean gaps.

        Such a region still looks more like a slight blur of some kind than like a sharp picture.
        """
        picture = self._picture
        factor = max(round(math.sqrt(math.prod(picture.shape) / _PROBED)), 2)
        layers = (Layer(shape.kernel(), factor) for shape in _PROBES)
        heard = [Testimony.of(picture, layer, self._prior, self._model) for layer in layers]
        probe = either(*heard, *self._vague())
        soft = label(picture, [probe]) > 0
        for _ in range(_EXPLORATIONS):
            soft &= self.labels == 0
            if probe.proof[soft].sum() < 1000 * _CONVINCING:
                return
            place = _densest(probe.proof * soft)
            pieces, _ = ndimage.label(soft)
            piece = pieces == pieces[place]
            notched, softening = propose(picture, piece, self.longest)
            seeds = [seed for seed in notched[:1] if seed.votes > _FIRST_VOTES] + softening
            slight = _PROBES[np.argmax([each.proof[piece].sum() for each in heard])]
            shapes = [slight._replace(size=factor * slight.size), *(seed.shape for seed in seeds)]
            trials = [self._trial(Seed(shape, 0, place)) for shape in shapes]
            best = max(trials, key=lambda trial: trial.first.conviction)
            self._accept(best.explore(piece), _CONVINCING, False)
            soft &= ~piece

    def _vague(self) -> list[Testimony]:
        """A photograph's blur changes with depth, so one kernel stands for all that is soft."""
        factor = max(round(math.sqrt(math.prod(self._picture.shape) / _PROBED) / 2), 1)
        return [softness(self._picture, self._prior, factor)] if self._picture.photograph else []

    def _is_open(self, seed: Seed) -> bool:
        heard = not self.layers or seed.votes > _FURTHER_VOTES
        return heard and len(self.layers) < MOST_REGIONS and not self.labels[seed.place]

    def _trial(self, seed: Seed) -> Trial:
        unclaimed = np.where(self.labels > 0, np.float32(_UNMARKED), self._prior)
        return Trial(self._picture, unclaimed, seed, self.longest, self._model)

    def _accept(self, verdict: tuple[Layer, float] | None, needed: float, exact: bool) -> None:
        """Add a layer if it is convincing and new."""
        if verdict is None or verdict[1] < needed:
            return
        layer = verdict[0]
        if all(likeness(layer.enlarged(), other.enlarged()) < 0.9 for other in self.layers):
            own = Testimony.of(self._picture, layer, self._prior, self._model)
            self._heard.append(own if exact or self.layers else either(own, *self._vague()))
            self.layers.append(layer)
            self.labels = label(self._picture, self._heard, self._potts)

    def regions(self) -> Regions:
        areas = np.bincount(self.labels.ravel(), minlength=len(self.layers) + 1)[1:]
        order = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
        names = np.zeros(len(areas) + 1, np.uint8)
        names[order + 1] = np.arange(len(order)) + 1
        layers = tuple(self.layers[index] for index in order)
        # The last faint traces of a smear lie just beyond what the labels are sure of.
        labels = names[self.labels]
        labels = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 2 * _FRINGE + 1))
        return Regions(labels, layers, None if layers else NOTHING_FOUND)
