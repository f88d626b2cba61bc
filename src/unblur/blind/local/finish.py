"""Remove each region's blur, and nothing else."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.blind.local import network, sparse
from unblur.blind.local.picture import Layer, Picture, around, bicubic
from unblur.blind.local.stages import CELL, REACH
from unblur.core.arrays import Floats


def removal(
    picture: Picture,
    labels: NDArray[np.integer],
    layers: Sequence[Layer],
    finish: str,
    model: str | os.PathLike[str] | None,
) -> Floats:
    """What to add to the picture; 0 where the label is. `layers` are those of labels 1, 2, …"""
    total = np.zeros_like(picture.pixels)
    for label, (kernel, factor, trust) in enumerate(layers, 1):
        if not np.any(labels == label):
            continue
        # Every tile of a picture must give the networks the same cells.
        spans = around(labels == label, 2 * REACH * factor)
        box = tuple(slice(span.start - span.start % CELL, span.stop) for span in spans)
        region, small = labels[box] == label, picture.part(*box).reduced(factor)
        inside = bicubic(region[None], small.shape)[0] > 0.5
        if finish == "sparse":
            restored = sparse.restore(small, kernel, inside)
        else:
            restored = network.unblur(small, kernel, 2.0 * inside - 1, network.load(model))[0]
        change = bicubic(restored - small.pixels, region.shape)
        # The change fades out just within the region, so that its outline leaves no step.
        near = ndimage.uniform_filter((labels[box] > 0).astype(np.float32), 2 * factor + 1)
        total[:, *box] += trust * region * (2 * near - 1).clip(0, 1) * change
    return total
