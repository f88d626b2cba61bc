"""The pieces of the blind estimate, each against an independent computation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, optimize, signal

from unblur.blind import support
from unblur.blind.refit import nearest_non_negative
from unblur.blind.scene import Scene
from unblur.blind.spectra import Frame, power, slopes, slopes_adjoint
from unblur.core import kernels
from unblur.core.encoding import to_srgb
from unblur.core.observation import NO_BLUR, Observation

quick = settings(derandomize=True, max_examples=25, deadline=None)
seeds = st.integers(0, 2**16)


def scene_of(plane, **keywords):
    return Scene(Observation(plane[None].astype(np.float32), (NO_BLUR,), **keywords))


def test_transfer_is_a_true_centred_convolution():
    rng = np.random.default_rng(0)
    plane, kernel = rng.random((20, 24), np.float32), rng.random((3, 7), np.float32)
    frame = Frame(plane.shape)
    blurred = frame.planes(frame.transfer(kernel) * frame.spectrum(plane))
    np.testing.assert_allclose(blurred, ndimage.convolve(plane, kernel, mode="wrap"), atol=1e-5)
    np.testing.assert_allclose(frame.window(frame.transfer(kernel), (3, 7)), kernel, atol=1e-5)


def test_slopes_agree_with_their_adjoint_and_their_spectrum():
    rng = np.random.default_rng(1)
    plane, steps = rng.standard_normal((10, 12)), rng.standard_normal((2, 10, 12))
    assert np.vdot(slopes(plane), steps) == pytest.approx(np.vdot(plane, slopes_adjoint(steps)))
    frame = Frame(plane.shape)
    expected = frame.roughness * power(frame.spectrum(plane))
    np.testing.assert_allclose(power(frame.spectrum(slopes(plane))).sum(0), expected, atol=1e-3)


def test_kernel_fit_matches_dense_non_negative_least_squares():
    rng = np.random.default_rng(2)
    edges, start, ridge = rng.standard_normal((12, 14)), rng.random((3, 5)), 3.0
    observed = signal.convolve2d(edges, rng.standard_normal((3, 5)))
    taps = np.eye(15).reshape(15, 3, 5)
    matrix = np.stack([signal.convolve2d(edges, tap).ravel() for tap in taps], 1)
    expected, _ = optimize.nnls(
        np.vstack([matrix, ridge**0.5 * np.eye(15)]), np.append(observed, np.zeros(15))
    )
    pull = signal.correlate2d(observed - signal.convolve2d(edges, start), edges, "valid")
    overlap = signal.correlate2d(np.pad(edges, ((2, 2), (4, 4))), edges, "valid")
    found = nearest_non_negative(start, pull, overlap, ridge, steps=300)
    assert 0 < np.count_nonzero(expected) < 15
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-4)


@quick
@given(seeds, st.integers(1, 12))
def test_trimmed_kernels_are_centred_and_within_their_limit(seed, limit):
    rng = np.random.default_rng(seed)
    lopsided = np.pad(kernels.shake(15, rng), rng.integers(0, 9, (2, 2)))
    kernel = support.trim(lopsided, limit)
    assert all(side % 2 and side <= 2 * limit + 1 for side in kernel.shape)
    assert kernel.sum() == pytest.approx(1, abs=1e-5)
    offset = np.subtract(ndimage.center_of_mass(kernel), np.array(kernel.shape) // 2)
    assert np.abs(offset).max() <= 0.5 + 1e-5


@quick
@given(seeds, st.floats(1, 3))
def test_resizing_scales_a_kernel_about_its_centroid(seed, zoom):
    kernel = ndimage.gaussian_filter(np.pad(kernels.shake(21, seed), ((3, 9), (7, 3))), 0.7)
    larger = support.enlarge(kernel, zoom, 200)
    assert support.widths(larger)[1] == pytest.approx(zoom * support.widths(kernel)[1], rel=0.06)
    centre = np.array(larger.shape) // 2
    np.testing.assert_allclose(ndimage.center_of_mass(larger), centre, atol=0.1 * zoom)
    assert support.likeness(support.rescale(larger, 1 / zoom), kernel) > 0.85


def test_pruning_keeps_the_path_and_drops_a_speck():
    path = np.pad(kernels.motion(9, 30), 6)
    specked = path.copy()
    specked[0, 0] = 0.03
    np.testing.assert_allclose(support.prune(specked, 1e-9), path, atol=1e-9)


def test_a_scene_is_linear_light_without_its_clipped_and_missing_pixels():
    light = np.random.default_rng(3).uniform(0, 0.8, (70, 50))
    light[:5, :5] = 1
    valid = np.ones((1, 70, 50), bool)
    valid[0, 66:] = False
    view = scene_of(to_srgb(light), valid=valid, encoding="srgb").whole(1)
    np.testing.assert_allclose(view.light[0], light, atol=1e-5)
    np.testing.assert_array_equal(view.trusted[0], valid[0] & (light < 1))


def test_a_large_scene_is_sampled_where_edges_run_every_way():
    rng = np.random.default_rng(4)
    plane = np.zeros((900, 1200))
    plane[:, :500] = 3 * (np.arange(500) // 20 % 2)
    plane[600:800, 900:1100] = np.kron(rng.uniform(-1, 0, (10, 10)), np.ones((20, 20)))
    (tile,) = scene_of(plane + 1e-3 * rng.random(plane.shape)).sample(1, 200, 200**2).light
    assert tile.shape == (200, 200)
    assert np.mean(tile < 0) > 0.85
