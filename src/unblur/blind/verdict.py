"""Whether removing a kernel would do good. The limits were set on training photographs."""

import math

import numpy as np
from scipy import fft, ndimage

from unblur.blind.evidence import Evidence
from unblur.blind.level import Level
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import cartoon
from unblur.blind.spectra import slopes, squared
from unblur.blind.support import NO_KERNEL, area, connected_share, rescale, unevenness, widths
from unblur.core.arrays import Floats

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


def is_featureless(scene: Scene) -> bool:
    """Whether the scene, reduced until noise has mostly averaged out, still shows only noise."""
    view = scene.whole(min(max(48 / min(scene.shape), 0.1), 0.5))
    steps = slopes(view.light[0])[:, :-1, :-1]
    return float(np.sqrt(np.mean(steps**2))) <= 1.6 * view.noise + 1e-6


def objection(scene: Scene, kernel: Floats) -> str | None:
    """The reason not to remove this kernel from the scene, if there is one."""
    # Even sharp photographs give a small soft dot, or a spike with a faint streak.
    if kernel.max() >= _SHARP_PEAK:
        return SHARP
    if connected_share(kernel) < 0.4:
        return UNEXPLAINED
    # Clouds and mist lend the kernel their own softness, as a wide haze around the true path.
    if unevenness(kernel) > 2.15 and area(kernel) > 32 * widths(kernel)[1]:
        return UNEXPLAINED
    # The whole frame is heard if the blur stays plain to see when the picture is reduced to fit.
    scale = min(max(3 / widths(kernel)[1], math.sqrt(_PIXELS / 4 / math.prod(scene.shape))), 1)
    return harm(scene.sample(scale, 256, _PIXELS), rescale(kernel, scale))


def harm(view: View, kernel: Floats) -> str | None:
    """The damage that removing a kernel, or one for each tile, would do to a view; if any."""
    evidence = Evidence(view, max(32, *kernel.shape[-2:]))
    surprise = evidence.surprise(kernel)
    gains = evidence.surprise(NO_KERNEL) - surprise
    helped = evidence.mean(np.maximum(gains, 0))
    # Around a clipped light even the true kernel fits badly, so harm there counts for less.
    harmed = evidence.mean(np.maximum(-gains, 0) * np.where(evidence.whole, 1, 0.35))
    if helped < 0.04:
        return UNEXPLAINED
    if harmed > min(max(0.025, helped / 10), helped / 2):
        return PARTLY_SHARP
    # Print comes out darker than any blurred pixel with no ringing at all. Its strokes bear out
    # the kernel's very shape, not just its spectrum, and that overrules the suspicion.
    if (
        _rings(view, kernel)
        and evidence.mean(evidence.surprise(_phaseless(kernel)) - surprise) < 0.07
    ):
        return UNEXPLAINED
    return None


def _rings(view: View, kernel: Floats) -> bool:
    """Whether deconvolution digs below the darkest light, beyond what sharper edges excuse."""
    level = Level(view, kernel)
    level.refill(cartoon(level, kernel).predicted)
    sharp = cartoon(level, kernel).sharp[level.inside]
    blurred, known = level.filled[level.inside], level.known[level.inside]
    below = np.maximum(np.percentile(blurred, 0.1) - sharp, 0)

    def depth(where: Floats) -> float:
        change = np.linalg.norm((sharp - blurred) * where)
        return float(np.linalg.norm(below * where) / (change + 1e-9))

    # Around clipped lights this deconvolution rings whatever the kernel, so more is allowed there.
    clear = ndimage.minimum_filter(view.trusted, 2 * max(kernel.shape[-2:]), axes=(1, 2))
    calm = known * clear if clear.mean() > 0.5 else known
    crisper = _evenness(sharp, calm) < 0.91 * _evenness(blurred, calm)
    return depth(calm) > (0.3 if crisper else 0.15) or depth(known) > 0.5


def _evenness(tiles: Floats, known: Floats) -> float:
    """The slopes' L1 norm over their L2 norm, which falls as edges get narrower."""
    energy = squared(slopes(ndimage.gaussian_filter(tiles, 1, axes=(1, 2)))) * known
    energy = energy[:, :-1, :-1]
    return float(np.sqrt(energy).sum() / (np.sqrt(energy.sum()) + 1e-9))


def _phaseless(kernel: Floats) -> Floats:
    padded = [side + 2 * (side // 2) for side in kernel.shape[-2:]]
    return fft.fftshift(fft.irfft2(np.abs(fft.rfft2(kernel, padded)), padded), (-2, -1))
