"""The kernel step, and its interleaving with an image step."""

import numpy as np
from scipy import ndimage

from unblur.blind.level import Level
from unblur.blind.sketches import ImageStep, Sketch, cartoon
from unblur.blind.spectra import Frame, power, slopes, squared
from unblur.blind.support import prune
from unblur.blind.tune import P
from unblur.core.arrays import Floats

_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], np.float32)


def interleave(level: Level, kernel: Floats, image_step: ImageStep, rounds: int) -> Floats:
    """Sketch the sharp picture and refit the kernel to it, `rounds` times."""
    for _ in range(rounds):
        sketch = image_step(level, kernel)
        level.refill(sketch.predicted)
        kernel = refit(level, kernel, sketch, "" if image_step is cartoon else "n")
    return kernel


def refit(level: Level, kernel: Floats, sketch: Sketch, n: str) -> Floats:
    """The non-negative kernel that best turns the sketch's salient edges into the observed ones."""
    frame = level.frame
    rows, columns = kernel.shape
    steps = slopes(sketch.sharp)
    chosen = (squared(steps) > sketch.threshold) * level.known
    if not chosen.any():
        return kernel
    salient = steps * chosen
    unexplained = level.observed - slopes(sketch.predicted)
    weight = _reliability(level, squared(unexplained), chosen, max(kernel.shape), P[n + "rob"])
    # Most of what the weak slopes explain is put back: they would only hold the old kernel in place.
    weak = frame.planes(frame.transfer(kernel) * frame.spectrum(steps - salient))
    misfit = (unexplained + (1 - P[n + "res"]) * weak) * weight
    pull = (frame.spectrum(salient).conj() * frame.spectrum(misfit)).sum((0, 1))
    energy = power(frame.spectrum(salient * np.sqrt(weight))).sum((0, 1))
    pull, overlap = frame.window(pull, kernel.shape), frame.window(energy, (2 * rows - 1, 2 * columns - 1))
    evidence = overlap[rows - 1, columns - 1] + 1e-6
    peak = kernel.max()
    sparsity = P[n + "l1"] * peak / (1 + 10 * kernel / peak)
    fitted = nearest_non_negative(kernel, pull / evidence - sparsity, overlap / evidence, P[n + "gam"], P[n + "sm"] + P["sq"] * level.noise)
    if P["ksm"] and not n:
        fitted += P["ksm"] * (ndimage.gaussian_filter(fitted, .8) - fitted)
    return prune(fitted, P["cutf"] if level.scale == 1 and not n else P[n + "cut"]) if fitted.any() else kernel


def _reliability(level: Level, misfit: Floats, chosen: Floats, side: int, rob: float) -> Floats:
    """Little weight where the sketch fits badly: in texture, at lamps, on moving things."""
    local = ndimage.uniform_filter(misfit * level.known, int(2 * P["rr"] * side) | 1, axes=(1, 2))
    typical = np.vdot(local, chosen) / chosen.sum() + 1e-9
    return level.known / (1 + rob / typical * np.abs(local))


def nearest_non_negative(
    kernel: Floats, pull: Floats, overlap: Floats, ridge: float, smoothness: float, steps: int = 0
) -> Floats:
    """The k = kernel + d ≥ 0 with the least dᵀ(overlap ∗ d) − 2 pullᵀd + ridge‖k‖² + smoothness‖∇k‖².

    The normal equations are a convolution on the kernel's own small frame, so a step of
    accelerated projection costs the same whatever the picture's size.
    """
    frame = Frame(overlap.shape)
    taps = np.s_[: kernel.shape[0], : kernel.shape[1]]
    fit = frame.transfer(overlap).real
    curvature = fit + ridge + smoothness * frame.roughness
    rate = 1 / np.abs(curvature).max()
    target = rate * (pull + frame.planes(fit * frame.spectrum(kernel))[taps])
    remaining = 1 - rate * curvature
    current = ahead = kernel
    for step in range(steps or P["kit"]):
        moved = np.maximum(target + frame.planes(remaining * frame.spectrum(ahead))[taps], 0)
        current, ahead = moved, moved + step / (step + 3) * (moved - current)
    return current
