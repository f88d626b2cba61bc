"""Learning one stage: its trees grow level by level while their leaves descend the loss."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from unblur.cascade.trees.features import CUES, FILTERS
from unblur.cascade.trees.forest import WIDTH, Forest
from unblur.core.arrays import Floats
from unblur.core.progress import Progress, silent
from unblur.training.trees.gradients import Gradient, Lesson, Samples
from unblur.training.trees.splits import deepen

_GROWING_SHARE = 0.5
_SAMPLES_A_LEVEL = 100_000
_MOST_SAMPLES_A_LESSON = 1000
_SURVEYED = 60
_RATE = 0.004
_MEAN_SCALE = 0.1
_DEEPER = 0.8
_REGROWN = 2
_MOMENTUM, _MEMORY = 0.9, 0.995


def stump() -> Forest:
    """Trees of one leaf: a sparse prior, which weighs each response against its local energy."""
    trees = len(FILTERS)
    leaves = np.zeros((trees, 1, WIDTH), np.float32)
    leaves[:, 0, 0] = -2.5
    leaves[np.arange(trees), 0, 1 + np.arange(trees)] = -0.6
    return Forest(np.zeros((trees, 0), np.uint8), np.zeros((trees, 0), np.float32), leaves)


def cut_back(forest: Forest) -> Forest:
    """The forest without its last levels, so that they can grow again to suit another stage."""
    trees, count, _ = forest.leaves.shape
    kept = max(count >> _REGROWN, 1)
    leaves = forest.leaves.reshape(trees, kept, -1, WIDTH).mean(2)
    nodes = np.s_[:, : kept - 1]
    return Forest(forest.splits[nodes].copy(), forest.thresholds[nodes].copy(), leaves)


def learn_stage(
    forest: Forest,
    draw: Callable[[], Lesson],
    steps: int,
    depth: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Forest:
    """Improve a forest on `steps` lessons, and grow its trees to `depth` on the way."""
    surveyed = [Gradient.of(forest, draw()).sample(300, rng) for _ in range(min(steps, _SURVEYED))]
    basis = _whitening(_joined(surveyed).vectors)
    descent = _Descent()
    levels = depth - forest.splits.shape[1].bit_length()
    interval = max(int(_GROWING_SHARE * steps / max(levels, 1)), 1)
    # The later half of each level's steps tells where to split, as the leaves have settled by then.
    watched = (interval + 1) // 2
    samples = []
    for step in range(steps):
        gradient = Gradient.of(forest, draw())
        pace = min((step + 1) / 20, 1, (1 - step / steps) / (1 - _GROWING_SHARE))
        move = descent.move(gradient.by_leaf(forest.leaves.shape[1]) @ basis.T)
        forest = forest._replace(leaves=forest.leaves - np.float32(_RATE * pace) * move @ basis)
        if step < levels * interval and step % interval >= interval - watched:
            count = min(_SAMPLES_A_LEVEL // watched + 1, _MOST_SAMPLES_A_LESSON)
            samples.append(gradient.sample(count, rng))
            if len(samples) == watched:
                forest, samples = deepen(forest, _joined(samples), basis), []
        progress((step + 1) / steps)
    return forest


def _joined(samples: list[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*samples, strict=True)))


def _whitening(vectors: Floats) -> Floats:
    """Rows that mix the features into uncorrelated ones, among which descent is quick."""
    cues, samples = np.split(vectors.astype(np.float64), [CUES], axis=1)
    samples /= np.sqrt(np.mean(samples**2, axis=1, keepdims=True)) + 1e-12
    blocks = []
    for block, scale in ((cues, 1), (samples, _MEAN_SCALE)):
        variances, axes = np.linalg.eigh(block.T @ block / len(block))
        blocks.append(scale * (axes / np.sqrt(variances + 0.02)).T)
    return scipy.linalg.block_diag(*blocks).astype(np.float32)


class _Descent:
    """Adam, in which a leaf also moves with each of its ancestors.

    What all leaves share is then learned from all cliques, however deep the trees are.
    """

    def __init__(self) -> None:
        self._moments: dict[int, tuple[Floats, Floats, int]] = {}
        self._usual = 0.0

    def move(self, gradient: Floats) -> Floats:
        """A few lessons have huge gradients, which are cut down to the usual length."""
        length = float(np.linalg.norm(gradient.sum(1))) + 1e-12
        self._usual = (self._usual or length) * (1.02 if length > self._usual else 0.98)
        return self._move(gradient * min(self._usual / length, 1))

    def _move(self, gradient: Floats) -> Floats:
        nodes = gradient.shape[1]
        mean, square, seen = self._moments.get(nodes) or (0 * gradient, 0 * gradient, 0)
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += max(1 - _MEMORY, 1 / (seen + 1)) * (gradient**2 - square)
        self._moments[nodes] = mean, square, seen + 1
        move = _DEEPER ** (nodes.bit_length() - 1) * mean / (np.sqrt(square) + 1e-8)
        if nodes > 1:
            move += np.repeat(self._move(gradient[:, ::2] + gradient[:, 1::2]), 2, axis=1)
        return move
