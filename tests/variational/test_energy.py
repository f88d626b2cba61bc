"""The energy against the continuous functional, integrated numerically."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy.interpolate import NdBSpline

from unblur import variational
from unblur.variational.field import MODELS

SHAPES = [(7, 6), (2, 3), (1, 4), (5, 1), (1, 1)]
WEIGHT, EPSILON = 0.7, 0.8
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)


def at_least_two_wide(pixels):
    return np.pad(pixels, [(0, size == 1) for size in pixels.shape], mode="edge")


def differences(pixels):
    """Values, the two derivatives, and the area that each point stands for."""
    down, right = (np.diff(pixels, axis=a, append=pixels.take([-1], a)) for a in (0, 1))
    return pixels, down, right, 1.0


def triangles(pixels):
    """A plane through each triangle's corners, at its edges' midpoints: exact for squares."""
    pixels, points = at_least_two_wide(pixels), []
    for cell in np.ndindex(pixels.shape[0] - 1, pixels.shape[1] - 1):
        for apex in ((0, 0), (1, 1)):
            corners = np.array([apex, (0, 1), (1, 0)])
            heights = pixels[tuple((corners + cell).T)]
            down, right, _ = np.linalg.solve(np.c_[corners, np.ones(3)], heights)
            points += [(middle, down, right) for middle in (heights + np.roll(heights, 1)) / 2]
    return *np.transpose(points), 1 / 6


def spline(pixels, degree):
    pixels = at_least_two_wide(pixels) if degree == 1 else np.pad(pixels, 1, mode="edge")
    knots = tuple(np.arange(-degree, size + 1.0) for size in pixels.shape)
    function = NdBSpline(knots, pixels, degree)
    nodes, shares = np.polynomial.legendre.leggauss(24)
    cells = [size - degree for size in pixels.shape]
    axes = [np.add.outer(np.arange(count), (nodes + 1) / 2).ravel() for count in cells]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    areas = np.outer(*(np.tile(shares / 2, count) for count in cells))
    return *(function(points, nu=order) for order in ((0, 0), (1, 0), (0, 1))), areas


FUNCTIONS = {
    "differences": (differences, differences),
    "linear": (triangles, triangles),
    "bilinear": (lambda pixels: spline(pixels, 1),) * 2,
    "biquadratic": (lambda pixels: spline(pixels, 2),) * 2,
    "linear-data": (triangles, differences),
    "linear-spatial": (differences, triangles),
}
PENALTIES = {
    "tv": lambda g: np.hypot(g, EPSILON),
    "lorentzian": lambda g: np.log(1 + (g / EPSILON) ** 2),
}


def integral(model, image, observed):
    data, spatial = FUNCTIONS[model.discretization]
    misfit, _, _, data_areas = data(image - observed)
    _, down, right, areas = spatial(image)
    phi = PENALTIES[model.penalty]
    penalty = phi(np.hypot(down, right)) if model.isotropic else phi(down) + phi(right)
    return np.sum(data_areas * misfit**2) + WEIGHT * np.sum(areas * penalty)


def precision(model):
    """Only the biquadratic element integrates one direction by a rule of its own."""
    return 2e-3 if model.discretization == "biquadratic" else 1e-7


@each_model
@pytest.mark.parametrize("shape", SHAPES)
def test_energy_and_gradient_are_those_of_the_integral(model, shape):
    image, observed, direction = np.random.default_rng(1).normal(size=(3, *shape))
    found = variational.energy(image, observed, WEIGHT, epsilon=EPSILON, **asdict(model))
    assert found.value == pytest.approx(integral(model, image, observed), rel=precision(model))
    above, below = (integral(model, image + h * direction, observed) for h in (1e-5, -1e-5))
    slope = np.sum(found.gradient * direction)
    assert slope == pytest.approx((above - below) / 2e-5, abs=precision(model) * found.value)


@each_model
def test_gradient_is_that_of_the_value_in_colour(model):
    image, observed, direction = np.random.default_rng(2).normal(size=(3, 6, 3, 5))
    options = {"noise": 0.5, "channel_axis": 1, **asdict(model)}
    above, below = (
        variational.energy(image + h * direction, observed, **options).value for h in (1e-7, -1e-7)
    )
    gradient = variational.energy(image, observed, **options).gradient
    assert np.sum(gradient * direction) == pytest.approx((above - below) / 2e-7, rel=1e-5)


def test_one_square_has_the_printed_mass_matrix():
    printed = np.array([[2, 1, 1, 0], [1, 4, 2, 1], [1, 2, 4, 1], [0, 1, 1, 2]]) / 12
    units = np.eye(4).reshape(4, 2, 2)
    hessian = [variational.energy(unit, np.zeros((2, 2)), 0).gradient.ravel() for unit in units]
    np.testing.assert_allclose(hessian, printed, atol=1e-15)


@pytest.mark.parametrize(
    ("image", "cause"), [(np.zeros((3, 4)), "shape"), (np.full((4, 4), np.nan), "NaN")]
)
def test_a_picture_without_an_energy_is_refused(image, cause):
    with pytest.raises(ValueError, match=cause):
        variational.energy(image, np.zeros((4, 4)), 1)
