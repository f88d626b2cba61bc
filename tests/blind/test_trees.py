import numpy as np
import pytest
from library_scenes import ELL, blurred, discs
from scipy import ndimage, signal

import unblur
from unblur.blind.level import Level
from unblur.blind.refit import Equations
from unblur.blind.scene import Scene, View
from unblur.blind.support import likeness
from unblur.blind.trees import from_delta, refine, sketch_of
from unblur.cascade.trees.model import load
from unblur.core.observation import NO_BLUR, Observation

SHAKE = unblur.kernels.shake(13, rng=2).astype(np.float32)


@pytest.fixture(scope="module")
def observed():
    return blurred(SHAKE, (150, 170), noise=0.004)[0].astype(np.float32)


def scene_of(observed):
    return Scene(Observation(observed[None], (NO_BLUR,)))


def equations(kernel):
    """Those of a picture blurred by ELL, given its true scene."""
    scene = discs((100, 120)).astype(np.float32)
    frame = signal.convolve(scene, ELL, "valid").astype(np.float32)
    level = Level(View(frame[None], np.ones((1, *frame.shape), bool), 1e-3, 1), kernel)
    sketch = sketch_of(level, kernel, [scene * np.float32(level.noise / 1e-3)])
    return Equations.of(level, kernel, sketch)


def test_the_true_scene_gives_the_true_kernel_unflipped():
    flat = np.full(ELL.shape, 1 / ELL.size, np.float32)
    found = equations(flat).solve(gamma=0, stride=1, smoothness=0)
    np.testing.assert_allclose(found, ELL, atol=0.01)


def test_a_larger_gamma_leaves_fewer_taps():
    soft = equations(ndimage.gaussian_filter(ELL, 0.8).astype(np.float32))
    loose, tight = (soft.solve(gamma, 0.3, 0) for gamma in (0, 1))
    assert np.count_nonzero(tight) < np.count_nonzero(loose)
    assert tight.min() >= 0
    assert tight.sum() == pytest.approx(1)


def test_interleaving_mends_a_kernel_that_is_too_soft(observed):
    soft = ndimage.gaussian_filter(np.pad(SHAKE, 2), 0.8)
    found = refine(load(), scene_of(observed), soft, 20)
    assert 1 - likeness(found, SHAKE) < (1 - likeness(soft, SHAKE)) / 2


def test_trees_find_a_shake_from_a_delta(observed):
    assert likeness(from_delta(load(), scene_of(observed), 20), SHAKE) > 0.75


def test_blind_deblurring_ends_with_the_trees_kernel(observed):
    result = unblur.deblur(observed, method="rtf", blur="uniform")
    assert likeness(result.kernel, SHAKE) > 0.8
    assert not np.array_equal(result.kernel, unblur.estimate_kernel(observed, blur="uniform"))
    assert np.abs(np.diff(result.image)).max() > 1.5 * np.abs(np.diff(observed)).max()
