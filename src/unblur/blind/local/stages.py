"""The cascade that removes one known kernel from wherever it acted. Training runs this loop too.

Each stage sees how well the kernel explains every pixel. It improves a `layer`, whose blur is
compared with the picture only where the stage trusts it to, and says which pixels the blur touched.
Pictures are (batch, 3, height, width) in opponent colours, with sides that `CELL` divides.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import scipy.fft
from array_api_compat import array_namespace, device, is_numpy_array

from unblur.core.arrays import Array, Floats, Shape
from unblur.core.kernels import roughness, transfer

REACH = 16
"""The furthest that a kernel's taps may lie from its centre."""

PHOTOGRAPH_STD = 2 / 255
"""The level that stands for the noise and compression of a camera's JPEG."""

CELL = 16
TRAITS, DAMPINGS = 7, 6
STAGE_INPUTS = ("seen", "bias", "half", "quarter", "eighth")

_UNIT = 0.08  # the size of a typical change to a pixel

Stage = Callable[..., tuple[Array, ...]]
"""(index, seen, bias, *memory) -> (outputs, *memory)"""


class Problem(NamedTuple):
    """`hint` is 1 where the blur is thought to be, −1 where not, and 0 where nothing is known."""

    observed: Array
    valid: Array
    hint: Array
    transfer: Array
    traits: Array


class Step(NamedTuple):
    """The picture with the blur removed, and the log odds that the blur touched each pixel."""

    image: Array
    odds: Array


def describe(kernel: Floats, std: float, photograph: bool, grey: bool) -> Floats:
    """The noise, the kind of picture, and the kernel's extent, direction and thinness."""
    places = np.indices(kernel.shape).reshape(2, -1)
    variances, axes = np.linalg.eigh(np.cov(places, aweights=kernel.ravel(), ddof=0))
    extent = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T / 3
    shape = extent[0, 0] - 1, extent[1, 1] - 1, 1.5 * extent[0, 1], np.log(np.sum(kernel**2)) + 3
    return np.array([np.log(std / 0.008), photograph, grey, *shape], np.float32)


def transfer_for(kernel: Floats, shape: Shape) -> Floats:
    """The kernel's spectrum on the frame that `run` uses for a picture of this shape."""
    return transfer(kernel, _frame(shape))


def _frame(shape: Shape) -> Shape:
    return tuple(scipy.fft.next_fast_len(side + 2 * REACH, real=True) for side in shape)


def run(problem: Problem, weights: Mapping[str, Array], stage: Stage) -> Iterator[Step]:
    """Run every stage of the model with these `weights`."""
    observed, traits = problem.observed, problem.traits
    xp, physics = array_namespace(observed), _Physics(problem)
    hidden = xp.tanh(traits @ weights["traits"] + weights["traits_bias"])
    settings = (hidden @ weights["settings"] + weights["settings_bias"])[..., None, None]
    std = 0.008 * xp.exp(traits[:, :1, None, None])
    dampings = xp.exp(settings[:, :, :DAMPINGS] + 1.5 * traits[:, :1, None, None])

    def level(planes: Array) -> Array:
        return xp.log(1 + xp.mean(planes**2, axis=1, keepdims=True) / std**2) / 2

    # What no deconvolution can explain is mere noise where the kernel acted, and large elsewhere.
    softened = observed - physics.blur(observed)
    layer = observed + physics.wiener(
        softened * problem.valid, dampings[0] + 2 * dampings[0] ** 0.5
    )
    residual = observed - physics.blur(layer)
    clues = [level(softened), level(residual), level(physics.finest(observed))]
    trust = problem.valid
    memory: list[Array] = []
    for index in range(settings.shape[0]):
        correction = physics.wiener(residual * trust, dampings[index])
        changes = [layer - observed, correction, 3 * residual]
        eased = [change / xp.sqrt(_UNIT * (xp.abs(change) + _UNIT / 4)) for change in changes]
        seen = xp.concat([3 * observed, *eased, *clues, problem.hint], axis=1)
        outputs, *memory = stage(index, seen, settings[index, :, DAMPINGS:], *memory)
        take, keep, trust, touched = (_logistic(outputs[:, c : c + 1]) for c in range(3, 7))
        layer = layer + _UNIT * outputs[:, :3] + take * correction
        yield Step(observed + keep * (layer - observed), outputs[:, 6:7])
        if index + 1 < settings.shape[0]:
            trust, residual = trust * problem.valid, observed - physics.blur(layer)
            clues = [2 * touched - 1, 2 * physics.blur(touched) - 1, level(residual)]


def _logistic(odds: Array) -> Array:
    return 0.5 + 0.5 * array_namespace(odds).tanh(odds / 2)


class _Physics:
    """Filters on a frame with room for the kernel, for NumPy arrays and tensors alike."""

    def __init__(self, problem: Problem) -> None:
        self._xp = xp = array_namespace(problem.observed)
        self._fft = scipy.fft if is_numpy_array(problem.observed) else xp.fft
        self._shape = tuple(problem.observed.shape[-2:])
        self._frame = _frame(self._shape)
        self._transfer, self._adjoint = problem.transfer, xp.conj(problem.transfer)
        self._power = xp.real(self._transfer * self._adjoint)
        self._roughness = xp.asarray(roughness(self._frame), device=device(problem.observed))

    def blur(self, planes: Array) -> Array:
        return self._filter(self._extended(planes), self._transfer)

    def finest(self, planes: Array) -> Array:
        """The Laplacian."""
        return self._filter(self._extended(planes), self._roughness / 3)

    def wiener(self, residual: Array, terms: Array) -> Array:
        """The d that solves (KᵀK + a + b·|∇|²) d = Kᵀr; `terms` holds each channel's a, then b."""
        damping = terms[:, :3] + terms[:, 3:] * self._roughness
        return self._filter(residual, self._adjoint * (1 / (self._power + damping)))

    def _filter(self, planes: Array, gains: Array) -> Array:
        filtered = self._fft.irfft2(self._fft.rfft2(planes, self._frame) * gains, self._frame)
        return filtered[..., : self._shape[0], : self._shape[1]]

    def _extended(self, planes: Array) -> Array:
        """The planes with their edges drawn outwards over the periodic frame."""
        xp = self._xp
        for size in self._frame[::-1]:
            first, last = planes[..., :1], planes[..., -1:]
            after = xp.broadcast_to(last, (*planes.shape[:-1], size - planes.shape[-1] - REACH))
            before = xp.broadcast_to(first, (*planes.shape[:-1], REACH))
            planes = xp.concat([planes, after, before], axis=-1).mT
        return planes
