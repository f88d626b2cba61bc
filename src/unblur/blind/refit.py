"""The kernel step, and its interleaving with an image step.

The lines of `Edges`, and of what it calls, run on NumPy arrays and on tensors in training. The
constants were fitted on training photographs under synthetic blurs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace
from scipy import ndimage

from unblur.blind.level import Level
from unblur.blind.sketches import ImageStep, Sketch
from unblur.blind.spectra import Frame, Spectrum, power, slopes, squared
from unblur.blind.support import prune, typical_tap
from unblur.core.arrays import Array, Floats

_STRIDE = 1.3
_PROJECTIONS = 24

KernelStep = Callable[[Level, Floats, Sketch], Floats]


class Edges(NamedTuple):
    """What a kernel is fitted to.

    `steps` are a sketch's slopes and `salient` those that count. `unexplained` is what the observed
    slopes have beyond the blurred `steps`. `trust` is the square root of each pixel's weight.
    """

    steps: Array
    salient: Array
    unexplained: Array
    trust: Array

    @classmethod
    def of(cls, level: Level, kernel: Floats, sketch: Sketch) -> Edges | None:
        steps = slopes(sketch.sharp)
        chosen = (squared(steps) > sketch.threshold) * level.known
        if not chosen.any():
            return None
        unexplained = level.observed - slopes(sketch.predicted)
        weight = _reliability(level, squared(unexplained), chosen, max(kernel.shape[-2:]))
        return cls(steps, steps * chosen, unexplained, np.sqrt(weight))

    def equations(self, frame: Frame, kernel: Floats) -> tuple[Spectrum, Floats]:
        """For a change of the kernel, the spectra of each tile's right side and of its matrix."""
        steps, salient, unexplained, trust = self
        transfer = array_namespace(salient).asarray(frame.transfer(kernel))
        # Most of what weak slopes explain is put back: they would only hold the old kernel still.
        weak = frame.planes(transfer * frame.spectrum(steps - salient))
        misfit = (unexplained + 0.74 * weak) * (trust * trust)
        wish = (frame.spectrum(salient).conj() * frame.spectrum(misfit)).sum(0)
        return _STRIDE * wish, power(frame.spectrum(salient * trust)).sum(0)

    def fit(self, frame: Frame, kernel: Floats, noise: float) -> Floats:
        """The non-negative kernel that best turns the salient edges into the observed ones."""
        like = array_namespace(self.salient).asarray
        wish, energy = self.equations(frame, kernel)
        overlap = frame.window(energy.sum(0), [2 * side - 1 for side in kernel.shape])
        evidence = overlap.max() + 1e-6
        pull = frame.window(wish.sum(0), kernel.shape) / evidence - like(sparsity(kernel))
        price = penalty(Frame(overlap.shape), kernel, noise)
        return nearest_non_negative(like(kernel), pull, overlap / evidence, like(price))


class Equations(NamedTuple):
    """‖∇y − k ∗ ∇x‖² as a quadratic in the change to `kernel`, over the energy of ∇x."""

    kernel: Floats
    pull: Floats
    overlap: Floats

    @classmethod
    def of(cls, level: Level, kernel: Floats, sketch: Sketch) -> Equations:
        frame = level.frame
        edges = frame.spectrum(slopes(sketch.sharp) * level.known)
        misfit = frame.spectrum((level.observed - slopes(sketch.predicted)) * level.known)
        pull = frame.window((edges.conj() * misfit).sum((0, 1)), kernel.shape)
        overlap = frame.window(power(edges).sum((0, 1)), [2 * side - 1 for side in kernel.shape])
        energy = overlap.max() + 1e-6
        return cls(kernel, pull / energy, overlap / energy)

    def solve(self, gamma: float, stride: float, smoothness: float) -> Floats:
        """Equation 7.4. Under a unit sum ‖k‖₁ is constant, so γ bears most on the small taps."""
        pull = stride * self.pull - sparsity(self.kernel, gamma)
        price = smoothness * Frame(self.overlap.shape).roughness
        return tidy(self.kernel, nearest_non_negative(self.kernel, pull, self.overlap, price), 0.03)


