"""One regression tree for each of the field's filters."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unblur.cascade.trees.features import CUES, SAMPLES, Features, read
from unblur.core.arrays import Floats
from unblur.core.compiled import compiled

Indices = NDArray[np.uint8]

WIDTH = CUES + SAMPLES


class Regressed(NamedTuple):
    """For each filter and clique: the leaf reached, and its log-weight and expected response."""

    reached: Indices
    log_weights: Floats
    means: Floats


class Forest(NamedTuple):
    """Complete binary trees of one depth, at most 8. Node n has the children 2n + 1 and 2n + 2.

    Attributes
    ----------
    splits, thresholds : (trees, nodes)
        A clique goes to the second child if its cue number `splits` is above the threshold.
    leaves : (trees, nodes + 1, WIDTH)
        The coefficients of the cues in the log-weight, then those of the samples in the mean.
    """

    splits: Indices
    thresholds: Floats
    leaves: Floats

    def regress(self, features: Features) -> Regressed:
        shape = (len(self.leaves), *features.cues.shape[1:])
        found = Regressed(np.zeros(shape, np.uint8), *np.empty((2, *shape), np.float32))
        _descend(features.cues, self.splits, self.thresholds, found.reached)
        _regress(*features, self.leaves, found.reached, found.log_weights, found.means)
        return found


@compiled
def _descend(cues: Floats, splits: Indices, thresholds: Floats, reached: Indices) -> None:
    """A row goes down a level at a time, so that no clique waits for its last comparison."""
    trees, height, width = reached.shape
    for y in range(height):
        for tree in range(trees):
            row, first = reached[tree, y], 0
            while first < splits.shape[1]:
                asked, limits = splits[tree, first:], thresholds[tree, first:]
                for x in range(width):
                    node = row[x]
                    row[x] = 2 * node + (cues[asked[node], y, x] > limits[node])
                first = 2 * first + 1


@compiled
def _regress(
    cues: Floats,
    signals: Floats,
    leaves: Floats,
    reached: Indices,
    log_weights: Floats,
    means: Floats,
) -> None:
    trees, height, width = reached.shape
    vectors = np.empty((width, WIDTH), np.float32)
    for y in range(height):
        for x in range(width):
            read(cues, signals, y, x, vectors[x])
        for tree in range(trees):
            for x in range(width):
                leaf = reached[tree, y, x]
                log_weight = mean = np.float32(0)
                for index in range(CUES):
                    log_weight += leaves[tree, leaf, index] * vectors[x, index]
                for index in range(CUES, WIDTH):
                    mean += leaves[tree, leaf, index] * vectors[x, index]
                log_weights[tree, y, x], means[tree, y, x] = log_weight, mean
