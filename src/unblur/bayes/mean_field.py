"""Mean field (chapter 5): a factorized approximation of the posterior, and EM for the noise.

Taken literally, mean field fails under a high-order prior: each pixel's variance keeps its cliques
on their widest scales, which keeps the variance high, and hardly any noise is removed. Two numbers
that are fitted with the prior mend that. The likelihood is raised to the power `tempering`, and
the variances are multiplied by `spread`. The rounds then begin with wide scales everywhere and
narrow them where the picture is smooth. Begun narrow, they would never reopen for texture.
"""

import math
from dataclasses import dataclass

import numpy as np

from unblur.bayes.planes import Planes
from unblur.bayes.posterior import LEAST_NOISE, Posterior
from unblur.bayes.prior import Prior
from unblur.core.arrays import Floats
from unblur.core.noise import Noise
from unblur.core.observation import Observation, Restoration
from unblur.core.progress import Progress, portion, portions, silent
from unblur.core.solver import System
from unblur.core.threads import parallel_map

_TOLERANCE = 0.06
_FIRST_VARIANCE = 1e-3
_USUAL_ROUNDS = 14
_MOST_ROUNDS = 60
# The most that a last round changes: the pixels' mean log precision, and the log noise level.
_SETTLED = 0.03
_NOISE_SETTLED = 0.003
# EM waits until the scales have all but stopped narrowing, or it would take the noise for detail.
_NEARLY_SETTLED = 0.08


@dataclass(frozen=True)
class Fit:
    """The mean of q(x), and the noise level that goes with it."""

    mean: Floats
    noise: float
    converged: bool


def restore(
    observation: Observation, noise: Noise | None, *, prior: Prior, progress: Progress = silent
) -> Restoration:
    """The mean of the approximate posterior. Without `noise`, EM finds its level."""
    planes = Planes(observation, noise, prior)

    def restore_plane(plane: tuple[Posterior, float, Progress]) -> Fit:
        posterior, level, report = plane
        if not planes.levels_known:
            level = find_noise(posterior, level, portion(report, 0, 0.5)).noise
            report = portion(report, 0.5, 1)
        return fit(posterior, level, report)

    reports = portions(progress, len(planes.levels))
    fits = parallel_map(restore_plane, zip(planes.posteriors, planes.levels, reports, strict=True))
    return Restoration(
        planes.picture([each.mean for each in fits]),
        planes.noise([each.noise for each in fits]),
        converged=all(each.converged for each in fits),
    )


def fit(posterior: Posterior, noise: float, progress: Progress = silent) -> Fit:
    """The tempered approximation at a given noise level."""
    prior = posterior.prior
    return _iterate(posterior, noise, prior.tempering, prior.spread, False, progress)


def find_noise(posterior: Posterior, start: float, progress: Progress = silent) -> Fit:
    """The noise level by EM. Its likelihood is not tempered, which would bias the level."""
    return _iterate(posterior, start, 1.0, posterior.prior.noise_spread, True, progress)


def _iterate(
    posterior: Posterior,
    noise: float,
    tempering: float,
    spread: float,
    update_noise: bool,
    progress: Progress,
) -> Fit:
    scene = posterior.first_guess()
    variance = posterior.contrast**2 * np.full_like(scene, _FIRST_VARIANCE)
    weights = posterior.expected_weights(np.zeros_like(scene), variance)
    firmness = math.inf
    for done in range(1, _MOST_ROUNDS + 1):
        system, rhs = posterior.gaussian(weights, noise / math.sqrt(tempering))
        solution = system.solve(rhs, scene, _TOLERANCE)
        scene = solution.x
        previous, firmness = firmness, float(np.log(system.diagonal).mean())
        change, used = abs(firmness - previous), noise
        if update_noise and change < _NEARLY_SETTLED:
            noise = _likeliest_noise(posterior, system, scene) or noise
        settled = change < _SETTLED and abs(math.log(noise / used)) < _NOISE_SETTLED
        progress(1.0 if settled else done / max(_USUAL_ROUNDS, done + 2))
        if settled:
            break
        posterior.release_clipped(scene)
        weights = posterior.expected_weights(scene, spread / system.diagonal)
    return Fit(scene, noise, settled and solution.converged)


def _likeliest_noise(posterior: Posterior, system: System, mean: Floats) -> float | None:
    """The M-step (equation 5.10), or None if too few pixels are left to judge by.

    The variance term is σ² times the number of pixels that the mean has fitted. Moving it to the
    left side leaves the fixed point where it was and reaches it in far fewer rounds.
    """
    fitted = np.sum(system.data_diagonal / system.diagonal, dtype=np.float64)
    noisy = np.count_nonzero(posterior.noisy)
    free = noisy * (1 - fitted / max(np.count_nonzero(posterior.weights), 1))
    return max(math.sqrt(posterior.misfit(mean) / free), LEAST_NOISE) if free >= 1 else None
