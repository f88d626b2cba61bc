"""Total variation on linear elements, as a method of `unblur.denoise`."""

from dataclasses import dataclass

import numpy as np

from unblur.core.noise import Noise
from unblur.core.observation import Observation, Restoration
from unblur.core.progress import Progress, silent
from unblur.variational.field import Model
from unblur.variational.problem import (
    Planes,
    basis,
    fields_of,
    overall,
    plane_noises,
    plane_weights,
    solve,
    turn,
)

_MODEL = Model("linear", "tv", isotropic=True)


@dataclass(frozen=True, kw_only=True)
class WeightedNoise(Noise):
    """A noise level with the weights that suit it in the whole picture, for all tiles to share."""

    weights: tuple[float, ...]


def measure_noise(*observations: Observation, std: float | None = None) -> WeightedNoise:
    """The noise, unless `std` gives it, and the weights, pooled over patches of one size."""
    patches = [Planes.of(patch.pixels, patch.valid) for patch in observations]
    noises = plane_noises(patches, std)
    weights = tuple(plane_weights(_MODEL, patches, noises))
    return WeightedNoise(overall(noises) if std is None else std, weights=weights)


def restore(
    observation: Observation, noise: Noise | None, *, progress: Progress = silent
) -> Restoration:
    """The picture of least energy. Missing pixels take part with their smooth filling."""
    if not isinstance(noise, WeightedNoise):
        noise = measure_noise(observation, std=None if noise is None else noise.std)
    planes = Planes.of(observation.pixels, observation.valid).values
    solutions = solve(fields_of(planes, _MODEL, noise.weights), _MODEL, progress=progress)
    image = turn(basis(len(planes)).T, np.stack([solution.plane for solution in solutions]))
    converged = all(solution.converged for solution in solutions)
    return Restoration(image.astype(np.float32), noise, converged=converged)
