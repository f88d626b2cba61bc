"""The parts of localized blur against dense matrices, enumeration and sampling."""

from itertools import product

import numpy as np
from dense import matrix_of
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import ELL
from local_scenes import textured
from scipy import ndimage, signal, stats
from scipy.special import expit, softmax, xlogy

from unblur.blind.local import labels, potts
from unblur.blind.local.bayes import Mixture, Posterior, centred, fit_kernel
from unblur.blind.local.network import load
from unblur.blind.local.picture import Picture
from unblur.blind.local.seeds import Shape, propose
from unblur.blind.local.sparse import Composite
from unblur.blind.support import likeness

MIXTURE = Mixture(np.array([0.2, 0.5, 0.3]), np.array([20.0, 900.0, 40000.0]))
quick = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


@quick
@given(seeds, st.integers(1, 4), st.integers(2, 5))
def test_the_composite_is_equation_6_12(seed, rows, columns):
    rng = np.random.default_rng(seed)
    kernel, solid = (
        rng.dirichlet(np.ones(rows * columns)).reshape(rows, -1),
        rng.random((5, 6)) > 0.5,
    )
    blur = Composite(kernel, solid)
    mask = blur.extend(1.0 * solid)
    clear = 1 - signal.convolve2d(mask, kernel, "valid")
    dense = matrix_of(
        lambda x: signal.convolve2d(mask * x, kernel, "valid") + clear * blur.crop(x), mask.shape
    )
    np.testing.assert_allclose(matrix_of(blur.forward, mask.shape), dense, atol=1e-5)
    np.testing.assert_allclose(matrix_of(blur.adjoint, solid.shape), dense.T, atol=1e-5)


def pairs(bonds):
    """Each pair of neighbours, and its bond."""
    height, width = bonds.shape[1:]
    for (down, across), bond in zip(potts.NEIGHBOURS, bonds, strict=True):
        for row, column in np.ndindex(height, width):
            if row + down < height and 0 <= column + across < width:
                yield (row, column), (row + down, column + across), bond[row, column]


@quick
@given(seeds, st.floats(0.1, 5))
def test_a_sweep_never_raises_the_free_energy(seed, weight):
    rng = np.random.default_rng(seed)
    evidence, bonds = rng.normal(size=(3, 5, 4)), potts.bonds_of(rng.random((3, 5, 4)), weight)

    def free_energy(shares):
        apart = sum(bond * (1 - shares[:, *a] @ shares[:, *b]) for a, b, bond in pairs(bonds))
        return apart + np.sum(xlogy(shares, shares) - shares * evidence)

    shares = softmax(3 * rng.normal(size=evidence.shape), 0)
    for _ in range(3):
        before, shares = free_energy(shares), potts.sweep(shares, evidence, bonds)
        assert free_energy(shares) <= before + 1e-6


def test_weak_bonds_give_the_exact_marginals():
    rng = np.random.default_rng(0)
    evidence, bonds = rng.normal(size=(2, 3, 3)), potts.bonds_of(rng.random((1, 3, 3)), 0.4)
    maps = np.reshape(list(product((0, 1), repeat=9)), (-1, 3, 3))
    logs = np.where(maps, evidence[1], evidence[0]).sum((1, 2))
    logs -= sum(bond * (maps[:, *a] != maps[:, *b]) for a, b, bond in pairs(bonds))
    exact = np.tensordot(softmax(logs), maps, 1)
    assert np.abs(softmax(evidence, 0)[1] - exact).max() > 0.05
    np.testing.assert_allclose(potts.settle(evidence, bonds)[1], exact, atol=0.015)


def test_bonds_carry_a_label_through_faint_evidence_up_to_an_edge():
    inside = np.zeros((160, 200), bool)
    inside[40:120, 48:160] = True
    evidence = np.where(inside, 0.7, -0.5)
    evidence[40:120, 48:70] = 3
    evidence += np.random.default_rng(0).normal(0, 0.5, inside.shape)
    heard = [labels.Testimony(evidence, (evidence - 1).clip(0))]
    picture = Picture(inside[None].astype(np.float32), np.ones_like(inside), 0.01, False)
    assert np.mean(labels.label(picture, heard) != inside) < 0.01
    assert np.mean(labels.label(picture, heard, 0) != inside) > 0.05


def test_the_expected_precision_is_the_slope_of_the_log_density():
    def log_density(slope):
        return np.log(
            MIXTURE.shares @ stats.norm.pdf(slope, 0, MIXTURE.precisions[:, None] ** -0.5)
        )

    slopes = np.geomspace(1e-3, 0.5, 20)
    expected = (log_density(0.999 * slopes) - log_density(1.001 * slopes)) / (0.002 * slopes**2)
    np.testing.assert_allclose(MIXTURE.precision(slopes**2), expected, rtol=0.08)


