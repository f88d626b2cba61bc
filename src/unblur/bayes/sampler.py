"""One sweep of the Gibbs sampler of chapter 4, over the hidden scales, the scene and the noise."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unblur.bayes.posterior import LEAST_NOISE, Posterior
from unblur.core.arrays import Floats
from unblur.core.filters import respond_adjoint
from unblur.core.solver import System

TOLERANCE = 0.04
"""A solve's error in posterior standard deviations. A looser one narrows the samples."""


class NoisePrior(NamedTuple):
    """A Gamma distribution of the precision 1/σ². The default says next to nothing."""

    shape: float = 1.0
    rate: float = LEAST_NOISE**2


@dataclass(frozen=True)
class Draw:
    """A scene, with the Gaussian N(A⁻¹b, A⁻¹) that it was drawn from."""

    scene: Floats
    system: System
    rhs: Floats
    converged: bool


def draw_scene(
    posterior: Posterior,
    scene: Floats,
    noise: float,
    rng: np.random.Generator,
    tolerance: float = TOLERANCE,
) -> Draw:
    """New hidden scales given the scene, then a new scene given those (equations 4.20 to 4.26).

    Adding noise of covariance A to b makes A⁻¹b a sample, and A is a sum of terms whose square
    roots are at hand.
    """
    weights = posterior.drawn_weights(scene, rng)
    system, rhs = posterior.gaussian(weights, noise)
    for plane in weights:
        plane[:] = _normal(plane, rng)
    perturbed = rhs + respond_adjoint(posterior.prior.filters, weights)
    perturbed += posterior.blur.adjoint(_normal(posterior.weights * np.float32(noise**-2), rng))
    perturbed += _normal(np.full_like(rhs, posterior.prior.ridge), rng)
    solution = system.solve(perturbed, scene, tolerance)
    return Draw(solution.x, system, rhs, solution.converged)


def draw_noise(
    posterior: Posterior, scene: Floats, prior: NoisePrior, rng: np.random.Generator
) -> tuple[float, float]:
    """A noise level drawn given the scene (equation 4.31), and the mean of its distribution."""
    shape = prior.shape + np.count_nonzero(posterior.noisy) / 2
    rate = prior.rate + posterior.misfit(scene) / 2
    drawn = math.sqrt(rate / rng.gamma(shape))
    mean = math.sqrt(rate) * math.exp(math.lgamma(shape - 0.5) - math.lgamma(shape))
    return max(drawn, LEAST_NOISE), mean


def _normal(variances: Floats, rng: np.random.Generator) -> Floats:
    """Independent normal draws, by Box and Muller: its vector operations beat NumPy's ziggurat."""
    radius, angle = rng.random((2, (variances.size + 1) // 2), np.float32)
    radius = np.sqrt(-2 * np.log(1 - radius))
    angle *= 2 * math.pi
    draws = np.empty((2, len(angle)), np.float32)
    np.cos(angle, out=draws[0])
    np.sin(angle, out=draws[1])
    draws *= radius
    unit = draws.ravel()[: variances.size].reshape(variances.shape)
    return np.multiply(unit, np.sqrt(variances), out=unit)
