"""Nesterov's accelerated gradient method, for the smooth penalties."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.variational.field import Checkpoint, Field, Spectrum, add_spatial_gradient
from unblur.variational.grid import add_mass_row
from unblur.variational.penalties import greatest_curvature


def descend(field: Field, bounds: Spectrum) -> Iterator[Checkpoint]:
    """Iterates that approach the minimizer, or for the Lorentzian a local one.

    The step comes from a bound on the curvature, so there is no line search. The momentum starts
    afresh whenever it points uphill (O'Donoghue and Candès 2015). The gap is gᵀB⁻¹g/4 for the
    gradient g, bounded through the lumped mass.
    """
    curvature = greatest_curvature(field.lorentzian, field.epsilon)
    step = 1 / (1 + field.weight / 2 * curvature * bounds.stiffness)
    inverse_area = 1 / field.mass.lumped()
    change, ahead = np.zeros((2, *field.observed.shape))
    spare, pull = np.zeros((2, *field.observed.shape))
    plane = field.observed.copy()
    run = 0
    for iteration in count(1):
        add_spatial_gradient(field, plane, pull)
        momentum = run / (run + 3)
        slope, removed, uphill = _step(
            field, inverse_area, step, momentum, pull, change, ahead, spare, plane
        )
        ahead, spare = spare, ahead
        run = 0 if uphill > 0 else run + 1
        yield Checkpoint(change, iteration, slope / bounds.least_mass, removed)


@compiled
def _step(
    field: Field,
    inverse_area: Floats,
    step: float,
    momentum: float,
    pull: Floats,
    change: Floats,
    ahead: Floats,
    following: Floats,
    plane: Floats,
) -> tuple[float, float, float]:
    """One step from `plane`, which is observed + `ahead` and has the spatial gradient `pull`.

    It moves `change` and `plane` on, leaves the next `ahead` in `following`, and clears `pull`.
    """
    slope = removed = uphill = 0.0
    product = np.empty(plane.shape[1])
    half_weight, observed = field.weight / 2, field.observed
    for y in range(len(plane)):
        product[:] = 0.0
        add_mass_row(field.mass, y, ahead, product)
        for x in range(len(product)):
            gradient = product[x] + half_weight * pull[y, x]
            direction = gradient * inverse_area[y, x]
            moved = ahead[y, x] - step * direction
            slope += gradient * direction
            removed += ahead[y, x] * product[x]
            uphill += gradient * (moved - change[y, x])
            following[y, x] = moved + momentum * (moved - change[y, x])
            change[y, x] = moved
        for x in range(len(product)):
            plane[y, x] = observed[y, x] + following[y, x]
        pull[y] = 0.0
    return slope, removed, uphill