def small_posterior(rng, shape=(7, 9)):
    observed = rng.normal(0, 0.05, (2, *shape)).astype(np.float32)
    known, odds = (rng.random(shape) > 0.1).astype(np.float32), rng.normal(1, 2, shape).astype("f4")
    return Posterior(observed, known, odds, 1e-3, ELL), observed, known, odds


def test_the_slopes_solve_equations_b7_to_b9():
    posterior, observed, known, odds = small_posterior(np.random.default_rng(0))
    scene = posterior.means.shape[1:]
    blur = matrix_of(lambda x: signal.convolve2d(x, ELL, "valid"), scene)
    crop = matrix_of(lambda x: x[2:-2, 3:-3], scene)
    blurred, sharp = ((known * expit(sign * odds)).ravel() / 1e-3 for sign in (1, -1))
    firmness = MIXTURE.precision(posterior.means**2 + posterior.variances)
    posterior.update_slopes(MIXTURE, 200)
    for j in (0, 1):
        matrix = np.diag(firmness[j].ravel()) + blur.T * blurred @ blur + crop.T * sharp @ crop
        mean = np.linalg.solve(matrix, (blur.T * blurred + crop.T * sharp) @ observed[j].ravel())
        np.testing.assert_allclose(posterior.means[j].ravel(), mean, atol=2e-3)
        np.testing.assert_allclose(posterior.variances[j].ravel(), 1 / matrix.diagonal(), rtol=1e-3)


def test_the_misfits_are_the_expectations_of_equation_b2():
    rng = np.random.default_rng(1)
    posterior, observed, *_ = small_posterior(rng)
    posterior.update_slopes(MIXTURE, 20)
    draws = rng.normal(
        posterior.means, np.sqrt(posterior.variances), (4000, *posterior.means.shape)
    )
    predictions = (
        draws[..., 2:-2, 3:-3],
        signal.fftconvolve(draws, ELL[None, None], "valid", (2, 3)),
    )
    sampled = [((observed - each) ** 2).sum(1).mean(0) for each in predictions]
    np.testing.assert_allclose(posterior.misfits(), sampled, rtol=0.08)


def test_the_kernel_is_fitted_to_the_blurred_pixels_alone():
    slopes = np.random.default_rng(2).normal(0, 0.05, (2, 44, 56)).astype(np.float32)
    blurred = np.broadcast_to(np.arange(50) < 30, (40, 50))
    observed = np.where(blurred, signal.convolve(slopes, ELL[None], "valid"), slopes[:, 2:-2, 3:-3])
    odds = np.where(blurred, 20, -20).astype(np.float32)
    posterior = Posterior(
        observed, np.ones_like(odds), odds, 1e-4, np.full(ELL.shape, 1 / ELL.size)
    )
    posterior.means, posterior.variances = slopes, np.zeros_like(slopes)
    for _ in range(15):
        posterior.update_kernel(0.01)
    np.testing.assert_allclose(posterior.kernel, ELL, atol=2e-3)


def test_variational_bayes_bends_a_straight_seed():
    arc = Shape(9, 0).kernel()
    arc = np.pad(arc, [(0, 4), (0, 0)]) + np.pad(Shape(4, 90).kernel() / 2, [(0, 0), (10, 0)])
    arc = centred(arc, 9)
    plane = ndimage.convolve(
        np.kron(np.random.default_rng(0).random((12, 12)), np.ones((9, 9))), arc
    )
    seed, everywhere = Shape(9, 0).kernel(), np.ones(plane.shape)
    found = fit_kernel(plane, everywhere, 12 * everywhere, 0.003, seed, 9, load().mixture, 3)
    assert likeness(found, arc) > max(likeness(seed, arc), likeness(found[::-1, ::-1], arc)) + 0.04
    np.testing.assert_allclose(ndimage.center_of_mass(found), np.array(found.shape) // 2, atol=0.1)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.floats(7, 24), st.floats(0, 180) | st.none())
def test_the_first_seed_is_the_true_line_or_disk(size, angle):
    true = Shape(size, angle)
    plane = ndimage.convolve(textured((192, 208), 3), true.kernel())
    plane += np.random.default_rng(0).normal(0, 0.002, plane.shape)
    picture = Picture(plane[None].astype(np.float32), np.ones(plane.shape, bool), 0.002, False)
    notched, _ = propose(picture, None, np.inf)
    assert notched[0].shape.distance(true) < 0.13
