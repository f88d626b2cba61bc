"""Restoring with a cascade of Regression Tree Fields.

Colour, encoding, shot noise and clipping are posed as for Gibbs sampling, by `bayes.planes`.
"""

import math
from dataclasses import replace

import numpy as np

from unblur.bayes.planes import Planes
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import load_prior
from unblur.cascade.trees.field import Estimate, Field, Plane
from unblur.cascade.trees.model import LEAST_BLIND_NOISE, Model
from unblur.core.noise import Noise
from unblur.core.observation import Blur, Observation, Restoration
from unblur.core.progress import Progress, portions, silent
from unblur.core.sensor import measure_noise
from unblur.core.threads import parallel_map

# JPEG removes noise where it is measured, in flat areas, and adds its own at edges.
_JPEG_STD = 2 / 255


def restore(
    observation: Observation,
    noise: Noise | None,
    model: Model,
    estimated: bool,
    progress: Progress = silent,
) -> Restoration:
    """Run every stage with the observation's blur held fixed; `noise=None` measures it.

    `estimated` says that the kernel was found blind, which takes a cascade trained for that.
    """
    cascade = model["estimated" if estimated else "exact"]
    noise = noise or measure_noise(observation)
    assumed = noise
    if noise.compressed and observation.blurs[0].kernels.size > 1:
        assumed = replace(noise, std=math.hypot(noise.std, _JPEG_STD))
    planes = Planes(observation, assumed, load_prior("foe"))

    def restore_plane(job: tuple[Posterior, Blur, float, Progress]) -> Estimate:
        posterior, blur, level, report = job
        kernel = min(blur.kernels, key=lambda each: np.sum(each**2))
        level = max(level, estimated * LEAST_BLIND_NOISE)
        contrast = posterior.contrast if posterior.contrast.ndim else None
        plane = Plane(posterior.frame, posterior.weights, posterior.blur, kernel, level, contrast)
        estimate = Estimate.first(plane)
        for done, stage in enumerate(cascade, 1):
            posterior.release_clipped(estimate.scene)
            plane = plane._replace(weights=posterior.weights)
            estimate = Field(stage.forest, plane, estimate).mean()
            report(done / len(cascade))
        return estimate

    reports = portions(progress, len(planes.levels))
    jobs = zip(planes.posteriors, observation.blurs, planes.levels, reports, strict=True)
    estimates = parallel_map(restore_plane, jobs)
    image = planes.picture([each.scene for each in estimates])
    return Restoration(image, noise, converged=all(each.converged for each in estimates))
