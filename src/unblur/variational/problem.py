"""From a picture and a user's options to one Markov random field for each plane.

Red, green and blue are first turned into brightness and two colour differences. The turn is
orthonormal, so white noise stays white, and it leaves nearly all detail in the first plane: the
other two can be smoothed much harder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from unblur.core import threads
from unblur.core.arrays import Floats, Mask
from unblur.core.checks import (
    MAX_PIXELS,
    Layout,
    as_numbers,
    check_choice,
    check_number,
    float_type,
    has_alpha,
)
from unblur.core.colour import OPPONENT_64
from unblur.core.missing import fill_missing
from unblur.core.noise import estimate_std
from unblur.core.progress import Progress, portions, silent
from unblur.variational.elements import DISCRETIZATIONS, Discretization
from unblur.variational.field import Field, Model, Penalty, has_segments
from unblur.variational.solvers import TOLERANCE, Solution, minimize
from unblur.variational.weights import default_epsilon, fitted_weight, measure_detail


def basis(channels: int) -> Floats:
    """The orthonormal matrix that takes channels to planes."""
    return OPPONENT_64 if channels == 3 else np.eye(channels)


def turn(matrix: Floats, channels: Floats) -> Floats:
    """`matrix` applied to each pixel of (..., channels, height, width)."""
    if len(matrix) != 3:
        return channels
    return np.einsum("pc,...cyx->...pyx", matrix, channels)


class Planes(NamedTuple):
    """A picture in its basis, and which values are real rather than filled in."""

    values: Floats
    valid: Mask

    @classmethod
    def of(cls, channels: Floats, valid: Mask | None) -> Planes:
        if valid is None:
            valid = np.ones(channels.shape, bool)
        elif len(channels) == 3:
            valid = np.broadcast_to(valid.all(axis=0), valid.shape)
        return cls(turn(basis(len(channels)), np.asarray(channels, np.float64)), valid)


def plane_noises(patches: Sequence[Planes], noise: float | None) -> list[float]:
    """Each plane's noise: measured, or else a share of the channels' `noise`."""
    count = len(patches[0].values)
    if noise is None:
        stacks = (zip(*(patch[part] for patch in patches), strict=True) for part in range(2))
        return [
            float(estimate_std(np.stack(values), np.stack(valid)))
            for values, valid in zip(*stacks, strict=True)
        ]
    if count == 3 and all(_is_grey(patch.values) for patch in patches):
        # Three copies of one channel put all of their noise into the brightness.
        return [noise * 3**0.5, 0.0, 0.0]
    return [noise] * count


def _is_grey(planes: Floats) -> bool:
    return bool(np.abs(planes[1:]).max() <= 1e-12 * np.abs(planes[0]).max())


def plane_weights(model: Model, patches: Sequence[Planes], noises: Sequence[float]) -> list[float]:
    """Each plane's weight by the fitted rule."""
    weights = []
    for n, noise in enumerate(noises):
        values, valids = [p.values[n] for p in patches], [p.valid[n] for p in patches]
        weights.append(fitted_weight(model, noise, measure_detail(values, valids, noise)))
    return weights


def overall(noises: Sequence[float]) -> float:
    """The channels' noise, from that of the planes."""
    return float(np.sqrt(np.mean(np.square(noises))))


def fields_of(
    planes: Floats, model: Model, weights: Sequence[float], epsilon: float | None = None
) -> list[Field]:
    return [
        Field.of(plane, model, w, default_epsilon(model, w) if epsilon is None else epsilon)
        for plane, w in zip(planes, weights, strict=True)
    ]


def solve(
    fields: Sequence[Field], model: Model, tolerance: float = TOLERANCE, progress: Progress = silent
) -> list[Solution]:
    """Minimize every field, side by side."""
    reports = portions(progress, len(fields))

    def one(n: int) -> Solution:
        solution = minimize(fields[n], model, tolerance, reports[n])
        reports[n](1.0)
        return solution

    return threads.parallel_map(one, range(len(fields)))


def choose_model(discretization: Discretization, penalty: Penalty, isotropic: bool | None) -> Model:
    check_choice("discretization", discretization, DISCRETIZATIONS)
    check_choice("penalty", penalty, get_args(Penalty))
    if isotropic not in (None, True, False):
        raise ValueError(f"isotropic must be True, False or None, not {isotropic!r}")
    if isotropic and has_segments(discretization):
        raise ValueError(
            f"isotropic penalties have no closed form on {discretization} elements; "
            "leave isotropic out, or use discretization='linear'"
        )
    if isotropic is None:
        isotropic = not has_segments(discretization)
    return Model(discretization, penalty, bool(isotropic))


@dataclass(frozen=True)
class Problem:
    """A user's checked picture as fields. An alpha channel is set aside and has none."""

    model: Model
    fields: list[Field]
    noises: list[float] | None
    layout: Layout
    dtype: np.dtype[Any]
    alpha: Floats

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        model: Model,
        weight: float | None,
        noise: float | None,
        epsilon: float | None,
        channel_axis: int | None,
        *,
        needs_noise: bool = False,
    ) -> Problem:
        _check_numbers(model, weight, noise, epsilon)
        pixels = as_numbers(image)
        layout = Layout.of(pixels.shape, channel_axis)
        if pixels.size > MAX_PIXELS * len(layout.planes(pixels)):
            raise ValueError(f"an image of shape {pixels.shape} has over {MAX_PIXELS:,} pixels")
        channels = layout.planes(pixels).astype(np.float64)
        kept = len(channels) - has_alpha(channels, layout)
        channels, alpha = channels[:kept], channels[kept:]
        if np.ma.isMaskedArray(image):
            channels[layout.planes(np.ma.getmaskarray(image))[:kept]] = np.nan
        if not np.isfinite(channels).any():
            raise ValueError("every pixel of the image is missing")
        planes = Planes.of(*fill_missing(channels))
        noises = None
        if weight is None or noise is not None or needs_noise:
            noises = plane_noises([planes], noise)
        if weight is None and noises is not None:
            weights = plane_weights(model, [planes], noises)
        else:
            weights = [weight or 0.0] * kept
        fields = fields_of(planes.values, model, weights, epsilon)
        return cls(model, fields, noises, layout, float_type(pixels.dtype), alpha)

    @property
    def basis(self) -> Floats:
        return basis(len(self.fields))

    def planes(self, image: Floats) -> Floats:
        """Another picture of the same shape, as float64 planes."""
        channels = self.layout.planes(image)[: len(self.fields)]
        return np.ascontiguousarray(turn(self.basis, channels), np.float64)

    def channels(self, planes: Sequence[Floats]) -> Floats:
        return turn(self.basis.T, np.stack(planes, axis=-3))

    def picture(self, channels: Floats, alpha: Floats | float) -> Floats:
        """(..., channels, height, width) with `alpha` put back, in the user's axes."""
        beside = np.broadcast_to(alpha, channels.shape[:-3] + self.alpha.shape)
        return self.layout.picture(np.concatenate([channels, beside], axis=-3))


def _check_numbers(
    model: Model, weight: float | None, noise: float | None, epsilon: float | None
) -> None:
    for name, value in (("weight", weight), ("noise", noise), ("epsilon", epsilon)):
        if value is not None:
            check_number(name, value)
    if epsilon == 0 and default_epsilon(model, 1.0) > 0:
        raise ValueError(f"epsilon must be above zero for the model '{model.name}'")
