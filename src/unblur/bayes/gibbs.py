"""The posterior mean by Gibbs sampling (chapter 4), from chains that run until they agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unblur.bayes import mean_field
from unblur.bayes.planes import Planes
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import Prior
from unblur.bayes.sampler import NoisePrior, draw_noise, draw_scene
from unblur.core.arrays import Floats
from unblur.core.noise import Noise
from unblur.core.observation import Observation, Restoration
from unblur.core.progress import Progress, portions, silent
from unblur.core.threads import parallel_map

_BLOCK = 4
"""Sweeps between two looks at the chains, and between two samples that are handed out."""
_MOST_BURN_IN = 200
_FEWEST_SWEEPS = 16
_MOST_SWEEPS = 1000
_BURNT_IN = 0.04
_AGREED, _NEARLY_AGREED = 1.016, 1.05
_STALLED_SWEEPS = 96
# A conditional mean feeds no later sweep, so its error averages out instead of adding up.
_MEAN_TOLERANCE = 0.1


@dataclass(frozen=True)
class Summary:
    """One plane's posterior."""

    mean: Floats
    variance: Floats
    noise: float
    samples: list[Floats]
    converged: bool


def restore(
    observation: Observation,
    noise: Noise | None,
    *,
    prior: Prior,
    rng: np.random.Generator,
    uncertainty: bool = False,
    samples: int = 0,
    progress: Progress = silent,
) -> Restoration:
    """The posterior mean. Without `noise`, its level is integrated out and its mean reported."""
    planes = Planes(observation, noise, prior)
    noise_prior = None if planes.levels_known else NoisePrior()
    reports = portions(progress, len(planes.levels))
    found = [
        summarize(posterior, level, noise_prior, rng, samples, report)
        for posterior, level, report in zip(planes.posteriors, planes.levels, reports, strict=True)
    ]
    means = [each.mean for each in found]
    drawn = zip(*(each.samples for each in found), strict=True)
    return Restoration(
        planes.picture(means),
        planes.noise([each.noise for each in found]),
        planes.deviation(means, [each.variance for each in found]) if uncertainty else None,
        np.stack([planes.picture(scenes) for scenes in drawn]) if samples else None,
        all(each.converged for each in found),
    )


