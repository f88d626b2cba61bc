"""The default method: restore a picture with the trained cascade."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from unblur.cascade import stages
from unblur.cascade.data_step import (
    PHOTOGRAPH_BEND,
    DataStep,
    Problem,
    stabilise,
    unstabilise,
    white,
)
from unblur.cascade.model import Model, load
from unblur.cascade.patchwise import Patches, PatchStep, changes_slowly
from unblur.cascade.sky import Sky
from unblur.cascade.traits import describe
from unblur.cascade.varying import VaryingStep
from unblur.core.arrays import Floats
from unblur.core.encoding import to_light, to_srgb
from unblur.core.kernels import gaussian, transfer
from unblur.core.noise import CLIPPED_EXCESS, PHOTOGRAPH_CLIP, Noise
from unblur.core.observation import Blur, Observation, Restoration
from unblur.core.progress import Progress, portion, silent
from unblur.core.sensor import measure_noise
from unblur.core.threads import available, parallel_map

__all__ = ["measure_noise", "restore"]

_MARGIN = 2
_DOUBT = {"linear": 0.25, "srgb": 0.7}
_DOUBT_PER_ERROR = 1.2
_UNEXPLAINED, _MOST_UNEXPLAINED = 0.018, 0.004
_JPEG_STD = 2.2 / 255
_SKY_STD = 0.012
_SMALL = 400_000
# On held-out photographs these bring the error bars, for one and three channels, to about 90%.
_WIDENING, _GRAIN = {1: 1.03, 3: 0.9}, 0.0045
_REACH = 6
_STRONGEST_BEND = 100.0


class _Options(NamedTuple):
    model: Model
    noise: Noise
    strength: float
    doubt: float
    uncertainty: bool


class _Response(NamedTuple):
    """How pixel values become the cascade's light, and the noise once that is stabilised."""

    srgb: bool
    offset: float
    scale: float
    bend: float | None
    std: float

    def light(self, values: Floats) -> Floats:
        return ((to_light(values) if self.srgb else values) - self.offset) * self.scale

    def values(self, light: Floats) -> Floats:
        light = light / self.scale + self.offset
        return to_srgb(light) if self.srgb else light


def restore(
    observation: Observation,
    noise: Noise | None,
    *,
    model: str | os.PathLike[str] | None = None,
    strength: float = 1.0,
    uncertainty: bool = False,
    estimated: bool = False,
    progress: Progress = silent,
) -> Restoration:
    """Undo the blur and the noise; `noise=None` measures it.

    `model` is a file that `unblur train network` wrote. `strength` multiplies the noise level
    that the networks are told. `estimated` says that the kernel was found from the picture, so
    that it is not taken at its word.
    """
    noise = noise or measure_noise(observation)
    blurs, doubt = observation.blurs, _DOUBT[observation.encoding] * estimated
    joint = len(blurs) == 3 and all(_same(blurs[0], blur) for blur in blurs[1:])
    groups = [slice(0, 3)] if joint else [slice(c, c + 1) for c in range(len(blurs))]
    image = np.empty_like(observation.pixels)
    std = np.empty_like(image) if uncertainty else None
    for index, group in enumerate(groups):
        valid = None if observation.valid is None else observation.valid[group]
        part = Observation(observation.pixels[group], blurs[group], valid, observation.encoding)
        report = portion(progress, index / len(groups), (index + 1) / len(groups))
        trained = load(model, _is_blurred(part.blurs[0]))
        options = _Options(trained, noise, strength, doubt, uncertainty)
        results = parallel_map(partial(_view, part, options, report), _turns(part, noise))
        image[group] = sum(each for each, _ in results) / len(results)
        if std is not None:
            std[group] = results[-1][1]
    return Restoration(image, noise, std)


def _turns(observation: Observation, noise: Noise) -> tuple[bool, ...]:
    """A small blurred picture is also restored transposed; the mean of the two is better."""
    blur = observation.blurs[0]
    plain = blur.weights is None and blur.kernels.size > 1 and noise.sky is None
    small = noise.area * len(observation.pixels) <= _SMALL
    return (True, False) if plain and small else (False,)