def to_edges(level: Level, kernel: Floats, sketch: Sketch) -> Floats:
    """The plain kernel step: a fit to the sketch's steepest edges."""
    if (edges := Edges.of(level, kernel, sketch)) is None:
        return kernel
    # Coarse scales prune hard, since a stray tap there would grow into a false branch.
    faint = 0.043 if level.scale == 1 else 0.15
    return tidy(kernel, edges.fit(level.frame, kernel, level.noise), faint)


def to_edges_and_slopes(level: Level, kernel: Floats, sketch: Sketch) -> Floats:
    """A fit to the steepest edges leaves a kernel too thick, and one to all slopes too thin."""
    thin = Equations.of(level, kernel, sketch).solve(gamma=0.008, stride=2, smoothness=0.03)
    return prune(0.6 * to_edges(level, kernel, sketch) + 0.4 * thin, 0.04)


def interleave(
    level: Level,
    kernel: Floats,
    image_step: ImageStep,
    rounds: int,
    kernel_step: KernelStep = to_edges,
) -> Floats:
    """Sketch the sharp picture and refit the kernel to it, `rounds` times."""
    for _ in range(rounds):
        sketch = image_step(level, kernel)
        level.refill(sketch.predicted)
        kernel = kernel_step(level, kernel, sketch)
    return kernel


def tidy(kernel: Floats, fitted: Floats, faint: float) -> Floats:
    """The fit without its `faint` taps, or the old kernel if the fit is empty."""
    return prune(fitted, faint) if fitted.any() else kernel


def sparsity(kernel: Floats, gamma: float = 0.055) -> Floats:
    """The pull of each tap towards zero, which is strongest on the small ones."""
    tap = typical_tap(kernel)
    return gamma * tap / (1 + 5 * kernel / tap)


def _reliability(level: Level, misfit: Floats, chosen: Floats, side: int) -> Floats:
    """Little weight where the sketch fits badly: in texture, at lamps, on moving things."""
    relative = misfit * level.known / level.contrast
    local = np.abs(ndimage.uniform_filter(relative, int(0.38 * side) | 1, axes=(1, 2)))
    typical = np.vdot(local, chosen) / chosen.sum() + 1e-9
    return level.known / (level.contrast * (1 + 1.35 / typical * local))


def penalty(frame: Frame, kernel: Floats, noise: float) -> Floats:
    """The price of each frequency in the kernel: a ridge, smoothness, and the sketch's doubt.

    Where the kernel passes little, the sketch is a guess. Its variance there belongs in the normal
    equations, as in expectation-maximisation; without it the kernel fits noise and breaks up.
    """
    damping = 0.1 * (0.1 + noise) * frame.roughness
    doubt = damping / (power(frame.spectrum(kernel)) + damping)
    spread = float(np.sum(kernel**2) / kernel.sum())
    smoothness = 0.023 * max(0.01 / spread, 1) ** 0.5 + 0.011 * noise
    return 0.067 + smoothness * frame.roughness + 0.2 * doubt


def nearest_non_negative(
    kernel: Floats,
    pull: Floats,
    overlap: Floats,
    penalty: Floats | float,
    steps: int = _PROJECTIONS,
) -> Floats:
    """The k = kernel + d ≥ 0 with the least dᵀ(overlap ∗ d) − 2 pullᵀd + kᵀ penalty k.

    `penalty` is a spectrum on the frame of `overlap`. The normal equations are a convolution on
    that small frame, so a step of accelerated projection costs the same for any picture.
    """
    frame = Frame(overlap.shape)
    taps = np.s_[: kernel.shape[0], : kernel.shape[1]]
    fit = frame.transfer(overlap).real
    rate = 1 / abs(fit + penalty).max()
    target = rate * (pull + frame.planes(fit * frame.spectrum(kernel))[taps])
    remaining = 1 - rate * (fit + penalty)
    return accelerated(
        lambda ahead: target + frame.planes(remaining * frame.spectrum(ahead))[taps], kernel, steps
    )


def accelerated(descend: Callable[[Floats], Floats], start: Floats, steps: int) -> Floats:
    """Nesterov's method over non-negative values; `descend` takes one plain gradient step."""
    current = ahead = start
    for step in range(steps):
        moved = descend(ahead).clip(0, None)
        current, ahead = moved, moved + step / (step + 3) * (moved - current)
    return current
