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
from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.variational.field import Checkpoint, Field, Spectrum
from unblur.variational.grid import add_mass_row, filter_row

_CHECK_EVERY = 5
# Single precision is trusted while each pixel's gap is above this share of the values' range, and
# for so many iterations: the momentum piles rounding errors up.
_ROUNDING = 2e-6
_SINGLE_ITERATIONS = 1000


class _State(NamedTuple):
    """The dual variables, now and one step ago, and what follows from them.

    `pull` is ∇ᵀp, `change` is the best one for p and v, and `plane` is the picture that the
    momentum leads to. That is affine in the dual variables, so the same momentum carries it.
    """

    p: Floats
    last_p: Floats
    v: Floats
    last_v: Floats
    pull: Floats
    change: Floats
    plane: Floats

    @classmethod
    def first(cls, field: Field) -> _State:
        cells, observed = field.cells, field.observed
        shape = cells.rows, len(cells.weights), 3 if field.epsilon else 2, cells.columns
        p, last_p = np.zeros((2, *shape), observed.dtype)
        v, last_v, pull, change = np.zeros((4, *observed.shape), observed.dtype)
        return cls(p, last_p, v, last_v, pull, change, observed.copy())

    def swapped(self) -> _State:
        return self._replace(p=self.last_p, last_p=self.p, v=self.last_v, last_v=self.v)


def ascend(field: Field, bounds: Spectrum) -> Iterator[Checkpoint]:
    """Iterates that approach the minimizer, each with its duality gap.

    The work is done in units of the weight. It starts in single precision, which is nearly twice
    as fast, and goes on in double if the gap comes near the rounding errors.
    """
    weight = field.weight
    scaled = (field.observed - field.observed.mean()) / weight
    exact = field._replace(observed=scaled, weight=1.0, epsilon=field.epsilon / weight)
    rounding = _ROUNDING * (1 + np.abs(scaled).max())
    work = _in_single_precision(exact) if rounding < 1 else exact
    state = _State.first(work)
    for iteration in count(_CHECK_EVERY, _CHECK_EVERY):
        inverse_diagonal = 1 / (bounds.least_mass * work.mass.bands.sum(axis=1))
        for done in range(iteration - _CHECK_EVERY, iteration):
            momenta = done / (done + 4), (done + 1) / (done + 5)
            rates = np.array([*momenta, 2 * bounds.dual_step, bounds.remainder_rate], state.p.dtype)
            unsolved, removed = _step(work, inverse_diagonal, rates, state)
            state = state.swapped()
        # A diagonal B leaves no remainder, and needs no v.
        change = state.change if work.mass.is_diagonal else state.v
        gap = _slack(work, work.observed + change, state.p) + unsolved
        if work is not exact and (gap < rounding * scaled.size or iteration >= _SINGLE_ITERATIONS):
            work, state = exact, _State(*(part.astype(np.float64) for part in state))
        else:
            change = np.multiply(change, weight, dtype=np.float64)
            yield Checkpoint(change, iteration, gap * weight**2, removed * weight**2)


def _in_single_precision(field: Field) -> Field:
    cells, mass = field.cells, field.mass
    observed, filters, weights, bands = (
        part.astype(np.float32)
        for part in (field.observed, cells.filters, cells.weights, mass.bands)
    )
    cells = cells._replace(filters=filters, weights=weights)
    return field._replace(observed=observed, cells=cells, mass=mass._replace(bands=bands))


@compiled
def _step(
    field: Field, inverse_diagonal: Floats, rates: Floats, state: _State
) -> tuple[float, float]:
    """Overwrite `last_p` and `last_v` with the next ones, and bring the rest up to date.

    The three parts follow each other down the plane, so that it passes through the cache once.
    Returns the data term's share of the gap at the new v, and the data term itself.
    """
    momentum, next_momentum, step, rate = rates
    cells, mass, observed = field.cells, field.mass, field.observed
    p, next_p, v, next_v, pull, change, plane = state
    pair, product = np.empty((2, cells.columns), p.dtype), np.empty(plane.shape[1], p.dtype)
    half = p.dtype.type(0.5)
    unsolved = removed = 0.0
    for y in range(-1, len(plane)):
        if rate < 1 and y + 1 < len(plane):
            _relax(v[y + 1], next_v[y + 1], momentum, rate, plane[y + 1], observed[y + 1])
        if y < 0:
            continue
        for term in range(len(cells.weights) if y < cells.rows else 0):
            filter_row(cells, term, y, plane, pair, False)
            _project(p[y, term], next_p[y, term], momentum, step, pair, field.epsilon)
            filter_row(cells, term, y, pull, next_p[y, term], True)
        inverse = inverse_diagonal[mass.kinds[y]]
        if rate < 1:
            product[:] = 0.0
            add_mass_row(mass, y, next_v, product)
            for x in range(len(product)):
                residual = product[x] + half * pull[y, x]
                unsolved += residual * residual * inverse[x]
                removed += next_v[y, x] * product[x]
                product[x] = next_v[y, x] - residual * inverse[x]
        else:
            for x in range(len(product)):
                product[x] = -half * pull[y, x] * inverse[x]
                removed -= half * pull[y, x] * product[x]
        for x in range(len(product)):
            plane[y, x] = observed[y, x] + product[x] + next_momentum * (product[x] - change[y, x])
            change[y, x] = product[x]
        pull[y] = 0.0
    return unsolved, removed


@compiled
def _project(
    now: Floats, other: Floats, momentum: float, step: float, pair: Floats, epsilon: float
) -> None:
    """Overwrite `other`, a row of the last p, with the next: momentum, a step, then the ball."""
    for part in range(2):
        for x in range(pair.shape[1]):
            ahead = now[part, x] + momentum * (now[part, x] - other[part, x])
            pair[part, x] = ahead + step * pair[part, x]
    p, q, next_p, next_q = pair[0], pair[1], other[0], other[1]
    # Constants of the arrays' own type keep single precision single.
    one, lift = now.dtype.type(1), now.dtype.type(step * epsilon)
    if len(now) == 3:
        r, next_r = now[2], other[2]
        for x in range(len(p)):
            raised = r[x] + momentum * (r[x] - next_r[x]) + lift
            shrink = one / math.sqrt(max(p[x] * p[x] + q[x] * q[x] + raised * raised, one))
            next_p[x], next_q[x], next_r[x] = p[x] * shrink, q[x] * shrink, raised * shrink
    else:
        for x in range(len(p)):
            shrink = one / math.sqrt(max(p[x] * p[x] + q[x] * q[x], one))
            next_p[x], next_q[x] = p[x] * shrink, q[x] * shrink


@compiled
def _relax(
    now: Floats, other: Floats, momentum: float, rate: float, plane: Floats, observed: Floats
) -> None:
    """Overwrite `other`, a row of the last v, with the next, which moves towards the change."""
    for x in range(len(now)):
        ahead = now[x] + momentum * (now[x] - other[x])
        other[x] = ahead + rate * (plane[x] - observed[x] - ahead)


@compiled
def _slack(field: Field, plane: Floats, dual: Floats) -> float:
    """Σ |g| − p·g over all terms: zero only where the dual field fits the picture."""
    cells, epsilon, total = field.cells, plane.dtype.type(field.epsilon), 0.0
    pair = np.empty((2, cells.columns), plane.dtype)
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
