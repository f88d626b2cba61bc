"""The Gaussian scale mixture of equation 6.3, fitted to the slopes of sharp pictures."""

from collections.abc import Sequence

import numpy as np

from unblur.blind.local.bayes import Mixture
from unblur.core.arrays import Floats

_STDS = np.geomspace(0.4, 0.002, 13)
_ROUNDS = 300


def fit_mixture(pictures: Sequence[Floats]) -> Mixture:
    """The shares of 13 fixed scales, by expectation-maximisation on a histogram."""
    edges = np.linspace(0, 1, 1531)
    counts = np.zeros(len(edges) - 1)
    for picture in pictures:
        plane = np.atleast_3d(picture).mean(2)
        for axis in (0, 1):
            counts += np.histogram(np.abs(np.diff(plane, axis=axis)), len(counts), (0, 1))[0]
    squares = ((edges[1:] + edges[:-1]) / 2) ** 2
    mixture = Mixture(np.full(len(_STDS), 1 / len(_STDS)), _STDS**-2)
    for _ in range(_ROUNDS):
        shares = mixture.responsibilities(squares) @ counts / counts.sum()
        mixture = mixture._replace(shares=np.maximum(shares, 1e-6))
    return mixture
