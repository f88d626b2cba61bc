from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from unblur.cascade.data_step import DataStep, Problem, stabilise, unstabilise
from unblur.cascade.patchwise import Patches, PatchStep, changes_slowly
from unblur.cascade.traits import TRAITS
from unblur.cascade.varying import VaryingStep
from unblur.core.colour import OPPONENT
from unblur.core.kernels import motion, transfer
from unblur.tasks.kernel_cleaning import padded

FRAME = (10, 12)
KERNEL = np.array([[0, 3, 0, 1], [0, 2, 0, 0], [1, 4, 2, 0]]) / 13
DAMPING = np.array([[[[0.05, 0.02], [0.3, 0.1], [0.5, 0.2]], [[0.2, 0.1]] * 3]], np.float32)


def matrix(operator):
    return np.array([operator(e.reshape(FRAME)).ravel() for e in np.eye(np.prod(FRAME))]).T


BLUR = matrix(lambda x: ndimage.convolve(x, KERNEL, mode="wrap"))
ROUGHNESS = matrix(lambda x: -ndimage.laplace(x, mode="wrap"))


def pose(lower, upper, kernels=(KERNEL,)):
    spectra = np.array([transfer(kernel, FRAME) for kernel in kernels])[:, None, None]
    traits = np.zeros((1, TRAITS), np.float32)
    return Problem(np.nan_to_num(lower, neginf=0), lower, upper, spectra, None, False, traits)


def solve(residual, weights, terms, blur=BLUR):
    damping = terms[0] * np.eye(len(BLUR)) + terms[1] * ROUGHNESS
    weighted = blur.T * weights.ravel()
    return np.linalg.solve(weighted @ blur + damping, weighted @ residual).reshape(FRAME)


def test_corrections_solve_the_normal_equations_in_opponent_colours():
    data, estimate = np.random.default_rng(0).random((2, 1, 3, *FRAME), np.float32)
    found = DataStep(pose(data, data)).corrections(estimate, DAMPING, first=False)
    residuals = OPPONENT @ (data.reshape(3, -1) - estimate.reshape(3, -1) @ BLUR.T)
    for correction, terms in zip(found, DAMPING[0], strict=True):
        expected = [solve(r, np.ones(FRAME), t) for r, t in zip(residuals, terms, strict=True)]
        np.testing.assert_allclose(correction[0], expected, atol=1e-5)


def test_refills_converge_to_the_solution_without_the_missing_pixels():
    rng = np.random.default_rng(1)
    data, estimate = rng.random((2, 1, 1, *FRAME), np.float32)
    seen = rng.random(FRAME) > 0.3
    problem = pose(np.where(seen, data, -np.inf), np.where(seen, data, np.inf))
    _, wary = DataStep(problem, refills=60).corrections(estimate, DAMPING[:, :, :1], first=False)
    expected = solve(data.ravel() - BLUR @ estimate.ravel(), seen, DAMPING[0, 1, 0])
    np.testing.assert_allclose(wary[0, 0], expected, atol=1e-4)


@pytest.mark.parametrize(("level", "pull"), [(3.0, 0.0), (0.5, 0.5 / 1.2)])
def test_clipped_pixels_pull_up_but_never_down(level, pull):
    ones = np.ones((1, 1, *FRAME), np.float32)
    step = DataStep(pose(ones, ones * np.inf))
    _, wary = step.corrections(level * ones, DAMPING[:, :, :1], first=False)
    np.testing.assert_allclose(wary, pull, atol=1e-5)


def test_a_varying_blur_is_applied_and_solved_as_its_matrix_is(monkeypatch):
    monkeypatch.setattr("unblur.cascade.varying._ITERATIONS", 40)
    rng = np.random.default_rng(2)
    light, share = rng.random((2, 1, 1, *FRAME), np.float32)
    step = VaryingStep(pose(light, light, (KERNEL, np.ones((1, 1)))), np.stack([share, 1 - share]))
    mixed = share.reshape(-1, 1) * BLUR + np.diag(1 - share.ravel())
    np.testing.assert_allclose(step.blur(light).ravel(), mixed @ light.ravel(), atol=1e-5)
    np.testing.assert_allclose(step.gather(light).ravel(), mixed.T @ light.ravel(), atol=1e-5)
    _, wary = step.corrections(0 * light, DAMPING[:, :, :1], first=False)
    expected = solve(light.ravel(), np.ones(FRAME), DAMPING[0, 1, 0], mixed)
    np.testing.assert_allclose(wary[0, 0], expected, atol=1e-4)


def test_patches_apply_a_varying_blur_and_its_transpose_exactly():
    rng, frame = np.random.default_rng(3), (60, 132)
    taps = rng.random((4, 3, 5))
    weights = np.maximum(1 - np.abs(np.linspace(0, 3, 120) - np.arange(4)[:, None]), 0)
    weights = weights[:, None].repeat(52, 1)
    patches = Patches.around(weights, [(4, 4), (4, 8)], 5)
    assert patches.shape[1] < frame[1]
    light, other = rng.random((2, 1, 1, *frame), np.float32)
    spectra = np.array([transfer(kernel, patches.shape) for kernel in taps])[:, None, None]
    step = PatchStep(replace(pose(light, light), transfer=spectra), patches)
    each = [ndimage.convolve(light[0, 0], kernel)[4:-4, 4:-8] for kernel in taps]
    np.testing.assert_allclose(step.blur(light)[0, 0, 4:-4, 4:-8], (weights * each).sum(0), 1e-5)
    assert np.vdot(step.blur(light), other) == pytest.approx(
        np.vdot(light, step.gather(other)), 1e-4
    )


def test_only_alike_neighbours_count_as_a_slow_change():
    weights = np.repeat([[[1, 0.5, 0, 0]], [[0, 0.5, 0.5, 0]], [[0, 0, 0.5, 1]]], 4, 2)
    lines = padded([motion(15, angle) for angle in (0, 12, 24)])
    assert changes_slowly(lines, weights)
    assert not changes_slowly(padded([motion(15, angle) for angle in (0, 90, 24)]), weights)


@settings(derandomize=True, deadline=None)
@given(st.floats(-50, 1e4), st.floats(0, 100))
def test_stabilising_evens_out_shot_noise_and_can_be_undone(light, bend):
    values = stabilise(light + np.array([-1e-6, 0, 1e-6]), bend)
    assert unstabilise(values, bend)[1] == pytest.approx(light, abs=1e-9)
    slope = (values[2] - values[0]) / 2e-6
    assert slope * np.sqrt(1 + bend * max(light, 0)) == pytest.approx(1, rel=1e-3)
