"""Layer separation (section 5.4): mean field for y = x₁ + x₂ + noise, given marked edges.

Each layer has its own hidden scales under the pairwise prior, shared by the channels. Given their
expected precisions W₁ and W₂, the sum s = x₁ + x₂ and the half difference d = (x₁ − x₂)/2 are

    (R + Fᵀ (W₁W₂ / (W₁ + W₂)) F) s = R y
    (Fᵀ (W₁ + W₂) F + E) d = Fᵀ (W₂ − W₁) F s/2 + E d₀

where R is the noise's precision and E a weak pull of d towards d₀, which settles the brightness.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unblur.bayes.experts import expected_precisions
from unblur.bayes.ownership import LINKS, along_edges, by_looks
from unblur.bayes.posterior import LEAST_NOISE
from unblur.bayes.prior import Prior, load_prior
from unblur.core.arrays import Floats, Mask
from unblur.core.convolution import BlurOperator
from unblur.core.filters import Stencil, respond
from unblur.core.multigrid import multigrid
from unblur.core.observation import NO_BLUR
from unblur.core.progress import Progress, silent
from unblur.core.solver import System, conjugate_gradients
from unblur.core.threads import parallel_map

# Left to converge, mean field gives every edge to one layer, also where it is only guessing.
_ROUNDS = 4
_CONTRAST = 1.2  # of the sum, in the prior's units
_POOLING = 1.8  # the width over which neighbouring cliques share their evidence
_FIRST_VARIANCE, _SPREAD = 2e-4, 0.35
_ALONG, _FADE, _LOOKS = 0.7, 0.5, 0.7  # the marks' say in the log precision of unmarked edges
_FIRMNESS = 30.0  # how many times less of a marked edge the other layer has
_RIDGE, _DARK = 0.2, 0.02
_TOLERANCE, _LIMIT = 0.005, 100


class Split(NamedTuple):
    """The layers, and the first's share of the detail at each pixel."""

    first: Floats
    second: Floats
    share: Floats


def separate(
    planes: Floats,
    valid: Floats,
    marks: tuple[Mask, Mask],
    noise: float,
    progress: Progress = silent,
) -> Split:
    """Split (channels, height, width) planes that run from black at 0 to about 1.

    `valid` is 0 at missing pixels and 1 elsewhere. The two masks do not overlap, nor is one empty.
    """
    prior = load_prior("pairwise")
    planes = np.float32(_CONTRAST) * planes
    along, looks = _ALONG * along_edges(planes, *marks), _LOOKS * by_looks(planes, *marks)
    held = [
        _FIRMNESS * ndimage.gaussian_filter(mark.astype(np.float32), 0.8) ** 2 for mark in marks
    ]
    observed = np.pad(planes, [(0, 0), (1, 1), (1, 1)], "edge")
    precision = np.pad(valid, 1, "edge") / np.float32(max(_CONTRAST * noise, LEAST_NOISE) ** 2)
    total, difference = observed, np.zeros_like(observed)
    # Neither layer is below black, so they can differ little where the sum is dark.
    ridge = _RIDGE / (observed.mean(0).clip(0) + _DARK) ** 2
    variance = np.full_like(ridge, _FIRST_VARIANCE)
    for done in range(_ROUNDS):
        lean = np.exp(_FADE**done * along + looks)
        one = _expected_weights(prior, total / 2 + difference, variance) / lean
        two = _expected_weights(prior, total / 2 - difference, variance) * lean
        one, two = one + held[1] * two, two + held[0] * one
        if done == _ROUNDS - 2:
            total = _denoised(observed, precision, one * two / (one + two))
        difference, diagonal = _divided(total, difference, one, two, ridge)
        variance = _SPREAD / diagonal
        progress((done + 1) / _ROUNDS)
    total, difference = (
        part[:, 1:-1, 1:-1] / np.float32(_CONTRAST) for part in (total, difference)
    )
    ones, twos = (1 / one).sum(0), (1 / two).sum(0)
    return Split(total / 2 + difference, total / 2 - difference, ones / (ones + twos))


def _expected_weights(prior: Prior, layer: Floats, variance: Floats) -> Floats:
    """Equation 5.6, with each response's square averaged over its neighbours and the channels."""
    squares = sum(respond(LINKS, plane) ** 2 for plane in layer) / np.float32(len(layer))
    squares = ndimage.gaussian_filter(squares, (0, _POOLING, _POOLING))
    squares += respond(LINKS**2, variance)
    mixtures = np.repeat(prior.mixtures[:1], len(LINKS), 0)
    return expected_precisions(squares, mixtures, prior.precisions)


def _denoised(observed: Floats, precision: Floats, weights: Floats) -> Floats:
    """The sum s."""
    system = System(BlurOperator(NO_BLUR, precision.shape), precision, LINKS, weights, 1e-3)
    solve = system.solve
    return np.array(parallel_map(lambda y: solve(precision * y, y, _TOLERANCE, _LIMIT).x, observed))


def _divided(
    total: Floats, start: Floats, one: Floats, two: Floats, ridge: Floats
) -> tuple[Floats, Floats]:
    """The half difference d, and the diagonal of its precision."""
    stencil, contest = Stencil.assemble(LINKS, one + two), Stencil.assemble(LINKS, two - one)
    precondition = multigrid(stencil, ridge)
    # The layer with more of the contrast is expected to have more of the brightness too.
    ones, twos = (abs(respond(LINKS, (total / 2 + d).mean(0))).sum() for d in (start, -start))
    pull = ridge * np.float32((ones - twos) / (ones + twos + 1e-12))

    def solve(channel: int) -> Floats:
        rhs = contest.apply(total[channel] / 2, pull)
        return conjugate_gradients(
            lambda d: stencil.apply(d, ridge), precondition, rhs, start[channel], _TOLERANCE, _LIMIT
        ).x

    return np.array(parallel_map(solve, range(len(total)))), stencil.diagonal + ridge
