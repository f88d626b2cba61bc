"""One scale of the search, and the image step that sketches the sharp picture there.

Pictures are (batch, tiles, channels, height, width). The tiles of a picture share one kernel,
(batch, 1, 1, rows, columns). Only training has more than one picture in a batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unblur.blind.scene import View
from unblur.blind.spectra import Frame, power, slopes, total
from unblur.core.arrays import Floats, Shape

_COUPLINGS = np.geomspace(0.016, 0.37, 5).tolist()
_WIENER = 0.07


class Sketch(NamedTuple):
    """What the image step hands to the kernel step.

    `cartoon` is the sharp picture made of flat regions, and `salient` holds its strong slopes.
    `detail` holds the slopes of a plain deconvolution, whose ringing betrays the kernel's faults.
    `observed` holds the blurred slopes, which count where `known` is 1, and by `weight`.
    """

    kernel: Floats
    transfer: Floats
    cartoon: Floats
    salient: Floats
    detail: Floats
    observed: Floats
    known: Floats
    weight: Floats
    noise: Floats
    scale: Floats


class Level:
    """Views on a periodic frame, with room for the light beyond their edges.

    Values are divided by `unit`, which makes the observed slopes' mean square 1. Pixels that are
    outside, missing or clipped are refilled from each sketch, so they never count as evidence.
    """

    def __init__(self, views: Sequence[View], kernel: Floats) -> None:
        light = np.stack([view.light for view in views])[:, :, None]
        trusted = np.stack([view.trusted for view in views])[:, :, None]
        needed = np.add(light.shape[-2:], kernel.shape[-2:]) + 2
        self.frame = frame = Frame(needed.tolist(), light, multiple=4)
        margins = [(0, 0)] * 3 + [(0, n) for n in np.subtract(frame.shape, light.shape[-2:])]
        trusted = np.pad(trusted, margins)
        known = trusted & np.roll(trusted, -1, -1) & np.roll(trusted, -1, -2)
        self.known = known.astype(np.float32)
        filled = _bridge(light - light.mean((-2, -1), keepdims=True), frame.shape)
        energy = total(slopes(filled) ** 2 * self.known) / (2 * total(self.known) + 1)
        self.unit = np.sqrt(energy + 1e-14)
        self._filled = filled / self.unit
        self.observed = slopes(self._filled)
        # A clipped pixel still says that the light was at least this bright.
        self._lower = np.pad(
            self._filled[..., : light.shape[-2], : light.shape[-1]],
            margins,
            constant_values=-np.inf,
        )
        self._upper = np.where(trusted, self._filled, np.inf)
        traits = np.array([(view.noise, view.scale) for view in views], np.float32)
        noise, self._scale = traits.T.reshape(2, -1, 1, 1, 1, 1)
        self.noise = np.minimum(noise / self.unit, 1)
        transfer = frame.transfer(kernel)
        kept = power(transfer) / (power(transfer) + 0.02 * frame.roughness)
        for _ in range(2):
            self._refill(frame.planes(kept * frame.spectrum(self._filled)))

    def sketch(self, kernel: Floats) -> Sketch:
        """The image step. A kernel that is still small gets only the boldest edges."""
        frame = self.frame
        transfer = frame.transfer(kernel)
        spread = total(kernel**2)
        price = 0.8 + 2 * np.sqrt(spread) + 1.4 * self.noise**2
        detail, cartoon, predicted = self._deconvolve(
            transfer, spread * (0.15 + 2 * self.noise**2), price
        )
        salient = _strong(slopes(cartoon), 5 * price)
        weight = self._reliability(predicted, salient, kernel.shape[-2:])
        return Sketch(
            kernel, transfer, cartoon, salient, slopes(detail), self.observed, self.known, weight,
            self.noise, self._scale,
        )  # fmt: skip

    def cost(self, kernel: Floats, price: float = 1.0) -> Floats:
        """What it takes to explain each pixel with this kernel: the misfit, and the edges' price."""
        transfer = self.frame.transfer(kernel)
        prices = price + 1.4 * self.noise**2
        _, cartoon, predicted = self._deconvolve(transfer, prices, prices)
        squares = (slopes(cartoon) ** 2).sum(2, keepdims=True)
        edges = np.minimum(_COUPLINGS[-1] * squares, prices)
        return ((self._filled - predicted) ** 2 + edges) * self.known

    def _deconvolve(
        self, transfer: Floats, damping: Floats, price: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """A Wiener filter's result, the cartoon, and the cartoon blurred again.

        The cartoon minimises the misfit plus `price` for each pixel that lies on an edge, by
        half-quadratic splitting. Its edges come out as steps even where the kernel is too small to
        have made them so, and that gap between cartoon and picture is what moves the kernel.
        """
        frame = self.frame
        fitted, passed = transfer.conj() * frame.spectrum(self._filled), power(transfer)

        def solve(pull: Floats, smoothing: Floats | float) -> Floats:
            return pull * (1 / (passed + smoothing * frame.roughness))

        cartoon = frame.planes(solve(fitted, _WIENER))
        for coupling in _COUPLINGS:
            steps = coupling * _strong(slopes(cartoon), price / coupling)
            across, down = steps[:, :, :1], steps[:, :, 1:]
            pull = np.roll(across, 1, -1) - across + np.roll(down, 1, -2) - down
            spectrum = solve(fitted + frame.spectrum(pull), coupling)
            cartoon = frame.planes(spectrum)
        predicted = frame.planes(transfer * spectrum)
        self._refill(predicted)
        return frame.planes(solve(fitted, damping)), cartoon, predicted

    def _refill(self, predicted: Floats) -> None:
        self._filled = np.minimum(np.maximum(predicted, self._lower), self._upper)

    def _reliability(self, predicted: Floats, salient: Floats, kernel_shape: Shape) -> Floats:
        """Little weight where the sketch fits badly: in texture, at lamps, on moving things."""
        frame = self.frame
        misfit = ((self.observed - slopes(predicted)) ** 2).sum(2, keepdims=True) * self.known
        radius = 1 + 0.13 * max(kernel_shape)
        smoothing = np.exp(-np.minimum(0.5 * radius**2 * frame.roughness, 30))
        local = np.abs(frame.planes(frame.spectrum(misfit) * smoothing))
        edged = np.minimum(np.abs(salient).sum(2, keepdims=True), 2) * self.known
        typical = total(local * edged) / (total(edged) + 1e-6) + 1e-6
        return self.known / (0.4 + 0.6 * local / typical)


def _strong(steps: Floats, threshold: Floats) -> Floats:
    """The slopes whose square exceeds `threshold`, with a smooth transition."""
    squares = steps * steps
    fourth = (squares[:, :, :1] + squares[:, :, 1:]) ** 2
    return steps * (fourth / (fourth + threshold**2))


def _bridge(planes: Floats, shape: Shape) -> Floats:
    """Extend planes to `shape` by ramps from each edge round to the opposite one."""
    for axis in (-1, -2):
        gap = shape[axis] - planes.shape[axis]
        share = np.linspace(0, 1, gap + 2, dtype=np.float32)[1:-1].reshape(-1, *[1] * (-1 - axis))
        last, first = planes.take([-1], axis), planes.take([0], axis)
        planes = np.concatenate([planes, last + share * (first - last)], axis)
    return planes
