"""Discretizations as tables: what one cell of the grid adds to the data and the spatial term.

A cell is governed by a square clique of pixels. Its share of ∫(f − u)² is a quadratic form in
them, the mass matrix. Its share of ∫φ(∇f) is a weighted sum of terms, and each term depends on the
clique only through a pair (p, q) of linear filters:

- where the gradient is constant, (p, q) is that gradient and the term is φ(√(p² + q²));
- where a partial derivative runs linearly from p to q, the term is the mean of φ on that segment.

Everything else in the package works from these tables and knows no element by name.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.legendre import leggauss

from unblur.core.arrays import Floats

Discretization = Literal[
    "differences", "linear", "bilinear", "biquadratic", "linear-data", "linear-spatial"
]


class Element(NamedTuple):
    """One cell's tables. Pixels of the clique are numbered row by row.

    `mass` is (side², side²), `filters` is (terms, 2, side, side) and `weights` is (terms,). With
    `per_pixel` each pixel has a cell, and cliques that overhang the picture repeat its edge;
    otherwise the cells lie between the pixels.
    """

    mass: Floats
    filters: Floats
    weights: Floats
    per_pixel: bool
    segments: bool = False

    @property
    def side(self) -> int:
        return self.filters.shape[-1]

    @property
    def origin(self) -> int:
        """The offset from a cell's index to that of its clique's first pixel."""
        return -((self.side - 1) // 2)

    def cells(self, pixels: int) -> int:
        """The number of cells along an axis. A single line of pixels is one cell wide."""
        return pixels if self.per_pixel else max(pixels - 1, 1)

    def anisotropic(self) -> Element:
        """The element with each partial derivative penalized by itself."""
        if self.segments:
            return self
        singles = self.filters.reshape(-1, self.side, self.side)
        filters = np.stack([singles, np.zeros_like(singles)], axis=1)
        return self._replace(filters=filters, weights=self.weights.repeat(2))


def _tensor_product(basis: list[Polynomial], nodes: int, per_pixel: bool) -> Element:
    """The element whose functions are products of `basis`, of degree 1 or 2, along the two axes."""
    products = [[(a * b).integ()(1.0) for a in basis] for b in basis]
    positions, shares = leggauss(nodes)
    lines = np.array([b((positions + 1) / 2) for b in basis]).T
    slopes = np.array([b.deriv()(np.array([0.0, 1.0])) for b in basis]).T
    across = np.einsum("ny,ex->neyx", lines, slopes)
    if len(basis) == 2:
        # A bilinear derivative is constant along its own axis and linear along the other one.
        across = np.einsum("ey,x->eyx", np.eye(2), slopes[0])[None]
    filters = np.concatenate([across, across.swapaxes(2, 3)])
    return Element(np.kron(products, products), filters, np.tile(shares / 2, 2), per_pixel, True)


_FORWARD = [[[-1.0, 1.0], [0.0, 0.0]], [[-1.0, 0.0], [1.0, 0.0]]]
_BACKWARD = [[[0.0, 0.0], [-1.0, 1.0]], [[0.0, -1.0], [0.0, 1.0]]]
_TWO_TRIANGLES = np.array([[2, 1, 1, 0], [1, 4, 2, 1], [1, 2, 4, 1], [0, 1, 1, 2]]) / 24
_X = Polynomial([0.0, 1.0])

_DIFFERENCES = Element(np.diag([1.0, 0, 0, 0]), np.array([_FORWARD]), np.ones(1), per_pixel=True)
_LINEAR = Element(_TWO_TRIANGLES, np.array([_FORWARD, _BACKWARD]), np.full(2, 0.5), per_pixel=False)
_BILINEAR = _tensor_product([1 - _X, _X], nodes=1, per_pixel=False)
_BIQUADRATIC = _tensor_product(
    [(1 - _X) ** 2 / 2, 0.5 + _X - _X**2, _X**2 / 2], nodes=3, per_pixel=True
)

# The element of the data term, then that of the spatial term.
DISCRETIZATIONS: dict[Discretization, tuple[Element, Element]] = {
    "differences": (_DIFFERENCES, _DIFFERENCES),
    "linear": (_LINEAR, _LINEAR),
    "bilinear": (_BILINEAR, _BILINEAR),
    "biquadratic": (_BIQUADRATIC, _BIQUADRATIC),
    "linear-data": (_LINEAR, _DIFFERENCES),
    "linear-spatial": (_DIFFERENCES, _LINEAR),
}
