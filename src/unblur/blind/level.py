"""One scale of the search: tiles on a periodic frame, with room for the light beyond them."""

import numpy as np
from scipy import ndimage

from unblur.blind.scene import View
from unblur.blind.spectra import Frame, power, slopes, squared
from unblur.core.arrays import Floats, Shape


class Level:
    """A view, (tiles, height, width), divided by the root mean square of its slopes.

    `filled` is the blurred picture. Its pixels that are outside, missing or clipped are refilled
    from each prediction, so they never count as evidence. `observed` holds the slopes, and `known`
    is 1 where they were measured. `contrast` is large among strong edges and small among weak
    ones; thresholds follow it, so that a few lamps cannot outvote the rest of the picture.

    `kernel` is one for all tiles, or a stack of one for each.
    """

    def __init__(self, view: View, kernel: Floats) -> None:
        shape = view.light.shape[1:]
        self.frame = frame = Frame(np.add(shape, kernel.shape[-2:]) + 3)
        before = np.subtract(frame.shape, shape) // 2
        self.margins = margins = [(0, 0), *zip(before, frame.shape - before - shape, strict=True)]
        self.inside = (slice(None), *map(slice, before, before + shape, strict=True))
        trusted = np.pad(view.trusted, margins)
        known = trusted & np.roll(trusted, -1, 1) & np.roll(trusted, -1, 2)
        self.known = known.astype(np.float32)
        filled = np.roll(_bridge(view.light - view.light.mean(), frame.shape), before, (1, 2))
        steps = slopes(filled)
        count = 2 * np.count_nonzero(known) + 1
        unit = float(np.vdot(squared(steps), self.known) / count) ** 0.5
        unit = max(unit, 1e-4 * float(np.ptp(view.light)), 1e-9)
        self.filled, self.observed = filled / unit, steps / unit
        self.noise = min(view.noise / unit, 1.0)
        self.scale = view.scale

        nearby = energy = squared(self.observed) * self.known
        for _ in range(2):
            side = int(0.17 * min(shape) + max(kernel.shape[-2:])) | 1
            nearby = ndimage.uniform_filter(nearby, side, axes=(1, 2))
        contrast = (np.abs(nearby) + 0.55) ** 0.6
        self.contrast = contrast * (float(np.sum(energy / contrast) / count) + 1e-6)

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