def _view(
    observation: Observation,
    options: _Options,
    progress: Progress,
    turned: bool,
) -> tuple[Floats, Floats | None]:
    if not turned:
        with scipy.fft.set_workers(min(available(), len(observation.pixels))):
            return _restore_together(observation, options, progress)
    # One more row and column, marked as missing, also move the networks' cells by a pixel.
    valid = observation.valid
    valid = np.ones(observation.pixels.shape, bool) if valid is None else valid
    margins = ((0, 0), (1, 0), (1, 0))
    other = Observation(
        np.pad(observation.pixels.mT, margins, "edge"),
        (Blur(observation.blurs[0].kernels.mT),),
        np.pad(valid.mT, margins),
        observation.encoding,
    )
    image, _ = _restore_together(other, options._replace(uncertainty=False), silent)
    return image[:, 1:, 1:].mT, None


def _restore_together(
    observation: Observation,
    options: _Options,
    progress: Progress,
) -> tuple[Floats, Floats | None]:
    """The image and its standard deviation, for one channel or three with the same blur."""
    model, noise, strength, doubt, uncertainty = options
    channels = len(observation.pixels)
    widest = min(observation.blurs[0].kernels, key=lambda kernel: np.sum(kernel**2))
    blurred = _is_blurred(observation.blurs[0])
    if blurred and noise.sky is not None and noise.correlation:
        # Correlated noise looks like faint sources: take it as white, at its strongest frequency.
        peak = noise.std / float(np.linalg.norm(gaussian(noise.correlation)))
        noise = replace(noise, std=peak, correlation=0.0)
    response = _response(observation, noise, strength, blurred)
    traits = describe(
        widest,
        response.std,
        channels=channels,
        bend=response.bend or 0,
        photograph=response.srgb or (noise.compressed and not noise.correlation),
        correlation=0 if response.srgb else noise.correlation,
        doubt=max(doubt, min(_DOUBT_PER_ERROR * math.sqrt(noise.kernel_error), 1)) * blurred,
    )
    step_for, problem, inside = _pose(observation, noise, response, traits, blurred)
    sky = None
    if blurred and noise.sky is not None:
        sky = Sky(
            step_for(problem), (noise.sky - response.offset) * response.scale, response.std, widest
        )
        problem, points = sky.without_points()
    step = step_for(problem)
    count = len(model.weights["settings"])
    for index, last in enumerate(stages.run(step, model.weights, model.stage)):
        light = unstabilise(last.estimate, response.bend)
        progress((index + 1) / count)
    if sky:
        light = sky.settle(light + points)
    if blurred and noise.blown:
        light = _without_halos(step, light, response.std, max(widest.shape))
    if not blurred:
        # No pixel moves further than noise could have moved it.
        reach = _REACH * response.std * np.sqrt(1 + (response.bend or 0) * np.maximum(light, 0))
        light = light.clip(problem.lower - reach, problem.upper + reach)
    image = response.values(light[inside])
    if not uncertainty:
        return image, None
    estimate = last.estimate[inside]
    spread = last.unit.item() * np.exp(model.spread(last.features, channels)[inside])
    spread = _WIDENING[channels] * np.hypot(spread, min(_GRAIN, response.std / 2))
    above, below = (
        response.values(unstabilise(estimate + sign * spread, response.bend)) for sign in (1, -1)
    )
    return image, (above - below) / 2


def _response(observation: Observation, noise: Noise, strength: float, blurred: bool) -> _Response:
    factor = noise.shared if len(observation.pixels) == 3 else 1
    if observation.encoding == "srgb" and blurred:
        std = factor * noise.std
        if noise.compressed:
            # JPEG removes noise where it is measured, in flat areas, and adds its own at edges.
            std = math.hypot(0.7 * std, _JPEG_STD)
        bend = PHOTOGRAPH_BEND
        return _Response(True, 0.0, white(bend), bend, max(strength * std, 0.5 / 255))
    # What a wrong kernel leaves unexplained acts as more noise, unless the picture is mostly sky.
    unexplained = min(_UNEXPLAINED**2 * noise.kernel_error, _MOST_UNEXPLAINED**2)
    unexplained *= noise.sky is None
    # Stars set the units of a sky, but the networks only get the faint things between them.
    on_sky = blurred and noise.sky is not None
    if noise.growth and noise.growth.gain > 1.25 * unexplained:
        level, variance, gain = noise.growth
        variance += unexplained
        # Solve bend · white(bend) = gain / variance, so that the picture still spans about 0..1.
        bend = 2 * math.sqrt(1 + gain / variance) - 2
        if on_sky:
            bend = min(bend, gain / (math.sqrt(variance) * _SKY_STD))
        bend = min(max(bend, 2), _STRONGEST_BEND)
        variance = max(variance, gain / (bend * white(bend)))
        scale = gain / (variance * bend)
        std = strength * factor * scale * math.sqrt(variance)
        return _Response(False, level, scale, bend, max(std, 1e-3))
    # A change of scale brings the noise into the range that the networks know.
    least, most, boost = (1.5e-3, 0.12, 3) if blurred else (4e-3, 0.35, 1000)
    std = max(strength * factor * math.sqrt(noise.std**2 + unexplained), least / boost)
    least = _SKY_STD if on_sky else least
    scale = float(np.clip(std, least, most)) / std
    return _Response(False, 0.0, scale, None, std * scale)


