"""Random forests and planes for the tests of Regression Tree Fields."""

import numpy as np
from library_scenes import ELL, blurred

from unblur.cascade.trees.features import CUES
from unblur.cascade.trees.field import Estimate, Plane
from unblur.cascade.trees.forest import WIDTH, Forest
from unblur.training.trees.stage import stump


def random_forest(rng, depth=3):
    """A sparse prior, disturbed differently in each leaf."""
    nodes = (8, 2**depth - 1)
    leaves = stump().leaves + rng.normal(0, 0.02, (8, 2**depth, WIDTH))
    return Forest(
        rng.integers(1, CUES, size=nodes).astype(np.uint8),
        rng.normal(0, 1, nodes).astype(np.float32),
        leaves.astype(np.float32),
    )


def small_problem(rng, shape=(9, 12)):
    """A plane with holes, a rough estimate of its scene, and the sharp frame."""
    frame, sharp = (each.astype(np.float32) for each in blurred(ELL, shape, noise=0.02))
    weights = (rng.random(shape) > 0.1).astype(np.float32)
    plane = Plane.uniform(frame, weights, ELL.astype(np.float32), 0.02)
    scene = plane.blur.extend(frame)
    change = rng.normal(0, 0.02, scene.shape).astype(np.float32)
    return plane, Estimate(scene + change, change), sharp
