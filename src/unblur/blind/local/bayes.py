"""A free-form kernel and the pixels that it explains, by variational Bayes (appendix B).

The posterior over the sharp slopes, their mixture components, the labels and the kernel is
approximated by a product of one factor for each unknown. The other label is "sharp".
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from unblur.blind.local import potts
from unblur.blind.local.picture import bicubic
from unblur.blind.refit import nearest_non_negative
from unblur.blind.spectra import Frame, power, slopes
from unblur.blind.support import enlarge, prune, rescale, trim
from unblur.core.arrays import Floats, Mask
from unblur.core.convolution import BlurOperator
from unblur.core.observation import Blur
from unblur.core.solver import conjugate_gradients

_RATIO = 0.71
_ROUNDS, _ITERATIONS = 8, 6
_CONTRAST = 0.02  # the slopes are scaled to this root mean square, whatever the region's own
_LEAST_STD = 0.015
_STRIDE = 1.5
_BOND = 0.5


class Mixture(NamedTuple):
    """The prior on a slope: Σ shares · N(0, 1 / precisions)."""

    shares: Floats
    precisions: Floats

    def responsibilities(self, squares: Floats) -> Floats:
        """Equation B.6: each component's probability, along a new first axis."""
        shares, precisions = (part.reshape(-1, *[1] * squares.ndim) for part in self)
        return softmax(np.log(shares * np.sqrt(precisions)) - precisions / 2 * squares, 0)

    def precision(self, squares: Floats) -> Floats:
        """The expected precision of slopes with these expected squares."""
        grid = np.geomspace(1e-8, 4, 512, dtype=np.float32)
        table = self.precisions @ self.responsibilities(grid)
        places = np.log(np.maximum(squares, grid[0]) / grid[0]) / np.log(grid[1] / grid[0])
        return table.take(np.rint(places).astype(int), mode="clip")


class Posterior:
    """The factors at one scale. `share` is each pixel's probability of being blurred.

    `observed` holds slopes, (2, height, width), with noise of this `variance`. `odds` are the
    prior log odds of being blurred, and pixels that are not `known` count for neither label.
    """

    def __init__(
        self, observed: Floats, known: Floats, odds: Floats, variance: float, kernel: Floats
    ) -> None:
        self._observed, self._known, self._odds = observed, known, odds
        self._variance = np.float32(variance)
        self._bonds = potts.bonds_of(np.zeros_like(observed), _BOND)
        self.share = expit(odds)
        self._adopt(kernel, np.zeros_like(kernel))
        self.means = np.array([self._blur.extend(plane * known) for plane in observed])
        self.variances = np.full_like(self.means, _CONTRAST**2 / 4)

    def update_slopes(self, mixture: Mixture, iterations: int) -> None:
        """Equations B.6 to B.9."""
        blur, weights = self._blur, self.share * self._known / self._variance
        direct = np.zeros(blur.scene_shape, np.float32)
        blur.crop(direct)[:] = (1 - self.share) * self._known / self._variance
        own = direct + self._doubt.adjoint(weights)
        diagonal = blur.normal_diagonal(weights)
        for mean, variance, seen in zip(self.means, self.variances, self._observed, strict=True):
            firm = own + mixture.precision(mean**2 + variance)
            variance[:] = 1 / (firm + diagonal)
            mean[:] = conjugate_gradients(
                lambda x, firm=firm: firm * x + blur.adjoint(weights * blur.forward(x)),  # type: ignore[misc]
                variance.__mul__,
                blur.adjoint(weights * seen) + direct * blur.extend(seen),
                mean,
                0.01,
                iterations,
            ).x

    def update_labels(self) -> None:
        """Equations B.1 and B.2."""
        misfits = self.misfits() * self._known / (2 * self._variance)
        evidence = np.array([-misfits[0], self._odds - misfits[1]])
        self.share = potts.sweep(np.array([1 - self.share, self.share]), evidence, self._bonds)[1]

    def misfits(self) -> Floats:
        """Each pixel's expected squared error if it is sharp, and if it is blurred."""
        blur, spread = self._blur, self.variances.sum(0)
        squared = BlurOperator(Blur.uniform(self.kernel**2), blur.frame_shape)
        sharp = blur.crop(spread)
        blurred = squared.forward(spread) + self._doubt.forward(spread + np.sum(self.means**2, 0))
        for mean, seen in zip(self.means, self._observed, strict=True):
            sharp = sharp + (seen - blur.crop(mean)) ** 2
            blurred = blurred + (seen - blur.forward(mean)) ** 2
        return np.array([sharp, blurred])

    def update_kernel(self, faint: float) -> None:
        """Equations B.3 to B.5. A Toeplitz matrix sets the step; the fixed point is exact."""
        blur, weights, shape = self._blur, self.share * self._known, self.kernel.shape
        frame = Frame(np.add(blur.scene_shape, shape) - 1)
        errors = np.zeros_like(self.means)
        for error, mean, seen in zip(errors, self.means, self._observed, strict=True):
            blur.crop(error)[:] = weights * (seen - blur.forward(mean))
        correlation = (frame.spectrum(self.means).conj() * frame.spectrum(errors)).sum(0)
        reached = blur.adjoint(weights).clip(0, 1)
        energy = power(frame.spectrum(self.means * np.sqrt(reached))).sum(0)
        overlap = frame.window(energy, [2 * side - 1 for side in shape])
        spread = float(np.vdot(reached, self.variances.sum(0)))
        unit = float(overlap.max()) + 1e-12
        pull = frame.window(correlation, shape) / unit
        fitted = nearest_non_negative(self.kernel, pull, overlap / unit, spread / unit)
        fitted = np.maximum(self.kernel + _STRIDE * (fitted - self.kernel), 0)
        if fitted.any():
            self._adopt(prune(fitted, faint), (fitted > 0) * (self._variance / (unit + spread)))

    def _adopt(self, kernel: Floats, variances: Floats) -> None:
        self.kernel = kernel.astype(np.float32)
        self._blur = BlurOperator(Blur.uniform(kernel), self.share.shape)
        self._doubt = BlurOperator(Blur.uniform(variances), self.share.shape)


