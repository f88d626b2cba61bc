"""From each kernel's evidence at each pixel to a map of regions."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.blind.local import potts
from unblur.blind.local.picture import Picture, resized
from unblur.core.arrays import Floats

POTTS = 6.0
"""The price, in nats, of different labels for two neighbouring cells of one colour."""

_CELL = 4
_RELUCTANCE = 0.15  # what a picture with nothing to show takes off the odds of a blur
_STRONGEST = 3.0
SURE = 1.0
"""Evidence below this may be for any smooth thing."""

_LEAST_PROOF, _LEAST_SHARE = 300, 0.15


def label(picture: Picture, evidence: Floats, weight: float = POTTS) -> NDArray[np.uint8]:
    """0 for sharp pixels, else 1 + the index of the likeliest kernel.

    `evidence` is (kernels, height, width): log-likelihoods less that of no blur. The Potts prior
    acts on small cells, and each pixel then weighs its own evidence against its cell's.
    """
    evidence = np.pad(evidence - np.float32(_RELUCTANCE), [(1, 0), (0, 0), (0, 0)])
    if not weight:
        return evidence.argmax(0).astype(np.uint8)
    bonds = potts.bonds_of(potts.pooled(picture.pixels, _CELL), weight)
    shares = potts.settle(potts.pooled(evidence.clip(-_STRONGEST, _STRONGEST), _CELL), bonds)
    height, width = picture.shape
    shares = resized(ndimage.uniform_filter(shares, (1, 3, 3)), _CELL)[:, :height, :width]
    labels = (evidence.clip(-_STRONGEST, _STRONGEST) + 2 * _STRONGEST * shares).argmax(0)
    for index in range(1, len(evidence)):
        # A piece must bring its own proof, and enough of it beside the best piece's.
        pieces, _ = ndimage.label(labels == index)
        proof = np.bincount(
            pieces.ravel(), ((evidence[index] - SURE).clip(0) * (pieces > 0)).ravel()
        )
        labels[(pieces > 0) & (proof < max(_LEAST_PROOF, _LEAST_SHARE * proof.max()))[pieces]] = 0
    return labels.astype(np.uint8)
