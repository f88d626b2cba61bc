"""The physics between the networks, written once for NumPy arrays and for tensors in training.

Pictures are (batch, channels, height, width) on a periodic frame. The blur acts on light; the
networks see `stabilise(light)`, in which the noise has one level everywhere.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft
from array_api_compat import array_namespace, device, is_numpy_array

Array = Any

OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype("f4")
"""An orthonormal change from red, green and blue to brightness and two colour differences."""

_FIRST_REFILLS = (8.0, 3.0, 1.0, 0.4, 0.15, 0.06)
_OVERSHOOT = 1.8


@dataclass(frozen=True)
class Problem:
    """What is known of the blurred light.

    It lies between `lower` and `upper`: they are equal at a measured pixel, one is infinite at a
    clipped pixel, and both at a missing one or beyond the picture's edge. `filled` is its
    stabilised value, with a guess in the gaps. `transfer` is (kernels, batch, 1, height,
    width // 2 + 1), and `shares` (kernels, 1, 1, height, width) mixes their results, if there are
    several. `correlation` and `bend` are (batch, 1, 1, 1); no bend means no stabilising.
    `traits` is (batch, n), as `describe` gives them.
    """

    filled: Array
    lower: Array
    upper: Array
    transfer: Array
    shares: Array | None
    correlation: Array
    bend: Array | None
    traits: Array


def stabilise(light: Array, bend: Array | None) -> Array:
    """The curve that evens out noise whose variance is in proportion to 1 + bend·light."""
    if bend is None:
        return light
    xp = array_namespace(light)
    return light / (0.5 + xp.sqrt(0.25 + (bend / 8) * (light + xp.abs(light))))


def unstabilise(value: Array, bend: Array | None) -> Array:
    """The inverse of `stabilise`."""
    if bend is None:
        return value
    positive = value + abs(value)
    return value + (bend / 16) * positive * positive


class DataStep:
    """Compares estimates with one problem's data and proposes corrections."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._xp = xp = array_namespace(problem.filled)
        # SciPy's transforms are the faster ones on single-precision NumPy arrays.
        self._fft = scipy.fft if is_numpy_array(problem.filled) else xp.fft
        self._shape = height, width = tuple(problem.filled.shape[-2:])
        rows = 2 - 2 * np.cos(2 * np.pi * np.fft.fftfreq(height)).astype(np.float32)
        columns = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(width)).astype(np.float32)
        self._roughness = self._constant(rows[:, None] + columns)
        self._adjoint = xp.conj(problem.transfer)
        self._power = xp.real(problem.transfer * self._adjoint) + 1e-12
        spread = problem.correlation**2
        self._noise_power = 0.97 * (1 + 8 * spread) * xp.exp(-spread * self._roughness) + 0.03
        self._measured = problem.lower == problem.upper
        self._complete = bool(xp.all(self._measured))

    def start(self) -> Array:
        """A smooth first estimate."""
        spectrum = self._fft.rfft2(self.problem.filled)
        return self._fft.irfft2(spectrum * self._xp.exp(-1.5 * self._roughness), s=self._shape)

    def coverage(self) -> Array:
        """The share of each pixel's light that fell on measured pixels; one channel."""
        xp = self._xp
        measured = xp.mean(xp.astype(self._measured, xp.float32), axis=1, keepdims=True)
        return measured if self._complete else self._filter(measured, self._adjoint)

    def corrections(self, estimate: Array, damping: Array, first: bool) -> tuple[Array, Array]:
        """Two Wiener-filtered residuals, in opponent colours and stabilised units.

        The first solves (KᵀK + D) d = Kᵀ(y − Kx) in light, which is exact. The second does so
        on stabilised values, which keeps the noise of a bright area out of its dark neighbour.
        `damping` is (batch, 2 corrections, channels, 2): D = a + b·|∇|², times the noise's spectrum.
        """
        bend = self.problem.bend
        bold, wary = (
            self._noise_power * (terms[..., :1, None] + terms[..., 1:, None] * self._roughness)
            for terms in (damping[:, 0], damping[:, 1])
        )
        light = unstabilise(estimate, bend)
        blurred = self._filter(light, self.problem.transfer)
        refills = [step * self._roughness for step in _FIRST_REFILLS] if first else [wary[:, :1]]
        target = self._refill(blurred, refills)
        residual = self._fft.rfft2(self.to_opponent(target - blurred))
        exact = self._synthesise(residual, self._adjoint * (1 / (self._power + bold)))
        if bend is not None:
            exact = self.to_opponent(stabilise(light + self.from_opponent(exact), bend) - estimate)
            gap = stabilise(target, bend) - stabilise(blurred, bend)
            residual = self._fft.rfft2(self.to_opponent(gap))
        return exact, self._synthesise(residual, self._adjoint * (1 / (self._power + wary)))

    def to_opponent(self, planes: Array) -> Array:
        return self._mix(OPPONENT, planes)

    def from_opponent(self, planes: Array) -> Array:
        return self._mix(OPPONENT.T, planes)

    def _refill(self, blurred: Array, dampings: list[Array]) -> Array:
        """The data, with each pixel that was not measured set to what the others predict for it."""
        if self._complete:
            return self.problem.lower
        target = self._within_bounds(blurred)
        for damping in dampings:
            unexplained = self._filter(target - blurred, damping / (self._power + damping))
            target = self._within_bounds(target - _OVERSHOOT * unexplained)
        return target

    def _within_bounds(self, light: Array) -> Array:
        return light.clip(self.problem.lower, self.problem.upper)

    def _filter(self, planes: Array, gains: Array) -> Array:
        return self._synthesise(self._fft.rfft2(planes), gains)

    def _synthesise(self, spectrum: Array, gains: Array) -> Array:
        shares = self.problem.shares
        if shares is None:
            return self._fft.irfft2(spectrum * gains[0], s=self._shape)
        return sum(
            share * self._fft.irfft2(spectrum * gain, s=self._shape)
            for share, gain in zip(shares, gains, strict=True)
        )

    def _mix(self, matrix: Array, planes: Array) -> Array:
        if planes.shape[1] == 1:
            return planes
        flat = self._xp.reshape(planes, (*planes.shape[:2], -1))
        return self._xp.reshape(self._constant(matrix) @ flat, planes.shape)

    def _constant(self, values: Array) -> Array:
        return self._xp.asarray(values, device=device(self.problem.filled))
