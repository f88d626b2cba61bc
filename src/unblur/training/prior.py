"""Learn a Field of Experts from pictures, by contrastive divergence on recovery likelihood.

A patch x is given noise, and a few Gibbs sweeps of the denoising posterior, begun at x, make x′.
If the prior is right, x′ is distributed as x is; the gradient is the difference of their
statistics. As the noise grows this becomes ordinary contrastive divergence. At the noise of real
pictures the chains mix far sooner, and the prior is fitted where restoration will rely on it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from unblur.bayes.experts import expected_precisions, scale_counts
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import Prior
from unblur.bayes.sampler import draw_scene
from unblur.core.arrays import Floats
from unblur.core.colour import OPPONENT
from unblur.core.filters import respond
from unblur.core.noise import cosines
from unblur.core.observation import NO_BLUR
from unblur.core.progress import Progress, portion, silent
from unblur.core.units import find_units
from unblur.training.tempering import fit_tempering

PAIRWISE = np.array([[[-1, 1], [0, 0]], [[-1, 0], [1, 0]]], np.float32)
LARGEST_CLIQUE = 7
PATCH = 48

_BATCH = 4
# With only a few sweeps, the prior smooths too much once a chain has run for long.
_SWEEPS = 14
_RATE = 0.03
_MATCHED = 100
_FREE_SWEEPS = 50
_MOST_TILT = 0.16
_NOISE = (10 / 255, 50 / 255)
# Perfectly flat regions would ask for ever narrower scales, and those are what slow the solver.
_DITHER = 1.5 / 255
_USUAL_CHROMA = 0.25


def learn_prior(
    pictures: Iterable[Floats],
    clique: int = 3,
    steps: int = 3000,
    shrink: float = 1.0,
    seed: int = 0,
    progress: Progress = silent,
) -> Prior:
    """A prior for pictures like these, which are (height, width, 1 or 3) in any units.

    `clique` is the side of the cliques, which get clique² − 1 learned filters; 2 gives the pairwise
    model, whose two derivatives share one expert. Pictures are first made `shrink` times smaller.
    """
    if not 2 <= clique <= LARGEST_CLIQUE:
        raise ValueError(f"a clique's side must be 2 (pairwise) to {LARGEST_CLIQUE}, not {clique}")
    planes, chromas = [], []
    for picture in pictures:
        if (channels := working_channels(picture, shrink)) is not None:
            planes.append(channels.mean(0))
            chromas.append(_chroma(channels))
    if not planes:
        raise ValueError(f"no picture has {PATCH} pixels a side, after shrinking, and any detail")
    rng = np.random.default_rng(seed)
    chroma = float(np.median([each for each in chromas if each] or _USUAL_CHROMA))
    learner = _Learner(planes, clique, chroma, rng)
    for step in range(steps):
        patches = [_busy_patch(planes, rng) for _ in range(_BATCH)]
        learner.step(patches, pace=min(1, 2 - 2 * step / steps))
        progress(0.7 * (step + 1) / steps)
    prior = learner.prior()
    if clique > 2:
        prior = _match_roughness(prior, [random_patch(planes, rng) for _ in range(_MATCHED)], rng)
    progress(0.85)
    return fit_tempering(prior, planes, rng, portion(progress, 0.85, 1))


def _match_roughness(prior: Prior, patches: Sequence[Floats], rng: np.random.Generator) -> Prior:
    """Tilt the mixtures until samples of the prior alone are as rough as the patches.

    Overlapping experts leave a prior on a knife's edge between smooth samples and rough ones. A
    noisy view holds the chains in place, so training hardly sees which side it is on.
    """

    def tilted(tilt: float) -> Prior:
        mixtures = prior.mixtures * prior.precisions ** (-tilt / len(prior.filters))
        return replace(prior, mixtures=mixtures / mixtures.sum(1, keepdims=True))

    low, high = -_MOST_TILT, _MOST_TILT
    for _ in range(6):
        middle = (low + high) / 2
        drawn = (resample(tilted(middle), patch, np.inf, _FREE_SWEEPS, rng) for patch in patches)
        too_rough = sum(map(_roughness, drawn)) > sum(map(_roughness, patches))
        low, high = (low, middle) if too_rough else (middle, high)
    return tilted((low + high) / 2)


def working_channels(picture: Floats, shrink: float) -> Floats | None:
    """A picture as (channels, height, width) in working units; None if it can teach nothing."""
    size = (round(picture.shape[1] / shrink), round(picture.shape[0] / shrink))
    if min(size) < PATCH or not np.ptp(picture, (0, 1)).any():
        return None
    layers = (Image.fromarray(layer) for layer in np.moveaxis(picture.astype(np.float32), -1, 0))
    channels = np.stack([np.array(each.resize(size, Image.Resampling.LANCZOS)) for each in layers])
    offset, scale = find_units(channels.mean(0, keepdims=True))
    return (channels - offset) / scale


def _roughness(patch: Floats) -> float:
    return float(np.abs(np.diff(patch)).sum())


def _busy_patch(planes: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """The rougher of two patches, because a restoration's errors lie in the detail."""
    return max((random_patch(planes, rng) for _ in range(2)), key=_roughness)