def _pose(
    observation: Observation, noise: Noise, response: _Response, traits: Floats, blurred: bool
) -> tuple[Callable[[Problem], DataStep], Problem, tuple[int | slice, ...]]:
    """The kind of data step, the problem, and the picture's place in the problem's frame.

    The frame has room for the light that came from beyond the picture's edge.
    """
    pixels, blur = observation.pixels, observation.blurs[0]
    margins, frame = [(0, 0)], []
    for size, side in zip(pixels.shape[1:], blur.kernels.shape[1:], strict=True):
        before = side // 2 + _MARGIN
        # The networks work on cells of four pixels; every tile must see the same ones.
        before += -before % 4
        frame.append(4 * scipy.fft.next_fast_len(math.ceil((size + side + 2 * _MARGIN) / 4)))
        margins.append((before, frame[-1] - size - before))
    top, left = margins[1][0], margins[2][0]
    inside = np.s_[0, :, top : top + pixels.shape[1], left : left + pixels.shape[2]]

    light = response.light(pixels)
    if response.srgb:
        bright, dark = (pixels >= PHOTOGRAPH_CLIP) & (pixels <= 1), np.zeros(pixels.shape, bool)
    else:
        bright, dark = pixels == noise.ceiling, pixels == noise.floor
        if response.bend is None:
            excess = np.float32(CLIPPED_EXCESS * noise.std * response.scale)
            light = light + excess * bright - excess * dark
    missing = np.False_ if observation.valid is None else ~observation.valid

    def framed(planes: Floats, beyond: float) -> Floats:
        if blurred:
            return np.pad(planes, margins, constant_values=beyond)[None]
        return np.pad(planes, margins, "symmetric")[None]

    # In colour a second refill costs a sixth of the time and gains 0.03 dB.
    step: Callable[[Problem], DataStep] = partial(DataStep, refills=1 if len(pixels) == 3 else 2)
    if blur.weights is not None and changes_slowly(blur.kernels, blur.weights):
        patches = Patches.around(blur.weights, margins[1:], max(blur.kernels.shape[1:]))
        step, frame = partial(PatchStep, patches=patches), list(patches.shape)
    elif blur.weights is not None:
        shares = np.pad(blur.weights.astype(np.float32), margins, "edge")[:, None, None]
        step = partial(VaryingStep, shares=shares)
    filled = np.pad(stabilise(light, response.bend), margins, "edge" if blurred else "symmetric")
    problem = Problem(
        filled[None],
        framed(np.where(dark | missing, -np.inf, light), -np.inf),
        framed(np.where(bright | missing, np.inf, light), np.inf),
        np.stack([transfer(kernel, tuple(frame)) for kernel in blur.kernels])[:, None, None],
        response.bend,
        blurred and (response.srgb or noise.blown),
        traits[None],
    )
    return step, problem, inside


def _without_halos(step: DataStep, light: Floats, std: float, side: int) -> Floats:
    """Beside a lamp the data say little, so nothing there may be darker than all around it."""
    problem = step.problem
    seen = unstabilise(step.smooth(problem.filled, 1), problem.bend)
    darkest = ndimage.minimum_filter(seen, (1, 1, side, side), mode="wrap") - 2 * std
    ground = ndimage.maximum_filter(darkest, (1, 1, side, side), mode="wrap")
    hidden = (10 * step.gather(step.clipped.astype(np.float32)) - 0.1).clip(0, 1)
    # What falls far short is a ring, and goes back up to the ground that the lamp stands on.
    short = np.maximum(darkest - light, 0)
    return light + hidden * (short + np.minimum(short, ground - darkest))


def _is_blurred(blur: Blur) -> bool:
    _, rows, columns = blur.kernels.shape
    return bool(blur.kernels[:, rows // 2, columns // 2].min() < 1 - 1e-6)


def _same(first: Blur, second: Blur) -> bool:
    return first is second or all(
        np.array_equal(a, b)
        for a, b in zip(vars(first).values(), vars(second).values(), strict=True)
    )
