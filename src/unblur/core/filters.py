"""Banks of small filters Fᵢ, and the sparse matrix Σᵢ Fᵢᵀ Wᵢ Fᵢ that weighted ones make.

A bank is a float32 array (filters, rows, columns). A response is the inner product of a filter with
a clique, that is a correlation, and exists only for the cliques that lie wholly inside the plane.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled

# Pixels per pass of the stencil: few enough for the output to stay in the first-level cache.
_CHUNK = 2048


def respond(filters: Floats, plane: Floats) -> Floats:
    """Fᵢ x for each filter."""
    count, rows, columns = filters.shape
    shape = (count, plane.shape[0] - rows + 1, plane.shape[1] - columns + 1)
    responses = np.zeros(shape, np.float32)
    _respond(filters, np.ascontiguousarray(plane, np.float32), responses)
    return responses


def respond_adjoint(filters: Floats, responses: Floats) -> Floats:
    """Σᵢ Fᵢᵀ rᵢ."""
    _, rows, columns = filters.shape
    plane = np.zeros((responses.shape[1] + rows - 1, responses.shape[2] + columns - 1), np.float32)
    taps = np.argwhere(np.ones((rows, columns)))
    mixtures = np.ascontiguousarray(filters.reshape(len(filters), -1).T)
    _scatter(responses, mixtures, np.insert(taps, 0, 0, axis=1), plane[None])
    return plane


@dataclass(frozen=True)
class Stencil:
    """S = Σᵢ Fᵢᵀ Wᵢ Fᵢ for zero-sum filters, held as the coupling of each pair of pixels.

    `couplings[d][p]` is −S[p, p + offsets[d]]. Rows of S sum to zero, so S x is a weighted sum of
    differences: that halves the storage, and float32 loses nothing to the picture's brightness.
    """

    offsets: NDArray[np.int64]
    couplings: Floats
    diagonal: Floats

    @classmethod
    def assemble(cls, filters: Floats, weights: Floats) -> Stencil:
        """The matrix for one plane of clique weights for each filter."""
        _, rows, columns = filters.shape
        offsets: dict[tuple[int, int], int] = {}
        mixtures, places = [], []
        for first, second in combinations(np.ndindex(rows, columns), 2):
            mixture = -filters[:, *first] * filters[:, *second]
            if mixture.any():
                offset = (second[0] - first[0], second[1] - first[1])
                mixtures.append(mixture)
                places.append((offsets.setdefault(offset, len(offsets)), *first))
        shape = (len(offsets), weights.shape[1] + rows - 1, weights.shape[2] + columns - 1)
        couplings = np.zeros(shape, np.float32)
        _scatter(weights, np.array(mixtures), np.array(places), couplings)
        return cls(np.array(list(offsets)), couplings, respond_adjoint(filters**2, weights))

    def apply(self, plane: Floats, own: Floats) -> Floats:
        """(S + diag(own)) x."""
        product = np.empty_like(plane)
        steps = self.offsets @ (plane.shape[1], 1)
        couplings = self.couplings.reshape(len(steps), -1)
        _apply(couplings, steps, own.ravel(), plane.ravel(), product.ravel())
        return product


# The loops below run over slices from index 0, which is the form that Numba vectorizes.


@compiled
def _respond(filters: Floats, plane: Floats, responses: Floats) -> None:
    count, height, width = responses.shape
    for y in range(height):
        for i in range(count):
            row = responses[i, y]
            for dy in range(filters.shape[1]):
                for dx in range(filters.shape[2]):
                    tap, source = filters[i, dy, dx], plane[y + dy, dx:]
                    if tap != 0:
                        for x in range(width):
                            row[x] += tap * source[x]


@compiled
def _scatter(maps: Floats, mixtures: Floats, places: NDArray[np.int64], planes: Floats) -> None:
    """Add each mixture of the maps to the planes, at its place (plane, row, column)."""
    count, height, width = maps.shape
    for y in range(height):
        for m in range(len(places)):
            row = planes[places[m, 0], y + places[m, 1], places[m, 2] :]
            for i in range(count):
                share, source = mixtures[m, i], maps[i, y]
                if share != 0:
                    for x in range(width):
                        row[x] += share * source[x]


@compiled
def _apply(
    couplings: Floats, steps: NDArray[np.int64], own: Floats, plane: Floats, product: Floats
) -> None:
    """On flattened planes; pairs that would wrap around a row's end have no coupling."""
    size = len(plane)
    for start in range(0, size, _CHUNK):
        stop = min(start + _CHUNK, size)
        out, here, scale = product[start:stop], plane[start:stop], own[start:stop]
        for p in range(len(out)):
            out[p] = scale[p] * here[p]
        for d in range(len(steps)):
            step, coupling = steps[d], couplings[d]
            if step <= start and stop + step <= size:
                ahead, forward = plane[start + step :], coupling[start:]
                behind, backward = plane[start - step :], coupling[start - step :]
                for p in range(len(out)):
                    out[p] += forward[p] * (here[p] - ahead[p]) + backward[p] * (
                        here[p] - behind[p]
                    )
                continue
            # Near the plane's two ends, some pixels have the neighbour on one side only.
            for shift in (step, -step):
                low, high = max(start, -shift), min(stop, size - shift)
                part, centre, other = product[low:], plane[low:], plane[low + shift :]
                shared = coupling[low + min(shift, 0) :]
                for p in range(high - low):
                    part[p] += shared[p] * (centre[p] - other[p])