def random_patch(planes: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """A patch as the prior sees it: turned or mirrored, and dithered."""
    plane = planes[int(rng.integers(len(planes)))]
    top, left = rng.integers(np.subtract(plane.shape, PATCH - 1))
    patch = np.rot90(plane[top : top + PATCH, left : left + PATCH], int(rng.integers(4)))
    patch = patch[:: rng.choice([-1, 1])]
    return patch + np.float32(_DITHER) * rng.standard_normal(patch.shape, np.float32)


def resample(
    prior: Prior, patch: Floats, noise: float, sweeps: int, rng: np.random.Generator
) -> Floats:
    """Gibbs sweeps from a patch, given its border and a noisy view of the rest.

    With the border held, every pixel that moves lies in all of its cliques. With infinite noise
    the chain tends to a sample of the prior itself.
    """
    reach = prior.filters.shape[1] - 1
    precisions = np.full(patch.shape, 1e7, np.float32)
    precisions[reach:-reach, reach:-reach] = max(noise**-2, 1e-9)
    view = patch + rng.standard_normal(patch.shape, np.float32) / np.sqrt(precisions)
    posterior = Posterior(view, precisions, NO_BLUR, prior)
    for _ in range(sweeps):
        patch = draw_scene(posterior, patch, 1.0, rng).scene
    return patch


def log_density_gradient(prior: Prior, patch: Floats) -> tuple[Floats, Floats]:
    """The gradient of the unnormalized log density by the log mixture weights and the filters."""
    responses = respond(prior.filters, patch)
    expert = (responses**2, prior.mixtures, prior.precisions)
    pulls = (expected_precisions(*expert) * responses).reshape(len(responses), -1)
    cliques = sliding_window_view(patch, responses.shape[1:]).reshape(-1, pulls.shape[1])
    return scale_counts(*expert), -pulls @ cliques.T


class _Adam:
    """Adam with one step size for each row, so that a filter moves along its true gradient."""

    def __init__(self, values: Floats, rate: float, by_row: bool) -> None:
        self.values, self._rate, self._by_row = values, rate, by_row
        self._mean, self._square, self._steps = np.zeros_like(values), np.zeros_like(values), 0

    def ascend(self, gradient: Floats, pace: float) -> None:
        square = np.mean(gradient**2, 1, keepdims=True) if self._by_row else gradient**2
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (square - self._square)
        size = np.sqrt(self._square / (1 - 0.99**self._steps)) + 1e-3
        self.values += pace * self._rate * self._mean / (1 - 0.9**self._steps) / size


class _Learner:
    def __init__(
        self, planes: Sequence[Floats], clique: int, chroma: float, rng: np.random.Generator
    ) -> None:
        self._rng, self._chroma, self._clique = rng, chroma, clique
        count = len(PAIRWISE) if clique == 2 else clique**2 - 1
        # Several overlapping experts share the work, so each of them has to be wider.
        deviations = np.geomspace(200 if clique == 2 else 900, 2, 8) / 255
        self._precisions = deviations**-2
        self._logits = _Adam(np.zeros((count, len(deviations))), 2 * _RATE, by_row=False)
        # Filters are learned in a whitened basis of the cliques that sum to zero.
        basis = np.kron(cosines(clique), cosines(clique))[1:].astype(np.float32)
        shaped = basis.reshape(-1, clique, clique)
        responses = [respond(shaped, _busy_patch(planes, rng)) for _ in range(200)]
        powers = np.mean(np.square(responses), (0, 2, 3))
        self._basis = basis * np.sqrt(powers.min() / powers)[:, None]
        start = rng.standard_normal((count, len(basis)))
        start /= np.linalg.norm(start, axis=1, keepdims=True)
        self._coordinates = _Adam(start, _RATE / 2, by_row=True)

    def prior(self) -> Prior:
        odds = np.exp(self._logits.values - self._logits.values.max(1, keepdims=True)) + 1e-9
        learned = (self._coordinates.values @ self._basis).reshape(-1, self._clique, self._clique)
        filters = PAIRWISE if self._clique == 2 else learned
        mixtures = odds / odds.sum(1, keepdims=True)
        return Prior(filters, mixtures, self._precisions, chroma=self._chroma, grain=_DITHER)

    def step(self, patches: Sequence[Floats], pace: float) -> None:
        prior = self.prior()
        by_logits = np.zeros(prior.mixtures.shape)
        by_filters = np.zeros((len(prior.filters), self._clique**2))
        for patch in patches:
            noise = np.exp(self._rng.uniform(*np.log(_NOISE)))
            drawn = resample(prior, patch, noise, _SWEEPS, self._rng)
            for sign, each in ((1, patch), (-1, drawn)):
                counts, pulls = log_density_gradient(prior, each)
                by_logits += sign * counts
                by_filters += sign * pulls
        if self._clique == 2:
            by_logits[:] = by_logits.sum(0)
        else:
            self._coordinates.ascend(by_filters @ self._basis.T, pace)
        self._logits.ascend(by_logits, pace)


def _chroma(channels: Floats) -> float | None:
    """The size of a colour picture's colour steps over that of its brightness steps."""
    if len(channels) != 3:
        return None
    steps = np.abs(np.diff(np.tensordot(OPPONENT, channels, 1))).mean((1, 2))
    ratio = float(steps[1:].mean() / max(steps[0], 1e-12))
    return ratio if 0.01 < ratio < 100 else None
