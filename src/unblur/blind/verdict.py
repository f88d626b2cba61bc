"""Whether removing a kernel would do good. Its numbers were fitted on training photographs."""

import math
from typing import NamedTuple

import numpy as np

from unblur.blind.evidence import Evidence
from unblur.blind.scene import Scene, View
from unblur.blind.spectra import slopes
from unblur.blind.support import NO_KERNEL, rescale, widths
from unblur.blind.symptoms import Symptoms
from unblur.core.arrays import Floats
from unblur.core.kernels import gaussian

FEATURELESS = "The picture has no edges to find a blur from."
SHARP = "No blur was found: the picture has sharp edges."
PARTLY_SHARP = (
    "Part of the picture is sharp, and one blur for all of it would damage that part. "
    'To sharpen only the rest, use --blur local (blur="local").'
)
UNEXPLAINED = "No single blur explains the picture."
STREAKED = "Streaks of light show a shake, but removing it would damage parts of the picture."

_PIXELS = 500_000
_SHARP_PEAK = 0.18
LONG = 45

# From benchmarks/fit_verdict.py.
_BASE_MERIT = 8.05
_WEIGHTS = Symptoms(
    haze=-5.69,
    thickness=-2.24,
    echo=-0.41,
    ringing=-1.08,
    softness=-3.73,
    roundness=2.92,
    direction=15.2,
)
LEAST_MERIT, SURE_MERIT = 1.0, 4.0
_SHAKEN_MERIT, _SHAKEN_DIRECTION = 7.0, 0.03


class Verdict(NamedTuple):
    """A kernel, the reason not to remove it if there is one, and the log odds that it helps."""

    kernel: Floats
    reason: str | None
    merit: float = -math.inf
    symptoms: Symptoms | None = None


def is_featureless(scene: Scene) -> bool:
    """Whether the scene, reduced until noise has mostly averaged out, still shows only noise."""
    view = scene.whole(min(max(48 / min(scene.shape), 0.1), 0.5))
    steps = slopes(view.light[0])[:, :-1, :-1]
    return float(np.sqrt(np.mean(steps**2))) <= 1.6 * view.noise + 1e-6


def judge(scene: Scene, kernel: Floats) -> Verdict:
    """Whether to remove this kernel from the scene."""
    # Even sharp photographs give a small soft dot, or a spike with a faint streak.
    if kernel.max() >= _SHARP_PEAK:
        return Verdict(kernel, SHARP)
    # The whole frame is heard if the blur stays plain to see when the picture is reduced to fit.
    scale = min(max(3 / widths(kernel)[1], math.sqrt(_PIXELS / 4 / math.prod(scene.shape))), 1)
    return judge_view(scene.sample(scale, 256, _PIXELS), rescale(kernel, scale), kernel)


def judge_view(view: View, seen: Floats, kernel: Floats) -> Verdict:
    """`seen` is the kernel as it acts in the view, or one like it for each tile."""
    # The grain of a bright sky is no edge, or it would vote for a sharp picture.
    evidence = Evidence(view, max(32, *seen.shape[-2:]), 3 * view.noise)
    surprise = evidence.surprise(seen)
    gains = evidence.surprise(NO_KERNEL) - surprise
    helped = evidence.mean(np.maximum(gains, 0))
    if helped < 0.04:
        return Verdict(kernel, UNEXPLAINED)
    direction = evidence.mean(evidence.surprise(seen[..., ::-1, ::-1]) - surprise)
    symptoms = Symptoms.of(view, seen, kernel, direction)
    merit = _BASE_MERIT + float(np.dot(_WEIGHTS, symptoms))
    if _harm(evidence, gains) > min(max(0.025, helped / 10), helped / 2):
        return Verdict(kernel, PARTLY_SHARP, merit, symptoms)
    # The longer a wrong kernel is, the more it ruins.
    if merit <= np.interp(max(kernel.shape), (LONG, 2 * LONG), (LEAST_MERIT, SURE_MERIT)):
        return Verdict(kernel, UNEXPLAINED, merit, symptoms)
    # A portrait can be shaken too, but defocus has no direction. A roll is crisp near its axis.
    shaken = seen.ndim == 3 or merit > _SHAKEN_MERIT or direction > _SHAKEN_DIRECTION
    in_focus = not shaken and _has_subject_in_focus(evidence, surprise)
    return Verdict(kernel, PARTLY_SHARP if in_focus else None, merit, symptoms)


def _harm(evidence: Evidence, gains: Floats) -> float:
    # Around a clipped light even the true kernel fits badly, so harm there counts for less.
    return evidence.mean(np.maximum(-gains, 0) * np.where(evidence.whole, 1, 0.35))


def _has_subject_in_focus(evidence: Evidence, surprise: Floats) -> bool:
    """Whether part of the view is only as soft as a lens makes it, and another part is softer.

    Such a picture gives a spike in a haze, which suits each part better than no blur at all does.
    """
    crisp, middling, soft = (
        evidence.surprise(gaussian(width).astype(np.float32)) for width in (0.7, 0.9, 1.3)
    )
    two_depths = evidence.mean(crisp < middling) > 0.2 and evidence.mean(soft < middling) > 0.3
    return two_depths or _harm(evidence, crisp - surprise) > 0.08
