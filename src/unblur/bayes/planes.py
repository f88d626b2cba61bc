"""An observation as independent planes, each with its posterior, and their way back."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.bayes.posterior import LEAST_NOISE, Posterior
from unblur.bayes.prior import Prior
from unblur.core.arrays import Floats, Mask
from unblur.core.colour import OPPONENT
from unblur.core.convolution import BlurOperator
from unblur.core.encoding import to_light, to_srgb
from unblur.core.noise import Noise
from unblur.core.observation import Blur, Observation
from unblur.core.sensor import measure_noise

# In cycles a pixel: about where a sharp photograph's spectrum sinks into its noise.
_DECISIVE_FREQUENCY = 0.15
# No prior expects a lamp's edges, so pixels lit by one get this much more noise, or they ring.
_BLOWN_DOUBT = 0.2


class Planes:
    """The planes that an observation is restored as.

    Colour is restored as brightness and two colour differences, which are nearly independent where
    red, green and blue are not. That needs one blur and one mask for all three, and values that the
    blur acted on; otherwise each channel is a plane.

    Attributes
    ----------
    posteriors, levels : each plane's posterior and its noise level σ
    levels_known : whether the levels are to be held, or are only a start
    """

    def __init__(self, observation: Observation, noise: Noise | None, prior: Prior) -> None:
        self._noise = measure_noise(observation) if noise is None else noise
        pixels, blurs = observation.pixels, observation.blurs
        blurred = any(blur.kernels[0].size > 1 for blur in blurs)
        blown = blurred and self._noise.blown
        # The model can judge only white noise that stands well above the prior's own grain.
        grain = prior.grain * float(np.linalg.norm(blurs[0].kernels[0]))
        judged = not (self._noise.correlation or blown) and self._noise.std > 4 * grain
        self.levels_known = noise is not None or not judged
        self._shape = pixels.shape[1:]
        self._decoded = observation.encoding == "srgb" and blurred
        self._opponent = len(pixels) == 3 and not self._decoded and _alike(observation)

        variances = _relative_variances(pixels, self._noise)
        contrasts: list[Floats | float] = [1.0] * len(pixels)
        levels = np.full(len(pixels), self._noise.std)
        if not blurred:
            levels *= _white_equivalent(self._noise.correlation)
        clipped = (pixels >= self._noise.ceiling).astype(np.int8) - (pixels <= self._noise.floor)
        if self._decoded:
            # Noise and detail are even in the stored values, so in light both follow the curve.
            slopes = _slopes(_smoothed(pixels))
            pixels, variances, contrasts = to_light(pixels), variances * slopes**2, list(slopes)
        if blown:
            doubts = [_reach(*channel) for channel in zip(clipped > 0, blurs, strict=True)]
            variances += np.array(doubts) * (_BLOWN_DOUBT / max(self._noise.std, LEAST_NOISE)) ** 2
        if self._opponent:
            pixels = np.tensordot(OPPONENT, pixels, 1)
            variances[:] = variances.mean(0)
            contrasts = [math.sqrt(3) * share for share in (1, prior.chroma, prior.chroma)]
            shared = self._noise.shared
            levels *= np.sqrt([shared**2, *[max(3 - shared**2, 0.1) / 2] * 2])
            # One clipped channel bounds the brightness on the same side.
            clipped[0], clipped[1:] = np.sign(clipped.sum(0)), 0
        weights = 1 / variances if observation.valid is None else observation.valid / variances

        # Pixels at a scene's edge lie in few cliques, so a margin of unknown ones stands there.
        self._margins = [
            [max(prior.filters.shape[axis] - blur.kernels.shape[axis] // 2, 0) for axis in (1, 2)]
            for blur in blurs
        ]
        self.levels = [max(float(level), LEAST_NOISE) for level in levels]
        self.posteriors = [
            _with_margins(prior, *plane)
            for plane in zip(self._margins, pixels, weights, blurs, contrasts, clipped, strict=True)
        ]

    def picture(self, scenes: Sequence[Floats]) -> Floats:
        """One scene for each plane, as (channels, height, width) in the observation's values."""
        planes = self._frames(scenes)
        if self._opponent:
            return np.tensordot(OPPONENT.T, planes, 1)
        return to_srgb(planes) if self._decoded else planes

    def deviation(self, scenes: Sequence[Floats], variances: Sequence[Floats]) -> Floats:
        """The standard deviation of `picture(scenes)`, from the variances of the scenes."""
        spread = self._frames(variances)
        if self._opponent:
            return np.sqrt(np.tensordot(OPPONENT.T**2, spread, 1))
        if not self._decoded:
            return np.sqrt(spread)
        light, step = self._frames(scenes), np.sqrt(spread)
        return (to_srgb(light + step) - to_srgb(light - step)) / 2

    def noise(self, levels: Sequence[float]) -> Noise:
        """The observation's noise, given the level that each plane ended with."""
        if self.levels_known:
            return self._noise
        std, growth = math.sqrt(np.mean(np.square(levels))), self._noise.growth
        if growth:
            factor = (std / self._noise.std) ** 2
            growth = growth._replace(variance=factor * growth.variance, gain=factor * growth.gain)
        return replace(self._noise, std=std, growth=growth)

    def _frames(self, scenes: Sequence[Floats]) -> Floats:
        height, width = self._shape
        planes = zip(self.posteriors, self._margins, scenes, strict=True)
        return np.stack(
            [
                posterior.blur.crop(scene)[top : top + height, left : left + width]
                for posterior, (top, left), scene in planes
            ]
        )


