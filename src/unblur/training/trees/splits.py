"""Growing the trees by a level: each leaf is split where its children would most disagree.

That is the criterion of Jancsary et al.: the split after which the loss has the steepest gradient.
"""

import numpy as np

from unblur.cascade.trees.features import CUES
from unblur.cascade.trees.forest import WIDTH, Forest, Indices
from unblur.core.arrays import Floats
from unblur.core.compiled import compiled
from unblur.training.trees.gradients import Samples

_BINS = 24
_LEAST_SHARE = 0.15


def deepen(forest: Forest, samples: Samples, basis: Floats) -> Forest:
    """The same regression by trees one level deeper. Gradients are measured in `basis`."""
    trees, leaves, _ = forest.leaves.shape
    cues = np.ascontiguousarray(samples.vectors[:, :CUES].T)
    edges = np.quantile(cues[:, ::7], np.arange(1, _BINS) / _BINS, axis=1).T.astype(np.float32)
    bins = np.array([np.searchsorted(*pair) for pair in zip(edges, cues, strict=True)], np.uint8)
    bins = np.ascontiguousarray(bins.T)
    whitened = samples.vectors @ basis.T
    splits = np.zeros((trees, leaves), np.uint8)
    thresholds = np.full((trees, leaves), np.inf, np.float32)
    for tree, leaf in np.ndindex(trees, leaves):
        members = np.flatnonzero(samples.reached[:, tree] == leaf)
        sums = _histograms(members, bins, whitened, samples.slopes[:, tree]).cumsum(1)
        below, above = sums[:, :-1], sums[:, -1:] - sums[:, :-1]
        gains = _steepness(below) + _steepness(above)
        gains *= np.minimum(below[..., -1], above[..., -1]) > _LEAST_SHARE * len(members)
        if gains.any():
            best = np.unravel_index(gains.argmax(), gains.shape)
            splits[tree, leaf], thresholds[tree, leaf] = best[0], edges[best]
    return Forest(
        np.hstack([forest.splits, splits]),
        np.hstack([forest.thresholds, thresholds]),
        np.repeat(forest.leaves, 2, axis=1),
    )


def _steepness(sums: Floats) -> Floats:
    """The squared length of a summed gradient, over the summed lengths of its terms."""
    gradient = sums[..., :WIDTH]
    return np.einsum("...i,...i", gradient, gradient) / (np.abs(sums[..., WIDTH]) + 1e-12)


@compiled
def _histograms(members: np.ndarray, bins: Indices, vectors: Floats, slopes: Floats) -> Floats:
    """For each bin of each cue: the sum of the members' gradients, of their lengths, and of 1."""
    sums = np.zeros((CUES, _BINS, WIDTH + 2), np.float32)
    term = np.ones(WIDTH + 2, np.float32)
    for member in members:
        squared = np.float32(0)
        for index in range(WIDTH):
            term[index] = vectors[member, index] * slopes[member, int(index >= CUES)]
            squared += term[index] * term[index]
        term[WIDTH] = np.sqrt(squared)
        for cue in range(CUES):
            total = sums[cue, bins[member, cue]]
            for index in range(len(term)):
                total[index] += term[index]
    return sums
