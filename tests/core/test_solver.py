import numpy as np
import pytest
from dense import blur_matrix, filter_matrix, zero_sum_filters

from unblur.core import kernels
from unblur.core.convolution import BlurOperator
from unblur.core.observation import NO_BLUR, Blur
from unblur.core.solver import System, conjugate_gradients

L_SHAPE = Blur.uniform(np.array([[4, 0, 0, 0], [3, 0, 0, 0], [2, 1, 1, 1]]) / 12)
FRAME = (14, 17)
RAMP = np.broadcast_to(np.linspace(0, 1, FRAME[1]), FRAME)
VARYING = Blur(np.stack([L_SHAPE.kernels[0], L_SHAPE.kernels[0, ::-1]]), np.stack([RAMP, 1 - RAMP]))


def problem(blur, precision, frame=FRAME):
    rng = np.random.default_rng(0)
    operator, filters = BlurOperator(blur, frame), zero_sum_filters(rng, 5, 3, 3)
    pixel_weights = np.float32(precision) * (rng.random(frame) > 0.02)
    weights = 10 ** rng.uniform(-1, 1, (5, *np.subtract(operator.scene_shape, 2)))
    weights = weights.astype(np.float32)
    system = System(operator, pixel_weights, filters, weights, 1e-3)
    return system, operator, pixel_weights, filters, weights


@pytest.mark.parametrize("precision", [10, 1e5])
@pytest.mark.parametrize("blur", [NO_BLUR, L_SHAPE, VARYING], ids=["none", "uniform", "varying"])
def test_the_solution_is_the_dense_one_within_its_tolerance(blur, precision):
    system, operator, pixel_weights, filters, weights = problem(blur, precision)
    k, f = blur_matrix(blur, operator.scene_shape), filter_matrix(filters, operator.scene_shape)
    a = k.T * pixel_weights.ravel() @ k + f.T * weights.ravel() @ f + 1e-3 * np.eye(k.shape[1])
    exact = np.random.default_rng(1).random(len(a))
    start = np.zeros(operator.scene_shape, np.float32)

    solution = system.solve((a @ exact).reshape(start.shape), start, 1e-3)

    error = solution.x.ravel() - exact
    assert solution.converged
    assert solution.x.dtype == np.float32
    assert np.sqrt(error @ a @ error / len(a)) < 2e-2
    assert not start.any()


def test_it_says_when_it_has_not_converged_and_resumes_from_a_start():
    system = problem(L_SHAPE, 100)[0]
    rhs = np.random.default_rng(1).normal(0, 100, system.diagonal.shape)
    cut_short = system.solve(rhs, 0 * rhs, 1e-2, limit=3)
    assert (cut_short.converged, cut_short.iterations) == (False, 3)
    solution = system.solve(rhs, cut_short.x, 1e-2)
    assert solution.converged
    assert system.solve(rhs, solution.x, 2e-2).iterations == 0
    rhs[0, 0] = np.nan
    assert not system.solve(rhs, solution.x, 1e-2).converged


def test_at_low_noise_it_needs_far_fewer_iterations_than_with_the_diagonal():
    system = problem(Blur.uniform(kernels.gaussian(1.5)), 1e5, (80, 80))[0]
    scene = np.random.default_rng(1).random(system.diagonal.shape, np.float32)
    rhs, start = system.apply(scene), np.zeros_like(scene)
    plain = conjugate_gradients(system.apply, lambda r: r / system.diagonal, rhs, start, 0.01, 999)
    assert system.solve(rhs, start, 0.01).iterations < 0.6 * plain.iterations
