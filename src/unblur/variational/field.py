"""The Markov random field of one plane: E(o) = (o − i)ᵀ B (o − i) + weight · Σ terms."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.linalg import eigvalsh

from unblur.core.arrays import Floats, Shape
from unblur.core.compiled import compiled
from unblur.variational.elements import DISCRETIZATIONS, Discretization
from unblur.variational.grid import Cells, Mass, add_mass, filter_row
from unblur.variational.penalties import penalize

Penalty = Literal["tv", "lorentzian"]


@dataclass(frozen=True)
class Model:
    """A choice of discretization and penalty."""

    discretization: Discretization
    penalty: Penalty
    isotropic: bool

    @property
    def name(self) -> str:
        isotropy = "isotropic" if self.isotropic else "anisotropic"
        return f"{self.discretization} {isotropy} {self.penalty}"

    def over(self, shape: Shape) -> tuple[Mass, Cells]:
        data, spatial = DISCRETIZATIONS[self.discretization]
        spatial = spatial if self.isotropic else spatial.anisotropic()
        return Mass.over(shape, data), Cells.over(shape, spatial)


def has_segments(discretization: Discretization) -> bool:
    """Whether the gradient varies inside a cell. Only anisotropic penalties integrate there."""
    return DISCRETIZATIONS[discretization][1].segments


MODELS = [
    Model(discretization, penalty, isotropic)
    for discretization in DISCRETIZATIONS
    for penalty in get_args(Penalty)
    for isotropic in ([False] if has_segments(discretization) else [True, False])
]


class Field(NamedTuple):
    """All that compiled code needs to know of a model; `observed` is contiguous float64."""

    observed: Floats
    mass: Mass
    cells: Cells
    lorentzian: bool
    weight: float
    epsilon: float

    @classmethod
    def of(cls, observed: Floats, model: Model, weight: float, epsilon: float) -> Field:
        observed = np.array(observed, np.float64, order="C")
        lorentzian = model.penalty == "lorentzian"
        # A term with no weight still has to be finite, and the Lorentzian is not at ε = 0.
        epsilon = float(epsilon) if weight else 1.0
        return cls(observed, *model.over(observed.shape), lorentzian, float(weight), epsilon)

    def data_term(self, plane: Floats) -> tuple[float, Floats]:
        """Its value and gradient."""
        change, product = plane - self.observed, np.zeros_like(plane)
        add_mass(self.mass, change, product)
        return dot(change, product), 2 * product

    def spatial_term(self, plane: Floats) -> tuple[float, Floats]:
        """Its value and gradient, both times the weight."""
        gradient = np.zeros_like(plane)
        return self.weight * add_spatial_gradient(self, plane, gradient), self.weight * gradient


@compiled
def dot(a: Floats, b: Floats) -> float:
    """Σ a·b over two planes, without the threads that BLAS would start."""
    total = 0.0
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            total += a[y, x] * b[y, x]
    return total


@compiled
def add_spatial_gradient(field: Field, plane: Floats, out: Floats) -> float:
    """Add the gradient of Σ terms to `out`, and return that sum."""
    cells = field.cells
    pair, values = np.empty((2, cells.columns)), np.empty(cells.columns)
    totals = np.zeros(cells.columns)
    for y in range(cells.rows):
        for term in range(len(cells.weights)):
            filter_row(cells, term, y, plane, pair, False)
            penalize(field.lorentzian, cells.segments, field.epsilon, pair[0], pair[1], values)
            filter_row(cells, term, y, out, pair, True)
            share = cells.weights[term]
            for x in range(cells.columns):
                totals[x] += share * values[x]
    return totals.sum()


class Checkpoint(NamedTuple):
    """A solver's o − i, a bound on its energy above the least, and the value of its data term."""

    change: Floats
    iterations: int
    gap: float
    removed: float


class Spectrum(NamedTuple):
    """Bounds that give the solvers safe steps.

    K is the spatial term's Hessian under φ(g) = g²/2, D holds the row sums of B, and m is
    `least_mass`. Then m·D ≤ B ≤ D and K ≤ stiffness·D. The dual method's two steps are safe
    together: dual_step·K + s·(B − m·D) ≤ m·D, where `remainder_rate` is s/(1 + s).
    """

    least_mass: float
    stiffness: float
    dual_step: float
    remainder_rate: float


# The extreme modes are local: chequered patterns, and those that cling to a corner. A small grid
# holds them all and falls short of any larger one's eigenvalues by less than the margin.
_PROBE_SIDE = 10
_MARGIN = 1.03


def spectrum(model: Model, shape: Shape) -> Spectrum:
    return _probe(model, tuple(min(side, _PROBE_SIDE) for side in shape))


@lru_cache(maxsize=256)
def _probe(model: Model, shape: Shape) -> Spectrum:
    # With ε = 1 and a tiny change, the gradient of total variation is that of g²/2.
    field = Field.of(np.zeros(shape), model, 1.0, 1.0)._replace(lorentzian=False)
    nudge = 1e-6
    nudges = nudge * np.eye(field.observed.size).reshape(-1, *shape)
    mass = np.array([field.data_term(one)[1].ravel() for one in nudges]) / (2 * nudge)
    stiffness = np.array([field.spatial_term(one)[1].ravel() for one in nudges]) / nudge
    lumped = np.diag(mass.sum(axis=1))
    # A single pixel has no stiffness, and any step will do.
    stiffest = _MARGIN * max(eigvalsh(stiffness, lumped)[-1], 1.0)
    if field.mass.is_diagonal:
        return Spectrum(1.0, stiffest, 1 / stiffest, 1.0)
    # An endless chequered pattern can have far less mass than one with edges.
    element = DISCRETIZATIONS[model.discretization][0]
    chequer = (-1.0) ** np.indices((element.side,) * 2).sum(axis=0).ravel()
    least = float(min(eigvalsh(mass, lumped)[0], chequer @ element.mass @ chequer)) / _MARGIN
    # The stiffest modes have the least mass, so the two steps hardly get in each other's way.
    both = stiffness / stiffest + (mass - least * lumped) / (1 - least)
    share = least / (_MARGIN * eigvalsh(both, lumped)[-1])
    rate = share / (share + 1 - least)
    return Spectrum(least, stiffest, share / stiffest, rate)
