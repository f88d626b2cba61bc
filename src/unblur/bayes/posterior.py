"""One plane's posterior, which is Gaussian once the hidden scales and the noise are given."""

import numpy as np
from numpy.typing import NDArray

from unblur.bayes.experts import drawn_precisions, expected_precisions
from unblur.bayes.prior import Prior
from unblur.core.arrays import Floats
from unblur.core.convolution import BlurOperator
from unblur.core.filters import respond
from unblur.core.observation import Blur
from unblur.core.solver import System

LEAST_NOISE = 1e-4
"""In working units. Below it, float32 rounding would be a noticeable part of the noise."""


class Posterior:
    """p(x | y) for y = K x + noise, where pixel p's noise has the variance σ² / weights[p].

    A weight of zero marks a pixel as missing. The prior describes x / contrast, with one contrast
    or one for each pixel of the frame. `clipped` is 1 or −1 where the true y may be higher or
    lower than the frame says, else 0.
    """

    def __init__(
        self,
        frame: Floats,
        weights: Floats,
        blur: Blur,
        prior: Prior,
        contrast: Floats | float = 1.0,
        clipped: NDArray[np.int8] | None = None,
    ) -> None:
        self.frame = np.ascontiguousarray(frame, np.float32)
        self.blur = BlurOperator(blur, frame.shape)
        self.prior = prior
        self._clipped = clipped
        self._all_weights = np.ascontiguousarray(weights, np.float32)
        # A clipped pixel shows no noise, so it has no say in the noise level.
        self.noisy = (weights > 0) if clipped is None else (weights > 0) & (clipped == 0)
        self._reweigh(self._all_weights * self.noisy)
        self.contrast = np.asarray(contrast, np.float32)
        self._gain = self.contrast**-2
        if self.contrast.ndim:
            self.contrast = self.blur.extend(self.contrast)
            mean = np.full((1, *prior.filters.shape[1:]), 1 / prior.filters[0].size, np.float32)
            self._gain = respond(mean, self.contrast) ** -2

    def first_guess(self) -> Floats:
        return self.blur.extend(self.frame)

    def release_clipped(self, scene: Floats) -> None:
        """Count only the clipped pixels that `scene` falls short of: they are just a bound."""
        if self._clipped is not None:
            explained = self._clipped * (self.blur.forward(scene) - self.frame) > 0
            self._reweigh(self._all_weights * ~explained)

    def expected_weights(self, scene: Floats, variance: Floats) -> Floats:
        """The mean clique weights W if pixels vary independently about `scene` (equation 5.6)."""
        prior = self.prior
        squares = self._squares(scene)
        squares += respond(prior.filters**2, variance)
        squares *= self._gain
        weights = expected_precisions(squares, prior.mixtures, prior.precisions)
        return np.multiply(weights, self._gain, out=weights)

    def drawn_weights(self, scene: Floats, rng: np.random.Generator) -> Floats:
        """Clique weights W drawn from their distribution given the scene (equation 4.20)."""
        prior = self.prior
        squares = self._squares(scene)
        squares *= self._gain
        uniforms = rng.random(squares.shape, np.float32)
        weights = drawn_precisions(squares, prior.mixtures, prior.precisions, uniforms)
        return np.multiply(weights, self._gain, out=weights)

    def misfit(self, scene: Floats) -> float:
        """The weighted sum of squares of y − K x over the `noisy` pixels."""
        residual = self.frame - self.blur.forward(scene)
        return float(np.sum(self.noisy * self.weights * residual**2, dtype=np.float64))

    def gaussian(self, clique_weights: Floats, noise: float) -> tuple[System, Floats]:
        """The precision A and the right side b of N(A⁻¹b, A⁻¹) (equations 4.23 and 5.9)."""
        precision = np.float32(noise**-2)
        filters, ridge = self.prior.filters, self.prior.ridge
        system = System(self.blur, precision * self.weights, filters, clique_weights, ridge)
        return system, precision * self._back_projection

    def _squares(self, scene: Floats) -> Floats:
        responses = respond(self.prior.filters, scene)
        return np.square(responses, out=responses)

    def _reweigh(self, weights: Floats) -> None:
        self.weights = weights
        self._back_projection = self.blur.adjoint(weights * self.frame)
