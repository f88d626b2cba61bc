"""How probable a picture is under a kernel, block by block."""

import numpy as np
from scipy import ndimage

from unblur.blind.level import Level
from unblur.blind.scene import Scene, View
from unblur.blind.spectra import power, slopes, squared
from unblur.blind.support import rescale, widths
from unblur.core.arrays import Floats, Mask

_NOISE_RATIOS = (0.002, 0.015, 0.1, 1.0)


def advantage(scene: Scene, kernel: Floats, rival: Floats) -> float:
    """By how much, in nats a pixel, `kernel` explains the scene better than `rival`."""
    scale = min(6 / max(widths(kernel)[1], 1), 1)
    evidence = Evidence(scene.sample(scale, 256, 2 * 256**2), 48)
    own, other = (evidence.surprise(rescale(each, scale)) for each in (kernel, rival))
    return evidence.mean(other - own)


class Evidence:
    """Compares kernels on one view, in blocks of about `block` pixels a side, or tile by tile.

    `shares` holds each block's part of the view's slopes above `grain`, and sums to 1. `whole`
    marks the blocks without a clipped or missing pixel.
    """

    def __init__(self, view: View, block: int | None = None, grain: float = 0) -> None:
        self._view, self._block = view, block or max(view.light.shape[1:])
        steps = np.maximum(np.sqrt(squared(slopes(view.light))) - grain, 0) * view.trusted
        steps[:, -1] = steps[:, :, -1] = 0
        sums = self._sums(steps)
        self.shares = sums / (sums.sum() + 1e-20)
        self.whole = self._sums((~view.trusted).astype(np.float32)) == 0

    def surprise(self, kernel: Floats) -> Floats:
        """Each block's negative log-likelihood per pixel, up to a constant.

        An invertible filter undoes the kernel's phase and whitens the picture, which should leave
        sparse slopes. Their heavy-tailed density and the filter's determinant give the likelihood.
        Unlike a deconvolution's misfit, it does not favour the absence of blur. Each block takes
        the ratio of noise to signal that suits it best. There may be a kernel for each tile.
        """
        level = Level(self._view, kernel)
        frame = level.frame
        transfer = frame.transfer(kernel)
        passed = power(transfer)
        turned = frame.spectrum(level.filled) * np.exp(-1j * np.angle(transfer))
        known = level.known[level.inside]
        counts = self._sums(known) + 1e-6
        costs = []
        for ratio in _NOISE_RATIOS:
            variance = passed + ratio * frame.roughness
            energy = squared(slopes(frame.planes(turned * (1 / np.sqrt(variance)))))[level.inside]
            nearby = np.abs(ndimage.uniform_filter(energy, 3, axes=(1, 2)))
            floor = 0.01 * np.mean(frame.roughness / variance, (-2, -1), keepdims=True)
            sparse = self._sums(np.log(energy + nearby + floor) * known) / counts
            costs.append(sparse + np.log(variance).mean((-2, -1), keepdims=True))
        return 0.5 * np.min(costs, 0)

    def mean(self, blocks: Floats | Mask) -> float:
        """The mean of a value over the blocks, each counting by its edges."""
        return float(np.vdot(self.shares, blocks))

    def _sums(self, tiles: Floats) -> Floats:
        for axis in (1, 2):
            count = max(tiles.shape[axis] // self._block, 1)
            tiles = np.add.reduceat(tiles, np.arange(count) * tiles.shape[axis] // count, axis)
        return tiles
