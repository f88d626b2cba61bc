"""How a stage's PSNR depends on its leaves, by implicit differentiation through the solve.

If A x = b and λ = A⁻¹ ∂L/∂x, then ∂L/∂mᵢ = wᵢ fᵢ·λ and ∂L/∂log wᵢ = −(fᵢ·λ) wᵢ (fᵢ·x − mᵢ).
"""

from typing import NamedTuple

import numpy as np

from unblur.cascade.trees.features import CUES, FILTERS, Features, read
from unblur.cascade.trees.field import LOG_WEIGHTS, Estimate, Field, Plane
from unblur.cascade.trees.forest import WIDTH, Forest, Indices
from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.core.filters import respond

# Errors far below a grey level would otherwise let empty sky outvote everything else.
LEAST_ERROR = (1 / 255) ** 2

_TOLERANCE = 0.07
_MOST_ITERATIONS = 40


class Lesson(NamedTuple):
    """A plane, the estimate that a stage starts from, and the sharp frame that it should find."""

    plane: Plane
    previous: Estimate
    sharp: Floats


class Samples(NamedTuple):
    """Cliques: their features (n, WIDTH), leaves (n, trees) and slopes (n, trees, 2)."""

    vectors: Floats
    reached: Indices
    slopes: Floats


class Gradient(NamedTuple):
    """The loss, log(mean squared error), and its slopes along each log-weight and mean."""

    loss: float
    features: Features
    reached: Indices
    by_log_weight: Floats
    by_mean: Floats

    @classmethod
    def of(cls, forest: Forest, lesson: Lesson, tolerance: float = _TOLERANCE) -> Gradient:
        field = Field(forest, lesson.plane, lesson.previous)
        scene = field.mean(tolerance).scene
        error = np.zeros_like(scene)
        shown = lesson.plane.blur.crop(error)
        shown += lesson.plane.blur.crop(scene) - lesson.sharp
        squared = float(np.mean(shown**2)) + LEAST_ERROR
        # At this size of the right side, the solver's tolerance is a relative one.
        size = float(np.sqrt(np.mean(error**2 / field.system.diagonal))) + 1e-20
        limit = round(_MOST_ITERATIONS * _TOLERANCE / tolerance)
        adjoint = field.system.solve(error / size, np.zeros_like(error), tolerance, limit).x
        responses = respond(FILTERS, adjoint * (2 * size / (squared * shown.size)))
        by_log_weight = -responses * field.tension(scene)
        log_weights = field.regressed.log_weights
        by_log_weight *= (log_weights > LOG_WEIGHTS[0]) & (log_weights < LOG_WEIGHTS[1])
        responses *= field.weights
        loss = float(np.log(squared))
        return cls(loss, field.features, field.regressed.reached, by_log_weight, responses)

    def by_leaf(self, leaves: int) -> Floats:
        """The gradient in the shape of `Forest.leaves`."""
        total = np.zeros((len(self.reached), leaves, WIDTH), np.float32)
        _accumulate(*self.features, self.reached, self.by_log_weight, self.by_mean, total)
        return total

    def sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Cliques drawn by their importance, with slopes that sum to about those of all."""
        importance = np.abs(self.by_log_weight).sum(0, np.float64).ravel() + 1e-30
        chances = importance / importance.sum()
        chosen = rng.choice(chances.size, count, p=chances)
        rows, columns = np.unravel_index(chosen, self.reached.shape[1:])
        vectors = np.empty((count, WIDTH), np.float32)
        _read_all(*self.features, rows, columns, vectors)
        slopes = np.stack([self.by_log_weight[:, rows, columns], self.by_mean[:, rows, columns]])
        slopes = (slopes / (count * chances[chosen])).astype(np.float32)
        return Samples(vectors, self.reached[:, rows, columns].T, slopes.T)


@compiled
def _read_all(
    cues: Floats, signals: Floats, rows: np.ndarray, columns: np.ndarray, vectors: Floats
) -> None:
    for index in range(len(vectors)):
        read(cues, signals, rows[index], columns[index], vectors[index])


@compiled
def _accumulate(
    cues: Floats,
    signals: Floats,
    reached: Indices,
    by_log_weight: Floats,
    by_mean: Floats,
    total: Floats,
) -> None:
    trees, height, width = reached.shape
    vectors = np.empty((width, WIDTH), np.float32)
    for y in range(height):
        for x in range(width):
            read(cues, signals, y, x, vectors[x])
        for tree in range(trees):
            for x in range(width):
                leaf, first, second = (
                    reached[tree, y, x],
                    by_log_weight[tree, y, x],
                    by_mean[tree, y, x],
                )
                for index in range(CUES):
                    total[tree, leaf, index] += first * vectors[x, index]
                for index in range(CUES, WIDTH):
                    total[tree, leaf, index] += second * vectors[x, index]