def summarize(
    posterior: Posterior,
    noise: float,
    noise_prior: NoisePrior | None,
    rng: np.random.Generator,
    samples: int = 0,
    progress: Progress = silent,
) -> Summary:
    """Run two chains until their potential scale reduction factor is near 1.

    One starts smoother than the posterior's samples and one rougher. Burn-in lasts until they meet.
    With no `noise_prior` the noise level is held; with one, `noise` is only the start.
    """
    smooth = mean_field.fit(posterior, noise).mean
    rough = smooth + noise * posterior.contrast * rng.standard_normal(smooth.shape, np.float32)
    chains = [
        Chain(posterior, start, noise, noise_prior, seed)
        for start, seed in zip((smooth, rough), rng.integers(2**63, size=2), strict=True)
    ]

    def solved() -> bool:
        """Once a solve has failed, more sweeps would be slow and would not mend it."""
        return all(chain.solved for chain in chains)

    burnt_in = mixed = False
    for _ in range(_MOST_BURN_IN // _BLOCK):
        parallel_map(lambda chain: chain.run(_BLOCK, record=False), chains)
        burnt_in = chains[0].firmness - chains[1].firmness < _BURNT_IN
        if burnt_in or not solved():
            break
    done, factors = 0.15, []
    while not mixed and chains[0].count < _MOST_SWEEPS:
        progress(done)
        parallel_map(lambda chain: chain.run(_BLOCK, record=True), chains)
        factor = scale_reduction(chains)
        mixed = factor < _AGREED and chains[0].count >= _FEWEST_SWEEPS
        factors.append(factor)
        if not solved() or has_stalled(factors):
            break
        # The factor's excess over 1 falls as one over the number of sweeps.
        done = max(done, 0.15 + 0.8 * (_AGREED - 1) / (max(factor, _AGREED) - 1))
    drawn: list[Floats] = []
    while len(drawn) < samples:
        parallel_map(lambda chain: chain.run(_BLOCK, record=True), chains)
        drawn.extend(chain.scene for chain in chains)
    progress(1)
    mean = np.mean([chain.mean() for chain in chains], 0)
    return Summary(
        mean,
        np.mean([chain.mean_square_from(mean) for chain in chains], 0),
        float(np.mean([chain.mean_noise() for chain in chains])),
        drawn[:samples],
        burnt_in and mixed and solved(),
    )


def has_stalled(factors: Sequence[float]) -> bool:
    """Whether the chains nearly agree, and the later half of their sweeps hardly helped.

    In a flat plane the broadest shapes can take thousands of sweeps to mix, for a tiny gain.
    """
    if len(factors) * _BLOCK < _STALLED_SWEEPS or factors[-1] > _NEARLY_AGREED:
        return False
    return factors[-1] - 1 > 0.85 * (factors[len(factors) // 2] - 1)


class Chain:
    """A Markov chain, with running sums in place of its history."""

    def __init__(
        self,
        posterior: Posterior,
        start: Floats,
        noise: float,
        noise_prior: NoisePrior | None,
        seed: int,
    ) -> None:
        self.posterior, self.scene = posterior, start
        self.count = 0
        self.solved = True
        self.firmness = math.nan
        """The frame's mean log precision, which is among the last things to settle."""
        self._noise, self._noise_prior = noise, noise_prior
        self._rng = np.random.Generator(np.random.SFC64(seed))
        # Sums are of differences from the start, which float32 holds well.
        self._origin = self._conditional_mean = start
        self._sum, self._scatter = np.zeros_like(start), np.zeros_like(start)
        self._noise_sum = 0.0

    def run(self, sweeps: int, record: bool) -> None:
        for _ in range(sweeps):
            draw = draw_scene(self.posterior, self.scene, self._noise, self._rng)
            self.scene, level = draw.scene, self._noise
            self.solved &= draw.converged
            if self._noise_prior is not None:
                self._noise, level = draw_noise(
                    self.posterior, self.scene, self._noise_prior, self._rng
                )
            if record:
                # Averaging conditional means, not samples, is the Rao-Blackwell step (4.27).
                solution = draw.system.solve(draw.rhs, self._conditional_mean, _MEAN_TOLERANCE)
                self._conditional_mean = solution.x
                self._sum += solution.x - self._origin
                self._scatter += (solution.x - self._origin) ** 2 + (self.scene - solution.x) ** 2
                self._noise_sum += level
                self.count += 1
                self.solved &= solution.converged
        self.firmness = float(np.log(self.posterior.blur.crop(draw.system.diagonal)).mean())

    def mean(self) -> Floats:
        return self._origin + self._sum / self.count

    def mean_noise(self) -> float:
        return self._noise_sum / self.count

    def mean_square_from(self, centre: Floats) -> Floats:
        """Each pixel's expected squared distance from `centre`."""
        shift = centre - self._origin
        return np.maximum((self._scatter - 2 * shift * self._sum) / self.count + shift**2, 0)


def scale_reduction(chains: Sequence[Chain]) -> float:
    """Gelman and Rubin's factor, with the variances pooled over the observed pixels.

    It is √(1 + B/W), for the variance B between the chains' means and W within each chain. The
    posterior variance is the error that the exact mean would have, so with two chains a factor of
    1.01 says that Monte Carlo error adds 1% to the squared error.
    """
    posterior, means = chains[0].posterior, [chain.mean() for chain in chains]
    within = np.mean([c.mean_square_from(m) for c, m in zip(chains, means, strict=True)], 0)
    between = np.var(means, 0, ddof=1)
    pooled = [
        np.sum(posterior.blur.crop(part / posterior.contrast**2), where=posterior.weights > 0)
        for part in (between, within)
    ]
    return math.sqrt(1 + pooled[0] / pooled[1]) if pooled[1] else 1.0
