import numpy as np
from dense import filter_matrix, matrix_of, zero_sum_filters
from hypothesis import given, settings
from hypothesis import strategies as st

from unblur.core.filters import Stencil, respond, respond_adjoint


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    clique=st.tuples(st.integers(1, 4), st.integers(2, 4)),
    cliques=st.tuples(st.integers(1, 4), st.integers(1, 5)),
    seed=st.integers(0, 99),
)
def test_responses_and_stencil_are_their_dense_matrices(clique, cliques, seed):
    rng = np.random.default_rng(seed)
    filters = zero_sum_filters(rng, 3, *clique)
    shape = tuple(np.add(clique, cliques) - 1)
    dense = filter_matrix(filters, shape)
    np.testing.assert_allclose(matrix_of(lambda x: respond(filters, x), shape), dense, atol=1e-6)

    weights, own = rng.random((3, *cliques), np.float32), rng.random(shape, np.float32)
    back = respond_adjoint(filters, weights)
    np.testing.assert_allclose(back.ravel(), weights.ravel() @ dense, atol=1e-5)

    stencil, expected = Stencil.assemble(filters, weights), dense.T * weights.ravel() @ dense
    found = matrix_of(lambda x: stencil.apply(x.astype(np.float32), own), shape)
    np.testing.assert_allclose(found, expected + np.diag(own.ravel()), atol=1e-4)
    np.testing.assert_allclose(stencil.diagonal.ravel(), np.diag(expected), atol=1e-4)


def test_the_stencil_of_a_plane_of_many_chunks_is_filtering_there_and_back():
    rng = np.random.default_rng(0)
    filters, plane = zero_sum_filters(rng, 4, 3, 3), rng.random((101, 93), np.float32)
    weights = rng.random((4, 99, 91), np.float32)
    found = Stencil.assemble(filters, weights).apply(plane + 1000, np.zeros_like(plane))
    expected = respond_adjoint(filters, weights * respond(filters, plane + 1000 - 1000))
    np.testing.assert_allclose(found, expected, atol=1e-4)
