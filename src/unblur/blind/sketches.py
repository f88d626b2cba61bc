"""Image steps: each sketches the sharp picture that a kernel implies."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unblur.blind.level import Level
from unblur.blind.spectra import power, slopes, slopes_adjoint, squared
from unblur.blind.tune import P
from unblur.core.arrays import Floats
from unblur.core.noise import Noise
from unblur.core.observation import Blur, Observation


class Sketch(NamedTuple):
    """The sharp picture, that picture blurred again, and the squared slope of a salient edge."""

    sharp: Floats
    predicted: Floats
    threshold: float


ImageStep = Callable[[Level, Floats], Sketch]


def strong(steps: Floats, threshold: float) -> Floats:
    """The slopes whose square exceeds `threshold`, with a smooth transition."""
    fourth = squared(steps) ** 2
    return steps * (fourth / (fourth + threshold**2))


def cartoon(level: Level, kernel: Floats, price: float | None = None) -> Sketch:
    """Flat regions: the least misfit plus `price` for each pixel on an edge.

    Edges come out as steps even where the kernel is too small to have made them so, and that gap
    between cartoon and picture is what moves the kernel. By default a kernel that is still small
    gets only the boldest edges. The method is half-quadratic splitting.
    """
    frame = level.frame
    price = (price or P["p0"] + P["p1"] * math.sqrt(np.sum(kernel**2))) + P["pn"] * level.noise**2
    transfer = frame.transfer(kernel)
    fitted, passed = transfer.conj() * frame.spectrum(level.filled), power(transfer)
    sharp = frame.planes(fitted * (1 / (passed + P["wi"] * frame.roughness)))
    for coupling in np.geomspace(P["c0"], P["c1"], P["nc"]).tolist():
        pull = frame.spectrum(coupling * slopes_adjoint(strong(slopes(sharp), price / coupling)))
        spectrum = (fitted + pull) * (1 / (passed + coupling * frame.roughness))
        sharp = frame.planes(spectrum)
    return Sketch(sharp, frame.planes(transfer * spectrum), P["sal"] * price)


def restored(level: Level, kernel: Floats) -> Sketch:
    """The restoring network's picture, told of more noise than there is."""
    from unblur.cascade import network

    low, high = np.percentile(level.filled[level.inside], [0.1, 99.9]).tolist()
    span = high - low
    noise = Noise(math.hypot(P["ns"] * level.noise, P["nf"]) / span)
    tiles = [
        network.restore(
            Observation((tile[None] - low) / span, (Blur.uniform(kernel),)), noise, estimated=bool(P["est"])
        ).image[0]
        for tile in level.filled
    ]
    sharp = low + span * np.stack(tiles)
    frame = level.frame
    return Sketch(sharp, frame.planes(frame.transfer(kernel) * frame.spectrum(sharp)), P["nsal"])
