"""Learning a kernel step's constants, by line searches on the harm that its kernels would do."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from unblur.blind.level import Level
from unblur.blind.refit import Equations
from unblur.blind.scene import View
from unblur.blind.spectra import Frame, power
from unblur.blind.trees import sketch_of
from unblur.cascade.trees.field import Estimate
from unblur.cascade.trees.model import Refit
from unblur.core.arrays import Floats
from unblur.core.kernels import transfer
from unblur.training.trees.examples import Example, offset

_START = Refit(sparsity=0.06, stride=2.0, smoothness=0.006)
_FACTORS = (Refit(2.0, 1.5, 3.0), Refit(1.4, 1.2, 1.7))
_MOST_MOVES = 4
_FRAME = Frame((64, 64))
_SPECTRUM = 2 / ((_FRAME.roughness + 1e-3) * (1 + _FRAME.roughness / 2))


def equations_of(example: Example, estimate: Estimate) -> Equations:
    level = Level(View(example.frame[None], example.weights[None] > 0, 1e-9, 1), example.kernel)
    # A level rescales its picture, and its noise in proportion.
    scene = estimate.scene * np.float32(level.noise / 1e-9)
    return Equations.of(level, example.kernel, sketch_of(level, example.kernel, [scene]))


def learn_refit(examples: Sequence[Example], equations: Sequence[Equations]) -> Refit:
    """The constants with the least mean `harm`, found one at a time in ever finer steps."""

    def risk(refit: Refit) -> float:
        pairs = zip(examples, equations, strict=False)
        return sum(harm(each.solve(*refit), example) for example, each in pairs)

    best, least = _START, risk(_START)
    for factors in _FACTORS:
        for name, factor in factors._asdict().items():
            for change in (factor, 1 / factor):
                before = best
                for _ in range(_MOST_MOVES):
                    trial = best._replace(**{name: getattr(best, name) * change})
                    if (found := risk(trial)) >= least:
                        break
                    best, least = trial, found
                if best != before:
                    break
    return best


def harm(kernel: Floats, example: Example) -> float:
    """The logarithm of the squared error that a wary Wiener filter makes with this kernel.

    Unlike the L1 distance to the true kernel, this does not reward smoothing the kernel.
    """
    shape, shift = _FRAME.shape, offset(kernel, example.truth)
    assumed = ndimage.fourier_shift(transfer(kernel, shape), shift, shape[1])
    signal = float(np.mean(np.diff(example.sharp[::4]) ** 2)) * _SPECTRUM
    doubt = 4 * example.noise**2 + 0.1 * signal * power(assumed).mean()
    gain = assumed.conj() * signal / (power(assumed) * signal + doubt)
    distortion = signal * power(gain * transfer(example.truth, shape) - 1)
    return math.log(np.mean(distortion + example.noise**2 * power(gain)) + 1e-12)
