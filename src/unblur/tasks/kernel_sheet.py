"""A blur that varies over the frame, as one picture."""

import numpy as np

from unblur.core.arrays import Floats
from unblur.tasks.kernel_cleaning import trimmed
from unblur.tasks.varying import VaryingBlur

_MOST_CELLS = 9
_RULE = 0.25


def kernel_sheet(blur: VaryingBlur) -> Floats:
    """The kernel that acts in each cell of a grid over the frame, between grey rules.

    Each is scaled to a peak of 1. The grid is that of the weight maps, thinned if it is fine.
    """
    rows, columns = (
        np.linspace(0, cells - 1, min(cells, _MOST_CELLS)).round().astype(int)
        for cells in blur.weights.shape[1:]
    )
    mixed = np.tensordot(blur.weights[:, rows[:, None], columns], trimmed(blur.kernels), (0, 0))
    cells = np.maximum(mixed, 0) / mixed.max((2, 3), keepdims=True)
    cells = np.pad(cells, [(0, 0), (0, 0), (1, 1), (1, 1)])
    cells = np.pad(cells, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=_RULE)
    return np.block([list(row) for row in cells])[:-1, :-1]
