"""The most probable plane of a field: which solver finds it, and when it stops."""

from math import log
from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.progress import Progress, silent
from unblur.variational.descent import descend
from unblur.variational.dual import ascend
from unblur.variational.field import Field, Model, spectrum

TOLERANCE = 0.05
ITERATION_LIMIT = 10_000
# The gradient method's steps shrink with ε/weight. Below this ratio the dual method is quicker.
_NEARLY_SHARP = 0.02
# Changes below this share of the largest value are lost in rounding.
_RESOLUTION = 1e-12


class Solution(NamedTuple):
    plane: Floats
    iterations: int
    converged: bool


def minimize(
    field: Field, model: Model, tolerance: float = TOLERANCE, progress: Progress = silent
) -> Solution:
    """Iterate until gap ≤ tolerance² · data term.

    A convex energy exceeds its least by at least the squared distance to the minimizer, in the
    norm of the data term. So the rule means: the remaining error is at most `tolerance` times
    what was removed from the picture. Unlike a share of the energy, that does not grow lax
    beside one very bright object.
    """
    observed = field.observed
    resolution = _RESOLUTION * np.abs(observed).max()
    # The weight times φ's steepest slope is about the most that a pixel can move.
    if field.weight <= resolution * (field.epsilon if field.lorentzian else 1):
        return Solution(observed.copy(), 0, True)
    has_dual = not (field.lorentzian or field.cells.segments)
    solver = ascend if has_dual and field.epsilon < _NEARLY_SHARP * field.weight else descend
    checkpoints = solver(field, spectrum(model, observed.shape))
    negligible = observed.size * resolution**2
    while True:
        change, iterations, gap, removed = next(checkpoints)
        converged = bool(gap <= tolerance**2 * removed + negligible)
        if converged or iterations >= ITERATION_LIMIT:
            return Solution(observed + change, iterations, converged)
        progress(log(gap / removed) / log(tolerance**2) if gap < removed else 0.0)
