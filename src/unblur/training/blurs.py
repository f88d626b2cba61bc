"""Random kernels to train on, and the mistakes that estimates of them make."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, signal

from unblur.core import kernels
from unblur.core.arrays import Floats

LONGEST = 57
_RECORDED_SHARE = 0.8


def random_kernel(rng: np.random.Generator, recorded: Sequence[Floats] = ()) -> Floats:
    """A shake, line, disk or Gaussian, often softened as a lens would.

    Given `recorded` kernels, it is mostly one of those, a little turned and scaled.
    """
    if len(recorded) and rng.random() < _RECORDED_SHARE:
        return _varied(recorded[int(rng.integers(len(recorded)))], rng)
    kind = rng.random()
    if kind < 0.72:
        size = rng.integers(9, 32) if rng.random() < 0.8 else rng.integers(3, LONGEST - 6)
        kernel = kernels.shake(int(size), rng)
    elif kind < 0.81:
        angle = rng.uniform(0, 180) if rng.random() < 0.8 else 90 * int(rng.integers(2))
        kernel = kernels.motion(rng.uniform(2, 30), angle)
    elif kind < 0.89:
        kernel = kernels.disk(np.exp(rng.uniform(0, 2.2)))
    else:
        return kernels.gaussian(np.exp(rng.uniform(-0.7, 1.2)))
    if rng.random() < 0.5:
        kernel = signal.convolve2d(kernel, kernels.gaussian(rng.uniform(0.25, 0.65)))
    return kernel


def _varied(kernel: Floats, rng: np.random.Generator) -> Floats:
    """Turned and scaled about its centroid, which becomes the centre; `LONGEST` at most."""
    kernel = np.maximum(kernel, 0)
    centroid = np.array(ndimage.center_of_mass(kernel))
    angle = rng.uniform(-0.25, 0.25)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    extent = np.abs((np.argwhere(kernel) - centroid) @ turn).max(0) + 0.5
    scale = min(np.exp(rng.uniform(-0.2, 0.2)), (LONGEST // 2) / extent.max())
    reach = np.minimum(np.ceil(scale * extent).astype(int), LONGEST // 2)
    margin = int(3 / scale)
    source = ndimage.gaussian_filter(np.pad(kernel, margin), 0.4 * max(scale**-2 - 1, 0) ** 0.5)
    start = centroid + margin - turn @ reach / scale
    varied = np.maximum(ndimage.affine_transform(source, turn / scale, start, 2 * reach + 1), 0)
    return varied / varied.sum()


def misjudge(kernel: Floats, doubt: float, rng: np.random.Generator) -> Floats:
    """The kernel as an estimate might have it: bent, uneven, softened, pruned and speckled."""
    guess = np.pad(kernel, 3)
    amounts = doubt * rng.random(5)
    warp = np.eye(2) + 0.1 * amounts[0] * rng.standard_normal((2, 2))
    centre = np.array(guess.shape) // 2
    guess = ndimage.affine_transform(guess, warp, centre - warp @ centre, order=1)
    guess = ndimage.gaussian_filter(guess, 0.85 * np.sqrt(amounts[1]))
    unevenness = ndimage.gaussian_filter(rng.standard_normal(guess.shape), rng.uniform(0.4, 2))
    guess *= np.exp(0.4 * amounts[2] * unevenness / unevenness.std())
    speckle = ndimage.gaussian_filter(rng.standard_normal(guess.shape), 0.7)
    near = ndimage.maximum_filter(guess, 5) > 0.01 * guess.max()
    guess += 0.12 * amounts[3] * guess.max() * speckle * near
    guess[guess < 0.1 * amounts[4] * guess.max()] = 0
    guess /= guess.sum()
    # A shift is no mistake, and training against one would only teach the networks to blur.
    likeness = signal.fftconvolve(np.pad(kernel, 3), guess[::-1, ::-1], "same")
    around = ndimage.gaussian_filter(likeness, 1)[tuple(slice(c - 1, c + 2) for c in centre)]
    shift = [
        np.clip((line[2] - line[0]) / max(4 * line[1] - 2 * line[0] - 2 * line[2], 1e-9), -1, 1)
        for line in (around[:, 1], around[1])
    ]
    guess = np.maximum(ndimage.shift(guess, shift, order=3), 0)
    return guess / guess.sum()
