from itertools import islice

import numpy as np
import pytest
from scipy import optimize
from skimage.restoration import denoise_tv_chambolle

from unblur.variational import solvers
from unblur.variational.descent import descend
from unblur.variational.dual import ascend
from unblur.variational.field import MODELS, Field, Model, has_segments, spectrum
from unblur.variational.solvers import minimize

CONVEX = [model for model in MODELS if model.penalty == "tv"]
WITH_DUAL = [model for model in CONVEX if not has_segments(model.discretization)]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: model.name)


def steps(shape=(9, 12)):
    rows, columns = np.indices(shape)
    return 3.0 * (rows + columns > 8) + np.random.default_rng(0).normal(size=shape)


def energy(field, plane):
    plane = plane.reshape(field.observed.shape)
    (data, by_data), (spatial, by_spatial) = field.data_term(plane), field.spatial_term(plane)
    return data + spatial, (by_data + by_spatial).ravel()


def by_scipy(field, start):
    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 5000}
    return optimize.minimize(
        lambda plane: energy(field, plane),
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        options=options,
    )


@each(CONVEX)
def test_the_gap_bounds_the_excess_energy_and_closes(model):
    field = Field.of(steps(), model, 1.0, 0.1)
    least = by_scipy(field, field.observed).fun
    for solver in (descend, ascend) if model in WITH_DUAL else (descend,):
        for checkpoint in islice(solver(field, spectrum(model, (9, 12))), 400):
            excess = energy(field, field.observed + checkpoint.change)[0] - least
            # A gap worked out in single precision is itself a little rounded.
            assert -1e-8 < excess <= 1.05 * checkpoint.gap + 1e-8
        assert checkpoint.gap < 1e-4


@each(WITH_DUAL)
def test_sharp_total_variation_is_the_limit_of_the_smooth_one(model):
    sharp = minimize(Field.of(steps(), model, 1.0, 0.0), model, tolerance=1e-3)
    nearly = by_scipy(Field.of(steps(), model, 1.0, 1e-3), sharp.plane)
    assert sharp.converged
    np.testing.assert_allclose(sharp.plane.ravel(), nearly.x, atol=0.03)


@each([model for model in MODELS if model not in CONVEX])
def test_the_lorentzian_ends_in_a_local_minimum(model):
    field = Field.of(steps(), model, 1.0, 0.7)
    found = minimize(field, model, tolerance=1e-5).plane
    assert energy(field, found)[0] < 0.9 * energy(field, field.observed)[0]
    np.testing.assert_allclose(found.ravel(), by_scipy(field, found).x, atol=1e-3)


def test_differences_agree_with_scikit_image():
    model = Model("differences", "tv", True)
    found = minimize(Field.of(steps(), model, 1.0, 0.0), model, tolerance=1e-3).plane
    theirs = denoise_tv_chambolle(steps(), weight=0.5, eps=0, max_num_iter=3000)
    np.testing.assert_allclose(found, theirs, atol=5e-3)


@each(CONVEX)
@pytest.mark.parametrize("shape", [(23, 18), (1, 60), (2, 40)])
def test_bounds_from_a_small_grid_hold_on_a_larger_one(model, shape):
    field = Field.of(np.zeros(shape), model, 1.0, 1e6)
    units = np.eye(field.observed.size).reshape(-1, *shape)
    mass = np.array([field.data_term(unit)[1].ravel() / 2 for unit in units])
    stiffness = np.array([field.spatial_term(unit)[1].ravel() * 1e6 for unit in units])
    least, stiffest, step, rate = spectrum(model, shape)
    lumped = np.diag(field.mass.lumped().ravel())
    remainder = mass - least * lumped
    spares = [remainder, lumped - mass, stiffest * lumped - stiffness]
    if model in WITH_DUAL:
        used = step * stiffness + (rate / (1 - rate) * remainder if rate < 1 else 0)
        spares.append(least * lumped - used)
    for spare in spares:
        assert np.linalg.eigvalsh(spare)[0] > -1e-9


def test_running_out_of_iterations_is_reported(monkeypatch):
    monkeypatch.setattr(solvers, "ITERATION_LIMIT", 10)
    model = Model("linear", "tv", True)
    assert minimize(Field.of(steps(), model, 1.0, 0.0), model)[1:] == (10, False)


@pytest.mark.parametrize("weight", [1e-200, 1e-9, 1e9])
def test_extreme_weights_keep_the_picture_or_its_mean(weight):
    model = Model("differences", "tv", True)
    found = minimize(Field.of(steps(), model, weight, 0.0), model)
    assert found.converged
    np.testing.assert_allclose(found.plane, steps() if weight < 1 else steps().mean(), atol=1e-3)
