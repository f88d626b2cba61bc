"""What a few marks say about the edges that are not marked.

Both functions take (channels, height, width) planes in working units. They give a plane that is
positive where an edge is likelier to be the first layer's, and negative for the second.
"""

import numpy as np
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.core.filters import Stencil
from unblur.core.multigrid import multigrid
from unblur.core.solver import conjugate_gradients

_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))

LINKS = np.zeros((len(_STEPS), 3, 3), np.float32)
"""The differences from a pixel to its neighbours. They take planes padded by one pixel."""
LINKS[:, 1, 1] = -1
LINKS[range(len(_STEPS)), *(1 + np.array(_STEPS)).T] = 1

_WIDTH = 1.1  # of the Gaussian that gradients are taken with
_REACH = 400.0  # the square of the distance that a mark carries along a clean edge
_FUSSINESS = 40.0
_FAINT = 0.02  # gradients below this are hardly edges
_FLAT = 1e-5  # and squared ones below this are as good as none
_TELLING = 3.0  # the squared Mahalanobis distance at which the marks' looks are half believed
_FEW = 30


def along_edges(planes: Floats, first: Mask, second: Mask) -> Floats:
    """The marks, 1 and −1, diffused between neighbours whose gradients are strong and alike."""
    gradients = _gradients(planes, _WIDTH)
    around = np.pad(gradients, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
    height, width = first.shape
    links = np.empty((len(_STEPS), height, width), np.float32)
    for link, (down, across) in zip(links, _STEPS, strict=True):
        beside = around[..., 1 + down :, 1 + across :][..., :height, :width]
        energy = _energy(gradients) + _energy(beside) + 1e-6
        vertical, horizontal = gradients + beside
        crossing = _energy((down * vertical + across * horizontal)[None]) / (down**2 + across**2)
        unlike = (_FUSSINESS * _energy(gradients - beside) + crossing / 2) / energy
        link[:] = _REACH * np.exp(-np.minimum(unlike, 30)) * energy / (energy + _FAINT**2)
    stencil = Stencil.assemble(LINKS, links)
    held = np.pad(np.float32(_REACH) * (first.astype(np.float32) - second), 1)
    own = 1 + abs(held)
    solution = conjugate_gradients(
        lambda x: stencil.apply(x, own), multigrid(stencil, own), held, 0 * held, 0.03, 100
    )
    return solution.x[1:-1, 1:-1]


def by_looks(planes: Floats, first: Mask, second: Mask) -> Floats:
    """Fisher's discriminant on the strength, sharpness and colourfulness of the marked edges.

    A reflection is often the fainter and softer layer. Where the marks look alike, this is near 0.
    """

    def level(energy: Floats, width: float, floor: float) -> Floats:
        return np.log(ndimage.gaussian_filter(energy, width) + floor * _FLAT)

    fine = level(_energy(_gradients(planes, 0.6)), 1, 1)
    coarse = level(_energy(_gradients(planes, 2)), 1, 0.25)
    bends = level(_energy(np.array([[ndimage.laplace(plane) for plane in planes]])), 1.5, 4)
    features = [fine / 2, fine - coarse, bends - fine]
    if len(planes) > 1:
        colour = level(_energy(_gradients(planes - planes.mean(0), 0.6)), 1, 0.25)
        features.append((colour - fine) / 2)
    looks = np.stack(features, -1)
    ones, twos = looks[first], looks[second]
    scatter = (np.cov(ones.T, bias=True) + np.cov(twos.T, bias=True)) / 2
    apart = ones.mean(0) - twos.mean(0)
    direction = np.linalg.solve(scatter + 0.1 * np.eye(len(apart)), apart)
    fewest = min(len(ones), len(twos))
    distance = direction @ apart * fewest / (fewest + _FEW)
    belief = distance**2 / (distance**2 + _TELLING**2)
    odds = (looks - (ones.mean(0) + twos.mean(0)) / 2) @ direction.astype(np.float32)
    return np.float32(belief) * np.tanh(odds / 2)


def _gradients(planes: Floats, width: float) -> Floats:
    """(2, channels, height, width): down and across."""
    orders = ((1, 0), (0, 1))
    return np.array(
        [ndimage.gaussian_filter(planes, width, n, mode="nearest", axes=(1, 2)) for n in orders]
    )


def _energy(responses: Floats) -> Floats:
    """The sum of squares over the first axis, averaged over the channels."""
    return np.einsum("fcij,fcij->ij", responses, responses) / responses.shape[1]
