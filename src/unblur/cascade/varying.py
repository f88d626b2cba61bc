"""The data step under a blur that changes over the picture: y = Σᵢ shareᵢ · (kernelᵢ ∗ x)."""

from functools import reduce

import numpy as np
import scipy.fft

from unblur.cascade.data_step import DataStep, Problem
from unblur.core.arrays import Floats

_ITERATIONS = 8


class VaryingStep(DataStep):
    """`problem.transfer` is (kernels, 1, 1, rows, columns); `shares` is that over the frame."""

    def __init__(self, problem: Problem, shares: Floats) -> None:
        super().__init__(problem)
        self._shares = shares
        self._mean_power = np.mean(self._power, axis=0, where=shares.any((3, 4), keepdims=True))

    def gather(self, residual: Floats) -> Floats:
        return self._invert(self._gathered(residual))

    def _synthesise(self, spectrum: Floats, gains: Floats) -> Floats:
        total = np.zeros_like(self.problem.filled[:, : spectrum.shape[1]])
        for share, gain in zip(self._shares, gains, strict=True):
            total += share * self._invert(spectrum * gain)
        return total

    def _wiener(self, residual: Floats, damping: Floats) -> Floats:
        """A mix of each kernel's own solution, made right by conjugate gradients.

        The mix is poor wherever unlike kernels overlap: the inverse of a sum is no sum of inverses.
        """

        def apply(spectrum: Floats) -> Floats:
            blurred = self._synthesise(spectrum, self.problem.transfer)
            return self._gathered(blurred) + damping * spectrum

        solution = scipy.fft.rfft2(super()._wiener(residual, damping))
        rest = self._gathered(self._invert(residual.copy())) - apply(solution)
        direction, previous = np.zeros_like(solution), 1.0
        for _ in range(_ITERATIONS):
            eased = rest / (self._mean_power + damping)
            if (size := _inner(rest, eased)) <= 0:
                break
            direction, previous = eased + size / previous * direction, size
            change = apply(direction)
            length = size / _inner(direction, change)
            solution += length * direction
            rest -= length * change
        return self._invert(solution)

    def _gathered(self, residual: Floats) -> Floats:
        pairs = zip(self._shares, self._adjoint, strict=True)
        spectra = (adjoint * scipy.fft.rfft2(share * residual) for share, adjoint in pairs)
        return reduce(np.add, spectra)


def _inner(first: Floats, second: Floats) -> float:
    """The inner product of two real pictures, from the halves of their spectra."""
    ends = [0, -1]
    return float((2 * np.vdot(first, second) - np.vdot(first[..., ends], second[..., ends])).real)
