"""One scale of the search: tiles on a periodic frame, with room for the light beyond their edges."""

import numpy as np

from unblur.blind.scene import View
from unblur.blind.spectra import Frame, power, slopes, squared
from unblur.core.arrays import Floats, Shape


class Level:
    """A view, (tiles, height, width), divided by the root mean square of its slopes.

    Pixels that are outside, missing or clipped are refilled from each prediction, so they never
    count as evidence. `observed` holds the slopes, and `known` is 1 where they were measured.
    """

    def __init__(self, view: View, kernel: Floats) -> None:
        shape = view.light.shape[1:]
        self.frame = frame = Frame(np.add(shape, kernel.shape) + 3)
        gaps = np.subtract(frame.shape, shape)
        margins = [(0, 0), *((gap // 2, gap - gap // 2) for gap in gaps)]
        self.inside = (..., *(slice(gap // 2, gap // 2 + n) for gap, n in zip(gaps, shape, strict=True)))
        self.trusted = trusted = np.pad(view.trusted, margins)
        self.known = (trusted & np.roll(trusted, -1, 1) & np.roll(trusted, -1, 2)).astype(np.float32)
        filled = np.roll(_bridge(view.light - view.light.mean(), frame.shape), gaps // 2, (1, 2))
        energy = np.vdot(squared(slopes(filled)), self.known) / (2 * self.known.sum() + 1)
        self.unit = float(np.sqrt(energy)) + 1e-9
        self.noise = min(view.noise / self.unit, 1.0)
        self.scale = view.scale
        self.filled = filled / self.unit
        self.observed = slopes(self.filled)
        # A clipped pixel still says that the light was at least this bright.
        self._lower = np.pad(self.filled[self.inside], margins, constant_values=-np.inf)
        self._upper = np.where(trusted, self.filled, np.inf)
        passed = power(frame.transfer(kernel))
        kept = passed / (passed + 0.02 * frame.roughness)
        for _ in range(2):
            self.refill(frame.planes(kept * frame.spectrum(self.filled)))

    def refill(self, predicted: Floats) -> None:
        """Complete the blurred picture from a prediction of it."""
        self.filled = np.minimum(np.maximum(predicted, self._lower), self._upper)


def _bridge(planes: Floats, shape: Shape) -> Floats:
    """Extend planes to `shape` by ramps from each edge round to the opposite one."""
    for axis in (-1, -2):
        gap = shape[axis] - planes.shape[axis]
        share = np.linspace(0, 1, gap + 2, dtype=np.float32)[1:-1].reshape(-1, *[1] * (-1 - axis))
        last, first = planes.take([-1], axis), planes.take([0], axis)
        planes = np.concatenate([planes, last + share * (first - last)], axis)
    return planes
