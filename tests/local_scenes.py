"""Small generated pictures that are blurred only in part."""

import numpy as np
from library_scenes import discs
from scipy import ndimage


def textured(shape, seed):
    """Discs with some grain, so that every part shows whether it is sharp."""
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 0.6)
    return (discs(shape, seed) + 0.06 * grain).clip(0, 1)


def ellipse(shape, centre, radii):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot((rows - centre[0]) / radii[0], (columns - centre[1]) / radii[1]) < 1


def layered(shape, *things, behind=None, noise=0.004):
    """An observed picture and the sharp one. Each thing is a region and its kernel."""
    sharp = textured(shape, 0)
    observed = sharp if behind is None else ndimage.convolve(sharp, behind, mode="nearest")
    for seed, (region, kernel) in enumerate(things, 1):
        front = textured(shape, seed) * region
        smeared, opacity = (ndimage.convolve(1.0 * p, kernel) for p in (front, region))
        observed, sharp = smeared + (1 - opacity) * observed, np.where(region, front, sharp)
    return observed + np.random.default_rng(9).normal(0, noise, shape), sharp


def overlap(first, second):
    return np.sum(first & second) / np.sum(first | second)
