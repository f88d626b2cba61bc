"""Metropolis sampling of exp(−E/T), with Gaussian proposals for single pixels.

Pixels that are a clique's side apart share no term. So a row proposes for all of them at once, and
rows that far apart go to different threads. The random numbers are drawn beforehand, which makes
the chain the same on any number of threads.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from unblur.core import threads
from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.variational.field import Field
from unblur.variational.grid import add_mass_row, filter_row
from unblur.variational.penalties import penalize

# The acceptance rate at which a one-dimensional random walk mixes best.
_BEST_ACCEPTANCE = 0.44
# A thread costs more to start than it saves on fewer pixels than this.
_PIXELS_PER_THREAD = 40_000


class Summary(NamedTuple):
    mean: Floats
    variance: Floats
    states: Floats
    acceptance: float


def summarize(
    field: Field,
    start: Floats,
    temperature: float,
    prior: bool,
    burn_in: int,
    sweeps: int,
    samples: int,
    rng: np.random.Generator,
) -> Summary:
    """The moments of `sweeps` states after the burn-in, and `samples` of them, evenly spaced."""
    kept = {(n + 1) * sweeps // samples: n for n in range(samples)}
    states = np.empty((samples, *start.shape))
    mean, squares = np.zeros((2, *start.shape))
    accepted = 0.0
    chain = islice(_chain(field, start, temperature, prior, burn_in, rng), burn_in, None)
    for sweep, (plane, rate) in enumerate(islice(chain, sweeps), 1):
        _gather(plane, sweep, mean, squares)
        accepted += rate
        if sweep in kept:
            states[kept[sweep]] = plane
    return Summary(mean, squares / sweeps, states, accepted / sweeps)


@compiled
def _gather(plane: Floats, count: int, mean: Floats, squares: Floats) -> None:
    """Welford's update, which keeps a small variance beside a large mean."""
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            surprise = plane[y, x] - mean[y, x]
            mean[y, x] += surprise / count
            squares[y, x] += surprise * surprise * (1 - 1 / count)


def _chain(
    field: Field,
    start: Floats,
    temperature: float,
    prior: bool,
    burn_in: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Floats, float]]:
    """The state after each sweep, which the next one overwrites, and the share of moves accepted.

    The proposals' spread adapts during the first `burn_in` sweeps and is then held.
    """
    plane = np.array(start, np.float64, order="C")
    side = field.cells.filters.shape[-1]
    workers = max(1, min(threads.available(), plane.size // _PIXELS_PER_THREAD))
    phases = [np.array_split(np.arange(first, len(plane), side), workers) for first in range(side)]
    spread = sqrt(temperature)
    if field.weight and not field.lorentzian:
        spread = min(spread, temperature / field.weight)
    while True:
        moves = rng.normal(0.0, spread, plane.shape)
        # A move is accepted with probability exp(−rise/T): when the rise is below such a draw.
        allowances = rng.exponential(temperature, plane.shape)
        update = partial(_update_rows, field, prior, plane, moves, allowances)
        rate = sum(sum(threads.parallel_map(update, rows)) for rows in phases) / plane.size
        if burn_in > 0:
            spread *= exp(rate - _BEST_ACCEPTANCE)
            burn_in -= 1
        yield plane, rate


@compiled
def _update_rows(
    field: Field, prior: bool, plane: Floats, moves: Floats, allowances: Floats, rows: np.ndarray
) -> int:
    """Offer each pixel of the rows its move, and count those taken."""
    cells, mass, width = field.cells, field.mass, plane.shape[1]
    side = cells.filters.shape[-1]
    work = np.empty((3, cells.columns))
    before, after = np.empty(cells.columns), np.empty(cells.columns)
    at_observed, at_plane = np.empty(width), np.empty(width)
    taken = 0
    for y in rows:
        _column_energies(field, plane, y, work, before)
        at_observed[:] = 0.0
        add_mass_row(mass, y, field.observed, at_observed)
        diagonal, old = mass.bands[mass.kinds[y], 0], plane[y].copy()
        for first in range(side):
            at_plane[:] = 0.0
            add_mass_row(mass, y, plane, at_plane)
            for x in range(first, width, side):
                plane[y, x] += moves[y, x]
            _column_energies(field, plane, y, work, after)
            for x in range(first, width, side):
                start, stop = _touching(x, cells.origin, side, cells.columns)
                rise, move = 0.0, moves[y, x]
                for column in range(start, stop):
                    rise += field.weight * (after[column] - before[column])
                if not prior:
                    rise += move * (2 * (at_plane[x] - at_observed[x]) + move * diagonal[x])
                if rise < allowances[y, x]:
                    taken += 1
                    for column in range(start, stop):
                        before[column] = after[column]
                else:
                    plane[y, x] = old[x]
    return taken


@compiled
def _column_energies(field: Field, plane: Floats, y: int, work: Floats, out: Floats) -> None:
    """For each column of cells, the sum of the terms that row y of the pixels takes part in."""
    cells, pair, values = field.cells, work[:2], work[2]
    out[:] = 0.0
    start, stop = _touching(y, cells.origin, cells.filters.shape[-1], cells.rows)
    for row in range(start, stop):
        for term in range(len(cells.weights)):
            filter_row(cells, term, row, plane, pair, False)
            penalize(field.lorentzian, cells.segments, field.epsilon, pair[0], pair[1], values)
            share = cells.weights[term]
            for x in range(len(out)):
                out[x] += share * values[x]


@compiled
def _touching(pixel: int, origin: int, side: int, cells: int) -> tuple[int, int]:
    """The range of cells, along one axis, whose cliques hold the pixel."""
    return max(pixel - origin - side + 1, 0), min(pixel - origin + 1, cells)
