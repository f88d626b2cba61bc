import numpy as np
import pytest

from unblur.bayes.ownership import LINKS
from unblur.core.filters import Stencil
from unblur.core.multigrid import multigrid
from unblur.core.solver import conjugate_gradients


def system(height, width):
    weights = np.exp(np.random.default_rng(0).normal(0, 1, (4, height - 2, width - 2)))
    return Stencil.assemble(LINKS, weights.astype("f4")), np.full((height, width), 1e-3, "f4")


def dense(operator, shape):
    units = np.eye(np.prod(shape), dtype="f4").reshape(-1, *shape)
    return np.array([operator(unit).ravel() for unit in units], float)


@pytest.mark.parametrize("shape", [(11, 14), (12, 9), (3, 7)])
def test_the_cycle_is_symmetric_and_positive_definite(shape):
    cycle = dense(multigrid(*system(*shape)), shape)
    np.testing.assert_allclose(cycle, cycle.T, atol=1e-4 * cycle.max())
    assert np.linalg.eigvalsh(cycle).min() > 0


def test_it_needs_far_fewer_iterations_than_the_diagonal():
    stencil, own = system(90, 131)
    true = np.random.default_rng(1).normal(size=own.shape).cumsum(1).astype("f4")
    quick, slow = (
        conjugate_gradients(
            lambda x: stencil.apply(x, own), inverse, stencil.apply(true, own), 0 * own, 1e-4, 999
        )
        for inverse in (multigrid(stencil, own), lambda r: r / (stencil.diagonal + own))
    )
    np.testing.assert_allclose(quick.x, true, atol=0.05)
    assert 5 * quick.iterations < slow.iterations
