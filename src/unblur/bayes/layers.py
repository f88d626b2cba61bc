"""Layer separation (section 5.4): mean field for y = x₁ + x₂ + noise, given marked edges.

Each layer has its own hidden scales under the pairwise prior, shared by the channels. Given their
expected precisions W₁ and W₂, the sum s = x₁ + x₂ and the half difference d = (x₁ − x₂)/2 are

    (R + Fᵀ (W₁W₂ / (W₁ + W₂)) F) s = R y
    (Fᵀ (W₁ + W₂) F + E) d = Fᵀ (W₂ − W₁) F s/2 + E τ s/2

where R is the noise's precision, and E a weak pull that gives the layers the brightness (1 ± τ)/2.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unblur.bayes.corrections import Correction, Features, smoothed
from unblur.bayes.experts import expected_precisions
from unblur.bayes.ownership import LINKS, along_edges, by_looks
from unblur.bayes.posterior import LEAST_NOISE
from unblur.bayes.prior import load_prior
from unblur.core.arrays import Floats, Mask
from unblur.core.convolution import BlurOperator
from unblur.core.filters import Stencil, respond
from unblur.core.multigrid import multigrid
from unblur.core.observation import NO_BLUR
from unblur.core.progress import Progress, silent
from unblur.core.solver import System, conjugate_gradients
from unblur.core.threads import parallel_map

CONTRAST = np.float32(1.2)
"""Of the sum, in the prior's units."""

PLAIN_ROUNDS = 2
PLAIN_RIDGE = np.array([-1.6, -2], np.float32)
TOLERANCE = 0.005

_POOLING = 1.4  # the width over which neighbouring cliques share their evidence
_FIRST_VARIANCE, _SPREAD = 2e-4, 0.35
_ALONG, _LOOKS = 0.7, 0.7  # the marks' say in the log precision of unmarked edges
_FIRMNESS = 30.0  # how many times less of a marked edge the other layer has
_DARK = 0.02
_LIMIT = 60


class Split(NamedTuple):
    """The layers, and the first's share of the detail at each pixel."""

    first: Floats
    second: Floats
    share: Floats


def separate(
    planes: Floats,
    valid: Floats,
    marks: tuple[Mask, Mask],
    noise: float,
    corrections: Sequence[Correction],
    progress: Progress = silent,
) -> Split:
    """Split (channels, height, width) planes that run from black at 0 to about 1.

    `valid` is 0 at missing pixels and 1 elsewhere. The two masks do not overlap, nor is one empty.
    """
    mixture = Mixture(planes, marks)
    mixture.begin(valid, noise)
    for done, correction in enumerate(corrections, 1):
        progress(done / (len(corrections) + 1))
        mixture.correct(correction)
    half, difference = (
        part[:, 1:-1, 1:-1] / CONTRAST for part in (mixture.total / 2, mixture.difference)
    )
    ones, twos = (1 / mixture.weights).sum(1)
    return Split(half + difference, half - difference, ones / (ones + twos))


class Division:
    """The system for the half difference, given both layers' weights and the pull E."""

    def __init__(self, weights: Floats, ridge: Floats) -> None:
        self._stencil = Stencil.assemble(LINKS, weights[0] + weights[1])
        self._ridge, self._precondition = ridge, multigrid(self._stencil, ridge)
        self.diagonal = self._stencil.diagonal + ridge
        self.contest = Stencil.assemble(LINKS, weights[1] - weights[0])

    def solve(self, rhs: Floats, start: Floats, tolerance: float = TOLERANCE) -> Floats:
        def apply(plane: Floats) -> Floats:
            return self._stencil.apply(plane, self._ridge)

        return conjugate_gradients(apply, self._precondition, rhs, start, tolerance, _LIMIT).x


