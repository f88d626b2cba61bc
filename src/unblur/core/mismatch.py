"""How wrong a kernel is, from the power that a picture has where the kernel should leave none."""

import numpy as np
import scipy.fft
from scipy import ndimage

from unblur.core.arrays import Floats
from unblur.core.kernels import transfer

_SIDE = 256
_DIP = 0.12
_CLEAR = 30
_FEWEST = 40


def kernel_error(plane: Floats, kernel: Floats, std: float) -> float:
    """The power of the kernel's error as a share of the kernel's own; 0 if none can be shown.

    It reads the dips of the kernel's spectrum, at frequencies where the picture around them is
    well clear of noise of level `std`. A kernel without dips, such as a Gaussian, gives 0.
    """
    shape = tuple(min(size, max(_SIDE, 4 * max(kernel.shape))) for size in plane.shape)
    if kernel.size == 1 or min(shape) < max(3 * max(kernel.shape), 48):
        return 0.0
    top, left = ((size - side) // 2 for size, side in zip(plane.shape, shape, strict=True))
    middle = plane[top : top + shape[0], left : left + shape[1]]
    tapers = [np.sin(np.pi * (np.arange(side) + 0.5) / side) for side in shape]
    tapers = [taper / np.linalg.norm(taper) for taper in tapers]
    # The Laplacian flattens the spectrum, so that neighbouring frequencies can be compared.
    flattened = ndimage.laplace(middle, mode="nearest") * np.outer(*tapers).astype(np.float32)
    power = np.abs(scipy.fft.rfft2(flattened)) ** 2
    laplacian = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
    noise = std**2 * np.abs(transfer(laplacian, shape)) ** 2

    # The taper fills the dips a little, which is no fault of the kernel.
    likeness = _autocorrelation(kernel)
    for axis, taper in enumerate(tapers):
        lags = np.arange(likeness.shape[axis]) - likeness.shape[axis] // 2
        likeness *= np.expand_dims(_autocorrelation(taper)[taper.size - 1 + lags], 1 - axis)
    expected = transfer(likeness, shape).real
    width = min(shape) // 12 | 1
    around, usual = (
        ndimage.uniform_filter(spectrum, width, mode=("wrap", "reflect"))
        for spectrum in (power - noise, expected)
    )
    dips = (expected < _DIP * usual) & (around > _CLEAR * noise)
    if np.count_nonzero(dips) < _FEWEST:
        return 0.0
    excess = (power - noise)[dips] / around[dips] - expected[dips] / usual[dips]
    # Neighbouring frequencies are correlated, so three plain standard errors are about two.
    return max(float(excess.mean() - 3 * excess.std() / np.sqrt(excess.size)), 0.0)


def _autocorrelation(values: Floats) -> Floats:
    return scipy.fft.fftshift(
        scipy.fft.ifftn(np.abs(scipy.fft.fftn(values, [2 * n - 1 for n in values.shape])) ** 2).real
    )
