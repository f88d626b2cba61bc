"""From each kernel's evidence at each pixel to a map of regions."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.blind.local import network, potts
from unblur.blind.local.picture import Layer, Picture, bicubic, blurred
from unblur.core.arrays import Floats

POTTS = 6.0
"""The price, in nats, of different labels for two neighbouring cells of one colour."""

_CELL = 4
_RELUCTANCE = 0.5  # what a picture with nothing to show takes off the log odds of a blur
_SURE, _STRONGEST = 1.0, 3.0
_NOTICEABLE = 0.008
_FAINTEST = 0.006  # fine detail below this is taken for the marks of compression
_COARSEST, _GRAIN = 0.025, 2
_SPARED = 0.2  # the fine detail that a blur may leave, as a share of the coarse
_SLOPE, _FLAT = 0.004, 0.6
_LEAST_PROOF, _LEAST_SHARE = 200, 0.1


class Testimony(NamedTuple):
    """At each pixel: a kernel's log-likelihood less that of no blur, and how much that proves.

    A flat area, or an edge along a movement, looks the same with and without the blur, so it
    proves nothing.
    """

    evidence: Floats
    proof: Floats

    @classmethod
    def of(
        cls, picture: Picture, layer: Layer, prior: Floats, model: network.LocalModel
    ) -> Testimony:
        small = picture.reduced(layer.factor)
        smooth = ndimage.gaussian_filter(small.brightness()[0], 1.5)
        effect = ndimage.uniform_filter(np.abs(smooth - blurred(smooth, layer.kernel)), 9)
        maps = np.array([network.evidence(small, layer.kernel, model), effect / _NOTICEABLE])
        evidence, telling = bicubic(maps, picture.shape)
        evidence += prior
        return cls(evidence, (evidence - _SURE).clip(0) * telling.clip(0, 1))


def either(*heard: Testimony) -> Testimony:
    """The testimony that one blur or another acted."""
    return Testimony(*(reduce(np.maximum, maps) for maps in zip(*heard, strict=True)))


def label(picture: Picture, heard: list[Testimony], weight: float = POTTS) -> NDArray[np.uint8]:
    """0 for sharp pixels, else 1 + the index of the likeliest kernel.

    The Potts prior acts on small cells, and each pixel then weighs its own evidence against its
    cell's label.
    """
    odds = [(each.evidence - _RELUCTANCE) for each in heard]
    evidence: Floats = np.pad(np.array(odds, np.float32), [(1, 0), (0, 0), (0, 0)])
    if not weight:
        return evidence.argmax(0).astype(np.uint8)
    # The cap keeps the order of rival kernels.
    evidence = _STRONGEST * np.tanh(evidence / _STRONGEST)
    bonds = potts.bonds_of(potts.pooled(picture.pixels, _CELL), weight)
    shares = potts.settle(potts.pooled(evidence, _CELL), bonds)
    height, width = picture.shape
    shares = bicubic(ndimage.uniform_filter(shares, (1, 3, 3)), _CELL)[:, :height, :width]
    labels = (evidence + 2 * _STRONGEST * shares).argmax(0).astype(np.uint8)
    for index, each in enumerate(heard, 1):
        # A piece must bring its own proof, and enough of it beside the best piece's.
        pieces, _ = ndimage.label(labels == index)
        proof = np.bincount(pieces.ravel(), (each.proof * (pieces > 0)).ravel())
        labels[(pieces > 0) & (proof < max(_LEAST_PROOF, _LEAST_SHARE * proof.max()))[pieces]] = 0
    return labels


def softness(picture: Picture, prior: Floats, factor: int) -> Testimony:
    """The testimony for any blur at all: there is coarse structure, but no fine detail.

    Detail counts in the direction that has the least, as a movement spares the others.
    """
    small = picture.reduced(factor)
    plane, std = small.brightness()
    padded = np.pad(plane, 1, "edge")[None]
    bends = [
        potts.shifted(padded, down, across) + potts.shifted(padded, -down, -across) - 2 * padded
        for down, across in potts.NEIGHBOURS
    ]
    fine = ndimage.gaussian_filter(np.concatenate(bends)[:, 1:-1, 1:-1] ** 2, (0, 3, 3)).min(0)
    coarse = ndimage.gaussian_filter(ndimage.gaussian_gradient_magnitude(plane, 3) ** 2, 5)
    # Grain that the noise's measure has missed shows in the smoothest parts.
    floor = np.clip(_GRAIN * np.quantile(fine, 0.15), 6 * std**2 + _FAINTEST**2, None)
    floor = min(floor, 6 * std**2 + _COARSEST**2)
    lacking = np.log((floor + _SPARED * coarse) / (fine + 0.1 * floor))
    telling = (np.sqrt(coarse) / _SLOPE).clip(0, 1)
    evidence = np.minimum(2 * lacking + _RELUCTANCE, _FLAT + 2 * telling) * small.valid
    evidence = bicubic(evidence[None], picture.shape)[0] + prior
    return Testimony(evidence, (evidence - _SURE).clip(0))