def fit_kernel(
    plane: Floats,
    known: Mask,
    odds: Floats,
    std: float,
    seed: Floats,
    reach: int,
    mixture: Mixture,
    levels: int,
) -> Floats:
    """The kernel's posterior mean after `levels` scales, from coarse to fine, from a `seed`."""
    kernel, zoom = rescale(seed, _RATIO ** (levels - 1)), 1.0
    for level in reversed(range(levels)):
        scale = _RATIO**level
        small, trusted, prior = bicubic(np.array([plane, known, odds], np.float32), scale)
        trusted = (trusted > 0.7).astype(np.float32)
        trusted[-1] = trusted[:, -1] = 0
        observed, weights = slopes(small), trusted * expit(prior)
        energy = np.vdot(np.mean(observed**2, 0), weights) / (weights.sum() + 1e-6)
        gain = _CONTRAST / math.sqrt(energy + 1e-12)
        variance = 2 * (gain * scale * std) ** 2 + _LEAST_STD**2
        start = enlarge(kernel, zoom, math.ceil(scale * reach)) if zoom > 1 else np.pad(kernel, 2)
        posterior = Posterior(gain * observed, trusted, prior, variance, start)
        for _ in range(2):
            posterior.update_slopes(mixture, 8)
        for done in range(_ROUNDS):
            posterior.update_slopes(mixture, _ITERATIONS)
            if done % 2:
                posterior.update_labels()
            posterior.update_kernel(0.1 if level else 0.05)
        kernel, zoom = posterior.kernel, 1 / _RATIO
    return centred(kernel, reach)


def centred(kernel: Floats, reach: int) -> Floats:
    """With its centroid at its centre: a shift would move the region against its surroundings."""
    kernel = np.pad(trim(kernel, reach), 2)
    shift = np.array(kernel.shape) // 2 - ndimage.center_of_mass(kernel)
    return trim(prune(np.maximum(ndimage.shift(kernel, shift), 0), 0.05), reach)