class Mixture:
    """The state of mean field. `total` and `difference` are padded by a pixel.

    `held` is (2, 1, height, width): how much of the other layer's weight each layer's gains.
    """

    def __init__(self, planes: Floats, marks: tuple[Mask, Mask]) -> None:
        planes = CONTRAST * planes
        self._prior = load_prior("pairwise")
        self._along, self._looks = along_edges(planes, *marks), by_looks(planes, *marks)
        self._marks = np.array(marks, np.float32)
        self.held = _FIRMNESS * smoothed(self._marks, 0.8)[::-1, None] ** 2
        self.total = np.pad(planes, [(0, 0), (1, 1), (1, 1)], "edge")
        self.difference = np.zeros_like(self.total)
        self._variance = np.full_like(self.total[0], _FIRST_VARIANCE)
        self.weights = self.expected_weights(_ALONG)

    def begin(self, valid: Floats, noise: float) -> None:
        """The rounds without corrections. The noise is taken out before the last."""
        for done in range(PLAIN_ROUNDS):
            weights = self.expected_weights(_ALONG / 2**done) if done else self.weights
            if done == PLAIN_ROUNDS - 1:
                self._denoise(weights, valid, noise)
            self._divide(weights, PLAIN_RIDGE)

    def correct(self, correction: Correction) -> None:
        """A round with a learned correction."""
        features = self.features()
        factors = [correction.factor(correction.hidden(features, layer)) for layer in (0, 1)]
        self._divide(self.expected_weights() * factors, correction.ridge)

    def expected_weights(self, along: float = 0.0) -> Floats:
        """Equation 5.6 for both layers, with squares averaged over neighbours and channels."""
        doubt = respond(LINKS**2, self._variance)
        lean = np.exp(along * self._along + _LOOKS * self._looks)
        mixtures = np.repeat(self._prior.mixtures[:1], len(LINKS), 0)
        weights = []
        for sign in (1, -1):
            layer = self.total / 2 + sign * self.difference
            squares = np.mean([respond(LINKS, plane) ** 2 for plane in layer], 0)
            squares = smoothed(squares, _POOLING) + doubt
            weights.append(expected_precisions(squares, mixtures, self._prior.precisions))
            weights[-1] *= lean**-sign
        return np.array(weights)

    def features(self) -> Features:
        near, far = (np.sqrt(smoothed(self._marks, width)) for width in (0.8, 3))
        signs = np.array([1, -1], np.float32)[:, None, None]
        hints = np.stack([near, 2 * far, signs * self._along / 2, signs * self._looks / 2], 1)
        return Features.of(self.total, self.difference, hints)

    def log_brightness(self) -> Floats:
        """Neither layer is below black, so the pull is strongest where the sum is dark."""
        return np.log(self.total.mean(0).clip(0, 2 * CONTRAST) + _DARK)

    def imbalance(self) -> np.float32:
        """τ: the layer with more of the contrast is expected to have more of the brightness."""
        half, difference = self.total.mean(0) / 2, self.difference.mean(0)
        ones, twos = (abs(respond(LINKS, half + d)).sum() for d in (difference, -difference))
        return np.float32((ones - twos) / (ones + twos + 1e-12))

    def _denoise(self, weights: Floats, valid: Floats, noise: float) -> None:
        precision = np.pad(valid, 1, "edge") / max(float(CONTRAST * noise), LEAST_NOISE) ** 2
        joint = weights.prod(0) / weights.sum(0)
        system = System(BlurOperator(NO_BLUR, precision.shape), precision, LINKS, joint, 1e-3)
        solutions = parallel_map(lambda y: system.solve(precision * y, y, TOLERANCE), self.total)
        self.total = np.array([solution.x for solution in solutions])

    def _divide(self, weights: Floats, law: Floats) -> None:
        self.weights = weights + self.held * weights[::-1]
        ridge = np.exp(law[0] + law[1] * self.log_brightness())
        system, pull = Division(self.weights, ridge), ridge * self.imbalance()

        def solve(channel: int) -> Floats:
            rhs = system.contest.apply(self.total[channel] / 2, pull)
            return system.solve(rhs, self.difference[channel])

        self.difference = np.array(parallel_map(solve, range(len(self.total))))
        self._variance = _SPREAD / system.diagonal
