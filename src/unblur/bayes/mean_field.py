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
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import Prior
from unblur.core.arrays import Floats
from unblur.core.noise import Noise
from unblur.core.observation import Observation, Restoration
from unblur.core.progress import Progress, portion, portions, silent
from unblur.core.threads import parallel_map

_TOLERANCE = 0.06
_FIRST_VARIANCE = 1e-3
# A fixed number, so that the tiles of a picture agree; `tempering` and `spread` are fitted to it.
_ROUNDS = 24
# The last solves are closer: what a loose one leaves undone differs from tile to tile.
_FINE_ROUNDS = 2
_NOISE_ROUNDS, _M_STEPS = 14, 5
# EM has a second fixed point at zero, where the picture explains itself. This keeps it away.
_NOISE_REACH = 1.5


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
            level = find_noise(posterior, level, portion(report, 0, 0.35))
            report = portion(report, 0.35, 1)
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
    approximation = _Approximation(posterior, posterior.prior.spread)
    for done in range(1, _ROUNDS + 1):
        tolerance = _TOLERANCE if done <= _ROUNDS - _FINE_ROUNDS else _TOLERANCE / 15
        converged = approximation.update(noise / math.sqrt(posterior.prior.tempering), tolerance)
        progress(done / _ROUNDS)
    return Fit(approximation.mean, noise, converged)


def find_noise(posterior: Posterior, start: float, progress: Progress = silent) -> float:
    """The noise level by EM. Its likelihood is not tempered, which would bias the level."""
    approximation = _Approximation(posterior, posterior.prior.noise_spread)
    noise = start
    for done in range(1, _NOISE_ROUNDS + 1):
        approximation.update(noise, _TOLERANCE)
        # While the scales are still narrowing, the M-step would take noise for detail.
        if done > _NOISE_ROUNDS - _M_STEPS:
            likeliest = approximation.likeliest_noise() or noise
            noise = min(max(likeliest, start / _NOISE_REACH), start * _NOISE_REACH)
        progress(done / _NOISE_ROUNDS)
    return noise


class _Approximation:
    """q(x) = N(mean, diag(variance)). That variance is a conditional one, and is no error bar."""

    def __init__(self, posterior: Posterior, spread: float) -> None:
        self._posterior, self._spread = posterior, spread
        self.mean = posterior.first_guess()
        self._variance = posterior.contrast**2 * np.full_like(self.mean, _FIRST_VARIANCE)
        self._fitted: float | None = None

    def update(self, noise: float, tolerance: float) -> bool:
        """One round of equations 5.6 to 5.9. Returns whether its solve converged."""
        posterior = self._posterior
        # The first guess still holds the noise, so the first scales do not look at it.
        seen = np.zeros_like(self.mean) if self._fitted is None else self.mean
        system, rhs = posterior.gaussian(posterior.expected_weights(seen, self._variance), noise)
        solution = system.solve(rhs, self.mean, tolerance)
        self.mean, self._variance = solution.x, self._spread / system.diagonal
        fitted = np.sum(system.data_diagonal / system.diagonal, dtype=np.float64)
        self._fitted = float(fitted / (np.count_nonzero(posterior.weights) or 1))
        posterior.release_clipped(self.mean)
        return solution.converged

    def likeliest_noise(self) -> float | None:
        """The M-step (equation 5.10), or None if too few pixels are left to judge by.

        Its variance term is σ² times the share of the pixels that the mean has fitted. Moving that
        to the left side leaves the fixed point where it was and reaches it in far fewer rounds.
        """
        free = np.count_nonzero(self._posterior.noisy) * (1 - (self._fitted or 0))
        return math.sqrt(self._posterior.misfit(self.mean) / free) if free >= 1 else None
