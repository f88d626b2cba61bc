"""One stage of a cascade: the Gaussian field that a forest regresses, and its mean.

With the filters fᵢ, and weights wᵢ and means mᵢ from the trees, the field's energy is

    ½ Σ R (y − K x)² + ½ Σᵢ Σ wᵢ (fᵢ·x − mᵢ)²

which is equations 7.2 and 7.3 with W = Σᵢ Fᵢᵀ wᵢ Fᵢ and w = Σᵢ Fᵢᵀ wᵢ mᵢ. The weights are
exponentials, so whatever the leaves hold the field is a proper Gaussian.
"""

from typing import NamedTuple

import numpy as np

from unblur.cascade.trees.features import FILTERS, describe
from unblur.cascade.trees.forest import Forest
from unblur.core.arrays import Floats
from unblur.core.convolution import BlurOperator
from unblur.core.filters import respond, respond_adjoint
from unblur.core.observation import Blur
from unblur.core.solver import System

LOG_WEIGHTS = (-14.0, 5.0)
"""The range of the weights, against that of a measured pixel."""

TOLERANCE = 0.03

_RIDGE = 1e-6
_MOST_ITERATIONS = 300


class Plane(NamedTuple):
    """A blurred `frame` whose pixel p has noise of variance `noise`² / `weights`[p].

    `kernel` is the blur's, or a typical one if it varies. Where noise and detail are not even
    over the scene, `contrast` has the scene's shape and gives their relative size.
    """

    frame: Floats
    weights: Floats
    blur: BlurOperator
    kernel: Floats
    noise: float
    contrast: Floats | None = None

    @classmethod
    def uniform(cls, frame: Floats, weights: Floats, kernel: Floats, noise: float) -> Plane:
        return cls(frame, weights, BlurOperator(Blur.uniform(kernel), frame.shape), kernel, noise)


class Estimate(NamedTuple):
    """A scene, what the last stage added to it, and whether every solve so far converged."""

    scene: Floats
    change: Floats
    converged: bool = True

    @classmethod
    def first(cls, plane: Plane) -> Estimate:
        scene = plane.blur.extend(plane.frame)
        return cls(scene, np.zeros_like(scene))


class Field:
    """The field of a plane, given the previous estimate. It is solved for the change to that."""

    def __init__(self, forest: Forest, plane: Plane, previous: Estimate) -> None:
        blur, scene = plane.blur, previous.scene
        precision = plane.weights * np.float32(plane.noise**-2)
        pull = blur.adjoint(precision * (plane.frame - blur.forward(scene)))
        contrast = np.ones_like(scene) if plane.contrast is None else plane.contrast
        unit = np.float32(plane.noise) * contrast
        self.features = describe(
            scene,
            previous.change,
            pull * unit**2 / np.float32(np.linalg.norm(plane.kernel)),
            blur.adjoint(precision) * unit**2,
            unit[1:-1, 1:-1],
            plane.kernel,
        )
        self.regressed = forest.regress(self.features)
        self.weights = np.exp(self.regressed.log_weights.clip(*LOG_WEIGHTS))
        self.weights /= unit[1:-1, 1:-1] ** 2
        self.system = System(blur, precision, FILTERS, self.weights, _RIDGE / plane.noise**2)
        self._previous = previous
        self._rhs = pull - respond_adjoint(FILTERS, self.tension(scene))

    def tension(self, scene: Floats) -> Floats:
        """wᵢ (fᵢ·x − mᵢ) for each filter and clique."""
        excess = respond(FILTERS, scene)
        excess -= self.regressed.means
        return np.multiply(excess, self.weights, out=excess)

    def mean(self, tolerance: float = TOLERANCE) -> Estimate:
        previous = self._previous
        solved = self.system.solve(self._rhs, np.zeros_like(self._rhs), tolerance, _MOST_ITERATIONS)
        return Estimate(
            previous.scene + solved.x, solved.x, previous.converged and solved.converged
        )
