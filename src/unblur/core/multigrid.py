"""A preconditioner for S + diag(own) where `own` is too small to hold the broad shapes in place.

The diagonal's inverse moves information one pixel an iteration. A V-cycle over blocks of 2 × 2,
4 × 4, ... pixels moves it across the picture.
"""

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.filters import Stencil
from unblur.core.preconditioner import Operator

_DAMPING = np.float32(0.85)
# A smooth shape built of flat blocks has about twice its true energy.
_SOFTENING = np.float32(0.6)


def multigrid(stencil: Stencil, own: Floats) -> Operator:
    """One V-cycle. The stencil couples only the eight neighbours, and nowhere negatively."""
    inverse = _DAMPING / (stencil.diagonal + own)
    if min(own.shape) <= 2:
        return lambda residual: inverse * residual
    coarse = multigrid(_coarsened(stencil), _block_sums(own))
    height, width = own.shape

    def cycle(residual: Floats) -> Floats:
        x = inverse * residual
        correction = coarse(_block_sums(residual - stencil.apply(x, own)))
        x += correction.repeat(2, 1).repeat(2, 0)[:height, :width]
        x += inverse * (residual - stencil.apply(x, own))
        return x

    return cycle


def _coarsened(stencil: Stencil) -> Stencil:
    """Blocks are coupled by all the couplings between their pixels."""
    shape = tuple((side + 1) // 2 for side in stencil.diagonal.shape)
    blocks: dict[tuple[int, int], Floats] = {}
    for (down, across), couplings in zip(stencil.offsets.tolist(), stencil.couplings, strict=True):
        for row, column in np.ndindex(2, 2):
            offset = (row + down) // 2, (column + across) // 2
            if offset == (0, 0):
                continue
            part = _SOFTENING * couplings[row::2, column::2]
            part = np.pad(part, [(0, n - m) for n, m in zip(shape, part.shape, strict=True)])
            if offset < (0, 0):
                part, offset = np.roll(part, offset, (0, 1)), (-offset[0], -offset[1])
            blocks[offset] = blocks[offset] + part if offset in blocks else part
    diagonal = sum(part + np.roll(part, offset, (0, 1)) for offset, part in blocks.items())
    return Stencil(np.array(list(blocks)), np.array(list(blocks.values())), np.asarray(diagonal))


def _block_sums(plane: Floats) -> Floats:
    rows = plane[::2].copy()
    rows[: len(plane) // 2] += plane[1::2]
    sums = rows[:, ::2].copy()
    sums[:, : plane.shape[1] // 2] += rows[:, 1::2]
    return sums