def _with_margins(
    prior: Prior,
    margins: Sequence[int],
    frame: Floats,
    weights: Floats,
    blur: Blur,
    contrast: Floats | float,
    clipped: NDArray[np.int8],
) -> Posterior:
    around = [(margin, margin) for margin in margins]
    if blur.weights is not None:
        blur = replace(blur, weights=np.pad(blur.weights, [(0, 0), *around], "edge"))
    return Posterior(
        np.pad(frame, around, "edge"),
        np.pad(weights, around),
        blur,
        prior,
        np.pad(contrast, around, "edge") if np.ndim(contrast) else contrast,
        np.pad(clipped, around) if clipped.any() else None,
    )


def _alike(observation: Observation) -> bool:
    """Whether all channels have the same blur and miss the same pixels."""
    first, valid = observation.blurs[0], observation.valid
    return (valid is None or bool((valid == valid[0]).all())) and all(
        np.array_equal(blur.kernels, first.kernels)
        and np.array_equal(np.asarray(blur.weights), np.asarray(first.weights))
        for blur in observation.blurs
    )


def _relative_variances(pixels: Floats, noise: Noise) -> Floats:
    """Each pixel's noise variance over the picture's mean one."""
    if noise.growth is None:
        return np.ones_like(pixels)
    level, variance, gain = noise.growth
    # A pixel's own value would give most weight to those that noise has made darkest.
    return (variance + gain * np.maximum(_smoothed(pixels) - level, 0)) / noise.std**2


def _reach(chosen: Mask, blur: Blur) -> Floats:
    """The share of each pixel's light that comes from where the chosen pixels get theirs."""
    operator = BlurOperator(blur, chosen.shape)
    return np.maximum(operator.forward(operator.adjoint(chosen.astype(np.float32))), 0)


def _white_equivalent(correlation: float) -> float:
    """The level of the white noise that hides as much detail as smoothed noise of level 1."""
    exponent = (2 * math.pi * correlation * _DECISIVE_FREQUENCY) ** 2
    return math.sqrt(max(4 * math.pi * correlation**2 * math.exp(-exponent), 1))


def _smoothed(pixels: Floats) -> Floats:
    return np.asarray(ndimage.gaussian_filter(pixels, (0, 1, 1), mode="nearest"))


def _slopes(values: Floats) -> Floats:
    """How fast light grows with the stored value."""
    return (to_light(values + 0.01) - to_light(values - 0.01)) / 0.02
