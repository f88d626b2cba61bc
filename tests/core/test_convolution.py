import numpy as np
import pytest
from dense import blur_matrix, matrix_of
from hypothesis import given, settings
from hypothesis import strategies as st

from unblur.core.convolution import BlurOperator
from unblur.core.observation import Blur

shapes = st.tuples(st.integers(1, 6), st.integers(1, 6))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(frame=shapes, kernel=shapes, count=st.integers(1, 3), seed=st.integers(0, 99))
def test_the_operator_is_its_dense_matrix(frame, kernel, count, seed):
    rng = np.random.default_rng(seed)
    kernels, shares = rng.random((count, *kernel)), rng.random((count, *frame))
    kernels /= kernels.sum((1, 2), keepdims=True)
    shares[1:] *= rng.random(shares[1:].shape) < seed / 99
    blur = Blur(kernels, shares / shares.sum(0) if count > 1 else None)
    operator = BlurOperator(blur, frame)
    dense = blur_matrix(blur, operator.scene_shape)
    np.testing.assert_allclose(matrix_of(operator.forward, operator.scene_shape), dense, atol=1e-6)
    np.testing.assert_allclose(matrix_of(operator.adjoint, frame), dense.T, atol=1e-6)

    weights = rng.random(frame)
    excess = operator.normal_diagonal(weights).ravel() - weights.ravel() @ dense**2
    assert excess.min() > -1e-6
    assert count > 1 or excess.max() < 1e-6

    powers = abs(np.fft.rfft2(kernels, operator.fft_shape)) ** 2
    mean_shares = (shares / shares.sum(0)).mean((1, 2))
    np.testing.assert_allclose(operator.power, np.tensordot(mean_shares, powers, 1), atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 5), (4, 2), (1, 6)])
def test_a_peak_at_the_centre_moves_nothing(shape):
    kernel = np.zeros(shape)
    kernel[shape[0] // 2, shape[1] // 2] = 1
    operator = BlurOperator(Blur.uniform(kernel), (7, 8))
    scene = np.random.default_rng(0).random(operator.scene_shape)
    frame = operator.forward(scene)
    np.testing.assert_allclose(frame, operator.crop(scene), atol=1e-6)
    np.testing.assert_array_equal(operator.crop(operator.extend(frame)), frame)
