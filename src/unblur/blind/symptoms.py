"""What gives a wrong kernel away: its own shape, and the picture that removing it leaves."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unblur.blind.level import Level
from unblur.blind.scene import View
from unblur.blind.sketches import cartoon
from unblur.blind.spectra import power, slopes, squared
from unblur.blind.support import area, unevenness, widths
from unblur.core.arrays import Floats


class Symptoms(NamedTuple):
    """Measures of one kernel on one view; the first five are logarithms."""

    haze: float
    """How far the kernel is from equal taps. Clouds and mist lend it their own softness."""
    thickness: float
    """Its area over its length. A shake is a thin path."""
    echo: float
    """How much the restored edges repeat, with the opposite sign, within the kernel's reach."""
    ringing: float
    """How far deconvolution digs below the darkest light, over all that it changes."""
    softness: float
    """The width of the restored edges over that of the blurred ones."""
    roundness: float
    """The kernel's width over its length."""
    direction: float
    """Its lead in nats a pixel over itself turned by 180°, which has the same spectrum."""

    @classmethod
    def of(cls, view: View, seen: Floats, kernel: Floats, direction: float) -> Symptoms:
        """`seen` is the kernel as it acts in the view, or one for each tile."""
        level = Level(view, seen)
        level.refill(cartoon(level, seen).predicted)
        sharp = cartoon(level, seen).sharp
        echo = _echo(level, sharp, seen)
        sharp, blurred, calm = (each[level.inside] for each in (sharp, level.filled, level.known))
        # Around clipped lights this deconvolution rings whatever the kernel.
        clear = ndimage.minimum_filter(view.trusted, 2 * max(seen.shape[-2:]), axes=(1, 2))
        calm = calm * clear if clear.mean() > 0.5 else calm
        below = np.maximum(np.percentile(blurred, 0.1) - sharp, 0)
        ringing = np.linalg.norm(below * calm) / (np.linalg.norm((sharp - blurred) * calm) + 1e-9)
        softness = _evenness(sharp, calm) / _evenness(blurred, calm)
        short, long = np.add(widths(kernel), 0.3)
        sizes = unevenness(kernel), area(kernel) / long, echo + 1e-3, ringing + 0.02, softness
        return cls._make([*map(math.log, sizes), short / long, direction])


def _echo(level: Level, sharp: Floats, kernel: Floats) -> float:
    steps = slopes(sharp) * level.known
    # The square root keeps a few strong edges from speaking for all.
    spectrum = level.frame.spectrum(np.sign(steps) * np.sqrt(np.abs(steps)))
    lags = [side + 2 for side in kernel.shape[-2:]]
    correlation = level.frame.window(power(spectrum).sum((0, 1)), lags)
    return float(np.sum(np.minimum(correlation / (correlation.max() + 1e-9), 0) ** 2))


def _evenness(tiles: Floats, known: Floats) -> float:
    """The slopes' L1 norm over their L2 norm, which falls as edges get narrower."""
    energy = squared(slopes(ndimage.gaussian_filter(tiles, 1, axes=(1, 2)))) * known
    energy = energy[:, :-1, :-1]
    return float((np.sqrt(energy).sum() + 1e-9) / (np.sqrt(energy.sum()) + 1e-9))
