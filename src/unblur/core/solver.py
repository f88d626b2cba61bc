"""The one solver: conjugate gradients on (Kᵀ R K + Σᵢ Fᵢᵀ Wᵢ Fᵢ + ε I) x = b, in float32."""

from dataclasses import dataclass

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.core.convolution import BlurOperator
from unblur.core.filters import Stencil
from unblur.core.preconditioner import Operator, choose_preconditioner


@dataclass(frozen=True)
class Solution:
    """The last iterate, and whether it met the tolerance."""

    x: Floats
    iterations: int
    converged: bool


class System:
    """The precision matrix A of a scene, given pixel weights R and clique weights W."""

    def __init__(
        self,
        blur: BlurOperator,
        pixel_weights: Floats,
        filters: Floats,
        clique_weights: Floats,
        ridge: float,
    ) -> None:
        self._blur = blur
        self._pixel_weights = pixel_weights
        self._stencil = Stencil.assemble(filters, clique_weights)
        self.data_diagonal = blur.normal_diagonal(pixel_weights)
        self.diagonal = self.data_diagonal + self._stencil.diagonal + np.float32(ridge)
        self._own = np.full(blur.scene_shape, ridge, np.float32)
        if blur.is_identity:
            self._own += pixel_weights
        self._precondition = choose_preconditioner(
            blur, pixel_weights, self._stencil, self.data_diagonal, self.diagonal
        )

    def apply(self, scene: Floats) -> Floats:
        """A x."""
        product = self._stencil.apply(scene, self._own)
        if not self._blur.is_identity:
            product += self._blur.adjoint(self._pixel_weights * self._blur.forward(scene))
        return product

    def solve(self, rhs: Floats, start: Floats, tolerance: float, limit: int = 1000) -> Solution:
        """A⁻¹ b, from a first guess. See `conjugate_gradients` for the tolerance."""
        return conjugate_gradients(self.apply, self._precondition, rhs, start, tolerance, limit)


def conjugate_gradients(
    apply: Operator,
    precondition: Operator,
    rhs: Floats,
    start: Floats,
    tolerance: float,
    limit: int,
) -> Solution:
    """Solve A x = b for a positive definite A, with `precondition` close to A⁻¹.

    It stops when rᵀM⁻¹r ≤ tolerance² for each unknown, or after `limit` iterations. That product
    estimates the error's squared length under A. With A a precision matrix, the tolerance is thus
    the root-mean-square error in standard deviations, whatever the units, size and noise level.
    """
    x = np.array(start, np.float32, order="C")
    residual = np.subtract(rhs, apply(x), dtype=np.float32, order="C")
    direction = np.zeros_like(x)
    previous, goal = np.inf, tolerance**2 * x.size
    for iteration in range(limit + 1):
        descent = precondition(residual).ravel()
        error = _dot(residual.ravel(), descent)
        if not error > goal or iteration == limit:
            break
        _turn(direction.ravel(), descent, np.float32(error / previous))
        product = apply(direction).ravel()
        curvature = _dot(direction.ravel(), product)
        if not curvature > 0:
            break
        _advance(
            x.ravel(), residual.ravel(), direction.ravel(), product, np.float32(error / curvature)
        )
        previous = error
    return Solution(x, iteration, bool(error <= goal))


@compiled
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for p in range(len(first)):
        total += float(first[p]) * float(second[p])
    return total


@compiled
def _turn(direction: Floats, descent: Floats, keep: np.float32) -> None:
    for p in range(len(direction)):
        direction[p] = descent[p] + keep * direction[p]


@compiled
def _advance(
    x: Floats, residual: Floats, direction: Floats, product: Floats, step: np.float32
) -> None:
    for p in range(len(x)):
        x[p] += step * direction[p]
        residual[p] -= step * product[p]
