"""Chambolle's dual method for total variation, extended to a correlated data term.

Each term |g| is the largest p·g over the unit ball; ε, if there is one, is a third component of g.
For a fixed dual field p the energy is quadratic in the change c = o − i, and least where
B·c = −(weight/2)·∇ᵀp. The method climbs the resulting function of p by projected gradient steps,
with the momentum of Beck and Teboulle 2009.

Solving with B at every step is slow, and solving roughly makes the momentum unstable. So B is
split into a diagonal m·D and a remainder C ≥ 0, and cᵀCc, the largest 2vᵀCc − vᵀCv, gets a dual
variable v of its own. Only the diagonal is left to invert, every step is exact, and v tends to c.
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.variational.field import Checkpoint, Field, Spectrum
from unblur.variational.grid import add_mass_row, filter_row

_CHECK_EVERY = 5


def ascend(field: Field, bounds: Spectrum) -> Iterator[Checkpoint]:
    """Iterates that approach the minimizer, each with its duality gap."""
    cells, observed = field.cells, field.observed
    step = 2 / field.weight * bounds.dual_step
    parts = 3 if field.epsilon else 2
    dual, previous = np.zeros((2, cells.rows, len(cells.weights), parts, cells.columns))
    change, v, last_v, pull = np.zeros((4, *observed.shape))
    plane = observed.copy()
    inverse_diagonal = 1 / (bounds.least_mass * field.mass.lumped())
    momentum = 0.0
    for iteration in count(1):
        _project(field, plane, step, momentum, dual, previous, pull)
        _relax(observed, plane, bounds.remainder_rate, momentum, v, last_v)
        dual, previous, v, last_v = previous, dual, last_v, v
        momentum = iteration / (iteration + 4)
        unsolved, removed = _respond(field, inverse_diagonal, momentum, pull, v, change, plane)
        if iteration % _CHECK_EVERY == 0:
            gap = field.weight * _slack(field, observed + v, dual) + unsolved
            yield Checkpoint(v, iteration, gap, removed)


@compiled
def _project(
    field: Field,
    plane: Floats,
    step: float,
    momentum: float,
    dual: Floats,
    previous: Floats,
    pull: Floats,
) -> None:
    """Overwrite `previous` with the next dual field, and add ∇ᵀ of that to `pull`."""
    cells, lift = field.cells, step * field.epsilon
    pair = np.empty((2, cells.columns))
    for y in range(cells.rows):
        for term in range(len(cells.weights)):
            filter_row(cells, term, y, plane, pair, False)
            now, other = dual[y, term], previous[y, term]
            _ahead(now[0], other[0], momentum, step, pair[0])
            _ahead(now[1], other[1], momentum, step, pair[1])
            p, q = pair[0], pair[1]
            next_p, next_q = other[0], other[1]
            if len(now) == 3:
                r, next_r = now[2], other[2]
                for x in range(len(p)):
                    raised = r[x] + momentum * (r[x] - next_r[x]) + lift
                    shrink = 1 / math.sqrt(max(p[x] * p[x] + q[x] * q[x] + raised * raised, 1.0))
                    next_p[x], next_q[x], next_r[x] = p[x] * shrink, q[x] * shrink, raised * shrink
            else:
                for x in range(len(p)):
                    shrink = 1 / math.sqrt(max(p[x] * p[x] + q[x] * q[x], 1.0))
                    next_p[x], next_q[x] = p[x] * shrink, q[x] * shrink
            filter_row(cells, term, y, pull, other, True)


@compiled
def _ahead(now: Floats, before: Floats, momentum: float, step: float, slope: Floats) -> None:
    """Overwrite `slope` with the point that momentum and a step along it lead to."""
    for x in range(len(now)):
        slope[x] = now[x] + momentum * (now[x] - before[x]) + step * slope[x]


@compiled
def _relax(
    observed: Floats, plane: Floats, rate: float, momentum: float, v: Floats, last_v: Floats
) -> None:
    """Overwrite `last_v` with the next v, which moves towards the present change."""
    for y in range(v.shape[0]):
        for x in range(v.shape[1]):
            ahead = v[y, x] + momentum * (v[y, x] - last_v[y, x])
            last_v[y, x] = ahead + rate * (plane[y, x] - observed[y, x] - ahead)


@compiled
def _respond(
    field: Field,
    inverse_diagonal: Floats,
    momentum: float,
    pull: Floats,
    v: Floats,
    change: Floats,
    plane: Floats,
) -> tuple[float, float]:
    """Set `change` to the best one for the dual variables, and clear `pull`.

    That change is affine in them, so their momentum carries it too; `plane` gets the picture it
    leads to. Returns the data term's share of the gap at v, and the data term itself.
    """
    unsolved = removed = 0.0
    product = np.empty(v.shape[1])
    half_weight, observed = field.weight / 2, field.observed
    for y in range(len(v)):
        product[:] = 0.0
        add_mass_row(field.mass, y, v, product)
        for x in range(len(product)):
            residual = product[x] + half_weight * pull[y, x]
            correction = residual * inverse_diagonal[y, x]
            unsolved += residual * correction
            removed += v[y, x] * product[x]
            product[x] = v[y, x] - correction
        for x in range(len(product)):
            plane[y, x] = observed[y, x] + product[x] + momentum * (product[x] - change[y, x])
            change[y, x] = product[x]
        pull[y] = 0.0
    return unsolved, removed


@compiled
def _slack(field: Field, plane: Floats, dual: Floats) -> float:
    """Σ |g| − p·g over all terms: zero only where the dual field fits the picture."""
    cells, epsilon, total = field.cells, field.epsilon, 0.0
    pair = np.empty((2, cells.columns))
    for y in range(cells.rows):
        for term in range(len(cells.weights)):
            filter_row(cells, term, y, plane, pair, False)
            now, share = dual[y, term], cells.weights[term]
            last = len(now) - 1
            for x in range(cells.columns):
                p, q = pair[0, x], pair[1, x]
                reached = now[0, x] * p + now[1, x] * q + now[last, x] * epsilon
                total += share * (math.sqrt(p * p + q * q + epsilon * epsilon) - reached)
    return total
